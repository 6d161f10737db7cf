"""From the rows of a text file or a sheet to the table in them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyglm.cli.reading.cells import Cell, Cells
from pyglm.cli.reading.columns import typed
from pyglm.cli.reading.needs import Needs, tidy
from pyglm.cli.reading.numbers import Notation, marks_for
from pyglm.cli.reading.settings import Settings
from pyglm.design.vectors import label_of
from pyglm.errors import DataError, warn

HEAD_ROWS = 200
"""How many rows are searched for the header, and for a sign of the decimal mark."""

_TOTAL = re.compile(
    r"((grand |sub)?total[se]?( \S+)?|sum|summe|somme|suma|gesamt|totaal|mean|average|overall) ?:?",
    re.IGNORECASE,
)
_FOOTER_ROWS = 5


@dataclass(frozen=True)
class Data:
    """A frame to fit or predict, and how messages name its row at a position."""

    frame: Any
    place: Callable[[int], str] | None = None


@dataclass(frozen=True)
class Grid:
    """The header and the rows below it that are not empty, with numbered columns."""

    header: Sequence[str]
    body: pd.DataFrame
    notation: Notation
    locate: Callable[[int], str]
    """The line or row of the file, from a label of the body's index."""

    def place(self, position: int) -> str:
        return self.locate(self.body.index[position])


def labels(row: Sequence[Cell]) -> list[str]:
    return [tidy(label_of(cell)) for cell in row]


def header_rank(row: Sequence[Cell], needs: Needs) -> tuple[int, int]:
    """A header has more of the model's names than a title has, and more words than data has."""
    cells = labels(row)
    found = needs.count_in(cells)
    return found, sum(bool(cell) and not marks_for(cell) for cell in cells)


def header_position(head: Sequence[Sequence[Cell]], needs: Needs, settings: Settings) -> int:
    if settings.skip is not None:
        return next((i for i, row in enumerate(head) if any(labels(row))), 0)
    found = [needs.count_in(labels(row)) for row in head]
    most = max(found, default=0)
    best = [position for position, count in enumerate(found) if count == most]
    return max(best, key=lambda position: header_rank(head[position], needs), default=0)


def check_header(head: Sequence[Sequence[Cell]], position: int, needs: Needs, where: str) -> None:
    """Refuse a table without a header, or with data above it."""
    header = labels(head[position])
    if needs.expects_names and not needs.count_in(header) and _is_implausible(header):
        raise DataError(
            f"{where} does not look like a header, and none of the formula's names was found. "
            "The columns need names: give --skip if they stand lower, or --sep."
        )
    width = sum(map(bool, header))
    for row in head[:position]:
        cells = list(filter(None, labels(row)))
        if len(cells) >= max(width, 3) and any(map(marks_for, cells)):
            raise DataError(
                f"the header is in {where}, with what looks like data above it. Move the header "
                "to the top, or leave out what is above it with --skip."
            )


def _is_implausible(header: Sequence[str]) -> bool:
    """It has numbers, or is one long name, as a line is under the wrong separator."""
    is_unsplit = len(header) == 1 and re.search(r"[^\w.]", header[0])
    return bool(is_unsplit) or any(map(marks_for, header))


def table_of(grid: Grid, needs: Needs, settings: Settings) -> Data:
    """The used columns in their types. The others keep only their names, for suggestions."""
    roles, body = needs.roles(grid.header), grid.body
    if body.empty:
        raise DataError("there are no rows below the header.")
    _refuse_second_header(grid)
    columns = {}
    for number, name in enumerate(grid.header):
        column = body[number]
        if name not in roles:
            columns[number] = np.broadcast_to(np.nan, len(body))
        elif column.dtype == float and roles[name] != "text":
            columns[number] = column.to_numpy()
        else:
            cells = Cells(name, column, settings.missing, grid.place)
            columns[number] = typed(cells, roles[name], grid.notation, settings.date_format)
    frame = pd.DataFrame(columns, copy=False).set_axis(list(grid.header), axis="columns")
    if settings.skip_footer is None:
        _refuse_sums(frame.select_dtypes(float), grid)
    if needs.has_dot:
        _mention_unnamed(grid)
    return Data(frame.loc[:, frame.columns != ""], grid.place)


def _refuse_second_header(grid: Grid) -> None:
    """Files joined end to end repeat their header, which would pass for a row of levels."""
    rows = grid.body
    named = [(number, name) for number, name in enumerate(grid.header) if name]
    for number, name in named:
        if pd.api.types.is_numeric_dtype(rows[number]):
            return
        rows = rows[rows[number].isin([name, name.lower(), name.upper(), name.title()])]
    if len(named) > 1 and len(rows):
        raise DataError(f"{grid.locate(rows.index[0])} repeats the header. Delete it.")


def _mention_unnamed(grid: Grid) -> None:
    """An unnamed first column holds row names, as R and pandas write them."""
    for number, name in enumerate(grid.header):
        if number and not name and grid.body[number].notna().any():
            warn(f"column {number + 1} has no name, so the '.' of the formula leaves it out.")


def without_notes(body: pd.DataFrame, locate: Callable[[int], str]) -> pd.DataFrame:
    """The rows above any notes: lines of prose at the end, alone in their rows."""
    end = len(body)
    while end and body.shape[1] > 1 and _is_note(body, end - 1):
        end -= 1
    if end < len(body):
        warn(
            f"what stands from {locate(body.index[end])} on is taken for a note and left out. "
            "If it is data, give --skip-footer 0."
        )
    _refuse_total_labels(body.iloc[:end], locate)
    return body.iloc[:end]


def _is_note(body: pd.DataFrame, position: int) -> bool:
    cells = body.iloc[position].dropna()
    if len(cells) != 1 or not isinstance(text := cells.iloc[0], str):
        return False
    is_prose = re.search(r"[^\W\d]\W*[ :]|^[#*`]", text.strip()) is not None
    return is_prose and _stands_once(body[cells.index[0]], text)


def _stands_once(column: "pd.Series[Any]", text: str) -> bool:
    return bool((column == text).sum() == 1)


def _footer_error(what: str, place: str, rows: int) -> DataError:
    return DataError(
        f"{place} looks like a total: {what}. Leave it out with --skip-footer {rows} "
        "(more if notes follow it), or if it is data give --skip-footer 0."
    )


def _refuse_total_labels(body: pd.DataFrame, locate: Callable[[int], str]) -> None:
    for position in range(max(len(body) - _FOOTER_ROWS, 1), len(body)):
        for number, cell in body.iloc[position].items():
            is_label = isinstance(cell, str) and _TOTAL.fullmatch(tidy(cell))
            if is_label and _stands_once(body[number], cell):
                place = locate(body.index[position])
                raise _footer_error(f"it says {cell!r}", place, len(body) - position)


def _refuse_sums(numbers: pd.DataFrame, grid: Grid) -> None:
    for name, column in numbers.items():
        values = column.to_numpy()
        above = values[:-1][np.isfinite(values[:-1]) & (values[:-1] != 0)]
        # With fewer terms, or with terms of both signs, a last value may match by chance.
        is_telling = len(above) >= 5 and above.min() > 0
        if is_telling and np.isclose(values[-1], above.sum(), rtol=1e-4, atol=0):
            raise _footer_error(f"its {name} is the sum of the rows above", grid.place(-1), 1)
