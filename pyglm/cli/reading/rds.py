"""A data frame that R's `saveRDS` wrote, through rdata. Its columns keep their meaning in R."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.cli.extras import require
from pyglm.cli.reading.grid import Data
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.stored import Selection, damage_reported, numbered_row
from pyglm.errors import DataError, warn

_CLASSES = ("data.frame", "factor", "Date", "POSIXct", "integer64")


class _Classed(NamedTuple):
    """An R object as it is stored. Only those that the model uses are converted."""

    values: Any
    attributes: Mapping[str, Any]

    def inherits(self, name: str) -> bool:
        return name in self.attributes["class"]


def read_rds(path: Path, needs: Needs) -> Data:
    require("rdata", "rds", "reading .rds files")
    import rdata

    # rdata warns of each class that it leaves as plain values, such as a tibble's.
    with damage_reported("R data"), warnings.catch_warnings(action="ignore"):
        saved = rdata.read_rds(
            path, constructor_dict=dict.fromkeys(_CLASSES, _Classed), default_encoding="utf-8"
        )
    if not (isinstance(saved, _Classed) and saved.inherits("data.frame") and saved.values):
        raise DataError("the file holds no data frame. Save one with saveRDS(as.data.frame(x)).")
    names = list(map(str, saved.attributes["names"]))
    selection = Selection(names, needs)
    if repeated := [name for name in selection.roles if names.count(name) > 1]:
        raise DataError(f"there are several columns named {repeated[0]!r}. Rename all but one.")
    columns = {name: _column(name, saved.values[name]) for name in selection.roles}
    written = _plain_columns(saved.values) if needs.keeps_all else None
    return Data(selection.completed(pd.DataFrame(columns)), numbered_row, written)


def _plain_columns(stored: Mapping[str, Any]) -> pd.DataFrame:
    columns = {}
    for name, values in stored.items():
        try:
            columns[str(name)] = _column(name, values)
        except DataError:
            warn(f"{name} is a list or a matrix, so it is not shown beside the predictions.")
    return pd.DataFrame(columns)


def _column(name: str, stored: Any) -> Any:
    if not isinstance(stored, _Classed):
        return _plain(name, stored)
    values, attributes = _plain(name, stored.values), stored.attributes
    if stored.inherits("factor"):
        if "contrasts" in attributes:
            warn(f"the contrasts saved with {name} are not used. Give them as C({name}, ...).")
        levels = ["NA" if level is None else str(level) for level in attributes["levels"]]
        codes = values.fillna(0).to_numpy(int) - 1
        return pd.Categorical.from_codes(codes, pd.Index(levels), stored.inherits("ordered"))
    if stored.inherits("integer64"):  # Integers in the bits of doubles; the least stands for NA.
        integers = values.to_numpy().view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
    seconds = values.astype(float) * (86_400 if stored.inherits("Date") else 1)
    moments = (seconds * 1e6).round().to_numpy().astype("datetime64[us]")
    if stored.inherits("Date"):
        return moments
    # A time without a zone of its own is shown in UTC.
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone)


def _plain(name: str, stored: Any) -> "pd.Series[Any]":
    """A vector, or a matrix of one column as `scale` makes. rdata masks NA among integers."""
    if not hasattr(stored, "shape") or stored.shape[1:] not in [(), (1,)]:
        raise DataError(f"{name} is a list or a matrix. Save its parts as columns of their own.")
    values = np.asarray(stored).ravel()
    column = pd.Series(values, dtype={"i": "Int32", "b": "boolean"}.get(values.dtype.kind))
    return column.mask(np.ma.getmaskarray(stored).ravel())
