"""Functions of dates and times. Names are English on every machine."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from pyglm.design import vectors
from pyglm.design.arguments import Arguments, r_function
from pyglm.design.columns import zone_of
from pyglm.design.conversion import seconds_in
from pyglm.design.vectors import DAY, Vector

_PARTS: dict[str, Callable[[pd.Timestamp], str]] = {
    "%Y": lambda moment: str(moment.year),
    "%y": lambda moment: f"{moment.year % 100:02}",
    "%m": lambda moment: f"{moment.month:02}",
    "%d": lambda moment: f"{moment.day:02}",
    "%j": lambda moment: f"{moment.day_of_year:03}",
    "%u": lambda moment: str(moment.day_of_week + 1),
    "%B": lambda moment: moment.month_name(),
    "%b": lambda moment: moment.month_name()[:3],
    "%A": lambda moment: moment.day_name(),
    "%a": lambda moment: moment.day_name()[:3],
}


def _days(call: Arguments, x: Vector) -> Vector:
    """Whole days. A vector keeps no time zone, so it cannot tell the local date."""
    table = call.scope.table
    for name in call["x"].names() if x.seconds == 1 else ():
        if name in table.positions and str(zone_of(table.column(name))) not in ("None", "UTC"):
            raise call.node.error(
                f"{name} has a time zone, so its date is ambiguous: keep the local clock with "
                ".dt.tz_localize(None), or convert it to UTC"
            )
    return Vector("number", np.floor(x.floats / (DAY / (x.seconds or DAY))), seconds=DAY)


@r_function("as.Date", "x")
def _as_date(call: Arguments) -> Vector:
    x = call.single("x")
    if not x.is_coded:
        return _days(call, x)
    days = {level: np.floor(seconds_in(level) / DAY) for level in vectors.used_levels(x)}
    if stray := [level for level, day in days.items() if np.isnan(day)]:
        raise call.error("x", f"dates such as 2024-01-31, not {stray[0]!r}")
    return Vector("number", x.by_level([days.get(v, np.nan) for v in x.levels]), seconds=DAY)


def _spelled(call: Arguments, spell: Callable[[pd.Timestamp], str]) -> Vector:
    x = call.single("x")
    if not x.seconds:
        raise call.error("x", "a date: convert it with as.Date()")
    days = _days(call, x)
    codes, values = vectors.distinct_numbers(days)
    labels = [spell(moment) for moment in vectors.moments(days, values)]
    return vectors.relabelled(Vector("text", codes), labels)


@r_function("months weekdays", "x abbreviate")
def _month_or_weekday(call: Arguments) -> Vector:
    code = "%B" if call.name == "months" else "%A"
    return _spelled(call, _PARTS[code.lower() if call.flag("abbreviate") else code])


@r_function("quarters", "x")
def _quarter(call: Arguments) -> Vector:
    return _spelled(call, lambda moment: f"Q{moment.quarter}")


@r_function("format", "x format")
def _format(call: Arguments) -> Vector:
    pieces = re.split("(%.?)", call.word("format", "%Y-%m-%d"))
    if len(pieces) > 50 or not _PARTS.keys() >= set(pieces[1::2]):
        raise call.error("format", f"made of a few of {' '.join(_PARTS)}")
    return _spelled(call, lambda at: "".join(_PARTS[p](at) if p in _PARTS else p for p in pieces))
