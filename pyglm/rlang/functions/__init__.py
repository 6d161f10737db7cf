"""The R functions that a formula may call. Importing a module registers its functions."""

from pyglm.rlang.functions import (
    bases,
    codings,
    constants,
    dates,
    elementwise,
    factors,
    groups,
    indexing,
    intervals,
    summaries,
    text,
)

__all__ = [
    "bases",
    "codings",
    "constants",
    "dates",
    "elementwise",
    "factors",
    "groups",
    "indexing",
    "intervals",
    "summaries",
    "text",
]
