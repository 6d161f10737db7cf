"""Polynomial and spline bases, and `scale`. Each keeps what it learned for new data."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pyglm import limits
from pyglm.arrays import LONG_COLUMN, Floats
from pyglm.errors import warn
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, numbers_of, r_function
from pyglm.rlang.functions.summaries import extremes, mean, mean_square
from pyglm.rlang.operators import aligned
from pyglm.rlang.polynomials import Recurrence, learn_recurrence
from pyglm.rlang.quantiles import Gather, quantiles
from pyglm.rlang.splines import Spline
from pyglm.rlang.syntax import Node


def _check_size(call: Arguments, rows: int, columns: int) -> None:
    if columns > limits.BASIS_COLUMNS:
        raise call.node.error(
            f"this basis has more columns than the limit of {limits.BASIS_COLUMNS:,}: ask for fewer"
        )
    if problem := limits.shortfall(2.0 * rows * columns):
        raise call.node.error(f"this basis {problem}: ask for fewer columns")


def _column_gather(call: Arguments, node: Node, j: int) -> Gather:
    """Gathers over the values of one column of an argument that are not missing."""

    def gather(summarize: Any) -> list[Any]:
        def of_column(vector: Vector) -> Any:
            values = vector.floats if vector.data.ndim == 1 else vector.floats[:, j]
            return summarize(values if vector.is_clean() else values[~np.isnan(values)])

        return call.gather(node, of_column)

    return gather


def _recurrence(call: Arguments, node: Node, j: int, degree: int) -> tuple[Any, ...]:
    """The fields of the `Recurrence` for one column of an argument."""

    def few_distinct(x: Floats) -> Floats:
        early = np.unique(x[:1000])
        return (early if len(early) > degree else np.unique(x))[: degree + 1]

    call.require_finite(node)
    gather = _column_gather(call, node, j)
    distinct = len(np.unique(np.concatenate(gather(few_distinct))))
    if distinct <= degree:
        raise call.node.error(
            f"{node.label} has {distinct} distinct value(s), so the degree must be below that"
        )
    return tuple(learn_recurrence(gather, degree))


def _exponents(variables: int, total: int) -> Iterator[tuple[int, ...]]:
    """Every choice of exponents that sums to `total` or less; the first varies fastest."""
    if not variables:
        yield ()
        return
    for last in range(total + 1):
        for others in _exponents(variables - 1, total - last):
            yield (*others, last)


@r_function("poly polym", "x ... degree raw simple")
def _poly(call: Arguments) -> Vector:
    if len(call.rest) == 1 and "degree" not in call and not call.others()[0][1].per_row:
        call.named["degree"] = call.rest.pop()[1]
    degree = call.whole("degree", 1, limits.DEGREE, 1)
    origins, given = [], []
    for node in (call["x"], *(node for _, node in call.rest)):
        vector = call.evaluate(node)
        for j, column in enumerate(np.atleast_2d(numbers_of(vector, node).T)):
            origins.append((node, j))
            given.append(vector._replace(data=column))
    _check_size(call, len(given[0].data), math.comb(min(len(given), 1001) + degree, degree) - 1)
    if len(given) > limits.DEGREE:
        raise call.node.error(f"{call.name}() is limited to {limits.DEGREE} variables")
    bases = []
    for (node, j), x in zip(origins, aligned(call.node, given), strict=True):
        if call.flag("raw"):
            bases.append(x ** np.arange(1.0, degree + 1)[:, None])
        else:
            learn = partial(_recurrence, call, node, j, degree)
            bases.append(Recurrence(*call.learn(learn, f"column {j} of {node.label}"))(x)[1:])
    if len(bases) == 1:
        return Vector("number", bases[0].T)
    choices = list(_exponents(len(bases), degree))[1:]
    products = [
        np.prod([basis[k - 1] for basis, k in zip(bases, choice, strict=True) if k], axis=0)
        for choice in choices
    ]
    names = tuple(".".join(map(str, choice)) for choice in choices)
    return Vector("number", np.stack(products).T, columns=names)


def _knots(call: Arguments, count: int) -> tuple[Floats, Floats]:
    """The boundary knots, and the interior ones: as given, or `count` at even quantiles."""
    node = call["x"]
    call.require_finite(node)
    gather = partial(call.gather_numbers, node)
    ends = (
        np.sort(call.constants("Boundary.knots")) if "Boundary.knots" in call else extremes(gather)
    )
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise call.node.error(f"a spline needs two different, finite ends for {node.label}")
    if "knots" in call:
        knots = np.sort(call.constants("knots"))
        if not ((ends[0] <= knots) & (knots <= ends[1])).all():
            raise call.error("knots", f"between the boundary knots, {ends[0]:g} and {ends[1]:g}")
        return ends, knots
    if count <= 0:
        return ends, np.empty(0)

    def within_ends(summarize: Any) -> list[Any]:
        if "Boundary.knots" not in call:
            return gather(summarize)
        return gather(lambda x: summarize(x[(ends[0] <= x) & (x <= ends[1])]))

    if not sum(within_ends(len)):
        raise call.error("Boundary.knots", f"around some values of {node.label}")
    knots = quantiles(within_ends, np.linspace(0, 1, count + 2)[1:-1])
    for end in ends:
        # A knot on the boundary does nothing, so R moves it an eighth of the way to the next.
        others = knots[knots != end]
        if len(others):
            knots[knots == end] = end + (others[np.argmin(np.abs(others - end))] - end) / 8
        elif call.name == "ns":
            raise call.node.error(
                f"{node.label} is so tied that every knot is {end:g}: give knots="
            )
    return ends, knots


def _basis(call: Arguments, x: Floats, degree: int, is_natural: bool) -> Spline:
    intercept = call.flag("intercept")
    free = (1 if is_natural else degree) + intercept

    def learn() -> tuple[Floats, Floats]:
        count = call.whole("df", 1, limits.BASIS_COLUMNS) - free if "df" in call else 0
        ends, knots = _knots(call, count)
        _check_size(call, 0, len(knots) + free)
        return ends, knots

    spline = Spline(*call.learn(learn), degree, intercept, is_natural)
    _check_size(call, len(x), spline.width)
    return spline


@r_function("bs", "x df knots degree intercept Boundary.knots")
def _b_spline(call: Arguments) -> Vector:
    x = numbers_of(call.single("x"), call["x"])
    spline = _basis(call, x, call.whole("degree", 1, limits.DEGREE, 3), is_natural=False)
    low, high = spline.ends
    if ((x < low) | (x > high)).any():
        warn(
            f"some values of {call['x'].label} lie outside {low:g} to {high:g}, where bs() "
            "extrapolates a polynomial. ns() extrapolates a straight line."
        )
    return _applied(call, spline, x)


def _applied(call: Arguments, spline: Spline, x: Floats) -> Vector:
    """A fit writes out a long basis only a block at a time."""
    is_packed = len(x) > LONG_COLUMN and spline.width > 1 and not call.scope.is_new_data
    return Vector("number", x, basis=spline) if is_packed else Vector("number", spline(x))


@r_function("ns", "x df knots intercept Boundary.knots")
def _natural_spline(call: Arguments) -> Vector:
    x = numbers_of(call.single("x"), call["x"])
    return _applied(call, _basis(call, x, 3, is_natural=True), x)


@r_function("scale", "x center scale")
def _scale(call: Arguments) -> Vector:
    node = call["x"]
    x = call.numbers("x")
    width = x.shape[1] if x.ndim == 2 else 1

    def setting(parameter: str, otherwise: float) -> Floats | None:
        if parameter in call and call.constant(parameter).kind != "logical":
            if (values := call.constants(parameter)).size != width:
                raise call.error(parameter, "TRUE, FALSE or one number for each column")
            return values
        return None if call.flag(parameter, True) else np.full(width, otherwise)

    def learn() -> tuple[Floats, Floats]:
        call.require_finite(node)
        columns = [_column_gather(call, node, j) for j in range(width)]
        centres, scales = setting("center", 0.0), setting("scale", 1.0)
        centres = np.array([mean(c) for c in columns]) if centres is None else centres
        if scales is None:
            scales = np.sqrt(list(map(mean_square, columns, centres)))
        if not scales.all():
            raise node.error(f"{node.label} does not vary, so it cannot be scaled")
        return centres, scales

    centres, scales = call.learn(learn)
    return Vector("number", (x - centres) / scales, columns=call.value("x").columns)
