"""A GLM's deviance with absorbed effects, as an objective for the one loop.

A point holds the slopes and then the effects.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent, add
from pyglm.families import Family
from pyglm.models.absorbed.projection import Projection, Target
from pyglm.models.absorbed.regressors import EXACT, NEAR, Regressors
from pyglm.models.glm.irls.deviance import Start
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Point, Rule, Run, State, Step, iterate, run_of_parabola

_ROUGH = 2e-2
"""Enough for the first steps, and for the effects' share of any step that another follows."""
_MOST_STEPS = 100


class Evaluated(NamedTuple):
    eta: Floats
    mu: Floats
    excess: Floats | None
    """By how much `eta` exceeds that of the coefficients, on the way from R's start."""


class AbsorbedDeviance:
    def __init__(self, regressors: Regressors, rows: Block, family: Family) -> None:
        """`rows` has the response, weights and offset of all the rows."""
        self.regressors, self.rows, self.family = regressors, rows, family
        self.tolerance = EXACT

    def evaluate(self, point: Point, derivatives: bool) -> State:
        family, count = self.family, self.rows.rows
        eta, excess = np.empty(count), np.empty(count) if point.guess else None
        mu = eta if family.is_linear else np.empty(count)

        def visit(strip: slice) -> tuple[float, Extent]:
            rows, own = self.rows.take(strip), self.regressors.predictor(point.coefficients, strip)
            if rows.offset is not None:
                own += rows.offset
            if point.guess and excess is not None:
                excess[strip] = point.share * (point.guess(rows) - own)
                own += excess[strip]
            eta[strip] = own
            if not family.is_linear:
                mu[strip] = family.link.inverse(own)
            return family.deviance(rows.y, mu[strip], rows.weights, own), Extent(own)

        deviance, extent = reduce(add, self.regressors.dummies.by_strip(visit))
        low, high = family.predictors
        deviance = deviance if low < extent.low and extent.high < high else math.inf
        return State(deviance, extent, np.empty(0), Evaluated(eta, mu, excess))

    def working(self, state: State) -> tuple[Floats, Floats]:
        eta, mu, _ = state.information
        weights, scores = self.family.working(eta, mu, self.rows.y, self.rows.weights)
        return np.ascontiguousarray(np.broadcast_to(weights, eta.shape)), scores

    def step(self, point: Point, state: State) -> Step | None:
        """Newton's where the log likelihood is concave, since Fisher scoring is slow to finish."""
        (eta, mu, excess), (weights, scores) = state.information, self.working(state)
        if excess is not None:
            scores += weights * excess
        elif not self.family.is_canonical:
            observed = self.family.observed_weights(eta, mu, weights, scores)
            is_concave = (observed >= -1e-9 * weights).all()
            weights = np.maximum(observed, 1e-3 * weights) if is_concave else weights
        if not math.isfinite(weights.sum() + scores.sum()):
            return None
        regressors = self.regressors
        forcing = _ROUGH if excess is None and not self.family.is_linear else 0.0
        projection = Projection(regressors.dummies, weights)
        target = Target(scores, EXACT, forcing, is_weighted=True)
        step = regressors.regress(projection, self.tolerance, target)
        if step.factorization.null_space is None:
            return step
        reached = regressors.without_aliased(
            point.coefficients + step.increment, step.factorization
        )
        return step._replace(increment=reached - point.coefficients)

    def start(self) -> Point:
        regressors, rows, family = self.regressors, self.rows, self.family
        dummies, coefficients = regressors.dummies, np.zeros(len(regressors.columns))
        effects: Floats = np.zeros(dummies.size)
        if family.is_linear:
            if dummies.factors:  # A large mean would leave its rounding error in the projection.
                effects[dummies.spans[0]] = rows.y.mean()
            return Point(np.concatenate([coefficients, effects]))
        if family.is_canonical and family.link.name == "log" and dummies.factors:
            effects = self._proportional_effects()
            if np.isfinite(effects).all():
                return Point(np.concatenate([coefficients, effects]))
        return Point(np.zeros(len(coefficients) + dummies.size), Start(family))

    def _proportional_effects(self) -> Floats:
        """Scales the means to each factor's totals in turn, which saves a Poisson fit steps."""
        rows, dummies = self.rows, self.regressors.dummies
        counts = rows.y if rows.weights is None else rows.y * rows.weights
        means = rows.prior_weights() * (1.0 if rows.offset is None else np.exp(rows.offset))
        totals, ratios = dummies.sums(counts), np.ones(dummies.size)
        for j in dummies.order * 2:
            factor, span = dummies.factors[j], dummies.spans[j]
            ratio = totals[span] / factor.sums(means)
            ratios[span] *= ratio
            means *= ratio.take(factor.codes)
        return np.log(ratios)

    def _least_squares(self, point: Point) -> Run | None:
        state = self.evaluate(point, True)
        step = self.step(point, state) if math.isfinite(state.deviance) else None
        if step is None:
            return None
        terms = self.regressors.squares @ np.square(step.increment[: len(self.regressors.columns)])
        if run := run_of_parabola(point, state, step, float(terms)):
            return run
        reached = point.moved(step.increment, 1.0)
        return Run(reached, self.evaluate(reached, False), step, point, state, 1, True, False)

    def maximize(self, control: Control, trace: bool = False) -> Run | None:
        """Rough steps while the deviance falls quickly, and then exact ones."""
        point, rows, family = self.start(), self.rows, self.family
        if family.is_linear:
            rule = Rule(1, decrement=math.inf, trace=trace)
            return iterate(self, point, rule) if trace else self._least_squares(point)
        most = control.maxit if control.stops_early else max(control.maxit, _MOST_STEPS)
        mean = np.full(rows.rows, np.average(rows.y, weights=rows.weights))
        floor = 0.1 * float(rows.prior_weights().mean()) if family.unreachable_edges else 0.0
        null = family.deviance(rows.y, mean, rows.weights) + floor
        self.tolerance = _ROUGH
        rough = iterate(self, point, Rule(most, decrement=1e-3 * null, trace=trace))
        if rough is None or rough.iterations == most:
            return rough and rough._replace(converged=False)
        self.tolerance = NEAR
        least = 1e-2 * control.epsilon * (rough.state.deviance + floor) + 1e-20 * null
        rule = Rule(most - rough.iterations, decrement=least, trace=trace)
        exact = iterate(self, rough.point, rule, rough.state)
        if exact is None:
            return rough._replace(converged=False)
        return exact._replace(iterations=rough.iterations + exact.iterations)
