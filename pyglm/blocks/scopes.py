"""A scope over any kind of frame. Dask is imported only when one of its frames is given."""

from collections.abc import Mapping
from typing import Any

from pyglm.frames.reading import as_table
from pyglm.frames.tables import is_dask
from pyglm.rlang.scope import Scope


def scope_of(
    data: object,
    env: Mapping[str, Any] | None = None,
    *,
    is_kept: bool = True,
    threads: int | None = None,
) -> Scope:
    """Data that `is_kept` is read again later, so it is guarded against the caller's changes."""
    if is_dask(data):
        from pyglm.blocks.dask.scope import dask_scope

        return dask_scope(data, env)
    table = as_table(data)
    return Scope(table.snapshot(threads) if is_kept else table, env)
