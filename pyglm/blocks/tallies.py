"""Sums of a value for each row, by the cell that the row is in."""

from collections.abc import Callable
from functools import cache

import numpy as np

from pyglm.arrays import Floats, Ints

_MANY_ROWS = 2**10
"""Fewer do not repay the import of SciPy's sparse arrays."""
_ONE = np.ones(1)


@cache
def _sparse_product() -> Callable[..., None] | None:
    """The routine behind a sparse column times a number. It is nearly twice as quick as `add.at`,
    and lets other threads run. The public way to it would take that time back in its checks."""
    try:
        from scipy.sparse._sparsetools import csc_matvec
    except ImportError:
        return None
    return csc_matvec


class Tally:
    """For several sums over the same codes. Each term is multiplied by its row's `scale`."""

    def __init__(self, codes: Ints, cells: int, scale: Floats | None = None) -> None:
        self.cells, self._codes, self._scale = cells, codes.astype(np.intp, copy=False), scale
        # The sparse product checks no code itself. Without its sign, a negative one is huge.
        is_safe = len(codes) >= _MANY_ROWS and self._codes.view(np.uintp).max() < cells
        self._product = _sparse_product() if is_safe else None
        self._ends = np.array([0, len(codes)], np.intp)

    def add(self, totals: Floats, values: Floats) -> None:
        """Adds to `totals`, in place."""
        values = values if self._scale is None else values * self._scale
        if self._product and values.shape == self._codes.shape and totals.shape == (self.cells,):
            self._product(self.cells, 1, self._ends, self._codes, values, _ONE, totals)
        else:
            # This is 40 times slower unless the type is NumPy's own, as an unpickled one is not.
            np.add.at(totals, self._codes, values.astype(np.float64, copy=False).view(np.float64))

    def __call__(self, rows: Floats) -> Floats:
        """The sum in each cell of a vector, or of each row of a matrix."""
        totals = np.zeros((*rows.shape[:-1], self.cells))
        for own, row in zip(totals, rows, strict=True) if rows.ndim == 2 else [(totals, rows)]:
            self.add(own, row)
        return totals


def tally(codes: Ints, rows: Floats, cells: int) -> Floats:
    return Tally(codes, cells)(rows)
