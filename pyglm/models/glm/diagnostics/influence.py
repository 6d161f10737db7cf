"""Leverages and one-step deletion diagnostics, a block of rows at a time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm import limits
from pyglm.arrays import Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import DataError
from pyglm.interface.model import Model
from pyglm.linalg import Factorization
from pyglm.models.glm.irls.solution import RowValues, Solution


def leverages(weights: Floats, root: Floats, block: Block) -> Floats:
    values = weights * block.squared_norms(root)
    values[values > 1 - 1e-10] = 1.0
    return values


def _ingredients(rows: RowValues, root: Floats, block: Block) -> Floats:
    weights = rows.last_weights(block)
    residuals = [rows.residuals(kind, block) for kind in ("deviance", "pearson")]
    return np.array([leverages(weights, root, block), *residuals, weights]).T


def _read(block: Block) -> Floats:
    """Leverages, deviance residuals, Pearson residuals and working weights."""
    assert block.extra is not None
    return block.extra.T


def _finite(values: Floats) -> Floats:
    """A row of leverage 1 has no diagnostics."""
    values[np.isinf(values)] = np.nan
    return values


class Influence(NamedTuple):
    """Each method is a function of a block of the source that `influence_of` gives with it."""

    factorization: Factorization
    estimated: Ints
    local_rows: int
    """How many rows a result has in this process's memory."""
    deviance: float
    df_residual: int
    dispersion: float
    has_unit_dispersion: bool

    def hatvalues(self, block: Block) -> Floats:
        return np.array(_read(block)[0])

    def sigma(self, block: Block) -> Floats:
        """The residual standard deviation without each row."""
        hat, residuals, _, _ = _read(block)
        share = np.where(hat < 1, residuals * residuals / (1 - hat), 0.0)
        return np.sqrt((self.deviance - share) / (self.df_residual - 1 or np.nan))

    def rstandard(self, kind: str, block: Block) -> Floats:
        hat, deviance, pearson, _ = _read(block)
        residuals = pearson if kind == "pearson" else deviance
        return _finite(residuals / np.sqrt(self.dispersion * (1 - hat)))

    def rstudent(self, block: Block) -> Floats:
        hat, residuals, pearson, _ = _read(block)
        values = np.sign(residuals) * np.sqrt(residuals**2 + hat * pearson**2 / (1 - hat))
        return _finite(values if self.has_unit_dispersion else values / self.sigma(block))

    def cooks_distance(self, block: Block) -> Floats:
        hat, _, pearson, _ = _read(block)
        return _finite((pearson / (1 - hat)) ** 2 * hat / (self.dispersion * len(self.estimated)))

    def dffits(self, block: Block) -> Floats:
        hat, residuals, _, _ = _read(block)
        return _finite(residuals * np.sqrt(hat) / (self.sigma(block) * (1 - hat)))

    def covratio(self, block: Block) -> Floats:
        hat, residuals, _, _ = _read(block)
        squares = np.square(residuals / self.sigma(block)) / (1 - hat)
        inflation = (self.df_residual - 1 + squares) / self.df_residual
        return _finite(1 / ((1 - hat) * inflation ** len(self.estimated)))

    def dfbeta(self, scaled: bool, block: Block) -> Floats:
        self._check_memory()
        hat, residuals, _, weights = _read(block)
        multipliers = np.where(hat < 1, np.sqrt(weights) * residuals / (1 - hat), 0.0)
        changes = _times_inverse(block, self.factorization, self.estimated, scaled)
        changes *= (multipliers / self.sigma(block) if scaled else multipliers)[:, None]
        return changes

    def _check_memory(self) -> None:
        rows, columns = self.local_rows, len(self.estimated)
        # The blocks' results are held while they are joined, so there are two copies.
        if problem := limits.shortfall(2.0 * rows * columns):
            raise DataError(
                f"a table of changes for {rows:,} rows and {columns:,} coefficients {problem}. "
                "Use cooks_distance() or dffits(), which give one number a row."
            )


def _times_inverse(block: Block, inverse: Factorization, columns: Ints, scaled: bool) -> Floats:
    """Some columns of X (X'WX)^-1, each divided by its standard error if `scaled`."""
    errors = inverse.standard_errors()[columns] if scaled else np.ones(len(columns))
    product = block.times(inverse.root) @ (inverse.root[columns].T / errors)
    if inverse.extra is not None:  # This diagonal adds to one entry of a row: that of its level.
        places = np.zeros(block.layout.width)
        places[columns] = np.arange(len(columns))
        for group, (codes, _) in zip(block.layout.groups, block.groups, strict=True):
            if inverse.extra[group.columns].any():
                own = group.spread(places).astype(np.intp)[codes]
                product[np.arange(block.rows), own] += block.times(inverse.extra) / errors[own]
    return product


def influence_of(model: Model, solution: Solution) -> tuple[Influence, Source]:
    """The measures, and the model's rows with the leverages and residuals that they need."""
    factorization = solution.factorization
    ingredients = partial(_ingredients, solution.rows, factorization.row_root())
    source = model.source.beside(model.source, ingredients)
    assert source is not None
    influence = Influence(
        factorization,
        np.flatnonzero(solution.estimated),
        source.rows if source.is_local else 0,
        model.deviance,
        model.df_residual,
        model.dispersion,
        solution.family.has_unit_dispersion,
    )
    return influence, source
