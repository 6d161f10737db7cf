"""Functions that work on each row alone, and those that make constants."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.design import limits, vectors
from pyglm.design.arguments import Arguments, numbers_of, r_function
from pyglm.design.operators import aligned, sequence
from pyglm.design.scope import seconds_in
from pyglm.design.syntax import Name
from pyglm.design.vectors import DAY, Vector
from pyglm.rformat import round_to, signif

_AS_IN_NUMPY = ("exp", "expm1", "log1p", "log2", "log10", "sqrt", "abs", "sign", "floor", "trunc")
_ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_MATH: dict[str, Callable[[Floats], Any]] = {
    **{name: getattr(np, name) for name in (*_AS_IN_NUMPY, *_ANGULAR)},
    **{f"a{name}": getattr(np, f"arc{name}") for name in _ANGULAR},
    "ceiling": np.ceil,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
    "factorial": lambda x: special.gamma(x + 1),
    "lfactorial": lambda x: special.gammaln(x + 1),
}


def _like(call: Arguments, data: Floats) -> Vector:
    return Vector("number", data, columns=call.value("x").columns if data.ndim == 2 else ())


@r_function(" ".join(_MATH), "x")
def _math(call: Arguments) -> Vector:
    return _like(call, _MATH[call.name](call.numbers("x")))


@r_function("log", "x base")
def _log(call: Arguments) -> Vector:
    x = call.numbers("x")
    if "base" not in call:
        return _like(call, np.log(x))
    base = call.scalar("base")
    exact = {2.0: np.log2, 10.0: np.log10}.get(base)
    return _like(call, exact(x) if exact else np.log(x) / np.log(base))


@r_function("round", "x digits")
def _round(call: Arguments) -> Vector:
    x, digits = call.numbers("x"), call.whole("digits", -300, 300, 0)
    unit = 10.0**-digits
    return _like(call, (round_to(x, digits) if digits >= 0 else np.rint(x / unit) * unit) + 0.0)


@r_function("signif", "x digits")
def _signif(call: Arguments) -> Vector:
    to_digits = np.vectorize(signif, otypes=[float])
    return _like(call, to_digits(call.numbers("x"), call.whole("digits", 1, 22, 6)))


@r_function("pmin pmax", "... na.rm")
def _parallel_extreme(call: Arguments) -> Vector:
    given = [v._replace(data=numbers_of(v, node)) for node, v in call.others()]
    name = call.name.replace("p", "f", 1) if call.flag("na.rm") else call.name[1:] + "imum"
    return vectors.number(reduce(getattr(np, name), aligned(call.node, given)))


@r_function("I", "x")
def _identity(call: Arguments) -> Vector:
    return call.value("x")


@r_function("offset", "object")
def _offset(call: Arguments) -> Vector:
    return vectors.number(numbers_of(call.single("object"), call["object"]))


@r_function("is.na", "x")
def _is_missing(call: Arguments) -> Vector:
    return vectors.logical(call.value("x").missing())


@r_function("is.finite", "x")
def _is_finite(call: Arguments) -> Vector:
    return vectors.logical(np.isfinite(call.numbers("x")))


@r_function("xor", "x y")
def _exclusive_or(call: Arguments) -> Vector:
    x, y = aligned(call.node, [call.value(p)._replace(data=call.numbers(p)) for p in "xy"])
    return vectors.logical((x != 0) != (y != 0), np.isnan(x) | np.isnan(y))


def _in_common_kind(given: Sequence[Vector]) -> list[Vector]:
    """Logicals give way to numbers, and numbers to text."""
    if not any(vector.is_coded for vector in given):
        is_logical = all(vector.kind == "logical" for vector in given)
        return [v._replace(kind="logical" if is_logical else "number") for v in given]
    texts = [vectors.as_text(vector) for vector in given]
    levels = tuple(dict.fromkeys(level for text in texts for level in text.levels))
    return [vectors.on_levels(text, levels, extend=False)._replace(kind="text") for text in texts]


def _codes_if_factor(vector: Vector) -> Vector:
    if vector.kind != "factor":
        return vector
    codes = np.where(vector.data < 0, np.nan, vector.data + 1.0)
    return Vector("number", codes, per_row=vector.per_row)


@r_function("ifelse", "test yes no")
def _ifelse(call: Arguments) -> Vector:
    test = call.single("test")
    yes, no = _in_common_kind([_codes_if_factor(call.single(p)) for p in ("yes", "no")])
    truth, a, b = aligned(call.node, [test._replace(data=numbers_of(test, call["test"])), yes, no])
    chosen = np.where(np.isnan(truth), -1 if yes.is_coded else np.nan, np.where(truth != 0, a, b))
    return Vector(yes.kind, chosen, yes.levels)


@r_function("as.numeric as.double as.integer unclass", "x")
def _as_number(call: Arguments) -> Vector:
    x = call.single("x")
    if x.kind == "factor":
        known = call.learn(lambda: len(x.levels))
        if unseen := vectors.used_levels(x._replace(data=np.where(x.data < known, -1, x.data))):
            raise call["x"].error(f"the level {unseen[0]!r} was not seen in fitting: remove it")
    x = _codes_if_factor(x)
    values = x.by_level([vectors.parsed(v) for v in x.levels]) if x.is_coded else x.floats
    return vectors.number(np.trunc(values) if call.name == "as.integer" else values)


@r_function("as.logical", "x")
def _as_logical(call: Arguments) -> Vector:
    x = call.single("x")
    if x.is_coded:
        truth = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0}
        return vectors.logical(x.by_level([truth.get(v.upper(), np.nan) for v in x.levels]))
    return vectors.logical(x.data != 0, x.missing())


@r_function("as.character", "x")
def _as_character(call: Arguments) -> Vector:
    return vectors.as_text(call.single("x"))


@r_function("tolower toupper trimws", "x")
def _change_text(call: Arguments) -> Vector:
    method = {"tolower": "lower", "toupper": "upper", "trimws": "strip"}[call.name]
    x = vectors.as_text(call.single("x"))
    return vectors.relabelled(x, [getattr(level, method)() for level in x.levels])


@r_function("as.Date", "x")
def _as_date(call: Arguments) -> Vector:
    x = call.single("x")
    if not x.is_coded:
        return Vector("number", np.floor(x.floats * (x.seconds or DAY) / DAY), seconds=DAY)
    days = np.floor([seconds_in(level) / DAY for level in x.levels])
    if np.isnan(days).any():
        raise call.error("x", f"dates such as 2024-01-31, not {x.levels[np.argmax(days)]!r}")
    return Vector("number", x.by_level(days), seconds=DAY)


@r_function("c", "...")
def _combine(call: Arguments) -> Vector:
    given = call.others()
    for node, vector in given:
        if vector.per_row:
            raise node.error("c() joins constants: to put columns side by side, use cbind()")
    parts = _in_common_kind([vector for _, vector in given])
    data = np.concatenate([part.data.ravel() for part in parts])
    if data.size > limits.SEQUENCE:
        raise call.node.error(f"c() is limited to {limits.SEQUENCE:,} values")
    return Vector(parts[0].kind, data, parts[0].levels, seconds=parts[0].seconds)


@r_function("cbind", "...")
def _bind_columns(call: Arguments) -> Vector:
    names: list[str] = []
    columns: list[Vector] = []
    for (keyword, _), (node, vector) in zip(call.rest, call.others(), strict=True):
        data = numbers_of(_codes_if_factor(vector), node)
        if data.ndim == 2:
            names += vector.columns or [""] * data.shape[1]
        else:
            names.append(keyword or (node.name if isinstance(node, Name) else ""))
        columns += [vector._replace(data=column) for column in np.atleast_2d(data.T)]
    matrix = np.stack(aligned(call.node, columns)).T
    return Vector("number", matrix, columns=tuple(names) if any(names) else ())


@r_function("seq", "from to by length.out")
def _seq(call: Arguments) -> Vector:
    start = call.scalar("from", 1.0)
    if "length.out" in call:
        count = call.whole("length.out", 1, limits.SEQUENCE)
        stop = call.scalar("to", start + call.scalar("by", 1.0) * (count - 1))
        return vectors.number(np.linspace(start, stop, count))
    if "to" not in call:
        start, stop = 1.0, start
    else:
        stop = call.scalar("to")
    return sequence(call.node, start, stop, call.scalar("by", 1.0 if stop >= start else -1.0))


@r_function("rev", "x")
def _reverse(call: Arguments) -> Vector:
    x = call.constant("x")
    return x._replace(data=x.data[::-1])
