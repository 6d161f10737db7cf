"""The type of a column or a result, from what each partition shows of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.errors import DataError, listing
from pyglm.frames.durations import Extent, column_unit, extent_of
from pyglm.frames.vectors import Vector, label_of
from pyglm.rlang.scope import Scope


class Sighting(NamedTuple):
    """What one partition shows of a column."""

    type: Vector | None
    """None where the partition shows nothing."""
    categories: pd.Index | None = None
    extent: Extent | None = None
    """For durations."""


def is_declared(dtype: Any) -> bool:
    """Whether the dtype alone gives the type. Dask's record of categories may be incomplete."""
    return isinstance(dtype, pd.StringDtype) or dtype.kind in "iufb"


def sight_columns(names: Sequence[str], part: Scope) -> list[Sighting]:
    return [_sight(name, part) for name in names]


def _sight(name: str, part: Scope) -> Sighting:
    categories = getattr(part.table.column(name).dtype, "categories", None)
    if not part.rows:
        return Sighting(None)
    found = part.column_type(name)
    extent = extent_of(part.raw_column(name)) if found and found.span else None
    return Sighting(found, categories, extent)


def common_type(sightings: Sequence[Sighting], name: str) -> Vector:
    """An empty vector of the type that holds what every partition has."""
    types = [found for found, *_ in sightings if found is not None]
    kinds = {found.kind for found in types}
    if kinds == {"factor"}:
        return types[0]._replace(levels=_common_levels(sightings, name))
    if kinds & {"factor", "text"}:
        return Vector("text", np.empty(0))
    if extents := [sighting.extent for sighting in sightings if sighting.extent]:
        return Vector("number", np.empty(0), span=column_unit(extents))
    if len({bool(found.zone) for found in types}) > 1:
        raise DataError(f"{name} has a time zone in some partitions only. Give all of them one.")
    return Vector(
        "logical" if kinds == {"logical"} else "number",
        np.empty(0),
        seconds=min((found.seconds for found in types), default=0.0),
        zone=", ".join(sorted({found.zone for found in types})),
        precision=min((found.precision for found in types), default="float64"),
    )


def _common_levels(sightings: Sequence[Sighting], name: str) -> tuple[str, ...]:
    """The levels in an order that all partitions agree with, or else sorted as pandas sorts."""
    orders = list(dict.fromkeys(found.levels for found, *_ in sightings if found))
    fullest = max(orders, key=len)
    if all(_keeps_order(order, fullest) for order in orders):
        return fullest
    values = [
        pd.Index(found.levels) if own is None else own for found, own, _ in sightings if found
    ]
    pooled = np.concatenate([own.to_numpy(dtype=object) for own in values])
    levels = tuple(dict.fromkeys(map(label_of, pd.Categorical(pooled).categories.tolist())))
    is_ordered = any(found and found.ordered for found, *_ in sightings)
    if is_ordered and not all(_keeps_order(order, levels) for order in orders):
        raise DataError(
            f"{name} is ordered, but its partitions differ in their categories "
            f"({listing(orders[0])} in one; {listing(orders[1])} in another). "
            "Declare one order with .astype(pd.CategoricalDtype([...], ordered=True))."
        )
    return levels


def _keeps_order(some: Sequence[str], whole: Sequence[str]) -> bool:
    remaining = iter(whole)
    return all(level in remaining for level in some)
