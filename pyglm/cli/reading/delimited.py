"""CSV, TSV and their kin. pandas reads the values; `csv` knows the lines and their fields."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.cli.reading import grid
from pyglm.cli.reading.grid import HEAD_ROWS, Grid
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.numbers import Notation, marks_shown
from pyglm.cli.reading.settings import Settings
from pyglm.errors import DataError

_SEPARATORS = (",", ";", "\t", "|")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\n])"?[,;\t ]*\n', re.IGNORECASE)
_ENCODING_ADVICE = "Give its encoding, as in --encoding cp1252 (Windows) or --encoding utf-16."
# Since 3.1 pandas reads every digit by default, and objects to being asked.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__[:4] == "3.0." else {}


class _Record(NamedTuple):
    line: int
    fields: list[str]

    @property
    def is_empty(self) -> bool:
        return not "".join(self.fields).strip()


class _Shape(NamedTuple):
    line: int
    width: int
    """0 for an empty row."""


class _Lines:
    """Some text from a given line on."""

    def __init__(self, content: bytes, first: int, sep: str) -> None:
        self.content, self.first, self.sep = content, first, sep

    def after(self, count: int, sep: str | None = None) -> "_Lines":
        content = b"".join(self.content.split(b"\n", count)[count:])
        if sep == " ":
            content = re.sub(rb"(?m)(?<! ) +$", b"", content)
        return _Lines(content, self.first + count, sep or self.sep)

    def records(self) -> Iterator[_Record]:
        lines = io.TextIOWrapper(io.BytesIO(self.content), "utf-8")
        reader, line = csv.reader(lines, delimiter=self.sep, skipinitialspace=True), self.first
        try:
            for fields in reader:
                yield _Record(line, fields)
                line = self.first + reader.line_num
        except csv.Error:
            raise _open_quote(line) from None

    @cached_property
    def head(self) -> list[_Record]:
        return list(islice(self.records(), HEAD_ROWS))

    @cached_property
    def shapes(self) -> list[_Shape]:
        """A second pass, which only a doubtful row or a message calls for."""
        shapes = []
        for record in self.records():
            self._refuse_swallowed_rows(record)
            shapes.append(_Shape(record.line, 0 if record.is_empty else len(record.fields)))
        return shapes

    def _refuse_swallowed_rows(self, record: _Record) -> None:
        """A cell may hold line breaks, but not lines that each look like a row."""
        joined = self.sep.join(record.fields)
        if "\n" in joined:
            usual = Counter(len(other.fields) for other in self.head).most_common(1)[0][0]
            counts = [line.count(self.sep) + 1 for line in joined.split("\n") if line]
            if usual > 1 and min(counts, default=0) >= usual:
                raise _open_quote(record.line)


def _open_quote(line: int) -> DataError:
    return DataError(f"a quote opens in line {line} and is not closed there. Close or remove it.")


def _decoded(raw: bytes, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(raw), encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        raise DataError(f"the file is not {encoding} text. {_ENCODING_ADVICE}") from None


def _refuse_nul(text: str) -> None:
    """pandas would silently end the cell there."""
    if (found := text.find("\0")) >= 0:
        line = text.count("\n", 0, found) + 1
        raise DataError(
            f"line {line} has the control character NUL. Remove it, unless the file is in another "
            f"encoding. {_ENCODING_ADVICE}"
        )


def _separated(text: str, needs: Needs, settings: Settings) -> _Lines:
    """The lines, with the separator under which one of them is most like the header."""
    declared = _SEPARATOR_LINE.match(text)
    lines = _Lines(text.encode(), 1, ",").after(max(settings.skip or 0, bool(declared)))
    if sep := settings.sep or (declared and declared[1]):
        return lines.after(0, sep)

    def rank(candidate: _Lines) -> tuple[int, int]:
        rows = [record.fields for record in candidate.head] or [[]]
        return grid.header_rank(rows[grid.header_position(rows, needs, settings)], needs)

    start = lines.content[:4096]
    present = [sep for sep in _SEPARATORS if sep.encode() in start] or [","]
    candidates = [lines.after(0, sep) for sep in present]
    best = candidates[0] if len(candidates) == 1 else max(candidates, key=rank)
    return lines.after(0, " ") if not rank(best)[0] and rank(lines.after(0, " "))[0] else best


def read_delimited(raw: bytes, needs: Needs, settings: Settings) -> Grid:
    text = _decoded(raw, settings.encoding)
    _refuse_nul(text)
    lines = _separated(text, needs, settings)
    rows = [record.fields for record in lines.head]
    if all(record.is_empty for record in lines.head):
        raise DataError("the file is empty" + (" after --skip." if settings.skip else "."))
    position = grid.header_position(rows, needs, settings)
    top = lines.head[position]
    grid.check_header(rows, position, needs, f"line {top.line}")
    below = lines.after(top.line - lines.first + 1 + "".join(top.fields).count("\n"))
    below.content = below.content.rstrip(b"\n")
    header = _whole_header(needs.respelled(grid.labels(top.fields)), below, settings.fill)
    shown = [marks_shown(column) for column in _sample(below, len(header))]
    # pandas may read a column itself once it shows a decimal point, which settles any 1.234.
    plain = [marks == {"."} and settings.decimal != "," for marks in shown]
    roles = needs.roles(header)
    as_text = [
        number
        for number, name in enumerate(header)
        if name in roles and not (plain[number] and roles[name] in ("any", "number"))
    ]

    def locate(label: int) -> str:
        return f"line {below.shapes[label].line}"

    body = _rows(below, header, as_text, settings)
    if settings.skip_footer is None:
        body = grid.without_notes(body, locate)
    if not settings.fill:
        _refuse_short_rows(body, below, header)
    notation = Notation(settings.decimal, frozenset().union(*shown), lines.sep == ",")
    return Grid(header, body, notation, locate)


def _sample(below: _Lines, width: int) -> list[list[str]]:
    rows = [record.fields for record in below.head]
    return [[row[j].strip() for row in rows if j < len(row)] for j in range(width)]


def _whole_header(header: list[str], below: _Lines, fill: bool) -> list[str]:
    """With blanks for the row names of R's `write.table`, or for separators that end each row."""
    records = below.records() if fill else (r for r in below.head if not r.is_empty)
    rows = [record.fields for record in records if record.fields]
    widths = Counter(map(len, rows))
    width = max(widths, key=int if fill else widths.__getitem__, default=0)
    if width <= len(header):
        return header
    is_distinct = len({row[0] for row in rows}) == len(rows)
    is_quoted = below.content.startswith(b'"') and below.sep != ","
    if not any("".join(row[len(header) :]).strip() for row in rows):
        return header + [""] * (width - len(header))
    return ["", *header] if width == len(header) + 1 and is_quoted and is_distinct else header


def _rows(
    below: _Lines, header: Sequence[str], as_text: Sequence[int], settings: Settings
) -> pd.DataFrame:
    """The rows that are not empty, each under its number among the records."""
    width, count = len(header), None
    if settings.skip_footer:
        filled = [number for number, shape in enumerate(below.shapes) if shape.width]
        count = max(filled[: -settings.skip_footer], default=-1) + 1
    if count == 0 or not below.content:
        return pd.DataFrame(columns=range(width))
    # pandas would take the extra fields of a long first row for an index.
    if len(below.head[0].fields) > width:
        raise _long_row(below, width)
    try:
        body: pd.DataFrame = pd.read_csv(
            io.BytesIO(below.content),
            sep=below.sep,
            header=None,
            names=range(width),
            nrows=count,
            dtype=dict.fromkeys(as_text, object),
            keep_default_na=False,
            na_values=settings.missing,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
    except pd.errors.ParserError:
        raise _long_row(below, width) from None
    is_multiline = len(body) != below.content.count(b"\n") + 1
    if is_multiline or body[_last_named(header)].isna().any():
        body = body[[shape.width > 0 for shape in below.shapes[: len(body)]]]
    return body


def _last_named(header: Sequence[str]) -> int:
    return max((number for number, name in enumerate(header) if name), default=0)


def _long_row(below: _Lines, width: int) -> DataError:
    record = next((r for r in below.records() if len(r.fields) > width), None)
    if record is None:
        return _open_quote(below.shapes[-1].line)
    ends_empty = not "".join(record.fields[width:]).strip()
    harmless = "If the extra separators mean nothing, give --fill. " if ends_empty else ""
    return DataError(
        f"line {record.line} has {len(record.fields)} fields but the header has {width}. {harmless}"
        f"Put quotes around a value that holds {below.sep!r}, name every column, or give the "
        "separator with --sep. For notes, give --skip or --skip-footer."
    )


def _refuse_short_rows(body: pd.DataFrame, below: _Lines, header: Sequence[str]) -> None:
    last = _last_named(header)
    for label in np.asarray(body.index[body[last].isna()]).tolist():
        line, width = below.shapes[label]
        if width <= last:
            raise DataError(
                f"line {line} has {width} field(s) but the header has {last + 1}. If only its "
                "last cells are left off, give --fill. For notes at the end, give --skip-footer."
            )
