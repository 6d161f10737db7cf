"""Tail probabilities and quantiles. Where a test has no degrees of freedom the answer is NaN."""

import math
import numbers

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pyglm.arrays import Floats
from pyglm.errors import PyglmError


def _testable(statistic: ArrayLike, df: ArrayLike) -> Floats:
    return np.where((np.asarray(df) > 0) & (np.asarray(statistic) >= 0), statistic, np.nan)


def chi_squared_tail(statistic: ArrayLike, df: ArrayLike) -> Floats:
    return np.asarray(special.chdtrc(np.asarray(df, float), _testable(statistic, df)))


def f_tail(statistic: Floats, df: ArrayLike, error_df: ArrayLike) -> Floats:
    df, error_df = np.asarray(df, float), np.asarray(error_df, float)
    if np.isinf(error_df).all():
        return chi_squared_tail(statistic * df, df)
    return np.asarray(special.fdtrc(df, error_df, _testable(statistic, df)))


def two_sided(statistic: Floats, df: float = math.inf) -> Floats:
    below = -np.abs(statistic)
    return 2 * (special.ndtr(below) if math.isinf(df) else special.stdtr(df, below))


def cutoff(level: float, df: float = math.inf) -> float:
    """The two-sided critical value of the t or, by default, the normal distribution."""
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise PyglmError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))
