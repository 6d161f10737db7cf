"""The tables of `anova`, `drop1`, `add1` and `car::Anova`."""

import math
import re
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
}
# The first column of a table that is listed here gives its test.
_TESTS = {
    **dict.fromkeys(["Rao", "Rao score", "scaled Rao sc."], "Rao"),
    **dict.fromkeys(["F", "F value"], "F"),
    "Cp": "Cp",
    "Chisq": "Wald",
    **dict.fromkeys(["LRT", "scaled dev.", "LR Chisq", "Pr(>Chi)"], "Chisq"),
}
_OTHER_COLUMNS = ("Df", "Deviance", "Resid. Df", "Resid. Dev", "AIC", "Sum Sq")
_COLUMNS = {*_OLD_NAMES, *_TESTS, *_OTHER_COLUMNS, "Pr(>F)", "Pr(>Chisq)"}
_RATIO_COLUMNS = (
    *("Model", "theta", "Resid. df", "2 x log-lik."),
    *("Test", "df", "LR stat.", "Pr(Chi)"),
)
_LOST_BY_SUBTRACTION = 2e-16  # MASS takes its p-value from 1.


def header(line: str) -> list[str]:
    names = split_names(line, _COLUMNS)
    return [_OLD_NAMES.get(name, name) for name in names] if _COLUMNS.issuperset(names) else []


def starts_table(line: str) -> bool:
    return any(first in ("Df", "Resid. Df", "LR Chisq", "Sum Sq") for first in header(line)[:1])


def _terms(subject: Subject) -> list[str]:
    if subject.table:
        return [squeezed(name) for name in subject.table.table.index]
    return [squeezed(term.label) for term in subject.fit.glm._model.schema.formula.terms]


def _between(subject: Subject, test: Any) -> AnovaTable:
    if len(subject.fits) < 2:
        raise PyglmError(
            "the text compares several models. Pass them all, in R's order: "
            "assert_matches_r([small, large], text)."
        )
    first, *others = (each.glm for each in subject.fits)
    return first.anova(*others, test=test)


def _counterpart(subject: Subject, parts: list[Part], preamble: str) -> AnovaTable:
    """Our table of the same kind, with the same test."""
    if subject.table:
        return subject.table
    columns = [column for part in parts for column in part.columns]
    test: Any = next((_TESTS[column] for column in columns if column in _TESTS), None)
    fit, (first, *terms) = subject.fit.glm, [name for name, _ in parts[0].rows]
    if columns[0] == "Resid. Df":
        return _between(subject, test or False)
    if "Resid. Df" in columns:
        return fit.anova(test=test or False)
    if "Single term additions" in preamble:
        return fit.add1(terms, test=test)
    if first == "<none>":
        is_scoped = terms and re.search("~|scope", preamble.rpartition("Single term")[0])
        return fit.drop1(terms if is_scoped and {*terms} <= {*_terms(subject)} else None, test=test)
    if "Type III" in preamble:
        return fit.anova(type=3, test=test)
    return fit.anova(type=2, test=test)


def _row(
    name: str, texts: list[str], ours: pd.DataFrame, digits: set[int], noise: float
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
        expected = Expected(value, 0.0 if is_p_value else noise, rounded)
        found.append(number(f"{column} of {name}", text, expected))
    return found


def _part(part: Part, ours: pd.DataFrame, noise: float) -> list[Comparison]:
    if not set(part.columns) <= set(ours.columns):
        return [words("columns", ", ".join(part.columns), ", ".join(ours.columns))]
    ours, found = ours[part.columns], []
    digits = scientific_digits((text for _, texts in part.rows for text in texts), 5)
    for name, texts in part.rows:
        is_known = name in ours.index
        found += _row(name, texts, ours, digits, noise) if is_known else [absent(name, "pyglm")]
    return found + [absent(name, "R") for name in ours.index if name not in dict(part.rows)]


def table(paste: Paste, subject: Subject) -> list[Comparison]:
    parts = paste.table(header, [*_terms(subject), "NULL", "<none>"], has_blanks=True)
    ours = _counterpart(subject, parts, paste.preamble).table
    ours = ours.rename(index=squeezed, columns=_OLD_NAMES)
    sizes = ours.filter(["Resid. Dev", "Deviance", "Sum Sq"]).to_numpy()
    noise = deviance_noise(abs(sizes[~pd.isna(sizes)]).max(initial=0) or 1.0)
    return [comparison for part in parts for comparison in _part(part, ours, noise)]


def _ratio_header(line: str) -> list[str]:
    names = split_names(line, _RATIO_COLUMNS)
    return names if set(names) <= set(_RATIO_COLUMNS) else []


def likelihood_ratios(paste: Paste, subject: Subject) -> list[Comparison]:
    """MASS's `anova` of several `glm.nb` fits, in which text stands among the numbers."""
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
            cells = row.dropna().to_dict()
            texts = line.split()[1:][-len(cells) :] if cells else []
            if len(numbers_in(" ".join(texts))) != len(cells):
                raise paste.unreadable(-1)
            found += [
                number(f"{column} of {name}", text, Expected(value, slack=_LOST_BY_SUBTRACTION))
                for (column, value), text in zip(cells.items(), texts, strict=True)
            ]
        if paste.peek().startswith(f"{len(ours) + 1} "):
            return [*found, absent(f"model {len(ours) + 1}", "pyglm")]
    if not found:
        raise paste.unreadable()
    return found
