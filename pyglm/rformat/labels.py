"""Labels for pandas results."""

from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from pyglm.errors import DataError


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
