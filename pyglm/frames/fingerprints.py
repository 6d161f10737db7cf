"""Short summaries of columns, which tell whether they still hold what was fitted."""

import copy
import math
import pickle
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.frames.vectors import Vector

_LANES = 2039
"""Values this far apart are summed together. Others that swap places change the sums."""
_CHUNK = 2**16
_ODD = np.uint32(0x9E3779B1)


class Fingerprint(NamedTuple):
    parts: tuple[object, ...]
    is_finite: bool = False
    """Whether the column is known to hold finite floats only, which spares reading it again."""


def fingerprint(values: Any) -> Fingerprint:
    """Of the array behind a column, in its order. It costs one read of the array."""
    dtype = values.dtype
    if isinstance(values, np.ndarray):
        if dtype == np.float64:
            with np.errstate(all="ignore"):
                sums = _lane_sums(values)
                is_finite = math.isfinite(np.add.reduce(sums))
            if is_finite:
                return Fingerprint((zlib.crc32(sums.data),), is_finite=True)
        return Fingerprint((_checksum(values),))
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "SU":
        buffers = [b for chunk in values.__arrow_array__().chunks for b in chunk.buffers() if b]
        arrays = [np.frombuffer(buffer, np.uint8) for buffer in buffers]
    elif isinstance(values, pd.arrays.ArrowExtensionArray):
        return Fingerprint((values.__arrow_array__(),))  # Text is replaced, never overwritten.
    elif isinstance(dtype, pd.CategoricalDtype):
        arrays = [values.codes]
    elif isinstance(dtype, pd.StringDtype | pd.SparseDtype):
        arrays = [np.asarray(values)]
    elif isinstance(dtype, pd.IntervalDtype):
        return Fingerprint((fingerprint(values.left.values), fingerprint(values.right.values)))
    elif hasattr(dtype, "numpy_dtype"):
        arrays = [values.isna(), values.to_numpy(dtype.numpy_dtype, na_value=0)]
    else:
        arrays = [values.asi8] if hasattr(values, "asi8") else []
    return Fingerprint(tuple(map(_checksum, arrays)))


def _checksum(values: NDArray[Any]) -> int:
    """Of the bytes, which for objects are their addresses."""
    if values.dtype == object or not values.flags.c_contiguous:
        values = np.frombuffer(values.tobytes(), np.uint8)
    data = values.view(np.uint8)
    whole = len(data) // 8 * 8
    return zlib.crc32(data[whole:].data, zlib.crc32(_lane_sums(data[:whole].view(np.uint64))))


def _lane_sums(values: NDArray[Any]) -> Any:
    whole = max(len(values) - 1, 0) // _LANES * _LANES
    return np.concatenate([np.add.reduce(values[:whole].reshape(-1, _LANES)), values[whole:]])


def unordered_fingerprints(columns: Sequence[Vector], sets: Sequence[Sequence[int]]) -> list[int]:
    """One for each column, and then one for the rows of each set of columns.

    Each is a sum over the rows, so their order and their partitions do not matter. Numbers count
    in single precision, since a sum that Dask computes again may differ in its last digits.
    """
    sums = [0] * (len(columns) + len(sets))
    tables = [_level_bits(column) if column.is_coded else None for column in columns]
    for start in range(0, len(columns[0].data) if columns else 0, _CHUNK):
        rows = np.zeros((len(sets), len(columns[0].data[start : start + _CHUNK])), np.uint32)
        for j, (column, table) in enumerate(zip(columns, tables, strict=True)):
            data = column.data[start : start + _CHUNK]
            bits = data.astype(np.float32).view(np.uint32) if table is None else table.take(data)
            sums[j] += int(bits.sum(dtype=np.uint32))
            for row, members in zip(rows, sets, strict=True):
                if j in members:
                    row += bits
                    row *= _ODD
                    row ^= row >> 15
        for k, row in enumerate(rows, len(columns)):
            sums[k] += int(row.sum(dtype=np.uint64))
    return sums


def _level_bits(column: Vector) -> NDArray[np.uint32]:
    """A missing value comes last, and counts as a missing number does."""
    hashes = pd.util.hash_array(np.array(column.levels, dtype=object), categorize=False)
    return np.append(hashes.astype(np.uint32), np.float32(np.nan).view(np.uint32))


def detached(value: Any) -> Any:
    """A copy of an array, a Series or a frame that the caller cannot write to."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        dtypes = value.dtypes if isinstance(value, pd.DataFrame) else [value.dtype]
        if not any(isinstance(dtype, pd.ArrowDtype) for dtype in dtypes):
            return copy.deepcopy(value)
    elif library not in ("polars", "pyarrow") or not hasattr(value, "__len__") or callable(value):
        is_changeable = isinstance(value, list | set | dict | np.ndarray) or library == "array"
        return copy.copy(value) if is_changeable else value
    # Arrow's and polars' own copies share their memory, which may be a NumPy array's.
    return pickle.loads(pickle.dumps(value))
