"""Regression on some columns of the design and the absorbed factors together.

It regresses on the factors first, and then on the columns less what the factors explain of them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints, row_dots
from pyglm.blocks.products import weighted_squares
from pyglm.linalg import CrossProducts, Factorization, Triangle, cholesky
from pyglm.linalg.factorization import column_norms
from pyglm.models.absorbed.dummies import Dummies
from pyglm.models.absorbed.projection import Projected, Projection, Target
from pyglm.optimize.least_squares import MOST_INFLATION
from pyglm.optimize.loop import Step

EXACT = 1e-7
"""The tolerance of a projection whose error would show in the results."""
NEAR = 1e-4
"""Enough for a step and for the information, which err only by its square."""
_ALIASED = 1e-7
"""As in R's `lm`: a regressor is aliased if less than this share of its norm is its own."""
_CENTRE_SHARE = 1e-4
"""How much of its centre counts in that norm, so that rounding error is not taken for variation."""


class _Progress(NamedTuple):
    sizes: Floats
    """The columns' own weighted sums of squares."""
    products: Floats
    """Of what is left of them."""
    others: list[Projected]


class Regressors:
    """Some columns of the design, and what is left of them once the effects are taken out."""

    def __init__(self, dummies: Dummies, columns: Floats, centres: Floats) -> None:
        """`columns` has a regressor in each row, less its entry of `centres`."""
        self.dummies, self.columns, self.centres = dummies, columns, centres
        self.within, self.effects = columns.copy(), np.zeros((len(columns), dummies.size))
        self._remainders = np.zeros_like(self.effects)
        self.squares = np.zeros(len(columns))
        """The weighted sums of squares of `within`."""
        self._aliasing: Factorization | None = None
        """What was once aliased stays so, since vanishing weights make projections inexact."""

    def afresh(self) -> "Regressors":
        """The same columns, to be projected under other weights."""
        return Regressors(self.dummies, self.columns, self.centres)

    def _sizes(self, weights: Floats, rows: slice) -> Floats:
        columns = self.columns[:, rows]
        floors = np.square(_CENTRE_SHARE * self.centres) * weights[rows].sum()
        sizes: Floats = floors + row_dots(columns * weights[rows], columns)
        return sizes

    def _take_out(self, changes: list[Floats], weights: Floats, rows: slice) -> Floats:
        for within, change in zip(self.within, changes, strict=True):
            self.dummies.add_to(within[rows], change, rows)
        return weighted_squares(self.within[:, rows], weights[rows])

    def project(self, projection: Projection, tolerance: float, *others: Target) -> _Progress:
        """Continues from the last projection. `others` are solved alongside, to share threads."""
        by_strip, weights = self.dummies.by_strip, projection.weights
        sizes = np.sum(by_strip(partial(self._sizes, weights)), axis=0)
        targets = [
            Target(within, tolerance, negligible=_ALIASED**3 * size)
            for within, size in zip(self.within, sizes, strict=True)
        ]
        solved = projection.solve([*targets, *others])
        for j, own in enumerate(solved[: len(targets)]):
            self.effects[j] += own.effects
            self._remainders[j] = own.remainder
        changes = [-own.effects for own in solved[: len(targets)]]
        products = np.sum(by_strip(partial(self._take_out, changes, weights)), axis=0)
        self.squares = products.diagonal()
        return _Progress(sizes, products, solved[len(targets) :])

    def factorized(self, projection: Projection, tolerance: float) -> Factorization:
        """Of the projected regressors, which are projected more exactly if little is left."""
        return self._factorized(projection, tolerance, self.project(projection, tolerance))

    def _factorized(
        self, projection: Projection, tolerance: float, progress: _Progress
    ) -> Factorization:
        (sizes, products, _), weights = progress, projection.weights
        width, every = len(self.columns), np.arange(len(self.columns))
        # What a loose projection leaves over could pass for a collinear regressor's own variation.
        most = MOST_INFLATION if tolerance <= EXACT else 1 / NEAR
        found = None if self._aliasing else cholesky(CrossProducts(width, every, products), most)
        if found and (found.inverse_diagonal() * sizes < 1 / EXACT).all():
            return found
        self.project(projection, 1e-3 * EXACT)
        # Aliasing is judged without the weights' sizes, which separation takes towards zero.
        counted = weights > 0
        norms = column_norms((self.columns * counted).T)
        norms += _CENTRE_SHARE * np.abs(self.centres) * math.sqrt(len(weights))
        aliasing = self._triangle(counted, every).solve(width, every, None, _ALIASED, norms)[0]
        if self._aliasing and self._aliasing.rank <= aliasing.rank:
            aliasing = self._aliasing
        self._aliasing = aliasing if aliasing.rank < width else None
        kept = np.flatnonzero(aliasing.estimated)
        found = self._triangle(np.sqrt(weights), kept).solve(width, kept, None, 0.0)[0]
        return found._replace(null_space=aliasing.null_space)

    def _triangle(self, scale: Floats | Bools, kept: Ints) -> Triangle:
        return Triangle(np.vstack([self.within[kept] * scale, np.zeros(len(scale))]).T)

    def regress(self, projection: Projection, tolerance: float, scores: Target) -> Step:
        """As `fit`, under weights for which the regressors are yet to be projected."""
        progress = self.project(projection, tolerance, scores)
        factorization = self._factorized(projection, tolerance, progress)
        return self._joined(factorization, scores.values, progress.others[0])

    def fit(self, projection: Projection, factorization: Factorization, scores: Target) -> Step:
        """The regression of `scores` over the weights on the regressors and the factors."""
        return self._joined(factorization, scores.values, projection.solve([scores])[0])

    def _joined(self, factorization: Factorization, scores: Floats, projected: Projected) -> Step:
        effects, decrement, _ = projected
        score = self.within @ scores - self._remainders @ effects
        slopes = factorization.solve(score)
        increment = np.concatenate([slopes, effects - slopes @ self.effects])
        return Step(increment, float(decrement + slopes @ score), factorization)

    def times(self, coefficients: Floats) -> Floats:
        """The linear predictor of some slopes and effects."""
        return np.concatenate(self.dummies.by_strip(partial(self.predictor, coefficients)))

    def predictor(self, coefficients: Floats, rows: slice) -> Floats:
        """As `times`, for one strip."""
        count = len(self.columns)
        slopes, columns = coefficients[:count], self.columns[:, rows]
        values = slopes @ columns if slopes.any() else np.zeros(columns.shape[1])
        return self.dummies.add_to(values, coefficients[count:], rows)

    def uncentred(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The slopes, and the effects that go with the regressors' own values."""
        slopes, effects = np.split(coefficients.copy(), [len(self.columns)])
        for span in self.dummies.spans[:1]:
            effects[span] -= slopes @ self.centres
        return slopes, effects

    def balanced(self, slopes: Floats) -> Floats:
        """The slopes, and then the effects that cancel as much of them as effects can."""
        return np.concatenate([slopes, -slopes @ self.effects])

    def without_aliased(self, coefficients: Floats, factorization: Factorization) -> Floats:
        """The same linear predictor, with the slopes of aliased regressors at zero."""
        if factorization.null_space is None:
            return coefficients
        slopes = (
            factorization.null_space @ coefficients[: len(self.columns)][~factorization.estimated]
        )
        return np.subtract(coefficients, self.balanced(slopes))
