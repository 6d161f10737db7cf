"""P-values and intervals that allow for the number of comparisons in a family."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from pyglm.arrays import Floats, row_dots
from pyglm.blocks.source import quietly
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import cutoff, f_tail, two_sided

ADJUSTMENTS = {
    "tukey": "P-values and intervals are adjusted by Tukey's method",
    "sidak": "P-values and intervals are adjusted by Sidak's method",
    "bonferroni": "P-values and intervals are adjusted by Bonferroni's method",
    "holm": "P-values are adjusted by Holm's method and intervals by Bonferroni's",
    "fdr": "P-values control the false discovery rate and intervals are Bonferroni's",
    "mvt": "P-values and intervals are adjusted by the multivariate t distribution",
    "none": "",
}
_WIDEST_RANGE = 18.0
"""Beyond this, the tail of a range of normal values is Bonferroni's bound to ten digits."""
_BATCH, _BATCHES = 1024, 64
"""Of random directions."""
_MOST_DRAWS = 4_000_000
_BINS = 400


def adjusted(
    method: str, statistic: Floats, gradient: Floats, covariance: Covariance, level: float
) -> tuple[Floats, float]:
    """The p-values of one family, and how many standard errors its intervals reach."""
    count, df, size = len(statistic), covariance.df, np.abs(statistic)
    plain = two_sided(statistic, df)
    if method == "none":
        return plain, cutoff(level, df)
    if method == "sidak":
        return -np.expm1(count * np.log1p(-plain)), cutoff(level ** (1 / count), df)
    if method == "tukey":
        means = (1 + math.sqrt(1 + 8 * count)) / 2
        return tukey_tail(size, means, df), _tukey_cutoff(level, means, df)
    if method == "mvt":
        tail = _largest_t_tail(_correlation(gradient, covariance), df)
        return tail(size), _solved(tail, level, count, df)
    p_values, order = plain * count, np.argsort(plain)
    if method == "holm":
        p_values[order] = np.maximum.accumulate(plain[order] * np.arange(count, 0, -1))
    elif method == "fdr":
        scaled = p_values[order] / np.arange(1, count + 1)
        p_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(p_values, 1), cutoff(1 - (1 - level) / count, df)


def _solved(tail: Callable[[Floats], Floats], level: float, count: float, df: float) -> float:
    """Where the tail is 1 - level, by secants from the unadjusted and Bonferroni's cut-offs."""
    a, b = cutoff(level, df), cutoff(1 - (1 - level) / count, df)
    low, high = a, b
    gap_a, gap_b = np.log(tail(np.array([a, b])) / (1 - level))
    for _ in range(50):
        if not abs(gap_b) > 1e-10 or gap_a == gap_b:
            break
        a, b = b, min(max(b - gap_b * (b - a) / (gap_b - gap_a), low), high)
        gap_a, gap_b = gap_b, np.log(tail(np.array([b]))[0] / (1 - level))
    return float(b)


@lru_cache(maxsize=256)
def _tukey_cutoff(level: float, means: float, df: float) -> float:
    return _solved(partial(tukey_tail, means=means, df=df), level, means * (means - 1) / 2, df)


def _log_pair_tail(width: Floats) -> Floats:
    """Of the chance that one normal value exceeds another by `width`."""
    return np.asarray(special.log_ndtr(-width / math.sqrt(2)))


@lru_cache(maxsize=64)
def _range_excess(means: float) -> Chebyshev:
    """The log of the tail of the range of normal values, less `_log_pair_tail`. It is smooth."""

    def exact(width: Floats) -> Floats:
        """An integral over the largest value, of the chance that another is far below it."""
        step = 0.125
        top = width[:, None] / 2 + np.arange(-8, 8, step)
        below = special.ndtr(top)
        some_far = -np.expm1((means - 1) * np.log1p(-special.ndtr(top - width[:, None]) / below))
        density = means * np.exp(-(top**2) / 2) * below ** (means - 1) / math.sqrt(2 * math.pi)
        return np.asarray(np.log(row_dots(density, some_far) * step) - _log_pair_tail(width))

    return Chebyshev.interpolate(exact, 64 if means < 8 else 128, (0, _WIDEST_RANGE))


@quietly
def tukey_tail(statistic: Floats, means: float, df: float) -> Floats:
    """The chance that the largest t statistic among all pairs of means exceeds `statistic`.

    It is the tail of the studentized range at root two times the statistic.
    """

    def normal_tail(width: Floats) -> Floats:
        excess = _range_excess(means)(np.minimum(width, _WIDEST_RANGE))
        return np.asarray(np.exp(excess + _log_pair_tail(width)))

    width = math.sqrt(2) * np.minimum(statistic, 1e150)
    if math.isinf(df):
        return np.minimum(normal_tail(width), 1)

    def density(log_sd: Floats) -> Floats:
        return np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2))

    # The trapezoid rule over the log of the estimated standard deviation. The nodes follow the
    # peak of the integrand, so small p-values keep their digits.
    spread = 1 / math.sqrt(2 * df)
    nodes = np.arange(-8 * spread - 22 / df, 8 * spread, min(spread / 2, 0.06))
    log_sd = nodes - np.log1p(width[:, None] ** 2 / (2 * df)) / 2
    total = row_dots(density(log_sd), normal_tail(width[:, None] * np.exp(log_sd)))
    return np.asarray(np.minimum(total / density(nodes).sum(), 1))


def _correlation(gradient: Floats, covariance: Covariance) -> Floats:
    rows = covariance.bread.whiten(gradient)
    matrix = np.dot(rows, covariance.meat) @ rows.T
    sizes = np.sqrt(matrix.diagonal())
    return np.asarray(np.nan_to_num(matrix / np.outer(sizes, sizes)))


def _largest_t_tail(correlation: Floats, df: float) -> Callable[[Floats], Floats]:
    """The chance that the largest of some correlated t statistics exceeds a value, to about 0.001.

    The statistics are a direction times a radius, whose square has an F distribution. Only the
    direction is sampled. The sample gives the ratio of the tail to Bonferroni's bound, which is
    far steadier than the tail itself.
    """
    sizes, axes = np.linalg.eigh(correlation)
    root = (axes * np.sqrt(np.abs(sizes)))[:, sizes > 1e-10]
    count, rank = root.shape
    rng, tallies = np.random.default_rng(0), np.zeros((2, _BINS + 1))
    for _ in range(min(max(_MOST_DRAWS // (count * _BATCH), 4), _BATCHES)):
        normal = rng.standard_normal((_BATCH, rank))
        lengths = np.abs(root @ (normal.T / np.linalg.norm(normal, axis=1)))
        bins = np.rint(lengths * _BINS).astype(np.intp)
        tallies += [np.bincount(b, minlength=_BINS + 1) for b in (bins.max(axis=0), bins.ravel())]
    seen = np.flatnonzero(tallies[1, 1:]) + 1

    def tail(statistic: Floats) -> Floats:
        radial = f_tail((statistic[:, None] * _BINS / seen) ** 2 / rank, rank, df)
        largest, each = tallies[:, seen] @ radial.T
        bound = count * two_sided(statistic, df)
        return np.asarray(np.minimum(bound * np.where(each > 0, largest / each, 1), 1))

    return tail
