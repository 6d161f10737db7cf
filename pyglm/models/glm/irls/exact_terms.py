"""Each row's share of the objective without R's clamps, for the iterations that R does not make."""

import math
from dataclasses import dataclass

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.models.glm.irls.deviance import RowTerms
from pyglm.optimize.loop import Point

_TRACE = 1e-16
"""A tiny added weight, which bounds the step of a column whose rows are all fitted perfectly."""


@dataclass(frozen=True)
class ClampedTerms(RowTerms):
    """The true deviance, with R's derivatives."""

    centre: float = 0.0
    """A valid linear predictor. Rows of zero weight get it, so that they constrain nothing."""

    def predictors(self, point: Point, block: Block, whole: Block) -> tuple[Floats, Floats | None]:
        eta, excess = point.predictors(block, whole)
        if block.weights is not None:
            eta = np.where(block.weights > 0, eta, self.centre)
        return eta, excess

    def means(self, point: Point, eta: Floats, whole: Block) -> Floats:
        """Always from `eta`, since rows of zero weight have been moved."""
        return self.family.link.inverse(eta)

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        halves = self.family.exact_half_deviance(block.y, eta, mu)
        return 2.0 * float(halves @ block.prior_weights())


class ExactTerms(ClampedTerms):
    """The true deviance and score, with the expected information."""

    def derivatives(self, block: Block, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        expected, scores = super().derivatives(block, eta, mu)
        if tails := self.family.tails:
            scores = -tails.cost(block.y, eta).slope * block.prior_weights()
        counts = ~self.family.is_saturated(block.y, eta)
        return expected * counts, scores * counts


@dataclass(frozen=True)
class NewtonTerms(ExactTerms):
    """With the observed information, and a barrier at each finite end of the predictor's range."""

    height: float = 0.0
    reach: float = 1.0
    """Further than this from the end the barrier is nothing, so it drives no row to infinity."""

    def _nearness(self, eta: Floats) -> list[tuple[Floats, float]]:
        """For each end, each row's distance as a share of the reach, and the way inward."""
        ends = zip(self.family.predictors, (1.0, -1.0), strict=True)
        return [
            (np.minimum(side * (eta - end) / self.reach, 1.0), side)
            for end, side in ends
            if math.isfinite(end)
        ]

    def _barrier(self, eta: Floats) -> float:
        shapes = (-np.log(u) - (1 - u) * (3 - u) / 2 for u, _ in self._nearness(eta))
        return 2 * self.height * float(sum(shape.sum() for shape in shapes))

    def _with_barrier(self, eta: Floats, weights: Floats, scores: Floats) -> tuple[Floats, Floats]:
        for u, side in self._nearness(eta):
            scores += side * self.height / self.reach * np.square(1 - u) / u
            weights += self.height * (1 - u * u) / np.square(u * self.reach)
        return weights, scores

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        return super().deviance(block, eta, mu) + self._barrier(eta)

    def derivatives(self, block: Block, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        observed: Floats
        scores: Floats
        if tails := self.family.tails:
            cost, weights = tails.cost(block.y, eta), block.prior_weights()
            observed, scores = cost.curvature * weights, -cost.slope * weights
        else:
            expected, scores = super().derivatives(block, eta, mu)
            observed = self.family.observed_weights(eta, mu, expected, scores)
            # Where the likelihood is not concave, a little curvature keeps the step downhill.
            observed = np.maximum(observed, 1e-6 * expected)
        if self.family.unclamped[0] > -math.inf:  # Far out, a badly fitted row's cost is linear.
            observed = np.maximum(observed, 1e-4 * np.abs(scores) / (1 + np.abs(eta)))
            observed += _TRACE * block.prior_weights() / (1 + eta * eta)
        return self._with_barrier(eta, observed, scores)


class InwardTerms(NewtonTerms):
    """Ignores the response and draws every row to the centre, to find valid coefficients."""

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        return self._barrier(eta)

    def derivatives(self, block: Block, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        weights = np.sign(block.prior_weights()) / (self.reach**2 if self.height else 1.0)
        return self._with_barrier(eta, weights, weights * (self.centre - eta))
