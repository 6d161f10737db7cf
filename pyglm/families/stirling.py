"""Parts of log densities that keep their digits at huge counts and shapes.

The textbook formulas subtract terms of size n log(n) to leave one of size log(n). Stirling's
formula cancels those terms on paper, as in Loader (2000), "Fast and accurate computation of
binomial probabilities".
"""

import math

import numpy as np
from scipy import special

from pyglm.arrays import Floats

_SERIES_FROM = 40.0
_SERIES = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680])
_POWERS = np.array([1.0, 3.0, 5.0, 7.0])
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def stirling_remainder(x: Floats, derivative: int = 0) -> Floats:
    """log(gamma(x)) minus Stirling's formula for it, or the first or second derivative of that."""
    values: Floats
    if derivative == 0:
        values = special.gammaln(x) - (x - 0.5) * np.log(x) + (x - _LOG_ROOT_TWO_PI)
    elif derivative == 1:
        values = special.digamma(x) - np.log(x) + 0.5 / x
    else:
        values = special.zeta(2.0, x) - (1 + 0.5 / x) / x
    if (is_large := x > _SERIES_FROM).any():  # There the differences above cancel.
        series = _SERIES * (1.0, -_POWERS, _POWERS * (_POWERS + 1))[derivative]
        inverse = 1 / x[is_large]
        values[is_large] = np.polyval(series[::-1], inverse**2) * inverse ** (1 + derivative)
    return values


def _saturated(y: Floats) -> Floats:
    positive = np.where(y > 0, y, 1.0)
    values = _LOG_ROOT_TWO_PI + 0.5 * np.log(positive) + stirling_remainder(positive)
    return np.where(y > 0, -values, 0.0)


def saturated_poisson(y: Floats) -> Floats:
    """The log Poisson probability of y at the mean y. Small counts are looked up in a table."""
    top = y.max(initial=0)
    if top < y.size and ((counts := y.astype(np.intp)) == y).all():
        return _saturated(np.arange(top + 1)).take(counts)
    return _saturated(y)


def poisson_half_deviance(y: Floats | float, mu: Floats) -> Floats:
    """y log(y / mu) - (y - mu), with a rounding error in proportion to y - mu and not to y."""
    residual = y - mu
    relative = np.maximum(residual / np.maximum(mu, 1e-290), np.nextafter(-1.0, 0.0))
    halves: Floats = y * np.log1p(relative) - residual
    return halves
