"""Variance functions, each with the deviance and the starting means that belong to it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pyglm.arrays import MOST_CANCELLATION, Floats, highest, lowest

_TINY = 1e-300
_MANY = 2_000
"""Over more rows than this, a deviance is worth summing in the way that takes fewest logarithms."""
_FACTORS = 16
_NO_TOTAL = math.nan, math.nan
_COUNTS = np.arange(256.0)
_SATURATED = _COUNTS * np.log(np.maximum(_COUNTS, 1)) - _COUNTS


def _sum_of_logs(values: Floats) -> float:
    """From one logarithm for each product of several. NaN unless those are surely in range."""
    if not 1e-19 < lowest(values) <= highest(values) < 1e19:
        return math.nan
    whole = len(values) // _FACTORS * _FACTORS
    products = np.multiply.reduce(values[:whole].reshape(_FACTORS, -1))
    return float(np.log(products).sum() + np.log(values[whole:]).sum())


def _total(values: Floats, weights: Floats | None) -> float:
    return float(np.add.reduce(values) if weights is None else values.dot(weights))


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / mu), which is 0 at y = 0."""
    terms = y / mu
    np.maximum(terms, _TINY, out=terms)
    np.log(terms, out=terms)
    terms *= y
    return terms


@dataclass(frozen=True)
class Variance(ABC):
    """How the variance of a response depends on its mean."""

    name: ClassVar[str]
    means: ClassVar[tuple[float, float]] = (0.0, math.inf)
    """The open interval of valid means."""
    canonical_link: ClassVar[str | None] = None
    stabilizing_link: ClassVar[str | None] = None
    """The link under which the working weights do not depend on the mean."""

    @property
    def has_mass_at_edge(self) -> bool:
        """Whether a response at the end of the range is best fitted by a mean there."""
        return False

    @property
    def admits_zero(self) -> bool:
        """Whether a response may be 0."""
        return self.has_mass_at_edge or self.means[0] < 0

    @property
    def has_plateau(self) -> bool:
        """Whether the deviance of a positive response levels off as mu goes to 0 or infinity."""
        return False

    @property
    def is_gentle_at_zero(self) -> bool:
        """Whether the deviance grows no faster than -log(mu) as the mean falls to 0."""
        return self.has_mass_at_edge or self.means[0] < 0

    @abstractmethod
    def __call__(self, mu: Floats) -> Floats: ...

    def over_mean(self, mu: Floats) -> Floats:
        """The variance divided by the mean."""
        return self(mu) / mu

    @abstractmethod
    def slope(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        """Half of each row's deviance at unit weight."""

    def half_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None = None
    ) -> float:
        """The weighted sum of `half_deviance`. `logs` are those of the means, if known."""
        if mu is y:
            return 0.0
        if len(y) > _MANY:
            total, size = self._quick_total(y, mu, weights, logs)
            if size < MOST_CANCELLATION * total:
                return total
        return _total(self.half_deviance(y, mu), weights)

    def _quick_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None
    ) -> tuple[float, float]:
        """The same sum by a quicker way, if there is one, and the size of the terms that cancel."""
        return _NO_TOTAL

    def start(self, y: Floats) -> Floats:
        return y if y.all() else np.where(y == 0, 0.1, y)


class Constant(Variance):
    name = "constant"
    means = (-math.inf, math.inf)
    canonical_link = stabilizing_link = "identity"
    has_plateau = True

    def __call__(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def slope(self, mu: Floats) -> Floats:
        return np.zeros_like(mu)

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return 0.5 * np.square(y - mu)

    def _quick_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None
    ) -> tuple[float, float]:
        residuals = y - mu
        return 0.5 * _total(residuals, residuals if weights is None else residuals * weights), 0.0

    def start(self, y: Floats) -> Floats:
        return y


class Proportion(Variance):
    name = "mu(1-mu)"
    means = (0.0, 1.0)
    canonical_link = "logit"
    has_mass_at_edge = True

    def __call__(self, mu: Floats) -> Floats:
        variance = 1.0 - mu
        variance *= mu
        return variance

    def slope(self, mu: Floats) -> Floats:
        return 1.0 - 2.0 * mu

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return _y_log_ratio(y, mu) + _y_log_ratio(1.0 - y, 1.0 - mu)

    def start(self, y: Floats) -> Floats:
        return np.clip(y, 0.001, 0.999)


def _probability_of(y: Floats, mu: Floats) -> Floats:
    """Of the 0 or 1 that was seen."""
    probability = y - 1.0 + mu
    return np.abs(probability, out=probability)


class Binary(Proportion):
    """A proportion known to be 0 or 1, whose deviance takes one logarithm instead of two."""

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return -np.log(_probability_of(y, mu))

    def _quick_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None
    ) -> tuple[float, float]:
        if weights is not None:
            return _NO_TOTAL
        return -_sum_of_logs(_probability_of(y, mu)), len(y)


class Linear(Variance):
    name = "mu"
    canonical_link = "log"
    stabilizing_link = "sqrt"
    has_mass_at_edge = True

    def __call__(self, mu: Floats) -> Floats:
        return mu

    def slope(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        terms = _y_log_ratio(y, mu)
        terms -= y - mu
        return terms

    def _quick_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None
    ) -> tuple[float, float]:
        if logs is None or highest(y) >= len(_COUNTS) or ((counts := y.astype(np.intp)) != y).any():
            return _NO_TOTAL
        terms = (
            _total(_SATURATED.take(counts), weights),
            -_total(logs, y if weights is None else y * weights),
            _total(mu, weights),
        )
        return sum(terms), sum(map(abs, terms))


class Quadratic(Variance):
    name = "mu^2"
    stabilizing_link = "log"

    def __call__(self, mu: Floats) -> Floats:
        return mu * mu

    def over_mean(self, mu: Floats) -> Floats:
        return mu

    def slope(self, mu: Floats) -> Floats:
        return 2.0 * mu

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        ratio = y / mu
        logarithm = np.log(ratio)
        ratio -= 1.0
        ratio -= logarithm
        return ratio

    def _quick_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None
    ) -> tuple[float, float]:
        if weights is not None:
            return _NO_TOTAL
        ratio = y / mu
        return _total(ratio, None) - len(y) - _sum_of_logs(ratio), len(y)


class QuadraticWithZeros(Quadratic):
    """For `quasi`, which admits y = 0: its deviance is infinite, so R counts it from mu = e."""

    admits_zero = True

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        ordinary = super().half_deviance(np.where(y == 0, mu, y), mu)
        return np.where(y == 0, np.maximum(np.log(mu) - 1.0, 0.0), ordinary)


class Cubic(Variance):
    name = "mu^3"
    has_plateau = True

    def __call__(self, mu: Floats) -> Floats:
        return mu * mu * mu

    def slope(self, mu: Floats) -> Floats:
        return 3.0 * mu * mu

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return 0.5 * np.square((y - mu) / mu) / y


@dataclass(frozen=True)
class Power(Variance):
    """mu^exponent, for an exponent other than 0, 1, 2 and 3, which have quicker classes."""

    exponent: float

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"mu^{self.exponent!r}".removesuffix(".0")

    @property
    def has_mass_at_edge(self) -> bool:
        return self.exponent < 2

    @property
    def has_plateau(self) -> bool:
        return not 1 < self.exponent < 2

    @property
    def is_gentle_at_zero(self) -> bool:
        return self.exponent < 1

    def __call__(self, mu: Floats) -> Floats:
        # NumPy has a quick way to a power of 0.5, and 1.5 is the usual Tweedie power.
        return mu * self.over_mean(mu) if self.exponent > 1 else mu**self.exponent

    def over_mean(self, mu: Floats) -> Floats:
        return mu ** (self.exponent - 1)

    def slope(self, mu: Floats) -> Floats:
        return self.exponent * mu ** (self.exponent - 1)

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        # With expm1 this keeps its digits for y near mu, and for an exponent near 1 or 2.
        a, b, is_zero = 1 - self.exponent, 2 - self.exponent, y == 0
        ratio = y / mu + is_zero
        logarithm = np.log(ratio)
        halves: Floats = (
            ratio * np.expm1(a * logarithm) / a - (np.expm1(b * logarithm) - is_zero) / b
        )
        halves *= mu**b
        return halves

    def _quick_total(
        self, y: Floats, mu: Floats, weights: Floats | None, logs: Floats | None
    ) -> tuple[float, float]:
        a, b = 1 - self.exponent, 2 - self.exponent
        powers = mu**b
        terms = (
            _total(y**b, weights) / (a * b),
            -_total(y / mu * powers, weights) / a,
            _total(powers, weights) / b,
        )
        return sum(terms), sum(map(abs, terms))


@dataclass(frozen=True)
class Overdispersed(Variance):
    """The negative binomial's mu + mu^2 / theta."""

    theta: float
    name = "mu + mu^2/theta"
    has_mass_at_edge = True

    def __call__(self, mu: Floats) -> Floats:
        return mu + mu * mu / self.theta

    def slope(self, mu: Floats) -> Floats:
        return 1.0 + 2.0 * mu / self.theta

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        terms = _y_log_ratio(y, mu)
        # log((y + theta) / (mu + theta)), to full precision for a huge theta or a huge mean.
        gap = y - mu
        logarithm = np.log1p(np.abs(gap) / (np.minimum(y, mu) + self.theta))
        terms -= (y + self.theta) * np.copysign(logarithm, gap)
        return terms

    def start(self, y: Floats) -> Floats:
        return np.where(y == 0, 1 / 6, y)


VARIANCES: dict[str, Variance] = {
    variance.name: variance
    for variance in (Constant(), Proportion(), Linear(), QuadraticWithZeros(), Cubic())
}


def power_variance(exponent: float) -> Variance:
    """The variance mu^exponent."""
    quicker = {0.0: Constant(), 1.0: Linear(), 2.0: Quadratic(), 3.0: Cubic()}
    return quicker.get(exponent) or Power(exponent)
