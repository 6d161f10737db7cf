"""Whether values that were given for the rows of one frame belong to the rows of another."""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import DataError
from pyglm.rlang.row_wise import agree
from pyglm.rlang.scope import Scope


@singledispatch
def same_rows(old: Scope, new: Scope, columns: Iterable[str], values: Any) -> bool:
    """Whether each new row has, in `columns`, what the old row in its place has.

    A Series places rows by label, and an array by position.
    """
    before, after = old.table, new.table
    if isinstance(values, pd.Series | pd.DataFrame) and not before.index.equals(after.index):
        if not before.index.is_unique or before.index.nlevels != after.index.nlevels:
            return False
        places = before.index.get_indexer(after.index)
    elif old.rows == new.rows:
        places = np.arange(old.rows)
    else:
        return False
    shared = [name for name in columns if name in before.positions and name in after.positions]
    if not shared or not new.is_whole or (places < 0).any():
        return False
    pairs = ((before.vector(name), after.vector(name)) for name in shared)
    try:
        return all(agree(a._replace(data=a.data[places]), b) for a, b in pairs)
    except DataError:  # The old rows were overwritten.
        return False
