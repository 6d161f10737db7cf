"""From the rows of a text file or a sheet to the table in them."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyglm.cli.reading import footer
from pyglm.cli.reading.cells import Cell, Cells
from pyglm.cli.reading.columns import typed
from pyglm.cli.reading.needs import Needs, tidy
from pyglm.cli.reading.numbers import Notation, marks_for
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.stored import with_blanks
from pyglm.errors import DataError, warn
from pyglm.frames.vectors import label_of

HEAD_ROWS = 200
"""How many rows are searched for the header, and for a sign of the decimal mark."""


@dataclass(frozen=True)
class Data:
    """A frame to fit or predict, and how messages name its row at a position."""

    frame: Any
    place: Callable[[int], str] | None = None
    written: pd.DataFrame | None = None
    """Every column as the file has it, if that was asked for and `frame` has less."""


@dataclass(frozen=True)
class Grid:
    """The header and the rows below it that are not empty, with numbered columns."""

    header: Sequence[str]
    body: pd.DataFrame
    """At least the columns in use."""
    whole_rows: pd.DataFrame
    """Every column, of at least the first and the last rows."""
    notation: Notation
    locate: Callable[[int], str]
    """The line or row of the file, from a label of the body's index."""
    numeric: Collection[int] = ()
    """Columns with rows that have lost their spelling as numbers, so they cannot be levels."""
    written: pd.DataFrame | None = None
    """Every column of the body as text, if that was asked for."""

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
    if not len(body):
        raise DataError("there are no rows below the header.")
    columns = {}
    for number, name in enumerate(grid.header):
        if name not in roles:
            continue
        column, role = body[number], "number" if number in grid.numeric else roles[name]
        if column.dtype == float and role != "text":
            columns[number] = column.to_numpy()
        else:
            cells = Cells(name, column, settings.missing, grid.place)
            columns[number] = typed(cells, role, grid.notation, settings.date_format)
    frame = pd.DataFrame(columns, pd.RangeIndex(len(body)), copy=False)
    frame.columns = pd.Index([grid.header[number] for number in columns])
    if settings.skip_footer is None:
        footer.refuse_sums(frame, grid.whole_rows, grid.place(-1))
    if needs.has_dot:
        _mention_unnamed(grid)
    unused = [name for name in grid.header if name and name not in roles]
    return Data(with_blanks(frame, unused), grid.place, _written(grid))


def _written(grid: Grid) -> pd.DataFrame | None:
    """Without the columns that have neither a name nor a value."""
    if (cells := grid.written) is None:
        return None
    kept = [n for n, name in enumerate(grid.header) if name or any(cells[n].dropna())]
    return (
        cells[kept].set_axis([grid.header[n] for n in kept], axis="columns").reset_index(drop=True)
    )


def rows_like_header(rows: pd.DataFrame, header: Sequence[str]) -> list[int]:
    """The positions of the rows whose cells spell their columns' names."""
    positions = np.arange(len(rows))
    for number in map(int, rows.columns):
        if len(positions) and (name := header[number]):
            spellings = [name, name.lower(), name.upper(), name.title()]
            if rows[number].dtype == float:
                return []
            positions = positions[rows[number].iloc[positions].isin(spellings)]
    return positions.tolist()


def refuse_second_header(row: Sequence[Cell], header: Sequence[str], where: str) -> None:
    """Files joined end to end repeat their header, which would pass for a row of levels."""
    pairs = zip(labels(row), header, strict=False)
    matches = [cell.casefold() == name.casefold() for cell, name in pairs if name]
    if len(matches) > 1 and all(matches):
        raise DataError(f"{where} repeats the header. Delete it.")


def _mention_unnamed(grid: Grid) -> None:
    """An unnamed first column holds row names, as R and pandas write them."""
    for number, name in enumerate(grid.header):
        if number and not name and grid.body[number].notna().any():
            warn(f"column {number + 1} has no name, so the '.' of the formula leaves it out.")
