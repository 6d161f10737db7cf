"""Turns a pandas column of any type into a vector."""

import datetime
import decimal
import numbers
from typing import Any

import numpy as np
import pandas as pd

from pyglm.design.vectors import DAY, Vector, label_of, narrow, relabelled
from pyglm.errors import DataError

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_SCALARS = (str, numbers.Real, decimal.Decimal, datetime.date, datetime.time, np.generic)


def read_column(column: "pd.Series[Any]", name: str) -> Vector:
    """Dates and times come out in seconds: the scope learns from all rows whether they are days."""
    try:
        return _read(column, name)
    except (OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta) as error:
        raise DataError(f"{name} holds a value out of range ({error}). Correct it.") from None


def read_plain(values: Any) -> Vector | None:
    """From the array behind a column, if that holds NumPy numbers or categories."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        if not dtype.isnative or (dtype.kind == "f" and dtype.itemsize != 8):
            return Vector("number", values.astype(np.float64))
        borrowed = values.view()
        borrowed.setflags(write=False)
        return Vector("number", borrowed)
    if isinstance(dtype, pd.CategoricalDtype):
        return _labelled(Vector("factor", values.codes, (), bool(dtype.ordered)), dtype.categories)
    return None


def _read(column: "pd.Series[Any]", name: str) -> Vector:
    dtype = column.dtype
    if plain := read_plain(column.to_numpy() if isinstance(dtype, np.dtype) else column.array):
        return plain
    if isinstance(dtype, pd.SparseDtype):
        return read_column(pd.Series(np.asarray(column.array)), name)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return read_column(column.astype("category"), name)
    if dtype.kind in "iu" and not column.hasnans:
        return Vector("number", column.to_numpy(dtype=np.int64 if dtype.kind == "i" else np.uint64))
    if dtype.kind in "iufb":
        return Vector("logical" if dtype.kind == "b" else "number", _floats(column))
    if dtype.kind in "Mm":
        return _times(column, dtype.kind == "m")
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_column(column.array.__arrow_array__().to_pandas(), name)
    if str(dtype) == "string_view[pyarrow]":  # pandas can hold these, but not read them.
        column = column.array.__arrow_array__().cast("large_string").to_pandas()
    return _objects(column, name)


def _floats(column: "pd.Series[Any]") -> Any:
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _times(column: "pd.Series[Any]", are_spans: bool) -> Vector:
    if are_spans:
        spans = pd.to_timedelta(column).astype("m8[us]").to_numpy()
    else:
        moments = pd.to_datetime(column, utc=True).astype("datetime64[us, UTC]")
        spans = moments.to_numpy("M8[us]") - np.datetime64(0, "us")
    return Vector("number", spans / np.timedelta64(1, "s"), seconds=1.0)


def zone_of(column: "pd.Series[Any]") -> object:
    return getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)


def holds_days(column: "pd.Series[Any]", seconds: Vector) -> bool:
    """Whether a column is like R's Date, with no time zone and no time of day."""
    return zone_of(column) is None and not (seconds.data % DAY > 0).any()


def _objects(column: "pd.Series[Any]", name: str) -> Vector:
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found != "string":
        column = column.astype(object).where(column.notna(), None)
        found = pd.api.types.infer_dtype(column, skipna=True)
    if found == "integer" and not column.hasnans and max(map(abs, column)) < 2**63:
        return Vector("number", column.to_numpy(dtype=np.int64))
    if found in _NUMBERS or found == "boolean":
        return Vector("logical" if found == "boolean" else "number", _floats(column))
    if found in ("date", "datetime", "datetime64", "timedelta"):
        return _times(column, found == "timedelta")
    if found != "string":
        present = column.dropna().tolist()
        for value in present:
            if not isinstance(value, _SCALARS) or isinstance(value, np.complexfloating):
                raise DataError(
                    f"the column {name} holds {value!r:.40}, a {type(value).__name__}. "
                    "A model can use numbers, logicals, text, categories and dates: convert it."
                )
        if all(isinstance(value, numbers.Real | decimal.Decimal) for value in present):
            return Vector("number", _floats(column))
        column = column.map(label_of, na_action="ignore")  # Or True and 1 would merge.
    codes, distinct = pd.factorize(column)
    return _labelled(Vector("text", narrow(codes, len(distinct))), distinct)


def _labelled(coded: Vector, distinct: pd.Index) -> Vector:
    values = np.asarray(distinct, dtype=object).tolist()
    if distinct.inferred_type in ("string", "integer"):  # These cannot merge.
        return coded._replace(levels=tuple(map(str, values)))
    return relabelled(coded, [label_of(value) for value in values])
