"""The function `glm`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pyglm.blocks.responses import family_response
from pyglm.design.formula import FormulaLike
from pyglm.errors import PyglmError, one_of
from pyglm.export.r_code import RCall, iteration_arguments
from pyglm.families import FamilyLike, as_family, gaussian
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call, NaAction
from pyglm.models.glm.firth import FirthModel
from pyglm.models.glm.keeps import OF_A_GLM
from pyglm.models.glm.model import GLM
from pyglm.models.glm.penalized_tests import PenalizedTests
from pyglm.models.glm.r_family import r_family
from pyglm.models.glm.result import GLMResult
from pyglm.models.glm.summary import GLMSummary, printed_fit
from pyglm.models.glm.tests import DevianceTests
from pyglm.optimize.control import Control
from pyglm.results.model_type import ModelType
from pyglm.results.registry import register
from pyglm.results.summary import Summary

_GAUSSIAN = replace(gaussian())
"""An object of its own, so that `Call:` can show the family only where it was given."""


class GLMType(ModelType):
    name = r_function = "glm"
    tests: type[Tests] = DevianceTests
    summary_type: type[Summary] = GLMSummary
    estimator: type[GLM] = GLM
    keeps = OF_A_GLM

    def variant(self, call: Call) -> ModelType:
        return _METHODS[one_of("method", call.arguments.get("method", "irls"), _METHODS)]

    def estimate(self, call: Call) -> GLM:
        family = as_family(call.arguments.get("family", gaussian))
        sample = call.sample(partial(family_response, family))
        return self.estimator(sample, family, call.control, call.start(sample.schema.names))

    def printed(self, model: GLM, call: str) -> str:
        return printed_fit(model, call)

    def glance(self, model: GLM) -> dict[str, float]:
        null = {"null_deviance": model.null_deviance, "df_null": model.df_null}
        return null | super().glance(model)

    def measures(self, model: GLM) -> dict[str, float]:
        return {} if model.has_known_dispersion else {"Dispersion": model.dispersion}

    def r_call(self, common: RCall, call: Call, model: GLM) -> RCall:
        arguments = {"family": r_family(model.family)} | common.arguments
        return common._replace(arguments=arguments | iteration_arguments(call, model.sample))


class FirthType(GLMType):
    tests, estimator = PenalizedTests, FirthModel

    def r_call(self, common: RCall, call: Call, model: GLM) -> RCall:
        """logistf ignores the arguments that it lacks, so with them it would fit another model."""
        family, response = r_family(model.family), model.sample.recipe.response
        lacks = {
            f"the family {family}": family != "binomial",
            "a cbind response": response is not None and len(response.variable.suffixes) > 1,
            "a subset": "subset" in common.arguments,
            "contrasts": bool(common.arguments["contrasts"]),
        }
        for what, is_needed in lacks.items():
            if is_needed:
                raise PyglmError(
                    f"R fits Firth's model with logistf, which does not take {what}. Fit a "
                    "binomial logit with one row for each trial, on a frame that holds only the "
                    "rows wanted."
                )
        return common._replace(package="logistf", function="logistf")


GLM_TYPE = GLMType()
_METHODS = {"irls": GLM_TYPE, "firth": FirthType()}


@register(GLM_TYPE, GLMResult)
def glm(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = _GAUSSIAN,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    start: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    method: Literal["irls", "firth"] = "irls",
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> GLMResult:
    """Fit a generalized linear model, as R's `glm` does.

    `data` is a pandas, polars or Dask frame, or a dict of columns. `weights`, `offset` and
    `subset` are each an R expression over its columns, an array, or a Series aligned by index.
    `na_action` is "omit", "exclude" (per-row results keep a place for incomplete rows) or "fail".
    `contrasts` maps a factor to the name of a contrast or to a matrix. `method="firth"` keeps
    estimates finite under separation. `env` holds values and functions that the formula may name.

    >>> from pyglm import binomial, datasets
    >>> birthwt = datasets.load("birthwt")
    >>> glm("low ~ age", birthwt, family=binomial).coefficients.round(5).to_dict()
    {'(Intercept)': 0.38458, 'age': -0.05115}
    """
    return GLMResult.of(
        GLM_TYPE,
        formula,
        data,
        env,
        family=None if family is _GAUSSIAN else family,
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        start=start,
        contrasts=contrasts,
        method=None if isinstance(method, str) and method == "irls" else method,
        control=control,
    )
