"""The rows that an average is taken over, with their weights and their groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.recipe import Recipe
from pyglm.blocks.source import MemorySource, Source
from pyglm.design.selection import Rows
from pyglm.errors import DataError, listing, suggestion
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.interface.model import Model
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate
from pyglm.rlang.scope import Scope

T = TypeVar("T")
Key: TypeAlias = tuple[Any, ...]
"""A group's value in each of some columns, None where it is missing."""
_GIVEN_WEIGHTS = "(wts)"


@dataclass(frozen=True, eq=False)
class Partition:
    """The rows of positive weight in one partition of the data. In memory there is just one."""

    scope: Scope
    rows: Rows
    blocks: list[Block]
    weights: Floats

    def used(self, values: Any) -> Any:
        """Of a value for each row of the table, those of these rows."""
        return values if self.rows.used is None else values[self.rows.used]

    def column(self, name: str) -> Vector:
        vector = _column(self.scope, name)
        return vector._replace(data=self.used(vector.data))

    def groups(self, names: Sequence[str]) -> tuple[Ints, list[Key]]:
        """Each row's place among the combinations of these columns that occur, and those."""
        codes, columns = np.zeros(self.rows.size, np.intp), list(map(self.column, names))
        for column in columns:
            own, values = pd.factorize(column.data, use_na_sentinel=False)
            codes = pd.factorize(codes * len(values) + own)[0]
        examples = np.empty(codes.max(initial=-1) + 1, np.intp)
        examples[codes] = np.arange(len(codes))
        return codes, list(zip(*(_values(column, examples) for column in columns), strict=True))


class _Reader(NamedTuple):
    """Makes a `Partition` of a scope. It holds no rows, so it is cheap to send to workers."""

    recipe: Recipe
    weights: str | bool
    """A column, or whether to use the weights of the fit."""

    def read(self, scope: Scope, source: Source | None = None) -> Partition:
        scope = scope.forked()
        rows = self.recipe.selection.rows(scope)
        blocks = list(
            (source if isinstance(source, MemorySource) else self.recipe.build(scope)).blocks
        )
        prior = np.concatenate([block.prior_weights() for block in blocks])
        whole = Partition(scope, rows, blocks, prior if self.weights is True else np.sign(prior))
        weights = whole.weights
        if isinstance(self.weights, str):
            weights = weights * _checked_weights(whole, self.weights)
        if weights.all():
            return Partition(scope, rows, blocks, weights)
        # Rows of zero weight take no part, so their means need not be valid.
        kept: Bools = weights > 0
        used = np.zeros(scope.rows, bool)
        used[whole.used(np.arange(scope.rows))] = kept
        masks = np.split(kept, np.cumsum([block.rows for block in blocks[:-1]], dtype=int))
        blocks = list(map(Block.take, blocks, masks))
        return Partition(
            scope, Rows(used, None, int(kept.sum()), rows.incomplete), blocks, weights[kept]
        )

    def visit(self, summarize: Callable[[Partition], T], scope: Scope) -> T:
        return summarize(self.read(scope))


class Population:
    """The fitted rows or, needing only the model's `spec`, the complete rows of `newdata`."""

    def __init__(self, model: Model, newdata: object = None, weights: object = False) -> None:
        """`weights` is a column, a value for each row, or True for the weights of the fit."""
        source = None
        if newdata is None:
            scope, recipe, source = model.sample.scope.branched(), model.sample.recipe, model.source
        elif weights is True:
            raise DataError("the fit's weights say nothing about newdata. Give wts a column of it.")
        else:
            scope, recipe = model.spec.recipe(newdata)
        if not isinstance(weights, str | bool):
            scope, weights = scope.attach(_GIVEN_WEIGHTS, weights), _GIVEN_WEIGHTS
        self.scope, self._reader = scope, _Reader(recipe, weights)
        self._whole = self._reader.read(scope, source) if scope.is_whole else None

    def gather(self, summarize: Callable[[Partition], T]) -> list[T]:
        """A summary of each partition, in one pass."""
        if self._whole:
            return [summarize(self._whole)]
        return self.scope.gather(partial(self._reader.visit, summarize))

    def groups(self, names: Sequence[str]) -> list[Key]:
        """The combinations of these columns that occur, sorted as marginaleffects sorts them."""
        found = self.gather(partial(_groups_and_levels, names))
        orders = []
        for by_partition in zip(*(levels for _, levels in found), strict=True):
            levels = dict.fromkeys(level for own in by_partition for level in own)
            orders.append({level: place for place, level in enumerate(levels)})
        return sorted({key for keys, _ in found for key in keys}, key=partial(_rank, orders))


def _groups_and_levels(
    names: Sequence[str], part: Partition
) -> tuple[list[Key], list[Sequence[str]]]:
    columns = map(part.column, names)
    return part.groups(names)[1], [c.levels if c.kind == "factor" else () for c in columns]


def _rank(orders: Sequence[Mapping[str, int]], key: Key) -> list[tuple[bool, Any]]:
    """A factor goes by its levels and anything else by value, with the missing last."""
    return [(v is None, order.get(v, v)) for order, v in zip(orders, key, strict=True)]


def _column(scope: Scope, name: str) -> Vector:
    """Any column of the data, whether or not the model uses it."""
    if name in scope.given or scope.is_per_row(name) or scope.trim:
        vector = evaluate(syntax.name(name), scope)
    elif name in scope.table.positions:
        vector = scope.raw_column(name)
    else:
        names = scope.table.names
        advice = suggestion(name, names) or f" The columns are {listing(names)}."
        raise DataError(f"the data has no column {name!r}.{advice}")
    if vector.data.ndim == 2:
        raise DataError(f"{name} has several columns, and only one value a row can be used here.")
    return vector


def _values(column: Vector, rows: Ints) -> list[Any]:
    """As plain Python values."""
    column = column._replace(data=column.data[rows])
    is_present = ~column.missing()
    data, values = column.data[is_present], np.full(len(rows), None, object)
    if column.is_coded:
        values[is_present] = np.array(column.levels, object)[data]
    elif column.seconds:
        values[is_present] = vectors.labels_of_numbers(column, data)
    else:
        values[is_present] = data.astype(bool) if column.kind == "logical" else data
    return list(values)


def _checked_weights(part: Partition, name: str) -> Floats:
    column, shown = part.column(name), name.strip("()") if name == _GIVEN_WEIGHTS else name
    if column.is_coded and part.rows.size:
        raise DataError(f"wts must be numbers, and {shown} holds text or levels.")
    weights = column.floats
    if (bad := ~((weights >= 0) & np.isfinite(weights))).any():
        first = int(np.argmax(bad))
        raise DataError(
            f"the weight ({shown}) is {weights[first]:g} in "
            f"{part.scope.table.row(part.rows.position(first))}. Weights must be 0 or more."
        )
    return weights
