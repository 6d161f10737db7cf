"""A GLM's deviance with absorbed effects, as an objective for the one loop.

A point holds the slopes and then the effects. A step regresses on the factors first, and then on
the regressors less what the factors explain of them, which gives the joint regression.
"""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent
from pyglm.families import Family
from pyglm.linalg import CrossProducts, Factorization, Triangle, cholesky
from pyglm.linalg.factorization import column_norms
from pyglm.models.absorbed.projection import Dummies, Projection
from pyglm.models.glm.irls.deviance import first_predictor
from pyglm.optimize.control import Control
from pyglm.optimize.least_squares import MOST_INFLATION
from pyglm.optimize.loop import Point, Rule, Run, State, Step, iterate

EXACT = 1e-7
"""The tolerance of a projection whose error would show in the results."""
NEAR = 1e-4
"""Enough for a step and for the information, which err only by its square."""
_ROUGH = 2e-2
"""Enough for the first steps, and for the effects' share of any step that another follows."""
_ALIASED = 1e-7
"""As in R's `lm`: a regressor is aliased if less than this share of its norm is its own."""
_CENTRE_SHARE = 1e-4
"""How much of its centre counts in that norm, so that rounding error is not taken for variation."""
_MOST_STEPS = 100


class Regressors:
    """Some columns of the design, and what is left of them once the effects are taken out."""

    def __init__(self, dummies: Dummies, columns: Floats, centres: Floats) -> None:
        """`columns` has a regressor in each row, less its entry of `centres`."""
        self.dummies, self.columns, self.centres = dummies, columns, centres
        self.within, self.effects = columns.copy(), np.zeros((len(columns), dummies.size))
        self._remainders = np.zeros_like(self.effects)
        self._aliasing: Factorization | None = None
        """What was once aliased stays so, since vanishing weights make projections inexact."""

    def afresh(self) -> "Regressors":
        """The same columns, to be projected under other weights."""
        return Regressors(self.dummies, self.columns, self.centres)

    @cached_property
    def _work(self) -> Floats:
        return np.empty(self.dummies.rows)

    def project(self, projection: Projection, tolerance: float) -> Floats:
        """Continues from the last projection, and gives the columns' own sums of squares."""
        weights = projection.weights
        sizes: Floats = np.square(_CENTRE_SHARE * self.centres) * weights.sum()
        for rows in self.dummies.strips:
            sizes += np.square(self.columns[:, rows]) @ weights[rows]
        for j, within in enumerate(self.within):
            weighted = np.multiply(within, weights, out=self._work)
            if (squares := weighted @ within) / sizes[j] < _ALIASED**3:
                continue  # The effects have explained it, but for rounding error.
            change, _, self._remainders[j] = projection.solve(weighted, squares, tolerance)
            self.effects[j] += change
            self.dummies.add_to(within, -change)
        return sizes

    def factorized(self, projection: Projection, tolerance: float) -> Factorization:
        """Of the projected regressors, which are projected more exactly if little is left."""
        sizes, weights = self.project(projection, tolerance), projection.weights
        width, every = len(self.columns), np.arange(len(self.columns))
        products = np.zeros((width, width))
        for rows in self.dummies.strips:
            products += (self.within[:, rows] * weights[rows]) @ self.within[:, rows].T
        # What a loose projection leaves over could pass for a collinear regressor's own variation.
        most = MOST_INFLATION if tolerance <= EXACT else 1 / NEAR
        found = None if self._aliasing else cholesky(CrossProducts(width, every, products), most)
        if found and (found.inverse_diagonal() * sizes < 1 / EXACT).all():
            return found
        self.project(projection, 1e-3 * EXACT)
        # Aliasing is judged without the weights' sizes, which separation takes towards zero.
        counted = weights > 0
        norms = column_norms((self.columns * counted).T)
        norms += _CENTRE_SHARE * np.abs(self.centres) * math.sqrt(len(weights))
        aliasing = self._triangle(counted, every).solve(width, every, None, _ALIASED, norms)[0]
        if self._aliasing and self._aliasing.rank <= aliasing.rank:
            aliasing = self._aliasing
        self._aliasing = aliasing if aliasing.rank < width else None
        kept = np.flatnonzero(aliasing.estimated)
        found = self._triangle(np.sqrt(weights), kept).solve(width, kept, None, 0.0)[0]
        return found._replace(null_space=aliasing.null_space)

    def _triangle(self, scale: Floats | Bools, kept: Ints) -> Triangle:
        return Triangle(np.vstack([self.within[kept] * scale, np.zeros(len(scale))]).T)

    def fit(
        self,
        projection: Projection,
        factorization: Factorization,
        scores: Floats,
        tolerance: float = EXACT,
        forcing: float = 0.0,
    ) -> Step:
        """The regression of `scores` over the weights on the regressors and the factors."""
        weights = projection.weights
        work = np.maximum(weights, np.finfo(float).tiny, out=self._work)
        squares = float(scores @ np.divide(scores, work, out=work))
        effects, decrement, _ = projection.solve(scores, squares, tolerance, forcing)
        score = self.within @ scores - self._remainders @ effects
        slopes = factorization.solve(score)
        increment = np.concatenate([slopes, effects - slopes @ self.effects])
        return Step(increment, float(decrement + slopes @ score), factorization)

    def times(self, coefficients: Floats) -> Floats:
        """The linear predictor of some slopes and effects."""
        slopes, effects = np.split(coefficients, [len(self.columns)])
        return self.dummies.add_to(slopes @ self.columns, effects)

    def uncentred(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The slopes, and the effects that go with the regressors' own values."""
        slopes, effects = np.split(coefficients.copy(), [len(self.columns)])
        for span in self.dummies.spans[:1]:
            effects[span] -= slopes @ self.centres
        return slopes, effects

    def balanced(self, slopes: Floats) -> Floats:
        """The slopes, and then the effects that cancel as much of them as effects can."""
        return np.concatenate([slopes, -slopes @ self.effects])

    def without_aliased(self, coefficients: Floats, factorization: Factorization) -> Floats:
        """The same linear predictor, with the slopes of aliased regressors at zero."""
        if factorization.null_space is None:
            return coefficients
        slopes = (
            factorization.null_space @ coefficients[: len(self.columns)][~factorization.estimated]
        )
        return np.subtract(coefficients, self.balanced(slopes))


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
        rows, family, excess = self.rows, self.family, None
        eta = self.regressors.times(point.coefficients)
        if rows.offset is not None:
            eta += rows.offset
        if point.guess:
            excess = point.share * (point.guess(rows) - eta)
            eta += excess
        mu, deviance = eta if family.is_linear else np.empty(len(eta)), 0.0
        for strip in self.regressors.dummies.strips:
            mu[strip], part = family.link.inverse(eta[strip]), rows.take(strip)
            deviance += family.deviance(part.y, mu[strip], part.weights)
        extent, (low, high) = Extent(eta), family.predictors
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
        factorization = regressors.factorized(projection, self.tolerance)
        step = regressors.fit(projection, factorization, scores, forcing=forcing)
        if step.factorization.null_space is None:
            return step
        target = regressors.without_aliased(point.coefficients + step.increment, step.factorization)
        return step._replace(increment=target - point.coefficients)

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
        return Point(np.zeros(len(coefficients) + dummies.size), partial(first_predictor, family))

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

    def maximize(self, control: Control, trace: bool = False) -> Run | None:
        """Rough steps while the deviance falls quickly, and then exact ones."""
        point, rows, family = self.start(), self.rows, self.family
        if family.is_linear:
            return iterate(self, point, Rule(1, decrement=math.inf, trace=trace))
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
