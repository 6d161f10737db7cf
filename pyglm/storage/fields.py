"""The types of the fields of a file. Each writes a value as plain data, and reads it back checked.

A field's name is always written out beside the attribute that it holds, so renaming an attribute
never changes a file. Reading raises ValueError on anything else than what writing gives.
"""

import math
import numbers
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

_NOT_FINITE = {"NaN": math.nan, "Inf": math.inf, "-Inf": -math.inf}


class Field(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


Fields: TypeAlias = dict[str, tuple[str, Field]]
"""Under its name in the file: the attribute that holds a value, and its type."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _checked(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise ValueError(f"expected {types[0].__name__}, found {type(value).__name__}")
    return value


def _plain(kind: type) -> Field:
    return Field(kind, lambda value: value if type(value) is kind else _checked(value, kind))


def _write_number(value: Any) -> int | float | str:
    if not isinstance(value, float) and isinstance(value, numbers.Integral):
        return int(value)
    if math.isfinite(value):
        return float(value)
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def _read_number(value: Any) -> Any:
    is_named = type(value) is str and value in _NOT_FINITE
    return _NOT_FINITE[value] if is_named else _checked(value, float, int)


def _read_texts(values: Any) -> tuple[str, ...]:
    require(set(map(type, _checked(values, list))) <= {str}, "expected a list of text")
    return tuple(values)


TEXT, FLAG, COUNT = _plain(str), _plain(bool), _plain(int)
NUMBER = Field(_write_number, _read_number)
TEXTS = Field(list, _read_texts)


def choice(*names: str) -> Field:
    def read(value: Any) -> Any:
        if value not in names:
            raise ValueError(f"expected one of {', '.join(names)}")
        return value

    return Field(str, read)


def array(*dimensions: int, kinds: str = "f") -> Field:
    """With one of these numbers of axes, or any if none is given, and one of NumPy's `kinds`."""

    def read(value: Any) -> Any:
        is_right = _checked(value, np.ndarray).dtype.kind in kinds
        require(
            is_right and value.ndim in (dimensions or [value.ndim]), "an array is of another type"
        )
        return value

    return Field(np.asarray, read)


def optional(field: Field) -> Field:
    return Field(
        lambda value: None if value is None else field.write(value),
        lambda value: None if value is None else field.read(value),
    )


def listed(field: Field, kind: Callable[[Iterable[Any]], Any] = tuple) -> Field:
    return Field(
        lambda values: list(map(field.write, values)),
        lambda values: kind(map(field.read, _checked(values, list))),
    )


def named(field: Field) -> Field:
    """A dict, as pairs: the names of a user's columns never become the names of fields."""
    return Field(
        lambda values: [[name, field.write(value)] for name, value in values.items()],
        lambda pairs: {TEXT.read(name): field.read(v) for name, v in _checked(pairs, list)},
    )


def record(build: Callable[..., Any], fields: Fields) -> Field:
    """An object, which `build` makes from its attributes as keywords."""

    def write(value: Any) -> dict[str, Any]:
        return {name: f.write(attrgetter(source)(value)) for name, (source, f) in fields.items()}

    def read(value: Any) -> Any:
        attributes, value = {}, _checked(value, dict)
        for name, (source, field) in fields.items():
            if name not in value:
                raise ValueError(f"the field {name} is missing")
            try:
                attributes[source] = field.read(value[name])
            except ValueError as error:
                raise ValueError(f"in {name}, {error}") from None
        return build(**attributes)

    return Field(write, read)
