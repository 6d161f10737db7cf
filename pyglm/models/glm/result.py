"""The result of `glm`: what every model has, with a GLM's own measures and diagnostics."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.checks.resampling import QuickFits
from pyglm.errors import PyglmError, one_of
from pyglm.families import Family
from pyglm.inference.prediction import Prediction
from pyglm.inference.sandwich import Vcov
from pyglm.inference.simulation import random_generator
from pyglm.models.glm.diagnostics import collinearity
from pyglm.models.glm.diagnostics.panels import GENERALIZED, diagnostic_panels
from pyglm.models.glm.model import GLM
from pyglm.models.glm.quantile_residuals import quantile_residuals
from pyglm.models.glm.reweighting import quick_fits
from pyglm.models.glm.summary import GLMSummary
from pyglm.models.glm.terms import predict_terms
from pyglm.models.glm.tweedie_likelihood import compound_power, maximum_over_dispersion
from pyglm.results.result import Result
from pyglm.results.rows import PredictionRequest, as_series
from pyglm.rformat import Frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class GLMResult(Result):
    """A fitted generalized linear model.

    `predict` has the types "link" (the default), "response", "odds" and "terms". `residuals` has
    "deviance" (the default), "pearson", "working", "response", "partial" and "quantile".
    """

    _model: GLM
    _panel_style = GENERALIZED

    if TYPE_CHECKING:

        def summary(
            self, vcov: Vcov = None, cluster: Any = None, *, dispersion: float | None = None
        ) -> GLMSummary: ...

    @property
    def family(self) -> Family:
        """The family and its link."""
        return self._model.family

    @property
    @quietly
    def log_lik(self) -> float:
        """The log likelihood; NaN for the quasi families.

        For a Tweedie power between 1 and 2 it is at the dispersion that maximizes it, and needs
        the rows. As in R, such a fit still has no AIC, and its tests use the deviance.
        """
        model, power = self._model, compound_power(self.family)
        if power is None or not model.has_rows:
            return model.log_lik
        if model.deviance <= 0:
            return math.inf
        return maximum_over_dispersion(model.source, power, model.deviance)[0]

    @property
    def linear_predictors(self) -> "pd.Series[float]":
        """The fitted values on the link scale, offset included."""
        return as_series(Prediction.of(self._model, "link").on(self._model.source))

    @property
    def y(self) -> "pd.Series[float]":
        """The response as fitted: for the binomial families, a proportion."""
        return as_series(self._model.source.per_row(lambda block: block.y))

    @property
    def prior_weights(self) -> "pd.Series[float]":
        """The weights, times the trials of a `cbind` response."""
        return as_series(self._model.source.per_row(Block.prior_weights))

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return self._model.null_deviance

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return self._model.df_null

    @property
    def dispersion(self) -> float:
        """1 for binomial and Poisson fits; otherwise Pearson's estimate."""
        return self._model.dispersion

    @property
    def boundary(self) -> bool:
        """Whether the maximum puts some fitted mean at the edge of its range."""
        return bool(self._model.solution.on_boundary)

    def _quick_fits(self) -> QuickFits | None:
        return quick_fits(self._model)

    def _predicted(self, request: PredictionRequest) -> Any:
        if request.kind != "terms":
            return super()._predicted(request)
        if request.interval != "none":
            raise PyglmError('type="terms" has no intervals: ask for se_fit=True.')
        return predict_terms(
            self._model, request.newdata, request.covariance, new_levels=request.new_levels
        )

    def _residuals(self, kind: str, seed: Any) -> Any:
        if kind == "partial":
            return predict_terms(self._model, None, None, self._model.residuals("working"))
        if kind == "quantile":
            return quantile_residuals(self._model, random_generator(seed))
        return super()._residuals(kind, seed)

    @property
    def _augmented_residuals(self) -> Sequence[str]:
        return "deviance", "pearson"

    def _diagnostics(self, residual_type: str | None) -> dict[str, Any]:
        influence, source = self._model.influence
        return {
            "_hat": self.hatvalues(),
            "_sigma": source.per_row(influence.sigma),
            "_cooksd": self.cooks_distance(),
            "_std_resid": self.rstandard("pearson" if residual_type == "pearson" else "deviance"),
        }

    def hatvalues(self) -> "pd.Series[float]":
        """Each row's leverage."""
        influence, source = self._model.influence
        return as_series(source.per_row(influence.hatvalues, fill=0.0))

    def rstandard(self, type: Literal["deviance", "pearson"] = "deviance") -> "pd.Series[float]":
        """The "deviance" or "pearson" residuals, each over its standard error."""
        one_of("type", type, ["deviance", "pearson"])
        influence, source = self._model.influence
        return as_series(source.per_row(partial(influence.rstandard, type)))

    def rstudent(self) -> "pd.Series[float]":
        """Roughly, the root of the fall in deviance when each row is deleted."""
        influence, source = self._model.influence
        return as_series(source.per_row(influence.rstudent))

    def cooks_distance(self) -> "pd.Series[float]":
        """How far deleting each row would move the estimates."""
        influence, source = self._model.influence
        return as_series(source.per_row(influence.cooks_distance))

    def dffits(self) -> "pd.Series[float]":
        """How far deleting each row would move its own linear predictor, in standard errors."""
        influence, source = self._model.influence
        return as_series(source.per_row(influence.dffits))

    def covratio(self) -> "pd.Series[float]":
        """The factor by which deleting each row would change the covariance's determinant."""
        influence, source = self._model.influence
        return as_series(source.per_row(influence.covratio))

    def dfbeta(self) -> pd.DataFrame:
        """How much each row adds to each coefficient."""
        return self._changes(scaled=False)

    def dfbetas(self) -> pd.DataFrame:
        """`dfbeta()` in standard errors."""
        return self._changes(scaled=True)

    def _changes(self, *, scaled: bool) -> pd.DataFrame:
        influence, source = self._model.influence
        names = [self._model.schema.names[j] for j in influence.estimated.tolist()]
        changes: pd.DataFrame = source.per_row(
            partial(influence.dfbeta, scaled), names, len(names), 0.0
        )
        return changes

    def vif(self) -> Frame:
        """The generalized variance inflation factor of each term, as `car::vif`."""
        return collinearity.variance_inflation(self._model)

    @quietly
    def plot(
        self, which: int | Sequence[int] = (1, 2, 3, 5), *, ax: "Axes | None" = None
    ) -> "Axes | Figure":
        """R's diagnostic panels, numbered 1 to 6: a figure, or for one panel its axes."""
        return diagnostic_panels(self._model, self._panel_style, which, ax)
