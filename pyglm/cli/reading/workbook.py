"""Excel workbooks, through openpyxl: pandas would turn an error cell into a missing value."""

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pandas as pd

from pyglm.cli.extras import require
from pyglm.cli.reading import footer, grid
from pyglm.cli.reading.cells import Cell
from pyglm.cli.reading.grid import HEAD_ROWS, Grid
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.numbers import Notation, marks_shown
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.sheet_markup import Markup, Range, read_markup
from pyglm.errors import DataError, listing, one_of, warn
from pyglm.frames.vectors import label_of


def read_workbook(path: Path, needs: Needs, settings: Settings) -> Grid:
    require("openpyxl", "excel", "reading Excel files")
    import openpyxl

    try:
        # openpyxl warns of styles and extensions that it skips, which are no concern of a fit.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet = _sheet({sheet.title: sheet for sheet in book.worksheets}, needs, settings)
            rows = list(_rows(sheet))
            awaits_calculation = _awaits_calculation(ZipFile(file))
            with sheet._get_source() as xml:
                markup = read_markup(xml, awaits_calculation)
    except (BadZipFile, KeyError, ParseError):
        raise DataError("the file is not an Excel workbook. Save it again as .xlsx.") from None
    return _grid(rows, markup, needs, settings)


def _awaits_calculation(archive: ZipFile) -> bool:
    """openpyxl says so of every workbook that does not deny it."""
    parts = (archive.read(name) for name in archive.namelist() if name.endswith("/workbook.xml"))
    return any(b'fullCalcOnLoad="1"' in part for part in parts)


def _cell(value: object) -> Cell:
    """A number stays one. Logicals, dates and long IDs become the text of a CSV file."""
    if type(value) is float or (type(value) is int and abs(value) < 2**53):
        return float(value)
    return "" if value is None else label_of(value).strip()


def _rows(sheet: Any) -> Iterator[list[Cell]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for row in sheet.iter_rows(values_only=True):
        yield list(map(_cell, row))


def _sheet(sheets: dict[str, Any], needs: Needs, settings: Settings) -> Any:
    """The sheet that was asked for, or else the one that has the model's columns."""
    if settings.sheet is not None:
        numbered = {str(number): sheet for number, sheet in enumerate(sheets.values(), 1)}
        if settings.sheet in numbered and settings.sheet not in sheets:
            return numbered[settings.sheet]
        return sheets[one_of("--sheet", settings.sheet, sheets)]

    def found_in(sheet: Any) -> int:
        head = islice(islice(_rows(sheet), settings.skip, None), HEAD_ROWS)
        return max((needs.count_in(grid.labels(row)) for row in head), default=-1)

    found = {title: found_in(sheet) for title, sheet in sheets.items()}
    best = [title for title, count in found.items() if count == max(found.values())]
    if len(best) > 1 and found[best[0]] > 0:
        raise DataError(
            f"the sheets {listing(list(map(repr, best)))} all have the model's columns. "
            "Choose one with --sheet."
        )
    return sheets[best[0]]


def _grid(rows: list[list[Cell]], markup: Markup, needs: Needs, settings: Settings) -> Grid:
    width, skip = max(map(len, rows), default=0), settings.skip or 0
    rows = [row + [""] * (width - len(row)) for row in rows]
    _fill_down(rows, markup.merged)
    head = rows[skip : skip + HEAD_ROWS]
    if not any(any(grid.labels(row)) for row in head):
        raise DataError("the sheet is empty.")
    position = grid.header_position(head, needs, settings)
    top = skip + position + 1
    header = needs.respelled(grid.labels(head[position]))
    if needs.has_dot or not needs.are_all_in(header):
        _refuse_uncomputed([cells for cells in markup.uncomputed if top in cells.rows])
    grid.check_header(head, position, needs, f"row {top}")
    roles = needs.roles(header)
    used = {number for number, name in enumerate(header) if name in roles}
    uncomputed = [cells for cells in markup.uncomputed if used.intersection(cells.columns)]
    # Names that are merged downwards make the header as tall as they are.
    below = max((cells.rows.stop for cells in markup.merged if top in cells.rows), default=top + 1)
    table = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object).loc[below:]
    is_filled = table != ""
    has_formula = table.index.isin([row for cells in uncomputed for row in cells.rows])
    locate = "row {}".format
    body = table.where(is_filled)[is_filled.any(axis="columns") | has_formula]
    body = footer.without_footer(body, settings, locate)
    kept = set(body.index)
    _refuse_uncomputed([cells for cells in uncomputed if not kept.isdisjoint(cells.rows)])
    merged = [cells for cells in markup.merged if cells.rows[0] in kept]
    _check_merged(merged, rows, {number: header[number] for number in used}, settings)
    for row in grid.rows_like_header(body, header):
        grid.refuse_second_header(body.iloc[row].tolist(), header, locate(body.index[row]))
    shown = marks_shown(cell for row in head[position + 1 :] for cell in row)
    notation = Notation(settings.decimal, frozenset(shown))
    written = body.map(_spelled, na_action="ignore").astype(object) if needs.keeps_all else None
    return Grid(header, body, body, notation, locate, written=written)


def _spelled(cell: Cell) -> str:
    """A number keeps every digit."""
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def _first_value(cells: Range, rows: list[list[Cell]]) -> Cell:
    """Only the first of some merged cells stores their value."""
    row, column = cells.rows[0] - 1, cells.columns[0]
    return rows[row][column] if row < len(rows) and column < len(rows[row]) else ""


def _fill_down(rows: list[list[Cell]], merged: list[Range]) -> None:
    """A merged cell holds for each row beside it. A row with no value of its own stays empty."""
    for cells in merged:
        if (value := _first_value(cells, rows)) != "":
            for row in rows[cells.rows[0] : cells.rows[-1]]:
                if any(cell != "" for cell in row):
                    row[cells.columns[0]] = value


def _check_merged(
    merged: list[Range], rows: list[list[Cell]], used: dict[int, str], settings: Settings
) -> None:
    repeated: dict[str, str] = {}
    for cells in merged:
        if (value := _first_value(cells, rows)) in settings.missing:
            continue
        if covered := [used[column] for column in cells.columns[1:] if column in used]:
            raise DataError(
                f"the cells {cells.name} are merged across columns, so {covered[0]} has no value "
                "of its own there. Unmerge them, and fill in or empty each."
            )
        if len(cells.rows) > 1 and cells.columns[0] in used and not isinstance(value, str):
            repeated.setdefault(used[cells.columns[0]], cells.name)
    for name, place in repeated.items():
        warn(f"{name} has merged cells, as in {place}. Their number counts for each of their rows.")


def _refuse_uncomputed(formulas: list[Range]) -> None:
    if formulas:
        raise DataError(
            f"the formula in {formulas[0].name} has no stored value. Open the workbook in a "
            "spreadsheet program, recalculate it and save it."
        )
