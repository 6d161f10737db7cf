"""Expressions, vectors and what a formula learns, as fields of a file."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from pyglm.errors import FitError
from pyglm.frames.vectors import Contrast, Vector
from pyglm.rlang import syntax
from pyglm.rlang.learned import Learned
from pyglm.rlang.syntax import Blank, Call, Chain, Literal, Name, Node, Place, Prefix
from pyglm.storage.fields import (
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    TEXTS,
    Field,
    array,
    choice,
    listed,
    named,
    optional,
    record,
    require,
)

_NUMBERS, _LONG_NUMBERS = array(1, 2, kinds="biuf"), listed(NUMBER, list)
_DATA = Field(  # Whole numbers that no type of array can hold go into the JSON.
    lambda data: _LONG_NUMBERS.write(data) if data.dtype == object else data,
    lambda data: (
        np.array(_LONG_NUMBERS.read(data), object) if type(data) is list else _NUMBERS.read(data)
    ),
)
CONTRAST = record(
    Contrast,
    {
        "name": ("name", TEXT),
        "base": ("base", COUNT),
        "how_many": ("how_many", optional(COUNT)),
        "matrix": ("matrix", optional(array(1, 2))),
        "columns": ("columns", TEXTS),
    },
)


def _vector(**attributes: Any) -> Vector:
    vector = Vector(**attributes)
    if vector.is_coded and vector.data.size:
        codes = vector.data
        is_known = codes.dtype.kind in "iu" and -1 <= codes.min() <= codes.max() < len(
            vector.levels
        )
        require(is_known, "a code has no level")
    return vector


VECTOR = record(
    _vector,
    {
        "kind": ("kind", choice("number", "logical", "text", "factor")),
        "data": ("data", _DATA),
        "levels": ("levels", TEXTS),
        "ordered": ("ordered", FLAG),
        "by_row": ("per_row", FLAG),
        "columns": ("columns", TEXTS),
        "time_unit": ("seconds", NUMBER),
        "time_zone": ("zone", TEXT),
        "duration_unit": ("span", NUMBER),
        "precision": ("precision", choice("float64", "float32", "float16")),
        "contrast": ("contrast", optional(CONTRAST)),
    },
)


def any_value(sequence: Callable[[Any], Any]) -> Field:
    """Nothing, text, a logical, a number, an array, a vector, or a `sequence` of such values."""

    def write(value: Any) -> Any:
        if value is None or isinstance(value, str | np.ndarray):
            return value
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if isinstance(value, numbers.Real):
            written = NUMBER.write(value)
            return {"number": written} if isinstance(written, str) else written
        return (
            {"vector": VECTOR.write(value)} if isinstance(value, Vector) else [*map(write, value)]
        )

    def read(value: Any) -> Any:
        if isinstance(value, dict):
            return (
                VECTOR.read(value["vector"]) if "vector" in value else NUMBER.read(value["number"])
            )
        return sequence(map(read, value)) if isinstance(value, list) else value

    return Field(write, read)


_VALUE = any_value(tuple)


def _write_expression(node: Node) -> dict[str, Any]:
    """As a tree, since R's text rounds the numbers in it."""
    parts = list(map(_write_expression, node.children))
    if isinstance(node, Name):
        return {"name": node.name}
    if isinstance(node, Literal):
        return {"constant": _VALUE.write(node.value), "text": node.label}
    if isinstance(node, Prefix):
        return {"prefix": node.operator, "operands": parts}
    if isinstance(node, Chain):
        return {"operators": list(node.operators), "operands": parts}
    if isinstance(node, Call):
        return {"function": node.function, "keywords": list(node.keywords), "operands": parts}
    if not isinstance(node, Blank):
        raise FitError(f"{node.label} is not an R expression, so no file can hold it.")
    return {}


def _read_expression(fields: Any) -> Node:
    require(type(fields) is dict, "expected an expression")
    if not fields:
        return Blank("", Place())
    if "name" in fields:
        return syntax.name(TEXT.read(fields["name"]))
    if "constant" in fields:
        value = _VALUE.read(fields["constant"])
        require(isinstance(value, str | int | float | None), "a constant is not one value")
        return Literal(TEXT.read(fields["text"]), Place(), value)
    parts = EXPRESSIONS.read(fields["operands"])
    if "prefix" in fields:
        return syntax.prefix(TEXT.read(fields["prefix"]), parts[0])
    if "operators" in fields:
        return syntax.chain(parts, TEXTS.read(fields["operators"]))
    keywords = listed(optional(TEXT)).read(fields["keywords"])
    return syntax.call(TEXT.read(fields["function"]), keywords, parts, Place())


EXPRESSION = Field(_write_expression, _read_expression)
EXPRESSIONS = listed(EXPRESSION)
LEARNED = record(
    Learned,
    {
        "column_types": ("types", named(VECTOR)),
        "env_by_row": ("env_is_per_row", named(FLAG)),
        "env_types": ("env_types", named(VECTOR)),
        "values": ("values", named(_VALUE)),
        "function_summaries": ("summaries", named(VECTOR)),
        "function_types": ("result_types", named(VECTOR)),
        "function_by_row": ("is_row_wise", named(FLAG)),
    },
)
