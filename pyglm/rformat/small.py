"""Small numbers in the tables that pandas lays out, where fixed decimals would hide them."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyglm.rformat.cells import SMALL, is_p_value

Formatter = Callable[[float], str]
_LARGE = 1e9


def formatter(name: Hashable, values: "pd.Series[Any]", is_rounded: bool) -> Formatter | None:
    """How to print a column that has a small number. None leaves the column to pandas."""
    if not pd.api.types.is_float_dtype(values) or pd.get_option("display.float_format"):
        return None
    decimals = pd.get_option("display.precision")
    small = max(SMALL, 10.0**-decimals)
    sizes = np.abs(values.to_numpy(dtype=float, na_value=np.nan))
    zero_is_small = is_p_value(name) and not is_rounded
    if not np.any((sizes < small) & ((sizes > 0) | zero_is_small)):
        return None
    return partial(_cell, decimals, small, zero_is_small)


def _cell(decimals: int, small: float, zero_is_small: bool, value: float) -> str:
    if pd.isna(value):
        return "NaN"
    if value == 0 and zero_is_small:
        return "<2e-16"
    is_fixed = value == 0 or small <= abs(value) < _LARGE
    return f"{value:.{decimals}f}" if is_fixed else f"{value:.{max(decimals - 3, 2)}e}"
