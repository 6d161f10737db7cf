"""A Dask frame as a scope: it holds no rows, and learns by passes over the partitions.

Each expression is evaluated here first, on an empty frame, which is when levels, means and knots
are learned. The partitions then evaluate it under what was learned.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Self, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection

from pyglm.design.conversion import conformed
from pyglm.design.evaluator import evaluate
from pyglm.design.scope import Scope
from pyglm.design.syntax import Call, Node
from pyglm.design.tables import Table
from pyglm.design.vectors import Vector
from pyglm.errors import DataError
from pyglm.sources.dask_partition import PartitionReader
from pyglm.sources.dask_rows import DaskRows
from pyglm.sources.dask_source import open_dask_source
from pyglm.sources.dask_types import Sighting, common_type, is_declared, sight_columns
from pyglm.sources.recipe import Recipe, open_source
from pyglm.sources.source import Source

T = TypeVar("T")


class DaskScope(Scope):
    def __init__(self, frame: Any, env: Mapping[str, Any] | None = None) -> None:
        # A Dask frame changes in place when a column is assigned, so keep a copy.
        self.dask_rows = DaskRows(frame.copy())
        super().__init__(Table(self.dask_rows.empty), env)

    def reader(self) -> PartitionReader:
        env = {name: value for name, value in self.env.items() if not is_dask_collection(value)}
        return PartitionReader(
            env, self.learned.copy(), self.is_new_data, tuple(self.dask_rows.attached)
        )

    def gather(self, summarize: Callable[[Scope], T]) -> list[T]:
        reader = self.reader()
        projection = self.dask_rows.projection(reader, summarize)
        summaries: list[T] = projection.run(partial(_summarized, reader, summarize))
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


def _summarized(
    reader: PartitionReader, summarize: Callable[[Scope], T], number: int, frame: pd.DataFrame
) -> list[T]:
    return [summarize(reader.scope(frame, number))]


def _shape_of(node: Call, part: Scope) -> Vector | None:
    vector = evaluate(node, part)
    levels = vector.levels if vector.kind == "factor" else ()
    return vector._replace(data=vector.data[:0].copy(), levels=levels) if part.rows else None


@open_source.register
def _open(scope: DaskScope, recipe: Recipe) -> Source:
    return open_dask_source(scope.dask_rows, scope.reader(), recipe)


def dask_scope(data: object, env: Mapping[str, Any] | None = None) -> DaskScope:
    if not isinstance(data, dd.DataFrame):
        raise DataError(
            f"the data must be a Dask DataFrame, not a Dask {type(data).__name__}. Convert it "
            "with .to_frame(), or with dask.dataframe.from_dask_array or from_delayed."
        )
    return DaskScope(data, env)
