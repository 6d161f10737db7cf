"""CSV, TSV and their kin: the separator, the header and the footer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TextIO

import numpy as np
import pandas as pd

from pyglm.cli.reading import footer, grid
from pyglm.cli.reading.body import Body
from pyglm.cli.reading.grid import HEAD_ROWS, Grid
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.numbers import Notation, marks_for, marks_shown
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.text import Record, opened, records, refuse_nul
from pyglm.errors import DataError

_SEPARATORS = (",", ";", "\t", "|")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\n])"?[,;\t ]*\n', re.IGNORECASE)
_BLOCK_CHARACTERS = 2**21
# A cell costs about 60 bytes as a Python string, so fewer rows of a wide file are looked at whole.
_SAMPLE_CHARACTERS = 2**18
_FEWEST_SAMPLE_ROWS = 20


def read_delimited(source: str, needs: Needs, settings: Settings) -> Grid:
    with opened(source, settings.encoding) as stream:
        opening = stream.readline().removeprefix("\ufeff")
        declared = _SEPARATOR_LINE.match(opening)
        skipped = max(settings.skip or 0, bool(declared))
        lines = _sample_lines(islice(stream, skipped - 1, None) if skipped else stream)
        lines, first = lines if skipped else [opening, *lines], skipped + 1
        refuse_nul("".join(lines), first)
        sep = settings.sep or (declared[1] if declared else _separator(lines, needs, settings))
        top = _header_record(_head(lines, first, sep), needs, settings)
        lines = lines[top.next_line - first :]
        lines += _sample_lines(stream) if len(lines) < HEAD_ROWS else []
        return _grid(top, lines, stream, sep, needs, settings)


def _sample_lines(stream: Iterator[str]) -> list[str]:
    lines, size = [], 0
    for line in islice(stream, 2 * HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) >= _FEWEST_SAMPLE_ROWS:
            break
    return lines


def _head(lines: list[str], first: int, sep: str) -> list[Record]:
    return list(islice(records(lines, first, sep), HEAD_ROWS))


def _separator(lines: list[str], needs: Needs, settings: Settings) -> str:
    """The one under which some line is most like the header."""

    def rank(sep: str) -> tuple[int, int]:
        rows = [record.fields for record in _head(lines, 1, sep)] or [[]]
        return grid.header_rank(rows[grid.header_position(rows, needs, settings)], needs)

    start = "".join(lines)[:4096]
    ranks = {sep: rank(sep) for sep in [sep for sep in _SEPARATORS if sep in start] or [","]}
    best = max(ranks, key=ranks.__getitem__)
    return " " if not ranks[best][0] and rank(" ")[0] else best


def _header_record(head: list[Record], needs: Needs, settings: Settings) -> Record:
    if all(record.is_empty for record in head):
        raise DataError("the file is empty" + (" after --skip." if settings.skip else "."))
    rows = [record.fields for record in head]
    position = grid.header_position(rows, needs, settings)
    grid.check_header(rows, position, needs, f"line {head[position].line}")
    return head[position]


def _whole_header(header: list[str], head: list[Record], sep: str, fill: bool) -> list[str]:
    """With blanks for the row names of R's `write.table`, or for separators that end each row."""
    rows = [record.fields for record in head]
    widths = Counter(map(len, rows))
    width = max(widths, key=int if fill else widths.__getitem__, default=0)
    if width <= len(header):
        return header
    is_distinct = len({row[0] for row in rows}) == len(rows)
    is_quoted = head[0].text.startswith('"') and sep != ","
    if not any("".join(row[len(header) :]).strip() for row in rows):
        return header + [""] * (width - len(header))
    return ["", *header] if width == len(header) + 1 and is_quoted and is_distinct else header


def _grid(
    top: Record, block: list[str], stream: TextIO, sep: str, needs: Needs, settings: Settings
) -> Grid:
    line = top.next_line
    head = [record for record in _head(block, line, sep) if not record.is_empty]
    header = _whole_header(needs.respelled(grid.labels(top.fields)), head, sep, settings.fill)
    sample = _cells(head, len(header), settings)
    body = _body(header, sample, sep, needs, settings)
    tail_rows = max(len(head), _FEWEST_SAMPLE_ROWS)
    while block:
        line = body.add(block, line, stream)
        if block := stream.readlines(_BLOCK_CHARACTERS):
            body.convert(body.waiting - tail_rows - (settings.skip_footer or 0))
    body.convert(body.waiting - tail_rows - (settings.skip_footer or 0))
    tail = _cells(body.waiting_records(), len(header), settings)
    locate = "line {}".format
    above = sample[~sample.index.isin(tail.index)]
    whole_rows = footer.without_footer(pd.concat([above, tail]), settings, locate)
    body.convert(len(whole_rows) - len(above))
    shown = marks_shown(sample.to_numpy().ravel().tolist())
    notation = Notation(settings.decimal, frozenset(shown), sep == ",")
    numeric = body.numeric_columns()
    return Grid(header, body.frame(), whole_rows, notation, locate, numeric, body.written())


def _cells(rows: Sequence[Record], width: int, settings: Settings) -> pd.DataFrame:
    """Every column of a few rows, as text."""
    cells, missing = np.full((len(rows), width), np.nan, object), set(settings.missing)
    for row, record in zip(cells, rows, strict=True):
        fields = map(str.strip, record.fields[:width])
        row[: len(record.fields)] = [np.nan if field in missing else field for field in fields]
    return pd.DataFrame(cells, [record.line for record in rows], dtype=object)


def _body(
    header: list[str], sample: pd.DataFrame, sep: str, needs: Needs, settings: Settings
) -> Body:
    """An empty body for the columns in use. Their first rows tell which are plain numbers."""
    roles = needs.roles(header)
    wanted, decimals, integers = [], set(), set()
    for number, name in enumerate(header):
        if name in roles or (needs.has_dot and number and not name):
            wanted.append(number)
        if roles.get(name) in ("any", "number") and (cells := set(sample[number].dropna())):
            # pandas may read a column that shows a decimal point, which settles any 1.234.
            if marks_shown(cells) == {"."} and all(map(marks_for, cells)):
                decimals |= {number} if settings.decimal != "," else set()
            elif all(cell.lstrip("-").isdigit() for cell in cells) and not settings.date_format:
                integers.add(number)
    return Body(header, sep, settings, wanted, decimals, integers, needs.keeps_all)
