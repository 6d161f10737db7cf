"""Regression on some columns of the design and the absorbed factors together.

It regresses on the factors first, and then on the columns less what the factors explain of them.
Only the effects of that first regression are kept, and what they leave is made a strip at a time.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyglm.arrays import MOST_CANCELLATION, Floats, Ints, row_dots
from pyglm.blocks.block import Block
from pyglm.blocks.products import weighted_squares
from pyglm.errors import FitError
from pyglm.linalg import CrossProducts, Factorization, Triangle, cholesky
from pyglm.linalg.factorization import column_norms
from pyglm.models.absorbed.dummies import Dummies
from pyglm.models.absorbed.projection import Projection, Target
from pyglm.models.absorbed.strips import Strip, Strips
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
_TINY = np.finfo(float).tiny


class Response(NamedTuple):
    """A variable to regress, with the `tolerance` and `forcing` of a `Target`."""

    scores: Callable[[Strip], tuple[Floats, Any]]
    """Gives its values times the weights, and anything else that the pass should add up."""
    tolerance: float
    forcing: float = 0.0
    fills_weights: bool = False
    """Whether the projection's weights are unknown until `scores` has written them."""


class Sums(NamedTuple):
    """What one pass finds of the columns, as last projected, and then of any response."""

    projection: Projection
    response: Response | None
    by_level: Floats
    sizes: Floats
    """The columns' own weighted sums of squares."""
    products: Floats
    other: Any
    """The total of what else the response gave."""


class _Progress(NamedTuple):
    products: Floats
    """Of what is left of the columns, and then of any response."""
    effects: Floats
    """Those of the response."""
    explained: float
    """The sum of squares that they account for."""


class Regressors:
    """Some columns of the design, and what is left of them once the effects are taken out."""

    def __init__(self, dummies: Dummies, strips: Strips, wanted: Ints) -> None:
        self.dummies, self.strips, self.count = dummies, strips, len(wanted)
        self._wanted, self._layout = wanted, strips.blocks[0].layout
        self._is_centred = bool(dummies.factors) or self._layout.centres is None
        self._is_plain = self._is_centred and self._layout.is_plain
        centres = self._layout.centres if self._is_centred else None
        self._centres = np.zeros(self.count) if centres is None else centres[wanted]
        self._cancelling = np.zeros((self.count, dummies.size))
        """For each column, the effects that cancel as much of it as effects can."""
        self.squares: Floats = np.zeros(self.count)
        """The weighted sums of squares from which the last cross-products were found."""
        self._aliasing: Factorization | None = None
        """What was once aliased stays so, since vanishing weights make projections inexact."""

    def afresh(self) -> "Regressors":
        """The same columns, to be projected under other weights."""
        return Regressors(self.dummies, self.strips, self._wanted)

    def _columns(self, block: Block, spare: int = 0) -> Floats:
        """A new array with a regressor in each row, less its centre, and some rows to spare."""
        columns = np.empty((self.count + spare, block.rows))
        if self._is_plain:
            dense = block.dense
            for column, j in zip(columns, self._wanted, strict=False):
                column[:] = dense[j]
        else:
            columns[: self.count] = block.columns(self._wanted, centred=self._is_centred).T
        return columns

    def within(self) -> Callable[[Strip], Floats]:
        """Gives the columns less what the last projection explains of them."""
        add_to = self.dummies.adder(self._cancelling)
        return lambda strip: add_to(self._columns(strip.block), strip.rows)

    def largest(self, mixtures: Floats | None = None) -> Floats:
        """The largest size of each column, or of the columns times each column of `mixtures`."""

        def visit(strip: Strip) -> list[Floats]:
            columns = self._columns(strip.block)
            return [np.abs(columns if mixtures is None else mixtures.T @ columns).max(axis=1)]

        largest: Floats = np.max(self.strips.total(visit, self.count), axis=0)
        return largest

    def _measure(
        self, weights: Floats | None, response: Response | None
    ) -> Callable[[Strip], tuple[Floats, tuple[Floats, Floats, Any]]]:
        """Gives what is left of the variables times the weights, and the last fields of `Sums`."""
        add_to, count = self.dummies.adder(self._cancelling), self.count
        floors = np.square(_CENTRE_SHARE * self._centres)

        def visit(strip: Strip) -> tuple[Floats, tuple[Floats, Floats, Any]]:
            scores, other = response.scores(strip) if response else (None, None)
            values = self._columns(strip.block, spare=bool(response))
            columns, own = values[:count], None if weights is None else weights[strip.rows]
            if scores is not None:
                np.divide(scores, 1.0 if own is None else np.maximum(own, _TINY), out=values[count])
                del scores  # Each thread would hold it through the peak of the pass.
            sizes = row_dots(columns if own is None else columns * own, columns)
            sizes += floors * (strip.block.rows if own is None else own.sum())
            add_to(columns, strip.rows)
            products = weighted_squares(values, own)
            if own is not None:
                values *= own
            return values, (sizes, products, other)

        return visit

    def sums(self, projection: Projection, response: Response | None = None) -> Sums:
        """The pass with which a projection starts."""
        visit, width = self._measure(projection.weights, response), self.count + bool(response)
        jobs: list[Any] = [partial(self.strips.sums, self.dummies.factors, visit, width)]
        if width and not (response and response.fills_weights):
            jobs.insert(0, projection.reduce)  # It is one long job, so other threads go on.
        by_level, totals = self.dummies.each(operator.call, jobs)[-1]
        return Sums(projection, response, by_level, *totals)

    def project(self, sums: Sums, tolerance: float) -> _Progress:
        """Continues from the last projection, and finds the new products from the old."""
        (projection, response, by_level, sizes, before, _), count = sums, self.count
        squares = before.diagonal()
        if not np.isfinite(squares).all():
            raise FitError("a variable has values too large to fit. Rescale it.")
        by_level[:count][squares[:count] < _ALIASED**3 * sizes] = 0.0  # It is only rounding error.
        targets = [Target(own, tolerance) for own in squares[:count]]
        if response:
            targets.append(Target(squares[count], response.tolerance, response.forcing))
        effects, explained, remainders = projection.solve(by_level, targets)
        self._cancelling -= effects[:count]
        self.squares = squares[:count]
        products: Floats = before - explained - remainders
        if (self.squares > MOST_CANCELLATION * products.diagonal()[:count]).any():
            # The effects explain nearly all of some column, so that difference has lost digits.
            visit = self._measure(projection.weights, response)
            products = self.strips.total(lambda strip: visit(strip)[1][1], len(targets))
            products[:count, count:] -= remainders[:count, count:]
            self.squares = products.diagonal()[:count]
        return _Progress(products, effects[count:].ravel(), explained[count:, count:].sum())

    def factorized(self, sums: Sums, tolerance: float) -> tuple[Factorization, _Progress]:
        """Of the projected regressors, which are projected more exactly if little is left."""
        progress, width, every = self.project(sums, tolerance), self.count, np.arange(self.count)
        products = CrossProducts(width, every, progress.products[:width, :width])
        # What a loose projection leaves over could pass for a collinear regressor's own variation.
        most = MOST_INFLATION if tolerance <= EXACT else 1 / NEAR
        found = None if self._aliasing else cholesky(products, most)
        if found and (found.inverse_diagonal() * sums.sizes < 1 / EXACT).all():
            return found, progress
        progress = self.project(self.sums(sums.projection, sums.response), 1e-3 * EXACT)
        weights = sums.projection.every_weight
        # Aliasing is judged without the weights' sizes, which separation takes towards zero.
        by_strip = self.strips.map(
            lambda s: column_norms((self._columns(s.block) * (weights[s.rows] > 0)).T), width
        )
        norms = column_norms(np.array(list(by_strip)))
        norms += _CENTRE_SHARE * np.abs(self._centres) * math.sqrt(len(weights))
        counted = self._triangle(weights, np.sign, every)
        aliasing = counted.solve(width, every, None, _ALIASED, norms)[0]
        if self._aliasing and self._aliasing.rank <= aliasing.rank:
            aliasing = self._aliasing
        self._aliasing = aliasing if aliasing.rank < width else None
        kept = np.flatnonzero(aliasing.estimated)
        found = self._triangle(weights, np.sqrt, kept).solve(width, kept, None, 0.0)[0]
        return found._replace(null_space=aliasing.null_space), progress

    def _triangle(self, weights: Floats, scale: np.ufunc, kept: Ints) -> Triangle:
        within = self.within()

        def visit(strip: Strip) -> Triangle:
            rows = np.zeros((len(kept) + 1, strip.block.rows))
            np.multiply(within(strip)[kept], scale(weights[strip.rows]), out=rows[:-1])
            return Triangle(rows.T)

        return self.strips.total(visit, self.count)

    def joined(self, factorization: Factorization, progress: _Progress) -> Step:
        """The regression of a response that was projected with the regressors."""
        score = progress.products[: self.count, self.count]
        slopes = factorization.solve(score)
        increment = self.balanced(slopes)
        increment[self.count :] += progress.effects
        return Step(increment, float(progress.explained + slopes @ score), factorization)

    def predictor(self, coefficients: Floats) -> Callable[[Strip], Floats]:
        """Gives the linear predictor of some slopes and effects."""
        add_to = self.dummies.adder(coefficients[self.count :])
        slopes = np.zeros(self._layout.width)
        slopes[self._wanted] = coefficients[: self.count]
        if not slopes.any():
            return lambda strip: add_to(np.zeros(strip.block.rows), strip.rows)
        if self._is_plain:  # `times` would copy a strip of a block.
            return lambda strip: add_to(slopes @ strip.block.dense, strip.rows)
        return lambda strip: add_to(strip.block.times(slopes, centred=self._is_centred), strip.rows)

    def times(self, coefficients: Floats) -> Floats:
        """As `predictor`, for all the rows."""
        values: Floats = self.strips.collected(self.predictor(coefficients))
        return values

    def uncentred(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The slopes, and the effects that go with the regressors' own values."""
        slopes, effects = np.split(coefficients.copy(), [self.count])
        for span in self.dummies.spans[:1]:
            effects[span] -= slopes @ self._centres
        return slopes, effects

    def balanced(self, slopes: Floats) -> Floats:
        """The slopes, and then the effects that cancel as much of them as effects can."""
        return np.concatenate([slopes, slopes @ self._cancelling])

    def without_aliased(self, coefficients: Floats, factorization: Factorization) -> Floats:
        """The same linear predictor, with the slopes of aliased regressors at zero."""
        if factorization.null_space is None:
            return coefficients
        slopes = factorization.null_space @ coefficients[: self.count][~factorization.estimated]
        return np.subtract(coefficients, self.balanced(slopes))
