"""The printed fit and summary of a two-part count model, as pscl has them."""

import math
from typing import NamedTuple

import numpy as np

from pyglm.inference.covariance import Covariance
from pyglm.inference.tests import Tests
from pyglm.models.zeros.model import TwoPartModel
from pyglm.results.summary import Summary, paragraphs
from pyglm.rformat import (
    LEGEND,
    coefficient_table,
    format_number,
    format_numbers,
    named_vector,
    round_to,
    wrap_call,
)


class _Part(NamedTuple):
    heading: str
    names: list[str]
    positions: list[int]

    def above(self, table: str) -> str:
        return f"{self.heading}\n{table if self.names else 'No coefficients'}"


def _parts(model: TwoPartModel) -> list[_Part]:
    outcome, names = model.outcome, model.parameters.names
    truncated, zero = (
        ("", "Zero-inflation") if outcome.is_mixture else ("truncated ", "Zero hurdle")
    )
    headings = (
        f"Count model coefficients ({truncated}{outcome.dist} with log link):",
        f"{zero} model coefficients (binomial with {outcome.link} link):",
    )
    return [
        _Part(heading, [n.partition("_")[2] for n in names[span]], [*range(len(names))[span]])
        for heading, span in zip(headings, model.predictors.spans, strict=True)
    ]


def _theta(theta: float) -> str:
    return format_number(float(round_to([theta], 4)[0]))


def printed_fit(model: TwoPartModel, call: str) -> str:
    estimates = model.parameters.masked(model.parameters.values)
    count, zero = (
        part.above(named_vector(part.names, format_numbers(estimates[part.positions], 4), gap=2))
        for part in _parts(model)
    )
    theta = "" if model.theta is None else f"Theta = {_theta(model.theta)} \n"
    return f"\nCall:\n{wrap_call(call)}\n\n{count}\n{theta}\n{zero}\n{paragraphs(model.notes)}"


class TwoPartTests(Tests):
    model: TwoPartModel
    title = "Two-Part Count"


class TwoPartSummary(Summary):
    """Prints as pscl's summary. `coefficients` has both parts, under their full names."""

    def __init__(self, tests: TwoPartTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        model = tests.model
        self.theta, self.residual_quartiles = model.theta, model.residual_quartiles
        self._parts, self._is_mixture = _parts(model), model.outcome.is_mixture
        if self.theta is not None:
            self._parts[0].names.append("Log(theta)")
            self._parts[0].positions.append(-1)
            if self.theta in (0, math.inf):
                self.tests[-1] = (math.inf if self.theta else -math.inf), np.nan, np.nan, np.nan
            elif self.tests[-1, 1] < 1e-6 * model.standard_errors[-1]:
                self.tests[-1, 1:] = np.nan  # A matrix given as vcov= does not cover theta.

    def table_text(self) -> str:
        tables = []
        for part in self._parts:
            rows, aliased = self.tests[part.positions], ~self.parameters.estimated[part.positions]
            table = coefficient_table(part.names, self.columns, rows, aliased=aliased)
            tables.append(part.above(table.removesuffix(f"\n---\n{LEGEND}")))
        # pscl writes its own legend, with plain quotes.
        legend = LEGEND.translate({0x2018: "'", 0x2019: "'"})
        ending = f"\n---\n{legend} " if (self.tests[:, 3] < 0.1).any() else ""
        return ("\n\n" if self._is_mixture else "\n").join(tables) + ending

    def totals(self) -> str:
        label = "Theta" if self._is_mixture else "Theta: count"
        theta = "" if self.theta is None else f"{label} = {_theta(self.theta)}\n"
        return (
            f"{theta}Number of iterations in Newton optimization: {self.iter} \n"
            f"Log-likelihood: {self.log_lik:5.4g} on {self.parameters.rank} Df\n"
        )

    def __str__(self) -> str:
        cells = format_numbers(self.residual_quartiles, 4)
        quartiles = named_vector(("Min", "1Q", "Median", "3Q", "Max"), cells)
        return (
            f"\nCall:\n{wrap_call(self.call)}\n\nPearson residuals:\n{quartiles}\n\n"
            f"{self.table_text()}\n\n{self.totals()}{paragraphs(self.notes)}"
        )
