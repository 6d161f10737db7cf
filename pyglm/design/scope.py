"""What the names in a formula mean: the columns of some rows, `env`, and what was learned."""

import copy
import math
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from pyglm.arrays import Bools
from pyglm.design import row_wise, vectors
from pyglm.design.conversion import PLAIN_NUMBERS, as_vector, conformed, type_of
from pyglm.design.learned import Learned
from pyglm.design.syntax import Call, Name, Node, as_name
from pyglm.design.tables import Table
from pyglm.design.vectors import Vector
from pyglm.errors import DataError, PyglmError, listing, suggestion

T = TypeVar("T")

_BUILT_IN = {
    "pi": vectors.number(math.pi),
    "T": vectors.logical(True),
    "F": vectors.logical(False),
    "letters": vectors.text(string.ascii_lowercase),
    "LETTERS": vectors.text(string.ascii_uppercase),
    "month.name": vectors.text(vectors.MONTHS),
    "month.abb": vectors.text([month[:3] for month in vectors.MONTHS]),
}


class Scope:
    """All the rows, in memory. A subclass may hold none and reach them through `gather`.

    Whatever depends on a whole column (levels, a mean, knots) is learned once, and holds
    from then on for any rows.
    """

    def __init__(self, table: Table, env: Mapping[str, Any] | None = None) -> None:
        self.table = table
        self.env = _snapshot(env)
        self.learned = Learned()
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

    @property
    def is_whole(self) -> bool:
        """Whether this scope is itself the only part."""
        return type(self).gather is Scope.gather

    def learn(self, key: str, procedure: Callable[[], T]) -> T:
        """`key` holds the label of the expression that learns, set off by spaces."""
        values = self.learned.values
        if key not in values:
            values[key] = procedure()
        learned: T = values[key]
        return learned

    def type_of(self, name: str) -> Vector:
        """An empty vector of the type that was learned for a column."""
        return self.learned.types[name]

    def is_per_row(self, name: str) -> bool:
        """Whether a name that was read has a value for each row, in the data or in `env`."""
        return name in self.learned.types or self.learned.env_is_per_row.get(name, False)

    def for_new_data(self, env: Mapping[str, Any], learned: Learned) -> Self:
        """These rows, under what was learned from others."""
        self.env, self.learned, self.is_new_data = dict(env), learned.copy(), True
        return self

    def with_env(self, env: Mapping[str, Any] | None) -> Self:
        """The same rows with nothing learned."""
        scope = self.with_columns({})
        scope.env, scope.learned, scope.cache = _snapshot(env), Learned(), {}
        return scope

    def with_columns(self, columns: Mapping[str, Vector]) -> Self:
        """Whatever was computed from other columns is kept."""
        scope = copy.copy(self)
        scope.given = {**self.given, **columns}
        stale, scope.selected = [as_name(name) for name in columns], {}
        scope.cache = {k: v for k, v in self.cache.copy().items() if not any(s in k for s in stale)}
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
        return self.with_columns({name: vector._replace(data=vector.data.ravel(), per_row=True)})

    def repeated(self, value: float) -> object:
        """One number for every row, in a form that `attach` takes."""
        return np.full(self.rows, value)

    def _aligned(self, values: object, what: str) -> object:
        index = self.table.index
        if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(index):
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

    def expect(self, nodes: Iterable[Node]) -> None:
        """Told what is about to be evaluated, a scope can learn about its columns together."""

    def expect_constant(self, node: Node) -> None:
        """A value in `env` is then not taken for a column, even if it is as long as one."""
        if isinstance(node, Name) and node.name in self.env:
            self.learned.env_is_per_row.setdefault(node.name, False)

    def apply(self, node: Call, result_for: Callable[[slice], Vector]) -> Vector:
        """A user's function of columns: one value a row, or a summary that is learned."""
        if node.label in self.learned.summaries:
            return self.learned.summaries[node.label]
        return self._apply(node, result_for)

    def _apply(self, node: Call, result_for: Callable[[slice], Vector]) -> Vector:
        is_row_wise = self.learned.is_row_wise.get(node.label)
        if is_row_wise is False and self._has_other_rows(node):
            raise node.error(
                f"{node.function}() looks across rows, so on other rows or values it would not "
                f"mean what it did in fitting. {row_wise.REMEDY}"
            )
        result = result_for(slice(None))
        if len(result.data) != self.rows:
            if is_row_wise is not None or node.label in self.learned.result_types:
                raise node.error(f"{node.function}() must give one value for each row")
            return self.learned.summaries.setdefault(node.label, result)
        if is_row_wise is None:
            self.learned.is_row_wise[node.label] = row_wise.is_row_wise(result, result_for)
        return result._replace(per_row=True)

    def _has_other_rows(self, node: Node) -> bool:
        return self.is_new_data or any(name in self.given for name in node.names())

    def within_levels(
        self, vector: Vector, levels: Sequence[str], label: str, among: Bools | None = None
    ) -> Vector:
        """`vector` as a factor with the levels of fitting. Any other level is refused."""
        factor = vectors.on_levels(vector, levels, extend=True)._replace(ordered=vector.ordered)
        if len(factor.levels) == len(levels):
            return factor
        unseen = factor.data >= len(levels)
        if (refused := unseen if among is None else unseen & among).any():
            row = int(np.argmax(refused))
            raise DataError(
                f"{label} has the level {factor.levels[factor.data[row]]!r} in "
                f"{self.table.row(row)}, which was not seen in fitting. Use one of "
                f"{listing(levels)}, or leave the row out."
            )
        return factor._replace(data=np.where(unseen, -1, factor.data), levels=tuple(levels))

    def lookup(self, node: Name) -> Vector:
        name = node.name
        if name in self.given:
            return self.given[name]
        was_column = name in self.learned.types
        if name in self.table.positions and (was_column or not self.is_new_data):
            return self._column(name)
        if was_column or (self.is_new_data and self.is_per_row(name)):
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
        per_row = self.learned.env_is_per_row.setdefault(name, 1 < self.rows == _length(value))
        vector = as_vector(self._aligned(value, name) if per_row else value, name)
        if per_row and (vector.seconds or vector.span):  # New data must be read in this unit.
            self.learned.env_types[name] = PLAIN_NUMBERS.like(vector)
        return vector._replace(per_row=per_row)

    def raw_column(self, name: str) -> Vector:
        key = f"raw {name}"
        if key not in self.cache:
            self.cache[key] = self.table.vector(name)
        return self.cache[key]

    def _column(self, name: str) -> Vector:
        if name not in self.learned.types:
            self.learned.types[name] = self._learn_type(name)
        model, vector = self.type_of(name), self.raw_column(name)
        if vector.data.ndim == 2:
            return vector._replace(per_row=True)
        vector = conformed(vector, model, name, self.table)
        if model.ordered:  # An unseen level has no place in the order.
            return self.within_levels(vector, model.levels, name)
        return vector

    def _learn_type(self, name: str) -> Vector:
        """An empty vector of the column's type."""
        return self.learned.env_types.get(name) or self.column_type(name) or PLAIN_NUMBERS

    def column_type(self, name: str) -> Vector | None:
        """The type of a column as these rows show it, or None if they show nothing."""
        vector = self.raw_column(name)
        return PLAIN_NUMBERS if vector.data.ndim == 2 else type_of(vector)


def env_used(env: Mapping[str, Any], variables: Iterable[Node]) -> dict[str, Any]:
    """The entries of `env` that these variables name, as values or as functions."""
    nodes = [node for variable in variables for node in variable.walk()]
    values = {node.name for node in nodes if isinstance(node, Name)}
    functions = {node.function for node in nodes if isinstance(node, Call)}
    return {k: v for k, v in env.items() if k in (functions if callable(v) else values)}


def _length(value: Any) -> int:
    return len(value) if pd.api.types.is_list_like(value) and hasattr(value, "__len__") else 1


def _snapshot(env: Mapping[str, Any] | None) -> dict[str, Any]:
    if env is None:
        return {}
    if not isinstance(env, Mapping):
        raise PyglmError(f"env must be a dict such as {{'k': 3}}, not a {type(env).__name__}.")
    changeable = (list, set, dict, np.ndarray, pd.Series, pd.DataFrame, pd.Categorical)
    return {str(k): v.copy() if isinstance(v, changeable) else v for k, v in env.items()}
