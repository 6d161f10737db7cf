"""Products of a few long rows, each by the routine that is quickest for its shape."""

from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Floats, lowest
from pyglm.blocks import scratch
from pyglm.blocks.tallies import Tally
from pyglm.linalg import has_small_kernels

_NARROW = 32
_FEW_ROWS = 15
_RUN = 512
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


def goes_by_row(count: int) -> bool:
    """Whether so many long rows are multiplied one at a time, with no copy of them all."""
    return count <= _FEW_ROWS and not has_small_kernels()


def weighted_squares(rows: Floats, weights: Floats | None) -> Floats:
    """rows @ diag(weights) @ rows.T."""
    return weighted_products(rows, weights, rows)[0]


def weighted_products(
    rows: Floats,
    weights: Floats | None,
    others: Floats,
    tallies: Sequence[Tally] = (),
    *,
    rough: bool = False,
) -> list[Floats]:
    """rows @ diag(weights) @ others.T, and then each of the `tallies` of the weighted rows.

    With `rough`, many rows times themselves are in single precision, which takes half the time.
    """
    is_few = len(rows) <= (_NARROW if has_small_kernels() else _FEW_ROWS)
    if goes_by_row(len(rows)) and rows.shape[1] >= 8 * _RUN:
        return _row_by_row(rows, weights, others, tallies)
    takes_root = others is rows and not is_few and (weights is None or lowest(weights) >= 0)
    space, weighted = scratch.borrow(rows), rows
    if weights is not None and (tallies or not takes_root):
        weighted = np.multiply(rows, weights, out=space)
    tables = [each(weighted) for each in tallies]
    if takes_root:  # A matrix times its own transpose takes half the time.
        scaled = space.ravel().view(np.float32)[: rows.size].reshape(rows.shape) if rough else space
        if weights is not None:
            np.multiply(rows, np.sqrt(weights), out=scaled)
        elif rough:
            scaled[:] = rows
        products = _squares(rows if weights is None and not rough else scaled)
    else:
        products = row_products(weighted, others)
    scratch.give_back(space)
    return [products, *tables]


def _row_by_row(
    rows: Floats, weights: Floats | None, others: Floats, tallies: Sequence[Tally]
) -> list[Floats]:
    """A product with a vector copies no operand, and needs room for only one weighted row."""
    is_symmetric, others = others is rows, np.ascontiguousarray(others)
    products, space = np.empty((len(rows), len(others))), np.empty(rows.shape[1])
    tables = [np.zeros((len(rows), each.cells)) for each in tallies]
    for j, row in enumerate(rows):
        weighted = row if weights is None else np.multiply(row, weights, out=space)
        if is_symmetric:
            products[j, : j + 1] = products[: j + 1, j] = others[: j + 1].dot(weighted)
        else:
            products[j] = others.dot(weighted)
        for each, table in zip(tallies, tables, strict=True):
            each.add(table[j], weighted)
    return [products, *tables]


def _squares(rows: Floats) -> Floats:
    """rows @ rows.T. BLAS takes rows four at a time, and is slow on any that are left over."""
    odd = len(rows) % 4 if len(rows) <= _NARROW else 0
    squares = np.empty((len(rows), len(rows)))
    squares[odd:, odd:] = rows[odd:].dot(rows[odd:].T)
    for j in range(odd):
        squares[j, j:] = squares[j:, j] = rows[j:].dot(rows[j])
    return squares
