"""A frame as columns of text, for tables that go into a document."""

import sys
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import PyglmError
from pyglm.rformat.numbers import format_floats, format_number, format_p_values

SMALL = 1e-4
"""Numbers below this size are written with an exponent."""
_DIGITS = 4
_LEADING_ZEROS = 2
_LARGEST_FIXED = 1e15


class Column(NamedTuple):
    """A heading, the cells below it, and whether they are numbers."""

    heading: str
    cells: list[str]
    numeric: bool


def check_digits(digits: int | None) -> int | None:
    """`digits` if it is None or a number of significant digits that a float can hold."""
    if digits is None:
        return None
    if isinstance(digits, bool) or not isinstance(digits, Integral) or not 1 <= digits <= 17:
        raise PyglmError(f"digits must be a whole number from 1 to 17, not {digits!r:.60}.")
    return int(digits)


def is_p_value(name: Hashable) -> bool:
    """Whether a column of this name holds p-values."""
    parts = name if isinstance(name, tuple) else (name,)
    return any(str(part).startswith("Pr(") or str(part).endswith("p_value") for part in parts)


def text_columns(frame: pd.DataFrame, digits: int | None = None) -> list[Column]:
    """The index, unless it only counts the rows from 0, and then each column."""
    # Where a `Frame` has been rounded, a p-value of 0 is only known to be below the last place.
    least_p = max(vars(frame).get("_rounded_to", 0.0), sys.float_info.epsilon)
    columns = [_column(name, values, digits, least_p) for name, values in frame.items()]
    index = frame.index
    counts_rows = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    if columns and counts_rows and index.name is None:
        return columns
    labels = [
        Column(_text(name), list(map(_text, index.get_level_values(level))), numeric=False)
        for level, name in enumerate(index.names)
    ]
    return labels + columns


def _column(name: Hashable, values: "pd.Series[Any]", digits: int | None, least_p: float) -> Column:
    parts = name if isinstance(name, tuple) else (name,)
    heading = " ".join(filter(None, map(_text, parts)))
    if pd.api.types.is_integer_dtype(values):
        return Column(heading, list(map(_text, values.astype(object))), numeric=True)
    if not pd.api.types.is_float_dtype(values):
        return Column(heading, [_mixed_cell(value, digits) for value in values], numeric=False)
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    if is_p_value(name):
        cells = [format_p_values([p], digits or _DIGITS - 1, least_p)[0] for p in numbers]
    else:
        cells = _number_cells(numbers, digits)
    return Column(heading, ["" if c.endswith("NA") else c.strip() for c in cells], numeric=True)


def _number_cells(numbers: Floats, digits: int | None) -> list[str]:
    """Common decimals where they suit the whole column; otherwise each number its own."""
    sizes = np.abs(numbers[np.isfinite(numbers)])
    if sizes.max(initial=0) < _LARGEST_FIXED and np.all(sizes % 1 == 0):
        return [f"{v + 0.0:.0f}" if np.isfinite(v) else format_number(v) for v in numbers]
    # By default two decimals at least, since deviances and AICs are read for their differences.
    digits, fewest_decimals = (digits, 0) if digits else (_DIGITS, 2)
    common = format_floats(numbers.tolist(), digits, nsmall=fewest_decimals)
    if not np.any((sizes > 0) & (sizes < SMALL)) and all(
        "e" not in cell and len(cell.partition(".")[2]) <= digits + _LEADING_ZEROS
        for cell in common
    ):
        return common
    return [format_number(v, digits) for v in numbers]


def _mixed_cell(value: object, digits: int | None) -> str:
    if isinstance(value, Real) and not isinstance(value, int | np.integer):
        return "" if value != value else format_number(float(value), digits or 7)
    return _text(value)


def _text(value: Any) -> str:
    return "" if pd.isna(value) is True else str(value)
