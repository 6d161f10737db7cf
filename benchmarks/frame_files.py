"""Frames as folders of raw columns, which Python and base R read to the same bits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def write(frame: pd.DataFrame, folder: Path) -> str:
    folder.mkdir()
    columns = {}
    for name, column in frame.items():
        if column.dtype == float:
            column.to_numpy().tofile(folder / name)
            columns[name] = {"kind": "number"}
        else:
            factor = pd.Categorical(column)
            factor.codes.astype(np.int32).tofile(folder / name)
            kind = "factor" if column.dtype == "category" else "text"
            columns[name] = {"kind": kind, "levels": list(factor.categories)}
    (folder / "columns.json").write_text(json.dumps({"rows": len(frame), "columns": columns}))
    return str(folder)


def read(folder: str) -> pd.DataFrame:
    columns = json.loads(Path(folder, "columns.json").read_text())["columns"]
    return pd.DataFrame({name: _column(Path(folder, name), **columns[name]) for name in columns})


def _column(path, kind, levels=None):
    if kind == "number":
        return np.fromfile(path)
    factor = pd.Series(pd.Categorical.from_codes(np.fromfile(path, np.int32), levels))
    return factor if kind == "factor" else factor.astype("str")
