"""Tells whether a user's function gives each row a value that depends on that row alone."""

from collections.abc import Callable

import numpy as np

from pyglm.errors import PyglmError
from pyglm.frames.vectors import Vector

REMEDY = "Use mean(), sd(), scale() or quantile() in the formula, or compute it as a column"


def is_row_wise(result: Vector, result_for: Callable[[slice], Vector]) -> bool:
    """Whether some rows keep their values in `result` once the rest are taken away.

    The extreme rows are tried alone, since a minimum or maximum may be the same in larger pieces.
    """
    rows = len(result.data)
    if rows < 2:
        return True
    values = result.floats.reshape(rows, -1)[:, 0]
    extremes = (int(np.fmin(signed, np.inf).argmin()) for signed in (values, -values))
    alone = (slice(row, row + 1) for row in extremes)
    pieces = (slice(rows // 3 + 1), slice(rows // 3 + 1, None), *alone)
    try:
        return all(agree(result._replace(data=result.data[p]), result_for(p)) for p in pieces)
    except PyglmError:  # It worked on all the rows, so it needs them.
        return False


def agree(a: Vector, b: Vector) -> bool:
    """Whether two vectors hold the same values, however they are coded, up to rounding."""
    if a.data.shape != b.data.shape:
        return False
    if a.is_coded and b.is_coded:
        return np.array_equal(*(np.array([*v.levels, None])[v.data] for v in (a, b)))
    if a.is_coded or b.is_coded:
        return bool(a.missing().all() and b.missing().all())
    first, second = (v.floats * (v.span or v.seconds or 1.0) for v in (a, b))
    return np.allclose(first, second, rtol=1e-10, atol=0, equal_nan=True)
