"""What stands below the data: notes, and a row of totals."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.cli.reading.needs import tidy
from pyglm.cli.reading.settings import Settings
from pyglm.errors import DataError, warn

_TOTAL = re.compile(
    r"((grand |sub)?total[se]?( \S+)?|sum|summe|somme|suma|gesamt|totaal|mean|average|overall) ?:?",
    re.IGNORECASE,
)
_FOOTER_ROWS = 5


def without_footer(
    rows: pd.DataFrame, settings: Settings, locate: Callable[[int], str]
) -> pd.DataFrame:
    """The rows above --skip-footer, or above any notes: prose at the end, alone in its row."""
    end = len(rows)
    if settings.skip_footer is not None:
        return rows.iloc[: max(end - settings.skip_footer, 0)]
    while end and rows.shape[1] > 1 and _is_note(rows, end - 1):
        end -= 1
    if end < len(rows):
        warn(
            f"what stands from {locate(rows.index[end])} on is taken for a note and left out. "
            "If it is data, give --skip-footer 0."
        )
    _refuse_total_labels(rows.iloc[:end], locate)
    return rows.iloc[:end]


def _is_note(rows: pd.DataFrame, position: int) -> bool:
    cells = rows.iloc[position].dropna()
    if len(cells) != 1 or not isinstance(text := cells.iloc[0], str):
        return False
    is_prose = re.search(r"[^\W\d]\W*[ :]|^[#*`]", text.strip()) is not None
    return is_prose and _stands_once(rows[cells.index[0]], text)


def _stands_once(column: "pd.Series[Any]", cell: object) -> bool:
    return bool((column == cell).sum() == 1)


def _total_error(what: str, place: str, rows: int) -> DataError:
    return DataError(
        f"{place} looks like a total: {what}. Leave it out with --skip-footer {rows} "
        "(more if notes follow it), or if it is data give --skip-footer 0."
    )


def _refuse_total_labels(rows: pd.DataFrame, locate: Callable[[int], str]) -> None:
    for position in range(max(len(rows) - _FOOTER_ROWS, 1), len(rows)):
        for number, cell in rows.iloc[position].items():
            is_label = isinstance(cell, str) and _TOTAL.fullmatch(tidy(cell))
            if is_label and _stands_once(rows[number], cell):
                place = locate(rows.index[position])
                raise _total_error(f"it says {cell!r}", place, len(rows) - position)


def refuse_sums(used: pd.DataFrame, whole_rows: pd.DataFrame, place: str) -> None:
    """Refuse a last row that sums a column, unless that may well be chance."""
    for name, column in used.items():
        if column.dtype != float or not _ends_in_sum(values := column.to_numpy()):
            continue
        above = values[:-1][np.isfinite(values[:-1])]
        # Doses and times often double, which makes each about the sum of those before it.
        is_series = values[-1] <= 2.5 * above[-1] and (np.diff(above) >= 0).all()
        is_beyond_chance = len(above) >= 10 and values[-1] > 4 * above.max()
        is_summary = all(_ends_unlike_data(other) for _, other in used.items())
        gaps = whole_rows.isna()
        lacks_label = (gaps.iloc[-1] & (gaps.sum() == 1)).any()
        if is_beyond_chance or lacks_label or (is_summary and not is_series):
            raise _total_error(f"its {name} is the sum of the rows above", place, 1)


def _ends_in_sum(values: Floats) -> bool:
    above = values[:-1][np.isfinite(values[:-1]) & (values[:-1] != 0)]
    # With fewer terms, or with terms of both signs, a last value may match by chance.
    return len(above) >= 5 and above.min() > 0 and _is_close(values[-1], above.sum())


def _ends_unlike_data(column: "pd.Series[Any]") -> bool:
    """Whether the last cell is empty, a sum, a mean or a label of its own."""
    last, above = column.iloc[-1], column.iloc[:-1]
    if pd.isna(last):
        return True
    if column.dtype == float:
        return _is_close(last, above.sum()) or _is_close(last, above.mean())
    return isinstance(last, str) and _stands_once(column, last)


def _is_close(value: float, expected: float) -> bool:
    return bool(np.isclose(value, expected, rtol=1e-4, atol=0))
