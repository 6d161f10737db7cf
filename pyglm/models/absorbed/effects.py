"""The estimated effects, with no rows: all that predictions for new data need of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy  # It loads its sparse arrays on first use.
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.keys import combined_keys, row_keys
from pyglm.design.selection import Rows, Selection
from pyglm.frames.collation import sort_key
from pyglm.frames.vectors import Vector, as_text
from pyglm.models.absorbed.dummies import Dummies
from pyglm.models.absorbed.projection import Projection, Target
from pyglm.rformat import Series
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Name, Node


@dataclass(frozen=True, eq=False)
class FactorEffects:
    variables: tuple[Node, ...]
    levels: tuple[Vector, ...]
    """For each variable, its value at each level."""
    values: Floats
    free: Floats
    """Columns of changes in the effects that change no fitted row. A row that they do change has
    a combination of levels that the data does not identify."""
    drift: Floats
    """The effects' part of the direction that aliasing or separation leaves undetermined."""

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(combined_keys(self.levels))

    def positions(self, scope: Scope, rows: Rows) -> tuple[Ints, Bools]:
        """The level of each row used, or -1 for none; and the rows whose level was not fitted."""
        scope = scope.branched()
        types = scope.learned.types
        for node in self.variables:  # An ordered column would refuse the levels that it lacks.
            if isinstance(node, Name) and node.name in types:
                types[node.name] = types[node.name]._replace(ordered=False)
        known = Selection(self.variables).rows(scope)
        positions = np.full(scope.rows, -1)
        keys = row_keys(self.variables, scope, known)
        positions[slice(None) if known.used is None else known.used] = self._index.get_indexer(
            pd.Index(keys)
        )
        is_new = (positions < 0) & (True if known.used is None else known.used)
        used = slice(None) if rows.used is None else rows.used
        return positions[used], is_new[used]

    def series(self) -> "pd.Series[float]":
        """Under fixest's labels, which join the parts of a combination with an underscore."""
        order = np.lexsort([_ranks(vector) for vector in self.levels[::-1]])
        texts = [as_text(vector) for vector in self.levels]
        parts = [np.array(text.levels, object)[text.data[order]].tolist() for text in texts]
        return Series(self.values[order], pd.Index(map("_".join, zip(*parts, strict=True))))


def _ranks(vector: Vector) -> NDArray[Any]:
    """Numbers that sort as R sorts the levels."""
    if vector.kind != "text":
        return np.unique(vector.data, return_inverse=True)[1]
    keys = list(map(sort_key, vector.levels))
    return np.take(np.argsort(sorted(range(len(keys)), key=keys.__getitem__)), vector.data)


def with_references(dummies: Dummies, effects: Floats) -> Floats:
    """The same sums, with zeros where fixest has them: after the first factor, at the level of the
    first row of each set of rows that a factor and the first one connect."""
    effects, (first, *others), (own, *spans) = effects.copy(), dummies.factors, dummies.spans
    for factor, span in zip(others, spans, strict=True):
        size = first.size + factor.size
        places = first.codes, np.add(factor.codes, first.size, dtype=np.intp)
        links = scipy.sparse.coo_array((np.ones(dummies.rows, bool), places), (size, size))
        components = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
        first_rows = np.unique(components[first.codes], return_index=True)[1]
        shifts = effects[span][factor.codes[first_rows]]
        effects[own] += shifts[components[: first.size]]
        effects[span] -= shifts[components[first.size :]]
    return effects


def free_directions(dummies: Dummies) -> Floats:
    """Two random vectors of the dummies' null space: random effects, less a fit of their sums.

    Unlike connected components, they show what is identified under any number of factors.
    """
    if len(dummies.factors) < 2:
        return np.zeros((dummies.size, 0))
    directions = np.random.default_rng(0).normal(size=(2, dummies.size))
    sums, targets = [], []
    for values in map(dummies.times, directions):
        sums.append(dummies.sums(values))
        targets.append(Target(float(values @ values), 1e-12))
    return np.subtract(directions, Projection(dummies).solve(np.array(sums), targets).effects).T


def looked_up(
    factors: Sequence[FactorEffects], scope: Scope, rows: Rows
) -> tuple[Floats, Floats, Bools]:
    """Each row's sum of effects (NaN if unknown) and of their `drift`, and if a level is new."""
    has_new_level = np.zeros(rows.size, bool)
    total, free, drift = np.zeros(rows.size), np.zeros((rows.size, 1)), np.zeros(rows.size)
    for factor in factors:
        positions, is_new = factor.positions(scope, rows)
        has_new_level |= is_new
        total += np.where(positions < 0, np.nan, factor.values[positions])
        free, drift = free + factor.free[positions], drift + factor.drift[positions]
    total[(np.abs(free) > 1e-5).any(axis=1)] = np.nan
    return total, drift, has_new_level
