"""Coefficients, their tests, intervals and covariances, as R prints them."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy import special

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
    squeezed,
    words,
)
from pyglm.testing.subject import Entries, Fit, Subject, cell_name, exponentiated

_TEST_COLUMN = r"Estimate|Values|Value/SE|Value|Std\. Err(?:or|\.)|[zt] value|Pr\(>\|[zt]\|\)"
_INTERVAL_HEADER = re.compile(r"(?:(\S.*?) )??(?:([\d.]+ %) )?([\d.]+ %)")
_EXCERPT = re.compile(
    r"[\w)]\[|\$zeta|\b(?:head|tail)\(|\bparm\b|confint[.\w]*\([\w.]+, *(?:[\"'\d]|c\()"
)


def _is_excerpt(paste: Paste) -> bool:
    """Whether R shows only some of the coefficients."""
    return bool(paste.full_names or _EXCERPT.search(paste.preamble))


def _scales(paste: Paste, function: str) -> list[bool]:
    """Whether the numbers are exponentiated. Without the command, they may be or not."""
    if "exp(" in paste.preamble:
        return [True]
    return [False] if function in paste.preamble else [False, True]


def _estimates(
    fit: Fit, printed: list[tuple[str, str]], is_ratio: bool, is_excerpt: bool
) -> list[Comparison]:
    ours = fit.shown(exponentiated(fit.estimates()) if is_ratio else fit.estimates(), printed)
    return by_name(
        "exp(Estimate)" if is_ratio else "Estimate", printed, ours, is_excerpt=is_excerpt
    )


def _name_header(fit: Fit, line: str) -> list[str]:
    known = {*fit.names, *fit.parameters}
    names = split_names(line, known)
    is_header = not set(names).isdisjoint([*known, "(Intercept)"])
    return names if is_header and not any(map(numbers_in, set(names) - known)) else []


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
    if set(names) <= {
        *subject.fit.names,
        *subject.fit.parameters,
    }:  # Then damaged numbers must be reported too.
        return any(re.match(r"-?\d|NA", cell) for cell in below)
    return bool(numbers_in(" ".join(below)))


def untitled(paste: Paste, subject: Subject) -> list[Comparison]:
    """`coef`, `exp(coef())` or `vcov`."""
    fit = subject.fit
    is_by_level = fit.levels and set(_name_header(fit, paste.peek())).isdisjoint(fit.parameters)
    if not is_by_level and not numbers_in(paste.peek(1)):
        return _covariances(paste, fit)
    if re.search(r"\bse\(|sqrt\(diag\(", paste.preamble):
        return _titled("Std. Error", paste, fit, fit.errors())
    printed = printed_coefficients(paste, fit)
    return best(_estimates(fit, printed, r, _is_excerpt(paste)) for r in _scales(paste, "coef"))


def _by_pair(names: list[str], matrix: Floats, scales: Floats, shortfall: float) -> Entries:
    sizes = np.nan_to_num(np.outer(scales, scales)).ravel().tolist()
    return [
        (cell_name(*pair), Expected(value, NOISE * size, slack=shortfall * size))
        for pair, value, size in zip(
            product(names, names), matrix.ravel().tolist(), sizes, strict=True
        )
    ]


def _covariance(fit: Fit) -> tuple[list[str], Floats, Floats]:
    """The names, the matrix and the standard errors."""
    frame = fit.result.vcov(fit.robust.get("vcov"), fit.robust.get("cluster"))
    return list(map(squeezed, frame.index)), frame.to_numpy(), np.sqrt(np.diag(frame))


def _covariances(paste: Paste, fit: Fit) -> list[Comparison]:
    printed = _cells(paste.table(partial(_name_header, fit), fit.parameters))
    ours = _by_pair(*_covariance(fit), 2 * fit.shortfall)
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
    names, matrix, errors = _covariance(fit)
    matrix = matrix / np.outer(errors, errors)
    below = (np.tri(len(matrix), k=-1, dtype=bool) & ~np.isnan(matrix)).ravel()
    pairs = _by_pair(names, matrix, np.ones(len(names)), fit.shortfall)
    return by_name(
        "Correlation", printed, [p for p, kept in zip(pairs, below, strict=True) if kept]
    )


def tests_header(line: str) -> list[str]:
    is_header = re.fullmatch(rf"(?:(?:{_TEST_COLUMN})(?: |$))+", line)
    return re.findall(_TEST_COLUMN, line) if is_header else []


def _tested(fit: Fit, column: str, texts: list[str], is_summary: bool, df: float | None) -> Entries:
    if column in ("Estimate", "Values", "Value"):
        return fit.estimates()
    if column.startswith("Std"):
        return fit.errors()
    if column == "Value/SE":
        return fit.ratios()
    values = fit.tests[:, 2]
    if column.startswith("Pr"):
        if df is None:
            return fit.p_values()
        tails = 2 * special.stdtr(df if "t" in column else math.inf, -abs(values))
        return [
            (name, Expected(p, slack=z.slack and p * (1 + abs(z.value)) * z.slack))
            for (name, z), p in zip(fit.ratios(), tails, strict=True)
        ]
    # A summary rounds its statistics to a few decimals first. `coef(summary())` does not.
    forms = [round_to(values, min(5, max(1, d - 1))) for d in scientific_digits(texts, 4)]
    forms += [values] * (not is_summary)
    return [
        (name, z._replace(rounded=[form[k] for form in forms]))
        for k, (name, z) in enumerate(fit.ratios())
    ]


def tests(
    paste: Paste, subject: Subject, is_summary: bool = False, df: float | None = None
) -> list[Comparison]:
    """The table of a summary, or `coef(summary())`, which leaves out the aliased rows.

    With `df`, the p-values are lmtest's, whatever the fit's own summary would give.
    """
    fit, found = subject.fit, []
    aliased = {name for name, entry in fit.estimates() if np.isnan(entry.value)}
    for part in paste.table(tests_header, fit.parameters):
        for position, column in enumerate(part.columns):
            printed = part.column(position)
            ours = _tested(fit, column, [text for _, text in printed], is_summary, df)
            omitted = set() if is_summary else aliased - {name for name, _ in printed}
            ours = [entry for entry in fit.shown(ours, printed) if entry[0] not in omitted]
            found += by_name(
                column, printed, ours, is_excerpt=not is_summary and _is_excerpt(paste)
            )
            if column.endswith(" value") and df is None:
                found.append(words("statistic", column, fit.summary.columns[2]))
    return found


def coeftest(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    if subject.given_errors and not re.search(r"coeftest\([\w.]+\)", paste.command):
        subject.use(subject.given_errors)
    asked = re.search(r"\bdf *= *(\d+)", paste.command)
    found = tests(paste, subject, df=int(asked[1]) if asked else subject.fit.model.df_residual)
    subject.use({})
    return found


def one_part(paste: Paste, subject: Subject) -> list[Comparison]:
    """An entry of a list or a slice of an array, whose rows lack the name of their part."""
    part = re.compile(rf"{re.escape(paste.take().lstrip('$, '))}[_:](.+)")
    names = (part.fullmatch(name) for name in subject.fit.parameters)
    paste.full_names = {name[1]: name[0] for name in names if name}
    found = (intervals if intervals_header(paste.peek()) else tests)(paste, subject)
    paste.full_names = {}
    return found


def starts_part(line: str, fit: Fit) -> bool:
    return any(line in (f"${part}", f", , {part}") for part in fit.model.outcome.parts)


def _titled(what: str, paste: Paste, fit: Fit, ours: Entries) -> list[Comparison]:
    printed = printed_coefficients(paste, fit)
    return by_name(what, printed, fit.shown(ours, printed))


def coefficients(paste: Paste, subject: Subject) -> list[Comparison]:
    """Whatever stands under `Coefficients:`."""
    fit = subject.fit
    count = paste.expect(r"Coefficients:(?: \(# not defined because of singularities\))?")[1]
    aliased = int(np.isnan(np.ravel(fit.result.coefficients)).sum())
    found = [number("coefficients not defined", count, aliased)] if count else []
    if tests_header(paste.peek()):
        return found + tests(paste, subject, is_summary=True)
    return found + _titled("Estimate", paste, fit, fit.estimates())


def no_coefficients(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    return [absent(name, "R") for name in subject.fit.names]


def standard_errors(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    return _titled("Std. Error", paste, subject.fit, subject.fit.errors())


def wald_ratios(paste: Paste, subject: Subject) -> list[Comparison]:
    paste.take()
    return _titled("Value/SE", paste, subject.fit, subject.fit.ratios())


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


def _limits(paste: Paste, fit: Fit, level: float) -> Iterator[Floats]:
    """By each method that the text leaves open."""
    if "confint.default" not in paste.preamble:
        is_wald = fit.robust or "coefci" in paste.preamble
        method: IntervalMethod = "wald" if is_wald else fit.model.interval_method
        method = "profile" if "Waiting for profiling" in paste.preamble else method
        yield fit.result.confint(level, method, **fit.robust).to_numpy()
    if not re.search(r"Waiting for profiling|confint\(|coefci", paste.preamble):
        tests = fit.tests[fit.model.parameters.coefficients]
        yield tests[:, :1] + tests[:, 1:2] * special.ndtri([(1 - level) / 2, (1 + level) / 2])


def intervals(paste: Paste, subject: Subject) -> list[Comparison]:
    """`confint` or `confint.default`, perhaps exponentiated or beside the estimates."""
    fit, is_excerpt = subject.fit, _is_excerpt(paste)
    columns = _interval_columns(paste, fit)
    ends = [name for name in columns if name.endswith(" %")]
    level, shown = _level(paste, ends[0]), fit.model.parameters.coefficients
    about = fit.estimates()[shown], fit.errors()[shown]

    def reading(limits: Floats, is_ratio: bool) -> Iterator[Comparison]:
        for column, printed in columns.items():
            if column not in ends:
                yield from _estimates(fit, printed, is_ratio, is_excerpt)
                continue
            values = limits[:, int(float(column.removesuffix("%")) > 50)]
            ours = [
                (name, Expected(value, slack=estimate.slack + 2 * error.slack))
                for (name, estimate), (_, error), value in zip(*about, values, strict=True)
            ]
            ours = exponentiated(ours) if is_ratio else ours
            yield from by_name(f"{column} limit", printed, ours, is_excerpt=is_excerpt)

    candidates = _limits(paste, fit, level)
    scales = _scales(paste, "confint")
    return best(list(reading(limits, is_ratio)) for limits in candidates for is_ratio in scales)
