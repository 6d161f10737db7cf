"""One partition of a Dask frame as a scope. Everything here is sent to the workers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pyglm.design.conversion import conformed
from pyglm.design.scope import Scope
from pyglm.design.syntax import Call, Name
from pyglm.design.tables import Table
from pyglm.design.vectors import Vector
from pyglm.errors import DataError

T = TypeVar("T")


def result_key(node: Call) -> str:
    """Where a scope's memory keeps the type that a user's function returns."""
    return f"type of {node.label}"


class PartitionTable(Table):
    def __init__(self, frame: pd.DataFrame, number: int | None = None) -> None:
        super().__init__(frame)
        self._number = number
        self.read: set[str] = set()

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

    def apply(self, node: Call, result_for: Callable[[slice], Vector]) -> Vector:
        if (summary := self.memory.get(f"call {node.label} value")) is not None:
            return summary  # type: ignore[no-any-return]
        model: Vector | None = self.memory.get(result_key(node))
        if not self.rows:  # Many functions fail on no values, or return another type.
            return model or Vector("number", np.empty(0), per_row=True)
        result = result_for(slice(None))._replace(per_row=True)
        if len(result.data) != self.rows or (model is None and _looks_across(result, result_for)):
            raise node.error(
                f"{node.function}() looks across rows, and on a Dask frame it would see one "
                "partition at a time. Use mean(), sd(), scale() or quantile() in the formula, "
                "or compute the variable in Dask and assign it as a column"
            )
        return conformed(result, model, node.label) if model and model.is_coded else result


def _looks_across(result: Vector, result_for: Callable[[slice], Vector]) -> bool:
    """Whether some rows get other values once the rest are taken away."""
    rows = len(result.data)
    cut = rows // 3 + 1
    pieces = (slice(cut), slice(cut, None)) if cut < rows else ()
    return not all(_agree(result._replace(data=result.data[p]), result_for(p)) for p in pieces)


def _agree(a: Vector, b: Vector) -> bool:
    if a.data.shape != b.data.shape:
        return False
    if a.is_coded and b.is_coded:
        return np.array_equal(*(np.array([*v.levels, None])[v.data] for v in (a, b)))
    if a.is_coded or b.is_coded:
        return bool(a.missing().all() and b.missing().all())
    return np.allclose(a.floats, b.floats, rtol=1e-10, atol=0, equal_nan=True)


@dataclass(frozen=True, eq=False)
class Knowledge:
    """All of a scope but its rows."""

    env: Mapping[str, Any]
    memory: Mapping[str, Any]
    is_new_data: bool
    attached: tuple[str, ...]
    """Columns that travel with the frame but are not its own, such as `(weights)`."""

    def scope(self, frame: pd.DataFrame, number: int | None = None) -> PartitionScope:
        attached = [name for name in self.attached if name in frame.columns]
        own = frame.drop(columns=attached) if attached else frame
        scope = PartitionScope(PartitionTable(own, number))
        scope.env, scope.memory = dict(self.env), dict(self.memory)
        scope.is_new_data = self.is_new_data
        for name in attached:
            scope = scope.attach(name, frame[name])
        return scope
