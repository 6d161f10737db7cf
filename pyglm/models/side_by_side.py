"""Several fits in one table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import PyglmError
from pyglm.models.result import GLMResult
from pyglm.models.summary import Summary
from pyglm.rformat import LEGEND, Frame, Report, Tabular, format_number, matrix, stars
from pyglm.sources.block import Block
from pyglm.sources.source import quietly


class ModelComparison(Tabular):
    """A column for each model. `table` holds the cells as text, and `notes` the lines below.

    >>> compare(fit, fit.update(". ~ . + smoke")).table.loc["age"].tolist()
    ['-0.0512 (0.0315)', '-0.0498 (0.032)']
    """

    def __init__(self, table: pd.DataFrame, notes: Sequence[str]) -> None:
        self._table, self.notes = table, tuple(notes)

    @property
    def table(self) -> Frame:
        """A row for each coefficient, then the measures of fit.

        >>> compare(fit).table.loc["AIC"].tolist()
        ['235.91']
        """
        return Frame(self._table.copy())

    def __str__(self) -> str:
        body = matrix(self._table.index, self._table.columns, self._table.to_numpy().tolist())
        return "\n".join([body, "---", *self.notes])

    def _report(self) -> Report:
        return Report(self._table, "", self.notes)


def compare(
    *fits: GLMResult,
    names: Sequence[str] | None = None,
    digits: int = 3,
    exponentiate: bool = False,
    vcov: str | None = None,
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
    if not fits or not all(isinstance(fit, GLMResult) for fit in fits):
        raise PyglmError(
            "compare takes fits from glm() or glm_nb(), as in compare(small, large). "
            "For multinom() fits, use anova(small, large) or glance()."
        )
    if not isinstance(digits, int) or not 1 <= digits <= 15:
        raise PyglmError(f"digits must be a whole number from 1 to 15, not {digits!r}.")
    labels = _labels(names, len(fits))
    summaries = [fit.summary(vcov, cluster) for fit in fits]
    cells = [_cells(f, s, digits, exponentiate) for f, s in zip(fits, summaries, strict=True)]
    table = pd.concat([_aligned(cells), _aligned([_measures(fit) for fit in fits])])
    return ModelComparison(
        table.set_axis(labels, axis=1), _notes(fits, summaries, labels, exponentiate)
    )


def _labels(names: Sequence[str] | None, count: int) -> list[str]:
    if names is None:
        return [f"Model {k + 1}" for k in range(count)]
    labels = list(map(str, names)) if pd.api.types.is_list_like(names) else [str(names)]
    if not len(labels) == len(set(labels)) == count:
        raise PyglmError(f"names needs {count} different name(s), one for each fit, not {names!r}.")
    return labels


@quietly
def _cells(fit: GLMResult, summary: Summary, digits: int, exponentiate: bool) -> "pd.Series[str]":
    estimates, errors, _, p_values = summary._values.T
    if exponentiate:
        estimates, errors = np.exp(estimates), np.exp(estimates) * errors

    def cell(estimate: float, error: float, p_value: float) -> str:
        shown = f"{format_number(estimate, digits)} ({format_number(error, digits)})"
        return "NA" if math.isnan(estimate) else f"{shown} {stars(p_value)}".strip()

    return pd.Series(list(map(cell, estimates, errors, p_values)), fit.coefficients.index, str)


def _measures(fit: GLMResult) -> "pd.Series[str]":
    values = {
        "Deviance": fit.deviance,
        "Log likelihood": fit.log_lik,
        "AIC": fit.aic,
        "BIC": fit.bic,
    }
    cells = {"Observations": str(fit.nobs), "Residual df": str(fit.df_residual)}
    cells |= {name: f"{value:.2f}" for name, value in values.items() if not math.isnan(value)}
    if not fit._model.has_known_dispersion:
        cells["Dispersion"] = format_number(fit.dispersion, 4)
    if (theta := getattr(fit, "theta", None)) is not None:
        cells["Theta"] = format_number(theta, 4)
    return pd.Series(cells, dtype=str)


def _aligned(columns: Sequence["pd.Series[str]"]) -> pd.DataFrame:
    """Rows in order of first appearance. A name can repeat: the level 1 of f, and the column f1."""
    keyed = [c.set_axis([c.index, c.groupby(level=0).cumcount()]) for c in columns]
    return pd.concat(keyed, axis=1, sort=False).fillna("").droplevel(1)


def _notes(
    fits: Sequence[GLMResult], summaries: Sequence[Summary], labels: list[str], exponentiate: bool
) -> list[str]:
    shown = "Exponentiated estimates" if exponentiate else "Estimates"
    notes = [f"{shown}, with standard errors in parentheses.", LEGEND]
    for fit, summary, label in zip(fits, summaries, labels, strict=True):
        notes.append(f"{label}: {fit.formula}; {fit.family.name}, {fit.family.link.name} link")
        notes += [f"{label}: {note}" for note in summary._notes()]
    laws = filter(None, (fit.family.distribution for fit in fits))
    if not _share_responses(fits):
        notes.append("The models differ in their rows or response, so their AICs do not compare.")
    elif len({law.has_scale for law in laws}) > 1:
        notes.append("The models mix discrete and continuous families, so AICs do not compare.")
    return notes


def _response_sum(block: Block) -> float:
    return float(block.y @ (block.prior_weights() > 0))


@quietly
def _share_responses(fits: Sequence[GLMResult]) -> bool:
    """Judged by their names, their number and their sum, so the order of the rows is free."""
    responses = [fit._model.schema.formula.response for fit in fits]
    if len({(f.nobs, r and r.label) for f, r in zip(fits, responses, strict=True)}) > 1:
        return False
    sums = [fit._model.source.total(_response_sum) for fit in fits]
    return bool(np.allclose(sums, sums[0], rtol=1e-10))
