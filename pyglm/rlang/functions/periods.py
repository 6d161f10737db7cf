"""Steps of the calendar, such as "2 months", for `cut` and `seq` of dates and times."""

import re
from typing import NamedTuple, Self

import numpy as np

from pyglm import limits
from pyglm.arrays import Floats, Ints
from pyglm.frames.durations import UNITS
from pyglm.frames.vectors import DAY, Vector
from pyglm.rlang.arguments import Arguments

_SECONDS = {name.removesuffix("s"): seconds for name, seconds in UNITS.items()}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_FIRST_SUNDAY = 3 * DAY  # Time counts from a Thursday.


def _month_of(seconds: float) -> int:
    return int(np.array(seconds // 1).astype("M8[s]").astype("M8[M]").astype(np.int64))


def _start_of(months: int | Ints) -> Floats:
    return np.array(months).astype("M8[M]").astype("M8[s]").astype(np.float64)


class Period(NamedTuple):
    """Its methods take and give seconds since 1970."""

    length: int
    unit: str

    @classmethod
    def named(cls, call: Arguments, parameter: str, times: Vector) -> Self:
        """The period that an argument spells. Dates have none that is shorter than a day."""
        if times.zone not in ("", "UTC"):
            raise call.node.error(
                f"{call.name}() cannot follow the calendar of a time zone: keep the local clock "
                "with .dt.tz_localize(None), or convert the times to UTC"
            )
        units = [*(unit for unit in _SECONDS if _SECONDS[unit] >= times.seconds), *_MONTHS]
        match = re.fullmatch(rf"([1-9][0-9]{{0,5}} )?({'|'.join(units)})s?", call.word(parameter))
        if not match:
            raise call.error(parameter, f'one of {", ".join(units)}, or several, as in "2 weeks"')
        return cls(int(match[1] or 1), match[2])

    def floor(self, moment: float, weeks_start_on_monday: bool) -> float:
        """The start of the day, week, month, ... in which `moment` lies."""
        if self.unit in _MONTHS:
            return float(_start_of(_month_of(moment) // _MONTHS[self.unit] * _MONTHS[self.unit]))
        origin = _FIRST_SUNDAY + DAY * weeks_start_on_monday
        return moment - (moment - origin) % _SECONDS[self.unit]

    def steps(self, start: float, count: int) -> Floats:
        """As in R, a month after 31 January runs over into March."""
        units = self.length * np.arange(count)
        if self.unit in _SECONDS:
            return start + units * _SECONDS[self.unit]
        starts = _start_of(_month_of(start) + units * _MONTHS[self.unit])
        return np.asarray(starts + (start - starts[0]))

    def steps_beyond(self, call: Arguments, start: float, stop: float) -> Floats:
        """The steps from `start` up to and including the first one after `stop`."""
        shortest = self.length * (_SECONDS.get(self.unit) or 28 * DAY * _MONTHS[self.unit])
        if not 0 <= (count := (stop - start) / shortest) < limits.SEQUENCE:
            raise call.node.error(
                f"{call.name}() must go forward in time, by at most {limits.SEQUENCE:,} steps"
            )
        steps = self.steps(start, int(count) + 2)
        return steps[: np.searchsorted(steps, stop, "right") + 1]
