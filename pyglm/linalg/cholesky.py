"""Cholesky factorizations, which are quick but lose accuracy as the square of the conditioning."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from pyglm.arrays import Bools, Floats, Ints, highest
from pyglm.linalg.factorization import Factorization, uncentre
from pyglm.linalg.products import CrossProducts

_SUSPECT_SHARE = 1e-11
_PANEL = 128


def cholesky(products: CrossProducts, most_inflation: float) -> Factorization | None:
    """None where some variance is inflated too much by the other columns for this to be exact."""
    width, columns, matrix, centres, levels, cross, diagonal = products
    if len(levels):
        if not diagonal.min() > 0:
            return None
        loadings = cross / diagonal[:, None]
        matrix = matrix - cross.T @ loadings
    inverse = matrix
    if len(columns):
        upper, failure = lapack.dpotrf(matrix)
        if failure:
            return None
        inverse = lapack.dtrtri(upper, overwrite_c=True)[0]
        size = products.matrix.diagonal()
        if centres is not None:  # A column that barely varies about its centre may be aliased.
            own = centres[columns]
            size = size + own * own * (1e-22 * most_inflation * size.item(0))
        if not highest(np.vecdot(inverse, inverse) * size) < most_inflation:
            return None
    root, estimated = np.zeros((width, len(columns))), np.zeros(width, bool)
    root[columns], estimated[columns] = inverse, True
    pivots, extra = inverse.diagonal(), None
    if len(levels):
        extra = np.zeros(width)
        root[levels], extra[levels], estimated[levels] = -loadings @ inverse, 1 / diagonal, True
        pivots = np.concatenate([pivots, diagonal**-0.5])
    return Factorization(uncentre(root, centres), extra, estimated, pivots)


def dependent_columns(products: CrossProducts) -> tuple[Ints, Floats]:
    """The columns that seem to lie in the span of earlier ones, with a null vector for each.

    Cross-products cannot tell dependence from near dependence: check the vectors on the rows.
    """
    squares = products.squares(centred=True)
    present = np.sort(np.concatenate([products.columns, products.levels]))
    empty = present[squares[present] == 0]
    others = products.select(squares > 0) if squares[0] or products.centres is None else products
    null_space = np.zeros((products.width, 0))
    suspects = empty[:0]
    if cholesky(others, 1 / _SUSPECT_SHARE) is None:
        columns, matrix = others.in_order()
        kept, upper = _independent(matrix)
        suspects = columns[~kept]
        null_space = np.zeros((products.width, len(suspects)))
        null_space[columns[kept]] = -solve_triangular(
            upper[:, kept], upper[:, ~kept], check_finite=False
        )
    dependent = np.concatenate([suspects, empty])
    null_space = np.hstack([null_space, np.zeros((products.width, len(empty)))])
    null_space[dependent, np.arange(len(dependent))] = 1.0
    order = np.argsort(dependent)
    return dependent[order], uncentre(null_space[:, order], products.centres)


def _independent(matrix: Floats) -> tuple[Bools, Floats]:
    """A left-to-right Cholesky factorization that passes over the dependent columns."""
    size = len(matrix)
    upper, kept, rank = np.zeros((size, size)), np.zeros(size, bool), 0
    for start in range(0, size, _PANEL):
        panel = slice(start, start + _PANEL)
        rest = matrix[panel, start:] - upper[:rank, panel].T @ upper[:rank, start:]
        first = rank
        for j, row in enumerate(rest, start):
            row = row[j - start :] - upper[first:rank, j] @ upper[first:rank, j:]
            if row[0] > _SUSPECT_SHARE * matrix[j, j]:
                upper[rank, j:], kept[j] = row / np.sqrt(row[0]), True
                rank += 1
    return kept, upper[:rank]
