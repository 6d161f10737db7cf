"""Products of a few long rows, each by the routine that is quickest for its shape."""

import numpy as np
import scipy  # It loads its sparse arrays on first use.

from pyglm.arrays import Floats, Ints, lowest
from pyglm.blocks import scratch
from pyglm.linalg import has_small_kernels

_NARROW = 32
_FEW_ROWS = 15
_RUN = 512
_MANY_NUMBERS = 2**18
_SMALL_PRODUCT = 10**6
"""Up to this many multiplications, kernels for small matrices do not copy their operands."""


def row_products(left: Floats, right: Floats) -> Floats:
    """left @ right.T. Kernels for small matrices are up to three times quicker on short runs."""
    is_narrow = len(left) * len(right) <= _NARROW**2
    if left.size * len(right) <= _SMALL_PRODUCT or not (is_narrow and has_small_kernels()):
        return left.dot(right.T)  # type: ignore[no-any-return]
    whole = left.shape[1] // _RUN * _RUN
    a, b = (rows[:, :whole].reshape(len(rows), -1, _RUN).swapaxes(0, 1) for rows in (left, right))
    products: Floats = (a @ b.swapaxes(1, 2)).sum(axis=0)
    products += left[:, whole:] @ right[:, whole:].T
    return products


def weighted_squares(
    rows: Floats, weights: Floats | None, weighted: Floats | None = None, *, rough: bool = False
) -> Floats:
    """rows @ diag(weights) @ rows.T. Give `weighted`, which is rows * weights, if it is known.

    With `rough`, many rows are multiplied in single precision, which takes half the time.
    """
    is_few = len(rows) <= (_NARROW if has_small_kernels() else _FEW_ROWS)
    if weights is None and not rough:
        return _symmetric(rows, rows) if is_few else rows.dot(rows.T)
    weights = np.ones(1) if weights is None else weights
    avoids_root = is_few or lowest(weights) < 0
    if avoids_root and weighted is not None:
        return _symmetric(weighted, rows)
    space = scratch.borrow(rows)
    if avoids_root:
        squares = _symmetric(np.multiply(rows, weights, out=space), rows)
    else:  # A matrix times its own transpose takes half the time.
        scaled = space.ravel().view(np.float32)[: rows.size].reshape(rows.shape) if rough else space
        np.multiply(rows, np.sqrt(weights), out=scaled)
        squares = scaled.dot(scaled.T).astype(np.float64, copy=False)
    scratch.give_back(space)
    return squares


def _symmetric(left: Floats, right: Floats) -> Floats:
    """left @ right.T, where that is symmetric. A product with a vector copies no operand."""
    if has_small_kernels() or len(left) > _FEW_ROWS or left.shape[1] < 8 * _RUN:
        return row_products(left, right)
    products, right = np.empty((len(left), len(left))), np.ascontiguousarray(right)
    for j, row in enumerate(left):
        products[j, : j + 1] = products[: j + 1, j] = right[: j + 1].dot(row)
    return products


def tally(codes: Ints, rows: Floats, cells: int) -> Floats:
    """The sum in each cell of a vector, or of each row of a matrix."""
    totals, codes = np.zeros((*rows.shape[:-1], cells)), codes.astype(np.intp, copy=False)
    # `add.at` is 40 times slower unless the type is NumPy's own, which an unpickled array's is not.
    rows = rows.astype(np.float64, copy=False).view(np.float64)
    pairs = zip(totals, rows, strict=True) if rows.ndim == 2 else [(totals, rows)]
    # A sparse product is slower to set up, but lets other threads run. It checks no code itself.
    if rows.size < _MANY_NUMBERS or not 0 <= codes.min() <= codes.max() < cells:
        for own, row in pairs:
            np.add.at(own, codes, row)
        return totals
    ends = np.array([0, len(codes)])
    column = scipy.sparse.csc_array((np.broadcast_to(0.0, len(codes)), codes, ends), (cells, 1))
    for own, row in pairs:
        column.data = row.reshape(len(codes))
        own[:] = column @ np.ones(1)
    return totals
