"""Turns whatever was given as data into a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import DataError, listing
from pyglm.frames.columns import as_column, read_column
from pyglm.frames.tables import MatrixTable, Table, column_name, is_dask, library_of
from pyglm.frames.vectors import Vector, text


class ListsTable(Table):
    """A dict of equally long lists. For a few rows, making a frame costs more than predicting."""

    def __init__(self, columns: Mapping[str, list[Any]]) -> None:
        self._lists = columns
        self.index = pd.RangeIndex(len(next(iter(columns.values()))))
        self.names = list(columns)

    def snapshot(self, threads: int | None = None) -> Table:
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


def as_table(data: object) -> Table:
    if isinstance(data, pd.DataFrame):
        return Table(data)
    if isinstance(data, Mapping):
        are_lists = all(type(k) is str and type(v) is list for k, v in data.items())
        if are_lists and len(set(map(len, data.values()))) == 1:
            return ListsTable(data)
        wide = {
            k: v for k, v in data.items() if len(getattr(v, "shape", ())) == 2 and not is_dask(v)
        }
        if not wide:
            return Table(_frame_of(data))
        stand_ins = {
            k: pd.Series(0.0, v.index) if isinstance(v, pd.DataFrame) else np.zeros(v.shape[0])
            for k, v in wide.items()
        }
        frame = _frame_of({**data, **stand_ins})
        aligned = {
            k: v.reindex(frame.index) if isinstance(v, pd.DataFrame) else v for k, v in wide.items()
        }
        return MatrixTable(frame, {column_name(k): _matrix(k, v) for k, v in aligned.items()})
    if isinstance(data, list | tuple):
        return _records(data)
    if library_of(data) == "pyarrow" and type(data).__name__ in ("Table", "RecordBatch"):
        return Table(data.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))  # type: ignore[attr-defined]
    if library_of(data) == "polars" and type(data).__name__ == "DataFrame":
        from pyglm.frames.polars_table import PolarsTable

        return PolarsTable(data)
    advice = {
        "str": "Read the file first, or use datasets.load(name).",
        "LazyFrame": "Call .collect() on it first.",
        "ndarray": "Give its columns names, with pd.DataFrame(array, columns=...).",
        "RecordBatchReader": "Call .read_all() on it first.",
        "Series": "Use .to_frame(), or for one row frame.iloc[[i]].",
    }.get(type(data).__name__, "The order is glm(formula, data, family).")
    raise DataError(
        "the data must be a pandas, polars or Dask frame, an Arrow table, a dict of columns or "
        f"a list of records, not a {type(data).__name__}. {advice}"
    )


def _records(records: Sequence[Any]) -> Table:
    """A dict for each row. A key that a record lacks is a missing value."""
    if not records:
        raise DataError("the list of records is empty. Give it a dict for each row.")
    keys: dict[Any, Any] = {}
    for number, record in enumerate(records):
        if type(record) is not dict and not isinstance(record, Mapping):
            raise DataError(
                "a list as data holds a dict for each row, such as {'x': 1, 'f': 'a'}, but item "
                f"{number} is a {type(record).__name__}. Convert it."
            )
        keys.update(record)
    columns = {key: [record.get(key) for record in records] for key in keys}
    if set(map(type, keys)) == {str}:
        return ListsTable(columns)
    return Table(_frame_of(columns) if columns else pd.DataFrame(index=range(len(records))))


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


def _matrix(name: str, values: Any) -> Vector:
    try:
        data = np.array(values, dtype=np.float64)
    except (ValueError, TypeError):
        raise DataError(f"{name} has several columns, so it must hold numbers only.") from None
    return Vector("number", data, columns=tuple(map(str, getattr(values, "columns", ()))))
