"""R's `summary.glm`."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.fitting.model import Model
from pyglm.inference.probabilities import chi_squared_tail, two_sided
from pyglm.inference.sandwich import Covariance
from pyglm.inference.submodels import submodel
from pyglm.models import printing
from pyglm.rformat import (
    Frame,
    Report,
    Tabular,
    coefficient_table,
    format_number,
    format_numbers,
    labels,
    wrap_call,
)
from pyglm.sources.source import quietly


def _penalized_ratios(model: Model) -> Floats:
    estimated = model.solution.estimated
    ratios = np.full(len(estimated), np.nan)
    for column in np.flatnonzero(estimated):
        others = estimated & (np.arange(len(estimated)) != column)
        ratios[column] = max(submodel(model, others).deviance - model.solution.deviance, 0.0)
    return ratios


@quietly
def coefficient_tests(model: Model, robust: Covariance | None) -> tuple[list[str], Floats]:
    """The columns of the coefficient table, with a row of NaN for each aliased coefficient."""
    estimates = np.where(model.solution.estimated, model.solution.coefficients, np.nan)
    errors = model.standard_errors
    if robust:
        errors = np.where(model.solution.estimated, robust.errors(), np.nan)
    if model.is_penalized:
        names, statistic = ["Chisq", "Pr(>Chisq)"], _penalized_ratios(model)
        p_values = chi_squared_tail(statistic, 1)
    else:
        letter = "z" if robust or model.has_known_dispersion else "t"
        names, statistic = [f"{letter} value", f"Pr(>|{letter}|)"], estimates / errors
        p_values = two_sided(statistic, math.inf if letter == "z" else model.df_residual)
    return ["Estimate", "Std. Error", *names], np.column_stack(
        [estimates, errors, statistic, p_values]
    )


class Summary(Tabular):
    """Prints as R's summary. `coefficients` is its table, without the aliased coefficients.

    >>> from pyglm import glm, binomial, datasets
    >>> summary = glm("low ~ age", datasets.load("birthwt"), family=binomial).summary()
    >>> summary.coefficients.round(3)
                 Estimate  Std. Error  z value  Pr(>|z|)
    (Intercept)     0.385       0.732    0.525     0.599
    age            -0.051       0.032   -1.623     0.105
    """

    def __init__(self, model: Model, call: str, robust: Covariance | None = None) -> None:
        self._model, self._robust, self.call = model, robust, call
        self._columns, self._values = coefficient_tests(model, robust)
        self.dispersion, self.deviance = model.dispersion, model.deviance
        self.df_residual, self.df_null = model.df_residual, model.df_null
        self.iter = model.iterations

    @property
    def coefficients(self) -> Frame:
        """The table, under R's column names.

        >>> fit.summary().coefficients.shape
        (2, 4)
        """
        estimated = self._model.solution.estimated
        names = [
            name for name, kept in zip(self._model.schema.names, estimated, strict=True) if kept
        ]
        return Frame(self._values[estimated], labels(names), labels(self._columns))

    @property
    def null_deviance(self) -> float:
        """As in the fit.

        >>> round(fit.summary().null_deviance, 2)
        234.67
        """
        return self._model.null_deviance

    @property
    def aic(self) -> float:
        """As in the fit.

        >>> round(fit.summary().aic, 2)
        235.91
        """
        return self._model.aic()

    @cached_property
    def _residuals(self) -> tuple[Sequence[str], Floats]:
        return printing.deviance_residuals(self._model)

    @property
    def deviance_resid(self) -> "pd.Series[float]":
        """As printed: the quartiles, or every residual where there are few.

        >>> fit.summary().deviance_resid.round(4).tolist()
        [-1.0402, -0.9018, -0.7754, 1.4119, 1.78]
        """
        names, values = self._residuals
        return pd.Series(values, labels(names), copy=True)

    def _table(self) -> str:
        model = self._model
        if not model.schema.width:
            return "No Coefficients"
        aliased = ~model.solution.estimated
        note = f" ({aliased.sum()} not defined because of singularities)" if aliased.any() else ""
        table = coefficient_table(model.schema.names, self._columns, self._values, aliased=aliased)
        return f"Coefficients:{note}\n{table}"

    def _dispersion_line(self) -> str:
        dispersion = format_number(self.dispersion).replace("NA", "NaN")
        return (
            f"(Dispersion parameter for {self._model.family.name} family taken to be {dispersion})"
        )

    def _totals(self) -> str:
        deviances = format_numbers([self.null_deviance, self.deviance], 5)
        deviances = [text.replace(" NA", "NaN") for text in deviances]
        df = [str(self.df_null), str(self.df_residual).rjust(len(str(self.df_null)))]
        return (
            f"    Null deviance: {deviances[0]}  on {df[0]}  degrees of freedom\n"
            f"Residual deviance: {deviances[1]}  on {df[1]}  degrees of freedom\n"
            f"{printing.deleted_rows(self._model.sample.incomplete)}"
            f"AIC: {format_number(self.aic, 5)}"
        )

    def _notes(self) -> list[str]:
        notes = [f"Standard errors are {self._robust.description}."] if self._robust else []
        if self._model.is_penalized:
            notes.append(f"{printing.FIRTH_NOTE} Chisq is the penalized likelihood ratio.")
        return notes + printing.fault_notes(self._model)

    def _ending(self) -> str:
        """What a kind of model prints after the iteration count."""
        return ""

    def __str__(self) -> str:
        return (
            f"\nCall:\n{wrap_call(self.call)}\n\n{printing.residuals_block(*self._residuals)}\n"
            f"{self._table()}\n\n{self._dispersion_line()}\n\n{self._totals()}\n\n"
            f"Number of Fisher Scoring iterations: {self.iter}\n"
            f"{self._ending()}{printing.paragraphs(self._notes())}"
        )

    def _report(self) -> Report:
        lines = [
            self._dispersion_line(),
            *self._totals().splitlines(),
            *self._ending().splitlines(),
        ]
        notes = [" ".join(line.split()) for line in lines if line.strip()]
        table = pd.DataFrame(self._values, self._model.schema.names, self._columns)
        return Report(table, self.call, notes + self._notes())
