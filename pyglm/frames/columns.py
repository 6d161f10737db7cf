"""Turns a pandas column of any type into a vector."""

import datetime
import decimal
import numbers
import re
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import DataError
from pyglm.frames.vectors import LONG, Vector, label_of, narrow, relabelled

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_SCALARS = (str, numbers.Real, decimal.Decimal, datetime.date, datetime.time, np.generic)
_INTEGERS = (int, np.int64, np.uint64)
_ARROW_FACTORS = ("dictionary", "extension<pandas.interval", "extension<pandas.period")
_PANDAS_INTERVAL = re.compile(r"[(\[]-?(\d|inf).*, -?(\d|inf).*[)\]]")


def read_column(column: "pd.Series[Any]", name: str) -> Vector:
    """Dates, times and durations come out in seconds. Their unit is learned from all the rows."""
    try:
        return _read(column, name)
    except (OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta) as error:
        raise DataError(f"{name} holds a value out of range ({error}). Correct it.") from None


def read_plain(values: Any) -> Vector | None:
    """The quick way for NumPy numbers, categories or one row of text. None for any other array."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        if dtype.kind == "f" and (dtype.itemsize != 8 or not dtype.isnative):
            return Vector("number", values.astype(np.float64), precision=_precision(dtype))
        if not dtype.isnative:
            return Vector("number", values.astype(dtype.newbyteorder()))
        borrowed = values.view()
        borrowed.setflags(write=False)
        return Vector("number", borrowed)
    if isinstance(dtype, pd.CategoricalDtype):
        is_ordered = bool(dtype.ordered) and not _are_intervals(dtype.categories)
        return _labelled(Vector("factor", values.codes, (), is_ordered), dtype.categories)
    is_one_cell = len(values) == 1 and isinstance(dtype, pd.StringDtype | np.dtypes.ObjectDType)
    if is_one_cell and type(text := values[0]) is str:
        return Vector("text", np.zeros(1, np.int8), (text,))
    return None


def _are_intervals(categories: pd.Index) -> bool:
    """pd.cut orders its bands, and R's cut does not. Parquet can store them only as text."""
    return all(_PANDAS_INTERVAL.fullmatch(str(category)) for category in categories)


def _precision(dtype: Any) -> str:
    return {2: "float16", 4: "float32"}.get(dtype.itemsize, "float64")


def as_column(values: Any) -> Any:
    """`values` ready for pandas, which would make floats of integers once one is missing."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "iu" and values.ndim == 1:
        return pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
    has_long = isinstance(values, list | tuple) and any(
        isinstance(value, _INTEGERS) and not -LONG < int(value) < LONG for value in values
    )
    return np.fromiter(values, object) if has_long else values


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
    if dtype.kind in "iu":
        return _numbers(column)
    if dtype.kind == "f":
        return Vector("number", _floats(column), precision=_precision(dtype))
    if dtype.kind == "b":
        return Vector("logical", _floats(column))
    if dtype.kind in "Mm":
        return _durations(column) if dtype.kind == "m" else _times(column, name)
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith(_ARROW_FACTORS):
        return read_column(_from_arrow(column.array.__arrow_array__()), name)
    if str(dtype) == "string_view[pyarrow]":  # pandas can hold these, but not read them.
        column = column.array.__arrow_array__().cast("large_string").to_pandas()
    return _objects(column, name)


def _from_arrow(values: Any) -> "pd.Series[Any]":
    """Arrow's own conversion fails on a dictionary of intervals, such as pd.cut makes."""
    if not hasattr(values.type, "index_type"):
        return pd.Series(values.to_pandas())
    coded = values.combine_chunks()
    codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
    categories = pd.Index(coded.dictionary.to_pandas())
    return pd.Series(pd.Categorical.from_codes(codes, categories, values.type.ordered))


def _floats(column: "pd.Series[Any]") -> Any:
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _numbers(column: "pd.Series[Any]") -> Vector:
    """Floats, except that long whole numbers keep every digit."""
    floats = _floats(column)
    is_long = (np.abs(floats) >= LONG) & np.isfinite(floats)
    long = column[is_long].tolist() if is_long.any() else []
    if all(isinstance(value, float) for value in long) or any(v != int(v) for v in long):
        return Vector("number", floats)
    exact = floats.astype(object)
    exact[is_long] = np.fromiter(map(int, long), object)
    return Vector("number", exact)


def _durations(column: "pd.Series[Any]") -> Vector:
    durations = pd.to_timedelta(column).astype("m8[us]").to_numpy()
    return Vector("number", durations / np.timedelta64(1, "s"), span=1.0)


def _times(column: "pd.Series[Any]", name: str) -> Vector:
    try:
        moments = pd.to_datetime(column, utc=True)
    except pd.errors.OutOfBoundsDatetime:  # pandas 2 tries nanoseconds, which end in 2262.
        moments = column.astype(object).where(column.notna(), None)
    elapsed = moments.astype("datetime64[us, UTC]").to_numpy("M8[us]") - np.datetime64(0, "us")
    return Vector("number", elapsed / np.timedelta64(1, "s"), seconds=1.0, zone=_zone(column, name))


def _zone(column: "pd.Series[Any]", name: str) -> str:
    zones = {getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)}
    if column.dtype == object:
        zones = {str(getattr(value, "tzinfo", None) or "") for value in column.dropna()}
    if len(zones) > 1 and "" in zones:
        raise DataError(f"{name} holds times with a time zone and times without. Give all one.")
    return ", ".join(sorted(str(zone) for zone in zones if zone))


def _objects(column: "pd.Series[Any]", name: str) -> Vector:
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found != "string":
        column = column.astype(object).where(column.notna(), None)
        found = pd.api.types.infer_dtype(column, skipna=True)
    if found == "integer" and not column.hasnans and max(map(abs, column)) < 2**63:
        return Vector("number", column.to_numpy(dtype=np.int64))
    if found == "boolean":
        return Vector("logical", _floats(column))
    if found == "floating" and all(type(value) is np.float32 for value in column.dropna()):
        return Vector("number", _floats(column), precision="float32")
    if found in _NUMBERS:
        return _numbers(column)
    if found in ("date", "datetime", "datetime64"):
        return _times(column, name)
    if found == "timedelta":
        return _durations(column)
    if found == "interval":
        return read_column(column.astype("category"), name)
    if found != "string":
        present = column.dropna().tolist()
        for value in present:
            if not isinstance(value, _SCALARS) or isinstance(value, np.complexfloating):
                raise DataError(
                    f"the column {name} holds {value!r:.40}, a {type(value).__name__}. "
                    "A model can use numbers, logicals, text, categories and dates: convert it."
                )
        if all(isinstance(value, numbers.Real | decimal.Decimal) for value in present):
            return _numbers(column)
        column = column.map(label_of, na_action="ignore")  # Or True and 1 would merge.
    codes, distinct = pd.factorize(column)
    return _labelled(Vector("text", narrow(codes, len(distinct))), distinct)


def listed(index: pd.Index) -> list[Any]:
    """`tolist`, which for text takes a sixth of the time if Arrow is asked directly."""
    values: Any = index.values
    is_arrow = isinstance(values, pd.arrays.ArrowStringArray) and not index.hasnans
    return values.__arrow_array__().to_pylist() if is_arrow else index.tolist()


def _labelled(coded: Vector, distinct: pd.Index) -> Vector:
    if distinct.inferred_type in ("string", "integer"):  # These cannot merge.
        return coded._replace(levels=tuple(map(str, listed(distinct))))
    is_float = distinct.dtype.kind == "f"
    values = list(np.asarray(distinct, _precision(distinct.dtype) if is_float else object))
    return relabelled(coded, [label_of(value) for value in values])
