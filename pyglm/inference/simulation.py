"""The arguments that every simulation takes."""

import numbers
from typing import Any

import numpy as np

from pyglm import limits
from pyglm.errors import PyglmError


def random_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise PyglmError(
            f"seed must be a whole number of 0 or more, or a NumPy Generator, not {seed!r}."
        ) from None


def count_of(what: str, value: object, numbers_each: int = 0) -> int:
    """A whole number of things, which must fit in memory at `numbers_each`."""
    if not isinstance(value, numbers.Real) or not float(value) >= 1 or value % 1 != 0:
        raise PyglmError(f"{what} must be a whole number of 1 or more, not {value!r:.60}.")
    if problem := limits.shortfall(float(value) * numbers_each):
        raise PyglmError(f"{what}={value:,} {problem}. Ask for fewer.")
    return int(float(value))
