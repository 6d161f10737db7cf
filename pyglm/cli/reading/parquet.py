"""Parquet, whose columns come with their types: one file in memory, or a folder through Dask."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from pyglm.cli.extras import require
from pyglm.cli.reading.cells import Cells
from pyglm.cli.reading.columns import typed
from pyglm.cli.reading.grid import Data
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.numbers import Notation
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.stored import Selection, damage_reported, numbered_row
from pyglm.errors import DataError, listing, warn

SUFFIXES = (".parquet", ".parq", ".pq")
_PARTITION_ROWS = 2**21
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"


class _Partition(NamedTuple):
    path: Path
    row_groups: list[int]
    first_row: int
    keys: dict[str, Any]
    """The one value of each column that the names of its folders give."""


def read_parquet_file(path: Path, needs: Needs) -> Data:
    require("pyarrow", "parquet", "reading Parquet files")
    import pyarrow.parquet as pq

    with damage_reported("Parquet"):
        stored = _column_names(pq.read_schema(path))
    selection = Selection(stored, needs)
    with damage_reported("Parquet"), pq.ParquetFile(path) as file:
        frame = _to_pandas(file.read(list(selection.roles)))
        written = None
        if needs.keeps_all:
            written = file.read(stored).to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
    return Data(selection.completed(frame), numbered_row, written)


def _column_names(schema: Any) -> list[str]:
    index = ("__index_level_", "__null_dask_index__")
    return [name for name in schema.names if not name.startswith(index)]


def _to_pandas(table: Any) -> pd.DataFrame:
    """One missing value would otherwise turn long integers into floats, which merge IDs."""
    exact = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}
    frame: pd.DataFrame = table.to_pandas(
        ignore_metadata=True, date_as_object=False, types_mapper=lambda kind: exact.get(str(kind))
    )
    return frame


def read_parquet_folder(folder: Path, needs: Needs, settings: Settings) -> Data:
    require("dask.dataframe", "dask", "reading a folder of Parquet files")
    import dask
    import dask.dataframe as dd
    import pyarrow.parquet as pq

    folder = folder.resolve()  # Workers may have another working folder.
    files, schemas, sizes = _parquet_files(folder), [], []
    for file in files:
        with damage_reported("Parquet", str(file)), pq.ParquetFile(folder / file) as opened:
            schemas.append(opened.schema_arrow)
            groups = map(opened.metadata.row_group, range(opened.num_row_groups))
            sizes.append([group.num_rows for group in groups])
    stored = dict.fromkeys(name for schema in schemas for name in _column_names(schema))
    keys = pd.DataFrame([_keys(file) for file in files], dtype=object)
    keys = keys.drop(columns=list(stored), errors="ignore")
    selection = Selection([*stored, *keys], needs)
    schema = _common_schema([name for name in selection.roles if name in stored], schemas, files)
    values = {}
    for name in keys.columns.intersection(list(selection.roles)):
        if keys[name].hasnans:
            raise _absent(name, files[int(keys[name].isna().argmax())])
        cells = Cells(name, keys[name], [*settings.missing, _MISSING_KEY], lambda n: str(files[n]))
        column = typed(cells, selection.roles[name], Notation(".", frozenset()), None)
        values[name] = pd.Series(column).array
    starts = [0, *accumulate(map(sum, sizes))]
    partitions = [
        _Partition(folder / file, groups, starts[n] + row, {k: values[k][[n]] for k in values})
        for n, file in enumerate(files)
        for row, groups in _batches(sizes[n])
    ]
    if not partitions:
        raise DataError("the folder's Parquet files hold no rows.")
    read = partial(_read_partition, schema, selection)
    with dask.config.set({"dataframe.convert-string": False}):  # It would make text of decimals.
        meta = read(partitions[0]._replace(row_groups=[]))
        frame = dd.from_map(read, partitions, meta=meta, enforce_metadata=False)  # type: ignore[attr-defined,no-untyped-call,unused-ignore]

    def place(row: int) -> str:
        number = bisect_right(starts, row) - 1
        return f"{numbered_row(row - starts[number])} of {files[number]}"

    return Data(frame, place)


def _parquet_files(folder: Path) -> list[Path]:
    """Whatever their suffix: Hive writes none. Names that begin with _ or . are not data."""
    found: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if _is_data(name) or "=" in name]
        for path in (Path(parent, name) for name in names if _is_data(name)):
            with path.open("rb") as file:
                is_parquet = file.read(4) == b"PAR1" or set(path.suffixes) & set(SUFFIXES)
            (found if is_parquet else others).append(path.relative_to(folder))
    if not found:
        raise DataError("the folder holds no Parquet files.")
    if others:
        warn(f"files that are not Parquet are left out: {listing(sorted(others))}.")
    return sorted(found)


def _is_data(name: str) -> bool:
    return not name.startswith(("_", "."))


def _raise(error: OSError) -> None:
    raise error


def _keys(file: Path) -> dict[str, str]:
    """The columns that a path such as year=2019/part.parquet gives."""
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
    return {unquote(name): unquote(value) for name, value in pairs}


def _absent(name: str, file: Path) -> DataError:
    return DataError(f"{file} has no column {name!r}, which other files have. Add it or move them.")


def _common_schema(names: list[str], schemas: list[Any], files: list[Path]) -> Any:
    """Types that hold the values of every file, such as floats where some have integers."""
    import pyarrow as pa

    common = pa.schema([])
    for schema, file in zip(schemas, files, strict=True):
        if absent := [name for name in names if name not in schema.names]:
            raise _absent(absent[0], file)
        with damage_reported("part of one table", str(file)):
            own = pa.schema([schema.field(name) for name in names])
            common = pa.unify_schemas([common, own], promote_options="permissive")
    return common


def _batches(sizes: list[int]) -> Iterator[tuple[int, list[int]]]:
    """A file's row groups in runs that fit in memory, each after the number of its first row."""
    starts = [0, *accumulate(sizes)]
    filled = (number for number, size in enumerate(sizes) if size)
    for _, run in groupby(filled, lambda number: starts[number] // _PARTITION_ROWS):
        groups = list(run)
        yield starts[groups[0]], groups


def _read_partition(schema: Any, selection: Selection, partition: _Partition) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with damage_reported("Parquet", str(partition.path)), pq.ParquetFile(partition.path) as file:
        groups = partition.row_groups  # Older versions of pyarrow cannot read none.
        table = file.read_row_groups(groups, schema.names) if groups else schema.empty_table()
        rows = pd.RangeIndex(table.num_rows) + partition.first_row
        frame = _to_pandas(table.cast(schema)) if schema.names else pd.DataFrame(index=rows)
    keys = {name: value.repeat(len(rows)) for name, value in partition.keys.items()}
    return selection.completed(pd.DataFrame({**frame.set_axis(rows), **keys}, rows, copy=False))
