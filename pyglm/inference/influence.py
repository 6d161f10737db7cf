"""Leverages and one-step deletion diagnostics, a block of rows at a time."""

from typing import Any, NamedTuple

import numpy as np

from pyglm.arrays import Floats, Ints
from pyglm.fitting.model import Model
from pyglm.fitting.solution import RowValues
from pyglm.sources.block import Block


def leverages(rows: RowValues, root: Floats, block: Block) -> Floats:
    values = rows.last_weights(block) * block.squared_norms(root)
    values[values > 1 - 1e-10] = 1.0
    return values


def _finite(values: Floats) -> Floats:
    """A row of leverage 1 has no diagnostics."""
    return np.where(np.isinf(values), np.nan, values)


class Influence(NamedTuple):
    """Each public method is a function of a block."""

    rows: RowValues
    root: Floats
    estimated: Ints
    deviance: float
    df_residual: int
    dispersion: float
    has_known_dispersion: bool

    def hatvalues(self, block: Block) -> Floats:
        return leverages(self.rows, self.root, block)

    def _deleted(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """Leverages, deviance residuals, and the residual standard deviation without each row."""
        hat, residuals = self.hatvalues(block), self.rows.residuals("deviance", block)
        share = np.where(hat < 1, np.square(residuals) / (1 - hat), 0.0)
        return hat, residuals, np.sqrt((self.deviance - share) / (self.df_residual - 1))

    def sigma(self, block: Block) -> Floats:
        return self._deleted(block)[2]

    def rstandard(self, kind: str, block: Block) -> Floats:
        spread = np.sqrt(self.dispersion * (1 - self.hatvalues(block)))
        return _finite(self.rows.residuals(kind, block) / spread)

    def rstudent(self, block: Block) -> Floats:
        hat, residuals, sigma = self._deleted(block)
        pearson = self.rows.residuals("pearson", block)
        values = np.sign(residuals) * np.sqrt(residuals**2 + hat * pearson**2 / (1 - hat))
        return _finite(values if self.has_known_dispersion else values / sigma)

    def cooks_distance(self, block: Block) -> Floats:
        hat = self.hatvalues(block)
        scaled = self.rows.residuals("pearson", block) / (1 - hat)
        return _finite(scaled**2 * hat / (self.dispersion * len(self.estimated)))

    def dffits(self, block: Block) -> Floats:
        hat, residuals, sigma = self._deleted(block)
        return _finite(residuals * np.sqrt(hat) / (sigma * (1 - hat)))

    def covratio(self, block: Block) -> Floats:
        hat, residuals, sigma = self._deleted(block)
        squares = np.square(residuals / sigma) / (1 - hat)
        inflation = (self.df_residual - 1 + squares) / self.df_residual
        return _finite(1 / ((1 - hat) * inflation ** len(self.estimated)))

    def dfbeta(self, scaled: bool, block: Block) -> Floats:
        hat, residuals, sigma = self._deleted(block)
        pull = np.where(
            hat < 1, np.sqrt(self.rows.last_weights(block)) * residuals / (1 - hat), 0.0
        )
        root = self.root[self.estimated]
        if scaled:
            pull, root = pull / sigma, root / np.sqrt(np.vecdot(root, root))[:, None]
        changes: Any = block.times(self.root) @ root.T
        changes *= pull[:, None]
        return np.asarray(changes)


def influence_of(model: Model) -> Influence:
    solution = model.solution
    return Influence(
        solution.rows,
        solution.factorization.full_root(),
        np.flatnonzero(solution.estimated),
        model.deviance,
        model.df_residual,
        model.dispersion,
        model.family.has_unit_dispersion,
    )
