"""Durations, such as the difference of two times, and the unit that they are counted in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pyglm.frames.vectors import DAY, Vector

UNITS = {"secs": 1.0, "mins": 60.0, "hours": 3_600.0, "days": DAY, "weeks": 7 * DAY}
"""R's names, and the seconds in each."""


class Extent(NamedTuple):
    """What some rows of durations contribute to the choice of a unit."""

    shortest: float
    """In seconds, and infinite if all are missing."""
    are_whole_days: bool


def extent_of(durations: Vector) -> Extent:
    seconds = np.abs(durations.floats * durations.span)
    seconds = seconds[np.isfinite(seconds)]
    return Extent(float(seconds.min(initial=np.inf)), not (seconds % DAY).any())


def automatic_unit(extents: Iterable[Extent]) -> float:
    """As R chooses: the largest unit, up to days, that the shortest duration reaches."""
    shortest = min(min(extent.shortest for extent in extents), DAY)
    return max(unit for unit in UNITS.values() if unit <= max(shortest, 1.0))


def column_unit(extents: list[Extent]) -> float:
    """Whole days are taken for differences of dates, which count days even if one is 0."""
    return DAY if all(extent.are_whole_days for extent in extents) else automatic_unit(extents)


def in_unit(durations: Vector, unit: float) -> Vector:
    return durations._replace(data=durations.floats * durations.span / unit, span=unit)
