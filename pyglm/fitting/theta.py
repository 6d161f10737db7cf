"""The negative binomial likelihood as a function of the coefficients and log(theta) together.

What is minimized is twice the log likelihood lost against the saturated Poisson model. It tends
to the Poisson deviance as theta grows, and is written so that it keeps its digits on the way.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from pyglm.arrays import Bools, Floats
from pyglm.families import Family, negative_binomial
from pyglm.families.links import Link
from pyglm.fitting import least_squares
from pyglm.fitting.loop import Point, State, Step
from pyglm.fitting.solution import RowValues
from pyglm.sources.block import Block, Gram
from pyglm.sources.source import Extent, Source

_LONGEST_STEP = 1.5
"""In log(theta)."""
_SERIES_FROM = 40.0
_SERIES = np.array([[1 / 12, -1 / 360, 1 / 1260, -1 / 1680]]).T
_POWERS = np.array([[1.0, 3.0, 5.0, 7.0]]).T
_MASS_STEPS, _MASS_TOLERANCE = 25, 2.0**-13


def _stirling_remainder(x: Floats) -> Floats:
    """What Stirling's formula leaves of log(gamma(x)), and its two derivatives, as three rows."""
    log, half = np.log(x), 0.5 / x
    rows = np.array(
        [
            special.gammaln(x) - (x - 0.5) * log + (x - 0.5 * math.log(2 * math.pi)),
            special.digamma(x) - log + half,
            special.zeta(2.0, x) - 2 * half * (1 + half),
        ]
    )
    if (is_large := x > _SERIES_FROM).any():  # There the differences above cancel.
        x = x[is_large]
        terms = _SERIES * x**-_POWERS
        sums = np.hstack([np.ones_like(_POWERS), -_POWERS, _POWERS * (_POWERS + 1)]).T @ terms
        rows[:, is_large] = sums / [np.ones(len(x)), x, x * x]
    return rows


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
    """The log likelihood that theta costs when each mean is its response, and two derivatives."""
    y, weights = _tally(block)
    shifted = y + theta
    remainders = _stirling_remainder(np.append(shifted, theta))
    losses = remainders[:, -1:] - remainders[:, :-1]
    share = 0.5 * y / (theta * shifted)
    losses += [0.5 * np.log1p(y / theta), -share, share * (1 / theta + 1 / shifted)]
    total: Floats = losses @ weights
    return total


def _loss(theta: float, mu: Floats, block: Block) -> Floats:
    """`saturated_loss`, with the derivatives in theta of half the deviance added."""
    excess, weights = (block.y - mu) / (mu + theta), block.prior_weights()
    loss = saturated_loss(theta, block)
    loss[1] += weights @ (excess - np.log1p(excess))
    loss[2] -= weights @ (excess * excess / (block.y + theta))
    return loss


class _Curvature(NamedTuple):
    coefficients: Gram
    mixed: Floats
    log_theta: float


def _sums(
    family: Family, theta: float, coefficients: Floats, derivatives: bool, block: Block
) -> tuple[float, Extent, Floats | None, _Curvature | None]:
    eta = block.predictor(coefficients)
    mu = family.link.inverse(eta)
    loss, slope, bend = _loss(theta, mu, block).tolist()
    value = family.deviance(block.y, mu, block.weights) + 2 * loss
    if not derivatives:
        return value, Extent(eta), None, None
    weights, scores = _derivatives(family, eta, mu, block)
    mixed = block.sums(scores * mu / (mu + theta))
    curvature = _Curvature(block.gram(weights), -mixed, theta * (slope + theta * bend))
    return value, Extent(eta), np.append(block.sums(scores), -theta * slope), curvature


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
        value, extent, score, curvature = self.source.total(visit)
        low, high = family.predictors
        is_valid = low < extent.low and extent.high < high
        return State(value if is_valid else math.inf, extent, score, curvature)

    def step(self, point: Point, state: State) -> Step | None:
        assert state.score is not None
        gram, mixed, bend = state.information
        family = negative_binomial(math.exp(point.coefficients[-1]), self.link)
        working = partial(_working, family, point.coefficients[:-1])
        products = gram.assemble(self.source.layout)
        held = least_squares.solve(self.source, self.free, working, state.score[:-1], products)
        if held is None:
            return None
        # The slope and bend of the profile likelihood, along which the coefficients follow theta.
        drift = held.factorization.solve(mixed)
        slope = float(state.score[-1] - mixed @ held.increment)
        bend = max(bend - float(mixed @ drift), abs(slope) / _LONGEST_STEP, 1e-300)
        change = slope / bend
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
    """Not positive where the likelihood, at a Poisson fit, falls as theta leaves infinity."""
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
        _, slope, bend = source.total(partial(_loss_at, abs(trial), rows))
        trial = abs(trial) - slope / bend
        if not abs(slope / bend) > _MASS_TOLERANCE:
            break
    if not (abs(slope / bend) < 1e-2 * theta and abs(trial - theta) < 1e-4 * theta):
        bend = source.total(partial(_loss_at, theta, rows))[2]
    return float(bend**-0.5)
