"""What the names in a formula mean: the columns of some rows, `env`, and what was learned."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from pyglm.design import vectors
from pyglm.design.columns import holds_days, read_column
from pyglm.design.syntax import Name, Node
from pyglm.design.tables import Table, library_of
from pyglm.design.vectors import DAY, Vector
from pyglm.errors import DataError, PyglmError, listing, suggestion

T = TypeVar("T")

_BUILT_IN = {
    "pi": vectors.number(math.pi),
    "T": vectors.logical(True),
    "F": vectors.logical(False),
}
_PLAIN_NUMBERS = Vector("number", np.empty(0))


class Scope:
    """All the rows, in memory. A subclass may hold none and reach them through `gather`.

    Whatever depends on a whole column (levels, a mean, knots) is learned once, into `memory`,
    and holds from then on for any rows.
    """

    def __init__(self, table: Table, env: Mapping[str, Any] | None = None) -> None:
        self.table = table
        self.env = _snapshot(env)
        self.memory: dict[str, Any] = {}
        self.given: dict[str, Vector] = {}
        """Columns that come from outside the table, or stand in for its own."""
        self.cache: dict[str, Vector] = {}
        self.selected: dict[object, Any] = {}
        """The rows that each selection uses."""
        self.is_new_data = False

    @property
    def rows(self) -> int:
        return len(self.table.index)

    def gather(self, summarize: Callable[["Scope"], T]) -> list[T]:
        """One small summary for each part of the data."""
        return [summarize(self)]

    def learn(self, key: str, procedure: Callable[[], T]) -> T:
        if key not in self.memory:
            self.memory[key] = procedure()
        learned: T = self.memory[key]
        return learned

    def on(self, table: Table, *, is_new_data: bool = True) -> "Scope":
        """Other rows under what was learned here."""
        scope = Scope(table)
        scope.env, scope.memory, scope.is_new_data = self.env, dict(self.memory), is_new_data
        return scope

    def with_env(self, env: Mapping[str, Any] | None) -> Self:
        """The same rows with nothing learned."""
        scope = self.with_columns({}, replacing=True)
        scope.env, scope.memory = _snapshot(env), {}
        return scope

    def with_columns(self, columns: Mapping[str, Vector], *, replacing: bool = False) -> Self:
        scope = copy.copy(self)
        scope.given = {**self.given, **columns}
        scope.cache, scope.selected = {} if replacing else dict(self.cache), {}
        return scope

    def attach(self, name: str, values: object) -> Self:
        """This scope with one more column, from an array or from a Series aligned by index."""
        what = name.strip("()")
        vector = as_vector(self._aligned(values, what), what)
        if vector.data.shape not in ((self.rows,), (self.rows, 1)):
            raise DataError(
                f"{what} has {vector.data.size:,} values, but the data has {self.rows:,} rows. "
                "Give one value a row, or an R expression over the columns."
            )
        scope = self.with_columns({name: vector._replace(data=vector.data.ravel(), per_row=True)})
        scope.cache = {label: v for label, v in scope.cache.items() if name not in label}
        return scope

    def _aligned(self, values: object, what: str) -> object:
        index = self.table.index
        if not isinstance(values, pd.Series) or values.index.equals(index):
            return values
        if values.index.is_unique and values.index.nlevels == index.nlevels:
            places = values.index.get_indexer(index)
            if (places >= 0).all():
                return values.iloc[places]
            problem = f"has no value for {self.table.row(int(np.argmin(places)))}"
        else:
            problem = "has an index that repeats labels or differs in shape from the data's"
        raise DataError(
            f"a Series is aligned with the data by index, and {what} {problem}. "
            "To match by position instead, pass its .to_numpy()."
        )

    def check_by_row(self, node: Node, result: Vector, again: Callable[[slice], Vector]) -> None:
        """Where rows come in parts, refuse a user's function that looks across rows."""

    def lookup(self, node: Name) -> Vector:
        name = node.name
        if name in self.given:
            return self.given[name]
        was_column = f"column {name}" in self.memory
        if name in self.table.positions and (was_column or not self.is_new_data):
            return self._column(name)
        if was_column or self.memory.get(f"env {name}"):
            if name in self.table.positions:
                return self._column(name)
            near = suggestion(name, self.table.names)
            raise DataError(f"the new data has no column {name!r}, which the model uses.{near}")
        if name in self.env and not callable(self.env[name]):
            return self._from_env(name)
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        raise node.error(self._unknown(name))

    def _unknown(self, name: str) -> str:
        if name == ".":
            return "'.' stands for the other columns only as a term, not inside a function"
        if name in self.table.index.names:
            return f"{name!r} is in the index, not a column: call reset_index() on the data"
        if name in ("True", "False"):
            return f"R spells {name} as {name.upper()}"
        advice = suggestion(name, [*self.table.names, *self.env]) or (
            f" The columns are {listing(self.table.names) or 'none'}; pass other values in env=."
        )
        return f"there is no column named {name!r}.{advice}"

    def _from_env(self, name: str) -> Vector:
        value = self.env[name]
        per_row = self.learn(f"env {name}", lambda: self.rows > 1 and _length(value) == self.rows)
        vector = as_vector(self._aligned(value, name) if per_row else value, name)
        return vector._replace(per_row=per_row)

    def raw_column(self, name: str) -> Vector:
        key = f"raw {name}"
        if key not in self.cache:
            self.cache[key] = read_column(self.table.column(name), name)
        return self.cache[key]

    def _column(self, name: str) -> Vector:
        model = self.learn(f"column {name}", lambda: self._learn_type(name))
        return conformed(self.raw_column(name), model, name)

    def _learn_type(self, name: str) -> Vector:
        """An empty vector of the column's type."""
        types = self.gather(lambda part: part.column_type(name))
        known = [found for found in types if found is not None] or [_PLAIN_NUMBERS]
        if len(known) == 1:
            return known[0]
        model = max(known, key=lambda found: found.is_coded)
        levels = tuple(dict.fromkeys(level for found in known for level in found.levels))
        return model._replace(levels=levels, seconds=min(found.seconds for found in known))

    def column_type(self, name: str) -> Vector | None:
        """The type of a column as these rows show it, or None if they show nothing."""
        vector = self.raw_column(name)
        if vector.kind == "number" and not vector.seconds:
            is_empty = not vector.data.size or (
                vector.data[0] != vector.data[0] and vector.missing().all()
            )
            return None if is_empty else _PLAIN_NUMBERS
        in_days = vector.seconds and holds_days(self.table.column(name), vector)
        levels = vector.levels if vector.kind == "factor" else ()
        seconds = DAY if in_days else vector.seconds
        return Vector(vector.kind, _PLAIN_NUMBERS.data, levels, vector.ordered, seconds=seconds)


def conformed(vector: Vector, model: Vector, name: str) -> Vector:
    """A column in the type that was learned for it, however these rows happen to store it."""
    if model.kind == "factor":
        if vector.kind != "factor" or vector.levels != model.levels:
            vector = vectors.on_levels(vector, model.levels, extend=True)
        return Vector("factor", vector.data, vector.levels, model.ordered, True)
    if model.kind == "text":
        return vectors.as_text(vector)._replace(per_row=True)
    data = vector.data
    if vector.is_coded:
        data = vector.by_level([_number_in(level, model, name) for level in vector.levels])
    elif vector.seconds:
        if not model.seconds:
            raise DataError(f"{name} held numbers in fitting but holds dates here. Convert it.")
        data = data * vector.seconds / model.seconds
    if model.kind == "logical" and vector.kind != "logical" and (np.abs(data - 0.5) > 0.5).any():
        raise DataError(f"{name} was logical in fitting: give it True and False, or 1 and 0.")
    return Vector(model.kind, data, per_row=True, seconds=model.seconds)


def _number_in(label: str, model: Vector, name: str) -> float:
    if model.seconds:
        value = seconds_in(label) / model.seconds
    else:
        value = {"TRUE": 1.0, "FALSE": 0.0}.get(label.upper(), vectors.parsed(label))
    if math.isnan(value):
        wanted = "dates (such as 2024-01-31)" if model.seconds else f"{model.kind}s"
        raise DataError(f"{name} held {wanted} in fitting but holds {label!r} here. Correct it.")
    return value


def seconds_in(label: str) -> float:
    """The moment that ISO text spells, in seconds since 1970, or NaN."""
    moment = pd.to_datetime([label], format="ISO8601", errors="coerce", utc=True)[0]
    return math.nan if pd.isna(moment) else moment.timestamp()


def _length(value: Any) -> int:
    return len(value) if pd.api.types.is_list_like(value) and hasattr(value, "__len__") else 1


def as_vector(value: Any, name: str) -> Vector:
    """A Python scalar, list, array, Series or frame as a vector of its own."""
    if library_of(value) == "polars":
        value = value.to_numpy()
    if isinstance(value, pd.DataFrame) or getattr(value, "ndim", 1) == 2:
        frame = pd.DataFrame(value)
        parts = [as_vector(frame.iloc[:, j], name) for j in range(frame.shape[1])]
        if not parts or any(part.is_coded for part in parts):
            raise DataError(f"{name} has several columns, so it must hold numbers only.")
        names = tuple(map(str, frame.columns)) if isinstance(value, pd.DataFrame) else ()
        return Vector("number", np.column_stack([part.floats for part in parts]), columns=names)
    try:
        column = pd.Series(value, copy=True)
    except (ValueError, TypeError) as error:
        raise DataError(f"{name} must be a number, text, a list or an array ({error}).") from None
    vector = read_column(column, name)
    if vector.seconds and holds_days(column, vector):
        return vector._replace(data=vector.data / DAY, seconds=DAY)
    return vector


def _snapshot(env: Mapping[str, Any] | None) -> dict[str, Any]:
    if env is None:
        return {}
    if not isinstance(env, Mapping):
        raise PyglmError(f"env must be a dict such as {{'k': 3}}, not a {type(env).__name__}.")
    changeable = (list, np.ndarray, pd.Series, pd.DataFrame, pd.Categorical)
    return {str(k): v.copy() if isinstance(v, changeable) else v for k, v in env.items()}
