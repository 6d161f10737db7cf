"""Reads what DATA names: a file as people save it, a folder, standard input or a data set."""

import os
import re
import sys
from pathlib import Path

from pyglm import datasets
from pyglm.cli.reading.delimited import read_delimited
from pyglm.cli.reading.grid import Data, table_of
from pyglm.cli.reading.needs import Needs, Role
from pyglm.cli.reading.parquet import numbered_row, read_parquet_file, read_parquet_folder
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.workbook import read_workbook
from pyglm.errors import DataError, suggestion

__all__ = ["Data", "Needs", "Role", "Settings", "load", "name_of"]

_OTHER_FORMATS = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sav", ".dta", ".sas7bdat"),
    *(".json", ".jsonl", ".feather", ".arrow", ".gz", ".bz2", ".xz", ".zip", ".zst"),
)


def load(source: str, needs: Needs, settings: Settings) -> Data:
    """A file or folder of that name comes before a bundled data set."""
    path = Path(source)
    if source != "-" and not os.path.exists(source):
        if source in datasets.names():
            return Data(datasets.load(source), numbered_row)
        beside = [str(other) for other in path.parent.glob("*")]
        near = suggestion(source, [*beside, *datasets.names()])
        raise DataError(
            f"there is no file or data set named {source!r}.{near} See --list-datasets."
        )
    try:
        return _read(source, needs, settings)
    except DataError as error:
        raise DataError(f"{'standard input' if source == '-' else source}: {error}") from None


def _read(source: str, needs: Needs, settings: Settings) -> Data:
    path = Path(source)
    suffix = path.suffix.lower()
    if source != "-" and path.is_dir():
        return read_parquet_folder(path, needs)
    if suffix in (".parquet", ".pq"):
        return read_parquet_file(path, needs)
    if suffix in (".xlsx", ".xlsm"):
        return table_of(read_workbook(path, needs, settings), needs, settings)
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{suffix} files are not read. Give the data as CSV, .xlsx or Parquet.")
    raw = sys.stdin.buffer.read() if source == "-" else path.read_bytes()
    return table_of(read_delimited(raw, needs, settings), needs, settings)


def name_of(source: str) -> str:
    """What to call the data under `Call:`."""
    stem = "stdin" if source == "-" else Path(os.path.abspath(source)).stem
    return re.sub(r"[^\w.]+", "_", stem).strip("_") or "data"
