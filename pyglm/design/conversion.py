"""A column's type as it is learned in fitting, and other values brought to that type."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pyglm.design import vectors
from pyglm.design.columns import holds_days, read_column
from pyglm.design.tables import Table, as_table, library_of
from pyglm.design.vectors import DAY, Vector
from pyglm.errors import DataError

PLAIN_NUMBERS = Vector("number", np.empty(0))


def type_of(vector: Vector, table: Table, name: str) -> Vector | None:
    """An empty vector of the column's type, or None if these rows show nothing of it."""
    if vector.kind == "number" and not vector.seconds:
        is_empty = not vector.data.size or (
            vector.data[0] != vector.data[0] and vector.missing().all()
        )
        return None if is_empty else PLAIN_NUMBERS
    in_days = vector.seconds and holds_days(table.column(name), vector)
    levels = vector.levels if vector.kind == "factor" else ()
    seconds = DAY if in_days else vector.seconds
    return Vector(vector.kind, PLAIN_NUMBERS.data, levels, vector.ordered, seconds=seconds)


def conformed(vector: Vector, model: Vector, name: str, table: Table | None = None) -> Vector:
    """A column in the type that was learned for it, however these rows happen to store it."""
    if model.kind == "factor":
        if vector.kind != "factor" or vector.levels != model.levels:
            vector = vectors.on_levels(vector, model.levels, extend=True)
        return Vector("factor", vector.data, vector.levels, model.ordered, True)
    if model.kind == "text":
        return vectors.as_text(vector)._replace(per_row=True)
    data = vector.data
    if vector.is_coded:
        data = vector.by_level([_number_in(level, model) for level in vector.levels])
    elif vector.seconds:
        if not model.seconds:
            raise DataError(f"{name} held numbers in fitting but holds dates here. Convert it.")
        data = data * vector.seconds / model.seconds
    if vector.is_coded or (model.kind == "logical" and vector.kind != "logical"):
        fits = (data == 0) | (data == 1) if model.kind == "logical" else ~np.isnan(data)
        if (misfits := ~(fits | vector.missing())).any():
            raise _misfit(vector, model, name, int(np.argmax(misfits)), table)
    return Vector(model.kind, data, per_row=True, seconds=model.seconds)


def _misfit(vector: Vector, model: Vector, name: str, row: int, table: Table | None) -> DataError:
    value = vector.levels[vector.data[row]] if vector.is_coded else vector.data[row].item()
    wanted = "dates (such as 2024-01-31)" if model.seconds else f"{model.kind}s"
    remedy = "Give it True and False, or 1 and 0" if model.kind == "logical" else "Correct it"
    place = f"in {table.row(row)}" if table else "here"
    return DataError(f"{name} held {wanted} in fitting but holds {value!r} {place}. {remedy}.")


def _number_in(label: str, model: Vector) -> float:
    if model.seconds:
        return seconds_in(label) / model.seconds
    return {"TRUE": 1.0, "FALSE": 0.0}.get(label.upper(), vectors.parsed(label))


def seconds_in(label: str) -> float:
    """The moment that ISO text spells, in seconds since 1970, or NaN."""
    moment = pd.to_datetime([label], format="ISO8601", errors="coerce", utc=True)[0]
    return math.nan if pd.isna(moment) or label in ("now", "today") else moment.timestamp()


def as_vector(value: Any, name: str) -> Vector:
    """A Python scalar, list, array, Series or frame as a vector of its own."""
    if library_of(value) == "polars":
        value = as_table(value.to_frame() if hasattr(value, "to_frame") else value).to_pandas()
        value = value.iloc[:, 0] if value.shape[1] == 1 else value
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[None]
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, pd.DataFrame) or getattr(value, "ndim", 1) == 2:
        frame = pd.DataFrame(value)
        parts = [as_vector(frame.iloc[:, j], name) for j in range(frame.shape[1])]
        if not parts or any(part.is_coded for part in parts):
            raise DataError(f"{name} has several columns, so it must hold numbers only.")
        names = tuple(map(str, frame.columns)) if isinstance(value, pd.DataFrame) else ()
        kind: vectors.Kind = parts[0].kind if len(parts) == 1 else "number"
        return Vector(kind, np.column_stack([part.floats for part in parts]), columns=names)
    try:
        column = pd.Series(value, copy=True)
    except (ValueError, TypeError) as error:
        raise DataError(f"{name} must be a number, text, a list or an array ({error}).") from None
    vector = read_column(column, name)
    if vector.seconds and holds_days(column, vector):
        return vector._replace(data=vector.data / DAY, seconds=DAY)
    return vector
