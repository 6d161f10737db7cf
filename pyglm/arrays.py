"""Names for the kinds of array that the package passes around, and their extremes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


# On small arrays a call costs more than its arithmetic, and argmax costs a fifth of what max does.
# The same holds for `dot` against `@`, so the iteration uses both.
def highest(values: Floats) -> float:
    """NaN if any value is, and -inf if there is none."""
    return float(values.item(values.argmax())) if values.size else -np.inf


def lowest(values: Floats) -> float:
    return float(values.item(values.argmin())) if values.size else np.inf


def _einsum_dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("...i,...i->...", left, right)  # type: ignore[no-any-return]


row_dots: Callable[[Floats, Floats], Floats] = getattr(np, "vecdot", _einsum_dots)
"""The dot product of each row of one array with that of another. NumPy 1 lacks `vecdot`."""
