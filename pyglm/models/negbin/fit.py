"""The function `glm_nb`, its result and its printed forms."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pyglm.blocks.responses import family_response
from pyglm.design.formula import FormulaLike
from pyglm.errors import PyglmError, one_of
from pyglm.export.r_code import RCall, iteration_arguments
from pyglm.export.r_columns import r_number
from pyglm.families import negative_binomial, poisson
from pyglm.families.links import Link
from pyglm.inference.covariance import Covariance
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call, NaAction
from pyglm.interface.model import Model
from pyglm.models.glm.fit import GLMType
from pyglm.models.glm.keeps import OF_A_GLM, STATISTICS
from pyglm.models.glm.r_family import r_link
from pyglm.models.glm.result import GLMResult
from pyglm.models.glm.summary import GLMSummary
from pyglm.models.glm.tests import DevianceTests
from pyglm.models.negbin.model import NegativeBinomialModel
from pyglm.optimize.control import Control
from pyglm.results.model_type import ModelType
from pyglm.results.registry import register
from pyglm.rformat import format_number, round_to
from pyglm.storage.fields import (
    NUMBER,
)


class ThetaTests(DevianceTests):
    """The terms of one fit are tested with theta held. Several fits are compared by likelihood."""

    model: NegativeBinomialModel
    title, df_label = "Negative Binomial", "   df"

    def described(self, models: Sequence[Model]) -> Mapping[str, Sequence[float]]:
        """A Poisson fit is the limit of an infinite theta."""
        return {
            "theta": [
                m.theta if isinstance(m, NegativeBinomialModel) else math.inf for m in models
            ],
            "Resid. df": [model.df_residual for model in models],
            "   2 x log-lik.": [2 * model.log_lik for model in models],
        }

    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        if self.model.dispersion != 1:
            raise PyglmError("glm_nb fits are compared by likelihood. Leave out dispersion=.")
        if test is not None and not isinstance(test, bool):
            one_of("test", test, ["Chisq", "LRT", "none"])
        return Tests.between(self, models, test)


class NegativeBinomialSummary(GLMSummary):
    """Prints as MASS's summary, which ends with `theta` and `theta_se`."""

    def __init__(self, tests: ThetaTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        self.theta, self.theta_se = tests.model.theta, tests.model.theta_se

    def _ending(self) -> str:
        error = self.theta_se
        decimals = max(2 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else 0
        return (
            f"\n\n              Theta:  {_fixed(self.theta, decimals)} \n"
            f"          Std. Err.:  {_fixed(error, decimals)} \n\n"
            f" 2 x log-likelihood:  {_fixed(2 * self.log_lik, 3, decimals)} \n"
        )


def _fixed(value: float, decimals: int, shown: int | None = None) -> str:
    nsmall = decimals if shown is None else shown
    return format_number(float(round_to(value, decimals)), nsmall=nsmall)


class NegativeBinomialType(GLMType):
    name, r_function, r_package = "glm_nb", "glm.nb", "MASS"
    tests, summary_type = ThetaTests, NegativeBinomialSummary
    keeps = OF_A_GLM._replace(
        statistics=STATISTICS | {"theta": ("theta", NUMBER), "theta_se": ("theta_se", NUMBER)}
    )

    def variant(self, call: Call) -> ModelType:
        return self

    def estimate(self, call: Call) -> NegativeBinomialModel:
        arguments = call.arguments
        theta = arguments.get("init_theta", 1.0)
        if not isinstance(theta, numbers.Real) or not 1e-100 < float(theta) < 1e100:
            raise PyglmError(f"init_theta must be a positive number such as 1, not {theta!r}.")
        family = negative_binomial(float(theta), arguments.get("link", "log"))
        sample = call.sample(partial(family_response, replace(family, name="negative binomial")))
        first = family if "init_theta" in arguments else poisson(family.link)
        return NegativeBinomialModel(sample, first, call.control, call.start(sample.schema.names))

    def shown_call(self, call: Call, model: NegativeBinomialModel) -> str:
        """As in MASS, `init.theta` shows the estimate."""
        given = call.arguments
        others = {name: given[name] for name in given if name not in ("link", "init_theta")}
        last = [f"init.theta = {format_number(model.theta, 10)}"] * math.isfinite(model.theta)
        is_link_first = "link" in given and "init_theta" not in given
        last.insert(0 if is_link_first else 1, f"link = {model.family.link.name}")
        return f"{str(replace(call, arguments=others))[:-1]}, {', '.join(last)})"

    def measures(self, model: Any) -> dict[str, float]:
        return {"Theta": model.theta}

    def r_shortfall(self, model: Any) -> float:
        """MASS takes turns between theta and the coefficients, and leaves the last turn undone."""
        return 5e-7

    def r_call(self, common: RCall, call: Call, model: Any) -> RCall:
        theta = call.arguments.get("init_theta")
        link = r_link(model.family.link)
        own = {
            "init.theta": "" if theta is None else r_number(theta),
            "link": "" if link == '"log"' else link,
        }
        common = common.with_offset_as_term()
        return common._replace(
            arguments=common.arguments | iteration_arguments(call, model.sample) | own
        )


class NegativeBinomialResult(GLMResult):
    """What `glm_nb` returns: everything that a `glm` fit has, with `theta` and `theta_se`.

    `drop1`, `add1`, `confint` and the `anova` of one fit hold theta at its estimate. `step`,
    `update` and the `anova` of several fits let each model have its own.
    """

    _model: NegativeBinomialModel

    @property
    def theta(self) -> float:
        """The variance is mu + mu^2/theta. Infinite where the counts are not overdispersed."""
        return self._model.theta

    @property
    def theta_se(self) -> float:
        """The standard error of `theta`; NaN where that is infinite."""
        return self._model.theta_se


_TYPE = NegativeBinomialType()


@register(_TYPE, NegativeBinomialResult)
def glm_nb(
    formula: FormulaLike,
    data: Any,
    *,
    link: Literal["log", "sqrt", "identity"] | Link = "log",
    init_theta: float | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    start: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> NegativeBinomialResult:
    """Fit a negative binomial model and estimate its theta, as `MASS::glm.nb` does.

    `link` is "log", "sqrt" or "identity", and the search starts at `init_theta` if one is given.
    The other arguments are those of `glm`. Counts with no overdispersion give the Poisson fit,
    an infinite theta and a `ConvergenceWarning`.

    >>> from pyglm import datasets
    >>> fit = glm_nb("Days ~ Eth + Sex + Age + Lrn", datasets.load("quine"))
    >>> round(fit.theta, 3), round(float(fit.coefficients["EthN"]), 3)
    (1.275, -0.569)
    """
    return NegativeBinomialResult.of(
        _TYPE,
        formula,
        data,
        env,
        link=None if isinstance(link, str) and link == "log" else link,
        init_theta=init_theta,
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        start=start,
        contrasts=contrasts,
        control=control,
    )
