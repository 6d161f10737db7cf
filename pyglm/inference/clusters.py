"""The scores summed within clusters, for clustered covariances."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.keys import read_clusters, with_keys
from pyglm.blocks.source import Source
from pyglm.errors import DataError
from pyglm.interface.model import Model
from pyglm.interface.parameters import Derivatives, Predictors
from pyglm.linalg import Factorization


class ClusteredMeat(NamedTuple):
    """For the clusters of one variable, or the cells of `order` variables together."""

    meat: Floats
    """In the coordinates that make the bread the identity, with no small-sample correction."""
    clusters: int
    order: int

    @property
    def sign(self) -> int:
        """Cells are counted with each of their variables, and so are taken off again."""
        return 1 if self.order % 2 else -1


def clustered_meats(model: Model, cluster: object) -> list[ClusteredMeat]:
    """One for each way of clustering, and then for each combination of ways."""
    scope, ways = read_clusters(model.sample, cluster)
    meats = []
    for order in range(1, len(ways) + 1):
        for chosen in combinations(ways, order):
            source = with_keys(model.sample, scope, [node for way in chosen for node in way])
            meats.append(ClusteredMeat(*_meat(model, source), order))
    return meats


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


def _sums(
    predictors: Predictors,
    scores_of: Callable[[Block], Derivatives],
    bread: Factorization,
    block: Block,
) -> tuple[_KeyedSums, _KeyedSums | None]:
    """By cluster, and for an eliminated factor by each cluster and level that occur together."""
    block = block.weighted()
    assert block.extra is not None
    scores, by_level = scores_of(block), None
    if bread.extra is not None:
        places = np.maximum(np.cumsum(bread.extra > 0) - 1.0, 0.0)
        levels = next(
            group.spread(places).astype(np.intp)[codes]
            for group, (codes, _) in zip(block.layout.groups, block.groups, strict=True)
            if bread.extra[group.columns].any()
        )
        by_level = _KeyedSums(scores[0] * block.times(np.sqrt(bread.extra)), block.extra, levels)
    return _KeyedSums(predictors.along(scores, bread.root, block), block.extra), by_level


def _meat(model: Model, source: Source) -> tuple[Floats, int]:
    bread = model.bread
    visit = partial(_sums, model.predictors, model.scores(), bread)
    by_cluster, by_level = source.total(visit, bread.root.shape[1])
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
    return meat, count
