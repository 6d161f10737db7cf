"""A polars frame as a table. Imported only when one is given."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from pyglm.frames.columns import read_column
from pyglm.frames.tables import COPIED_CELLS, Table
from pyglm.frames.vectors import LONG, Vector, narrow


class PolarsTable(Table):
    """A polars frame, read without pyarrow. An Enum is a factor; a Categorical is text."""

    def __init__(self, frame: Any) -> None:
        self._polars = frame
        self.index = pd.RangeIndex(frame.height)
        self.names = list(frame.columns)

    def _copied_cells(self) -> int:
        return COPIED_CELLS

    def _copy(self, deep: bool) -> Table:
        return PolarsTable(_detached(self._polars) if deep else self._polars.clone())

    def _shared(self, position: int, is_copy: bool) -> Any:
        column = self._polars.to_series(position)
        if is_copy or not _shareable(column.to_frame()) or _is_wider_than_numpy(column):
            return None
        return column.to_physical().to_numpy()

    def vector(self, name: str) -> Vector:
        column = self._polars.get_column(name)
        if column.dtype not in (pl.String, pl.Categorical):
            return read_column(self.column(name), name)
        # The first rows usually show every label, and spare a search of the rest.
        for rows in (column.head(20_000), column):
            labels = rows.drop_nulls().unique(maintain_order=True).cast(pl.String)
            coded = column.cast(pl.Enum(labels), strict=False)
            if coded.null_count() == column.null_count():
                break
        return Vector("text", narrow(_codes(coded), len(labels)), tuple(labels.to_list()))

    def _column(self, position: int) -> "pd.Series[Any]":
        column = self._polars.to_series(position)
        if column.dtype in (pl.String, pl.Categorical):
            return pd.Series(column.cast(pl.String).to_numpy(), dtype=object)
        if column.dtype == pl.Enum:
            levels = column.dtype.categories.to_list()
            return pd.Series(pd.Categorical.from_codes(_codes(column), levels))
        if column.dtype.is_nested() or _outgrows_floats(column):
            return pd.Series(column.to_list(), dtype=object)
        if _has_no_numpy_type(column):
            column = column.cast(pl.Float64)
        converted: pd.Series[Any] = pd.Series(column.to_numpy(), copy=False)
        zone = getattr(column.dtype, "time_zone", None)
        return converted.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else converted

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(name) for name in self.names})


def _shareable(frame: Any) -> list[Any]:
    return [c for c in frame.get_columns() if c.dtype.is_numeric() or c.dtype.is_temporal()]


def _detached(frame: Any) -> Any:
    """polars never copies on request, but gathering every row does."""
    rows = pl.Series(np.arange(frame.height, dtype=np.uint32))
    copies = {column.name: column.gather(rows) for column in _shareable(frame)}
    return pl.DataFrame([copies.get(column.name, column) for column in frame.get_columns()])


def _is_wider_than_numpy(column: Any) -> bool:
    return bool(column.dtype.is_decimal()) or "128" in str(column.dtype)


def _has_no_numpy_type(column: Any) -> bool:
    return _is_wider_than_numpy(column) or bool(column.dtype.is_integer() and column.has_nulls())


def _outgrows_floats(column: Any) -> bool:
    return _has_no_numpy_type(column) and bool((column.cast(pl.Float64).abs() >= LONG).any())


def _codes(enum: Any) -> Any:
    return enum.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
