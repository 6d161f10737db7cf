"""Several fits in one table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyglm.blocks.source import quietly
from pyglm.errors import PyglmError, flag, short_traceback
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov
from pyglm.results.result import Result
from pyglm.results.summary import covariance_notes
from pyglm.rformat import LEGEND, Frame, Report, Tabular, format_number, matrix, stars


class ModelComparison(Tabular):
    """A column for each model. `table` holds the cells as text, and `notes` the lines below."""

    def __init__(
        self,
        estimates: Sequence[pd.DataFrame],
        measures: pd.DataFrame,
        notes: Sequence[str],
        digits: int,
    ) -> None:
        self._estimates, self._measures, self.notes = estimates, measures, tuple(notes)
        self._table = self._rounded(digits)

    def _rounded(self, digits: int) -> pd.DataFrame:
        if type(digits) is not int or not 1 <= digits <= 15:
            raise PyglmError(f"digits must be a whole number from 1 to 15, not {digits!r}.")
        cells = _aligned([_cells(estimates, digits) for estimates in self._estimates])
        return pd.concat([cells.set_axis(self._measures.columns, axis=1), self._measures])

    @property
    def table(self) -> Frame:
        """A row for each coefficient, then the measures of fit."""
        return Frame(self._table.copy())

    def __str__(self) -> str:
        body = matrix(self._table.index, self._table.columns, self._table.to_numpy().tolist())
        return "\n".join([body, "---", *self.notes])

    def _report(self) -> Report:
        return Report(self._table, "", self.notes)

    def _rounded_report(self, digits: int | None) -> Report:
        return self._report() if digits is None else Report(self._rounded(digits), "", self.notes)


@short_traceback
def compare(
    *fits: Result,
    names: Sequence[str] | None = None,
    digits: int = 3,
    exponentiate: bool = False,
    vcov: Vcov = None,
    cluster: Any = None,
) -> ModelComparison:
    """Models side by side: estimates, standard errors and stars, then the measures of fit.

    `digits` counts significant digits. `exponentiate` shows ratios, with errors by the delta
    method. `vcov` and `cluster` choose robust errors, as in `summary()`.

    >>> compare(fit, fit.update(". ~ . + smoke"), names=["crude", "adjusted"])
                              crude        adjusted
    (Intercept)       0.385 (0.732)  0.0609 (0.757)
    age            -0.0512 (0.0315) -0.0498 (0.032)
    smoke                           0.692 (0.322) *
    Observations                189             189
    ...
    """
    if not fits or not all(isinstance(fit, Result) for fit in fits):
        raise PyglmError("compare takes one or more fitted models, as in compare(small, large).")
    labels, exponentiate = _labels(names, len(fits)), flag("exponentiate", exponentiate)
    covariances = [fit._covariance(vcov, cluster) for fit in fits]
    estimates = [_estimates(f, c, exponentiate) for f, c in zip(fits, covariances, strict=True)]
    measures = _aligned([_measures(fit) for fit in fits]).set_axis(labels, axis=1)
    return ModelComparison(
        estimates, measures, _notes(fits, covariances, labels, exponentiate), digits
    )


def _labels(names: Sequence[str] | None, count: int) -> list[str]:
    if names is None:
        return [f"Model {k + 1}" for k in range(count)]
    labels = list(map(str, names)) if pd.api.types.is_list_like(names) else [str(names)]
    if not len(labels) == len(set(labels)) == count:
        raise PyglmError(f"names needs {count} different name(s), one for each fit, not {names!r}.")
    return labels


@quietly
def _estimates(fit: Result, covariance: Covariance, exponentiate: bool) -> pd.DataFrame:
    """For each coefficient: its estimate, standard error and p-value."""
    parameters = fit._model.parameters
    estimates, errors, _, p_values = fit._tests.coefficients(covariance)[1][parameters.tabulated].T
    if exponentiate:
        estimates, errors = np.exp(estimates), np.exp(estimates) * errors
    values = np.column_stack([estimates, errors, p_values])
    return pd.DataFrame(values, parameters.names[parameters.tabulated])


def _cells(estimates: pd.DataFrame, digits: int) -> "pd.Series[str]":
    def cell(estimate: float, error: float, p_value: float) -> str:
        shown = f"{format_number(estimate, digits)} ({format_number(error, digits)})"
        return "NA" if math.isnan(estimate) else f"{shown} {stars(p_value)}".strip()

    return pd.Series([cell(*row) for row in estimates.to_numpy()], estimates.index, str)


def _measures(fit: Result) -> "pd.Series[str]":
    values = {
        "Deviance": fit.deviance,
        "Log likelihood": fit._model.log_lik,
        "AIC": fit.aic,
        "BIC": fit.bic,
    }
    cells = {"Observations": str(fit.nobs), "Residual df": str(fit.df_residual)}
    cells |= {
        name: format_number(value, 3) if abs(value) < 0.1 else f"{value:.2f}"
        for name, value in values.items()
        if not math.isnan(value)
    }
    cells |= {name: format_number(v, 4) for name, v in fit._type.measures(fit._model).items()}
    return pd.Series(cells, dtype=str)


def _aligned(columns: Sequence["pd.Series[str]"]) -> pd.DataFrame:
    """Rows in order of first appearance. A name can repeat: the level 1 of f, and the column f1."""
    keyed = [c.set_axis([c.index, c.groupby(level=0).cumcount()]) for c in columns]
    return pd.concat(keyed, axis=1, sort=False).fillna("").droplevel(1)


def _notes(
    fits: Sequence[Result], covariances: Sequence[Covariance], labels: list[str], exponentiate: bool
) -> list[str]:
    shown = "Exponentiated estimates" if exponentiate else "Estimates"
    notes = [f"{shown}, with standard errors in parentheses.", LEGEND]
    for fit, covariance, label in zip(fits, covariances, labels, strict=True):
        notes.append(f"{label}: {fit.formula}; {fit._model.description}")
        notes += [f"{label}: {note}" for note in covariance_notes(covariance) + fit._model.notes]
    if not _share_responses(fits):
        notes.append("The models differ in their rows or response, so their AICs do not compare.")
    elif len({fit._model.outcome.is_discrete for fit in fits if not math.isnan(fit.aic)}) > 1:
        notes.append("The models mix discrete and continuous families, so AICs do not compare.")
    return notes


@quietly
def _share_responses(fits: Sequence[Result]) -> bool:
    """Judged by their names, their number and their sum, so the order of the rows is free."""
    responses = [fit._model.formula.main.response for fit in fits]
    if len({(f.nobs, r and r.label) for f, r in zip(fits, responses, strict=True)}) > 1:
        return False
    sums = [fit._model.response_total for fit in fits]
    return bool(np.allclose(sums, sums[0], rtol=1e-10))
