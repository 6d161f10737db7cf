"""The summary that every model has. It keeps the numbers that it shows, and no rows."""

import textwrap
from collections.abc import Sequence
from functools import partial

import pandas as pd

from pyglm.inference.covariance import Covariance
from pyglm.inference.tests import Tests
from pyglm.rformat import (
    Frame,
    Report,
    Tabular,
    coefficient_table,
    format_number,
    labels,
    wrap_call,
)


def paragraphs(notes: Sequence[str]) -> str:
    """Each note wrapped, after a blank line."""
    wrap = partial(textwrap.fill, width=80, break_long_words=False, break_on_hyphens=False)
    return "".join(f"\n{wrap(note)}\n" for note in notes)


def deleted_rows(count: int) -> str:
    """R's line on incomplete rows, with its line end, or nothing."""
    plural = "s" * (count != 1)
    return f"  ({count} observation{plural} deleted due to missingness)\n" if count else ""


def covariance_notes(covariance: Covariance) -> list[str]:
    return [f"Standard errors are {covariance.description}."] if covariance.description else []


class Summary(Tabular):
    """The call, a table of coefficients, and the measures of fit.

    A model with another printed form overrides `totals` or `__str__`. It may use `parameters`,
    and `tests`, which has a row for each of them under `columns`.
    """

    def __init__(self, tests: Tests, call: str, covariance: Covariance) -> None:
        model = tests.model
        self.call, self.parameters = call, model.parameters
        self.columns, self.tests = tests.coefficients(covariance)
        self.notes = covariance_notes(covariance) + model.notes
        self.notes += [tests.coefficient_note] if tests.coefficient_note else []
        self.deviance, self.log_lik, self.aic = model.deviance, model.log_lik, model.aic
        self.df_residual, self.iter = model.df_residual, model.iterations
        self.incomplete = model.sample.incomplete

    @property
    def coefficients(self) -> Frame:
        """The table under R's column names, without the aliased coefficients."""
        shown = self.parameters.tabulated
        estimated = self.parameters.estimated[shown]
        names = [n for n, kept in zip(self.parameters.names[shown], estimated, strict=True) if kept]
        return Frame(self.tests[shown][estimated], labels(names), labels(self.columns))

    def table_text(self) -> str:
        shown = self.parameters.tabulated
        names, aliased = self.parameters.names[shown], ~self.parameters.estimated[shown]
        if not names:
            return "No Coefficients"
        note = f" ({aliased.sum()} not defined because of singularities)" if aliased.any() else ""
        table = coefficient_table(names, self.columns, self.tests[shown], aliased=aliased)
        return f"Coefficients:{note}\n{table}"

    def totals(self) -> str:
        """The lines below the table, which the exports show as notes."""
        return (
            f"Log-likelihood: {format_number(self.log_lik, 5)} on {self.parameters.rank} Df\n"
            f"{deleted_rows(self.incomplete)}AIC: {format_number(self.aic, 5)}\n"
        )

    def __str__(self) -> str:
        return (
            f"\nCall:\n{wrap_call(self.call)}\n\n{self.table_text()}\n\n"
            f"{self.totals()}{paragraphs(self.notes)}"
        )

    def _report(self) -> Report:
        shown = self.parameters.tabulated
        table = pd.DataFrame(self.tests[shown], self.parameters.names[shown], self.columns)
        totals = [" ".join(line.split()) for line in self.totals().splitlines() if line.strip()]
        return Report(table, self.call, totals + self.notes)
