"""The reference grid, and its design averaged term by term so that it is never written out."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyglm import limits
from pyglm.arrays import Bools, Floats
from pyglm.blocks.spec import DesignSpec
from pyglm.design.schema import Schema, TermColumns
from pyglm.errors import DataError, listing, suggestion
from pyglm.frames import vectors
from pyglm.frames.conversion import as_vector, conformed
from pyglm.frames.vectors import Vector, label_of
from pyglm.margins.reference import Reference, Value, columns_of
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

_CHUNK_NUMBERS = 2**21


def _margin(table: Floats, columns: Sequence[str], names: Sequence[str]) -> Floats:
    table = np.moveaxis(table, [columns.index(n) for n in names], range(len(names)))
    return np.asarray(table.sum(axis=tuple(range(len(names), table.ndim))))


class Grid:
    """Every combination of the values of the columns. In any list of them the first is fastest."""

    def __init__(
        self,
        spec: DesignSpec,
        reference: Reference,
        at: Mapping[str, Any] | None,
        is_proportional: bool,
    ) -> None:
        if at is not None and not isinstance(at, Mapping):
            raise DataError(f"at must be a dict such as {{'x': [0, 5]}}, not {at!r:.60}.")
        self._spec, self._reference, self._is_proportional = spec, reference, is_proportional
        self.values = dict(reference.values)
        self._counted = [name for name, held in self.values.items() if len(held) > 1]
        for name, given in (at or {}).items():
            self.require(name)
            held = self.values[name] = self._read(name, given)
            is_among_levels = name in reference.factors and {*held} <= {*reference.values[name]}
            if name in self._counted and not is_among_levels:
                self._counted.remove(name)
        for name in (name for name, held in self.values.items() if not held):
            raise DataError(
                f"the formula makes levels of {name}, which has too many values to keep. "
                f"Choose some with at={{{name!r}: [...]}}, or fit to a column of levels."
            )
        self._vectors = {name: self._vector(name, held) for name, held in self.values.items()}
        self._scopes: dict[int, Scope] = {}

    def require(self, name: str) -> None:
        if name not in self.values:
            raise DataError(
                f"{name!r} is not a variable of the model.{suggestion(str(name), self.values)} "
                f"Name one of its columns: {listing(list(self.values)) or 'it has none'}."
            )

    def _typed(self, vector: Vector, name: str) -> Vector:
        learned = self._spec.learned
        model = learned.types.get(name) or learned.env_types.get(name)
        if model is None or vector.data.ndim == 2:
            return vector._replace(per_row=True)
        return conformed(vector, model, name)

    def _read(self, name: str, given: Any) -> list[Value]:
        known = self._reference.values[name]
        if known and isinstance(known[0], list):
            raise DataError(f"{name} is a matrix. To set one of its columns, enter each alone.")
        vector = self._typed(as_vector(given, name), name)
        if vector.data.ndim != 1 or not vector.data.size or not vector.is_clean():
            raise DataError(f"at needs one or more finite values of {name}, not {given!r:.60}.")
        if not vector.is_coded:
            data = vector.data.astype(bool) if vector.kind == "logical" else vector.data
            return list(dict.fromkeys(data.tolist()))
        held = list(dict.fromkeys(vector.levels[code] for code in vector.data))
        for level in (level for level in held if known and level not in known):
            raise DataError(f"{name} has no level {level!r}. Use one of {listing(known)}.")
        return held

    def _vector(self, name: str, held: Sequence[Value]) -> Vector:
        if isinstance(held[0], bool):
            return self._typed(vectors.logical(held), name)
        if not isinstance(held[0], str | None):
            return self._typed(vectors.number(held), name)
        levels = tuple(level for level in self._reference.values[name] or held if level is not None)
        return self._typed(Vector("text", vectors.positions_in(held, levels), levels), name)

    def shown(self, name: str) -> list[Value]:
        """The values of a column as a table shows them."""
        vector = self._vectors[name]
        if vector.seconds:
            return vectors.labels_of_numbers(vector, vector.data)
        return ["NA" if value is None else value for value in self.values[name]]

    def shifted(self, name: str, step: float) -> "Grid":
        grid, vector = object.__new__(Grid), self._vectors[name]
        moved = vector._replace(data=vector.floats + step, precision="float64")
        vars(grid).update(vars(self), _vectors={**self._vectors, name: moved})
        return grid

    def shape(self, names: Sequence[str]) -> list[int]:
        return [len(self.values[name]) for name in names]

    def size(self, names: Sequence[str]) -> int:
        return math.prod(self.shape(names))

    def weights(self, names: Sequence[str]) -> Floats:
        """Of each combination of these columns in an average. They sum to 1."""
        counted = [name for name in names if name in self._counted and self._is_proportional]
        if not counted:
            return np.full(self.size(names), 1 / self.size(names))
        weights = self._spread(self._counts(counted).ravel(order="F"), counted, names)
        if not weights.sum():
            raise DataError("no row has the levels chosen with at=. Use weights='equal'.")
        return np.asarray(weights / weights.sum())

    def nests(self) -> dict[str, list[str]]:
        """For each nested factor, the coarser ones of which each of its levels has just one."""
        found: dict[str, list[str]] = {}
        factors = [name for name in self._reference.factors if name in self._counted]
        for inner, outer in itertools.permutations(factors, 2):
            occurs = self._occurs(inner, outer)
            if (
                occurs is not None
                and len(occurs) > len(occurs.T)
                and (occurs.sum(axis=1) == 1).all()
            ):
                found.setdefault(inner, []).append(outer)
        return found

    def _occurs(self, *names: str) -> Bools | None:
        """Which combinations of all the fitted levels have rows, if they were counted."""
        for columns, table in self._reference.counts:
            if {*names} <= {*columns}:
                return _margin(table, columns, names) > 0
        return None

    def nested_weights(
        self, kept: Sequence[str], others: Sequence[str], nests: Mapping[str, Sequence[str]]
    ) -> Floats:
        """By combination of `others` and of `kept`. The levels within a nest share its weight."""
        names, known = [*kept, *others], self._reference.values
        chosen = {n: np.array([known[n].index(v) for v in self.values[n]]) for n in self._counted}
        places = dict(self._places(names, np.arange(self.size(names))))
        weights: Floats = np.ones(self.size(names))
        for inner, outers in nests.items():
            homes = []
            for outer in outers:
                occurs = self._occurs(inner, outer)
                assert occurs is not None
                homes.append(occurs.argmax(axis=1)[chosen[inner]])
                weights *= homes[-1][places[inner]] == chosen[outer][places[outer]]
            _, nest, sizes = np.unique(homes, axis=1, return_inverse=True, return_counts=True)
            weights /= sizes[nest.ravel()][places[inner]]
        weights = weights.reshape(self.size(others), -1)
        weights[:, ~weights.any(axis=0)] = 1.0  # No such cell exists, and its mean is aliased.
        return np.asarray(weights / weights.sum(axis=0))

    def _counts(self, names: Sequence[str]) -> Floats:
        """As in emmeans, only the rows at the levels chosen with `at` are counted."""
        known = self._reference.values
        chosen = [name for name in self._counted if self.values[name] != known[name]]
        for columns, table in self._reference.counts:
            if {*names, *chosen} <= {*columns}:
                for name in chosen:
                    places = [known[name].index(value) for value in self.values[name]]
                    table = table.take(places, columns.index(name))
                return _margin(table, columns, names)
        raise DataError(
            f"the rows were not counted by {listing(list(dict.fromkeys([*names, *chosen])))} "
            f"together: a grid counts at most {limits.GRID_CELLS:,} cells, and a file keeps no "
            "counts that single out rows. Use weights='equal', or choose no levels with at=."
        )

    def _places(self, names: Sequence[str], cells: Any) -> Iterator[tuple[str, Any]]:
        """For each column, which of its values these cells have."""
        for name, size in zip(names, self.shape(names), strict=True):
            cells, place = np.divmod(cells, size)
            yield name, place

    def _spread(self, by_cell: Floats, own: Sequence[str], names: Sequence[str]) -> Floats:
        """From a row for each combination of `own`, one for each combination of `names`."""
        if list(own) == list(names):
            return by_cell
        cells = np.zeros(self.size(names), np.intp)
        places = dict(self._places(names, np.arange(len(cells))))
        for name in reversed(own):
            cells = cells * len(self.values[name]) + places[name]
        return by_cell[cells]

    def design(self, schema: Schema, kept: Sequence[str]) -> Floats:
        """A row for each combination of the `kept` columns, averaged over the others."""
        design = np.zeros((self.size(kept), schema.width))
        design[:, :1] = schema.formula.has_intercept
        for entry in schema.terms:
            columns = slice(entry.columns.start, entry.columns.stop)
            design[:, columns] = self._averaged(schema, entry, kept)
        return design

    def offset(self, schema: Schema, kept: Sequence[str]) -> Floats:
        """The formula's own offsets, averaged as `design` is."""
        offsets = (self._averaged(schema, node, kept)[:, 0] for node in schema.formula.offsets)
        return sum(offsets, np.zeros(self.size(kept)))

    def _averaged(self, schema: Schema, term: TermColumns | Node, kept: Sequence[str]) -> Floats:
        """A term depends on its own columns alone, so only their combinations are needed."""
        nodes, width = (
            ([term], 1) if isinstance(term, Node) else (term.term.variables, len(term[2]))
        )
        names = columns_of(nodes, self.values)
        own, others = [n for n in kept if n in names], [n for n in names if n not in kept]
        if self.size(names) > limits.GRID_CELLS * 10:
            raise DataError(
                f"{listing(names)} have {self.size(names):,} combinations of values in one term, "
                f"and the limit is {limits.GRID_CELLS * 10:,}. Choose fewer with at=."
            )
        rows, weights = self.size(own), self.weights(others)
        total, step = np.zeros((width, rows)), max(_CHUNK_NUMBERS // (rows * width), 1)
        for start in range(0, len(weights), step):
            chunk = weights[start : start + step]
            cells = np.arange(start * rows, (start + len(chunk)) * rows)
            scope = self._scope([*own, *others], cells)
            total += chunk @ self._columns(schema, term, scope).reshape(width, len(chunk), rows)
        return self._spread(total.T, own, kept)

    def _scope(self, names: Sequence[str], cells: Any) -> Scope:
        if (rows := len(cells)) not in self._scopes:
            self._scopes[rows] = self._spec.scope(pd.DataFrame(index=pd.RangeIndex(rows)))
        columns = {
            name: self._vectors[name]._replace(data=self._vectors[name].data[places])
            for name, places in self._places(names, cells)
        }
        return self._scopes[rows].with_columns(columns)

    def _columns(self, schema: Schema, term: TermColumns | Node, scope: Scope) -> Floats:
        """The columns of a term or an offset, one to a row of the result."""
        if isinstance(term, Node):
            return self._defined(term, scope).floats[None]
        product = np.ones((1, scope.rows))
        for node, coding in zip(term.term.variables, term.codings, strict=True):
            variable = schema.variables[node.label]
            self._defined(node, scope, variable.levels)
            values = variable.values(scope, None)
            columns = coding.columns(values) if coding else values.reshape(scope.rows, -1).T
            product = (columns[:, None] * product).reshape(-1, scope.rows)
        return product

    def _defined(self, node: Node, scope: Scope, levels: Sequence[str] | None = None) -> Vector:
        """A variable on the grid, where it must be finite or have one of the fitted levels."""
        try:
            vector = per_row(node, scope)
            is_new = vector.is_coded and {*vectors.used_levels(vector)} - {*(levels or ())}
            if vector.is_clean() and not is_new:
                return vector
        except DataError:
            if levels is None:
                raise
        held = [
            f"{name} = {listing([label_of(value) for value in self.shown(name)])}"
            for name in columns_of([node], self.values)
        ]
        what = "is undefined" if levels is None else "takes a level that was not fitted"
        raise DataError(f"{node.label} {what} at {'; '.join(held)}. Choose other values with at=.")
