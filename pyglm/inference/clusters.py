"""The scores summed within clusters, for clustered covariances."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm import limits
from pyglm.arrays import Floats, row_dots
from pyglm.blocks.block import Block
from pyglm.blocks.keys import read_clusters, with_keys
from pyglm.blocks.source import Source
from pyglm.blocks.whole_rows import require_local
from pyglm.errors import DataError, FitError
from pyglm.interface.model import Model
from pyglm.interface.parameters import Derivatives, Predictors
from pyglm.linalg import Factorization
from pyglm.rlang.syntax import Node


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


def crossings(ways: Sequence[Sequence[Node]]) -> Iterator[tuple[list[Node], int]]:
    """The variables of each way of clustering and of each combination of ways, with its order."""
    for order in range(1, len(ways) + 1):
        for chosen in combinations(ways, order):
            yield [node for way in chosen for node in way], order


def clustered_meats(model: Model, cluster: object, power: float = 0.0) -> list[ClusteredMeat]:
    """A `power` of -1/2 or -1 corrects each cluster for its leverage, as HC2 and HC3 do."""
    scope, ways = read_clusters(model.sample, cluster)
    meats = []
    for nodes, order in crossings(ways):
        source = with_keys(model.sample, scope, nodes)
        found = _leveraged_meat(model, source, power) if power else _meat(model, source)
        meats.append(ClusteredMeat(*found, order))
    return meats


def described(cluster: object, meats: Sequence[ClusteredMeat], kind: str = "") -> str:
    counts = " and ".join(f"{meat.clusters:,}" for meat in meats if meat.order == 1)
    by = f" by {cluster}" if isinstance(cluster, str) else ""
    return f"clustered{by} ({counts} clusters{kind and ', '}{kind})"


def require_several(count: int) -> None:
    if count < 2:
        raise DataError("clustered errors need at least two clusters, and the rows used have one.")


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
    require_several(count := len(clusters))
    meat = sums.T @ sums
    if by_level:
        from scipy import sparse

        values, keys, levels = by_level.merged()
        shape = count, bread.rank - len(meat)
        table = sparse.csr_array((values, (np.searchsorted(clusters, keys), levels)), shape)
        cross = table.T @ sums
        meat = np.block([[meat, cross.T], [cross, (table.T @ table).toarray()]])
    return meat, count


def _whitened_rows(model: Model, root: Floats, block: Block) -> list[tuple[NDArray[Any], ...]]:
    """Each row's design times `root`, its working weight, its score and its cluster."""
    block = block.weighted()
    assert model.leverages is not None and block.extra is not None
    rows = block.times(root)
    squares = row_dots(rows, rows)
    weights = np.where(squares > 0, model.leverages(block) / squares, 0.0)
    return [(rows, weights, np.asarray(model.scores()(block)[0]), block.extra)]


def _leveraged_meat(model: Model, source: Source, power: float) -> tuple[Floats, int]:
    """A cluster's scores are first multiplied by (I - ZZ'W) to this power, as in R's `vcovCL`.

    Z is the cluster's whitened design. The matrix differs from the identity only within the span
    of Z, so a thin decomposition gives it, and no matrix of rows by rows is formed.
    """
    require_local(source, "HC2 or HC3 with clusters (unlike HC0 and HC1)")
    root = model.bread.full_root()
    if problem := limits.shortfall(4.0 * source.rows * root.shape[1]):
        raise FitError(f"HC2 or HC3 with clusters {problem}. Use HC0 or HC1.")
    parts = source.total(partial(_whitened_rows, model, root))
    rows, weights, scores, keys = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable")
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    require_several(len(sizes))
    meat = np.zeros((root.shape[1], root.shape[1]))
    for size in np.unique(sizes):  # Clusters of one size are decomposed together.
        members = order[starts[sizes == size, None] + np.arange(size)]
        z, w, score = rows[members], weights[members, None], scores[members, None]
        _, singular, axes = np.linalg.svd(z * np.sqrt(w), full_matrices=False)
        leverages = np.maximum(np.square(singular[..., None]), 1e-100)
        if leverages.max(initial=0) > 1 - 1e-10:
            raise FitError(
                "HC2 and HC3 are not defined here, because one cluster alone determines a "
                "coefficient, as it does when the clusters are also a term. Use HC0 or HC1."
            )
        gains = np.expm1(power * np.log1p(-leverages)) / leverages
        adjusted = score + z @ (
            axes.swapaxes(1, 2) @ (gains * (axes @ (z.swapaxes(1, 2) @ (w * score))))
        )
        sums = (z.swapaxes(1, 2) @ adjusted)[..., 0]
        meat += sums.T @ sums
    return meat, len(sizes)
