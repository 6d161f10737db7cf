"""Parquet, whose columns come with their types: one file in memory, or a folder through Dask."""

from pathlib import Path

import numpy as np
import pandas as pd

from pyglm.cli.extras import require
from pyglm.cli.reading.grid import Data
from pyglm.cli.reading.needs import Needs
from pyglm.errors import DataError


def read_parquet_file(path: Path, needs: Needs) -> Data:
    require("pyarrow", "parquet", "reading Parquet files")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            stored = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            spelled = dict(zip(stored, needs.respelled(stored), strict=True))
            roles = needs.roles(list(spelled.values()))
            table = file.read([name for name in stored if spelled[name] in roles])
    except pa.ArrowException as error:
        raise DataError(f"the file cannot be read as Parquet: {error}") from None
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, date_as_object=False)
    frame = frame.rename(columns=spelled)
    unused = [name for name in spelled.values() if name not in roles]  # Kept for suggestions.
    blank = np.broadcast_to(np.nan, (table.num_rows, len(unused)))
    blanks = pd.DataFrame(blank, columns=unused, copy=False)
    return Data(pd.concat([frame, blanks], axis="columns"), numbered_row)


def numbered_row(position: int) -> str:
    return f"row {position + 1}"


def read_parquet_folder(path: Path, needs: Needs) -> Data:
    require("dask.dataframe", "dask", "reading a folder of Parquet files")
    import dask.dataframe as dd

    try:
        # Workers may have another working folder.
        frame = dd.read_parquet(path.resolve())  # type: ignore[attr-defined,unused-ignore]
        if frame.index.name in needs.names.difference(frame.columns):
            frame = frame.reset_index()
        stored = list(frame.columns)
    except ValueError as error:
        raise DataError(f"the folder cannot be read as Parquet files: {error}") from None
    if not stored:
        raise DataError("the folder holds no Parquet files.")
    spelled = needs.respelled(stored)
    renamed = dict(zip(stored, spelled, strict=True))
    return Data(frame if spelled == stored else frame.rename(columns=renamed))
