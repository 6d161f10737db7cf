"""A safe way to the maximum where R's iteration fails: Newton's method with a line search.

Where the link bounds the linear predictor, a barrier keeps it inside and is then lowered, so a
maximum on the boundary is reached too.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.families import Family
from pyglm.fitting.deviance import Deviance, RowTerms, constant_predictor
from pyglm.fitting.loop import Point, Rule, Run, iterate
from pyglm.fitting.solution import Solution
from pyglm.fitting.totals import Totals
from pyglm.sources.block import Block
from pyglm.sources.source import Extent, Source

_MOST_STEPS = 200
_PRECISION = 1e-13
"""Of the deviance at the end, relative to its size."""
_BARRIER_FACTOR = 0.03


@dataclass(frozen=True)
class NewtonTerms(RowTerms):
    height: float = 0.0
    reach: float = 1.0
    """The barrier is height * log(1 + reach / distance), which fades far from the boundary."""

    def _distances(self, eta: Floats) -> list[tuple[Floats, float]]:
        ends = zip(self.family.predictors, (1.0, -1.0), strict=True)
        return [(side * (eta - end), side) for end, side in ends if math.isfinite(end)]

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        barrier = sum(np.log1p(self.reach / d).sum() for d, _ in self._distances(eta))
        return super().deviance(block, eta, mu) + 2 * self.height * float(barrier)

    def derivatives(self, block: Block, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        expected, scores = super().derivatives(block, eta, mu)
        # Where the likelihood is not concave, a little curvature keeps the step downhill.
        weights = np.maximum(
            self.family.observed_weights(eta, mu, expected, scores), 1e-6 * expected
        )
        for distance, side in self._distances(eta):
            near, far = 1 / distance, 1 / (distance + self.reach)
            push = self.height * self.reach * near * far
            scores += side * push
            weights += push * (near + far)
        return weights, scores


def central_predictor(family: Family, totals: Totals) -> float:
    """The linear predictor of the mean response, or of something like it that is valid."""
    low, high = family.means
    mean = totals.mean
    if not low < mean < high or (mean == 0 and not family.is_linear):
        mean = 0.5 if high == 1 else abs(mean) or 1.0
    return float(family.link.apply(np.array([mean]))[0])


def clearance(family: Family, predictors: Extent | None) -> float:
    """How near the linear predictor comes to the boundary of its range."""
    assert predictors is not None
    low, high = family.predictors
    return min(predictors.low - low, high - predictors.high)


def rescue(
    source: Source,
    family: Family,
    totals: Totals,
    free: Bools,
    fixed: Floats,
    floor: float,
    start: Point | None,
) -> Solution | None:
    """The maximum, or None if no valid coefficients are found.

    `floor` is a deviance small enough to count as a perfect fit.
    """
    centre = central_predictor(family, totals)
    point = start or Point(fixed, partial(constant_predictor, centre))
    reach = clearance(family, Extent(np.array([centre])))
    size = Deviance(source, RowTerms(family), free, fixed).evaluate(point, False).deviance + floor
    height = 0.1 * size / source.rows if math.isfinite(reach) else 0.0
    steps, gap = 0, math.inf
    while True:
        is_last = height <= _PRECISION * size
        objective = Deviance(source, NewtonTerms(family, height, reach), free, fixed)
        rule = Rule(_MOST_STEPS, decrement=max(_PRECISION * size, 0.0 if is_last else height))
        run = iterate(objective, point, rule)
        if run is None:
            return None
        steps, point, free = steps + run.iterations, run.point, objective.free
        before, gap = gap, clearance(family, run.state.predictors)
        settled, size = size <= 100 * (run.state.deviance + floor), run.state.deviance + floor
        if is_last and (settled or not run.converged):
            break
        height *= _BARRIER_FACTOR
    # The covariance comes from the expected information, as it does in R.
    objective = Deviance(source, RowTerms(family), free, fixed)
    state = objective.evaluate(point, True)
    step = objective.step(point, state) or run.step
    if step.factorization.rank < run.step.factorization.rank:
        step = run.step
    elif run.step.factorization.null_space is not None:
        null_space = run.step.factorization.null_space
        step = step._replace(factorization=step.factorization._replace(null_space=null_space))
    finished = Run(point, state, step, point, state, steps, run.converged, run.was_halved)
    return Solution(family, finished, gap < 0.7 * before and gap < 1e-3 * reach)
