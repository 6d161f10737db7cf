"""A Dask frame as a scope: it holds no rows, and learns by passes over the partitions.

Each expression is evaluated here first, on an empty frame, which is when levels, means and knots
are learned. The partitions then evaluate it under what was learned.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Self, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection

from pyglm.blocks.dask.partition import PartitionReader
from pyglm.blocks.dask.plans import have_same_rows, rows_held, without_samples
from pyglm.blocks.dask.rows import DaskRows
from pyglm.blocks.dask.source import open_dask_source
from pyglm.blocks.dask.types import Sighting, common_type, is_declared, sight_columns
from pyglm.blocks.pairing import same_rows
from pyglm.blocks.recipe import Recipe, open_source
from pyglm.blocks.source import Source
from pyglm.blocks.trimming import Trimmer, trimmed
from pyglm.errors import DataError
from pyglm.frames.conversion import conformed
from pyglm.frames.tables import Table
from pyglm.frames.vectors import Vector, to_python
from pyglm.rlang.evaluator import evaluate
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Node

T = TypeVar("T")


class DaskScope(Scope):
    def __init__(self, frame: Any, env: Mapping[str, Any] | None = None) -> None:
        # A Dask frame changes in place when a column is assigned, so keep a copy.
        self.dask_rows = DaskRows(frame.copy())
        super().__init__(Table(self.dask_rows.empty), env)

    def branched(self) -> Self:
        scope = super().branched()
        scope.dask_rows = replace(self.dask_rows, seen=self.dask_rows.seen.copy())
        return scope

    def reader(self) -> PartitionReader:
        env = {name: value for name, value in self.env.items() if not is_dask_collection(value)}
        return PartitionReader(
            env, self.learned.copy(), self.is_new_data, tuple(self.dask_rows.attached)
        )

    def gather(self, summarize: Callable[[Scope], T]) -> list[T]:
        projection = self.dask_rows.projection(self.reader(), summarize)
        summaries: list[T] = projection.run(partial(_summarized, summarize))
        return summaries

    def attach(self, name: str, values: object) -> Self:
        rows = self.dask_rows.with_series(name, values)
        scope = super().attach(name, rows.empty[name])
        scope.dask_rows = rows
        return scope

    def repeated(self, value: float) -> object:
        return self.dask_rows.frame.assign(repeated=value)["repeated"]

    def _from_env(self, name: str) -> Vector:
        if is_dask_collection(self.env[name]):
            raise DataError(
                f"{name} in env is a Dask collection. Assign it as a column of the frame or, "
                "if it is small, compute() it."
            )
        is_unchecked = name not in self.learned.env_is_per_row
        vector = super()._from_env(name)
        if is_unchecked and 1 < len(vector.data) == sum(self.gather(attrgetter("rows"))):
            del self.learned.env_is_per_row[name]
            raise DataError(
                f"{name} in env has a value for each row, and cannot be matched with the "
                "partitions of a Dask frame. Store the values as a column of the frame."
            )
        return vector

    def expect(self, nodes: Iterable[Node]) -> None:
        """Learn the types of all the columns that they name, in one pass at most."""
        if not self.is_new_data:
            named = dict.fromkeys(name for node in nodes for name in node.names())
            new = [n for n in named if n in self.table.positions and n not in self.learned.types]
            self.learned.types.update(self._types(new))

    def _learn_type(self, name: str) -> Vector:
        return self._types([name])[name]

    def _types(self, names: Sequence[str]) -> dict[str, Vector]:
        declared = [name for name in names if is_declared(self.table.column(name).dtype)]
        sightings: dict[str, Sequence[Sighting]] = {
            name: [Sighting(self.column_type(name))] for name in declared
        }
        if others := [name for name in names if name not in sightings]:
            by_partition = self.gather(partial(sight_columns, others))
            sightings.update(zip(others, zip(*by_partition, strict=True), strict=True))
        return {name: common_type(seen, name) for name, seen in sightings.items()}

    def _apply(self, node: Call, result_for: Callable[[slice], Vector]) -> Vector:
        if self.learned.is_row_wise.get(node.label) is False:
            return super()._apply(node, result_for)  # Refused, as for new rows in memory.
        if node.label not in self.learned.result_types:
            self.learned.result_types[node.label] = self._type_of_result(node)
        return self.learned.result_types[node.label]

    def _type_of_result(self, node: Call) -> Vector:
        """The partitions also check here that the function works row by row."""
        found = [shape for shape in self.gather(partial(_shape_of, node)) if shape is not None]
        if found and not any(shape.is_coded for shape in found):
            return found[0]
        model = common_type([Sighting(shape) for shape in found if shape.is_coded], node.label)
        return conformed(Vector("number", np.empty(0)), model, node.label)


def _summarized(summarize: Callable[[Scope], T], part: Scope) -> list[T]:
    return [summarize(part)]


def _shape_of(node: Call, part: Scope) -> Vector | None:
    vector = evaluate(node, part)
    levels = vector.levels if vector.kind == "factor" else ()
    return vector._replace(data=vector.data[:0].copy(), levels=levels) if part.rows else None


@open_source.register
def _open(scope: DaskScope, recipe: Recipe) -> Source:
    return open_dask_source(scope, scope.dask_rows, scope.reader(), recipe)


@trimmed.register
def _trimmed(scope: DaskScope, trimmer: Trimmer) -> Scope:
    """A plan that reads files stays whole. One that holds the rows is cut down to those used."""
    frame, attached = without_samples(scope.dask_rows.frame), scope.dask_rows.attached
    attached = {name: without_samples(s) for name, s in attached.items() if name in trimmer.names}
    held = rows_held([frame, *attached.values()])
    if not held or held < sum(scope.gather(partial(_rows_used, trimmer))):
        kept = scope.forked()
        kept.dask_rows = replace(scope.dask_rows, frame=frame, attached=attached)
        kept.cache, kept.selected = {}, {}
        return trimmer.alike(kept, scope)
    parts = scope.gather(trimmer.rows_of)
    frames = [
        part.table.to_pandas().assign(**{k: to_python(v) for k, v in part.others.items()})
        for part in parts
    ]
    whole = dd.from_map(pd.DataFrame, frames, meta=frames[0].iloc[:0], enforce_metadata=False)  # type: ignore[no-untyped-call]
    kept = DaskScope(whole.drop(columns=list(attached)))
    for name in attached:
        kept = kept.attach(name, whole[name])
    return trimmer.finished(trimmer.alike(kept, scope), scope, parts)


def _rows_used(trimmer: Trimmer, part: Scope) -> int:
    return trimmer.selection.rows(part).size


@same_rows.register
def _same_rows(old: DaskScope, new: Scope, columns: Iterable[str], values: Any) -> bool:
    """A Series computed from the new frame's own rows fits them."""
    if not isinstance(new, DaskScope) or not isinstance(values, dd.Series):
        return False
    return have_same_rows(new.dask_rows.frame, values)


def dask_scope(data: object, env: Mapping[str, Any] | None = None) -> DaskScope:
    if not isinstance(data, dd.DataFrame):
        raise DataError(
            f"the data must be a Dask DataFrame, not a Dask {type(data).__name__}. Convert it "
            "with .to_frame(), or with dask.dataframe.from_dask_array or from_delayed."
        )
    return DaskScope(data, env)
