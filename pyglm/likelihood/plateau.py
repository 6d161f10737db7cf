"""Finds the directions in which a fitted likelihood has gone flat.

This serves where `margins` cannot. In a mixture, whether a parameter runs to infinity depends on
how well the other component fits, and not only on which side of a plane each response lies.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.likelihood.basis import Basis
from pyglm.likelihood.rows import RowLikelihood
from pyglm.likelihood.separation import NULL_EIGENVALUE, Divergence
from pyglm.optimize.cone import Cone, unit_rows


@dataclass(frozen=True)
class _Rows:
    """Functions of a block, at the end of the iteration."""

    likelihood: RowLikelihood
    basis: Basis
    parameters: Floats
    negligible: float

    def informative(self, block: Block) -> list[Bools]:
        """For each input, the rows whose weighted log likelihood still depends on it."""
        inputs, weights = (
            self.basis.predictors.inputs(self.parameters, block),
            block.prior_weights(),
        )
        _, score, hessian = self.likelihood.rows(block.y, inputs)
        sizes = (np.abs(score[k]) + np.abs(hessian.get((k, k), 0.0)) for k in range(len(inputs)))
        return [weights * size > self.negligible for size in sizes]

    def products(self, block: Block) -> Floats:
        second = {(k, k): 1.0 * rows for k, rows in enumerate(self.informative(block))}
        return self.basis.sums((), second, block._replace(weights=None))[1]

    def constraints(self, moves: Floats, block: Block) -> Floats:
        """A linear predictor that has run off may go further, but not come back."""
        predictors, used = self.basis.predictors, block.prior_weights() > 0
        inputs = predictors.inputs(self.parameters, block)[: len(predictors.spans)]
        pairs = zip(inputs, predictors.changes(moves, block), strict=False)
        return unit_rows(np.vstack([(used * np.sign(eta))[:, None] * move for eta, move in pairs]))

    def counts(self, moves: Floats, block: Block) -> Floats:
        """The rows that move, and those whose response is predicted with certainty."""
        block = block.weighted()
        shape = len(self.basis.predictors.spans), block.rows
        is_moved = self.constraints(moves, block).any(axis=1).reshape(shape).any(axis=0)
        inputs = self.basis.predictors.inputs(self.parameters, block)
        is_certain = self.likelihood.rows(block.y, inputs).log_lik > -1e-6
        return np.array([is_moved.sum(), (is_moved & is_certain).sum()])


def find_plateau(
    source: Source, likelihood: RowLikelihood, basis: Basis, parameters: Floats, negligible: float
) -> Divergence | None:
    """The changes in parameters that move inputs only where their derivatives are `negligible`."""
    rows = _Rows(likelihood, basis, parameters, negligible)
    values, vectors = np.linalg.eigh(source.total(rows.products) / source.rows)
    moves = basis.matrix @ vectors[:, values < NULL_EIGENVALUE]
    if not moves.size:
        return None
    width = moves.shape[1]
    moved, certain = source.total(partial(rows.counts, moves), width)
    cone = Cone(source, partial(rows.constraints, moves), width)
    return Divergence(moves, cone, moves, int(moved), int(certain))
