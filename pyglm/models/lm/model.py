"""The linear model, and the measures of fit that only it has."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools
from pyglm.blocks.source import quietly
from pyglm.errors import FitError
from pyglm.inference.probabilities import f_tail
from pyglm.models.glm.irls.maximum import Likelihood
from pyglm.models.glm.irls.solution import Solution
from pyglm.models.glm.model import GLM
from pyglm.models.glm.outcome import FamilyOutcome
from pyglm.optimize.loop import Point, Rule, State, iterate, run_of_parabola


class LeastSquares(Likelihood):
    @cached_property
    def at_mean(self) -> State:
        """The sums of the whole design, which serve every model with an intercept."""
        point = Point(self.totals.mean * (np.arange(self.source.layout.width) == 0))
        return self.objective(np.ones(len(point.coefficients), bool), None).evaluate(point, True)

    @quietly
    def maximize(self, free: Bools, start: Point | None = None, trace: bool = False) -> Solution:
        """One step from the mean is the fit, and the fall that it expects gives the deviance.

        Where that subtraction would lose digits, further passes refine both from the residuals.
        """
        point = Point(np.zeros(len(free)) if start is None else start.coefficients * ~free)
        is_at_mean = self.source.layout.has_intercept and free[0] and not point.coefficients.any()
        if self.source.layout.has_intercept and free[0]:
            point.coefficients[0] = self.totals.mean
        objective = self.objective(free, None if is_at_mean else point.coefficients)
        with self.source.exclusive():
            state = self.at_mean if is_at_mean else objective.evaluate(point, True)
            step = objective.step(point, state) if math.isfinite(state.deviance) else None
        if step is not None and step.factorization.is_well_conditioned:
            terms = objective.squares(state) @ np.square(step.increment)
            if run := run_of_parabola(point, state, step, float(terms)):
                return Solution(self.family, run, is_checked=True)
        refined = step and iterate(objective, point.moved(step.increment, 1.0), Rule(1, math.inf))
        if refined is None:
            raise FitError("the data has values too large to square. Rescale its columns.")
        return Solution(self.family, refined, is_checked=True)


class FStatistic(NamedTuple):
    """The test of every term at once. Its value is NaN where the model has no terms."""

    value: float
    numdf: int
    dendf: int

    @property
    def p_value(self) -> float:
        return float(f_tail(np.asarray(self.value), self.numdf, self.dendf))


class Explained(NamedTuple):
    """How much the terms explain, beyond any intercept and offset."""

    r_squared: float
    adj_r_squared: float
    fstatistic: FStatistic


class LinearOutcome(FamilyOutcome):
    kinds = ("response", "link", "terms")


class LinearModel(GLM):
    likelihood_type, outcome_type = LeastSquares, LinearOutcome
    residual_kinds = ("response", "working", "deviance", "pearson", "partial", "quantile")
    interval_method, cluster_type = "wald", "HC1"
    description, summarized_residuals = "linear", "pearson"

    def wald_df(self, clusters: float) -> float:
        """The residual df even with clusters, as in `lmtest::coeftest`."""
        return math.inf if self.has_known_dispersion else self.df_residual

    @property
    def was_given_weights(self) -> bool:
        return self.sample.request.weights is not None

    @property
    def has_unequal_weights(self) -> bool:
        return bool(
            self.totals.weights.low < self.totals.weights.high or self.nobs < self.source.rows
        )

    @cached_property
    def null_deviance(self) -> float:
        """The fit starts from the mean, and has summed the squares about it."""
        if self.sample.request.offsets or not self.schema.formula.has_intercept:
            return super().null_deviance
        assert isinstance(self.likelihood, LeastSquares)
        return self.likelihood.at_mean.deviance

    @cached_property
    def log_lik(self) -> float:
        variance = self.deviance / self.nobs
        if self.was_given_weights or not variance > 0:
            return super().log_lik
        return -self.nobs / 2 * (math.log(2 * math.pi * variance) + 1)

    @property
    def sigma(self) -> float:
        return math.sqrt(self.dispersion)

    @property
    @quietly
    def explained(self) -> Explained:
        df = self.df_null - self.df_residual
        if not df:
            return Explained(0.0, 0.0, FStatistic(math.nan, 0, self.df_residual))
        total = np.float64(max(self.null_deviance, self.deviance))
        gain, variance = total - self.deviance, self.dispersion
        return Explained(
            float(gain / total),
            float(1 - variance / (total / self.df_null)),
            FStatistic(float(gain / df / variance), df, self.df_residual),
        )

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are no more than the rounding errors of the response."""
        squares = self.null_deviance + self.totals.response * self.totals.mean
        return self.df_residual > 0 and self.deviance <= 1e-30 * squares
