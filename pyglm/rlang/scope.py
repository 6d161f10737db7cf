"""What the names in a formula mean: the columns of some rows, `env`, and what was learned."""

import math
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from pyglm.arrays import Bools
from pyglm.errors import DataError, PyglmError, listing, suggestion
from pyglm.frames import vectors
from pyglm.frames.conversion import PLAIN_NUMBERS, as_vector, conformed, type_of
from pyglm.frames.fingerprints import detached
from pyglm.frames.tables import Table
from pyglm.frames.vectors import Vector
from pyglm.rlang import row_wise
from pyglm.rlang.learned import Learned
from pyglm.rlang.syntax import Call, Name, Node, PythonCall, as_name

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


class Trim(NamedTuple):
    """What a pickled fit left out of its data."""

    has_all_rows: bool = True
    gaps: frozenset[str] = frozenset()
    """The variables whose missing values cost rows, which a model without them would use."""
    incomplete: int = 0
    """How many such rows are gone."""
    hidden: frozenset[str] = frozenset()
    """Names such as T, which meant something of the user's and not R's constant."""


class _FrozenCache(dict[Any, Any]):
    """Keeps nothing new, so that a fit does not grow and reads no column unchecked."""

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return _FrozenCache, (dict(self),)


class Scope:
    """All the rows, in memory. A subclass may hold none and reach them through `gather`.

    Whatever depends on a whole column (levels, a mean, knots) is learned once, and holds
    from then on for any rows.
    """

    trim: Trim | None = None
    for_pickle: "Callable[[Scope], Scope] | None" = None
    """Cuts this scope down to what a fit uses."""
    on_new_levels: Callable[[Bools], None] | None = None
    """If set, it is told which rows have a level not seen in fitting, and they get the first."""
    new_level_remedy = "leave the row out, or predict with new_levels='na' or 'reference'"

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

    def __reduce__(self) -> tuple[Any, ...]:
        if self.for_pickle:
            kept = self.for_pickle(self)
        else:
            kept = Scope(Table(pd.DataFrame()))
            kept.trim = Trim(has_all_rows=False)
        return object.__new__, (type(kept),), vars(kept)

    def forked(self) -> Self:
        """The same scope, with caches of its own."""
        scope = object.__new__(type(self))
        vars(scope).update(vars(self), cache=dict(self.cache), selected=dict(self.selected))
        return scope

    def branched(self) -> Self:
        """A scope for another model, which learns without adding to this one."""
        scope = self.forked()
        scope.learned = self.learned.copy()
        for label, is_row_wise in self.learned.is_row_wise.items():
            if is_row_wise:  # In the other model, R's function may have the label of formulaic's.
                scope.cache.pop(label, None)
        return scope

    def frozen(self, for_pickle: "Callable[[Scope], Scope]") -> Self:
        """This scope as a fit keeps it: whatever is lent by the caller is read again, checked."""
        scope, self.table.is_fresh = self.forked(), False
        scope.cache = _FrozenCache(
            {key: vector for key, vector in self.cache.items() if vector.data.flags.writeable}
        )
        scope.selected, scope.for_pickle = _FrozenCache(self.selected), for_pickle
        return scope

    def require_all_rows(self, purpose: str) -> None:
        if self.trim and not self.trim.has_all_rows:
            raise DataError(
                f"{purpose} needs all the rows of the data, and a pickled fit keeps only those "
                "that it uses. Call update(data=...) first."
            )

    def hidden_constants(self) -> frozenset[str]:
        own = {*self.table.names, *self.env, *(self.trim.hidden if self.trim else ())}
        return frozenset(own.intersection(_BUILT_IN))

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
            self.require_all_rows("a new summary, basis or set of levels")
            values[key] = procedure()
        learned: T = values[key]
        return learned

    def type_of(self, name: str) -> Vector:
        """An empty vector of the type that was learned for a column."""
        return self.learned.types[name]

    def is_per_row(self, name: str) -> bool:
        """Whether a name that was read has a value for each row, in the data or in `env`."""
        return name in self.learned.types or self.learned.env_is_per_row.get(name, False)

    def env_by_row(self) -> dict[str, Any]:
        """The entries of `env` that have a value for each row, or would if they were read."""
        known = self.learned.env_is_per_row
        kept = {name: vectors.to_python(v) for name, v in self.given.items() if known.get(name)}
        return kept | {
            k: v for k, v in self.env.items() if known.get(k, 1 < self.rows == _length(v))
        }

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
        scope = self.forked()
        scope.given = {**self.given, **columns}
        stale, scope.selected = [as_name(name) for name in columns], {}
        scope.cache = {k: v for k, v in self.cache.items() if not any(s in k for s in stale)}
        return scope

    def attach(self, name: str, values: object) -> Self:
        """This scope with one more column, from an array or from a Series aligned by index."""
        what = name.strip("()")
        if not isinstance(values, pd.Series | pd.DataFrame) and _length(values) != self.rows:
            self.require_all_rows(f"{what} given as an array")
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
                f"{node.title} looks across rows, so on other rows or values it would not "
                f"mean what it did in fitting. {row_wise.REMEDY}"
            )
        if not is_row_wise:
            self.require_all_rows(node.label)
        result = result_for(slice(None))
        if len(result.data) != self.rows:
            if is_row_wise is not None or node.label in self.learned.result_types:
                raise node.error(f"{node.title} must give one value for each row")
            return self.learned.summaries.setdefault(node.label, result)
        if is_row_wise is None:
            self.learned.is_row_wise[node.label] = row_wise.is_row_wise(result, result_for)
        return result._replace(per_row=True)

    def _has_other_rows(self, node: Node) -> bool:
        return self.is_new_data or any(
            name in self.given for name in node.names() if name in self.learned.types
        )

    def within_levels(
        self, vector: Vector, levels: Sequence[str], label: str, among: Bools | None = None
    ) -> Vector:
        """`vector` as a factor with the levels of fitting. Any other level is refused."""
        factor = vectors.on_levels(vector, levels, extend=True)._replace(ordered=vector.ordered)
        if len(factor.levels) == len(levels):
            return factor
        unseen = factor.data >= len(levels)
        if self.on_new_levels:
            self.on_new_levels(unseen)
            return factor._replace(data=np.where(unseen, 0, factor.data), levels=tuple(levels))
        if (refused := unseen if among is None else unseen & among).any():
            row = int(np.argmax(refused))
            raise DataError(
                f"{label} has the level {factor.levels[factor.data[row]]!r} in "
                f"{self.table.row(row)}, which was not seen in fitting. Use one of "
                f"{listing(levels)}, {self.new_level_remedy}."
            )
        return factor._replace(data=np.where(unseen, -1, factor.data), levels=tuple(levels))

    def lookup(self, node: Name) -> Vector:
        name = node.name
        if name in self.given:
            return self.given[name]
        was_column = name in self.learned.types
        is_kept = name in self.table.positions or name in self.env
        if self.trim and not is_kept and (name not in _BUILT_IN or name in self.trim.hidden):
            raise DataError(
                f"{name!r} is not among the columns and env entries that this fit uses, and a "
                "pickled fit keeps no others. Call update(data=...) first, with env= if need be."
            )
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
        vector = self.cache[key] = self.cache.get(key) or self.table.vector(name)
        return vector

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
    functions.update(*(node.identifiers for node in nodes if isinstance(node, PythonCall)))
    return {k: v for k, v in env.items() if k in (functions if callable(v) else values)}


def _length(value: Any) -> int:
    return len(value) if pd.api.types.is_list_like(value) and hasattr(value, "__len__") else 1


def _snapshot(env: Mapping[str, Any] | None) -> dict[str, Any]:
    if env is None:
        return {}
    if not isinstance(env, Mapping):
        raise PyglmError(f"env must be a dict such as {{'k': 3}}, not a {type(env).__name__}.")
    return {str(name): detached(value) for name, value in env.items()}
