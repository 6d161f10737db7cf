"""Functions that make or rearrange constants, such as knots, breaks and levels."""

import numpy as np
import pandas as pd

from pyglm.design import limits, vectors
from pyglm.design.arguments import Arguments, r_function
from pyglm.design.collation import sort_key
from pyglm.design.functions.factors import check_level_count
from pyglm.design.operators import sequence
from pyglm.design.vectors import Vector


@r_function("seq", "from to by length.out")
def _seq(call: Arguments) -> Vector:
    start = call.scalar("from", 1.0)
    if "length.out" in call:
        count = call.whole("length.out", 1, limits.SEQUENCE)
        span = call.scalar("by", 1.0) * (count - 1)
        stop = call.scalar("to", start + span)
        return vectors.number(np.linspace(call.scalar("from", stop - span), stop, count))
    if "to" not in call:
        start, stop = 1.0, start
    else:
        stop = call.scalar("to")
    return sequence(call.node, start, stop, call.scalar("by", 1.0 if stop >= start else -1.0))


@r_function("rev", "x")
def _reverse(call: Arguments) -> Vector:
    x = call.constant("x")
    return x._replace(data=x.data[::-1])


@r_function("diff", "x")
def _differences(call: Arguments) -> Vector:
    return vectors.number(np.diff(call.constants("x")))


@r_function("unique", "x", summarizes=True)
def _unique(call: Arguments) -> Vector:
    """The values that are not missing, in order of appearance."""

    def in_part(part: Vector) -> list[object]:
        found = pd.unique(part.data[~part.missing()].ravel())
        check_level_count(call_node, len(found))
        return [part.levels[code] for code in found] if part.is_coded else list(found)

    def learn() -> Vector:
        values = list(dict.fromkeys(v for part in call.gather(call_node, in_part) for v in part))
        if not x.is_coded:
            return Vector(x.kind, np.array(values), seconds=x.seconds)
        text = vectors.text(list(map(str, values)))
        return vectors.on_levels(text, x.levels, extend=False) if x.kind == "factor" else text

    call_node, x = call["x"], call.single("x")
    return call.learn(learn)


@r_function("sort", "x decreasing")
def _sort(call: Arguments) -> Vector:
    x = call.constant("x")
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
