"""Functions that work on each row alone."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.rformat import round_to, signif
from pyglm.rlang.arguments import Arguments, numbers_of, r_function
from pyglm.rlang.functions.dates import in_given_units
from pyglm.rlang.operators import aligned, alike
from pyglm.rlang.syntax import Name, Node

_AS_IN_NUMPY = ("exp", "expm1", "log1p", "log2", "log10", "sqrt", "abs", "sign", "floor", "trunc")
_ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
R_NAMES = {"logit": "qlogis", **dict.fromkeys(["invlogit", "inv.logit", "expit"], "plogis")}
"""Base R's names for functions that packages spell otherwise."""


def _off_poles(x: Floats) -> Floats:
    """R's gamma functions are NaN at 0, -1, -2, ..., where SciPy's may be infinite."""
    return np.where((x <= 0) & (x == np.floor(x)), np.nan, x)


_MATH: dict[str, Callable[[Floats], Any]] = {
    **{name: getattr(np, name) for name in (*_AS_IN_NUMPY, *_ANGULAR)},
    **{f"a{name}": getattr(np, f"arc{name}") for name in _ANGULAR},
    "ceiling": np.ceil,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
    "dnorm": lambda x: np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi),
    "sinpi": lambda x: special.sindg(180 * x),
    "cospi": lambda x: special.cosdg(180 * x),
    "digamma": lambda x: special.digamma(_off_poles(x)),
    "trigamma": lambda x: special.polygamma(1, x),
    "gamma": lambda x: special.gamma(_off_poles(x)),
    "lgamma": special.gammaln,
    "factorial": lambda x: special.gamma(_off_poles(x + 1)),
    "lfactorial": lambda x: special.gammaln(x + 1),
}


def _like(call: Arguments, data: Floats) -> Vector:
    return Vector("number", data, columns=call.value("x").columns if data.ndim == 2 else ())


@r_function(" ".join([*_MATH, *R_NAMES]), "x", can_fail=True)
def _math(call: Arguments) -> Vector:
    result = _like(call, _MATH[R_NAMES.get(call.name, call.name)](call.numbers("x")))
    keeps_unit = call.name in ("abs", "floor", "ceiling", "trunc")
    return result.like(call.value("x")) if keeps_unit else result


@r_function("atan2", "y x")
def _angle(call: Arguments) -> Vector:
    return vectors.number(np.arctan2(*_aligned_numbers(call, "y", "x")))


@r_function("choose", "n k")
def _choose(call: Arguments) -> Vector:
    n, k = _aligned_numbers(call, "n", "k")
    if (n < 0).any():
        raise call.error("n", "0 or more")
    ways = special.binom(n, np.rint(k))
    return vectors.number(np.where(n == np.rint(n), np.rint(ways), ways))


def _aligned_numbers(call: Arguments, *parameters: str) -> list[Floats]:
    return aligned(call.node, [call.value(p)._replace(data=call.numbers(p)) for p in parameters])


@r_function("log logb", "x base", can_fail=True)
def _log(call: Arguments) -> Vector:
    x = call.numbers("x")
    if "base" not in call:
        return _like(call, np.log(x))
    if call.value("base").per_row:
        return _like(call, np.divide(*map(np.log, _aligned_numbers(call, "x", "base"))))
    base = call.scalar("base")
    exact = {2.0: np.log2, 10.0: np.log10}.get(base)
    return _like(call, exact(x) if exact else np.log(x) / np.log(base))


@r_function("round", "x digits")
def _round(call: Arguments) -> Vector:
    x, digits = call.numbers("x"), call.whole("digits", -300, 300, 0)
    unit = 10.0**-digits
    rounded = (round_to(x, digits) if digits >= 0 else np.rint(x / unit) * unit) + 0.0
    return _like(call, rounded)._replace(span=call.value("x").span)


@r_function("signif", "x digits")
def _signif(call: Arguments) -> Vector:
    to_digits = np.vectorize(signif, otypes=[float])
    return _like(call, to_digits(call.numbers("x"), call.whole("digits", 1, 22, 6)))


@r_function("pmin pmax", "... na.rm")
def _parallel_extreme(call: Arguments) -> Vector:
    given = alike([v._replace(data=numbers_of(v, node)) for node, v in call.others()], call.node)
    name = call.name.replace("p", "f", 1) if call.flag("na.rm") else call.name[1:] + "imum"
    return vectors.number(reduce(getattr(np, name), aligned(call.node, given))).like(given[0])


@r_function("I", "x")
def _identity(call: Arguments) -> Vector:
    return call.value("x")


@r_function("offset", "object")
def _offset(call: Arguments) -> Vector:
    return vectors.number(numbers_of(call.single("object"), call["object"]))


@r_function("is.na", "x")
def _is_missing(call: Arguments) -> Vector:
    x = call.value("x")
    return vectors.logical(x.data < 0 if x.is_coded else np.isnan(x.floats))


@r_function("complete.cases", "...")
def _is_complete(call: Arguments) -> Vector:
    gaps = aligned(call.node, [v._replace(data=v.missing()) for _, v in call.others()])
    return vectors.logical(~reduce(np.logical_or, gaps))


@r_function("is.finite is.infinite", "x")
def _is_finite(call: Arguments) -> Vector:
    test = np.isfinite if call.name == "is.finite" else np.isinf
    return vectors.logical(test(call.numbers("x")))


@r_function("rowSums rowMeans", "x na.rm")
def _across_columns(call: Arguments) -> Vector:
    x = call.numbers("x")
    if x.ndim != 2:
        raise call.error("x", "a matrix, such as cbind(a, b)")
    counted = ~np.isnan(x) | (not call.flag("na.rm"))
    sums = x.sum(axis=1, where=counted)
    return vectors.number(sums if call.name == "rowSums" else sums / counted.sum(axis=1))


@r_function("findInterval", "x vec rightmost.closed all.inside left.open")
def _find_interval(call: Arguments) -> Vector:
    x, ends = numbers_of(call.single("x"), call["x"]), call.constants("vec")
    if (ends[1:] < ends[:-1]).any():
        raise call.error("vec", "in increasing order")
    x, ends = map(call.value("x").rounded, (x, ends))
    is_left_open = call.flag("left.open")
    found = np.searchsorted(ends, x, "left" if is_left_open else "right")
    if call.flag("rightmost.closed"):
        found[x == ends[0 if is_left_open else -1]] = 1 if is_left_open else len(ends) - 1
    if call.flag("all.inside"):
        found = found.clip(1, len(ends) - 1)
    return vectors.number(np.where(np.isnan(x), np.nan, found))


@r_function("xor", "x y")
def _exclusive_or(call: Arguments) -> Vector:
    x, y = _aligned_numbers(call, "x", "y")
    return vectors.logical((x != 0) != (y != 0), np.isnan(x) | np.isnan(y))


def _in_common_kind(given: Sequence[Vector]) -> list[Vector]:
    """The vectors in one kind: text if any is text, else numbers if any is, else logicals."""
    if not any(vector.is_coded for vector in given):
        is_logical = all(vector.kind == "logical" for vector in given)
        return [v._replace(kind="logical" if is_logical else "number") for v in given]
    texts = [vectors.as_text(vector) for vector in given]
    levels = tuple(dict.fromkeys(level for text in texts for level in text.levels))
    return [vectors.on_levels(text, levels, extend=False)._replace(kind="text") for text in texts]


def _codes_if_factor(call: Arguments, node: Node, vector: Vector) -> Vector:
    if vector.kind != "factor":
        return vector
    codes = call.as_in_fitting(node, vector).data
    return Vector("number", np.where(codes < 0, np.nan, codes + 1.0), per_row=vector.per_row)


def _chosen(node: Node, test: Vector, yes: Vector, no: Vector) -> Vector:
    yes, no = _in_common_kind([yes, no])
    truth, a, b = aligned(node, [test, *map(vectors.with_all_digits, (yes, no))])
    chosen = np.where(np.isnan(truth), -1 if yes.is_coded else np.nan, np.where(truth != 0, a, b))
    return Vector(yes.kind, chosen, yes.levels, precision=min(yes.precision, no.precision))


@r_function("ifelse", "test yes no")
def _ifelse(call: Arguments) -> Vector:
    test = call.single("test")
    yes, no = (_codes_if_factor(call, call[p], call.single(p)) for p in ("yes", "no"))
    if not test.per_row and len(test.data) == 1 and (yes.per_row or no.per_row):
        raise call.error("test", "a condition on each row")
    return _chosen(call.node, test._replace(data=numbers_of(test, call["test"])), yes, no)


@r_function("replace", "x list values")
def _replace(call: Arguments) -> Vector:
    x, where, value = call.single("x"), call.single("list"), call.constant("values")
    if where.kind != "logical" or value.data.size != 1:
        raise call.node.error("write replace(x, condition, one value), or use ifelse()")
    result = _chosen(call.node, where._replace(data=np.nan_to_num(where.data)), value, x)
    if x.kind == "factor":
        return vectors.on_levels(result, x.levels, extend=True)._replace(ordered=x.ordered)
    return result


@r_function("as.numeric as.double as.integer unclass", "x units", can_fail=True)
def _as_number(call: Arguments) -> Vector:
    x = _codes_if_factor(call, call["x"], call.single("x"))
    x = in_given_units(call, x) if "units" in call else x
    values = x.by_level([vectors.parsed(v) for v in x.levels]) if x.is_coded else x.floats
    if call.name == "as.integer":  # R's integers have 32 bits.
        values = np.where(np.abs(values) < 2**31, np.trunc(values) + 0.0, np.nan)
    return Vector("number", values, precision=x.precision)


@r_function("as.vector", "x")
def _as_plain_vector(call: Arguments) -> Vector:
    x = call.single("x")
    return vectors.as_text(x) if x.is_coded else Vector(x.kind, x.data)


@r_function("as.logical", "x", can_fail=True)
def _as_logical(call: Arguments) -> Vector:
    x = call.single("x")
    if x.is_coded:
        truth = dict.fromkeys(["TRUE", "True", "true", "T"], 1.0)
        truth |= dict.fromkeys(["FALSE", "False", "false", "F"], 0.0)
        return vectors.logical(x.by_level([truth.get(v, np.nan) for v in x.levels]))
    return vectors.logical(x.data != 0, x.missing())


@r_function("c", "...")
def _combine(call: Arguments) -> Vector:
    given = call.others()
    if len(given) == 1 and given[0][1].per_row and given[0][1].data.shape[1:] in ((), (1,)):
        return given[0][1]._replace(data=given[0][1].data.ravel(), columns=())
    for node, vector in given:
        if vector.per_row:
            raise node.error("c() joins constants: to put columns side by side, use cbind()")
    parts = _in_common_kind(alike([vector for _, vector in given], call.node))
    data = np.concatenate([vectors.with_all_digits(part).data.ravel() for part in parts])
    if data.size > limits.SEQUENCE:
        raise call.node.error(f"c() is limited to {limits.SEQUENCE:,} values")
    return Vector(parts[0].kind, data, parts[0].levels).like(parts[0])


@r_function("cbind", "...")
def _bind_columns(call: Arguments) -> Vector:
    names: list[str] = []
    columns: list[Vector] = []
    for (keyword, _), (node, vector) in zip(call.rest, call.others(), strict=True):
        data = numbers_of(_codes_if_factor(call, node, vector), node)
        if data.ndim == 2:
            names += vector.columns or [""] * data.shape[1]
        else:
            names.append(keyword or (node.name if isinstance(node, Name) else ""))
        columns += [vector._replace(data=column) for column in np.atleast_2d(data.T)]
        if len(columns) > limits.COLUMNS:
            raise node.error(f"cbind() is limited to {limits.COLUMNS:,} columns")
    matrix = np.stack(aligned(call.node, columns)).T
    return Vector("number", matrix, columns=tuple(names) if any(names) else ())
