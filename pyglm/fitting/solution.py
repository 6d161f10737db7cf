"""An estimate, and what it says about each row."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.families import Family
from pyglm.fitting.loop import Point, Run
from pyglm.linalg import Factorization
from pyglm.sources.block import Block
from pyglm.sources.source import Source


class Solution(NamedTuple):
    family: Family
    run: Run
    on_boundary: bool = False

    @property
    def coefficients(self) -> Floats:
        """Zero where aliased."""
        return self.run.point.coefficients

    @property
    def factorization(self) -> Factorization:
        return self.run.step.factorization

    @property
    def estimated(self) -> Bools:
        return self.factorization.estimated

    @property
    def rank(self) -> int:
        return self.factorization.rank

    @property
    def deviance(self) -> float:
        """What was minimized, any penalty included."""
        return self.run.state.deviance

    @property
    def rows(self) -> "RowValues":
        return RowValues(self.family, self.coefficients, self.run.solved_at)


class RowValues(NamedTuple):
    """Functions of a block. This holds no matrix, so it is cheap to send to other machines."""

    family: Family
    coefficients: Floats
    solved_at: Point

    def predictors(self, block: Block) -> Floats:
        return block.predictor(self.coefficients)

    def means(self, block: Block) -> Floats:
        return self.family.link.inverse(self.predictors(block))

    def last_weights(self, block: Block) -> Floats:
        """The working weights of the last solve, which R uses for all inference."""
        eta = self.solved_at.predictors(block, block)[0]
        return self.family.working(eta, self.family.link.inverse(eta), block.y, block.weights)[0]

    def residuals(self, kind: str, block: Block) -> Floats:
        eta = self.predictors(block)
        mu = self.family.link.inverse(eta)
        raw = block.y - mu
        if kind == "response":
            return raw
        if kind == "working":
            return raw / self.family.link.slope(eta, mu)
        if kind == "pearson":
            return raw * np.sqrt(block.prior_weights() / self.family.variance(mu))
        squares = 2.0 * np.maximum(self.family.variance.half_deviance(block.y, mu), 0.0)
        return np.copysign(np.sqrt(squares * block.prior_weights()), raw) + 0.0

    def working(self, block: Block) -> tuple[Floats, Floats]:
        """The last weights, and each row's score as R's sandwich and Rao tests form it."""
        weights = self.last_weights(block)
        return weights, weights * self.residuals("working", block)

    def _pearson(self, block: Block) -> float:
        if self.family.has_constant_weights:
            mu = self.means(block)
            squares = np.square(block.y - mu)
            squares /= self.family.variance(mu)
            return float(squares.sum() if block.weights is None else squares @ block.weights)
        return float(self.last_weights(block) @ np.square(self.residuals("working", block)))

    def pearson(self, source: Source) -> float:
        return source.total(self._pearson)

    def _log_lik(self, scale: float, block: Block) -> float:
        assert self.family.distribution is not None
        if block.weights is not None and not block.weights.all():
            block = block.take(block.weights > 0)
        mu, weights = self.means(block), block.prior_weights()
        shares = self.family.distribution.log_density(block.y, mu, weights, block.trials, scale)
        return float(shares.sum())

    def log_lik(self, source: Source, scale: float) -> float:
        return source.total(partial(self._log_lik, scale))
