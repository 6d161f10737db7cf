"""Functions that make factors or change their levels."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pyglm.arrays import Floats
from pyglm.design import contrasts, limits, vectors
from pyglm.design.arguments import Arguments, numbers_of, r_function
from pyglm.design.collation import sort_key
from pyglm.design.functions.summaries import extremes
from pyglm.design.operators import aligned
from pyglm.design.syntax import Name, Node
from pyglm.design.vectors import Contrast, Vector
from pyglm.errors import DataError, listing


def _check_level_count(node: Node, count: int) -> None:
    if count > limits.LEVELS:
        raise DataError(
            f"{node.label} has {count:,} levels, and the limit for a factor is {limits.LEVELS:,}. "
            "If it identifies rows, leave it out of the formula; otherwise merge levels."
        )


def _levels_present(call: Arguments, node: Node, x: Vector) -> tuple[str, ...]:
    """The levels that R's factor() gives: those that occur, in the order natural to their kind."""
    if not x.is_coded:
        found = call.gather(node, lambda part: np.unique(part.data[~np.isnan(part.data)]))
        values = np.unique(np.concatenate(found))
        _check_level_count(node, len(values))
        return tuple(dict.fromkeys(vectors.labels_of_numbers(x, values)))
    used = set[str]().union(*call.gather(node, vectors.used_levels))
    _check_level_count(node, len(used))
    if x.kind == "text":
        return tuple(sorted(used, key=sort_key))
    return tuple(level for level in x.levels if level in used)


def _as_factor(call: Arguments, node: Node, *, drop: bool = False) -> Vector:
    """New data may bring unseen levels. They come last, and are refused only where they matter."""
    x = call.evaluate(node)
    if x.data.ndim == 2:
        raise node.error(f"{call.name}() takes one column, not a matrix")
    if x.kind == "factor" and not drop:
        return x
    levels = call.learn(lambda: _levels_present(call, node, x), node.label)
    return vectors.on_levels(x, levels, extend=True)._replace(ordered=x.ordered)


def _with_labels(call: Arguments, factor: Vector, known: int) -> Vector:
    labels = call.labels("labels")
    if len(labels) == 1 and known > 1:
        labels = [f"{labels[0]}{number}" for number in range(1, known + 1)]
    if len(labels) != known:
        raise call.error("labels", f"one for each of the {known} levels, not {len(labels)}")
    return vectors.relabelled(factor, [*labels, *factor.levels[known:]])


@r_function("factor ordered", "x levels labels exclude ordered")
def _factor(call: Arguments) -> Vector:
    x = call.single("x")
    if "levels" in call:
        levels = tuple(call.labels("levels"))
        if len(set(levels)) < len(levels):
            raise call.error("levels", "distinct")
        factor = vectors.on_levels(x, levels, extend=False)
    else:
        factor = _as_factor(call, call["x"], drop=True)
    if "exclude" in call:
        excluded = set(call.labels("exclude"))
        kept = tuple(level for level in factor.levels if level not in excluded)
        factor = vectors.on_levels(factor, kept, extend=False)
    elif "exclude" in call.named:
        factor = _missing_as_level(factor)
    if "labels" in call:
        factor = _with_labels(call, factor, call.learn(lambda: len(factor.levels)))
    return factor._replace(ordered=call.flag("ordered", call.name == "ordered" or x.ordered))


@r_function("as.factor as.ordered droplevels", "x")
def _convert(call: Arguments) -> Vector:
    factor = _as_factor(call, call["x"], drop=call.name == "droplevels")
    return factor._replace(ordered=factor.ordered or call.name == "as.ordered")


def _missing_as_level(factor: Vector) -> Vector:
    codes = np.where(factor.data < 0, len(factor.levels), factor.data.astype(np.intp))
    return vectors.relabelled(factor._replace(data=codes), [*factor.levels, "NA"])


@r_function("addNA", "x")
def _add_missing_level(call: Arguments) -> Vector:
    return _missing_as_level(_as_factor(call, call["x"]))


@r_function("levels", "x", summarizes=True)
def _levels(call: Arguments) -> Vector:
    return vectors.text(call.learn(lambda: _as_factor(call, call["x"]).levels))


@r_function("relevel", "x ref")
def _relevel(call: Arguments) -> Vector:
    factor = _as_factor(call, call["x"])
    if factor.ordered:
        raise call.error("x", "unordered: write relevel(factor(x, ordered = FALSE), ...)")
    if call.constant("ref").is_coded:
        first = call.word("ref", "")
        if first not in factor.levels:
            raise call.error("ref", f"one of the levels {listing(factor.levels)}, not {first!r}")
    else:
        first = factor.levels[call.whole("ref", 1, len(factor.levels)) - 1]
    return vectors.on_levels(factor, tuple(dict.fromkeys([first, *factor.levels])), extend=False)


@r_function("interaction", "... drop sep")
def _interaction(call: Arguments) -> Vector:
    factors = [_as_factor(call, node) for node, _ in call.others()]
    sizes = [len(factor.levels) for factor in factors]
    _check_level_count(call.node, math.prod(sizes))
    codes = aligned(call.node, factors)
    joint = np.zeros(len(codes[0]), np.intp)
    for code, size in zip(reversed(codes), reversed(sizes), strict=True):
        joint = joint * size + code
    joint[np.min(codes, axis=0) < 0] = -1
    separator = call.word("sep", ".")
    cells = itertools.product(*(factor.levels for factor in reversed(factors)))
    labels = [separator.join(reversed(cell)) for cell in cells]
    if len(set(labels)) < len(labels):
        raise call.error("sep", "something that keeps the combined levels apart")
    return Vector("factor", joint, tuple(labels))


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
    for precision in range(digits, 18):
        ends = [f"{end + 0.0:.{precision}g}".replace("inf", "Inf") for end in breaks]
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
    breaks = np.sort(call.constants("breaks"))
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
    factor = Vector("factor", codes, tuple(labels), call.flag("ordered_result"))
    if "labels" not in call:
        return factor
    if call.constant("labels").kind == "logical":
        return vectors.number(factor.by_level(np.arange(1, len(breaks))))
    return _with_labels(call, factor, len(labels))


@r_function("unique sort", "x")
def _distinct_or_sorted(call: Arguments) -> Vector:
    x = call.constants("x")
    return vectors.number(np.sort(x) if call.name == "sort" else list(dict.fromkeys(x.tolist())))


@r_function(" ".join(contrasts.NAMES), "n base")
def _contrast_matrix(call: Arguments) -> Vector:
    levels: Sequence[str] = call.labels("n")
    if len(levels) < 2:
        levels = [str(k + 1) for k in range(call.whole("n", 2, limits.BASIS_COLUMNS))]
    request = Contrast(call.name, call.whole("base", 1, len(levels), 1))
    coding = contrasts.coding(request, levels, call.node.label)
    return Vector("number", coding.dense(), columns=coding.names)


@r_function("C", "object contr how.many base")
def _with_contrast(call: Arguments) -> Vector:
    factor = _as_factor(call, call["object"])
    request = contrasts.default(factor.ordered)
    if "contr" in call:
        node = call["contr"]
        if isinstance(node, Name) and node.name not in call.scope.env:
            request = contrasts.named(node.name, node)
        elif (given := call.evaluate(node)).is_coded:
            request = contrasts.named(call.word("contr", ""), node)
        else:
            request = Contrast(matrix=given.floats, columns=given.columns)
    how_many = call.whole("how.many", 1, limits.COLUMNS) if "how.many" in call else None
    base = call.whole("base", 1, limits.COLUMNS, 1)
    return factor._replace(contrast=request._replace(base=base, how_many=how_many))
