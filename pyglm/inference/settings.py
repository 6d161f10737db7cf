"""How a column of the data is moved, for effects and averages."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyglm.blocks.sample import Sample
from pyglm.blocks.spec import DesignSpec
from pyglm.errors import DataError, listing, suggestion
from pyglm.frames.conversion import as_vector, conformed
from pyglm.frames.vectors import DAY, Vector, label_of, parsed
from pyglm.inference.population import Partition, Population
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Name, Node

_MAKE_FACTORS = ("factor", "ordered", "as.factor", "as.ordered", "as.character")
_SPANS = {1.0: "second", 60.0: "minute", 3_600.0: "hour", DAY: "day", 7 * DAY: "week"}


def require_variable(sample: Sample, name: str) -> None:
    grouping = [column for node in sample.request.groups for column in node.names()]
    require_column(sample.spec, sample.scope, name, grouping)


def require_column(spec: DesignSpec, scope: Scope, name: str, grouping: Sequence[str]) -> None:
    """Refuses what is not a single column that only the design reads."""
    if name in grouping:
        raise DataError(f"{name} is absorbed or makes the strata, so it cannot be moved or held.")
    known = spec.columns
    if not isinstance(name, str) or name not in known:
        raise DataError(
            f"{name!r} is not a variable of the model.{suggestion(str(name), known)} "
            f"Name one of its columns: {listing(known) or 'it has none'}."
        )
    if is_matrix(scope, name):
        raise DataError(f"{name} is a matrix. To move one of its columns, enter each on its own.")


def is_matrix(scope: Scope, name: str) -> bool:
    return evaluate(syntax.name(name), scope.forked()).data.ndim == 2


@dataclass(frozen=True, eq=False)
class Setting:
    """Some columns held at one value each, and then one column shifted."""

    values: Mapping[str, Any] = field(default_factory=dict)
    shifted: str = ""
    by: float = 0.0

    def __str__(self) -> str:
        held = [f"{name} = {label_of(value)}" for name, value in self.values.items()]
        return ", ".join([*held, *[f"{self.shifted} moved by {self.by:g}"] * bool(self.shifted)])

    def moves(self, node: Node) -> bool:
        return any(name in self.values or name == self.shifted for name in node.names())

    def __call__(self, scope: Scope) -> Scope:
        columns = {name: _held(scope, name, value) for name, value in self.values.items()}
        if self.shifted:
            column = columns.get(self.shifted) or evaluate(syntax.name(self.shifted), scope)
            columns[self.shifted] = column._replace(data=column.floats + self.by)
        return scope.with_columns(columns)


def _held(scope: Scope, name: str, value: Any) -> Vector:
    given = as_vector(value, name)
    if given.data.size != 1 or not given.is_clean():
        raise DataError(f"{name} must be held at one value that is not missing, not {value!r}.")
    vector = conformed(given, scope.type_of(name), name)
    return vector._replace(data=np.repeat(vector.data, scope.rows))


class Unit(NamedTuple):
    """The step by which a column moves unless told otherwise, and for which it has its slope."""

    name: str = ""
    """Empty for plain numbers."""
    size: float = 1.0
    """In the model's own numbers, which for a timestamp are seconds."""

    @property
    def per(self) -> str:
        return f" per {self.name}" if self.name else ""

    def spelled(self, step: float) -> str:
        """A step in the model's own numbers, with its unit."""
        is_whole = self.size == 1 or step % self.size == 0
        count, name = (step / self.size, self.name) if is_whole else (step, "second")
        return label_of(count) + f" {name}{'s' * (abs(count) != 1)}" * bool(name)


def unit_of(spec: DesignSpec, name: str) -> Unit:
    kind = spec.learned.types.get(name)
    if kind is None or not (kind.seconds or kind.span):
        return Unit()
    return Unit("day", DAY / kind.seconds) if kind.seconds else Unit(_SPANS[kind.span])


class Move(NamedTuple):
    """A change in one column."""

    name: str
    before: Setting
    after: Setting

    @property
    def ends(self) -> tuple[str, str] | None:
        """The values that it goes from and to. None for a step from each row's own value."""
        if self.after.shifted:
            return None
        return label_of(self.before.values[self.name]), label_of(self.after.values[self.name])


def moves_of(name: str, change: Any, is_number: bool, at: Mapping[str, Any]) -> list[Move]:
    """A step, or from the first of some values to each of the others."""
    if isinstance(change, tuple | list) and len(change) > 1:
        first, *others = (Setting({**at, name: value}) for value in change)
        return [Move(name, first, other) for other in others]
    if not isinstance(change, numbers.Real) or not np.isfinite(float(change)) or not is_number:
        what = "a number, or a pair" if is_number else "a pair of its levels"
        raise DataError(f"the change in {name} must be {what} (from, to), not {change!r}.")
    return [Move(name, Setting(at), Setting(at, name, float(change)))]


def levels_of(
    spec: DesignSpec, population: Population, names: Sequence[str]
) -> dict[str, list[Any]]:
    """The values of each column that is a factor, logical or 0/1, with the reference first."""
    levels = {name: _factor_levels(spec, population, name) for name in names}
    if others := [name for name in names if not levels[name]]:
        found = np.all(population.gather(partial(_hold_only_0_and_1, others)), axis=0)
        levels |= {name: [0, 1] for name, is_binary in zip(others, found, strict=True) if is_binary}
    return {name: values for name, values in levels.items() if values}


def _hold_only_0_and_1(names: Sequence[str], part: Partition) -> list[bool]:
    columns = (part.column(name).floats for name in names)
    return [bool(((values == 0) | (values == 1) | np.isnan(values)).all()) for values in columns]


def _factor_levels(spec: DesignSpec, population: Population, name: str) -> list[Any]:
    """Empty for a column that the model takes as numbers."""
    kind = population.scope.type_of(name).kind
    if kind == "logical":
        return [False, True]
    variables = [v for s in spec.schemas for v in s.variables.values() if name in v.node.names()]
    for variable in variables:
        if variable.levels and is_relevelled(variable.node):
            return [_number_or_text(v) if kind == "number" else v for v in variable.levels]
    calls = (node for variable in variables for node in variable.node.walk())
    if kind == "number" and not any(_is_factor_of(name, node) for node in calls):
        return []
    return [value for (value,) in population.groups([name]) if value is not None]


def _number_or_text(label: str) -> Any:
    """A level of a column of numbers. Dates, and numbers with too many digits, stay as text."""
    if label.lstrip("-").isdecimal():
        return int(label)
    return label if np.isnan(value := parsed(label)) else value


def _is_factor_of(name: str, node: Node) -> bool:
    if not isinstance(node, Call) or node.function not in _MAKE_FACTORS:
        return False
    return any(isinstance(argument, Name) and argument.name == name for argument in node.arguments)


def is_relevelled(node: Node) -> bool:
    """Whether a variable is just a column, made a factor or given another order or coding."""
    if not isinstance(node, Call):
        return isinstance(node, Name)
    is_renamed = "labels" in node.keywords or (
        node.function != "C" and node.keywords.count(None) > 2
    )
    keeps_values = node.function in (*_MAKE_FACTORS, "relevel", "droplevels", "C")
    return keeps_values and not is_renamed and is_relevelled(node.arguments[0])
