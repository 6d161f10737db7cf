"""The tables of `anova`, `drop1`, `add1` and `car::Anova`."""

import contextlib
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from pyglm.errors import PyglmError
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import round_to, zap_small
from pyglm.testing.paste import Part, Paste, numbers_in, split_names
from pyglm.testing.printed import (
    Comparison,
    Expected,
    absent,
    deviance_noise,
    number,
    scientific_digits,
    squeezed,
    words,
)
from pyglm.testing.subject import Subject

_OLD_NAMES = {
    "P(>|Chi|)": "Pr(>Chi)",
    "Pr(Chi)": "Pr(>Chi)",
    "Pr(F)": "Pr(>F)",
    "F values": "F value",
    "SS": "Sum Sq",
    "Pr(>|Chi|)": "Pr(>Chi)",
}
# The first column of a table that is listed here gives its test.
_TESTS = {
    **dict.fromkeys(["Rao", "Rao score", "scaled Rao sc."], "Rao"),
    **dict.fromkeys(["F", "F value"], "F"),
    "Cp": "Cp",
    "Chisq": "Wald",
    **dict.fromkeys(["LRT", "scaled dev.", "LR Chisq", "Pr(>Chi)"], "Chisq"),
}
_FIRST_COLUMNS = ("Df", "Resid. Df", "Res.Df", "LR Chisq", "Sum Sq", "loglik", "Chisq")
_SIZES = ("Resid. Dev", "Deviance", "Sum Sq", "RSS")
_OTHER_COLUMNS = (*_FIRST_COLUMNS, *_SIZES, "AIC", "Mean Sq", "Sum of Sq")
_COLUMNS = {*_OLD_NAMES, *_TESTS, *_OTHER_COLUMNS, "Pr(>F)", "Pr(>Chisq)"}
_RATIO_COLUMNS = (
    *("Model", "theta", "Resid. df", "2 x log-lik.", "Resid. Dev"),
    *("Test", "df", "Df", "LR stat.", "Pr(Chi)"),
)
_LOST_BY_SUBTRACTION = 2e-16  # MASS takes its p-value from 1.


def header(line: str) -> list[str]:
    names = split_names(line, _COLUMNS)
    return [_OLD_NAMES.get(name, name) for name in names] if _COLUMNS.issuperset(names) else []


def starts_table(line: str) -> bool:
    return any(first in _FIRST_COLUMNS for first in header(line)[:1])


def _terms(subject: Subject) -> list[str]:
    if subject.table:
        return [squeezed(name) for name in subject.table.table.index]
    return [squeezed(term.label) for term in subject.fit.model.terms]


def _between(subject: Subject, test: Any) -> AnovaTable:
    if len(subject.fits) < 2:
        raise PyglmError(
            "the text compares several models. Pass them all, in R's order: "
            "assert_matches_r([small, large], text)."
        )
    first, *others = (each.result for each in subject.fits)
    return first.anova(*others, test=test)


def _maker(subject: Subject, parts: list[Part], preamble: str) -> Callable[..., AnovaTable]:
    """What makes our table of the same kind, given a test."""
    columns = [column for part in parts for column in part.columns]
    fit, (first, *terms) = subject.fit.result, [name for name, _ in parts[0].rows]
    if first == "1":
        return partial(_between, subject)
    if first == "NULL" or "Mean Sq" in columns:
        return fit.anova
    if "Single term additions" in preamble:
        return partial(fit.add1, terms)
    if first == "<none>":
        is_scoped = terms and re.search("~|scope", preamble.rpartition("Single term")[0])
        return partial(fit.drop1, terms if is_scoped and {*terms} <= {*_terms(subject)} else None)
    is_third = "Type III" in preamble or first == "(Intercept)"
    return partial(fit.anova, type=3 if is_third else 2, **subject.fit.robust)


def _counterpart(subject: Subject, parts: list[Part], preamble: str) -> pd.DataFrame:
    """Our table with the test that gives R's columns."""

    def renamed(table: AnovaTable) -> pd.DataFrame:
        return table.table.rename(index=squeezed, columns=_OLD_NAMES)

    if subject.table:
        return renamed(subject.table)
    make = _maker(subject, parts, preamble)
    columns = [column for part in parts for column in part.columns]
    # Models give one column's name to different tests, so the fit's default is tried as well.
    for test in dict.fromkeys(_TESTS[column] for column in columns if column in _TESTS):
        with contextlib.suppress(PyglmError):
            if set(columns) <= set((ours := renamed(make(test=test))).columns):
                return ours
    return renamed(make(test=None))


def _slack(column: str, row: dict[str, float], shortfall: float) -> float:
    """A Wald statistic moves with R's shortfall, and a likelihood only with its square."""
    moved = 2 * shortfall * (1 + row["Chisq"]) if "Chisq" in row else shortfall**2
    return moved * (row[column] if column.startswith("Pr(") else 1) if shortfall else 0.0


def _row(
    name: str,
    texts: list[str],
    ours: pd.DataFrame,
    digits: set[int],
    noise: float,
    shortfall: float,
) -> list[Comparison]:
    """Blank cells leave no trace in a paste, so R's numbers go to the cells that we fill."""
    position = ours.index.tolist().index(name)
    cells: dict[str, float] = dict(zip(ours.columns, ours.to_numpy()[position], strict=True))
    filled = {k: v for k, v in cells.items() if len(texts) == len(cells) or not math.isnan(v)}
    if len(texts) != len(filled):
        shown = " ".join(f"{value:.7g}" for value in filled.values())
        return [Comparison(f"row {name}", " ".join(texts) or "blanks", shown or "blanks", False)]
    found = []
    for (column, value), text in zip(filled.items(), texts, strict=True):
        rounded, is_p_value = [value], column.startswith("Pr(")
        if "e" in text and not is_p_value:
            rounded += [float(zap_small(ours[column], d)[position]) for d in digits]
            rounded += [float(round_to(value, min(5, d - 1))) for d in digits]
        slack = _slack(column, filled, shortfall)
        expected = Expected(value, 0.0 if is_p_value else noise, rounded, slack)
        found.append(number(f"{column} of {name}", text, expected))
    return found


def _part(part: Part, ours: pd.DataFrame, noise: float, shortfall: float) -> list[Comparison]:
    if not set(part.columns) <= set(ours.columns):
        return [words("columns", ", ".join(part.columns), ", ".join(ours.columns))]
    ours, found = ours[part.columns], []
    digits = scientific_digits((text for _, texts in part.rows for text in texts), 5)
    for name, texts in part.rows:
        if name in ours.index:
            found += _row(name, texts, ours, digits, noise, shortfall)
        elif not name.startswith("strata("):  # R drops the strata too, which tests nothing.
            found.append(absent(name, "pyglm"))
    return found + [absent(name, "R") for name in ours.index if name not in dict(part.rows)]


def table(paste: Paste, subject: Subject) -> list[Comparison]:
    parts = paste.table(header, [*_terms(subject), "NULL", "<none>"], has_blanks=True)
    ours = _counterpart(subject, parts, paste.preamble)
    sizes = ours.filter(_SIZES).to_numpy()
    noise = deviance_noise(abs(sizes[~pd.isna(sizes)]).max(initial=0) or 1.0)
    return [
        comparison for part in parts for comparison in _part(part, ours, noise, subject.shortfall)
    ]


def _ratio_header(line: str) -> list[str]:
    names = split_names(line, _RATIO_COLUMNS)
    return names if set(names) <= set(_RATIO_COLUMNS) else []


def likelihood_ratios(paste: Paste, subject: Subject) -> list[Comparison]:
    """The `anova` of several fits by MASS or nnet, in which text stands among the numbers."""
    paste.take()
    paste.expect("Response: .*")
    ours, found = (subject.table or _between(subject, True)).table, []
    while columns := _ratio_header(paste.peek()):
        paste.take()
        numeric = [column for column in columns if column not in ("Model", "Test")]
        if not set(numeric) <= set(ours.columns):
            return [words("columns", ", ".join(columns), ", ".join(ours.columns))]
        for name, row in ours[numeric].iterrows():
            line = re.sub(r" \d+ vs \d+", "", paste.expect(f"{name}(?: .*)?")[0])
            cells = {str(column): value for column, value in row.dropna().items()}
            texts = line.split()[1:][-len(cells) :] if cells else []
            if len(numbers_in(" ".join(texts))) != len(cells):
                raise paste.unreadable(-1)
            found += [
                number(
                    f"{column} of {name}",
                    text,
                    Expected(
                        value, slack=_LOST_BY_SUBTRACTION + _slack(column, cells, subject.shortfall)
                    ),
                )
                for (column, value), text in zip(cells.items(), texts, strict=True)
            ]
        if paste.peek().startswith(f"{len(ours) + 1} "):
            return [*found, absent(f"model {len(ours) + 1}", "pyglm")]
    if not found:
        raise paste.unreadable()
    return found
