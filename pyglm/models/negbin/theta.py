"""The negative binomial likelihood as a function of the coefficients and log(theta) together.

What is minimized is twice the log likelihood lost against the saturated Poisson model. It tends
to the Poisson deviance as theta grows, and is written so that it keeps its digits on the way.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block, Gram
from pyglm.blocks.source import Extent, Source
from pyglm.families import Family, negative_binomial
from pyglm.families.counts import negative_binomial_loss
from pyglm.families.links import Link
from pyglm.models.glm.irls.solution import RowValues
from pyglm.optimize import least_squares
from pyglm.optimize.loop import Point, State, Step

_LONGEST_STEP = 1.5
"""In log(theta)."""
_MASS_STEPS, _MASS_TOLERANCE = 25, 2.0**-13


def _tally(block: Block) -> tuple[Floats, Floats]:
    """Responses and their weights, with equal ones merged where they are small counts."""
    if np.maximum.reduce(block.y, initial=0) < 4 * block.rows:
        counts = block.y.astype(np.intp)
        if (counts == block.y).all():
            weights = np.bincount(counts, block.weights)
            present = np.flatnonzero(weights)
            return present.astype(float), weights[present].astype(float)
    return block.y, block.prior_weights()


def saturated_loss(theta: float, block: Block) -> Floats:
    """The saturated log likelihood of the Poisson less that at theta, and two derivatives."""
    y, weights = _tally(block)
    total: Floats = negative_binomial_loss(theta, y) @ weights
    return total


def _loss(theta: float, mu: Floats, block: Block) -> Floats:
    """`saturated_loss`, with the derivatives in theta of half the deviance added."""
    excess, weights = (block.y - mu) / (mu + theta), block.prior_weights()
    loss = saturated_loss(theta, block)
    loss[1] += weights @ (excess - np.log1p(excess))
    loss[2] -= weights @ (excess * excess / (block.y + theta))
    return loss


class _Hessian(NamedTuple):
    coefficients: Gram
    mixed: Floats
    log_theta: float


def _sums(
    family: Family, theta: float, coefficients: Floats, derivatives: bool, block: Block
) -> tuple[float, Extent, Floats | None, _Hessian | None]:
    eta = block.predictor(coefficients)
    mu = family.link.inverse(eta)
    loss, slope, curvature = _loss(theta, mu, block).tolist()
    value = family.deviance(block.y, mu, block.weights) + 2 * loss
    if not derivatives:
        return value, Extent(eta), None, None
    weights, scores = _derivatives(family, eta, mu, block)
    mixed = block.sums(scores * mu / (mu + theta))
    hessian = _Hessian(block.gram(weights), -mixed, theta * (slope + theta * curvature))
    return value, Extent(eta), np.append(block.sums(scores), -theta * slope), hessian


def _derivatives(family: Family, eta: Floats, mu: Floats, block: Block) -> tuple[Floats, Floats]:
    expected, scores = family.working(eta, mu, block.y, block.weights)
    return np.maximum(family.observed_weights(eta, mu, expected, scores), 1e-6 * expected), scores


def _working(family: Family, coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
    eta = block.predictor(coefficients)
    return _derivatives(family, eta, family.link.inverse(eta), block)


class JointObjective(NamedTuple):
    """A point is the coefficients followed by log(theta). The steps are Newton's."""

    source: Source
    link: Link
    free: Bools

    def evaluate(self, point: Point, derivatives: bool) -> State:
        theta = math.exp(point.coefficients[-1])
        family = negative_binomial(theta, self.link)
        visit = partial(_sums, family, theta, point.coefficients[:-1], derivatives)
        value, extent, score, hessian = self.source.total(visit)
        low, high = family.predictors
        is_valid = low < extent.low and extent.high < high
        return State(value if is_valid else math.inf, extent, score, hessian)

    def step(self, point: Point, state: State) -> Step | None:
        assert state.score is not None
        gram, mixed, curvature = state.information
        family = negative_binomial(math.exp(point.coefficients[-1]), self.link)
        working = partial(_working, family, point.coefficients[:-1])
        products = gram.assemble(self.source.layout)
        held = least_squares.solve(self.source, self.free, working, state.score[:-1], products)
        if held is None:
            return None
        # Two derivatives of the profile likelihood, along which the coefficients follow theta.
        drift = held.factorization.solve(mixed)
        slope = float(state.score[-1] - mixed @ held.increment)
        curvature = max(curvature - float(mixed @ drift), abs(slope) / _LONGEST_STEP, 1e-300)
        change = slope / curvature
        if not math.isfinite(change):
            return None
        increment = np.append(held.increment - change * drift, change)
        return Step(increment, held.decrement + slope * change, held.factorization)


def _moments(rows: RowValues, block: Block) -> Floats:
    mu, weights = rows.means(block), block.prior_weights()
    squares = np.square(block.y - mu)
    return np.array(
        [
            weights.sum(),
            weights @ (squares / mu / mu),
            weights @ (squares - block.y),
            weights @ mu**2,
        ]
    )


def moment_estimate(source: Source, rows: RowValues) -> float:
    """Theta by the method of moments. It is not positive if there is no overdispersion."""
    excess, size = source.total(partial(_moments, rows))[2:]
    return float(size / excess)


def _loss_at(theta: float, rows: RowValues, block: Block) -> Floats:
    return _loss(theta, rows.means(block), block)


def theta_error(source: Source, rows: RowValues, theta: float) -> float:
    """The standard error with the means held.

    MASS takes the information one Newton step short of the estimate, which shows in the fourth
    digit. So those steps are taken here too, and their last is used if it ends at the estimate.
    """
    weight, spread = source.total(partial(_moments, rows))[:2]
    trial = weight / spread
    for _ in range(_MASS_STEPS):
        _, slope, curvature = source.total(partial(_loss_at, abs(trial), rows))
        trial = abs(trial) - slope / curvature
        if not abs(slope / curvature) > _MASS_TOLERANCE:
            break
    if not (abs(slope / curvature) < 1e-2 * theta and abs(trial - theta) < 1e-4 * theta):
        curvature = source.total(partial(_loss_at, theta, rows))[2]
    return float(curvature**-0.5)
