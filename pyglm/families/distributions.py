"""The distributions of the families that have a likelihood."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.errors import DataError
from pyglm.families.stirling import poisson_half_deviance, saturated_poisson, stirling_remainder


class LogMasses(NamedTuple):
    """The log probabilities of a response below, at and above each one observed."""

    below: Floats
    at: Floats
    above: Floats

    @classmethod
    def continuous(cls, log_below: Floats, log_above: Floats) -> "LogMasses":
        return cls(log_below, np.full(len(log_below), -np.inf), log_above)


@dataclass(frozen=True)
class Distribution(ABC):
    """The density of a response given its mean, and random draws from it."""

    has_scale: ClassVar[bool] = False
    """Whether the likelihood has a dispersion parameter, which AIC counts."""
    weights_are_precisions: ClassVar[bool] = False
    """In R's likelihoods a weight repeats its row, except in the Gaussian one."""

    @abstractmethod
    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        """Each row's share of the log likelihood. Weights are positive."""

    @abstractmethod
    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        """Under the distribution that `draw` draws from."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        """A random response for each mean."""


class Normal(Distribution):
    has_scale = weights_are_precisions = True

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        variance = scale / weights
        density: Floats = -0.5 * (np.log(2 * np.pi * variance) + np.square(y - mu) / variance)
        return density

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        z = (y - mu) * np.sqrt(weights / scale)
        return LogMasses.continuous(special.log_ndtr(z), special.log_ndtr(-z))

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.normal(mu, np.sqrt(scale / weights))


class Binomial(Distribution):
    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        size = weights if trials is None else trials
        count, successes = np.rint(size), np.rint(size * y)
        failures = count - successes
        density = saturated_poisson(successes) + saturated_poisson(failures)
        density -= saturated_poisson(count) + poisson_half_deviance(successes, count * mu)
        density -= poisson_half_deviance(failures, count * (1 - mu))
        return weights / size * density

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        size, successes = np.rint(weights), np.rint(weights * y)
        below = np.where(successes > 0, special.betainc(size - successes + 1, successes, 1 - mu), 0)
        above = np.where(successes < size, special.betainc(successes + 1, size - successes, mu), 0)
        return LogMasses(np.log(below), self.log_density(y, mu, size, None, 1.0), np.log(above))

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        if (weights != np.rint(weights)).any():
            raise DataError(
                "binomial responses can be drawn only where the weights are whole numbers of "
                "trials. Round the weights or leave them out."
            )
        return rng.binomial(weights.astype(np.int64), mu) / np.maximum(weights, 1)


class Poisson(Distribution):
    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        density = saturated_poisson(y) - poisson_half_deviance(y, mu)
        is_count = np.abs(y - np.rint(y)) <= 1e-7 * np.maximum(1, y)
        return np.where(is_count, weights * density, -np.inf)

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        below, above = np.where(y > 0, special.gammaincc(y, mu), 0), special.gammainc(y + 1, mu)
        at = self.log_density(y, mu, np.ones(1), None, 1.0)
        return LogMasses(np.log(below), at, np.log(above))

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.poisson(mu).astype(float)


class GammaDistribution(Distribution):
    has_scale = True

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        ratio = y / mu
        peak = -0.5 * math.log(2 * math.pi * scale) - stirling_remainder(np.array([1 / scale]))
        density: Floats = peak - np.log(y) - (ratio - 1 - np.log(ratio)) / scale
        return weights * density

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        at = weights / scale, weights / scale * y / mu
        return LogMasses.continuous(np.log(special.gammainc(*at)), np.log(special.gammaincc(*at)))

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.gamma(weights / scale, mu * scale / weights)


class InverseNormal(Distribution):
    has_scale = True

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        spread = np.square((y - mu) / mu) / (y * scale)
        density: Floats = -0.5 * (np.log(2 * np.pi * scale) + 3 * np.log(y) + spread)
        return weights * density

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        root = np.sqrt(weights / (scale * y))
        z = root * (y / mu - 1)
        # Shuster's second term, with its huge and tiny factors cancelled on paper.
        second = np.log(special.erfcx(root * (y / mu + 1) / math.sqrt(2)) / 2) - z * z / 2
        above = special.log_ndtr(-z)
        above += np.log(-np.expm1(second - above))
        return LogMasses.continuous(np.logaddexp(special.log_ndtr(z), second), above)

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.wald(mu, weights / scale)


@dataclass(frozen=True)
class NegativeBinomial(Distribution):
    theta: float

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        theta = self.theta
        remainders = stirling_remainder(np.append(y + theta, theta))
        density: Floats = saturated_poisson(y) - 0.5 * np.log1p(y / theta)
        density += remainders[:-1] - remainders[-1]
        ratio = (y + theta) / (mu + theta)
        density -= poisson_half_deviance(y, mu * ratio)
        density -= poisson_half_deviance(theta, theta * ratio)
        return weights * density

    def log_masses(self, y: Floats, mu: Floats, weights: Floats, scale: float) -> LogMasses:
        share = mu / (mu + self.theta)
        below = np.where(y > 0, special.betaincc(y, self.theta, share), 0)
        above = special.betainc(y + 1, self.theta, share)
        at = self.log_density(y, mu, np.ones(1), None, 1.0)
        return LogMasses(np.log(below), at, np.log(above))

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.negative_binomial(self.theta, self.theta / (self.theta + mu)).astype(float)
