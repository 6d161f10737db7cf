"""Least squares where some columns are nearly or exactly collinear with the rest.

Cross-products lose such a column's digits. So the other columns keep their Cholesky factorization,
and each collinear one is replaced by its residual from them, computed on the rows. Only those
residuals go through QR, and a large factor stays in its codes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.linalg import CrossProducts, Factorization, Triangle
from pyglm.linalg.factorization import uncentre
from pyglm.optimize.loop import Step

_SMALLEST_NORM = 1e-140
"""The square of a smaller one may have underflowed."""


class Residuals(NamedTuple):
    """X @ vectors, with the working response added to the last column, times the root weights."""

    working: Callable[[Block], tuple[Floats, Floats]]
    vectors: Floats
    centred: bool

    def _of(self, block: Block) -> tuple[Floats, Floats]:
        weights, scores = self.working(block)
        roots = np.sqrt(weights)
        residuals = block.times(self.vectors, centred=self.centred)
        residuals *= roots[:, None]
        residuals[:, -1] += np.where(weights > 0, scores / roots, 0.0)
        return residuals, roots

    def triangle(self, block: Block) -> Triangle:
        return Triangle(self._of(block)[0])

    def sums(self, block: Block) -> tuple[Floats, Floats, Bools]:
        """Their products with the design, their squared norms, and which are not all zero."""
        residuals, roots = self._of(block)
        squares = np.einsum("ij,ij->j", residuals, residuals)
        is_nonzero = np.asarray(residuals.any(axis=0))
        residuals *= roots[:, None]
        return block.sums(residuals, self.centred), squares, is_nonzero


def solve_collinear(
    source: Source,
    working: Callable[[Block], tuple[Floats, Floats]],
    products: CrossProducts,
    regular: Factorization,
    collinear: Bools,
    tolerance: float,
) -> Step | Floats | None:
    """The step, or a basis of the null space if there is one. None if the sums were out of range.

    `regular` factors the other columns, centred as they are in `products`.
    """
    columns, centres = np.flatnonzero(collinear), products.centres
    norms = products.norms()[columns]
    vectors = np.zeros((products.width, len(columns) + 1))
    vectors[columns, np.arange(len(columns))] = 1.0
    vectors -= regular.solve(products.times(vectors, centred=True))
    # One step of iterative refinement makes the residuals orthogonal to the regular columns.
    residuals = Residuals(working, vectors, centres is not None)
    sums, squares, is_nonzero = source.total(residuals.sums, len(columns))
    correction = regular.solve(sums)
    explained = np.einsum("ij,ij->j", correction, sums)
    if (is_nonzero[:-1] & (norms < _SMALLEST_NORM)).any() or not np.isfinite(explained).all():
        return None
    vectors = vectors - correction
    is_aliased = ((squares - explained)[:-1] <= np.square(tolerance * norms)) & (tolerance > 0)
    null_space, vectors = vectors[:, :-1][:, is_aliased], vectors[:, np.append(~is_aliased, True)]
    if is_aliased.all():
        return uncentre(null_space, centres)

    count = vectors.shape[1] - 1
    triangle = source.total(residuals._replace(vectors=vectors).triangle, count)
    own, projection = triangle.solve(count, np.arange(count), None, tolerance, norms[~is_aliased])
    if own.null_space is not None:
        null_space = np.hstack([null_space, vectors[:, :-1] @ own.null_space])
    if null_space.size:
        return uncentre(null_space, centres)
    root = vectors[:, :-1] @ own.root
    increment = uncentre(root @ projection - vectors[:, -1], centres)
    factorization = regular._replace(
        root=uncentre(np.hstack([regular.root, root]), centres),
        estimated=regular.estimated | collinear,
        pivots=np.concatenate([regular.pivots, own.pivots]),
        is_well_conditioned=False,
    )
    return Step(increment, float(explained[-1] + projection @ projection), factorization)
