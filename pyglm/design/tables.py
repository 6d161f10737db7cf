"""A snapshot of the user's data, whose columns are converted only when they are used."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import DataError, listing


class Table:
    """A pandas frame. Under copy-on-write, a shallow copy is a snapshot that costs nothing."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)
        self.index: pd.Index = self._frame.index
        self._keys = self._frame.columns.tolist()
        self.names = [key if isinstance(key, str) else _name_of(key) for key in self._keys]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def column(self, name: str) -> "pd.Series[Any]":
        if len(self.positions) < len(self.names) and (count := Counter(self.names)[name]) > 1:
            raise DataError(
                f"the data has {count} columns named {name!r} (duplicate column names). "
                "Rename or drop all but one."
            )
        return self._column(self.positions[name])

    def _column(self, position: int) -> "pd.Series[Any]":
        key = self._keys[position]
        column: pd.Series[Any] = (
            self._frame[key] if isinstance(key, str) else self._frame.iloc[:, position]
        )
        return column

    def to_pandas(self) -> pd.DataFrame:
        return self._frame.copy(deep=False)

    def row(self, position: int) -> str:
        """A row as messages name it."""
        return f"the row with index {self.index[position : position + 1].tolist()[0]!r}"


class PolarsTable(Table):
    """A polars frame, read without pyarrow. An Enum is a factor; a Categorical is text."""

    def __init__(self, frame: Any) -> None:
        self._polars = frame.clone()
        self.index = pd.RangeIndex(frame.height)
        self.names = list(frame.columns)

    def _column(self, position: int) -> "pd.Series[Any]":
        import polars as pl

        column = self._polars.to_series(position)
        if column.dtype in (pl.String, pl.Categorical):
            return pd.Series(column.cast(pl.String).to_numpy(), dtype=object)
        if column.dtype == pl.Enum:
            codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list()))
        if column.dtype.is_nested():
            return pd.Series(column.to_list(), dtype=object)
        converted: pd.Series[Any] = pd.Series(column.to_numpy(), copy=False)
        has_zone = getattr(column.dtype, "time_zone", None)
        return converted.dt.tz_localize("UTC") if has_zone else converted

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(name) for name in self.names})


def _name_of(key: object) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    return ".".join(str(part) for part in parts if not isinstance(part, str) or part)


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def as_table(data: object) -> Table:
    if isinstance(data, pd.DataFrame):
        return Table(data)
    if isinstance(data, Mapping):
        return Table(_frame_of(data))
    if library_of(data) == "polars" and type(data).__name__ == "DataFrame":
        return PolarsTable(data)
    advice = {
        "str": "Read the file first, or use datasets.load(name).",
        "LazyFrame": "Call .collect() on it first.",
        "Series": "Use .to_frame(), or for one row frame.iloc[[i]].",
    }.get(type(data).__name__, "The order is glm(formula, data, family).")
    raise DataError(
        "the data must be a pandas, polars or Dask frame, or a dict of columns, "
        f"not a {type(data).__name__}. {advice}"
    )


def _frame_of(columns: Mapping[Any, Any]) -> pd.DataFrame:
    lengths = {
        name: len(v)
        for name, v in columns.items()
        if pd.api.types.is_list_like(v) and hasattr(v, "__len__")
    }
    if len(set(lengths.values())) > 1:
        sizes = listing([f"{name} has {length}" for name, length in lengths.items()])
        raise DataError(f"the columns differ in length: {sizes}. Give each one value a row.")
    try:
        return pd.DataFrame(dict(columns), index=None if lengths else np.arange(bool(columns)))
    except (ValueError, TypeError) as error:
        raise DataError(
            f"the dict is not a set of columns ({error}). Give each as a list."
        ) from None
