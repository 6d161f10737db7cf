"""Functions that make factors or change their levels."""

import numpy as np

from pyglm import limits
from pyglm.errors import DataError, listing
from pyglm.frames import vectors
from pyglm.frames.collation import sort_key
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, r_function
from pyglm.rlang.syntax import Node


def check_level_count(node: Node, count: int) -> None:
    if count > limits.LEVELS:
        raise DataError(
            f"{node.label} has {count:,} levels, and the limit for a factor is {limits.LEVELS:,}. "
            "If it identifies rows, leave it out of the formula; otherwise merge levels, or "
            "absorb the column itself with feglm(), as in y ~ x | id."
        )


def _levels_present(call: Arguments, node: Node, x: Vector) -> tuple[str, ...]:
    """The levels that R's factor() gives: those that occur, in the order natural to their kind."""
    if not x.is_coded:
        found = call.gather(node, vectors.distinct_values)
        values = found[0] if len(found) == 1 else np.unique(np.concatenate(found))
        check_level_count(node, len(values))
        return tuple(dict.fromkeys(vectors.labels_of_numbers(x, values)))
    found_in_parts = call.gather(node, vectors.used_levels)
    check_level_count(node, max(map(len, found_in_parts)))
    used = set[str]().union(*found_in_parts)
    check_level_count(node, len(used))
    if x.kind == "text":
        return tuple(sorted(used, key=sort_key))
    return tuple(level for level in x.levels if level in used)


def as_factor(call: Arguments, node: Node, *, drop: bool = False) -> Vector:
    """An argument as a factor. Levels unseen in fitting come last, to be refused if used."""
    x = call.evaluate(node)
    if x.data.ndim == 2:
        raise node.error(f"{call.name}() takes one column, not a matrix")
    if x.kind == "factor" and not drop:
        return x
    levels = call.learn(lambda: _levels_present(call, node, x), f"levels in {node.label}")
    return vectors.on_levels(x, levels, extend=True)._replace(ordered=x.ordered)


def _with_missing(values: Vector) -> list[str]:
    """The values as text, with "NA" for a missing one."""
    text = missing_as_level(vectors.as_text(values))
    return [text.levels[code] for code in text.data]


def with_labels(call: Arguments, factor: Vector) -> Vector:
    labels, known = _with_missing(call.constant("labels")), len(factor.levels)
    if len(labels) == 1 and known > 1:
        labels = [f"{labels[0]}{number}" for number in range(1, known + 1)]
    if len(labels) != known:
        raise call.error("labels", f"one for each of the {known} levels, not {len(labels)}")
    return vectors.relabelled(factor, labels)


@r_function("factor ordered", "x levels labels exclude ordered")
def _factor(call: Arguments) -> Vector:
    x = call.single("x")
    # By default only NA is excluded, so any exclude= that does not list NA makes it a level.
    keeps_missing = "exclude" in call.named and not (
        "exclude" in call and call.constant("exclude").missing().any()
    )
    if "levels" in call:
        given = call.constant("levels")
        levels = tuple(_with_missing(given) if keeps_missing else call.labels("levels"))
        if len(set(levels)) < len(levels):
            raise call.error("levels", "distinct")
        if keeps_missing and given.missing().any():
            x = missing_as_level(vectors.as_text(x))
        factor = vectors.on_levels(x, levels, extend=False)
    else:
        factor = as_factor(call, call["x"], drop=True)
        if keeps_missing and _has_missing(call):
            factor = _add_missing(factor)
    if "exclude" in call:
        excluded = set(call.labels("exclude"))
        kept = tuple(level for level in factor.levels if level not in excluded)
        factor = vectors.on_levels(factor, kept, extend=False)
    is_ordered = call.flag("ordered", call.name == "ordered" or x.ordered)
    if is_ordered or "labels" in call:
        factor = call.as_in_fitting(call["x"], factor)
    return (with_labels(call, factor) if "labels" in call else factor)._replace(ordered=is_ordered)


def _has_missing(call: Arguments) -> bool:
    return call.learn(lambda: any(call.gather(call["x"], lambda x: x.missing().any())), "missing")


@r_function("as.factor as.ordered droplevels", "x")
def _convert(call: Arguments) -> Vector:
    factor = as_factor(call, call["x"], drop=call.name == "droplevels")
    if factor.ordered or call.name == "as.ordered":
        return call.as_in_fitting(call["x"], factor)._replace(ordered=True)
    return factor


def missing_as_level(factor: Vector, label: str = "NA") -> Vector:
    codes = np.where(factor.data < 0, len(factor.levels), factor.data.astype(np.intp))
    return vectors.relabelled(factor._replace(data=codes), [*factor.levels, label])


def _add_missing(factor: Vector) -> Vector:
    """Missing values get a level of their own, even beside the text "NA" (Namibia, say)."""
    return missing_as_level(factor, "<NA>" if "NA" in factor.levels else "NA")


@r_function("addNA", "x ifany")
def _add_missing_level(call: Arguments) -> Vector:
    factor = as_factor(call, call["x"])
    return factor if call.flag("ifany") and not _has_missing(call) else _add_missing(factor)


@r_function("levels", "x", summarizes=True)
def _levels(call: Arguments) -> Vector:
    return vectors.text(call.learn(lambda: as_factor(call, call["x"]).levels))


@r_function("relevel", "x ref")
def _relevel(call: Arguments) -> Vector:
    factor = as_factor(call, call["x"])
    if factor.ordered:
        raise call.error("x", "unordered: write relevel(factor(x, ordered = FALSE), ...)")
    if call.constant("ref").is_coded:
        first = call.word("ref", "")
        if first not in factor.levels:
            raise call.error("ref", f"one of the levels {listing(factor.levels)}, not {first!r}")
    else:
        first = factor.levels[call.whole("ref", 1, len(factor.levels)) - 1]
    return vectors.on_levels(factor, tuple(dict.fromkeys([first, *factor.levels])), extend=False)
