"""How the table of a fit for a paper is printed."""

import math
from collections.abc import Sequence

import pandas as pd

from pyglm.margins.table import console_text
from pyglm.plots.canvas import percent
from pyglm.rformat import Frame, Report, Tabular, format_number

_LABELS, _COUNTS = ("part", "variable", "level"), ("events", "exposure", "n")
_MOST_DECIMALS = 8


class RegressionTable(Tabular):
    """Estimates by variable, as text for a paper. `table` has the numbers."""

    def __init__(
        self, table: pd.DataFrame, measure: str, level: float, notes: Sequence[str]
    ) -> None:
        self._table, self._measure, self._level, self.notes = table, measure, level, tuple(notes)

    @property
    def table(self) -> Frame:
        """A row for each level or number. `remark` says why a row has no estimate."""
        return Frame(self._table.copy())

    def __str__(self) -> str:
        return console_text(self._report())

    def _report(self) -> Report:
        return self._rounded_report(None)

    def _rounded_report(self, digits: int | None) -> Report:
        table, columns = self._table, dict[str, object]()
        labels = [name for name in _LABELS if name in table and table[name].ne("").any()]
        for count, name in enumerate(labels, 1):
            is_repeat = table[labels[:count]].eq(table[labels[:count]].shift()).all(axis=1)
            columns[name.capitalize()] = table[name].where(~is_repeat, "")
        for name in _COUNTS:
            if name in table:
                columns[name.capitalize()] = list(map(_count, table[name]))
        heading = f"{self._measure} ({percent(self._level)} CI)"
        models = {"crude_": "Crude ", "": "Adjusted "} if "crude_estimate" in table else {"": ""}
        for prefix, word in models.items():
            rows = table[[prefix + name for name in ("estimate", "lower", "upper", "remark")]]
            columns[word + heading] = [r or _cell(ends, digits) for *ends, r in rows.to_numpy()]
            columns["Crude p" if prefix else "p"] = list(map(_p_value, table[prefix + "p_value"]))
        return Report(pd.DataFrame(columns), "", self.notes)


def _cell(values: Sequence[float], digits: int | None) -> str:
    """To two decimals, or as many as tell the two ends apart."""
    if math.isnan(values[0]):
        return ""
    for decimals in range(2, _MOST_DECIMALS + 1):
        texts = [format_number(v, digits) if digits else _number(v, decimals) for v in values]
        if texts[1] != texts[2] or not values[1] < values[2]:
            break
    return "{} ({}, {})".format(*texts)


def _number(value: float, decimals: int) -> str:
    """What is too small or too large for fixed decimals keeps two significant digits."""
    if not math.isfinite(value) or value == 0:
        return format_number(value)
    if not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{decimals - 1}e}"
    return f"{value:#.{decimals}g}" if abs(value) < 0.01 else f"{value:.{decimals}f}"


def _p_value(p: float) -> str:
    if math.isnan(p):
        return ""
    return "<0.001" if p < 0.001 else ">0.99" if p > 0.99 else f"{p:.{3 if p < 0.1 else 2}f}"


def _count(value: float) -> str:
    if math.isnan(value):
        return ""
    is_whole = value >= 1000 or abs(value - round(value)) <= 1e-9 * value
    return f"{value:,.0f}" if is_whole else format_number(value, 4)
