"""Functions that make or rearrange constants, such as knots, breaks and levels."""

from typing import Any

import numpy as np
import pandas as pd

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.frames import vectors
from pyglm.frames.collation import sort_key
from pyglm.frames.vectors import Vector
from pyglm.rlang import advice
from pyglm.rlang.arguments import Arguments, numbers_of, r_function
from pyglm.rlang.functions.factors import check_level_count
from pyglm.rlang.functions.periods import Period
from pyglm.rlang.operators import sequence


def _step(call: Arguments, default: float) -> float:
    """`by`, in the unit of `from` if it is a duration."""
    step = call.scalar("by", default)
    if "by" in call and "from" in call and (span := call.constant("by").span):
        first = call.constant("from")
        return step * span / (first.seconds or first.span or span)
    return step


def _of_length(call: Arguments) -> Floats:
    count = call.whole("length.out", 1, limits.SEQUENCE)
    steps = _step(call, 1.0) * np.arange(count)
    if "to" not in call:
        return call.scalar("from", 1.0) + steps
    if "from" not in call:
        return call.scalar("to") - steps[::-1]
    if "by" in call:
        raise call.node.error("seq() takes three of from, to, by and length.out, not all four")
    return np.linspace(call.scalar("from"), call.scalar("to"), count)


def _up_to(call: Arguments) -> Floats:
    start, stop = call.scalar("from", 1.0), call.scalar("to", 1.0)
    if "to" not in call and "by" not in call:
        start, stop = 1.0, start
    step = _step(call, 1.0 if stop >= start else -1.0)
    values = sequence(call.node, start, stop, 1.0 if start == stop else step).floats
    # Rounding may carry the last step just past the end.
    return np.minimum(values, stop) if step > 0 else np.maximum(values, stop)


def _by_period(call: Arguments, first: Vector) -> Floats:
    period = Period.named(call, "by", first)
    start = call.scalar("from") * first.seconds
    if "length.out" in call and "to" not in call:
        return period.steps(start, call.whole("length.out", 1, limits.SEQUENCE)) / first.seconds
    if "length.out" in call or call.constant("to").seconds != first.seconds:
        raise call.error("to", "of the same kind as from, and come without length.out")
    return period.steps_beyond(call, start, call.scalar("to") * first.seconds)[:-1] / first.seconds


@r_function("seq", "from to by length.out")
def _seq(call: Arguments) -> Vector:
    first = call.constant("from") if "from" in call else vectors.number(1.0)
    if first.seconds and "by" in call and call.constant("by").is_coded:
        values = _by_period(call, first)
    else:
        values = _of_length(call) if "length.out" in call else _up_to(call)
    return vectors.number(values).like(first)


def _constant_x(call: Arguments) -> Vector:
    call.scope.expect_constant(call["x"])
    if call.value("x").per_row:
        raise call.node.error(f"{call.name}() cannot take a column. {advice.ACROSS_ROWS}")
    return call.constant("x")


@r_function("rev", "x")
def _reverse(call: Arguments) -> Vector:
    x = _constant_x(call)
    return x._replace(data=x.data[::-1])


@r_function("diff", "x")
def _differences(call: Arguments) -> Vector:
    x = _constant_x(call)
    return Vector("number", np.diff(numbers_of(x, call["x"])), span=x.seconds or x.span)


@r_function("unique", "x", summarizes=True)
def _unique(call: Arguments) -> Vector:
    """The distinct values in order of appearance, with None for NA while they are gathered."""

    def in_part(part: Vector) -> list[Any]:
        found = pd.unique(part.data.ravel()).tolist()
        check_level_count(node, len(found))
        if part.is_coded:
            return [part.levels[code] if code >= 0 else None for code in found]
        return [value if value == value else None for value in found]

    def learn() -> Vector:
        values = list(dict.fromkeys(v for part in call.gather(node, in_part) for v in part))
        if not x.is_coded:
            is_long = any(isinstance(v, int) and abs(v) >= vectors.LONG for v in values)
            numbers = [np.nan if value is None else value for value in values]
            return Vector(x.kind, np.array(numbers, object if is_long else float)).like(x)
        levels = x.levels if x.kind == "factor" else tuple(v for v in values if v is not None)
        return Vector(x.kind, vectors.positions_in(values, levels), levels, x.ordered)

    node, x = call["x"], call.single("x")
    return call.learn(learn)


@r_function("sort", "x decreasing")
def _sort(call: Arguments) -> Vector:
    x = _constant_x(call)
    values = x.data[~x.missing()]
    if x.kind == "text":
        values = np.array(sorted(values, key=lambda code: sort_key(x.levels[code])), np.intp)
    else:
        values = np.sort(values)
    return x._replace(data=values[::-1] if call.flag("decreasing") else values)


@r_function("matrix", "data nrow ncol byrow")
def _matrix(call: Arguments) -> Vector:
    values = call.constants("data")
    rows = call.whole("nrow", 1, values.size) if "nrow" in call else None
    columns = call.whole("ncol", 1, values.size, values.size // rows if rows else 1)
    rows = rows or values.size // columns
    if rows * columns != values.size:
        raise call.error("data", f"{rows} times {columns} values, not {values.size}")
    return vectors.number(values.reshape(rows, columns, order="C" if call.flag("byrow") else "F"))
