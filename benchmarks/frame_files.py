"""Frames as folders of raw columns, which Python and base R read to the same bits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def write(frame: pd.DataFrame, folder: Path) -> str:
    folder.mkdir()
    columns = {}
    for name, column in frame.items():
        if column.dtype == "category":
            levels = list(column.cat.categories)
            columns[name] = {"kind": "integer", "levels": levels, "ordered": column.cat.ordered}
            column = column.cat.codes
        else:
            columns[name] = {"kind": "double" if column.dtype == float else "integer"}
        column.to_numpy(float if column.dtype == float else np.int32).tofile(folder / name)
    (folder / "columns.json").write_text(json.dumps({"rows": len(frame), "columns": columns}))
    return str(folder)


def read(folder: str) -> pd.DataFrame:
    columns = json.loads(Path(folder, "columns.json").read_text())["columns"]
    return pd.DataFrame({name: _column(Path(folder, name), **columns[name]) for name in columns})


def _column(path, kind, levels=None, ordered=False):
    if kind == "double":
        return np.fromfile(path)
    codes = np.fromfile(path, np.int32)
    return pd.Categorical.from_codes(codes, levels, ordered) if levels else codes.astype(int)
