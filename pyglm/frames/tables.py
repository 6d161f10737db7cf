"""The user's data, whose columns are converted only when they are used."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Bools, Ints
from pyglm.errors import DataError
from pyglm.frames.columns import listed, read_column, read_plain
from pyglm.frames.fingerprints import Fingerprint, fingerprint
from pyglm.frames.vectors import Vector, to_python
from pyglm.linalg import default_threads, in_order

COPIED_CELLS = 2**16
_COPIED_CELLS_IN_PANDAS_2 = 2**24
"""Without copy-on-write an ordinary edit overwrites shared memory, so a copy is worth more."""
_THREADED_CELLS = 2**22
_HAS_COPY_ON_WRITE = not pd.__version__.startswith("2.")


class Table:
    """A pandas frame, read as it stands now. To keep it for later, call `snapshot`."""

    _fingerprints: Mapping[int, Fingerprint] = {}
    """By position, of the columns whose memory the caller can still write to."""
    is_fresh = True
    """Whether the caller has had no chance to write to them since the snapshot."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._arrays: dict[int, Any] = {}
        self.index: pd.Index = frame.index
        self._keys = listed(frame.columns)
        self.names = [key if isinstance(key, str) else column_name(key) for key in self._keys]

    def snapshot(self, threads: int | None = None) -> "Table":
        """A table that later changes to the caller's frame do not reach.

        A small frame is copied. A large one shares the caller's memory, so each column that is
        read later is checked against a fingerprint.
        """
        cells = len(self.index) * len(self.names)
        table = self._copy(deep=(is_small := cells <= self._copied_cells()))

        arrays = enumerate([table._shared(j, is_small) for j in range(len(self.names))])
        if shared := {position: array for position, array in arrays if array is not None}:
            threads = (threads or default_threads()) if cells > _THREADED_CELLS else 1
            found = in_order(fingerprint, list(shared.values()), threads)
            table._fingerprints = dict(zip(shared, found, strict=True))
        return table

    def _copied_cells(self) -> int:
        is_guarded = _HAS_COPY_ON_WRITE or pd.get_option("mode.copy_on_write") is True
        return COPIED_CELLS if is_guarded else _COPIED_CELLS_IN_PANDAS_2

    def _copy(self, deep: bool) -> "Table":
        return _ArraysTable(self) if deep else self._with_frame_copied(deep)

    def _with_frame_copied(self, deep: bool) -> "Table":
        table = object.__new__(type(self))
        vars(table).update(vars(self), _frame=self._frame.copy(deep=deep), _arrays={})
        if not _HAS_COPY_ON_WRITE:  # The caller could rename the index that the copy shares.
            table._frame.index = table._frame.index.copy()
        table.index = table._frame.index
        return table

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_arrays": {}}

    def _shared(self, position: int, is_copy: bool) -> Any:
        """The array behind a column, if it may be the caller's. pandas never copies Arrow's."""
        values = self._array(position)
        return None if is_copy and type(values) is not pd.arrays.ArrowExtensionArray else values

    def _array(self, position: int) -> Any:
        if position not in self._arrays:
            self._arrays[position] = _array_of(self._frame, position)
        return self._arrays[position]

    def _check(self, position: int) -> None:
        known = self._fingerprints.get(position)
        if known and fingerprint(self._shared(position, is_copy=False)) != known:
            raise DataError(
                f"the column {self.names[position]} shares its memory with a frame or an array "
                "that was overwritten after the fit. Call update(data=...) to fit the data as it "
                "is now, or fit to a copy of it."
            )

    def is_finite(self, name: str) -> bool:
        """Whether a column is already known to have no missing or infinite value."""
        known = self._fingerprints and self._fingerprints.get(self.positions.get(name, -1))
        return bool(known and known.is_finite)

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the labels are the rows' positions in the caller's data, counted from 0."""
        return self.index.name is None and self.index.equals(pd.RangeIndex(len(self.index)))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def _position(self, name: str) -> int:
        if len(self.positions) < len(self.names) and (count := Counter(self.names)[name]) > 1:
            raise DataError(
                f"the data has {count} columns named {name!r} (duplicate column names). "
                "Rename or drop all but one."
            )
        if not self.is_fresh:
            self._check(self.positions[name])
        return self.positions[name]

    def column(self, name: str) -> "pd.Series[Any]":
        return self._column(self._position(name))

    def vector(self, name: str) -> Vector:
        position = self._position(name)
        if plain := read_plain(self._array(position)):
            return plain
        vector = read_column(self._column(position), name)
        # Without copy-on-write, pandas lends the memory of a nullable column as writable.
        lent = vector.data.view()
        lent.setflags(write=False)
        return vector if vector.is_coded else vector._replace(data=lent)

    def _column(self, position: int) -> "pd.Series[Any]":
        key = self._keys[position]
        column: pd.Series[Any] = (
            self._frame[key]
            if isinstance(key, str) and self._frame.columns.nlevels == 1
            else self._frame.iloc[:, position]
        )
        return column

    def _check_all(self) -> None:
        for position in () if self.is_fresh else self._fingerprints:
            self._check(position)

    def to_pandas(self) -> pd.DataFrame:
        self._check_all()
        return self._frame.copy(deep=not self.is_fresh)

    def some(self, names: Sequence[str], positions: Ints, blank: Bools) -> "Table":
        """Some columns and rows, with no trace of the rest. The `blank` rows hold nothing."""
        places = np.where(blank, -1, positions)
        columns = {name: self._taken(name, places) for name in names}
        table = Table(pd.DataFrame(columns, labels_at(self.index, positions)))
        table.is_numbered = self.is_numbered
        return table

    def _taken(self, name: str, places: Ints) -> Any:
        values: Any = self.column(name).array
        if str(values.dtype).startswith(("dictionary", "string_view")):  # These keep all labels.
            values = pd.Series(to_python(self.vector(name))).array
        if values.dtype.kind in "iub" and (places < 0).any():
            values = pd.Series(values).convert_dtypes().array
        taken = values.take(places, allow_fill=True)
        return taken.remove_unused_categories() if isinstance(taken, pd.Categorical) else taken

    def row(self, position: int) -> str:
        """A row as messages name it."""
        return f"the row with index {self.index[position : position + 1].tolist()[0]!r}"


class _ArraysTable(Table):
    """Copies of a frame's columns. Copying the frame itself would cost a tenth of a small fit."""

    def __init__(self, table: Table) -> None:
        self._arrays = {j: table._array(j).copy() for j in range(len(table.names))}
        self.index, self._labels = table.index.view(), table._frame.columns.view()
        self.names = table.names

    def _copy(self, deep: bool) -> Table:
        return Table(self.to_pandas())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _column(self, position: int) -> "pd.Series[Any]":
        values = self._arrays[position]
        return pd.Series(values, self.index, values.dtype, self._labels[position], copy=False)

    def to_pandas(self) -> pd.DataFrame:
        self._check_all()
        columns = {j: pd.Series(a, dtype=a.dtype, copy=False) for j, a in self._arrays.items()}
        frame = pd.DataFrame(columns, pd.RangeIndex(len(self.index)), copy=True)
        frame.index, frame.columns = self.index.view(), self._labels.view()
        return frame


class MatrixTable(Table):
    """A dict of columns, some of which are matrices. The frame holds a stand-in for each."""

    def __init__(self, frame: pd.DataFrame, matrices: Mapping[str, Vector]) -> None:
        super().__init__(frame)
        self._matrices = matrices

    def _copy(self, deep: bool) -> Table:
        return self._with_frame_copied(deep)

    def is_finite(self, name: str) -> bool:
        return name not in self._matrices and super().is_finite(name)

    def vector(self, name: str) -> Vector:
        return self._matrices.get(name) or super().vector(name)

    def to_pandas(self) -> pd.DataFrame:
        frame = super().to_pandas()
        columns = {
            name + suffix: column
            for name, matrix in self._matrices.items()
            for j, column in enumerate(matrix.data.T, 1)
            for suffix in [matrix.columns[j - 1] if matrix.columns else str(j)]
        }
        return frame.drop(columns=list(self._matrices)).assign(**columns)

    def some(self, names: Sequence[str], positions: Ints, blank: Bools) -> Table:
        table = super().some(names, positions, blank)
        matrices = {
            name: matrix._replace(data=np.where(blank[:, None], np.nan, matrix.data[positions]))
            for name, matrix in self._matrices.items()
            if name in names
        }
        kept = MatrixTable(table._frame, matrices)
        kept.is_numbered = self.is_numbered
        return kept


def _public_array_of(frame: pd.DataFrame, position: int) -> Any:
    values = frame.iloc[:, position].array
    return np.asarray(values) if type(values) is pd.arrays.NumpyExtensionArray else values


_array_of = getattr(pd.DataFrame, "_get_column_array", _public_array_of)
"""The array behind a column. The public way makes a Series, which costs a tenth of a small fit."""


def labels_at(index: pd.Index, rows: Ints | Bools) -> pd.Index:
    """Some labels of an index, with no trace of the others."""
    some: pd.Index = index[rows]
    if isinstance(some, pd.MultiIndex):
        levels = [labels_at(index.get_level_values(k), rows) for k in range(index.nlevels)]
        return pd.MultiIndex.from_arrays(levels)
    if isinstance(some, pd.CategoricalIndex):
        return pd.CategoricalIndex(some.array.remove_unused_categories(), name=some.name)
    return some


def column_name(key: object) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    return ".".join(str(part) for part in parts if not isinstance(part, str) or part)


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_dask(value: object) -> bool:
    return library_of(value) in ("dask", "dask_expr")
