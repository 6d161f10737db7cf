"""Excel workbooks, through openpyxl: pandas would turn an error cell into a missing value."""

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd

from pyglm.cli.extras import require
from pyglm.cli.reading import grid
from pyglm.cli.reading.cells import Cell
from pyglm.cli.reading.grid import HEAD_ROWS, Grid
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.numbers import Notation, marks_shown
from pyglm.cli.reading.settings import Settings
from pyglm.design.vectors import label_of
from pyglm.errors import DataError, listing, one_of


def read_workbook(path: Path, needs: Needs, settings: Settings) -> Grid:
    require("openpyxl", "excel", "reading Excel files")
    import openpyxl

    try:
        # openpyxl warns of styles and extensions that it skips, which are no concern of a fit.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet = _sheet({sheet.title: sheet for sheet in book.worksheets}, needs, settings)
            rows = list(_rows(sheet, settings))
    except (BadZipFile, KeyError, ParseError):
        raise DataError("the file is not an Excel workbook. Save it again as .xlsx.") from None
    return _grid(rows, needs, settings)


def _cell(value: object) -> Cell:
    """A number stays one. Logicals and dates become the text that a CSV file would have."""
    if type(value) in (int, float):
        return float(value)  # type: ignore[arg-type]
    return "" if value is None else label_of(value).strip()


def _rows(sheet: Any, settings: Settings) -> Iterator[list[Cell]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for row in islice(sheet.iter_rows(values_only=True), settings.skip, None):
        yield list(map(_cell, row))


def _sheet(sheets: dict[str, Any], needs: Needs, settings: Settings) -> Any:
    """The sheet that was asked for, or else the one that has the model's columns."""
    if settings.sheet is not None:
        numbered = {str(number): sheet for number, sheet in enumerate(sheets.values(), 1)}
        if settings.sheet in numbered and settings.sheet not in sheets:
            return numbered[settings.sheet]
        return sheets[one_of("--sheet", settings.sheet, sheets)]

    def found_in(sheet: Any) -> int:
        head = islice(_rows(sheet, settings), HEAD_ROWS)
        return max((needs.count_in(grid.labels(row)) for row in head), default=-1)

    found = {title: found_in(sheet) for title, sheet in sheets.items()}
    best = [title for title, count in found.items() if count == max(found.values())]
    if len(best) > 1 and found[best[0]] > 0:
        raise DataError(
            f"the sheets {listing(list(map(repr, best)))} all have the model's columns. "
            "Choose one with --sheet."
        )
    return sheets[best[0]]


def _grid(rows: list[list[Cell]], needs: Needs, settings: Settings) -> Grid:
    head, first = rows[:HEAD_ROWS], (settings.skip or 0) + 1
    if not any(any(grid.labels(row)) for row in head):
        raise DataError("the sheet is empty.")
    position = grid.header_position(head, needs, settings)
    grid.check_header(head, position, needs, f"row {first + position}")
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    table = pd.DataFrame(padded, range(first, first + len(rows)), dtype=object).iloc[position + 1 :]
    body = table.mask(table == "").dropna(how="all")
    header = needs.respelled(grid.labels(padded[position]))
    locate = "row {}".format
    if settings.skip_footer is None:
        body = grid.without_notes(body, locate)
    body = body.iloc[: max(len(body) - (settings.skip_footer or 0), 0)]
    shown = marks_shown(cell for row in head[position + 1 :] for cell in row)
    return Grid(header, body, Notation(settings.decimal, frozenset(shown)), locate)
