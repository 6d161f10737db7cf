"""The function `polr`, its result and its printed forms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.design.formula import FormulaLike
from pyglm.design.parts import ModelFormula
from pyglm.errors import flag, listing, one_of, warn
from pyglm.export.r_code import RCall
from pyglm.export.r_columns import r_vector
from pyglm.frames.vectors import text
from pyglm.inference.covariance import Covariance
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call, NaAction
from pyglm.interface.model import Model
from pyglm.interface.parameters import Parameters
from pyglm.models.polr.brant import brant
from pyglm.models.polr.latent import LATENT
from pyglm.models.polr.model import Cumulative, CumulativeModel, ordered_response
from pyglm.optimize.control import Control
from pyglm.results.classes import ClassResult
from pyglm.results.model_type import ModelType, optim_shortfall
from pyglm.results.registry import register
from pyglm.results.summary import Summary, deleted_rows, paragraphs
from pyglm.rformat import (
    Series,
    format_number,
    format_numbers,
    labels,
    matrix,
    named_vector,
    numeric_matrix,
    round_to,
    wrap_call,
)
from pyglm.rlang.evaluator import per_row
from pyglm.storage.fields import (
    NUMBER,
    TEXTS,
    choice,
)
from pyglm.storage.model import Keeps


class OrdinalFormula(ModelFormula):
    """The cut points are intercepts, so a formula cannot do without one."""

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        return super().parse(text, columns)._with_intercept()

    def updated(self, change: str) -> Self:
        return super().updated(change)._with_intercept()

    def _with_intercept(self) -> Self:
        if self.main.has_intercept:
            return self
        warn("an intercept is needed and assumed: the cut points take its place.")
        return replace(self, parts=(self.main.updated("~ . + 1"),))


class OrdinalTests(Tests):
    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        table = super().between(models, test)
        table.heading = table.heading.replace("Models", "ordinal regression models", 1)
        return table


def _totals(deviance: float, aic: float, incomplete: int) -> str:
    shown = [format_number(value, nsmall=2) for value in (deviance, aic)]
    return f"Residual Deviance: {shown[0]} \nAIC: {shown[1]} \n{deleted_rows(incomplete).lstrip()}"


def _shown(parameters: Parameters) -> tuple[list[int], list[int]]:
    """The positions of the estimated slopes, and of the cut points."""
    kept, first_cut = np.flatnonzero(parameters.estimated).tolist(), parameters.coefficients.stop
    return [j for j in kept if j < first_cut], [j for j in kept if j >= first_cut]


def _printed(
    call: str, parameters: Parameters, tables: Sequence[str], totals: str, notes: Sequence[str]
) -> str:
    slopes = f"Coefficients:\n{tables[0]}" if _shown(parameters)[0] else "No coefficients"
    if aliased := [parameters.names[j] for j in np.flatnonzero(~parameters.estimated)[1:]]:
        notes = [f"Not defined because of singularities: {listing(aliased, 30)}.", *notes]
    body = f"{slopes}\n\nIntercepts:\n{tables[1]}\n\n{totals}{paragraphs(notes)}"
    return f"Call:\n{wrap_call(call)}\n\n{body}".removesuffix("\n")


class OrdinalSummary(Summary):
    """Prints as MASS's summary, which has no p-values. `tidy()` has them."""

    def __init__(self, tests: Tests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        self.columns, self.tests = ["Value", "Std. Error", "t value"], self.tests[:, :3]

    def totals(self) -> str:
        return _totals(self.deviance, self.aic, self.incomplete)

    def __str__(self) -> str:
        names, (slopes, cuts) = np.array(self.parameters.names, object), _shown(self.parameters)
        # MASS gives the cut points a format that would suit the slopes too.
        cells = np.reshape(format_numbers(round_to(self.tests[slopes + cuts].ravel(), 4)), (-1, 3))
        tables = [
            numeric_matrix(names[slopes], self.columns, self.tests[slopes], 4),
            matrix(names[cuts], self.columns, cells[len(slopes) :].tolist(), right=False),
        ]
        return _printed(self.call, self.parameters, tables, self.totals(), self.notes)


class OrdinalType(ModelType):
    name = r_function = "polr"
    r_package = "MASS"
    formula_type, tests, summary_type = OrdinalFormula, OrdinalTests, OrdinalSummary
    keeps = Keeps(
        Cumulative,
        {"classes": ("classes", TEXTS), "method": ("method", choice(*LATENT))},
        {"cases": ("cases", NUMBER)},
    )

    def estimate(self, call: Call) -> CumulativeModel:
        method = one_of("method", call.arguments.get("method", "logistic"), list(LATENT))
        return CumulativeModel(call.sample(ordered_response, work=26), method, call.control)

    def shown_call(self, call: Call, model: CumulativeModel) -> str:
        """Without the default method."""
        given = {k: v for k, v in call.arguments.items() if k != "method" or v != "logistic"}
        return str(replace(call, arguments=given))

    def printed(self, model: CumulativeModel, call: str) -> str:
        parameters = model.parameters
        tables = [
            named_vector([parameters.names[j] for j in own], format_numbers(parameters.values[own]))
            for own in _shown(parameters)
        ]
        totals = _totals(model.deviance, model.aic, model.sample.incomplete)
        return _printed(call, parameters, tables, totals, model.notes)

    def glance(self, model: CumulativeModel) -> dict[str, float]:
        return {"edf": model.parameters.rank} | super().glance(model) | {"nobs": model.cases}

    def r_shortfall(self, model: CumulativeModel) -> float:
        """MASS stops when the deviance changes by less than 1e-8 of itself."""
        return optim_shortfall(model) + float(np.sqrt(1e-8 * model.deviance))

    def r_call(self, common: RCall, call: Call, model: CumulativeModel) -> RCall:
        """MASS needs a factor with no empty level, and by default stops short of the maximum."""
        common, response = common.with_offset_as_term(), call.formula.main.response
        assert response is not None
        formula, classes = common.formula, model.outcome.classes
        if per_row(response, model.sample.scope.branched()).levels != tuple(classes):
            levels = r_vector(text(list(classes)))
            formula = f"factor({response.label}, {levels}){formula.removeprefix(response.label)}"
        own = {
            "method": f'"{model.outcome.method}"',
            "Hess": "TRUE",
            "control": "list(reltol = 1e-14, maxit = 1000)",
        }
        arguments = common.arguments | own
        # polr fails on its own argument `contrasts`.
        return common._replace(formula=formula, arguments=arguments, takes_contrasts=False)


class OrdinalResult(ClassResult):
    """A fitted ordinal model. A positive coefficient moves rows towards the higher classes."""

    _model: CumulativeModel

    @property
    def zeta(self) -> "pd.Series[float]":
        """The cut points between the classes."""
        values: Floats = self._model.parameters.values[self._model.predictors.first_extra :]
        return Series(values.copy(), labels(self._model.outcome.extras))

    @property
    def nobs(self) -> int:
        """How many cases there are: the sum of the weights, as in MASS."""
        return self._model.cases  # type: ignore[return-value]

    @property
    def edf(self) -> int:
        """MASS's name for `rank`."""
        return self.rank

    def brant(self) -> AnovaTable:
        """Brant's Wald test of proportional odds, for all the slopes and for each.

        A small p-value says that a slope differs between the cut points.
        """
        return brant(self._model)

    def _tidy_labels(self) -> dict[str, Any]:
        kinds = ["coefficient"] * len(self.coefficients) + ["scale"] * len(self.zeta)
        return super()._tidy_labels() | {"coef_type": kinds}


_TYPE = OrdinalType()


@register(_TYPE, OrdinalResult)
def polr(
    formula: FormulaLike,
    data: Any,
    method: Literal["logistic", "probit", "cloglog", "loglog", "cauchit"] = "logistic",
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
    Hess: bool = True,
) -> OrdinalResult:
    """Fit an ordinal regression, P(y <= k) = F(zeta[k] - x'b), as `MASS::polr` does.

    The response has three or more classes: a factor in the order of its levels, or numbers.
    `method` names the distribution F. R's `Hess` changes nothing, since the Hessian is always
    kept. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> fit = polr("Sat ~ Cont", datasets.load("housing"), weights="Freq")
    >>> fit.zeta.round(3).to_dict()
    {'Low|Medium': -0.58, 'Medium|High': 0.513}
    """
    given = dict(locals())
    flag("Hess", given.pop("Hess"))
    return OrdinalResult.of(_TYPE, **given)
