"""Cholesky factorizations, which are quick but lose accuracy as the square of the conditioning."""

import numpy as np
from scipy.linalg import lapack

from pyglm.arrays import Bools, Floats, highest, row_dots
from pyglm.linalg.factorization import Factorization, uncentre
from pyglm.linalg.products import CrossProducts

_LEAST_SHARES = 1e-5, 1e-3, 1e-1
_PANEL = 128


def cholesky(products: CrossProducts, most_inflation: float) -> Factorization | None:
    """None where some variance is inflated too much by the other columns for this to be exact."""
    width, columns, matrix, centres, levels, cross, diagonal, is_plain = products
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
            own = centres if is_plain else centres[columns]
            size = size + own * own * (1e-22 * most_inflation * size.item(0))
        if not highest(row_dots(inverse, inverse) * size) < most_inflation:
            return None
    if is_plain:
        root = uncentre(inverse.copy(), centres)
        return Factorization(root, None, np.ones(width, bool), inverse.diagonal())
    root, estimated = np.zeros((width, len(columns))), np.zeros(width, bool)
    root[columns], estimated[columns] = inverse, True
    pivots, extra = inverse.diagonal(), None
    if len(levels):
        extra = np.zeros(width)
        root[levels], extra[levels], estimated[levels] = -loadings @ inverse, 1 / diagonal, True
        pivots = np.concatenate([pivots, diagonal**-0.5])
    return Factorization(uncentre(root, centres), extra, estimated, pivots)


def regular_part(products: CrossProducts, most_inflation: float) -> Factorization | None:
    """Factors the centred columns, leaving out those that the others nearly explain.

    The share of its square that a column keeps does not bound the inflation of earlier columns,
    so stricter shares are tried in turn.
    """
    width, columns, matrix, _, levels, cross, diagonal, _ = products
    regular = np.zeros(width, bool)
    # A column that barely varies about its centre may be aliased.
    sizes = np.maximum(matrix.diagonal(), 1e-11 * products.squares()[columns])
    if len(levels):
        regular[levels] = present = diagonal > 0
        matrix = matrix - cross[present].T @ (cross[present] / diagonal[present, None])
    order, centred = np.argsort(columns), products._replace(centres=None)
    matrix = matrix[np.ix_(order, order)]
    for share in _LEAST_SHARES:
        regular[columns[order]] = _independent(matrix, share * sizes[order])
        if factorization := cholesky(centred.select(regular), most_inflation):
            return factorization
    return None


def _independent(matrix: Floats, floors: Floats) -> Bools:
    """The columns kept by a Cholesky factorization that skips each pivot below its floor."""
    size = len(matrix)
    upper, kept, rank = np.zeros((size, size)), np.zeros(size, bool), 0
    for start in range(0, size, _PANEL):
        panel = slice(start, start + _PANEL)
        rest = matrix[panel, start:] - upper[:rank, panel].T @ upper[:rank, start:]
        first = rank
        for j, row in enumerate(rest, start):
            row = row[j - start :] - upper[first:rank, j] @ upper[first:rank, j:]
            if row[0] > floors[j]:
                upper[rank, j:], kept[j] = row / np.sqrt(row[0]), True
                rank += 1
    return kept
