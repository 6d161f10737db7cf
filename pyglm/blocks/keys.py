"""Which cluster or stratum each row is in, as keys that agree across the parts of the data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.blocks.recipe import open_source
from pyglm.blocks.sample import Sample, column_or_expression
from pyglm.blocks.source import MemorySource, Source
from pyglm.design.selection import Rows, describe, refuse_unusable
from pyglm.errors import DataError
from pyglm.frames.vectors import Vector, group_keys
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Chain, Node, Prefix

_MOST_WAYS = 6


def group_vector(node: Node, scope: Scope, rows: Rows) -> Vector:
    """A variable that names groups, on the rows used."""
    refuse_unusable(node, scope, rows.used)
    vector = per_row(node, scope)
    if vector.data.ndim != 1:
        raise DataError(f"{describe(node)} has several columns, and a group is one value a row.")
    return vector if rows.used is None else vector._replace(data=vector.data[rows.used])


def combined_keys(vectors: Iterable[Vector]) -> NDArray[np.uint64]:
    """A number for each position, which is equal where all the vectors are."""
    # A number's bits are far from random, so earlier keys are hashed before another joins.
    return reduce(lambda keys, own: pd.util.hash_array(keys) + own, map(group_keys, vectors))


def row_keys(nodes: Sequence[Node], scope: Scope, rows: Rows) -> NDArray[np.uint64]:
    """A number for each row used, which is equal where all the variables are."""
    return combined_keys(group_vector(node, scope, rows) for node in nodes)


def with_keys(sample: Sample, scope: Scope, nodes: Sequence[Node]) -> Source:
    """The sample's blocks, with the keys of these variables as `extra`."""
    recipe = sample.recipe
    if isinstance(sample.source, MemorySource) and not recipe.reads_extra:
        scope = scope.forked()
        return sample.source.with_extra(row_keys(nodes, scope, recipe.selection.rows(scope)))
    for node in nodes:
        per_row(node, scope)  # Whatever it learns from all the rows is learned here.
    return open_source(scope, replace(recipe, extra=partial(row_keys, tuple(nodes))))


def read_clusters(
    sample: Sample, cluster: Any, argument: str = "cluster"
) -> tuple[Scope, list[list[Node]]]:
    """For each way of clustering, the variables whose combination it is."""
    scope, ways = sample.scope.branched(), list[list[Node]]()
    is_list = isinstance(cluster, list | tuple) and 0 < len(cluster) <= _MOST_WAYS
    if isinstance(cluster, str):
        ways = _written(cluster, scope)
    elif is_list and len(cluster) != scope.rows and all(isinstance(c, str) for c in cluster):
        ways = [way for text in cluster for way in _written(text, scope)]
    else:
        columns = (
            [c for _, c in cluster.items()] if isinstance(cluster, pd.DataFrame) else [cluster]
        )
        for number, values in enumerate(columns, 1):
            name = f"({argument})" if len(columns) == 1 else f"({argument} {number})"
            scope = scope.attach(name, values)
            ways.append([syntax.name(name)])
    if not 0 < len(ways) <= _MOST_WAYS:
        raise DataError(f"{argument} names from 1 to {_MOST_WAYS} variables, not {len(ways)}.")
    return scope, ways


def _written(text: str, scope: Scope) -> list[list[Node]]:
    text = text if text in scope.table.positions else text.strip().removeprefix("~").strip()
    return grouping_terms(column_or_expression(text, scope))


def grouping_terms(node: Node) -> list[list[Node]]:
    """`a + b^c` as [[a], [b, c]]. A colon, like a caret, combines its variables."""
    return [_operands(term, ":", "^") for term in _operands(node, "+")]


def _operands(node: Node, *operators: str) -> list[Node]:
    while isinstance(node, Prefix) and node.operator == "(":
        node = node.operand
    if isinstance(node, Chain) and set(node.operators) <= set(operators):
        return [inner for operand in node.operands for inner in _operands(operand, *operators)]
    if isinstance(node, Chain) and "+" not in operators and set(node.operators) & set("+-*/"):
        raise node.error(
            "write a + b for two groupings, a:b for one combined, or I() for arithmetic"
        )
    return [node]
