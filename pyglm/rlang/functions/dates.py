"""Functions of dates, times and durations. Names are English on every machine."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pyglm.frames import vectors
from pyglm.frames.conversion import PLAIN_NUMBERS, conformed, seconds_in
from pyglm.frames.durations import UNITS, Extent, automatic_unit, extent_of, in_unit
from pyglm.frames.vectors import DAY, Vector
from pyglm.rlang import operators
from pyglm.rlang.arguments import Arguments, r_function
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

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
    "%F": lambda moment: moment.date().isoformat(),
}
_CLOCK_PARTS: dict[str, Callable[[pd.Timestamp], str]] = {
    "%H": lambda moment: f"{moment.hour:02}",
    "%M": lambda moment: f"{moment.minute:02}",
    "%S": lambda moment: f"{moment.second:02}",
    "%T": lambda moment: moment.time().isoformat("seconds"),
}


def floored(call: Arguments, x: Vector, unit: float) -> Vector:
    """Whole days or whole seconds. R would use the local clock in some functions, UTC in others."""
    if x.zone not in ("", "UTC"):
        raise call.node.error(
            f"{call['x'].label} has a time zone, so its date is ambiguous: keep the local clock "
            "with .dt.tz_localize(None), or convert it to UTC"
        )
    return Vector("number", np.floor(x.floats * (x.seconds or DAY) / unit), seconds=unit)


def _written(call: Arguments) -> Vector:
    """Text as times, by the clock that is written: a UTC offset does not move the day."""
    x = call.single("x")
    seconds = {level: seconds_in(level, heeds_offset=False) for level in vectors.used_levels(x)}
    if stray := [level for level, value in seconds.items() if np.isnan(value)]:
        raise call.error("x", f"dates such as 2024-01-31, not {stray[0]!r}")
    return Vector("number", x.by_level([seconds.get(v, np.nan) for v in x.levels]), seconds=1.0)


@r_function("as.Date", "x")
def _as_date(call: Arguments) -> Vector:
    x = call.single("x")
    if x.span:
        raise call.error("x", "a date, not a duration")
    return floored(call, _written(call) if x.is_coded else x, DAY)


def _spelled(call: Arguments, spell: Callable[[pd.Timestamp], str], unit: float = DAY) -> Vector:
    """Text for each date or time. `unit` is the smallest step that changes the text."""
    x = call.single("x")
    if not x.seconds:
        advice = "this is a duration" if x.span else "convert it with as.Date()"
        raise call.error("x", f"a date: {advice}")
    steps = floored(call, x, unit)
    codes, values = vectors.distinct_numbers(steps)
    labels = [spell(moment) for moment in vectors.moments(steps, values)]
    return vectors.relabelled(Vector("text", codes), labels)


@r_function("months weekdays", "x abbreviate")
def _month_or_weekday(call: Arguments) -> Vector:
    code = "%B" if call.name == "months" else "%A"
    return _spelled(call, _PARTS[code.lower() if call.flag("abbreviate") else code])


@r_function("quarters", "x")
def _quarter(call: Arguments) -> Vector:
    return _spelled(call, lambda moment: f"Q{moment.quarter}")


def _has_time_of_day(x: Vector) -> bool:
    return x.seconds == 1 and bool((x.floats % DAY > 0).any())


@r_function("format", "x format")
def _format(call: Arguments) -> Vector:
    if "format" in call:
        template = call.word("format")
    else:
        has_times = call.learn(lambda: any(call.gather(call["x"], _has_time_of_day)))
        template = "%F %T" if has_times else "%F"
    pieces, parts = re.split("(%.?)", template), _PARTS | _CLOCK_PARTS
    if len(pieces) > 50 or not parts.keys() >= set(pieces[1::2]):
        raise call.error("format", f"made of a few of {' '.join(parts)}")
    return _spelled(
        call,
        lambda moment: "".join(parts[p](moment) if p in parts else p for p in pieces),
        1.0 if _CLOCK_PARTS.keys() & pieces else DAY,
    )


def _unit_named(call: Arguments) -> float | None:
    """The seconds in the call's `units`, which may be abbreviated. None stands for "auto"."""
    names, word = ["auto", *UNITS], call.word("units", "auto")
    matches = [name for name in names if name.startswith(word)]
    if len(matches) != 1:
        raise call.error("units", f"one of {', '.join(names)}, not {word!r}")
    return UNITS.get(matches[0])


def in_learned_unit(
    elapsed: Vector, scope: Scope, key: str, in_part: Callable[[Scope], Vector]
) -> Vector:
    """A difference of times in the unit that R picks from all the rows, which new rows keep."""

    def learn() -> float:
        if scope.is_whole or not elapsed.per_row:
            return automatic_unit([extent_of(elapsed)])
        return automatic_unit(scope.gather(lambda part: extent_of(in_part(part))))

    return in_unit(elapsed, scope.learn(key, learn))


def in_fitted_type(result: Vector, scope: Scope, label: str) -> Vector:
    """Times and durations from a user's function keep the unit that they had in fitting."""
    if not (result.per_row and (result.seconds or result.span)):
        return result
    model = scope.learn(f"call {label} unit", lambda: PLAIN_NUMBERS.like(result))
    return conformed(result, model, label)


def _elapsed(node: Node, later: Vector, earlier: Vector) -> Vector:
    times = operators.in_common_units(later, earlier, node)
    if not all(time.seconds for time in times):
        raise node.error("difftime() takes two dates or times: convert text with as.Date()")
    return operators.binary("-", *times, (node, node, node))


def _extent_between(node: Node, later: Vector, earlier: Vector) -> Extent:
    return extent_of(_elapsed(node, later, earlier))


@r_function("difftime", "time1 time2 tz units")
def _difftime(call: Arguments) -> Vector:
    if call.word("tz", "UTC") not in ("UTC", "GMT"):
        raise call.error("tz", '"UTC": give the columns their zone with .dt.tz_localize()')
    elapsed = _elapsed(call.node, call.value("time1"), call.value("time2"))
    nodes, extent = [call["time1"], call["time2"]], partial(_extent_between, call.node)
    unit = _unit_named(call) or call.learn(
        lambda: automatic_unit(call.gather_together(nodes, extent))
    )
    return in_unit(elapsed, unit)


@r_function("as.difftime", "tim units")
def _as_duration(call: Arguments) -> Vector:
    if call.value("tim").span:
        return call.value("tim")
    if not (unit := _unit_named(call)):
        raise call.error("units", f"one of {', '.join(UNITS)}")
    return Vector("number", call.numbers("tim"), span=unit)


def in_given_units(call: Arguments, x: Vector) -> Vector:
    """For as.numeric(x, units = "days")."""
    if not x.span or call.name not in ("as.numeric", "as.double"):
        raise call.node.error("units= is for as.numeric() of a duration, such as end - start")
    return in_unit(x, _unit_named(call) or x.span)
