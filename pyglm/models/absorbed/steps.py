"""A GLM's deviance with absorbed effects, as an objective for the one loop.

A point holds the slopes and then the effects. A step regresses on the factors first, and then on
the regressors less what the factors explain of them, which gives the joint regression.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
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

ROUGH, EXACT = 1e-2, 1e-8
"""Tolerances of the projections: far from the maximum, and for the steps that end a fit."""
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

    def project(self, projection: Projection, weights: Floats, tolerance: float) -> None:
        """Continues from the last projection, which other weights leave nearly right."""
        for within, effects in zip(self.within, self.effects, strict=True):
            weighted = within * weights
            change = projection.solve(weighted, weighted @ within, tolerance)
            effects += change
            self.dummies.add_to(within, -change)

    def factorized(
        self, projection: Projection, weights: Floats, tolerance: float
    ) -> Factorization:
        """Of the projected regressors. They are projected more exactly if little is left of one."""
        self.project(projection, weights, tolerance)
        width, every = len(self.columns), np.arange(len(self.columns))
        products = CrossProducts(width, every, (self.within * weights) @ self.within.T)
        found = cholesky(products, MOST_INFLATION)
        sizes = np.einsum("ij,ij,j->i", self.columns, self.columns, weights)
        sizes += np.square(_CENTRE_SHARE * self.centres) * weights.sum()
        if found and (found.inverse_diagonal() * sizes < min(0.1 / tolerance**2, 1e8)).all():
            return found
        self.project(projection, weights, 1e-2 * EXACT)
        # Aliasing is judged without the weights' sizes, which separation takes towards zero.
        counted = weights > 0
        norms = column_norms((self.columns * counted).T)
        norms += _CENTRE_SHARE * np.abs(self.centres) * math.sqrt(len(weights))
        aliasing = self._triangle(counted, every).solve(width, every, None, _ALIASED, norms)[0]
        kept = np.flatnonzero(aliasing.estimated)
        found = self._triangle(np.sqrt(weights), kept).solve(width, kept, None, 0.0)[0]
        return found._replace(null_space=aliasing.null_space)

    def _triangle(self, scale: Floats | Bools, kept: np.ndarray) -> Triangle:
        return Triangle(np.vstack([self.within[kept] * scale, np.zeros(len(scale))]).T)

    def fit(
        self, projection: Projection, weights: Floats, scores: Floats, tolerance: float
    ) -> Step:
        """The regression of `scores` over `weights` on the regressors and the factors."""
        factorization = self.factorized(projection, weights, tolerance)
        squares = scores @ np.divide(scores, weights, out=np.zeros(len(scores)), where=weights > 0)
        effects = projection.solve(scores, float(squares), tolerance)
        explained = self.dummies.times(effects)
        decrement = explained @ scores
        explained *= weights
        score = self.within @ np.subtract(scores, explained, out=explained)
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

    def without_aliased(self, coefficients: Floats, factorization: Factorization) -> Floats:
        """The same linear predictor, with the slopes of aliased regressors at zero."""
        if factorization.null_space is None:
            return coefficients
        slopes = (
            factorization.null_space @ coefficients[: len(self.columns)][~factorization.estimated]
        )
        return coefficients - np.concatenate([slopes, -slopes @ self.effects])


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
        mu, extent, (low, high) = family.link.inverse(eta), Extent(eta), family.predictors
        is_valid = low < extent.low and extent.high < high
        deviance = family.deviance(rows.y, mu, rows.weights) if is_valid else math.inf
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
        tolerance = self.tolerance if excess is None else min(self.tolerance, 1e-4)
        step = regressors.fit(Projection(regressors.dummies, weights), weights, scores, tolerance)
        if step.factorization.null_space is None:
            return step
        target = regressors.without_aliased(point.coefficients + step.increment, step.factorization)
        return step._replace(increment=target - point.coefficients)

    def start(self) -> Point:
        regressors, rows, family = self.regressors, self.rows, self.family
        dummies, coefficients = regressors.dummies, np.zeros(len(regressors.columns))
        effects = np.zeros(dummies.size)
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
        """Scales the means to each factor's totals in turn, which saves a Poisson fit many steps."""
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
        self.tolerance = ROUGH
        rough = iterate(self, point, Rule(most, decrement=1e-5 * null, trace=trace))
        if rough is None or rough.iterations == most:
            return rough and rough._replace(converged=False)
        self.tolerance = EXACT
        least = 1e-2 * control.epsilon * (rough.state.deviance + floor) + 1e-20 * null
        exact = iterate(
            self, rough.point, Rule(most - rough.iterations, decrement=least, trace=trace)
        )
        if exact is None:
            return rough._replace(converged=False)
        return exact._replace(iterations=rough.iterations + exact.iterations)
