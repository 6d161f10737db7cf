"""The printed fit and summary of a GLM, as R has them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.inference.covariance import Covariance
from pyglm.interface.model import Model
from pyglm.models.glm.model import GLM
from pyglm.models.glm.tests import DevianceTests
from pyglm.results.summary import Summary, deleted_rows, paragraphs
from pyglm.rformat import (
    format_number,
    format_numbers,
    labels,
    named_vector,
    signif,
    wrap_call,
    zap_small,
)

_QUARTILES = ("Min", "1Q", "Median", "3Q", "Max")
NOT_STORED = "(not stored)"


def printed_fit(model: GLM, call: str) -> str:
    parameters, table = model.parameters, "No coefficients\n"
    if parameters.names:
        cells = format_numbers(parameters.masked(parameters.values), 4)
        table = f"Coefficients:\n{named_vector(parameters.names, cells, gap=2)}"
    null, residual, aic = (
        format_number(signif(value, 4))
        for value in (model.null_deviance, model.deviance, model.aic)
    )
    return (
        f"\nCall:  {wrap_call(call)}\n\n{table}\n\n"
        f"Degrees of Freedom: {model.df_null} Total (i.e. Null);  {model.df_residual} Residual\n"
        f"{deleted_rows(model.sample.incomplete)}"
        f"Null Deviance:\t    {null.replace('NA', 'NaN')} \n"
        f"Residual Deviance: {residual} \tAIC: {aic}\n{paragraphs(model.notes)}"
    ).removesuffix("\n")


def _row_names(model: Model, index: pd.Index) -> list[str]:
    """R counts rows from 1 where pandas counts them from 0."""
    if model.sample.scope.table.is_numbered:
        return [str(position + 1) for position in index]
    return [".".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]


def shown_residuals(model: GLM) -> tuple[Sequence[str], Floats]:
    """With names: their quartiles or, where few degrees of freedom are left, all or none."""
    if model.residual_quartiles is not None:
        return _QUARTILES, model.residual_quartiles
    if not model.has_rows:
        return (), np.empty(0)
    listed = model.source.per_row(model.residuals(model.summarized_residuals))
    return _row_names(model, listed.index), listed.to_numpy()


class GLMSummary(Summary):
    """Prints as R's `summary.glm`.

    >>> fit.summary().coefficients.round(3)
                 Estimate  Std. Error  z value  Pr(>|z|)
    (Intercept)     0.385       0.732    0.525     0.599
    age            -0.051       0.032   -1.623     0.105
    """

    def __init__(self, tests: DevianceTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        model = tests.model
        self._family, self.dispersion = model.family.name, model.dispersion
        self.null_deviance, self.df_null = model.null_deviance, model.df_null
        self._residuals = shown_residuals(model)

    @property
    def deviance_resid(self) -> "pd.Series[float]":
        """As printed: the quartiles, or every residual where there are few."""
        names, values = self._residuals
        return pd.Series(values, labels(names), copy=True)

    def _deviances(self) -> str:
        dispersion = format_number(self.dispersion).replace("NA", "NaN")
        deviances = format_numbers([self.null_deviance, self.deviance], 5)
        deviances = [text.replace(" NA", "NaN") for text in deviances]
        df = [str(self.df_null), str(self.df_residual).rjust(len(str(self.df_null)))]
        return (
            f"(Dispersion parameter for {self._family} family taken to be {dispersion})\n\n"
            f"    Null deviance: {deviances[0]}  on {df[0]}  degrees of freedom\n"
            f"Residual deviance: {deviances[1]}  on {df[1]}  degrees of freedom\n"
            f"{deleted_rows(self.incomplete)}AIC: {format_number(self.aic, 5)}\n"
        )

    def _ending(self) -> str:
        """What a kind of GLM prints after the iteration count."""
        return ""

    def totals(self) -> str:
        return self._deviances() + self._ending()

    def __str__(self) -> str:
        names, residuals = self._residuals
        cells = [cell.replace("NA", "  ") for cell in format_numbers(zap_small(residuals, 5), 4)]
        listed = named_vector(names, cells, gap=2) if names else NOT_STORED
        return (
            f"\nCall:\n{wrap_call(self.call)}\n\n"
            f"Deviance Residuals: \n{listed}\n\n"
            f"{self.table_text()}\n\n{self._deviances()}\n"
            f"Number of Fisher Scoring iterations: {self.iter}\n"
            f"{self._ending()}{paragraphs(self.notes)}"
        )
