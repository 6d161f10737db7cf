"""Learns the type of a column in fitting, and converts later values to that type."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.errors import DataError
from pyglm.frames import vectors
from pyglm.frames.columns import as_column, read_column
from pyglm.frames.durations import column_unit, extent_of, in_unit
from pyglm.frames.reading import as_table
from pyglm.frames.tables import Table, library_of
from pyglm.frames.vectors import DAY, Vector

PLAIN_NUMBERS = Vector("number", np.empty(0))
_LONG_INTEGER = re.compile(r"-?[0-9]{16,300}")


def type_of(vector: Vector) -> Vector | None:
    """An empty vector of a column's type, or None if its values are all missing."""
    if vector.kind != "number":
        levels = vector.levels if vector.kind == "factor" else ()
        return Vector(vector.kind, PLAIN_NUMBERS.data, levels, vector.ordered)
    if vector.seconds or vector.span or vector.precision != "float64":
        return PLAIN_NUMBERS.like(_in_own_unit(vector))
    is_empty = not vector.data.size or (vector.data[0] != vector.data[0] and vector.missing().all())
    return None if is_empty else PLAIN_NUMBERS


def _in_own_unit(vector: Vector) -> Vector:
    """Times count as dates if they have no time zone and are all at midnight."""
    if vector.span:
        return in_unit(vector, column_unit([extent_of(vector)]))
    if vector.seconds and not vector.zone and not (vector.data % DAY > 0).any():
        return vector._replace(data=vector.data / DAY, seconds=DAY)
    return vector


def conformed(vector: Vector, model: Vector, name: str, table: Table | None = None) -> Vector:
    """A column in the type `model`, which was learned in fitting, however it is stored now."""
    if model is PLAIN_NUMBERS and vector[2:] == model[2:] and vector.kind == "number":
        return Vector("number", vector.data, (), False, True)
    if model.kind == "factor":
        if vector.kind != "factor" or vector.levels != model.levels:
            vector = vectors.on_levels(vector, model.levels, extend=True)
        return Vector("factor", vector.data, vector.levels, model.ordered, True)
    if model.kind == "text":
        return vectors.as_text(vector)._replace(per_row=True)
    data = vector.data
    if vector.is_coded:
        data = _numbers_in(vector, model, name)
    elif vector.seconds or vector.span:
        data = _in_fitted_unit(vector, model, name)
    if vector.is_coded or (model.kind == "logical" and vector.kind != "logical"):
        fits = (data == 0) | (data == 1) if model.kind == "logical" else data == data
        if (misfits := ~(fits | vector.missing())).any():
            raise _misfit(vector, model, name, int(np.argmax(misfits)), table)
    precision = min(model.precision, vector.precision)  # The names sort by width.
    return Vector(
        model.kind,
        data,
        per_row=True,
        seconds=model.seconds,
        zone=model.zone,
        span=model.span,
        precision=precision,
    )


def _contents(vector: Vector) -> str:
    if vector.seconds:
        return "dates (such as 2024-01-31)"
    return "durations" if vector.span else f"{vector.kind}s"


def _in_fitted_unit(vector: Vector, model: Vector, name: str) -> NDArray[Any]:
    if vector.missing().all():
        return vector.data
    if not (model.span if vector.span else model.seconds):
        raise DataError(
            f"{name} held {_contents(model)} in fitting but holds {_contents(vector)} here. "
            "Convert it."
        )
    _check_zone(bool(vector.zone), model, name)
    return vector.floats * (vector.span or vector.seconds) / (model.span or model.seconds)


def _check_zone(has_zone: bool, model: Vector, name: str) -> None:
    if model.zone and not has_zone:
        raise DataError(
            f"{name} had a time zone ({model.zone}) in fitting but has none here. Say which "
            "zone these times are in, with .dt.tz_localize(), or in text with an offset."
        )
    if has_zone and not model.zone:
        raise DataError(
            f"{name} had no time zone in fitting but has one here. Convert these times to the "
            "clock of the fitted ones, with .dt.tz_convert() and then .dt.tz_localize(None)."
        )


def _misfit(vector: Vector, model: Vector, name: str, row: int, table: Table | None) -> DataError:
    value = vector.levels[vector.data[row]] if vector.is_coded else vector.data.item(row)
    remedy = "Give it True and False, or 1 and 0" if model.kind == "logical" else "Correct it"
    place = f"in {table.row(row)}" if table else "here"
    return DataError(
        f"{name} held {_contents(model)} in fitting but holds {value!r} {place}. {remedy}."
    )


def _numbers_in(text: Vector, model: Vector, name: str) -> NDArray[Any]:
    """The numbers that text spells, in the unit of `model`, and NaN where it spells none."""
    if model.seconds:
        moments = {label: moment_in(label) for label in vectors.used_levels(text)}
        for moment in filter(None, moments.values()):
            _check_zone(moment.tzinfo is not None, model, name)
        seconds = [m.timestamp() if (m := moments.get(v)) else math.nan for v in text.levels]
        return text.by_level(np.divide(seconds, model.seconds))
    values = [
        int(label)
        if _LONG_INTEGER.fullmatch(label)
        else {"TRUE": 1.0, "FALSE": 0.0}.get(label.upper(), vectors.parsed(label))
        for label in text.levels
    ]
    storage = object if int in map(type, values) else float
    return np.array([*values, math.nan], storage).take(text.data)


def moment_in(label: str) -> pd.Timestamp | None:
    """The date or time that ISO text spells, with its UTC offset if it has one."""
    moment = pd.to_datetime([label], format="ISO8601", errors="coerce")[0]
    return None if pd.isna(moment) or label in ("now", "today") else moment


def seconds_in(label: str, *, heeds_offset: bool) -> float:
    """ISO text in seconds since 1970, or NaN. Without its offset, it is the clock as written."""
    if (moment := moment_in(label)) is None:
        return math.nan
    return (moment if heeds_offset else moment.tz_localize(None)).timestamp()


def as_vector(value: Any, name: str) -> Vector:
    """A Python scalar, list, array, Series or frame as a vector that shares no memory with it."""
    if isinstance(value, Vector):
        return value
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
        if len(parts) == 1:
            return parts[0]._replace(data=parts[0].data[:, None], columns=names)
        return Vector("number", np.column_stack([part.floats for part in parts]), columns=names)
    try:
        column = pd.Series(as_column(value), copy=True)
    except (ValueError, TypeError) as error:
        raise DataError(f"{name} must be a number, text, a list or an array ({error}).") from None
    return _in_own_unit(read_column(column, name))
