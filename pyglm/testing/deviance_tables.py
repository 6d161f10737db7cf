"""The tables of `anova`, `drop1`, `add1` and `car::Anova`."""

import math
import re

import pandas as pd

from pyglm.errors import PyglmError
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import round_to, zap_small
from pyglm.testing.paste import Part, Paste, split_names
from pyglm.testing.printed import (
    Comparison,
    Expected,
    absent,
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


def header(line: str) -> list[str]:
    names = split_names(line, _COLUMNS)
    return [_OLD_NAMES.get(name, name) for name in names] if _COLUMNS.issuperset(names) else []


def starts_table(paste: Paste, subject: Subject) -> bool:
    return len(header(paste.peek())) > 1


def _terms(subject: Subject) -> list[str]:
    if subject.table:
        return [squeezed(name) for name in subject.table.table.index]
    return [squeezed(term.label) for term in subject.fit.glm._model.schema.formula.terms]


def _counterpart(subject: Subject, parts: list[Part], preamble: str) -> AnovaTable:
    """Our table of the same kind, with the same test."""
    if subject.table:
        return subject.table
    columns = [column for part in parts for column in part.columns]
    test = next((_TESTS[column] for column in columns if column in _TESTS), None)
    fit, (first, *terms) = subject.fit.glm, [name for name, _ in parts[0].rows]
    if columns[0] == "Resid. Df":
        if len(subject.fits) < 2:
            raise PyglmError(
                "the text compares several models. Pass them all, in R's order: "
                "assert_matches_r([small, large], text)."
            )
        smallest, *others = (each.glm for each in subject.fits)
        return smallest.anova(*others, test=test or False)
    if "Resid. Df" in columns:
        return fit.anova(test=test or False)
    if "Single term additions" in preamble:
        return fit.add1(terms, test=test)
    if first == "<none>":
        is_scoped = terms and re.search("~|scope", preamble.rpartition("Single term")[0])
        return fit.drop1(terms if is_scoped and {*terms} <= {*_terms(subject)} else None, test=test)
    if "Type III" in preamble:
        raise PyglmError("pyglm has no type III tests. For a model without interactions, use II.")
    return fit.anova(type=2, test=test)


def _row(
    name: str, texts: list[str], ours: pd.DataFrame, digits: set[int], noise: float
) -> list[Comparison]:
    """Blank cells leave no trace in a paste, so R's numbers go to the cells that we fill."""
    filled = {column: v for column, v in ours.loc[name].items() if not math.isnan(v)}
    if len(texts) == len(ours.columns):
        filled = ours.loc[name].to_dict()
    if len(texts) != len(filled):
        shown = " ".join(f"{value:.7g}" for value in filled.values())
        return [Comparison(f"row {name}", " ".join(texts) or "blanks", shown or "blanks", False)]
    found = []
    for (column, value), text in zip(filled.items(), texts, strict=True):
        rounded, is_p_value = [value], str(column).startswith("Pr(")
        if "e" in text and not is_p_value:
            position = ours.index.get_loc(name)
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
    noise = 1e-12 * abs(sizes[~pd.isna(sizes)]).max(initial=0) or 1e-12
    return [comparison for part in parts for comparison in _part(part, ours, noise)]
