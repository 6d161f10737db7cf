"""What the plan of a Dask frame shows: how its rows line up, and which of them it holds.

Dask has no public names for the steps of a plan. Each is imported where it is used, so that a fit
does not depend on it.
"""

import io
from functools import partial
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import pandas as pd

from pyglm.errors import DataError


def have_same_rows(frame: Any, series: Any) -> bool:
    """Whether a Series is known to be computed from a frame's own partitions."""
    try:
        from dask.dataframe.dask_expr._expr import are_co_aligned
    except ImportError:
        return False
    return bool(are_co_aligned(frame.expr, series.expr))  # type: ignore[no-untyped-call]


def has_steady_partitions(frame: Any) -> bool:
    """A shuffle may divide the rows otherwise when Dask plans it again."""
    try:
        from dask.dataframe.dask_expr._expr import Blockwise
        from dask.dataframe.dask_expr.io import IO
    except ImportError:
        return False
    return all(isinstance(step, Blockwise | IO) for step in frame.expr.walk())


class _RowCounter(cloudpickle.Pickler):  # type: ignore[misc]
    rows = 0

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
            return None
        self.rows += value.shape[0] if value.ndim else 0
        return 0


def rows_held(frames: list[Any]) -> int:
    counter = _RowCounter(io.BytesIO())
    counter.dump(frames)
    return counter.rows


def without_samples(frame: Any) -> Any:
    """The plan of `read_csv` keeps the file's first rows, of which it needs only the types."""
    try:
        from dask._collections import new_collection
        from dask.dataframe.dask_expr.io.io import FromMap
    except ImportError as error:
        raise DataError(
            "with this version of Dask, a pickle might hold rows that the fit does not use. "
            "Keep the model with save()."
        ) from error
    plan = frame.expr
    for step in list(plan.walk()):
        if isinstance(step, FromMap) and step.label == "read-csv":
            empty = step.user_meta.take([])
            changes = {"func": partial(step.func, head=empty), "user_meta": empty}
            plan = plan.substitute(step, step.substitute_parameters(changes))
    return new_collection(plan)  # type: ignore[no-untyped-call]
