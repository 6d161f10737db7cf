"""The function `multinom`, its result and its printed forms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.classes import ClassResponse, class_response
from pyglm.design.formula import FormulaLike
from pyglm.errors import flag
from pyglm.export.r_code import RCall
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call, NaAction
from pyglm.models.multinom.model import Multinomial, MultinomialModel
from pyglm.optimize.control import Control
from pyglm.results.classes import ClassResult
from pyglm.results.model_type import ModelType
from pyglm.results.registry import register
from pyglm.results.summary import Summary, paragraphs
from pyglm.rformat import (
    Frame,
    format_number,
    format_numbers,
    labels,
    named_vector,
    numeric_matrix,
    wrap_call,
)
from pyglm.storage.fields import (
    FLAG,
    TEXTS,
)
from pyglm.storage.model import Keeps


class MultinomialTests(Tests):
    model: MultinomialModel
    title = "Multinomial"

    @property
    def sequential_title(self) -> str:
        return "Analysis of Deviance Table\n\nModel: multinomial, link: logit"


def _by_class(values: Floats, classes: Sequence[str], columns: Sequence[str]) -> Frame:
    return Frame(
        values.reshape(len(classes), len(columns)).copy(), labels(classes), labels(columns)
    )


def _matrix(table: Frame) -> str:
    return numeric_matrix(table.index, table.columns, table.to_numpy())


def _totals(deviance: float, aic: float) -> str:
    return f"Residual Deviance: {format_number(deviance)} \nAIC: {format_number(aic)} \n"


def _printed(call: str, tables: str, totals: str, notes: Sequence[str]) -> str:
    body = f"Coefficients:\n{tables}" if tables else "No coefficients"
    return f"Call:\n{wrap_call(call)}\n\n{body}\n\n{totals}{paragraphs(notes)}".removesuffix("\n")


class MultinomialSummary(Summary):
    """Prints as nnet's summary. Its frames have a row for each class but the first, and its
    exports a row for each coefficient."""

    shows_ratios = False

    def __init__(self, tests: MultinomialTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        model = tests.model
        self._labels, self._is_binary = (
            (model.outcome.parts, model.sample.schema.names),
            model.is_binary,
        )

    def _column(self, which: int) -> Frame:
        return _by_class(self.tests[:, which], *self._labels)

    @property
    def coefficients(self) -> Frame:
        return self._column(0)

    @property
    def standard_errors(self) -> Frame:
        return self._column(1)

    @property
    def wald_ratios(self) -> Frame:
        """Each estimate over its standard error."""
        return self._column(2)

    @property
    def p_values(self) -> Frame:
        """Of the two-sided Wald tests."""
        return self._column(3)

    def totals(self) -> str:
        return _totals(self.deviance, self.aic)

    def __str__(self) -> str:
        count, names, tables = 2 + self.shows_ratios, self.parameters.names, ""
        if names and self._is_binary:
            columns = ["Values", "Std. Err.", "Value/SE"][:count]
            tables = numeric_matrix(names, columns, self.tests[:, :count])
        elif names:
            titles = ["", "\n\nStd. Errors:\n", "\n\nValue/SE (Wald statistics):\n"]
            tables = "".join(titles[k] + _matrix(self._column(k)) for k in range(count))
        return _printed(self.call, tables, self.totals(), self.notes)


class MultinomialType(ModelType):
    name = r_function = "multinom"
    r_package = "nnet"
    tests, summary_type = MultinomialTests, MultinomialSummary
    keeps = Keeps(
        Multinomial,
        {"classes": ("classes", TEXTS), "ordered": ("is_ordered", FLAG)},
        {"binary": ("is_binary", FLAG)},
    )

    def estimate(self, call: Call) -> MultinomialModel:
        sample = call.sample(class_response)
        response = sample.recipe.response
        assert isinstance(response, ClassResponse)
        return MultinomialModel(
            sample, Multinomial(response.classes, response.ordered), call.control
        )

    def printed(self, model: MultinomialModel, call: str) -> str:
        parameters, table = model.parameters, ""
        estimates = parameters.masked(parameters.values)
        if parameters.names and model.is_binary:
            table = named_vector(parameters.names, format_numbers(estimates))
        elif parameters.names:
            table = _matrix(_by_class(estimates, model.outcome.parts, model.sample.schema.names))
        return _printed(call, table, _totals(model.deviance, model.aic), model.notes)

    def glance(self, model: MultinomialModel) -> dict[str, float]:
        rank = model.parameters.rank
        return {"edf": rank, "deviance": model.deviance, "AIC": model.aic, "nobs": model.nobs}

    def r_shortfall(self, model: MultinomialModel) -> float:
        """nnet stops when the deviance changes by less than 1e-8 of itself."""
        return 3 * math.sqrt(1e-8 * model.deviance)

    def r_call(self, common: RCall, call: Call, model: Any) -> RCall:
        return common.with_offset_as_term()


class MultinomialResult(ClassResult):
    """A fitted multinomial model, in which the first of `classes` is the baseline.

    `coefficients` and `standard_errors` are frames with a row for each of the other classes.
    """

    if TYPE_CHECKING:

        @property
        def coefficients(self) -> Frame: ...  # type: ignore[override]

        @property
        def standard_errors(self) -> Frame: ...  # type: ignore[override]

    def _by_coefficient(self, values: Floats) -> Any:
        model = self._model
        return _by_class(
            model.parameters.masked(values), model.outcome.parts, model.sample.schema.names
        )

    @property
    def edf(self) -> int:
        """nnet's name for `rank`."""
        return self.rank

    def summary(
        self,
        vcov: Vcov = None,
        cluster: Any = None,
        *,
        dispersion: float | None = None,
        wald_ratios: bool = False,
    ) -> MultinomialSummary:
        """nnet's summary. `wald_ratios` also prints each estimate over its standard error."""
        summary = super().summary(vcov, cluster, dispersion=dispersion)
        assert isinstance(summary, MultinomialSummary)
        summary.shows_ratios = flag("wald_ratios", wald_ratios)
        return summary

    def _positions(self, parm: str | Sequence[str] | None) -> list[int]:
        """The name of a column of the design stands for its coefficient in every class."""
        columns = self._model.sample.schema.names
        wanted = [parm] if isinstance(parm, str) or not isinstance(parm, Iterable) else list(parm)
        plain = [columns.index(name) for name in wanted if name in columns]
        if not plain:
            return super()._positions(parm)
        others: list[Any] = [name for name in wanted if name not in columns]
        in_every_class = [span.start + j for span in self._model.predictors.spans for j in plain]
        return in_every_class + super()._positions(others)

    def _tidy_labels(self) -> dict[str, Any]:
        classes, columns = self.classes[1:], self._model.sample.schema.names
        return {"y_level": np.repeat(classes, len(columns)), "term": columns * len(classes)}


_TYPE = MultinomialType()


@register(_TYPE, MultinomialResult)
def multinom(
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
) -> MultinomialResult:
    """Fit a multinomial logit (softmax) model, as `nnet::multinom` does.

    The response is a factor, text, logical or numbers, whose first level is the baseline, or
    `cbind(a, b, c)` with a column of counts for each class. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> multinom("Species ~ Sepal.Width", datasets.load("iris")).coefficients.round(3)
                (Intercept)  Sepal.Width
    versicolor       18.858       -6.119
    virginica        12.997       -4.079
    """
    return MultinomialResult.of(_TYPE, **locals())
