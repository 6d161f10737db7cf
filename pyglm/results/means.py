"""Marginal means and functions of the coefficients, as methods of a fit."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from pyglm.errors import PyglmError, short_traceback
from pyglm.inference.sandwich import Vcov
from pyglm.margins import expressions
from pyglm.margins.contrasts import MarginalMeans
from pyglm.margins.means import Request, Specs, marginal_means, marginal_trends
from pyglm.margins.reference import Reference, gather_reference
from pyglm.margins.table import MarginalTable
from pyglm.results.rows import Rows

Weights = Literal["equal", "proportional"]


class Means(Rows):
    """Marginal means and functions of the coefficients."""

    @cached_property
    def _reference(self) -> Reference:
        return gather_reference(self._model)

    def emmeans(
        self,
        specs: Specs,
        type: Literal["link", "response"] = "link",
        at: Mapping[str, Any] | None = None,
        weights: Weights = "equal",
        offset: float | None = None,
        *,
        by: Specs | None = None,
        mode: str | None = None,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalMeans:
        """The predictions at each level of `specs`, such as "~ a | b", averaged over other factors.

        Numbers are held at their means, or as in `at`. `type="response"` undoes the link, and
        log(y) or sqrt(y), after averaging. `mode="response"` (for classes, "prob") averages the
        predicted response itself. `offset` replaces the model's: 0 gives rates.

        >>> means = fit.emmeans("~ age", type="response", at={"age": [20, 30]})
        >>> means.table["estimate"].round(3).tolist()
        [0.346, 0.24]
        >>> means.pairs().table[["contrast", "estimate"]].round(3).values.tolist()
        [['age20 / age30', 1.668]]
        """
        request = Request(specs, by, at, weights, mode, level)
        covariance = self._covariance(vcov, cluster)
        return marginal_means(self._model, self._reference, covariance, request, type, offset)

    def emtrends(
        self,
        specs: Specs,
        var: str,
        at: Mapping[str, Any] | None = None,
        weights: Weights = "equal",
        *,
        by: Specs | None = None,
        mode: str | None = None,
        delta_var: float | None = None,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalMeans:
        """The slope of `emmeans` in the column `var`, at each level of `specs`.

        As in R, it is measured over a step `delta_var`, by default a thousandth of the range.

        >>> fit.emtrends("~ 1", var="age").table["estimate"].round(4).tolist()
        [-0.0512]
        """
        request = Request(specs, by, at, weights, mode, level)
        covariance = self._covariance(vcov, cluster)
        return marginal_trends(self._model, self._reference, covariance, request, var, delta_var)

    def delta_method(
        self,
        expression: str | Sequence[str],
        level: float = 0.95,
        *,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalTable:
        """An R expression in the coefficients, or a list of them, with its error and z interval.

        >>> fit.delta_method("exp(10 * age)").table[["estimate", "std_error"]].round(3)
           estimate  std_error
        0       0.6      0.189
        """
        covariance = self._covariance(vcov, cluster)
        return expressions.delta_method(self._model, expression, covariance, level)

    def dose_p(
        self,
        cf: Sequence[str] | None = None,
        p: float | Sequence[float] = 0.5,
        level: float = 0.95,
        *,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalTable:
        """The dose at which the response is `p`. `cf` names the intercept and the slope.

        >>> fit.dose_p(["(Intercept)", "age"], p=0.25).table["estimate"].round(1).tolist()
        [29.0]
        """
        covariance = self._covariance(vcov, cluster)
        return expressions.effective_doses(self._model, cf, p, covariance, level)


def _fitted(fit: object, name: str) -> Means:
    if not isinstance(fit, Means):
        raise PyglmError(f"{name} needs a fitted model, not a {type(fit).__name__}.")
    return fit


@short_traceback
def emmeans(fit: Any, *args: Any, **kwargs: Any) -> MarginalMeans:
    """Estimated marginal means. See `fit.emmeans`."""
    return _fitted(fit, "emmeans").emmeans(*args, **kwargs)


@short_traceback
def emtrends(fit: Any, *args: Any, **kwargs: Any) -> MarginalMeans:
    """Marginal slopes. See `fit.emtrends`."""
    return _fitted(fit, "emtrends").emtrends(*args, **kwargs)


@short_traceback
def delta_method(fit: Any, *args: Any, **kwargs: Any) -> MarginalTable:
    """A function of the coefficients. See `fit.delta_method`."""
    return _fitted(fit, "delta_method").delta_method(*args, **kwargs)


@short_traceback
def dose_p(fit: Any, *args: Any, **kwargs: Any) -> MarginalTable:
    """Effective doses. See `fit.dose_p`."""
    return _fitted(fit, "dose_p").dose_p(*args, **kwargs)
