"""The columns on which R's arithmetic would go wrong, unless their type is changed first."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from pyglm.errors import PyglmError
from pyglm.frames.vectors import DAY
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Chain, Name, Node

_LARGEST_INTEGER = 2**31 - 1
_COMPARES_VALUES = frozenset(
    {"factor", "as.factor", "ordered", "as.ordered", "interaction", "as.character"}
    | {"==", "!=", "%in%"}
)


def _operations(node: Node) -> set[str]:
    if isinstance(node, Chain):
        return set(node.operators)
    return {node.function} if isinstance(node, Call) else set()


def _sizes_in(name: str, part: Scope) -> tuple[float, int]:
    """The largest absolute value if all are whole and otherwise infinity, and the rows."""
    values = np.abs(per_row(syntax.name(name), part).floats)
    values = values[np.isfinite(values)]
    return math.inf if (values % 1).any() else float(values.max(initial=0)), part.rows


def _bound(node: Node, sizes: dict[str, float], rows: int) -> float:
    """No integer that R computes from the columns within `node` is larger than this."""
    if isinstance(node, Name):
        return sizes.get(node.name, 0.0)
    bounds, operations = [_bound(n, sizes, rows) for n in node.children], _operations(node)
    if "*" in operations:
        return math.prod(max(bound, 1.0) for bound in bounds)
    if operations & {"+", "-"}:
        return sum(bounds)
    if operations & {"sum", "cumsum"}:
        return rows * sum(bounds)
    return max(bounds, default=0.0)


def _overflowing(nodes: Sequence[Node], numbers: Collection[str], scope: Scope) -> set[str]:
    """`read.csv` makes integers of whole numbers, and in R a product past 2^31 is NA."""
    computed = {name for node in nodes if node.children for name in node.names()}
    sizes, rows = {}, 0
    for name in computed.intersection(numbers):
        largest, counts = zip(*scope.gather(partial(_sizes_in, name)), strict=True)
        rows = sum(counts)
        if max(largest) <= _LARGEST_INTEGER:
            sizes[name] = max(largest)
    risky = [node for node in nodes if _bound(node, sizes, rows) > _LARGEST_INTEGER]
    return {name for node in risky for name in node.names() if name in sizes}


def _has_long_integers(name: str, part: Scope) -> bool:
    return per_row(syntax.name(name), part).has_long_integers


def conversions(
    nodes: Sequence[Node], columns: Sequence[str], frame: str, scope: Scope
) -> Iterator[str]:
    """Statements to run once the columns have their types."""
    types = {name: per_row(syntax.name(name), scope) for name in columns}
    numbers = [name for name in columns if types[name].kind == "number" and not types[name].seconds]
    beside_times, elsewhere = set(), {node.name for node in nodes if isinstance(node, Name)}
    for parent in (inner for node in nodes for inner in node.walk()):
        names = {n.name for n in parent.children if isinstance(n, Name) and n.name in types}
        if _operations(parent) & _COMPARES_VALUES:
            _refuse_long_integers(names.intersection(numbers), scope)
        if any(types[name].seconds == 1 for name in names):
            beside_times |= {name for name in names if types[name].seconds == DAY}
        else:
            elsewhere |= names
    if both := beside_times & elsewhere:
        raise PyglmError(
            f"{min(both)} is used as a date and also with a time of day, which R cannot mix. "
            "Compute the difference in a column of the data, and fit again."
        )
    overflowing = _overflowing(nodes, numbers, scope)
    for name in columns:
        column = f"{frame}${syntax.as_name(name)}"
        if name in overflowing:
            yield f"{column} <- as.numeric({column})"
        elif name in beside_times:  # R would subtract its days from the other's seconds.
            yield f'{column} <- as.POSIXct(format({column}), tz = "UTC")'


def _refuse_long_integers(names: Collection[str], scope: Scope) -> None:
    for name in sorted(names):
        if any(scope.gather(partial(_has_long_integers, name))):
            raise PyglmError(
                f"{name} holds whole numbers of over 15 digits, which R cannot tell apart. "
                "Replace them with shorter codes or with text, and fit again."
            )
