"""The user's data, whose columns are converted only when they are used."""

import copy
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyglm.design.columns import as_column, read_column, read_plain
from pyglm.design.vectors import Vector, text
from pyglm.errors import DataError, listing

_COPIED_CELLS = 2**16
WITNESS_ROWS = 64


class Table:
    """A pandas frame, read as it stands now. To keep it for later, call `snapshot`."""

    _witness: Any = None
    _is_fresh = True

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.index: pd.Index = frame.index
        self._keys = frame.columns.tolist()
        self.names = [key if isinstance(key, str) else _name_of(key) for key in self._keys]

    def snapshot(self) -> "Table":
        """A table that later changes to the caller's frame do not reach.

        Under copy-on-write a shallow copy is enough, unless the frame wraps an array that the
        caller then writes to. So a small frame is copied, and a large one keeps some rows to tell.
        """
        is_small = len(self.index) * len(self.names) <= _COPIED_CELLS
        table = self._copy(deep=is_small)
        table._witness = None if is_small else table._first_rows()
        return table

    def _copy(self, deep: bool) -> "Table":
        table = copy.copy(self)
        table._frame = self._frame.copy(deep=deep)
        table.index = table._frame.index
        return table

    def _first_rows(self) -> Any:
        """A copy, of the columns that can share memory with a NumPy array."""
        head = self._frame.iloc[:WITNESS_ROWS]
        plain = [isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in head.dtypes]
        return (head if all(plain) else head.iloc[:, plain]).copy()

    def check_unchanged(self) -> None:
        """Called each time that a design is built from these rows."""
        is_first, self._is_fresh = self._is_fresh, False
        if not (is_first or self._witness is None or self._witness.equals(self._first_rows())):
            raise DataError(
                "the data shares its memory with an array that was overwritten after the fit. "
                "Fit again, or build the frame from a copy of the array."
            )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def _position(self, name: str) -> int:
        if len(self.positions) < len(self.names) and (count := Counter(self.names)[name]) > 1:
            raise DataError(
                f"the data has {count} columns named {name!r} (duplicate column names). "
                "Rename or drop all but one."
            )
        return self.positions[name]

    def column(self, name: str) -> "pd.Series[Any]":
        return self._column(self._position(name))

    def vector(self, name: str) -> Vector:
        # pandas has no public way to a column without a Series, which costs a tenth of a small fit.
        values = self._frame._get_column_array(self._position(name))  # type: ignore[operator]
        return read_plain(values) or read_column(self.column(name), name)

    def _column(self, position: int) -> "pd.Series[Any]":
        key = self._keys[position]
        column: pd.Series[Any] = (
            self._frame[key]
            if isinstance(key, str) and self._frame.columns.nlevels == 1
            else self._frame.iloc[:, position]
        )
        return column

    def to_pandas(self) -> pd.DataFrame:
        return self._frame.copy(deep=False)

    def row(self, position: int) -> str:
        """A row as messages name it."""
        return f"the row with index {self.index[position : position + 1].tolist()[0]!r}"


class ListsTable(Table):
    """A dict of equally long lists. For a few rows, making a frame costs more than predicting."""

    def __init__(self, columns: Mapping[str, list[Any]]) -> None:
        self._lists = columns
        self.index = pd.RangeIndex(len(next(iter(columns.values()))))
        self.names = list(columns)

    def snapshot(self) -> Table:
        return Table(self.to_pandas())

    def vector(self, name: str) -> Vector:
        values = self._lists[name]
        types = set(map(type, values))
        if types == {str}:
            return text(values)
        if types <= {float} or (types <= {int, float} and as_column(values) is values):
            return Vector("number", np.array(values))
        return read_column(self.column(name), name)

    def _column(self, position: int) -> "pd.Series[Any]":
        return pd.Series(as_column(self._lists[self.names[position]]))

    def to_pandas(self) -> pd.DataFrame:
        return _frame_of(self._lists)


def _name_of(key: object) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    return ".".join(str(part) for part in parts if not isinstance(part, str) or part)


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_dask(value: object) -> bool:
    return library_of(value) in ("dask", "dask_expr")


def as_table(data: object) -> Table:
    if isinstance(data, pd.DataFrame):
        return Table(data)
    if isinstance(data, Mapping):
        are_lists = all(type(k) is str and type(v) is list for k, v in data.items())
        if are_lists and len(set(map(len, data.values()))) == 1:
            return ListsTable(data)
        return Table(_frame_of(data))
    if library_of(data) == "polars" and type(data).__name__ == "DataFrame":
        from pyglm.design.polars_table import PolarsTable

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


def _for_pandas(values: Any) -> Any:
    """Left to itself, pandas would lose the digits of long IDs and the zone of polars times."""
    if library_of(values) == "polars" and type(values).__name__ == "Series":
        return as_table(values.to_frame()).column(values.name).array
    return as_column(values)


def _frame_of(columns: Mapping[Any, Any]) -> pd.DataFrame:
    for name, values in columns.items():
        if library_of(values) == "dask":
            raise DataError(
                f"{name} is held by Dask, and a dict would bring all its rows into memory. "
                "Pass the Dask DataFrame itself as the data, or call .compute() on each column."
            )
    lengths = {
        name: len(v)
        for name, v in columns.items()
        if pd.api.types.is_list_like(v) and hasattr(v, "__len__")
    }
    if len(set(lengths.values())) > 1:
        sizes = listing([f"{name} has {length}" for name, length in lengths.items()])
        raise DataError(f"the columns differ in length: {sizes}. Give each one value a row.")
    try:
        converted = {name: _for_pandas(values) for name, values in columns.items()}
        return pd.DataFrame(converted, index=None if lengths else np.arange(bool(columns)))
    except (ValueError, TypeError) as error:
        raise DataError(
            f"the dict is not a set of columns ({error}). Give each as a list."
        ) from None
