"""Reads what DATA names: a file as people save it, a folder, standard input or a data set."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pyglm import datasets
from pyglm.cli.console import CommandError
from pyglm.cli.reading import parquet
from pyglm.cli.reading.delimited import read_delimited
from pyglm.cli.reading.grid import Data, table_of
from pyglm.cli.reading.needs import Needs, Role
from pyglm.cli.reading.rds import read_rds
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.stata import read_stata
from pyglm.cli.reading.stored import numbered_row
from pyglm.cli.reading.text import COMPRESSED
from pyglm.cli.reading.workbook import read_workbook
from pyglm.errors import DataError, suggestion

__all__ = ["Data", "Needs", "Role", "Settings", "load", "name_of"]

_WORKBOOKS = (".xlsx", ".xlsm")
_NOT_TEXT = (
    *(*_WORKBOOKS, *parquet.SUFFIXES, ".dta", ".rds", ".rda", ".rdata", ".sav", ".sas7bdat"),
    *(".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".feather", ".arrow"),
    *(".zip", ".zst", ".tar", ".tgz"),
)


def load(source: str, needs: Needs, settings: Settings) -> Data:
    """A file or folder of that name comes before a bundled data set."""
    path = Path(source)
    if source != "-" and not os.path.exists(source):
        if source in datasets.names():
            return Data(datasets.load(source), numbered_row)
        beside = [str(other) for other in path.parent.glob("*")]
        near = suggestion(source, [*beside, *datasets.names()])
        raise CommandError(
            f"there is no file or data set named {source!r}.{near} See --list-datasets."
        )
    try:
        return _read(source, needs, settings)
    except DataError as error:
        raise CommandError(f"{'standard input' if source == '-' else source}: {error}") from None


def _read(source: str, needs: Needs, settings: Settings) -> Data:
    path = Path(source)
    suffix = path.suffix.lower()
    if source != "-" and path.is_dir():
        return parquet.read_parquet_folder(path, needs, settings)
    # pandas suggests names such as .parquet.gzip, though the compression is inside the file.
    if suffix in parquet.SUFFIXES or _is_packed(path, parquet.SUFFIXES):
        return parquet.read_parquet_file(path, needs)
    if suffix == ".dta":
        return read_stata(path, needs)
    if suffix == ".rds":
        return read_rds(path, needs)
    if suffix in _WORKBOOKS:
        return table_of(read_workbook(path, needs, settings), needs, settings)
    if suffix in _NOT_TEXT or _is_packed(path, _NOT_TEXT):
        kind = suffix if suffix in _NOT_TEXT else "".join(path.suffixes[-2:])
        raise DataError(
            f"{kind} files are not read. Give the data as CSV, Excel, Parquet, .dta or .rds."
        )
    return table_of(read_delimited(source, needs, settings), needs, settings)


def _is_packed(path: Path, suffixes: Sequence[str]) -> bool:
    is_compressed = path.suffix.lower() in (*COMPRESSED, ".gzip", ".snappy", ".zstd")
    return is_compressed and Path(path.stem).suffix.lower() in suffixes


def name_of(source: str) -> str:
    """What to call the data under `Call:`."""
    path = Path("stdin" if source == "-" else os.path.abspath(source))
    stem = Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem
    return re.sub(r"[^\w.]+", "_", stem).strip("_") or "data"
