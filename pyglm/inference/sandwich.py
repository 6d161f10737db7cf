"""Robust covariances, as in R's sandwich package."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Floats
from pyglm.design import syntax
from pyglm.design.evaluator import per_row
from pyglm.design.reader import read
from pyglm.design.scope import Scope
from pyglm.design.selection import Rows, refuse_unusable
from pyglm.design.syntax import Chain, Node
from pyglm.errors import DataError, FitError, one_of
from pyglm.fitting.model import Model
from pyglm.fitting.solution import RowValues
from pyglm.inference.influence import leverages
from pyglm.sources.block import Block, Gram
from pyglm.sources.recipe import open_source
from pyglm.sources.source import quietly

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_CLUSTER = syntax.name("(cluster)")


class Covariance(NamedTuple):
    matrix: Floats
    """Zero where aliased."""
    description: str
    """Empty for the model's own."""


@quietly
def covariance(model: Model, kind: str | None = None, cluster: object = None) -> Covariance:
    if kind is None and cluster is None:
        return Covariance(model.covariance(), "")
    if model.is_penalized:
        raise FitError("robust errors are not defined for a Firth fit. Use its profile intervals.")
    nobs, root = model.totals.nobs, model.solution.factorization.full_root()
    if cluster is None:
        kind = one_of("the type of covariance", kind, _LEVERAGE_POWERS)
        meat, description = _meat(model, root, _LEVERAGE_POWERS[kind]), f"robust ({kind})"
    else:
        kind = one_of("with cluster=, the type of covariance", kind or "HC0", ["HC0", "HC1"])
        meat, count = _clustered_meat(model, root, cluster)
        by = f" by {cluster}" if isinstance(cluster, str) else ""
        description, nobs = f"clustered{by} ({count:,} clusters, {kind})", nobs - 1
    if kind == "HC1":
        meat = meat * nobs / np.float64(model.df_residual)
    return Covariance(root @ meat @ root.T, description)


def _squared_scores(rows: RowValues, root: Floats, power: int, block: Block) -> Floats:
    weights, scores = rows.working(block)
    squares = np.square(scores)
    if not power:
        return squares
    hat = leverages(weights, root, block)
    if (hat == 1).any():
        raise FitError(
            f"HC{power + 1} is not defined here, because a row has leverage 1: it alone "
            "determines a coefficient. Use HC0 or HC1, or merge the level that it stands in."
        )
    return squares / (1 - hat) ** power


def _meat(model: Model, root: Floats, power: int) -> Floats:
    """The cross-products of the scores, in the coordinates that make the bread the identity."""
    squares = partial(_squared_scores, model.solution.rows, root, power)

    def gram(block: Block) -> Gram:
        return block.gram(squares(block))

    def whitened_gram(block: Block) -> Floats:
        rows = block.times(root)
        return (rows.T * squares(block)) @ rows

    if model.solution.factorization.is_well_conditioned:
        return model.source.total(gram).assemble(model.source.layout).quadratic(root)
    return model.source.total(whitened_gram, root.shape[1])


class _ClusterSums:
    """Rows summed by key. Parts are merged only once they outgrow the last merge."""

    def __init__(self, keys: NDArray[Any], rows: Floats) -> None:
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(
            np.concatenate([np.ones(min(len(keys), 1), bool), keys[1:] != keys[:-1]])
        )
        self.parts = [(keys[starts], np.add.reduceat(rows[order], starts))]

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        self.parts += other.parts
        sizes = [len(keys) for keys, _ in self.parts]
        return self.merged() if sum(sizes) > 3 * sizes[0] else self

    def merged(self) -> "_ClusterSums":
        if len(self.parts) == 1:
            return self
        keys, rows = zip(*self.parts, strict=True)
        return _ClusterSums(np.concatenate(keys), np.concatenate(rows))


def _cluster_keys(node: Node, scope: Scope, rows: Rows) -> NDArray[Any]:
    """Keys that agree across parts of the data without a list of all the clusters."""
    refuse_unusable(node, scope, rows.used)
    vector = per_row(node, scope)
    if vector.data.ndim != 1:
        raise DataError("cluster must be one column. For combinations, use interaction(a, b).")
    keys = vector.data if rows.used is None else vector.data[rows.used]
    return (
        pd.util.hash_array(np.array(vector.levels, dtype=object))[keys] if vector.is_coded else keys
    )


def _cluster_scores(rows: RowValues, root: Floats, block: Block) -> _ClusterSums:
    if block.weights is not None:
        block = block.take(block.weights > 0)
    assert block.extra is not None
    scores = block.times(root)
    scores *= rows.working(block)[1][:, None]
    return _ClusterSums(block.extra, scores)


def _clustered_meat(model: Model, root: Floats, cluster: object) -> tuple[Floats, int]:
    scope = model.sample.scope
    if isinstance(cluster, str):
        is_column = cluster in scope.table.positions
        node = syntax.name(cluster) if is_column else read(cluster.strip().removeprefix("~"))
        if isinstance(node, Chain) and "+" in node.operators:
            raise node.error("clusters are one column: for combinations, use interaction(a, b)")
    else:
        node, scope = _CLUSTER, scope.attach(_CLUSTER.name, cluster)
    per_row(node, scope)
    source = open_source(scope, replace(model.sample.recipe, extra=partial(_cluster_keys, node)))
    visit = partial(_cluster_scores, model.solution.rows, root)
    sums = source.total(visit, root.shape[1]).merged().parts[0][1]
    if len(sums) < 2:
        raise DataError("clustered errors need at least two clusters, and the rows used have one.")
    return sums.T @ sums * (len(sums) / (len(sums) - 1)), len(sums)
