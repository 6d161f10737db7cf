"""A GLM's deviance with absorbed effects, as an objective for the one loop.

A point holds the slopes and then the effects.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent
from pyglm.families import Family
from pyglm.models.absorbed.factors import runs_of
from pyglm.models.absorbed.projection import Projection
from pyglm.models.absorbed.regressors import EXACT, NEAR, Regressors, Response, Sums
from pyglm.models.absorbed.strips import Strip
from pyglm.models.glm.irls.deviance import Start
from pyglm.models.glm.irls.totals import Totals
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Point, Rule, Run, State, Step, iterate, run_of_parabola

_ROUGH = 2e-2
"""Enough for the first steps, and for the effects' share of any step that another follows."""
_MOST_STEPS = 100


class _Checks(NamedTuple):
    """What the pass for a step finds besides its sums."""

    deviance: float
    predictors: Extent
    total: float
    """Of the weights and scores. It is not finite where they have overflowed."""
    convex: int
    """How many strips have a row whose log likelihood is not concave."""


def _counts(strip: Strip) -> Floats:
    block = strip.block
    return block.y if block.weights is None else block.y * block.weights


def _exposures(strip: Strip) -> Floats:
    block = strip.block
    return block.prior_weights() * (1.0 if block.offset is None else np.exp(block.offset))


class AbsorbedDeviance:
    def __init__(self, regressors: Regressors, family: Family, totals: Totals) -> None:
        self.regressors, self.strips = regressors, regressors.strips
        self.family, self.totals, self.tolerance = family, totals, EXACT
        self._is_concave = True
        """As last found, which is the best guess for the next point."""
        self._ahead: tuple[Point, Sums] | None = None
        """For the next step. In a `State`, the weights of earlier steps would stay alive."""

    def fitted(self, point: Point) -> Callable[[Strip], tuple[Floats, Floats, Floats | None]]:
        """Gives eta and mu, and how far eta exceeds that of the coefficients after R's start."""
        predictor, family = self.regressors.predictor(point.coefficients), self.family

        def visit(strip: Strip) -> tuple[Floats, Floats, Floats | None]:
            eta, block, excess = predictor(strip), strip.block, None
            if block.offset is not None:
                eta += block.offset
            if point.guess:
                excess = point.share * (point.guess(block) - eta)
                eta += excess
            return eta, eta if family.is_linear else family.link.inverse(eta), excess

        return visit

    def _deviance(self, block: Block, eta: Floats, mu: Floats) -> tuple[float, Extent]:
        return self.family.deviance(block.y, mu, block.weights, eta), Extent(eta)

    def evaluate(self, point: Point, derivatives: bool) -> State:
        self._ahead = None
        if derivatives or self.tolerance == _ROUGH:  # The last rough step is not the last step.
            self._ahead = point, self._sums(point)
            deviance, extent = self._ahead[1].other[:2]
        else:
            fitted = self.fitted(point)
            deviance, extent = self.strips.total(lambda s: self._deviance(s.block, *fitted(s)[:2]))
        low, high = self.family.predictors
        deviance = deviance if low < extent.low and extent.high < high else math.inf
        return State(deviance, extent, np.empty(0))

    def weights(self, point: Point) -> Floats:
        """The working weights."""
        fitted, working = self.fitted(point), self.family.working
        weights: Floats = self.strips.collected(
            lambda strip: working(*fitted(strip)[:2], strip.block.y, strip.block.weights)[0]
        )
        return weights

    def _sums(self, point: Point) -> Sums:
        """Newton's where the log likelihood is concave, since Fisher scoring is slow to finish."""
        fitted, family, is_linear = self.fitted(point), self.family, self.family.is_linear
        has_choice = not family.is_canonical and point.guess is None
        whole = None if is_linear else np.empty(self.strips.rows)
        if is_linear and self.strips.blocks[0].weights is not None:
            whole = self.strips.collected(lambda strip: strip.block.weights)

        def visit(strip: Strip) -> tuple[Floats, _Checks]:
            (eta, mu, excess), block, convex = fitted(strip), strip.block, 0
            deviance = self._deviance(block, eta, mu)
            weights, scores = family.working(eta, mu, block.y, block.weights)
            if excess is not None:
                scores += weights * excess
            elif has_choice:
                observed = family.observed_weights(eta, mu, weights, scores)
                convex = not (observed >= -1e-9 * weights).all()
                weights = np.maximum(observed, 1e-3 * weights) if self._is_concave else weights
            if whole is not None and not is_linear:
                whole[strip.rows] = weights
            total = 0.0 if is_linear else weights.sum() + scores.sum()
            return scores, _Checks(*deviance, total, convex)

        forcing = _ROUGH if point.guess is None and not is_linear else 0.0
        projection = Projection(self.regressors.dummies, whole)
        response = Response(visit, EXACT, forcing, fills_weights=not is_linear)
        sums = self.regressors.sums(projection, response)
        if has_choice and self._is_concave == bool(sums.other.convex):
            self._is_concave = not self._is_concave
            return self.regressors.sums(projection, response)
        return sums

    def step(self, point: Point, state: State) -> Step | None:
        regressors, ahead, self._ahead = self.regressors, self._ahead, None
        sums = ahead[1] if ahead and ahead[0] is point else self._sums(point)
        if not math.isfinite(sums.other.total):
            return None
        step = regressors.joined(*regressors.factorized(sums, self.tolerance))
        if step.factorization.null_space is None:
            return step
        reached = regressors.without_aliased(
            point.coefficients + step.increment, step.factorization
        )
        return step._replace(increment=reached - point.coefficients)

    def start(self) -> Point:
        regressors, family = self.regressors, self.family
        dummies, coefficients = regressors.dummies, np.zeros(regressors.count)
        effects: Floats = np.zeros(dummies.size)
        if family.is_linear:
            if dummies.factors:  # A large mean would leave its rounding error in the projection.
                effects[dummies.spans[0]] = self.totals.mean
            return Point(np.concatenate([coefficients, effects]))
        if family.is_canonical and family.link.name == "log" and dummies.factors:
            effects = self._proportional_effects()
            if np.isfinite(effects).all():
                return Point(np.concatenate([coefficients, effects]))
        return Point(np.zeros(len(coefficients) + dummies.size), Start(family))

    def _proportional_effects(self) -> Floats:
        """Scales the means to each factor's totals in turn, which saves a Poisson fit steps."""
        strips, dummies = self.strips, self.regressors.dummies
        totals = dummies.sums(strips.collected(_counts))
        means, ratios = strips.collected(_exposures), np.ones(dummies.size)
        for j in dummies.order * 2:
            factor, span = dummies.factors[j], dummies.spans[j]
            ratio = totals[span] / factor.sums(means)
            ratios[span] *= ratio
            for rows in runs_of(len(means)):
                means[rows] *= ratio.take(factor.codes[rows])
        return np.log(ratios)

    def _least_squares(self, point: Point) -> Run | None:
        state = self.evaluate(point, True)
        step = self.step(point, state) if math.isfinite(state.deviance) else None
        if step is None:
            return None
        terms = self.regressors.squares @ np.square(step.increment[: self.regressors.count])
        if run := run_of_parabola(point, state, step, float(terms)):
            return run
        reached = point.moved(step.increment, 1.0)
        return Run(reached, self.evaluate(reached, False), step, point, state, 1, True, False)

    def _null_deviance(self, strip: Strip) -> float:
        block = strip.block
        return self.family.deviance(block.y, np.full(block.rows, self.totals.mean), block.weights)

    def maximize(self, control: Control, trace: bool = False) -> Run | None:
        """Rough steps while the deviance falls quickly, and then exact ones."""
        point, totals, family = self.start(), self.totals, self.family
        if family.is_linear:
            rule = Rule(1, decrement=math.inf, trace=trace)
            return iterate(self, point, rule) if trace else self._least_squares(point)
        most = control.maxit if control.stops_early else max(control.maxit, _MOST_STEPS)
        floor = 0.1 * totals.weight / totals.nobs if family.unreachable_edges else 0.0
        null = self.strips.total(self._null_deviance) + floor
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
