"""One partition of a Dask frame as a scope. Everything here is sent to the workers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pyglm.errors import DataError
from pyglm.frames.conversion import conformed
from pyglm.frames.tables import Table
from pyglm.frames.vectors import Vector
from pyglm.rlang import row_wise
from pyglm.rlang.learned import Learned
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Name

T = TypeVar("T")


class PartitionTable(Table):
    def __init__(self, frame: pd.DataFrame, number: int | None = None) -> None:
        super().__init__(frame)
        self._number = number
        self.read: set[str] = set()
        self.finite: set[str] = set()

    def is_finite(self, name: str) -> bool:
        return name in self.finite

    def _position(self, name: str) -> int:
        self.read.add(name)
        return super()._position(name)

    def vector(self, name: str) -> Vector:
        vector = super().vector(name)
        # An array that came over the network may be unaligned, which SciPy refuses.
        return vector if vector.data.flags.aligned else vector._replace(data=vector.data.copy())

    def row(self, position: int) -> str:
        """Labels often start again in each partition, so they alone do not name a row."""
        partition = "" if self._number is None else f" of partition {self._number}"
        return super().row(position) + partition


class PartitionScope(Scope):
    """Some of the rows. It applies what was learned from all of them, and learns nothing."""

    table: PartitionTable

    def gather(self, summarize: Callable[[Scope], T]) -> list[T]:
        raise DataError(
            "the formula needs a summary of all the rows that one partition cannot give. "
            "Compute that variable in Dask, and assign it as a column."
        )

    def lookup(self, node: Name) -> Vector:
        if node.name in self.given:
            self.table.read.add(node.name)
        return super().lookup(node)

    def _apply(self, node: Call, result_for: Callable[[slice], Vector]) -> Vector:
        model = self.learned.result_types.get(node.label)
        if not self.rows:  # Many functions fail on no values, or return another type.
            return model or Vector("number", np.empty(0), per_row=True)
        result = result_for(slice(None))._replace(per_row=True)
        if len(result.data) != self.rows or not (model or row_wise.is_row_wise(result, result_for)):
            raise node.error(
                f"{node.function}() looks across rows, and on a Dask frame it would see one "
                f"partition at a time. {row_wise.REMEDY}"
            )
        return conformed(result, model, node.label) if model and model.is_coded else result


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """Makes a scope of a partition, under what was learned from all of them."""

    env: Mapping[str, Any]
    learned: Learned
    is_new_data: bool
    attached: tuple[str, ...]
    """Columns that travel with the frame but are not its own, such as `(weights)`."""

    def scope(self, frame: pd.DataFrame, number: int | None = None) -> PartitionScope:
        attached = [name for name in self.attached if name in frame.columns]
        own = frame.drop(columns=attached) if attached else frame
        scope = PartitionScope(PartitionTable(own, number))
        scope.env, scope.learned = dict(self.env), self.learned.copy()
        scope.is_new_data = self.is_new_data
        for name in attached:
            scope = scope.attach(name, frame[name])
        return scope
