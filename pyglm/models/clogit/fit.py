"""The function `clogit` and its result."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyglm.blocks.keys import row_keys
from pyglm.blocks.source import quietly
from pyglm.design.formula import FormulaLike, Term
from pyglm.errors import DataError, PyglmError
from pyglm.export.r_code import RCall
from pyglm.inference.clusters import clustered_meats
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov, covariance_of
from pyglm.interface.call import Call, NaAction
from pyglm.models.clogit import summary
from pyglm.models.clogit.formula import MatchedFormula
from pyglm.models.clogit.likelihood import case_probabilities
from pyglm.models.clogit.model import ConditionalModel, RelativeOdds, case_response
from pyglm.optimize.control import Control
from pyglm.results.model_type import ModelType
from pyglm.results.registry import register
from pyglm.results.result import Result
from pyglm.results.rows import as_series
from pyglm.rlang.syntax import quoted
from pyglm.storage.fields import (
    COUNT,
    NUMBER,
    listed,
)
from pyglm.storage.model import Keeps


class MatchedType(ModelType):
    name = r_function = "clogit"
    r_package = "survival"
    formula_type, tests, summary_type = MatchedFormula, summary.MatchedTests, summary.MatchedSummary
    keeps = Keeps(
        RelativeOdds,
        statistics={
            "rows": ("rows", COUNT),
            "sets": ("sets", COUNT),
            "dropped_rows": ("dropped_rows", COUNT),
            "dropped_sets": ("dropped_sets", COUNT),
            "null": ("null", listed(NUMBER)),
            "concordance": ("concordance", listed(NUMBER)),
        },
    )

    def estimate(self, call: Call) -> ConditionalModel:
        if "weights" in call.arguments:
            raise DataError(
                "the exact conditional likelihood has no weights. If they count identical rows "
                "or sets, repeat the rows, giving each copy of a set its own name."
            )
        control = replace(call.control, block_rows=sys.maxsize)  # A block must hold whole sets.
        whole = replace(call, arguments={**call.arguments, "control": control})
        sample = whole.sample(case_response, partial(row_keys, call.formula.groups))
        return ConditionalModel(sample, call.control)

    def printed(self, model: ConditionalModel, call: str) -> str:
        return summary.printed(model, self.tests(model).coefficients(covariance_of(model))[1], call)

    def glance(self, model: ConditionalModel) -> dict[str, float]:
        columns: dict[str, float] = {"n": model.rows, "nevent": model.nobs}
        for key, statistic in summary.overall_tests(model, covariance_of(model)).items():
            columns[f"statistic_{key}"] = statistic
            columns[f"p_value_{key}"] = summary.p_value(statistic, model.parameters.rank)
        columns["concordance"], columns["std_error_concordance"] = model.concordance
        usual = super().glance(model)
        return columns | {name: usual[name] for name in ("logLik", "AIC", "BIC", "nobs")}

    def measures(self, model: ConditionalModel) -> dict[str, float]:
        return {"Rows": model.rows - model.dropped_rows, "Sets": model.sets}

    def r_shortfall(self, model: ConditionalModel) -> float:
        """survival stops when the likelihood changes by less than 1e-9 of itself."""
        return 1e-7

    def r_call(self, common: RCall, call: Call, model: ConditionalModel) -> RCall:
        """survival reads a factor as the states of a multi-state model, so name the cases."""
        common, response = common.with_offset_as_term(), model.sample.recipe.response
        assert response is not None
        if levels := response.variable.levels:
            label = response.variable.node.label
            cases = f"{Term((response.variable.node,)).node.label} == {quoted(levels[1])}"
            common = common._replace(formula=cases + common.formula.removeprefix(label))
        return common._replace(takes_contrasts=False)


class MatchedResult(Result):
    """A fitted conditional logit. `nobs` is the number of cases, as in survival.

    `predict` gives the log odds ("link") or odds ("risk") of a row, against a row of the same set
    with every column of the design at zero.
    """

    _model: ConditionalModel

    @property
    def sets(self) -> int:
        """How many sets have both a case and a control."""
        return self._model.sets

    @property
    def dropped_sets(self) -> int:
        """How many sets have no case or no control, and so say nothing."""
        return self._model.dropped_sets

    @property
    def fitted_values(self) -> "pd.Series[float]":
        """The probability that each row is a case, given how many cases its set has."""
        visit = partial(case_probabilities, self._model.parameters.values)
        return as_series(self._model.source.per_row(visit))

    @quietly
    def _estimated_covariance(self, vcov: Vcov, cluster: Any) -> Covariance:
        """The independent unit is the set, or a cluster of whole sets."""
        model = self._model
        if cluster is not None:
            return covariance_of(model.for_clusters(), vcov, cluster)
        if vcov is None or np.ndim(vcov) or vcov not in ("HC0", "HC1"):
            return covariance_of(model, vcov)
        sets = Term(model.sample.request.groups).node.label
        meat = clustered_meats(model.for_clusters(), sets)[0].meat
        if vcov == "HC1":
            meat = meat * model.sets / np.float64(model.sets - model.parameters.rank)
        return Covariance(model.bread, meat, f"robust ({vcov}, by set)", model.sets)


_TYPE = MatchedType()


@register(_TYPE, MatchedResult)
def clogit(
    formula: FormulaLike,
    data: Any,
    *,
    method: Literal["exact"] = "exact",
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> MatchedResult:
    """Fit a conditional logistic regression to matched sets, as `survival::clogit` does.

    `strata(set)` or `strata(a, b)` names the sets, which may have any number of cases. The
    likelihood is the exact one, and takes no `weights`. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> fit = clogit("case ~ spontaneous + induced + strata(stratum)", datasets.load("infert"))
    >>> fit.coefficients.round(3).to_dict()
    {'spontaneous': 1.986, 'induced': 1.409}
    """
    given = dict(locals())
    if not isinstance(method, str) or given.pop("method") != "exact":
        raise PyglmError(
            f'method must be "exact", not {method!r:.60}. survival\'s approximations only save '
            "time, and with one case in each set they give this same fit."
        )
    return MatchedResult.of(_TYPE, **given)
