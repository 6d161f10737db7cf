"""Stata's .dta files. Value labels become the levels of a factor, in the order of their codes."""

from pathlib import Path
from typing import Any

import pandas as pd

from pyglm.cli.reading.grid import Data
from pyglm.cli.reading.needs import Needs
from pyglm.cli.reading.stored import Selection, damage_reported, numbered_row
from pyglm.errors import listing, warn


def read_stata(path: Path, needs: Needs) -> Data:
    with damage_reported("Stata data"), pd.read_stata(path, iterator=True) as reader:
        names = list(reader.variable_labels())
    selection = Selection(names, needs)
    with damage_reported("Stata data"):
        columns = list(selection.roles) or names[:1]
        frame = pd.read_stata(path, columns=columns, order_categoricals=False)
        written = pd.read_stata(path, order_categoricals=False) if needs.keeps_all else None
    for name, role in selection.roles.items():
        column = frame[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            if role == "number" or (role == "any" and _is_partly_labelled(column)):
                frame[name] = pd.read_stata(path, columns=[name], convert_categoricals=False)[name]
        elif pd.api.types.is_string_dtype(column):
            frame[name] = column.mask(column == "")  # Stata's missing text.
    return Data(selection.completed(frame), numbered_row, written)


def _is_partly_labelled(column: "pd.Series[Any]") -> bool:
    """Such a column is a measurement with a few special codes, or a scale with named ends."""
    labels = [repr(level) for level in column.cat.categories if isinstance(level, str)]
    is_partly = len(labels) < len(column.cat.categories)
    if is_partly and labels:
        warn(
            f"only some values of {column.name} have a label ({listing(labels, 5)}), so it is read "
            f"as numbers. For categories write factor({column.name}); leave out codes that mean "
            "missing with --subset."
        )
    return is_partly
