"""R's three ways to round: to decimals, to significant digits, and relative to the largest."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pyglm.arrays import Floats

_RELIABLE_DIGITS = 15
_LARGEST_POWER = 308


def round_to(values: ArrayLike, decimals: int) -> Floats:
    """R's `round` for `decimals` >= 0: the nearer neighbour, and the even one in a tie.

    >>> round_to([0.15, 0.25, 0.35, -1.26], 1).tolist()
    [0.1, 0.2, 0.3, -1.3]
    """
    x: Floats = np.asarray(values, dtype=float)
    if decimals == 0:
        return np.rint(x)
    if decimals > _LARGEST_POWER:  # the scale below would overflow
        return np.array([round(v, decimals) for v in x.ravel().tolist()]).reshape(x.shape)
    scale = 10.0**decimals
    # R leaves a number alone from the power of two nearest to 15 digits; NaN and Inf pass too.
    roundable = np.abs(x) < 2.0 ** round((_RELIABLE_DIGITS - decimals) * math.log2(10))
    size = np.where(roundable, np.abs(x), 0.0)
    units = np.floor(size * scale)
    below, above = units / scale, (units + 1) / scale
    down, up = size - below, above - size
    nearer = np.where((down < up) | ((down == up) & (units % 2 == 0)), below, above)
    return np.where(roundable, np.copysign(nearer, x), x)


def signif(x: float, digits: int) -> float:
    """R's `signif`: `x` rounded to `digits` significant digits.

    >>> signif(234.672, 4), signif(0.000123456, 2)
    (234.7, 0.00012)
    """
    x, digits = float(x), max(1, digits)
    if x == 0 or not math.isfinite(x):
        return x
    decimals = digits - 1 - math.floor(math.log10(abs(x)))
    if abs(decimals) > 22 or digits > _RELIABLE_DIGITS:  # no exact power of ten to scale by
        return round(x, decimals) if abs(x) < 1e308 else x
    # R rounds the scaled number, so 0.15 goes to 0.2 although its double lies below 0.15.
    scale = 10.0 ** abs(decimals)
    return round(x * scale) / scale if decimals >= 0 else round(x / scale) * scale


def zap_small(values: ArrayLike, digits: int = 7) -> Floats:
    """R's `zapsmall`: round so that the largest value keeps about `digits` digits.

    >>> zap_small([12.3456789, 1e-12], 5).tolist()
    [12.3457, 0.0]
    """
    x = np.asarray(values, dtype=float)
    largest = float(np.fmax.reduce(np.abs(x), axis=None, initial=0.0))
    decimals = max(0.0, digits - math.log10(largest)) if largest > 0 else digits
    return round_to(x, math.floor(decimals + 0.5))
