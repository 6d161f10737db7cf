"""Decides what a column of cells holds: numbers, logicals, dates or text."""

import math
import re
import shlex
from typing import Any

import pandas as pd

from pyglm.cli.reading import dates
from pyglm.cli.reading.cells import Cells
from pyglm.cli.reading.needs import ZERO_PADDED, Role
from pyglm.cli.reading.numbers import Notation, looks_numeric, marks_for
from pyglm.errors import DataError, warn
from pyglm.frames.vectors import label_of

_GAP = re.compile(r"[?.*]+|-{2,}|[\u2013\u2014]|#[A-Z/0_]+[!?]|#N/A|#{2,}|n/a|n\.a\.|<NA>", re.I)
_GAP_AMONG_NUMBERS = ("-", "na", "none", "null", "missing", "unknown", "\\n")
_LOGICALS = {"true": 1.0, "false": 0.0}
_EXACT_DIGITS = 15


def typed(cells: Cells, role: Role, notation: Notation, date_format: str | None) -> Any:
    """A column's rows in their type, or an error where the cells leave that in doubt."""
    if role == "text":
        return _text(cells)
    if (logicals := _logicals(cells)) is not None:
        return logicals
    if role in ("category", "code"):
        return _category(cells, role, notation, date_format)
    if date_format and cells.values and _spells_dates(cells, date_format):
        return dates.read_dates(cells, date_format)
    strays = [text for text in cells.texts if not marks_for(text)]
    if not strays:
        return cells.by_row(notation.numbers(cells))
    if role == "any" and cells.mostly(dates.looks_like_date):
        return dates.read_dates(cells, date_format)
    if role == "number" or _has_only_gaps(cells, strays) or cells.mostly(looks_numeric):
        raise _not_a_number(cells, strays[0])
    if doubt := _doubt_about_levels(cells):
        raise DataError(f"{doubt} To keep the levels as they are, write factor({cells.name}).")
    return _text(cells)


def _text(cells: Cells) -> Any:
    return cells.by_row(map(label_of, cells.values), object)


def _logicals(cells: Cells) -> Any:
    if len(cells.values) > 10:
        return None
    spellings = {"t": 1.0, "f": 0.0} if set(cells.values) == {"T", "F"} else _LOGICALS
    values = [spellings.get(str(cell).casefold()) for cell in cells.values]
    if not values or None in values:
        return None
    return pd.array(cells.by_row(values), dtype="boolean")


def _spells_dates(cells: Cells, spelling: str) -> bool:
    first = label_of(cells.values[0])
    return len(first) >= 6 and not dates.parsed([first], spelling).hasnans


def _category(cells: Cells, role: Role, notation: Notation, date_format: str | None) -> Any:
    """Numbers and dates keep their order as levels; anything else is taken as it is written."""
    try:
        if all(map(marks_for, cells.values)):
            return _numbered_levels(cells, notation.numbers(cells), role)
        if all(map(dates.looks_like_date, cells.values)):
            return dates.read_dates(cells, date_format)
    except DataError:
        return _text(cells)
    if doubt := _doubt_about_levels(cells):
        warn(f"{doubt} The levels are kept as they are.")
    return _text(cells)


def _numbered_levels(cells: Cells, numbers: list[float], role: Role) -> Any:
    """The numbers, unless they would lose what tells some IDs or codes apart."""
    spellings = list(map(label_of, cells.values))
    is_long = any(len(text) > _EXACT_DIGITS for text in cells.texts)
    is_padded = role == "code" and any(map(ZERO_PADDED.match, spellings))
    if not (is_long or is_padded or _has_distinct_twins(cells, numbers, role)):
        return cells.by_row(numbers)
    pairs = zip(spellings, numbers, strict=True)
    return cells.by_row((math.nan if math.isnan(n) else text for text, n in pairs), object)


def _has_distinct_twins(cells: Cells, numbers: list[float], role: Role) -> bool:
    """Whether one number has spellings that are different codes, as 042 is and 42.0 is not."""
    seen: dict[float, str] = {}
    doubt = None
    for cell, number in zip(cells.values, numbers, strict=True):
        text = label_of(cell)
        twin = seen.setdefault(number, text)
        if twin == text or math.isnan(number):
            continue
        if role == "code":
            return True
        if ZERO_PADDED.match(text) or ZERO_PADDED.match(twin):
            warn(f"{cells.about(cell)} but {twin!r} elsewhere. They are kept apart, as written.")
            return True
        doubt = doubt or f"{cells.about(cell)} but {twin!r} elsewhere."
    if doubt:
        warn(f"{doubt} They are one level. To keep them apart, write as.character({cells.name}).")
    return False


def _has_only_gaps(cells: Cells, strays: list[str]) -> bool:
    has_numbers = any(str(cell)[-1].isdigit() and marks_for(cell) for cell in cells.values)
    return has_numbers and all(
        _GAP.fullmatch(text) or text.casefold() in _GAP_AMONG_NUMBERS for text in strays
    )


def _not_a_number(cells: Cells, stray: str) -> DataError:
    remedy = "Write plain digits without a unit"
    if not looks_numeric(stray):
        is_first = cells.codes[0] == cells.values.index(stray)
        remedy = f"If it means missing, give --na={shlex.quote(stray[:60])}. Otherwise correct it"
        remedy += " (delete a row of units)" if is_first else ""
    return cells.error(
        stray, f"which is not a number. {remedy}, or for categories write factor({cells.name})."
    )


def _doubt_about_levels(cells: Cells) -> str | None:
    seen: dict[str, str] = {}
    spellings = {label_of(cell).casefold(): cell for cell in cells.values[:10]}
    logicals = [spellings[word] for word in _LOGICALS if word in spellings]
    if logicals and spellings.keys() & {"0", "1"}:
        return f"{cells.about(logicals[0])} but 0 or 1 elsewhere. Write logicals in one way."
    for text in cells.texts:
        if _GAP.fullmatch(text):
            return f"{cells.about(text)}. If it means missing, give --na={shlex.quote(text)}."
        twin = seen.setdefault(text.casefold().replace(" ", ""), text)
        if twin != text:
            return (
                f"{cells.about(text)} but {twin!r} elsewhere, which differs only in letter case "
                "or spaces. If they are one level, spell them alike."
            )
    return None
