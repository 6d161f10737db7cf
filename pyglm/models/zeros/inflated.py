"""The zero-inflated likelihood: a row is an excess zero, or else comes from the counts."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from pyglm.arrays import Floats
from pyglm.families.links import LINKS
from pyglm.interface.parameters import Inputs
from pyglm.likelihood.rows import Average, RowTerms
from pyglm.models.zeros.two_part import COUNT, ZERO, TwoPart


def _sum_and_shares(a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """Given two logarithms: that of the sum, and each term's share of it."""
    odds = np.exp(-np.abs(a - b))
    total = 1 + odds
    shares = np.maximum(odds, a >= b) / total, np.maximum(odds, a < b) / total
    return np.maximum(a, b) + np.log1p(odds), *shares


class ZeroInflated(TwoPart):
    """The zero part is for the probability of an excess zero."""

    name = "zero-inflated"
    is_mixture = True

    def start(self, average: Average) -> Sequence[float]:
        """Half of the zeros are taken to be in excess."""
        mean, zeros = average(lambda y: np.array([y, y == 0]))
        excess = zeros / 2
        zero = LINKS[self.link].apply(np.array([excess]))[0]
        return [np.log(mean / (1 - excess)), zero, *(0.0 for _ in self.extras)]

    def rows(self, y: Floats, inputs: Inputs) -> RowTerms:
        log_lik, score, hessian = self.count_terms(y, inputs)
        ordinary = self.binary_cost(0.0, inputs[ZERO])
        log_lik -= ordinary.value
        score[ZERO], hessian[ZERO, ZERO] = -ordinary.slope, -ordinary.curvature
        del ordinary

        # A zero has two sources. Its derivatives are those of each, weighted by their posterior
        # probabilities, and the Hessian gains the variance of the score between them.
        zeros = np.flatnonzero(y == 0)
        excess = self.binary_cost(1.0, inputs[ZERO][zeros])
        log_lik[zeros], as_excess, as_count = _sum_and_shares(-excess.value, log_lik[zeros])
        gaps = [by_row[zeros] for by_row in score]
        for by_row, own in zip(score, gaps, strict=True):
            by_row[zeros] = as_count * own
        score[ZERO][zeros] -= as_excess * excess.slope
        gaps[ZERO] += excess.slope
        spread = as_count * as_excess
        for i, j in combinations_with_replacement(range(len(score)), 2):
            by_row = hessian[i, j] if (i, j) in hessian else np.zeros(len(y))
            by_row[zeros] = as_count * by_row[zeros] + spread * gaps[i] * gaps[j]
            hessian[i, j] = by_row
        hessian[ZERO, ZERO][zeros] -= as_excess * excess.curvature
        return RowTerms(log_lik, score, hessian)

    def _probability(self, is_excess: float, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        cost = self.binary_cost(is_excess, inputs[ZERO])
        return np.exp(-cost.value), [0.0, -cost.slope, *(0.0 for _ in self.extras)]

    def scale(self, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        return self._probability(0.0, inputs)

    def zero(self, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        return self._probability(1.0, inputs)

    def range_of(self, kind: str) -> tuple[float, float] | None:
        return (0.0, 1.0) if kind == "zero" else super().range_of(kind)

    def draw(self, rng: np.random.Generator, inputs: Inputs) -> Floats:
        mu, theta = np.exp(inputs[COUNT]), self.theta(inputs)
        if self.dist != "poisson":
            mu = rng.gamma(theta, mu / theta)
        is_counted = rng.random(len(mu)) < self.scale(inputs)[0]
        return rng.poisson(np.where(is_counted, mu, 0.0)).astype(float)
