"""Functions that combine factors, or average within their levels."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, numbers_of, r_function
from pyglm.rlang.functions.factors import as_factor, check_level_count
from pyglm.rlang.operators import aligned
from pyglm.rlang.syntax import Node


def crossed(node: Node, factors: Sequence[Vector], separator: str, last_is_fastest: bool) -> Vector:
    """A factor with a level for each combination of levels."""
    if len(factors) > limits.TERM_VARIABLES:
        raise node.error(f"the limit is {limits.TERM_VARIABLES} factors: cross fewer")
    check_level_count(node, math.prod(len(factor.levels) for factor in factors))
    step = 1 if last_is_fastest else -1
    factors = factors[::step]
    codes = aligned(node, factors)
    joint = np.zeros(len(codes[0]), np.intp)
    for code, factor in zip(codes, factors, strict=True):
        joint = joint * len(factor.levels) + code
    joint[np.min(codes, axis=0) < 0] = -1
    cells = itertools.product(*(factor.levels for factor in factors))
    labels = tuple(separator.join(cell[::step]) for cell in cells)
    if len(set(labels)) < len(labels):
        raise node.error(f"joined by {separator!r}, some levels coincide: choose another sep")
    return Vector("factor", joint, labels, per_row=any(factor.per_row for factor in factors))


@r_function("interaction", "... drop sep lex.order")
def _interaction(call: Arguments) -> Vector:
    nodes = [node for node, _ in call.others()]
    factors = [as_factor(call, node) for node in nodes]
    separator, is_lexical = call.word("sep", "."), call.flag("lex.order")
    result = crossed(call.node, factors, separator, is_lexical)
    if not call.flag("drop"):
        return result
    node, known = call.node, [factor.levels for factor in factors]

    def occurring(*parts: Vector) -> list[str]:
        own = [vectors.on_levels(v, k, extend=True) for v, k in zip(parts, known, strict=True)]
        return vectors.used_levels(crossed(node, own, separator, is_lexical))

    def learn() -> tuple[str, ...]:
        used = set[str]().union(*call.gather_together(nodes, occurring))
        return tuple(level for level in result.levels if level in used)

    return vectors.on_levels(result, call.learn(learn), extend=call.scope.is_new_data)


def _group_means(call: Arguments, groups: Node, values: Node) -> tuple[Vector, Floats]:
    """The groups as a factor, and the mean of `values` in each, as in fitting."""
    if "FUN" in call and call["FUN"].label != "mean":
        raise call.error("FUN", "mean: compute other summaries by group as a column")
    factor = call.as_in_fitting(groups, as_factor(call, groups, drop=True))
    x = call.evaluate(values)
    if numbers_of(x, values).ndim != 1 or not (x.per_row and factor.per_row):
        raise call.node.error(f"{call.name}() takes one column of numbers and one of groups")
    levels = factor.levels

    def totals(group: Vector, part: Vector) -> Floats:
        codes = vectors.on_levels(group, levels, extend=False).data.astype(np.intp) + 1
        sums = [np.bincount(codes, by, len(levels) + 1)[1:] for by in (part.floats, None)]
        return np.array(sums, float)

    def learn() -> Floats:
        sums, counts = np.sum(call.gather_together([groups, values], totals), axis=0)
        return np.asarray(sums / counts)

    return factor, call.learn(learn)


@r_function("reorder", "x X FUN decreasing")
def _reorder(call: Arguments) -> Vector:
    factor, means = _group_means(call, call["x"], call["X"])
    order = np.argsort(-means if call.flag("decreasing") else means, kind="stable")
    levels = tuple(factor.levels[k] for k in order)
    return vectors.on_levels(factor, levels, extend=False)._replace(ordered=factor.ordered)


@r_function("ave", "x ... FUN")
def _average_by_group(call: Arguments) -> Vector:
    if len(call.rest) != 1:
        raise call.node.error(
            "ave() takes one column of groups: combine several with interaction()"
        )
    factor, means = _group_means(call, call.rest[0][1], call["x"])
    return vectors.number(np.where(factor.data < 0, call.numbers("x"), factor.by_level(means)))
