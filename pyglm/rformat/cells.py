"""A frame as columns of text, for tables that go into a document."""

from collections.abc import Hashable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.rformat.numbers import format_floats, format_number, format_p_values

_DIGITS = 4
_MOST_DECIMALS = 6
_LARGEST_FIXED = 1e15


class Column(NamedTuple):
    """A heading, the cells below it, and whether they are numbers.

    >>> Column("Df", ["1", "2"], numeric=True).heading
    'Df'
    """

    heading: str
    cells: list[str]
    numeric: bool


def text_columns(frame: pd.DataFrame) -> list[Column]:
    """The index, unless it only counts the rows from 0, and then each column.

    >>> text_columns(pd.DataFrame({"p_value": [0.04321, 1e-30]}))
    [Column(heading='p_value', cells=['0.0432', '<2e-16'], numeric=True)]
    """
    columns = [_column(name, values) for name, values in frame.items()]
    index = frame.index
    counts_rows = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    if columns and counts_rows and index.name is None:
        return columns
    labels = [
        Column(_text(name), list(map(_text, index.get_level_values(level))), numeric=False)
        for level, name in enumerate(index.names)
    ]
    return labels + columns


def _column(name: Hashable, values: "pd.Series[Any]") -> Column:
    parts = name if isinstance(name, tuple) else (name,)
    heading = " ".join(filter(None, map(_text, parts)))
    if pd.api.types.is_integer_dtype(values):
        return Column(heading, list(map(_text, values.astype(object))), numeric=True)
    if not pd.api.types.is_float_dtype(values):
        return Column(heading, list(map(_mixed_cell, values)), numeric=False)
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    if any(str(part).startswith("Pr(") or part == "p_value" for part in parts):
        cells = [format_p_values([p], _DIGITS - 1)[0] for p in numbers]
    else:
        cells = _number_cells(numbers)
    return Column(heading, ["" if c.endswith("NA") else c.strip() for c in cells], numeric=True)


def _number_cells(numbers: Floats) -> list[str]:
    """Common decimals where they suit the whole column; otherwise each number its own."""
    sizes = np.abs(numbers[np.isfinite(numbers)])
    if sizes.max(initial=0) < _LARGEST_FIXED and np.all(sizes % 1 == 0):
        return [f"{v + 0.0:.0f}" if np.isfinite(v) else format_number(v) for v in numbers]
    # Two decimals at least, since deviances and AICs are read for their differences.
    common = format_floats(numbers.tolist(), _DIGITS, nsmall=2)
    if all("e" not in cell and len(cell.partition(".")[2]) <= _MOST_DECIMALS for cell in common):
        return common
    return [format_number(v, _DIGITS) for v in numbers]


def _mixed_cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, int | np.integer):
        return "" if value != value else format_number(float(value))
    return _text(value)


def _text(value: Any) -> str:
    return "" if pd.isna(value) is True else str(value)
