"""The Tweedie distribution for a power between 1 and 2: a Poisson number of gamma amounts.

Its density is a series over that number, summed where the terms matter, as in Dunn and Smyth
(2005), "Series evaluation of Tweedie exponential dispersion model densities".
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pyglm.arrays import Floats, Ints
from pyglm.families.distributions import Distribution, LogMasses
from pyglm.families.stirling import poisson_half_deviance, saturated_poisson, stirling_remainder
from pyglm.families.variances import Power

_DEPTH = 38.0
"""Terms this far below the largest, on the log scale, are lost in rounding."""
_ROWS_AT_ONCE = 1024
_LOG_MOST_AMOUNTS = 30.0
"""Beyond this the distribution is normal to rounding, and whole numbers cannot all be held."""


@dataclass(frozen=True)
class CompoundPoisson(Distribution):
    """A weight is an exposure: it divides the dispersion."""

    power: float
    has_scale = weights_are_precisions = True

    @property
    def shape(self) -> float:
        """Of each gamma amount."""
        return (2 - self.power) / (self.power - 1)

    def expected_count(self, mu: Floats, weights: Floats, scale: float) -> Floats:
        """Of amounts. With the response in place of the mean, it is where the series peaks."""
        return weights * mu ** (2 - self.power) / (scale * (2 - self.power))

    def saturated(self, log_peaks: Floats) -> Floats:
        """The log of y times its density at the mean y, from the log of `expected_count(y)`.

        Nothing else about a row matters, and the deviance gives the density at any other mean.
        """
        excess = np.maximum(log_peaks - _LOG_MOST_AMOUNTS, 0.0)
        peaks, shape = np.exp(log_peaks - excess), self.shape

        def log_terms(counts: Floats, rows: Ints) -> Floats:
            falls = (1 + shape) * poisson_half_deviance(counts, peaks[rows])
            return -falls - self._remainders(counts)

        total = self._log_sums(log_terms, peaks, _DEPTH / (1 + shape))
        return np.asarray(total + 0.5 * (excess + math.log(shape)) - math.log(2 * math.pi))

    def _remainders(self, counts: Floats) -> Floats:
        """What Stirling's formula leaves of a term's two factorials. Small counts use a table."""
        is_small = counts.max() < len(counts)
        at = np.arange(1.0, counts.max() + 1) if is_small else counts
        values = stirling_remainder(at) + stirling_remainder(self.shape * at)
        return values[counts.astype(np.intp) - 1] if is_small else values

    def _log_sums(
        self, log_terms: Callable[[Floats, Ints], Floats], peaks: Floats, depth: float
    ) -> Floats:
        """Each row's series, over the counts within `depth` of its peak in half Poisson deviance.

        A wide peak is so smooth that a sample of its terms gives their sum to rounding.
        """
        reach = np.sqrt(2 * depth * np.maximum(peaks, 1.0))
        first = np.maximum(np.floor(peaks - reach), 1.0)
        last = np.maximum(peaks, 1.0) + depth / 3 + np.hypot(depth / 3, reach)
        widest = np.floor(np.sqrt(peaks / (1 + self.shape)) / 1.4)
        strides = np.where(first > 1, np.maximum(widest, 1.0), 1.0)
        lengths = np.ceil((last - first) / strides).astype(np.intp) + 1
        sums = np.log(strides)
        for start in range(0, len(peaks), _ROWS_AT_ONCE):
            here = slice(start, start + _ROWS_AT_ONCE)
            own = np.repeat(np.arange(len(lengths[here])), lengths[here])
            starts, rows = np.cumsum(lengths[here]) - lengths[here], own + start
            terms = log_terms(
                first[rows] + strides[rows] * (np.arange(len(own)) - starts[own]), rows
            )
            top = np.nan_to_num(np.maximum.reduceat(terms, starts))
            sums[here] += top + np.log(np.add.reduceat(np.exp(terms - top[own]), starts))
        return sums

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        density, positive = -Power(self.power).half_deviance(y, mu) * weights / scale, y > 0
        peaks = self.expected_count(y[positive], weights[positive], scale)
        density[positive] += self.saturated(np.log(peaks)) - np.log(y[positive])
        return density

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        means, positive = self.expected_count(mu, weights, scale), y > 0
        below, above = np.full(len(y), -np.inf), np.log(-np.expm1(-means))
        # The series is summed for the tail away from the mean, whose terms peak as the density's.
        for side, tail, other, gamma_tail in (
            (positive & (y <= mu), below, above, special.gammainc),
            (y > mu, above, below, special.gammaincc),
        ):
            amounts = y[side] / mu[side] * means[side] * self.shape
            peaks = self.expected_count(y[side], weights[side], scale)
            tail[side] = self._log_tail(gamma_tail, amounts, means[side], peaks)
            if tail is below:
                tail[side] = np.logaddexp(tail[side], -means[side])
            other[side] = np.log(-np.expm1(np.minimum(tail[side], 0.0)))
        return LogMasses(below, np.where(positive, -np.inf, -means), above)

    def _log_tail(
        self, gamma_tail: np.ufunc, amounts: Floats, means: Floats, peaks: Floats
    ) -> Floats:
        def log_terms(counts: Floats, rows: Ints) -> Floats:
            poisson = saturated_poisson(counts) - poisson_half_deviance(counts, means[rows])
            return np.asarray(poisson + np.log(gamma_tail(self.shape * counts, amounts[rows])))

        return self._log_sums(log_terms, peaks, _DEPTH)

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        means = self.expected_count(mu, weights, scale)
        return rng.gamma(self.shape * rng.poisson(means), mu / (self.shape * means))
