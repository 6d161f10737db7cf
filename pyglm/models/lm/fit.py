"""The function `lm` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pyglm.blocks.responses import family_response
from pyglm.design.formula import FormulaLike
from pyglm.errors import warn
from pyglm.families import gaussian
from pyglm.inference.prediction import Prediction
from pyglm.inference.sandwich import Vcov
from pyglm.interface.call import Call, NaAction
from pyglm.models.glm.diagnostics.panels import LINEAR
from pyglm.models.glm.keeps import SETTINGS, STATISTICS
from pyglm.models.glm.result import GLMResult
from pyglm.models.lm.model import Explained, FStatistic, LinearModel, LinearOutcome
from pyglm.models.lm.summary import LinearSummary
from pyglm.models.lm.tests import VarianceTests
from pyglm.optimize.control import Control
from pyglm.results.model_type import ModelType
from pyglm.results.registry import register
from pyglm.results.rows import PredictionRequest
from pyglm.rformat import wrap_call
from pyglm.storage.fields import (
    COUNT,
    FLAG,
    NUMBER,
    record,
)
from pyglm.storage.model import Keeps

_F_TEST = record(
    FStatistic, {"value": ("value", NUMBER), "df1": ("numdf", COUNT), "df2": ("dendf", COUNT)}
)
_EXPLAINED = record(
    Explained,
    {
        "r_squared": ("r_squared", NUMBER),
        "adjusted": ("adj_r_squared", NUMBER),
        "f": ("fstatistic", _F_TEST),
    },
)
_STATISTICS = STATISTICS | {
    "sigma": ("sigma", NUMBER),
    "explained": ("explained", _EXPLAINED),
    "perfect": ("is_perfect", FLAG),
    "weighted": ("was_given_weights", FLAG),
    "unequal_weights": ("has_unequal_weights", FLAG),
}


class LinearType(ModelType):
    name = r_function = "lm"
    tests, summary_type = VarianceTests, LinearSummary
    keeps = Keeps(LinearOutcome, SETTINGS, _STATISTICS)

    def estimate(self, call: Call) -> LinearModel:
        sample = call.sample(partial(family_response, gaussian()))
        return LinearModel(sample, gaussian(), call.control)

    def printed(self, model: LinearModel, call: str) -> str:
        if model.parameters.names:
            return super().printed(model, call)
        return f"\nCall:\n{wrap_call(call)}\n\nNo coefficients\n"

    def glance(self, model: LinearModel) -> dict[str, float]:
        r_squared, adjusted, test = model.explained
        return {
            "r_squared": r_squared,
            "adj_r_squared": adjusted,
            "sigma": model.sigma,
            "statistic": test.value,
            "p_value": test.p_value,
            "df": test.numdf or float("nan"),
        } | super().glance(model)

    def measures(self, model: LinearModel) -> dict[str, float]:
        r_squared, adjusted, _ = model.explained
        return {"R-squared": r_squared, "Adj. R-squared": adjusted, "Sigma": model.sigma}


class LinearResult(GLMResult):
    """What `lm` returns: everything that a `glm` fit has, with R-squared and the F statistic.

    Intervals and tests use the t and F distributions, and `predict` also has
    `interval="prediction"`. The default residuals are the response less the fitted values.
    """

    _model: LinearModel
    _intervals = ("none", "confidence", "prediction")
    _panel_style = LINEAR

    if TYPE_CHECKING:

        def summary(  # type: ignore[override]
            self, vcov: Vcov = None, cluster: Any = None, *, dispersion: float | None = None
        ) -> LinearSummary: ...

    @property
    def r_squared(self) -> float:
        """The share of the variation explained: about the mean, or about 0 with no intercept."""
        return self._model.explained.r_squared

    @property
    def adj_r_squared(self) -> float:
        """`r_squared`, corrected for the number of coefficients."""
        return self._model.explained.adj_r_squared

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return self._model.sigma

    @property
    def fstatistic(self) -> FStatistic:
        """The test of all terms: its `value`, `numdf` and `dendf`, and also its `p_value`."""
        return self._model.explained.fstatistic

    def _predicted(self, request: PredictionRequest) -> Any:
        if request.interval != "prediction" or request.kind == "terms":
            return super()._predicted(request)
        model = self._model
        if request.newdata is not None and request.weights is None and model.was_given_weights:
            warn(
                "the fit is weighted, and these intervals take each new row to have a weight of 1. "
                "Give theirs as predict(newdata, weights=...)."
            )
        prediction = Prediction.of(model, request.kind, request.covariance, request.level)
        return replace(prediction, noise=model.dispersion).on(self._rows_to_predict(request))

    @property
    def _augmented_residuals(self) -> Sequence[str]:
        return "response", "deviance", "pearson"


_TYPE = LinearType()


@register(_TYPE, LinearResult)
def lm(
    formula: FormulaLike,
    data: Any,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> LinearResult:
    """Fit a linear model by least squares, as R's `lm` does.

    A row's variance is sigma squared over its weight. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> fit = lm("bwt ~ lwt + smoke", datasets.load("birthwt"))
    >>> round(fit.r_squared, 4), round(fit.sigma, 1)
    (0.0678, 707.8)
    """
    return LinearResult.of(
        _TYPE,
        formula,
        data,
        env,
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        contrasts=contrasts,
        control=control,
    )
