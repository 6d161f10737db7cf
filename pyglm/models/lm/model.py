"""The linear model, and the measures of fit that only it has."""

import math
from typing import NamedTuple

import numpy as np

from pyglm.blocks.source import quietly
from pyglm.inference.probabilities import f_tail
from pyglm.models.glm.model import GLM
from pyglm.models.glm.outcome import FamilyOutcome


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
    outcome_type = LinearOutcome
    residual_kinds = ("response", "working", "deviance", "pearson")
    interval_method, cluster_type = "wald", "HC1"
    description = "linear"

    def wald_df(self, clusters: float) -> float:
        """The residual df even with clusters, as in `lmtest::coeftest`."""
        return math.inf if self.has_known_dispersion else self.df_residual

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
