"""Names for the kinds of array that the package passes around, and their extremes and spans."""

from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

LONG_COLUMN = 2**16
"""With more rows than this, memory and threads begin to matter."""
MOST_CANCELLATION = 1e3
"""How much larger than a sum its terms may be. This keeps 12 digits."""


def spans_of(sizes: Iterable[int]) -> tuple[slice, ...]:
    """Where each of some runs lies, when they are laid end to end."""
    return tuple(slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)))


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
