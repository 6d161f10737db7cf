"""Labels for pandas results."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import DataError

S = TypeVar("S", bound="pd.Series[Any]")
_MANAGER: Any = type(pd.Series([0.0])._mgr) if hasattr(pd.Series, "_from_mgr") else None


def labels(names: Iterable[object]) -> pd.Index:
    """A new view of a cached index, since building an index is the slowest part of a table."""
    view: pd.Index = _shared(tuple(names)).view()
    return view


@lru_cache(maxsize=128)
def _shared(names: tuple[object, ...]) -> pd.Index:
    try:
        return pd.Index(names, dtype=None if names else str)
    except UnicodeEncodeError as error:
        raise DataError(f"{error.object!r} is not valid text: check the file's encoding.") from None


def labelled(kind: type[S], values: Floats, names: Iterable[object]) -> S:
    """kind(values, names), with no copy. pandas' checks would take a twentieth of a small fit."""
    index = labels(names)
    if _MANAGER is None or values.shape != (len(index),):
        return kind(values, index, copy=False)
    series: S = kind._from_mgr(_MANAGER.from_array(values, index), [index])  # type: ignore[attr-defined]
    object.__setattr__(series, "_name", None)
    return series
