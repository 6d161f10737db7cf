"""Minus twice a log likelihood as an objective, with Newton's method for its steps."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import lapack

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.likelihood.basis import Basis
from pyglm.likelihood.rows import RowLikelihood
from pyglm.linalg import Factorization
from pyglm.optimize.least_squares import step_from
from pyglm.optimize.loop import Point, State, Step

BlockSums: TypeAlias = Callable[[Basis, Floats, Block], tuple[float, Floats, Floats]]
"""A block's log likelihood at some parameters, with its gradient and Hessian on the basis."""

_SMALLEST_CURVATURE = 1e-14
"""As a share of the largest. Separation takes the curvature in some directions to zero."""


def row_sums(
    likelihood: RowLikelihood, basis: Basis, parameters: Floats, block: Block
) -> tuple[float, Floats, Floats]:
    block = block.weighted().with_long_codes()
    log_lik, score, hessian = likelihood.rows(block.y, basis.predictors.inputs(parameters, block))
    total = log_lik.sum() if block.weights is None else log_lik @ block.weights
    return float(total), *basis.sums(score, hessian, block)


class Newton(NamedTuple):
    """A point is a move from `origin`, in the coordinates of `basis`."""

    source: Source
    sums: BlockSums
    basis: Basis
    origin: Floats
    longest_step: float = math.inf

    def parameters(self, point: Point) -> Floats:
        return self.origin + self.basis.matrix @ point.coefficients

    def evaluate(self, point: Point, derivatives: bool) -> State:
        """Always with derivatives, because those of the last point give the covariance."""
        predictors = self.basis.predictors
        inputs = len(predictors.spans) + predictors.extras
        visit = partial(self.sums, self.basis, self.parameters(point))
        log_lik, score, hessian = self.source.total(visit, inputs if inputs > 8 else 0)
        return State(-2 * log_lik + 0.0, None, score, -hessian)

    def step(self, point: Point, state: State) -> Step | None:
        assert state.score is not None
        if not np.isfinite(state.information).all():
            return None
        step = step_from(inverse_of(state.information), state.score)
        # The limit grows with the distance covered, so that a distant maximum is still reached.
        longest = max(self.longest_step, math.hypot(*point.coefficients.tolist()) / 2)
        if step and (length := math.hypot(*step.increment.tolist())) > longest:
            return step._replace(increment=step.increment * (longest / length))
        return step


def inverse_of(information: Floats) -> Factorization:
    """It is not `is_well_conditioned` if the matrix was not positive definite.

    Each curvature is then replaced by its size, so that a step still leads uphill.
    """
    root, failure = information, 0
    if len(information):
        upper, failure = lapack.dpotrf(information)
        if failure:
            curvatures, axes = np.linalg.eigh(information)
            floor = _SMALLEST_CURVATURE * (np.abs(curvatures).max() or 1.0)
            root = axes / np.sqrt(np.maximum(np.abs(curvatures), floor))
        else:
            root = lapack.dtrtri(upper, overwrite_c=True)[0]
    return Factorization(root, None, np.ones(len(root), bool), root.diagonal(), None, not failure)
