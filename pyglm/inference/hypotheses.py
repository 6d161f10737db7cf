"""Wald tests of linear hypotheses written in terms of the coefficients' names."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.errors import FitError, FormulaError, one_of, suggestion
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import chi_squared_tail, f_tail
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Tests
from pyglm.rformat import Frame, Report, Tabular, format_number, wrap_formula

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Tabular):
    """A Wald test, printed as by `car::linearHypothesis`.

    >>> from pyglm import glm, binomial, datasets
    >>> fit = glm("low ~ age", datasets.load("birthwt"), family=binomial)
    >>> test = fit.linear_hypothesis("age = 0")
    >>> test.df, round(test.p_value, 3)
    (1, 0.105)
    """

    statistic: float
    df: int
    p_value: float
    _table: AnovaTable

    @property
    def table(self) -> Frame:
        """The numbers, under car's labels.

        >>> fit.linear_hypothesis("age = 0").table["Res.Df"].tolist()
        [188.0, 187.0]
        """
        return self._table.table

    def __str__(self) -> str:
        return str(self._table)

    def _report(self) -> Report:
        return self._table._report()


def _equation(text: str, names: Sequence[str]) -> Floats:
    """The multiplier of each coefficient, then the constant that the sum equals."""
    # Names hold any characters, operators too, so the longest known one is taken at each place.
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    summand = re.compile(
        rf"\s*(?P<equals>=)?\s*(?P<sign>[-+])?\s*(?:(?P<times>{_NUMBER})\s*\*?\s*)??"
        rf"(?:(?P<name>{known})(?:\s*(?P<by>[*/])\s*(?P<then>{_NUMBER}))?|(?P<constant>{_NUMBER}))"
        r"\s*(?=[-+=]|\Z)"
    )
    row, side, position = np.zeros(len(names) + 1), 1.0, 0
    while position < len(text) or not position:
        found = summand.match(text, position)
        if (
            not found
            or (found["equals"] and (side < 0 or not position))
            or (found["times"] and found["constant"])
        ):
            word = re.split(r"\s[-+]\s|=", text[position:].lstrip("=+- "))[0].strip()
            raise FormulaError(
                f"expected a coefficient or a number.{suggestion(word, names)} "
                "Write a hypothesis such as '2 * a - b = 1'",
                text,
                position + len(text[position:]) - len(text[position:].lstrip("=+- ")),
            )
        side = -1.0 if found["equals"] else side
        value = side * (-1.0 if found["sign"] == "-" else 1.0) * float(found["times"] or 1)
        if found["name"]:
            value *= np.float64(found["then"] or 1) ** (-1 if found["by"] == "/" else 1)
            row[names.index(found["name"])] += value
        else:
            row[-1] -= value * float(found["constant"])
        position = found.end()
    return row


def _spelled(row: Floats, names: Sequence[str]) -> str:
    parts = []
    for value, name in zip(row, names, strict=False):
        multiple = name if abs(value) == 1 else f"{format_number(abs(value))} {name}"
        if value:
            parts.append(f"{'-' if value < 0 else '+'} {multiple}")
    return f"{' '.join(parts).removeprefix('+ ')} = {format_number(row[-1] + 0.0)}"


def _equations(hypotheses: Any, rhs: Any, names: Sequence[str]) -> Floats:
    """A row for each: the multipliers, and then the constant."""
    is_list = isinstance(hypotheses, Iterable) and not isinstance(hypotheses, str | pd.DataFrame)
    texts = list(hypotheses) if is_list else [hypotheses]
    if texts and all(isinstance(text, str) for text in texts):
        equations = np.array([_equation(text, names) for text in texts])
    else:
        equations = np.pad(_matrix(hypotheses, names), [(0, 0), (0, 1)])
    try:
        equations[:, -1] += np.asarray(rhs, float)
    except (TypeError, ValueError):
        raise FormulaError(f"rhs must be one number, or {len(equations)}, not {rhs!r}.") from None
    if not np.isfinite(equations).all():
        raise FormulaError("a hypothesis divides by zero or has a number that is not finite.")
    return equations


def _matrix(given: Any, names: Sequence[str]) -> Floats:
    """By position, or by name from a labelled frame or Series."""
    given = given.to_frame().T if isinstance(given, pd.Series) else given
    if isinstance(given, pd.DataFrame) and given.columns.inferred_type == "string":
        for name in given.columns:
            one_of("a column of the hypothesis", name, names)
        given = given.reindex(columns=list(names), fill_value=0)
    try:
        matrix = np.atleast_2d(np.array(given, float))
    except (TypeError, ValueError):
        matrix = np.empty((0, 0))
    if matrix.shape[1:] != (len(names),) or not matrix.size:
        raise FormulaError(
            "give one or more hypotheses as text, such as ['a = b', 'c = 0'], or as a matrix "
            f"with a column for each of the {len(names)} coefficients."
        )
    return matrix


@quietly
def linear_hypothesis(
    tests: Tests, hypotheses: Any, rhs: Any, covariance: Covariance, test: str | None
) -> HypothesisTest:
    error_df = tests.wald_df(covariance)
    if test is None:
        test = "Chisq" if math.isinf(error_df) else "F"
    one_of("test", test, ["Chisq", "F"])
    model, parameters = tests.model, tests.model.parameters
    names = parameters.names[parameters.tabulated]
    equations = _equations(hypotheses, rhs, names)
    df, left = len(equations), np.zeros((len(equations), len(parameters.names)))
    left[:, parameters.tabulated] = equations[:, :-1]
    if left[:, ~parameters.estimated].any():
        raise FitError("a hypothesis names an aliased coefficient, which has no estimate to test.")
    sizes = np.abs(left).max(axis=1, keepdims=True, initial=0.0)
    if not sizes.all() or np.linalg.matrix_rank(left / sizes) < df:
        raise FitError("a hypothesis is empty or follows from the others. Leave it out.")
    chi_squared = covariance.wald(left, left @ parameters.values - equations[:, -1])
    if np.isnan(chi_squared):
        raise FitError(
            "the hypotheses cannot be tested: the fit is perfect, or there are too few clusters "
            "or residual degrees of freedom for so many. Test fewer at once."
        )
    statistic = chi_squared / df if test == "F" else chi_squared
    p_value = (
        f_tail(np.asarray(statistic), df, min(error_df, model.df_residual))
        if test == "F"
        else chi_squared_tail(statistic, df)
    )
    heading = "\n".join(
        [
            "\nLinear hypothesis test:",
            *(_spelled(row, names) for row in equations),
            f"\nModel 1: restricted model\nModel 2: {wrap_formula(model.formula.text)}\n",
            *(
                ["Note: Coefficient covariance matrix supplied.\n"]
                if covariance.description
                else []
            ),
        ]
    )
    columns: dict[str, list[float]] = {
        **tests.hypothesis_columns(chi_squared, df, covariance),
        test: [np.nan, float(statistic)],
        f"Pr(>{test})": [np.nan, float(p_value)],
    }
    return HypothesisTest(
        float(statistic), df, float(p_value), AnovaTable(heading, ["1", "2"], columns)
    )
