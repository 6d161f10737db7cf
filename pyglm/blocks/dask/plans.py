"""The rows that a Dask frame's plan holds, which a pickle of it would give away."""

import io
from functools import partial
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import pandas as pd
from dask._collections import new_collection
from dask.dataframe.dask_expr.io.io import FromMap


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
    plan = frame.expr
    for step in list(plan.walk()):
        if isinstance(step, FromMap) and step.label == "read-csv":
            empty = step.user_meta.take([])
            changes = {"func": partial(step.func, head=empty), "user_meta": empty}
            plan = plan.substitute(step, step.substitute_parameters(changes))
    return new_collection(plan)  # type: ignore[no-untyped-call]
