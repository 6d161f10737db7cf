"""`cut`, with R's breaks and labels."""

import itertools
from functools import partial

import numpy as np

from pyglm.arrays import Floats
from pyglm.design import limits, vectors
from pyglm.design.arguments import Arguments, numbers_of, r_function
from pyglm.design.functions.factors import with_labels
from pyglm.design.functions.summaries import extremes
from pyglm.design.vectors import Vector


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


@r_function("cut", "x breaks labels include.lowest right dig.lab ordered_result")
def _cut(call: Arguments) -> Vector:
    x = numbers_of(call.single("x"), call["x"])
    breaks = numbers_of(call.constant("breaks"), call["breaks"])
    breaks = np.sort(breaks[~np.isnan(breaks)])
    if breaks.size < 2:
        breaks = call.learn(lambda: _even_breaks(call))
    if not (breaks[1:] > breaks[:-1]).all():
        raise call.error("breaks", "distinct: use unique(), or fewer of them")
    right, closed = call.flag("right", True), call.flag("include.lowest")
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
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
