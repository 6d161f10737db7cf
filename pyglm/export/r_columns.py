"""R code for values, and for giving the columns of a CSV file the types that pyglm saw."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd

from pyglm.errors import PyglmError
from pyglm.frames.collation import sort_key
from pyglm.frames.durations import UNITS
from pyglm.frames.vectors import DAY, Vector, label_of, on_levels, parsed, used_levels
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

_LOGICAL = {
    **dict.fromkeys(["T", "TRUE", "True", "true"], "TRUE"),
    **dict.fromkeys(["F", "FALSE", "False", "false"], "FALSE"),
}
_SHORT_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,4}")
_LINE_BREAK = re.compile(r"\r\n?")
# Text outside ASCII, and what only R takes for a number: 0x1A, 1d5 and 2i.
_FRAGILE = re.compile(r".*[^ -~].*|[-+]?(0[xX].+|[0-9.]+[dD][-+0-9]*|[-+0-9.e]+i)", re.DOTALL)


def r_number(value: float) -> str:
    """The number in R, with enough digits to be read back exactly."""
    if math.isfinite(value):
        return repr(float(value)).removesuffix(".0")
    return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def _combined(items: Iterable[str]) -> str:
    listed = list(items)
    return listed[0] if len(listed) == 1 else f"c({', '.join(listed)})"


def _strings(texts: Iterable[str]) -> str:
    return _combined(map(syntax.quoted, texts))


def r_vector(vector: Vector) -> str:
    """An R expression for the values, with their type."""
    values = vector.data.ravel(order="F").tolist()
    if vector.is_coded:
        text = _combined("NA" if k < 0 else syntax.quoted(vector.levels[k]) for k in values)
        return text if vector.kind == "text" else _factor(text, vector.levels, vector.ordered)
    if vector.kind == "logical":
        return _combined("NA" if math.isnan(v) else str(bool(v)).upper() for v in values)
    numbers = _combined(map(r_number, values))
    if vector.seconds:
        kind = "Date" if vector.seconds == DAY else "POSIXct"
        return f'as.{kind}({numbers}, tz = "UTC", origin = "1970-01-01")'
    if vector.span:
        unit = next(name for name, seconds in UNITS.items() if seconds == vector.span)
        return f'as.difftime({numbers}, units = "{unit}")'
    if vector.data.ndim == 1:
        return numbers
    names = f", dimnames = list(NULL, {_strings(vector.columns)})" if vector.columns else ""
    return f"matrix({numbers}, {len(vector.data)}{names})"


def _factor(values: str, levels: Sequence[str], ordered: bool, stored: str = "") -> str:
    """`stored` is how the levels stand in `values`, if not as their labels."""
    labelled = f"{stored}, labels = {_strings(levels)}" if stored else _strings(levels)
    return f"factor({values}, levels = {labelled}, ordered = {str(ordered).upper()})"


def _as_read(column: str, levels: Sequence[str]) -> tuple[str, str]:
    """The column and its levels as `read.csv` changes them: it makes 1 of "01", TRUE of "T"."""
    if all(level in _LOGICAL for level in levels):
        values, stored = f"as.logical({column})", [_LOGICAL[level] for level in levels]
    else:
        values = f"as.numeric(as.character({column}))"
        stored = [r_number(parsed(level)) for level in levels]
    is_unchanged = "NA" in stored or all(map(_SHORT_INTEGER.fullmatch, levels))
    if is_unchanged or len(set(stored)) < len(stored) or _merge_as_numbers(levels):
        return column, ""
    return values, _combined(stored)


def _merge_as_numbers(levels: Sequence[str]) -> bool:
    """Whether the levels are numbers, of which some agree in the 15 digits that R compares."""
    numbers = [parsed(level) for level in levels if level]
    are_numbers = not any(map(math.isnan, numbers))
    return are_numbers and len({f"{number:.15g}" for number in numbers}) < len(numbers)


def _dated_spellings(name: str, part: Scope) -> dict[str, str]:
    """How a CSV file may write each time in a column of levels, and the label of that time."""
    column = part.table.column(name)
    if isinstance(column.dtype, pd.StringDtype):
        return {}
    values = [v for v in column.dropna().unique() if isinstance(v, date | timedelta)]
    # pandas writes a column of times with as many digits as the longest needs.
    together = pd.Series(values).to_csv(index=False, header=False).splitlines()
    texts = [*map(str, values), *together]
    return dict(zip(texts, 2 * [label_of(value) for value in values], strict=True))


def _other_spellings(name: str, levels: Sequence[str], scope: Scope) -> Mapping[str, str]:
    """The level for each text that stands for it once R has read the file."""
    spellings = {_LINE_BREAK.sub("\n", level): level for level in levels}
    for found in scope.gather(partial(_dated_spellings, name)):
        spellings |= found
    known = set(levels)
    return {
        text: level for text, level in spellings.items() if text not in known and level in known
    }


def _missing_in(node: Node, part: Scope) -> int:
    return int(np.count_nonzero(per_row(node, part).missing()))


def _count_missing(node: Node, scope: Scope) -> int:
    return sum(scope.gather(partial(_missing_in, node)))


def may_be_missing(node: Node, scope: Scope) -> bool:
    """Whether a row lacks the value. The rows that a pickle left out may."""
    return bool(scope.trim and not scope.trim.has_all_rows) or _count_missing(node, scope) > 0


def _levels_in(node: Node, part: Scope) -> list[str]:
    return used_levels(per_row(node, part))


def _missing_among(node: Node, levels: Sequence[str], part: Scope) -> int:
    vector = on_levels(per_row(node, part), levels, extend=False)
    return int(np.count_nonzero(vector.missing()))


def _coded(
    name: str, column: str, scope: Scope, stays_text: bool, shown: Set[str] | None
) -> list[str]:
    node = syntax.name(name)
    vector, purpose = per_row(node, scope), f"writing the levels of {name} in R"
    levels: Sequence[str] = vector.levels
    if vector.kind == "text":
        levels = sorted(set[str]().union(*scope.gather(partial(_levels_in, node))), key=sort_key)
    levels = [level for level in levels if shown is None or level in shown]
    values, stored = _as_read(column, levels)
    code = _factor(values, levels, vector.ordered, stored)
    if others := _other_spellings(name, levels, scope):
        labels = [*levels, *others.values()]  # R merges levels that have one label.
        code = _factor(column, labels, vector.ordered, _strings([*levels, *others]))
    lines = [f"{column} <- {code}"]
    if vector.kind == "text" and stays_text:
        is_changed = stored or others or all(map(_SHORT_INTEGER.fullmatch, levels))
        if is_changed:
            scope.require_all_rows(purpose)
        blanks = [f'{column}[{column} %in% ""] <- NA'] if may_be_missing(node, scope) else []
        lines = [f"{column} <- as.character({code})"] if is_changed else blanks
    if len({_LINE_BREAK.sub("\n", level) for level in levels}) < len(levels):
        raise PyglmError(
            f"{name} has levels that differ only in their kind of line break, which R would "
            "merge on reading a file. Rename them, and fit again."
        )
    is_fragile = others or any(_FRAGILE.fullmatch(level) for level in levels)
    if is_fragile or "NA" in levels or "" in levels or _merge_as_numbers(levels):
        scope.require_all_rows(purpose)
        lines.append('# read.csv can lose these levels: give it na.strings = "" and colClasses.')
        missing = sum(scope.gather(partial(_missing_among, node, tuple(levels))))
        lines.append(f"stopifnot(sum(is.na({column})) == {missing})")
    return lines


def _time(column: str, vector: Vector) -> str:
    if vector.seconds == DAY:
        return f'{column} <- as.Date({column}, format = "%Y-%m-%d")'
    form = "%Y-%m-%d %H:%M:%OS"
    if not vector.zone:
        return f'{column} <- as.POSIXct({column}, format = "{form}", tz = "UTC")'
    text = rf'sub(":(..)$", "\\1", {column})'  # R reads +0300, but not +03:00.
    moments = f'as.POSIXct({text}, format = "{form}%z", tz = "UTC")'
    return f'if (!inherits({column}, "POSIXct")) {column} <- {moments}'


def typed_column(
    name: str, frame: str, scope: Scope, *, stays_text: bool, shown: Set[str] | None
) -> list[str]:
    """Statements that give a column its type. They do no harm if it has that type already.

    If only some levels are `shown`, R takes the others as missing.
    """
    column, vector = f"{frame}${syntax.as_name(name)}", per_row(syntax.name(name), scope)
    if vector.is_coded:
        return _coded(name, column, scope, stays_text, shown)
    if vector.span:
        raise PyglmError(
            f"{name} holds time spans, which R cannot read from a file. Convert it to numbers, "
            "as by .dt.total_seconds(), and fit again."
        )
    if vector.seconds:
        return [_time(column, vector)]
    return [f"{column} <- as.logical({column})"] if vector.kind == "logical" else []
