"""The deviance of a generalized linear model as an objective, with Fisher scoring for its steps."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.block import Block, Gram
from pyglm.blocks.layout import Layout
from pyglm.blocks.source import Extent, Source
from pyglm.families import Family
from pyglm.families.variances import Binary
from pyglm.linalg.factorization import ALIAS_TOLERANCE, Factorization
from pyglm.optimize import least_squares
from pyglm.optimize.loop import Point, State, Step

_MANY_ROWS = 2_000
"""With more, it pays to apply the link only to the two starts that a binary response has."""


@dataclass(frozen=True)
class Start:
    """R's start, as the `guess` of a point: the response, moved off the edge of its range."""

    family: Family
    is_refit: bool = False
    """R's own fit of a cbind response starts from the trials, and its refits from the weights."""

    def means(self, block: Block) -> Floats:
        trials = block.weights if self.is_refit or block.trials is None else block.trials
        return self.family.start(block.y, trials)

    def __call__(self, block: Block) -> Floats:
        family = self.family
        if (
            block.rows > _MANY_ROWS
            and block.weights is None
            and isinstance(family.variance, Binary)
        ):
            low, high = family.link.apply(family.start(np.arange(2.0), None)).tolist()
            return block.y * (high - low) + low  # type: ignore[no-any-return]
        return family.link.apply(self.means(block))


@dataclass(frozen=True)
class RowTerms:
    """What each row adds to the objective and its derivatives."""

    family: Family
    is_rough: bool = field(default=False, kw_only=True)
    finds_pearson: bool = field(default=False, kw_only=True)

    def predictors(self, point: Point, block: Block, whole: Block) -> tuple[Floats, Floats | None]:
        return point.predictors(block, whole)

    def means(self, point: Point, eta: Floats, whole: Block) -> Floats:
        """Under a link of R's, its starting means would come back from `eta` as they went in."""
        if isinstance(point.guess, Start) and point.share == 1 and self.family.link.is_builtin:
            return point.guess.means(whole)
        return self.family.link.inverse(eta)

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        return self.family.deviance(block.y, mu, block.weights, eta)

    def derivatives(self, block: Block, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        return self.family.working(eta, mu, block.y, block.weights)

    def working(self, point: Point, block: Block) -> tuple[Floats, Floats]:
        eta, excess = self.predictors(point, block, block)
        weights, scores = self.derivatives(block, eta, self.family.link.inverse(eta))
        return weights, scores if excess is None else scores + weights * excess

    def sums(
        self,
        point: Point,
        order: int,
        narrowing: tuple[Layout, Ints, list[int]] | None,
        whole: Block,
    ) -> tuple[float, Extent, Floats | None, Gram | None, float | None]:
        """The deviance and the derivatives up to `order`, from one visit to the block."""
        block = (whole.narrowed(*narrowing) if narrowing else whole).with_long_codes()
        eta, excess = self.predictors(point, block, whole)
        mu = self.means(point, eta, whole)
        deviance = self.deviance(block, eta, mu)
        if not order:
            pearson = (
                self.family.pearson(block.y, mu, block.weights) if self.finds_pearson else None
            )
            return deviance, Extent(eta), None, None, pearson
        weights, scores = self.derivatives(block, eta, mu)
        if excess is not None:
            excess *= weights
            scores += excess
        gram = block.gram(weights, rough=self.is_rough) if order > 1 else None
        return deviance, Extent(eta), block.sums(scores), gram, None


class Deviance:
    """Over the `free` coefficients; the others keep the values that they start with.

    Given `start`, it reads only the columns that are free or that start away from zero.
    `aliasing` fixes which columns are aliased, so that extreme weights cannot add to them.
    """

    def __init__(
        self,
        source: Source,
        terms: RowTerms,
        free: Bools,
        start: Floats | None,
        aliasing: Factorization | None = None,
    ) -> None:
        self.source, self.terms, self.free = source, terms, free
        is_whole = start is None or source.rows * len(free) < 30_000
        self._narrowing = None if is_whole else source.layout.narrowed(free | (start != 0))
        self._layout = self._narrowing[0] if self._narrowing else source.layout
        self._reuses = type(terms) is RowTerms and terms.family.has_constant_weights
        self._last: Step | None = None
        self._null_space = aliasing.null_space if aliasing else None
        self._tolerance = 0.0 if aliasing else ALIAS_TOLERANCE
        self._may_diverge = False
        if aliasing:
            self._note_conditioning(aliasing)

    def _note_conditioning(self, factorization: Factorization) -> None:
        if factorization.is_well_conditioned and self.terms.family.unreachable_edges:
            self._may_diverge = True

    def _reusable(self) -> Step | None:
        last = self._last
        return last if self._reuses and last and last.factorization.is_well_conditioned else None

    def evaluate(self, point: Point, derivatives: bool) -> State:
        order = derivatives and (1 if self._reusable() else 2)
        visit = partial(self.terms.sums, point, order, self._narrowing)
        deviance, extent, score, gram, pearson = self.source.total(visit)
        low, high = self.terms.family.predictors
        is_valid = low < extent.low and extent.high < high
        return State(deviance if is_valid else math.inf, extent, score, gram, pearson)

    def step(self, point: Point, state: State) -> Step | None:
        assert state.score is not None
        if last := self._reusable():
            return least_squares.step_from(last.factorization, state.score)
        products = state.information.assemble(self._layout)
        working = partial(self.terms.working, point)
        step = least_squares.solve(
            self.source,
            self.free,
            working,
            state.score,
            products,
            self._tolerance,
            self._may_diverge,
        )
        if step is not None:
            self._note_conditioning(step.factorization)
            self._last = step = self._with_aliased_at_zero(point, step)
        return step

    def squares(self, state: State) -> Floats:
        """Each column's weighted sum of squares, from a state that has cross-products."""
        squares: Floats = state.information.assemble(self._layout).squares()
        return squares

    def _with_aliased_at_zero(self, point: Point, step: Step) -> Step:
        factorization, null_space = step.factorization, step.factorization.null_space
        if null_space is None:
            if self._null_space is None:
                return step
            return step._replace(factorization=factorization._replace(null_space=self._null_space))
        aliased = self.free & ~factorization.estimated
        increment = step.increment - null_space @ point.coefficients[aliased]
        if point.guess is not None and self._last is None:
            # The weights of a start are moderate, so what is aliased now is aliased for good.
            self.free, self._null_space = factorization.estimated, null_space
        return step._replace(increment=increment)


def predictor_at(coefficients: Floats, block: Block) -> Floats:
    return block.predictor(coefficients)


def constant_predictor(eta: float, block: Block) -> Floats:
    return np.full(block.rows, eta)
