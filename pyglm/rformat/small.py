"""Small numbers in the tables that pandas lays out, where fixed decimals would hide them."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyglm.rformat.cells import SMALL, is_p_value

Formatter = Callable[[float], str]
_LARGE = 1e9


def formatter(name: Hashable, values: "pd.Series[Any]", rounded_to: float) -> Formatter | None:
    """How to print a column that has a small number. None leaves the column to pandas.

    A p-value of 0 is a bound: the unit that it was `rounded_to`, or else R's.
    """
    if not pd.api.types.is_float_dtype(values) or pd.get_option("display.float_format"):
        return None
    decimals = pd.get_option("display.precision")
    small = max(SMALL, 10.0**-decimals)
    sizes = np.abs(values.to_numpy(dtype=float, na_value=np.nan))
    least = max(rounded_to, 2e-16) if is_p_value(name) else 0.0
    if not np.any((sizes < small) & ((sizes > 0) | (least > 0))):
        return None
    if least >= small:
        decimals = max(round(-np.log10(least)), 0)
    return partial(_cell, decimals, small, least)


def spaced(own: Formatter | None, name: Hashable) -> Formatter | None:
    """With the blank that pandas puts before a column of numbers, unless it has a formatter."""
    return own and (lambda value: f" {own(value)}".rjust(len(str(name)) + 1))


def _cell(decimals: int, small: float, least: float, value: float) -> str:
    if pd.isna(value):
        return "NaN"
    if value == 0 and least:
        return f"<{least:g}"
    is_fixed = value == 0 or small <= abs(value) < _LARGE
    return f"{value:.{decimals}f}" if is_fixed else f"{value:.{max(decimals - 3, 2)}e}"
