"""The rows of a sample as whole arrays, for work that cannot go a block at a time."""

from collections.abc import Callable

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import FitError


def not_in_memory(purpose: str) -> FitError:
    return FitError(
        f"{purpose} needs all the rows at once, which a Dask frame never brings together. "
        "Use a sample in memory for it: frame.sample(frac=...).compute()."
    )


def require_local(source: Source, purpose: str) -> None:
    if not source.is_local:
        raise not_in_memory(purpose)


def collected(source: Source, visit: Callable[[Block], Floats]) -> Floats:
    """A value for each row used, in order."""
    return np.concatenate(source.total(lambda block: [visit(block)]))
