"""`cut`, with R's breaks and labels."""

import itertools
from functools import partial

import numpy as np

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, numbers_of, r_function
from pyglm.rlang.functions.factors import with_labels
from pyglm.rlang.functions.periods import Period
from pyglm.rlang.functions.summaries import extremes
from pyglm.rlang.operators import in_common_units


def _even_breaks(call: Arguments) -> Floats:
    count = call.whole("breaks", 2, limits.COLUMNS)
    call.require_finite(call["x"])
    low, high = extremes(partial(call.gather_numbers, call["x"]))
    margin = (high - low or abs(low) or 1.0) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, count + 1)
    return np.concatenate(
        [[low - margin], np.linspace(low, high, count + 1)[1:-1], [high + margin]]
    )


def _interval_labels(breaks: Floats, right: bool, closed: bool, digits: int) -> list[str]:
    infinity = " Inf" if breaks[0] == -np.inf else "Inf"  # R pads the two to one width.
    spelled = {np.inf: infinity, -np.inf: "-Inf"}
    for precision in range(digits, 18):
        ends = [spelled.get(end) or f"{end + 0.0:.{precision}g}" for end in breaks.tolist()]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if closed and right:
        labels[0] = "[" + labels[0][1:]
    elif closed:
        labels[-1] = labels[-1][:-1] + "]"
    return labels


def _calendar_breaks(call: Arguments, x: Vector) -> Floats:
    period = Period.named(call, "breaks", x)
    call.require_finite(call["x"])
    low, high = extremes(partial(call.gather_numbers, call["x"])) * x.seconds
    start = period.floor(low, call.flag("start.on.monday", True))
    return period.steps_beyond(call, start, high) / x.seconds


def _breaks(call: Arguments, x: Vector) -> Floats:
    """In order, and in the unit of `x`."""
    given = call.constant("breaks")
    if given.data.size == 1:
        is_period = x.seconds and given.is_coded
        return call.learn(lambda: _calendar_breaks(call, x) if is_period else _even_breaks(call))
    common, given = in_common_units(x, given, call["breaks"])
    unit = (x.seconds or x.span or 1.0) / (common.seconds or common.span or 1.0)
    breaks = numbers_of(given, call["breaks"]) / unit
    breaks = np.sort(breaks[~np.isnan(breaks)])
    if len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
        raise call.error("breaks", "two or more, and distinct: use unique(), or fewer of them")
    return breaks


def _earliest(call: Arguments, breaks: Floats, right: bool) -> Floats:
    """The first date that occurs in each interval, or its start if none does."""

    def in_part(x: Floats) -> Floats:
        first = np.full(len(breaks) - 1, np.inf)
        np.minimum.at(first, np.searchsorted(breaks, x, "left" if right else "right") - 1, x)
        return first

    first = np.min(call.gather_numbers(call["x"], in_part), axis=0)
    return np.where(np.isfinite(first), first, np.ceil(breaks[:-1]))


@r_function("cut", "x breaks labels include.lowest right dig.lab ordered_result start.on.monday")
def _cut(call: Arguments) -> Vector:
    """As in R, an interval of dates includes its start, and is named after it."""
    vector, given = call.single("x"), call.constant("breaks")
    x, breaks = numbers_of(vector, call["x"]), _breaks(call, vector)
    is_count = given.data.size == 1 and not given.is_coded
    by_date = bool(vector.seconds and (is_count or given.seconds or given.is_coded))
    right, closed = call.flag("right", not by_date), call.flag("include.lowest")
    x, ends = map(vector.rounded, (x, breaks))
    codes = np.searchsorted(ends, x, "left" if right else "right") - 1
    if closed:
        codes[x == ends[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    if by_date:
        starts = breaks[:-1]
        if is_count:
            starts = call.learn(lambda: _earliest(call, breaks, right), "earliest")
        labels = vectors.labels_of_numbers(vector, np.floor(starts))
        if len(set(labels)) < len(labels):
            raise call.error("breaks", "fewer, as some intervals would have the same name")
    else:
        labels = _interval_labels(breaks, right, closed, call.whole("dig.lab", 1, 17, 3))
    factor = Vector(
        "factor", vectors.narrow(codes, len(labels)), tuple(labels), call.flag("ordered_result")
    )
    if "labels" not in call:
        return factor
    if call.constant("labels").kind == "logical" and call.constant("labels").data.size == 1:
        if call.flag("labels"):
            raise call.error("labels", "FALSE, or one for each interval")
        return vectors.number(factor.by_level(np.arange(1, len(breaks))))
    return with_labels(call, factor)
