"""R's arithmetic, comparison and logic on vectors. Missing values propagate."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.frames import vectors
from pyglm.frames.collation import sort_key
from pyglm.frames.conversion import seconds_in
from pyglm.frames.durations import in_unit
from pyglm.frames.vectors import DAY, Vector
from pyglm.rlang.arguments import numbers_of
from pyglm.rlang.syntax import Node


def _integer_quotient(a: Floats, b: Floats) -> Floats:
    return np.where(b == 0, a / b, np.floor_divide(a, b))


_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": _integer_quotient,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def aligned(node: Node, operands: Sequence[Vector]) -> list[NDArray[Any]]:
    """The operands' data in one shape. Unlike R, this recycles single values only."""
    rows = {len(v.data) for v in operands if v.per_row}
    constants = {len(v.data) for v in operands if not v.per_row} - {1}
    widths = {v.data.shape[1] for v in operands if v.data.ndim == 2}
    if (rows and constants) or len(constants) > 1 or len(widths - {1}) > 1:
        sizes = " and ".join("one a row" if v.per_row else str(len(v.data)) for v in operands)
        raise node.error(
            f"the values in {node.label} differ in number ({sizes}): "
            "give one value or one a row, and test for several values with %in%"
        )
    data = [v.data[:, None] if widths and v.data.ndim == 1 else v.data for v in operands]
    if all(values.shape == data[0].shape for values in data):
        return data
    return list(np.broadcast_arrays(*data))


def sequence(node: Node, start: float, stop: float, step: float) -> Vector:
    steps = (stop - start) / step if step else -1.0
    if not 0 <= steps < limits.SEQUENCE:
        problem = "never ends" if not steps > 0 else f"would have {steps + 1:.3g} values"
        raise node.error(f"the sequence {problem}, and the limit is {limits.SEQUENCE:,} values")
    return vectors.number(start + step * np.arange(int(steps + 1e-10) + 1))


def unary(operator: str, operand: Vector, node: Node) -> Vector:
    if operator == "(":
        return operand
    if operator == "~":
        raise node.error("'~' belongs only between the response and the terms")
    values = numbers_of(operand, node.children[0])
    if operator == "!":
        return vectors.logical(values == 0, np.isnan(values))._replace(per_row=operand.per_row)
    data = -values if operator == "-" else values
    result = Vector("number", data, per_row=operand.per_row, columns=operand.columns)
    return result._replace(span=operand.span, precision=operand.precision)


def binary(operator: str, a: Vector, b: Vector, nodes: tuple[Node, Node, Node]) -> Vector:
    """`nodes` are the whole expression and its two operands, for messages."""
    whole, left, right = nodes
    if operator == "%in%":
        return _membership(a, b, right)
    if operator == ":":
        if any(v.per_row or v.data.size != 1 for v in (a, b)):
            raise whole.error("inside a function ':' counts from one number to another")
        start, stop = numbers_of(a, left).item(), numbers_of(b, right).item()
        return sequence(whole, start, stop, 1.0 if stop >= start else -1.0)
    if a.seconds or b.seconds or (a.span and b.span):
        a, b = in_common_units(a, b, whole)
    orders_text_and_numbers = operator not in ("==", "!=") and not (
        (a.is_coded and b.is_coded) or "factor" in (a.kind, b.kind)
    )
    if operator in _COMPARISONS and (a.is_coded or b.is_coded) and not orders_text_and_numbers:
        a, b = _ranked(operator, a, b, whole)
    x, y = numbers_of(a, left), numbers_of(b, right)
    if operator in _COMPARISONS:
        x, y = _comparable(a, b, tests_equality=operator in ("==", "!="))
    elif operator in ("%%", "%/%") and a.has_long_integers and ((y % 1 == 0) & (y != 0)).all():
        # With Python integers, the parts of an ID are exact.
        x, y = a.data.astype(object), np.asarray(np.frompyfunc(int, 1, 1)(y))
    x, y = aligned(whole, [a._replace(data=x), b._replace(data=y)])
    if operator in _ARITHMETIC:
        result = Vector("number", _ARITHMETIC[operator](x, y), columns=a.columns or b.columns)
        result = _with_unit(result, operator, a, b)
    else:
        result = _truth(operator, x, y, whole)
    return result._replace(per_row=a.per_row or b.per_row)


def _with_unit(result: Vector, operator: str, a: Vector, b: Vector) -> Vector:
    """Marks the result of arithmetic as a date, a time or a duration, where it is one."""
    if a.seconds and b.seconds:
        return result._replace(span=a.seconds) if operator == "-" else result
    if operator in ("+", "-") and (a.seconds or b.seconds):
        return result._replace(seconds=a.seconds or b.seconds, zone=a.zone or b.zone)
    if operator in ("+", "-") or (operator == "*" and not (a.span and b.span)):
        return result._replace(span=a.span or b.span)
    return result._replace(span=a.span) if operator == "/" and not b.span else result


def subtracts_times(operator: str, a: Vector, b: Vector) -> bool:
    """Whether the result is in seconds and still needs R's choice of unit. Dates give days."""
    return operator == "-" and min(a.seconds, b.seconds) == 1


def _comparable(a: Vector, b: Vector, tests_equality: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Long integers with all their digits, and floats at the lower precision of the two."""
    if a.has_long_integers or b.has_long_integers:
        for vector in (a, b) if tests_equality else ():
            vectors.refuse_lost_digits(vector.data)
        return a.data.astype(object), b.data.astype(object)
    return a.rounded(b.rounded(a.floats)), a.rounded(b.rounded(b.floats))


def _truth(operator: str, x: NDArray[Any], y: NDArray[Any], node: Node) -> Vector:
    unknown = (x != x) | (y != y)
    if operator in _COMPARISONS:
        return vectors.logical(_COMPARISONS[operator](x, y), unknown)
    if operator.startswith("&"):
        false = (x == 0) | (y == 0)
        return vectors.logical(~false, unknown & ~false)
    if operator.startswith("|"):
        true = (np.abs(x) > 0) | (np.abs(y) > 0)
        return vectors.logical(true, unknown & ~true)
    raise node.error("'~' belongs only between the response and the terms")


def in_common_units(a: Vector, b: Vector, node: Node) -> tuple[Vector, Vector]:
    """Dates, times and durations in one unit. Text beside a date is read as a date."""
    if a.seconds == b.seconds == 1 and bool(a.zone) != bool(b.zone):
        raise node.error(
            "one of these times has a time zone and the other has none: "
            "give it one with .dt.tz_localize()"
        )
    return _in_unit_of(a, b, node), _in_unit_of(b, a, node)


def alike(given: Sequence[Vector], node: Node) -> list[Vector]:
    """Vectors that are about to be joined, in one unit if they are dates, times or durations."""
    units = [vector for vector in given if vector.seconds or vector.span]
    if not units or any(vector.is_coded for vector in given):
        precision = min(vector.precision for vector in given)
        return [vector._replace(precision=precision) for vector in given]
    common = reduce(lambda a, b: in_common_units(a, b, node)[0], units)
    return [_in_unit_of(vector, common, node).like(common) for vector in given]


def _in_unit_of(vector: Vector, other: Vector, node: Node) -> Vector:
    if vector.kind == "text" and other.seconds:
        seconds = [seconds_in(level, heeds_offset=bool(other.zone)) for level in vector.levels]
        if np.isnan(seconds).any():
            raise node.error('compare a date with text such as "2024-01-31"')
        data = vector.by_level(seconds) / other.seconds
        return Vector("number", data, per_row=vector.per_row).like(other)
    if vector.seconds > other.seconds > 0:
        return vector._replace(data=vector.data * DAY, seconds=1.0, zone=other.zone)
    if vector.span and other.seconds:
        return in_unit(vector, other.seconds)
    if vector.span and other.span not in (0.0, vector.span):
        return in_unit(vector, 1.0)
    return vector


def _ranked(operator: str, a: Vector, b: Vector, node: Node) -> tuple[Vector, Vector]:
    """Two vectors as ranks on one scale, so that text and factors can be compared as numbers."""
    if a.data.ndim == 2 or b.data.ndim == 2:
        raise node.error("text or a factor cannot be compared with a matrix")
    factor = next((v for v in (a, b) if v.kind == "factor"), None)
    texts = [vectors.as_text(v) for v in (a, b)]
    scale = list(factor.levels if factor else ())
    if operator in ("==", "!="):
        coded = a if a.is_coded else b
        texts = [
            v if v.is_coded else vectors.on_levels(v, coded.levels, extend=True) for v in (a, b)
        ]
        scale = [*texts[0].levels, *texts[1].levels]
    elif factor is None:
        scale = sorted({*a.levels, *b.levels}, key=sort_key)
    elif not factor.ordered:
        raise node.error(f"'{operator}' needs an ordered factor: use ordered(), == or %in%")
    elif unknown := {*texts[0].levels, *texts[1].levels}.difference(scale):
        raise node.error(f"{min(unknown)!r} is not a level of the ordered factor")
    ranks = [
        Vector("number", v.by_level(vectors.positions_in(v.levels, scale)), per_row=v.per_row)
        for v in texts
    ]
    return ranks[0], ranks[1]


def _membership(a: Vector, b: Vector, node: Node) -> Vector:
    if b.per_row:
        raise node.error('after %in%, list the values, as in c("a", "b")')
    if a.data.ndim == 2:
        raise node.error("%in% takes one column on its left, not a matrix")
    a, b = in_common_units(a, b, node)
    if a.is_coded or b.is_coded:
        a, b = vectors.as_text(a), vectors.as_text(b)
        wanted = set(vectors.used_levels(b))
        found = a.by_level([level in wanted for level in a.levels], 0.0) > 0
    else:
        x, y = _comparable(a, b, tests_equality=True)
        found = pd.Index(x, dtype=x.dtype).isin(y.ravel())
    found |= a.missing() & b.missing().any()
    return vectors.logical(found)._replace(per_row=a.per_row)
