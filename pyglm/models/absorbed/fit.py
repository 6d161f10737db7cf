"""The functions `feols`, `fepois` and `feglm`, and their result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyglm.blocks.keys import read_clusters
from pyglm.blocks.new_levels import warn_of_new_levels
from pyglm.blocks.responses import family_response
from pyglm.blocks.source import Source, quietly
from pyglm.blocks.whole_rows import collected
from pyglm.design.formula import FormulaLike
from pyglm.errors import DataError, FitError, PyglmError, warn
from pyglm.export.r_code import RCall
from pyglm.families import Family, FamilyLike, as_family, binomial, gaussian, poisson
from pyglm.frames.tables import is_dask
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov
from pyglm.interface.call import Call, NaAction
from pyglm.interface.model import Model
from pyglm.models.absorbed.covariance import slope_covariance
from pyglm.models.absorbed.effects import looked_up
from pyglm.models.absorbed.formula import AbsorbedFormula
from pyglm.models.absorbed.keeps import KEEPS
from pyglm.models.absorbed.model import AbsorbedLeastSquares, AbsorbedModel, AbsorbedPoisson
from pyglm.models.absorbed.summary import AbsorbedSummary
from pyglm.models.absorbed.tests import AbsorbedTests
from pyglm.models.glm.r_family import r_family
from pyglm.optimize.control import Control
from pyglm.results.model_type import ModelType
from pyglm.results.registry import register
from pyglm.results.result import Result
from pyglm.results.rows import PredictionRequest

_BY_ROW = ("weights", "offset", "subset")
"""fixest takes these as one-sided formulas."""
_IN_MEMORY = (
    "absorbed effects need all the rows at once, which a Dask frame never brings together. "
    "Bring the model's columns into memory: frame[[...]].compute()."
)


class AbsorbedResult(Result):
    """A fit with absorbed effects.

    `predict` has the types "response" (the default) and "link". It gives NaN for a level that was
    not fitted, and for a combination of levels that the data does not identify. `vcov=` is "iid"
    or "hetero", and it and `cluster=` have fixest's corrections.
    """

    _model: AbsorbedModel
    _own_covariance: Covariance

    def __init__(self, kind: ModelType, call: Call, model: Model) -> None:
        super().__init__(kind, call, model)
        chosen = (call.arguments.get(name) for name in ("vcov", "cluster"))
        vars(self)["_own_covariance"] = slope_covariance(self._model, *chosen)

    def __repr__(self) -> str:
        return str(self.summary())

    @property
    def standard_errors(self) -> "pd.Series[float]":
        """Those that the fit was asked for, in the shape of `coefficients`."""
        return self._by_coefficient(self._covariance(None, None).errors())

    @property
    def family(self) -> Family:
        """The family and its link."""
        return self._model.family

    @property
    def dispersion(self) -> float:
        """1 for binomial and Poisson fits; otherwise Pearson's estimate."""
        return self._model.dispersion

    def fixef(self) -> "dict[str, pd.Series[float]]":
        """The effects of each absorbed factor, by level.

        Only their sums are identified, so each factor after the first has levels set to zero.
        """
        model = self._model
        return {name: f.series() for name, f in zip(model.levels, model.effects, strict=True)}

    def _estimated_covariance(self, vcov: Vcov, cluster: Any) -> Covariance:
        if vcov is None and cluster is None:
            return self._own_covariance
        return slope_covariance(self._model, vcov, cluster)

    @quietly
    def _rows_to_predict(self, request: PredictionRequest) -> Source:
        model = self._model
        if request.covariance:
            model.require_whole_predictor("the standard error of a prediction")
        if request.newdata is None or model.has_whole_predictor:
            return super()._rows_to_predict(request)
        if is_dask(request.newdata):
            raise FitError(_IN_MEMORY)
        scope, recipe = model.spec.recipe(
            request.newdata, request.offset, new_levels=request.new_levels
        )
        source = recipe.build(scope)
        effects, drift, is_new = looked_up(model.effects, scope, recipe.selection.rows(scope))
        if request.new_levels == "reference" and is_new.any():
            raise DataError(
                f"{is_new.sum():,} row(s) have a new level of an absorbed factor, which has no "
                "reference level. Use new_levels='na'."
            )
        if request.new_levels == "na":
            warn_of_new_levels(int(is_new.sum()), ["an absorbed factor"], are_left_out=True)
        if (slopes := model.slope_drift).any() or drift.any():
            drift += collected(source, lambda block: block.times(slopes))
            if count := np.count_nonzero((np.abs(drift) > 1e-5) & ~np.isnan(effects)):
                warn(
                    f"the predictions for {count:,} row(s) are arbitrary: they rest on a "
                    "coefficient that is aliased (NA) or has no finite estimate."
                )
        return source.with_offset(effects)


class AbsorbedType(ModelType):
    r_package, formula_type = "fixest", AbsorbedFormula
    tests, summary_type = AbsorbedTests, AbsorbedSummary
    keeps = KEEPS

    def __init__(self, name: str, estimator: type[AbsorbedModel], family: FamilyLike) -> None:
        self.name = self.r_function = name
        self.estimator, self.family = estimator, as_family(family)

    def estimate(self, call: Call) -> AbsorbedModel:
        if not call.scope.is_whole:
            raise FitError(_IN_MEMORY)
        for name in ("vcov", "cluster"):
            if not isinstance(call.arguments.get(name, ""), str):
                raise PyglmError(
                    f"{name}= is text here, as in vcov='hetero' or cluster='firm + year'. "
                    "summary() and the other methods also take arrays."
                )
        family = as_family(call.arguments.get("family", self.family))
        by_row = {
            n: v.strip().removeprefix("~")
            for n, v in call.arguments.items()
            if n in _BY_ROW and isinstance(v, str)
        }
        call = replace(call, arguments={**call.arguments, **by_row})
        model = self.estimator(
            partial(call.sample, partial(family_response, family)), family, call.control
        )
        model.errors = call.arguments.get("vcov"), call.arguments.get("cluster")
        return model

    def glance(self, model: AbsorbedModel) -> dict[str, float]:
        return model.measures | super().glance(model)

    def measures(self, model: AbsorbedModel) -> dict[str, float]:
        return {f"Levels of {name}": size for name, size in model.levels.items()}

    def r_shortfall(self, model: AbsorbedModel) -> float:
        """fixest takes its errors from the weights of the last step but one."""
        return 0.0 if model.family.is_linear else 1e-4

    def r_call(self, common: RCall, call: Call, model: AbsorbedModel) -> RCall:
        """fixest takes what varies by row as formulas, and has no contrasts or na.action."""
        given = common.arguments
        if given["contrasts"]:
            raise PyglmError("fixest takes no contrasts. Set them in the formula with C().")
        arguments = {"data": given["data"]}
        if self.name == "feglm":
            arguments["family"] = r_family(model.family)
        arguments |= {name: f"~{given[name]}" for name in _BY_ROW if given.get(name)}
        if cluster := call.arguments.get("cluster"):
            ways = read_clusters(model.sample, cluster)[1]
            arguments["cluster"] = "~" + " + ".join("^".join(n.label for n in way) for way in ways)
        elif call.arguments.get("vcov", "iid") != "iid":
            arguments["vcov"] = '"hetero"'
        if call.arguments.get("vcov") == "HC0":
            arguments["ssc"] = "ssc(K.adj = FALSE)"
        return common._replace(arguments=arguments)


FEOLS = AbsorbedType("feols", AbsorbedLeastSquares, gaussian)
FEPOIS = AbsorbedType("fepois", AbsorbedPoisson, poisson)
FEGLM = AbsorbedType("feglm", AbsorbedModel, gaussian)
_GAUSSIAN = replace(gaussian())
"""An object of its own, so that the call can show the family only where it was given."""


@register(FEOLS, AbsorbedResult)
def feols(
    formula: FormulaLike,
    data: Any,
    *,
    vcov: str | None = None,
    cluster: str | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> AbsorbedResult:
    """Fit a linear model with absorbed fixed effects, as fixest's `feols` does.

    In "y ~ x | a + b^c", each level of a and each combination of b and c has an effect. Rows that
    are alone in a level are left out. `vcov="hetero"` or `cluster="a + b"` sets the errors that
    the fit and its methods show by default. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> firms = feols("invest ~ value + capital | firm + year", datasets.load("Grunfeld"))
    >>> firms.coefficients.round(4).to_dict()
    {'value': 0.1167, 'capital': 0.3514}
    """
    given = {"weights": weights, "offset": offset, "subset": subset, "na_action": na_action}
    given |= {"vcov": vcov, "cluster": cluster}
    return AbsorbedResult.of(
        FEOLS, formula, data, env, **given, contrasts=contrasts, control=control
    )


@register(FEPOIS, AbsorbedResult)
def fepois(
    formula: FormulaLike,
    data: Any,
    *,
    vcov: str | None = None,
    cluster: str | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> AbsorbedResult:
    """Fit a Poisson model with absorbed fixed effects, written as for `feols`.

    The response need not be whole. Levels in which it is always 0 are left out.

    >>> from pyglm import datasets
    >>> deaths = datasets.load("Fatalities")
    >>> fepois("fatal ~ beertax | state + year", deaths, offset="log(pop)").nobs
    336
    """
    given = {"weights": weights, "offset": offset, "subset": subset, "na_action": na_action}
    given |= {"vcov": vcov, "cluster": cluster}
    return AbsorbedResult.of(
        FEPOIS, formula, data, env, **given, contrasts=contrasts, control=control
    )


@register(FEGLM, AbsorbedResult)
def feglm(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = _GAUSSIAN,
    *,
    vcov: str | None = None,
    cluster: str | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> AbsorbedResult:
    """Fit a generalized linear model with absorbed fixed effects, written as for `feols`.

    `family` is any of `glm`'s, or fixest's "logit" or "probit". Levels whose responses are all 0,
    or for a binomial model all 1, are left out.

    >>> from pyglm import Gamma, datasets
    >>> feglm("invest ~ log(value) | firm", datasets.load("Grunfeld"), Gamma("log")).converged
    True
    """
    if isinstance(family, str) and family in ("logit", "probit"):
        family = binomial(family)
    given = {"weights": weights, "offset": offset, "subset": subset, "na_action": na_action}
    given |= {"vcov": vcov, "cluster": cluster}
    chosen = None if family is _GAUSSIAN else family
    return AbsorbedResult.of(
        FEGLM, formula, data, env, family=chosen, **given, contrasts=contrasts, control=control
    )
