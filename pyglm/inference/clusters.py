"""The scores summed within clusters, for clustered covariances."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Floats
from pyglm.design import syntax
from pyglm.design.evaluator import per_row
from pyglm.design.scope import Scope
from pyglm.design.selection import Rows, refuse_unusable
from pyglm.design.syntax import Chain, Node
from pyglm.errors import DataError
from pyglm.fitting.model import Model
from pyglm.fitting.solution import RowValues
from pyglm.linalg import Factorization
from pyglm.sources.block import Block
from pyglm.sources.recipe import open_source
from pyglm.sources.sample import column_or_expression
from pyglm.sources.source import Source

_CLUSTER = syntax.name("(cluster)")


class _KeyedSums:
    """Rows to be summed by one or more keys. They are merged once they outgrow the last merge."""

    def __init__(self, rows: Floats, *keys: NDArray[Any]) -> None:
        self._parts = [(rows, *keys)]

    def __add__(self, other: "_KeyedSums") -> "_KeyedSums":
        self._parts += other._parts
        sizes = [part[0].size for part in self._parts]
        return _KeyedSums(*self.merged()) if sum(sizes) > max(3 * sizes[0], 2**20) else self

    def __getstate__(self) -> dict[str, Any]:
        """Only sums leave a worker, never the rows."""
        return {"_parts": [self.merged()]}

    def merged(self) -> tuple[NDArray[Any], ...]:
        """The sums, and then their keys, which are sorted."""
        rows, *keys = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.lexsort(keys) if len(keys) > 1 else np.argsort(keys[0])
        keys = [key[order] for key in keys]
        is_first, groups = np.ones(len(order), bool), np.empty(len(order), np.intp)
        is_first[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
        groups[order] = np.cumsum(is_first) - 1
        width = math.prod(rows.shape[1:])
        sums = np.bincount((groups[:, None] * width + np.arange(width)).ravel(), rows.ravel())
        shape = np.count_nonzero(is_first), *rows.shape[1:]
        return sums.reshape(shape), *(key[is_first] for key in keys)


def _keys(node: Node, scope: Scope, rows: Rows) -> NDArray[Any]:
    """Keys that agree across parts of the data without a list of all the clusters."""
    refuse_unusable(node, scope, rows.used)
    vector = per_row(node, scope)
    if vector.data.ndim != 1:
        raise DataError("cluster must be one column. For combinations, use interaction(a, b).")
    keys = vector.data if rows.used is None else vector.data[rows.used]
    return (
        pd.util.hash_array(np.array(vector.levels, dtype=object))[keys] if vector.is_coded else keys
    )


def _with_clusters(model: Model, cluster: object) -> Source:
    scope = model.sample.scope
    if isinstance(cluster, str):
        text = cluster if cluster in scope.table.positions else cluster.strip().removeprefix("~")
        node = column_or_expression(text, scope)
        if isinstance(node, Chain) and "+" in node.operators:
            raise node.error("clusters are one column: for combinations, use interaction(a, b)")
    else:
        node, scope = _CLUSTER, scope.attach(_CLUSTER.name, cluster)
    per_row(node, scope)
    return open_source(scope, replace(model.sample.recipe, extra=partial(_keys, node)))


def _sums(
    rows: RowValues, bread: Factorization, block: Block
) -> tuple[_KeyedSums, _KeyedSums | None]:
    """By cluster, and for an eliminated factor by each cluster and level that occur together."""
    block = block.weighted()
    assert block.extra is not None
    scores, whitened = rows.working(block)[1], block.times(bread.root)
    whitened *= scores[:, None]
    by_level = None
    if bread.extra is not None:
        places = np.maximum(np.cumsum(bread.extra > 0) - 1.0, 0.0)
        levels = next(
            group.spread(places).astype(np.intp)[codes]
            for group, (codes, _) in zip(block.layout.groups, block.groups, strict=True)
            if bread.extra[group.columns].any()
        )
        by_level = _KeyedSums(scores * block.times(np.sqrt(bread.extra)), block.extra, levels)
    return _KeyedSums(whitened, block.extra), by_level


def clustered_meat(model: Model, cluster: object) -> tuple[Floats, int]:
    """In the coordinates that make the bread the identity, with the number of clusters."""
    bread = model.solution.factorization
    visit = partial(_sums, model.solution.rows, bread)
    by_cluster, by_level = _with_clusters(model, cluster).total(visit, bread.root.shape[1])
    sums, clusters = by_cluster.merged()
    count = len(clusters)
    if count < 2:
        raise DataError("clustered errors need at least two clusters, and the rows used have one.")
    meat = sums.T @ sums
    if by_level:
        from scipy import sparse

        values, keys, levels = by_level.merged()
        shape = count, bread.rank - len(meat)
        table = sparse.csr_array((values, (np.searchsorted(clusters, keys), levels)), shape)
        cross = table.T @ sums
        meat = np.block([[meat, cross.T], [cross, (table.T @ table).toarray()]])
    return meat * (count / (count - 1)), count
