"""An estimate, and what it says about each row."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.families import Family
from pyglm.linalg import Factorization
from pyglm.models.glm.irls.divergence import Divergence
from pyglm.optimize.loop import Point, Run, State


class Solution(NamedTuple):
    family: Family
    run: Run
    on_boundary: bool = False
    is_drifting: bool = False
    """The likelihood keeps rising as some mean goes to 0 or infinity, so it has no maximum."""
    is_exact: bool = False
    """Whether rows fitted beyond the link's clamps were given no weight, where R leaves a trace."""
    is_checked: bool = False
    """Whether `divergence` has been looked for."""
    divergence: Divergence | None = None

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
        clamped = is_clamped(self.family, self.run.state)
        return RowValues(self.family, self.coefficients, self.run.solved_at, clamped, self.is_exact)


def is_clamped(family: Family, state: State) -> bool:
    (low, high), extent = family.unclamped, state.predictors
    return extent is not None and (extent.low < low or extent.high > high)


class RowValues(NamedTuple):
    """Functions of a block. This holds no matrix, so it is cheap to send to other machines."""

    family: Family
    coefficients: Floats
    solved_at: Point
    is_clamped: bool = False
    """Whether some linear predictor is so far out that the link clamps its mean."""
    is_exact: bool = False

    def predictors(self, block: Block) -> Floats:
        return block.predictor(self.coefficients)

    def means(self, block: Block) -> Floats:
        return self.family.link.inverse(self.predictors(block))

    def last_weights(self, block: Block) -> Floats:
        """The working weights of the last solve, which R uses for all inference."""
        eta = self.solved_at.predictors(block, block)[0]
        mu = self.family.link.inverse(eta)
        weights = self.family.working(eta, mu, block.y, block.weights)[0]
        if self.is_exact and self.is_clamped:
            weights = weights * ~self.family.is_saturated(block.y, eta)
        return _where_weighted(block, weights)

    def residuals(self, kind: str, block: Block) -> Floats:
        eta = self.predictors(block)
        mu = self.family.link.inverse(eta)
        raw = block.y - mu
        if kind == "response":
            return raw
        if kind == "working":
            return raw / self.family.link.slope(eta, mu)
        if kind == "pearson":
            scaled = raw * np.sqrt(block.prior_weights() / self.family.variance(mu))
            return _where_weighted(block, scaled)
        halves = self.family.variance.half_deviance(block.y, mu)
        if self.is_clamped:
            halves += self.family.hidden_cost(block.y, eta, mu)
        squares = _where_weighted(block, 2.0 * np.maximum(halves, 0.0) * block.prior_weights())
        return np.copysign(np.sqrt(squares), raw) + 0.0

    def working(self, block: Block) -> tuple[Floats, Floats]:
        """The last weights, and each row's score as R's sandwich and Rao tests form it."""
        weights = self.last_weights(block)
        return weights, _where_weighted(block, weights * self.residuals("working", block))

    def _hidden_deviance(self, block: Block) -> float:
        block = block.weighted()
        eta = self.predictors(block)
        hidden = self.family.hidden_cost(block.y, eta, self.family.link.inverse(eta))
        return 2.0 * float(hidden @ block.prior_weights())

    def hidden_deviance(self, source: Source) -> float:
        """How much less than the truth R's clamped means give."""
        return source.total(self._hidden_deviance) if self.is_clamped else 0.0

    def _pearson(self, block: Block) -> float:
        block = block.weighted()
        if self.family.has_constant_weights:
            return self.family.pearson(block.y, self.means(block), block.weights)
        return float(self.last_weights(block) @ np.square(self.residuals("working", block)))

    def pearson(self, source: Source) -> float:
        return source.total(self._pearson)

    def _log_lik(self, scale: float, block: Block) -> float:
        assert self.family.distribution is not None
        block = block.weighted()
        mu, weights = self.means(block), block.prior_weights()
        shares = self.family.distribution.log_density(block.y, mu, weights, block.trials, scale)
        return float(shares.sum())

    def log_lik(self, source: Source, scale: float) -> float:
        return source.total(partial(self._log_lik, scale)) - self.hidden_deviance(source) / 2


def _where_weighted(block: Block, values: Floats) -> Floats:
    return values if block.weights is None else np.where(block.weights > 0, values, 0.0)
