"""What openpyxl's streaming reader does not tell of a sheet: its merged cells and its formulas."""

from typing import IO, NamedTuple
from xml.etree.ElementTree import iterparse

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


class Range(NamedTuple):
    """A rectangle of cells. Rows count from 1, as in Excel, and columns from 0."""

    name: str
    rows: range
    columns: range


class Markup(NamedTuple):
    merged: list[Range]
    uncomputed: list[Range]
    """Formulas without a stored value."""


def read_markup(xml: IO[bytes], awaits_calculation: bool) -> Markup:
    """Some programs store 0 for every formula, and mark the workbook as awaiting calculation."""
    merged, empty, zeros, has_results = [], [], [], False
    for _, element in iterparse(xml):
        if element.tag == f"{_MAIN}mergeCell":
            merged.append(element.attrib["ref"])
        elif element.tag == f"{_MAIN}row":
            for cell in element.iterfind(f"{_MAIN}c[{_MAIN}f]"):
                array = cell.find(f"{_MAIN}f[@t='array']")
                name = cell.get("r") if array is None else array.get("ref")
                stored = cell.findtext(f"{_MAIN}v")
                # Empty text is a result, as of =IF(A1 > 0, A1, "").
                if stored is None or not (stored or cell.get("t") == "str"):
                    empty.append(name)
                elif stored == "0" and awaits_calculation:
                    zeros.append(name)
                else:
                    has_results = True
            element.clear()
    uncomputed = filter(None, empty if has_results else empty + zeros)
    return Markup(list(map(_range, merged)), list(map(_range, uncomputed)))


def _range(name: str) -> Range:
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = range_boundaries(name)
    return Range(name, range(top, bottom + 1), range(left - 1, right))
