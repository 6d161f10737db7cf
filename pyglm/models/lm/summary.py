"""The summary of a linear model, as R prints it."""

import math

import pandas as pd

from pyglm.inference.covariance import Covariance
from pyglm.models.glm.summary import NOT_STORED, shown_residuals
from pyglm.models.lm.tests import VarianceTests
from pyglm.results.summary import Summary, deleted_rows, paragraphs
from pyglm.rformat import format_number, format_numbers, labels, named_vector, signif, wrap_call
from pyglm.rformat.numbers import format_p_values
from pyglm.rformat.rounding import zap_small

_PERFECT = "Warning: the fit is essentially perfect, so its errors and tests are only rounding."


def _short(value: float) -> str:
    """Four digits as C writes them. R pads what is not finite."""
    if math.isfinite(value):
        return f"{value:5.4g}"
    return format_number(value).replace("NA", "NaN").rjust(5)


class LinearSummary(Summary):
    """Prints as R's `summary.lm`, and has its `sigma`, `r_squared` and so on."""

    def __init__(self, tests: VarianceTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        model = tests.model
        self.sigma, self._nobs = model.sigma, model.nobs
        self.r_squared, self.adj_r_squared, self.fstatistic = model.explained
        if covariance.description and self.fstatistic.numdf:
            self.fstatistic = tests.overall(covariance)
        self.notes += [_PERFECT] * model.is_perfect
        self._is_weighted, self._residuals = model.has_unequal_weights, shown_residuals(model)

    @property
    def residuals(self) -> "pd.Series[float]":
        """As printed: the weighted residuals' quartiles, or all of them where there are few."""
        names, values = self._residuals
        return pd.Series(values, labels(names), copy=True)

    def _residuals_text(self) -> str:
        if not self.df_residual:
            return f"ALL {self._nobs} residuals are 0: no residual degrees of freedom!"
        names, values = self._residuals
        shown = zap_small(values, 5) if self.df_residual > 5 else values
        return named_vector(names, format_numbers(shown, 4)) if names else NOT_STORED

    def totals(self) -> str:
        sigma, test = format_number(signif(self.sigma, 4)).replace("NA", "NaN"), self.fstatistic
        text = f"Residual standard error: {sigma} on {self.df_residual} degrees of freedom\n"
        text += deleted_rows(self.incomplete)
        if not test.numdf:
            return text
        return (
            f"{text}Multiple R-squared:  {_short(self.r_squared)},\t"
            f"Adjusted R-squared:  {_short(self.adj_r_squared)} \n"
            f"F-statistic: {_short(test.value)} on {test.numdf} and {test.dendf} DF,  "
            f"p-value: {format_p_values([test.p_value], 4)[0]}\n"
        )

    def __str__(self) -> str:
        return (
            f"\nCall:\n{wrap_call(self.call)}\n\n"
            f"{'Weighted ' * self._is_weighted}Residuals:\n{self._residuals_text()}\n\n"
            f"{self.table_text()}\n\n{self.totals()}{paragraphs(self.notes)}"
        )
