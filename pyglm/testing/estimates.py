"""Coefficients, their tests, intervals and covariances, as R prints them."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from pyglm.arrays import Floats
from pyglm.interface.model import IntervalMethod
from pyglm.rformat import round_to
from pyglm.testing.paste import Part, Paste, numbers_in, split_names
from pyglm.testing.printed import (
    NOISE,
    Comparison,
    Expected,
    absent,
    best,
    by_name,
    number,
    scientific_digits,
    words,
)
from pyglm.testing.subject import Fit, Subject, cell_name

_TEST_COLUMN = r"Estimate|Values|Value/SE|Std\. Err(?:or|\.)|[zt] value|Pr\(>\|[zt]\|\)"
_INTERVAL_HEADER = re.compile(r"(?:(\S.*?) )??(?:([\d.]+ %) )?([\d.]+ %)")
_EXCERPT = re.compile(r"[\w)]\[|\b(?:head|tail)\(|\bparm\b|confint[.\w]*\([\w.]+, *(?:[\"'\d]|c\()")


def _is_excerpt(paste: Paste) -> bool:
    """Whether the command asked for only some of the coefficients."""
    return bool(_EXCERPT.search(paste.preamble))


def _scales(paste: Paste, function: str) -> list[bool]:
    """Whether the numbers are exponentiated. Without the command, they may be or not."""
    if "exp(" in paste.preamble:
        return [True]
    return [False] if function in paste.preamble else [False, True]


def _exponentiated(entries: list[tuple[str, Expected]]) -> list[tuple[str, Expected]]:
    ratios = np.exp([entry.value for _, entry in entries])
    return [
        (name, Expected(ratio, slack=entry.slack * ratio))
        for (name, entry), ratio in zip(entries, ratios, strict=True)
    ]


def _estimates(
    fit: Fit, printed: list[tuple[str, str]], is_ratio: bool, is_excerpt: bool
) -> list[Comparison]:
    ours = _exponentiated(fit.estimates()) if is_ratio else fit.estimates()
    return by_name(
        "exp(Estimate)" if is_ratio else "Estimate", printed, ours, is_excerpt=is_excerpt
    )


def _name_header(fit: Fit, line: str) -> list[str]:
    names = split_names(line, fit.names)
    is_header = not set(names).isdisjoint([*fit.names, "(Intercept)"])
    return names if is_header and not any(map(numbers_in, set(names) - set(fit.names))) else []


def printed_coefficients(paste: Paste, fit: Fit) -> list[tuple[str, str]]:
    """A vector or, for a response of three levels or more, a matrix."""
    if not fit.levels:
        return paste.vector(fit.names)
    return _cells(paste.table(partial(_name_header, fit), fit.levels))


def _cells(parts: list[Part]) -> list[tuple[str, str]]:
    return [
        (cell_name(row, column), text)
        for part in parts
        for row, cells in part.rows
        for column, text in zip(part.columns, cells, strict=False)
    ]


def starts_with_names(paste: Paste, subject: Subject) -> bool:
    """Whether coefficients' names stand over numbers, with no title to say what they are."""
    if not subject.fits or not (names := _name_header(subject.fit, paste.peek())):
        return False
    below = paste.peek(1).split()[-len(names) :]
    if set(names) <= set(subject.fit.names):  # Then damaged numbers must be reported too.
        return any(re.match(r"-?\d|NA", cell) for cell in below)
    return bool(numbers_in(" ".join(below)))


def untitled(paste: Paste, subject: Subject) -> list[Comparison]:
    """`coef`, `exp(coef())` or `vcov`."""
    fit = subject.fit
    if not fit.is_multinomial and not numbers_in(paste.peek(1)):
        return _covariances(paste, fit)
    printed = printed_coefficients(paste, fit)
    return best(_estimates(fit, printed, r, _is_excerpt(paste)) for r in _scales(paste, "coef"))


def _by_pair(fit: Fit, matrix: Floats, noise: Floats) -> list[tuple[str, Expected]]:
    return [
        (cell_name(fit.names[i], fit.names[j]), Expected(float(value), float(noise[i, j])))
        for (i, j), value in np.ndenumerate(matrix)
    ]


def _covariances(paste: Paste, fit: Fit) -> list[Comparison]:
    printed = _cells(paste.table(partial(_name_header, fit), fit.names))
    errors = fit.glm.standard_errors.to_numpy()
    ours = _by_pair(fit, fit.glm.vcov().to_numpy(), NOISE * np.outer(errors, errors))
    return by_name("Covariance", printed, ours, is_excerpt=_is_excerpt(paste))


def correlations(paste: Paste, subject: Subject) -> list[Comparison]:
    """The lower triangle that `summary(fit, correlation = TRUE)` adds."""
    fit = subject.fit
    paste.take()
    printed: list[tuple[str, str]] = []
    while columns := _name_header(fit, paste.peek()):
        paste.take()
        for name in fit.names:  # Above the diagonal, a row is its name alone.
            cells = paste.peek().removeprefix(name)
            if paste.peek() == name or (cells.startswith(" ") and numbers_in(cells.strip())):
                printed += _cells([Part(columns, [(name, cells.split())])])
                paste.take()
    if not printed:
        raise paste.unreadable()
    errors = fit.glm.standard_errors.to_numpy()
    matrix = fit.glm.vcov().to_numpy() / np.outer(errors, errors)
    below = (np.tri(len(matrix), k=-1, dtype=bool) & ~np.isnan(matrix)).ravel()
    pairs = _by_pair(fit, matrix, np.zeros_like(matrix))
    return by_name(
        "Correlation", printed, [p for p, kept in zip(pairs, below, strict=True) if kept]
    )


def tests_header(line: str) -> list[str]:
    is_header = re.fullmatch(rf"(?:(?:{_TEST_COLUMN})(?: |$))+", line)
    return re.findall(_TEST_COLUMN, line) if is_header else []


def _tested(
    fit: Fit, column: str, texts: list[str], is_summary: bool
) -> list[tuple[str, Expected]]:
    if column in ("Estimate", "Values"):
        return fit.estimates()
    if column.startswith("Std"):
        return fit.errors()
    if column == "Value/SE":
        return fit.ratios()
    ratios, table = fit.ratios(), fit.glm.tidy()
    if column.startswith("Pr"):
        return [
            (name, Expected(p, slack=p * (1 + abs(z.value)) * z.slack if z.slack else 0.0))
            for (name, z), p in zip(ratios, table["p_value"], strict=True)
        ]
    values = table["statistic"].to_numpy()
    # A summary rounds its statistics to a few decimals first. `coef(summary())` does not.
    forms = [round_to(values, min(5, max(1, d - 1))) for d in scientific_digits(texts, 4)]
    forms += [values] * (not is_summary)
    return [
        (name, z._replace(value=values[k], rounded=[form[k] for form in forms]))
        for k, (name, z) in enumerate(ratios)
    ]


def tests(paste: Paste, subject: Subject, is_summary: bool = False) -> list[Comparison]:
    """The table of a summary, or `coef(summary())`, which leaves out the aliased rows."""
    fit, found = subject.fit, []
    aliased = {name for name, entry in fit.estimates() if np.isnan(entry.value)}
    for part in paste.table(tests_header, fit.names):
        for position, column in enumerate(part.columns):
            printed = part.column(position)
            ours = _tested(fit, column, [text for _, text in printed], is_summary)
            omitted = set() if is_summary else aliased - {name for name, _ in printed}
            ours = [entry for entry in ours if entry[0] not in omitted]
            found += by_name(
                column, printed, ours, is_excerpt=not is_summary and _is_excerpt(paste)
            )
            if column.endswith(" value"):
                found.append(words("statistic", column, fit.summary.coefficients.columns[2]))
    return found


def coefficients(paste: Paste, subject: Subject) -> list[Comparison]:
    """Whatever stands under `Coefficients:`."""
    fit = subject.fit
    count = paste.expect(r"Coefficients:(?: \(# not defined because of singularities\))?")[1]
    aliased = sum(np.isnan(entry.value) for _, entry in fit.estimates())
    found = [number("coefficients not defined", count, aliased)] if count else []
    if tests_header(paste.peek()):
        return found + tests(paste, subject, is_summary=True)
    return found + by_name("Estimate", printed_coefficients(paste, fit), fit.estimates())


def no_coefficients(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    return [absent(name, "R") for name in subject.fit.names]


def standard_errors(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    return by_name("Std. Error", printed_coefficients(paste, subject.fit), subject.fit.errors())


def wald_ratios(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    return by_name("Value/SE", printed_coefficients(paste, subject.fit), subject.fit.ratios())


def intervals_header(line: str) -> list[str]:
    """The ends, after a column of estimates if `cbind` put one there."""
    found = _INTERVAL_HEADER.fullmatch(line)
    return [name for name in found.groups() if name] if found and (found[2] or not found[1]) else []


def _interval_columns(paste: Paste, fit: Fit) -> dict[str, list[tuple[str, str]]]:
    header = intervals_header(paste.peek())
    if len(numbers_in(paste.peek(1))) == len(header):  # R drops the name of a single row.
        asked = [name for name in fit.names if f'"{name}"' in paste.preamble.replace("'", '"')]
        if len(names := asked or fit.names) != 1:
            raise paste.unreadable(1)
        paste.take()
        return {end: [(names[0], v)] for end, v in zip(header, paste.take().split(), strict=True)}
    parts = paste.table(intervals_header, fit.names)
    columns = {name: part.column(k) for part in parts for k, name in enumerate(part.columns)}
    split = [name.rpartition(" ") for name, _ in parts[0].rows]
    if all(numbers_in(last) and f"{name} {last}" not in fit.names for name, _, last in split):
        names = [name for name, _, _ in split]  # The column of estimates has no heading.
        columns = {
            end: list(zip(names, (text for _, text in cells), strict=True))
            for end, cells in columns.items()
        }
        columns["Estimate"] = [(name, last) for name, _, last in split]
    return columns


def _level(paste: Paste, label: str) -> float:
    """The labels have three digits, so the command is the better witness."""
    from_label = abs(1 - float(label.removesuffix("%")) / 50)
    asked = re.search(r"level *= *(0?\.\d+)", paste.preamble)
    return float(asked[1]) if asked and abs(float(asked[1]) - from_label) < 2e-3 else from_label


def _methods(paste: Paste) -> list[IntervalMethod]:
    if "confint.default" in paste.preamble:
        return ["wald"]
    is_profile = re.search(r"Waiting for profiling|confint\(", paste.preamble)
    return ["profile"] if is_profile else ["profile", "wald"]


def intervals(paste: Paste, subject: Subject) -> list[Comparison]:
    """`confint` or `confint.default`, perhaps exponentiated or beside the estimates."""
    fit, is_excerpt = subject.fit, _is_excerpt(paste)
    columns = _interval_columns(paste, fit)
    ends = [name for name in columns if name.endswith(" %")]
    level = _level(paste, ends[0])

    def reading(limits: Floats, is_ratio: bool) -> Iterator[Comparison]:
        for column, printed in columns.items():
            if column not in ends:
                yield from _estimates(fit, printed, is_ratio, is_excerpt)
                continue
            values = limits[:, int(float(column.removesuffix("%")) > 50)]
            ours = [
                (name, Expected(value, slack=estimate.slack))
                for (name, estimate), value in zip(fit.estimates(), values, strict=True)
            ]
            ours = _exponentiated(ours) if is_ratio else ours
            yield from by_name(f"{column} limit", printed, ours, is_excerpt=is_excerpt)

    candidates = (fit.glm.confint(level, method).to_numpy() for method in _methods(paste))
    scales = _scales(paste, "confint")
    return best(list(reading(limits, is_ratio)) for limits in candidates for is_ratio in scales)
