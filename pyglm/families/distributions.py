"""The probability laws behind the families that have a likelihood."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from pyglm.arrays import Floats
from pyglm.errors import DataError


@dataclass(frozen=True)
class Distribution(ABC):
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

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.normal(mu, np.sqrt(scale / weights))


class Binomial(Distribution):
    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        size = weights if trials is None else trials
        count, successes = np.rint(size), np.rint(size * y)
        failures = count - successes
        ways = gammaln(count + 1) - gammaln(successes + 1) - gammaln(failures + 1)
        density: Floats = ways + xlogy(successes, mu) + xlog1py(failures, -mu)
        return weights / size * density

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
        density = y * np.log(mu) - mu - log_factorial(y)
        is_count = np.abs(y - np.rint(y)) <= 1e-7 * np.maximum(1, y)
        return np.where(is_count, weights * density, -np.inf)

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.poisson(mu).astype(float)


class GammaLaw(Distribution):
    has_scale = True

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        shape = 1 / scale
        scaled = shape * y / mu
        return weights * (shape * np.log(scaled) - scaled - np.log(y) - math.lgamma(shape))

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.gamma(weights / scale, mu * scale / weights)


class InverseNormal(Distribution):
    has_scale = True

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        spread = np.square((y - mu) / mu) / (y * scale)
        density: Floats = -0.5 * (np.log(2 * np.pi * scale * y**3) + spread)
        return weights * density

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.wald(mu, weights / scale)


@dataclass(frozen=True)
class NegativeBinomial(Distribution):
    theta: float

    def log_density(
        self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, scale: float
    ) -> Floats:
        theta = self.theta
        ways = gammaln(theta + y) - math.lgamma(theta) - log_factorial(y)
        density: Floats = ways - theta * np.log1p(mu / theta) + xlogy(y, mu / (theta + mu))
        return weights * density

    def draw(self, rng: np.random.Generator, mu: Floats, weights: Floats, scale: float) -> Floats:
        return rng.negative_binomial(self.theta, self.theta / (self.theta + mu)).astype(float)


def log_factorial(y: Floats) -> Floats:
    """log(y!), from a table where y holds small counts."""
    counts = y.astype(np.intp)
    top = int(counts.max(initial=0))
    if top < y.size and (counts == y).all():
        return gammaln(np.arange(1.0, top + 2)).take(counts)
    return gammaln(y + 1)
