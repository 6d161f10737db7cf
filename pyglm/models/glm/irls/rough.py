"""The early steps of a wide fit, whose cross-products need only single precision.

The score is exact, so a rough step errs by a millionth of its length, and the next step corrects
that. The last step, which also gives the covariance, is never a rough one.
"""

from dataclasses import replace

from pyglm.arrays import Bools, Floats
from pyglm.blocks.source import Source
from pyglm.families import Family
from pyglm.linalg import cholesky
from pyglm.models.glm.irls.deviance import Deviance, RowTerms
from pyglm.optimize.least_squares import step_from
from pyglm.optimize.loop import Point, State, Step

_FEWEST_COLUMNS = 48
_FEWEST_PRODUCTS = 1e8
_MOST_INFLATION = 300.0
_SMALLEST_SQUARE = 1e-20
"""The terms of a smaller sum of squares may have underflowed."""
_FAR = 1e-4
"""A step that gains more than this share of the deviance is nearly always followed by two more."""


def is_worth_roughing(source: Source, family: Family) -> bool:
    columns = len(source.layout.dense_columns)
    is_large = columns >= _FEWEST_COLUMNS and source.rows * columns**2 >= _FEWEST_PRODUCTS
    return is_large and not family.has_constant_weights


class RoughAtFirst(Deviance):
    def __init__(
        self, source: Source, family: Family, free: Bools, start: Floats, epsilon: float
    ) -> None:
        super().__init__(source, RowTerms(family, is_rough=True), free, start)
        self._epsilon = epsilon
        self.was_rough = False
        """Whether the latest step was."""

    def step(self, point: Point, state: State) -> Step | None:
        self.was_rough = False
        if not self.terms.is_rough:
            return super().step(point, state)
        assert state.score is not None
        products = state.information.assemble(self._layout).select(self.free)
        is_in_range = products.matrix.diagonal().min(initial=1.0) > _SMALLEST_SQUARE
        factorization = cholesky(products, _MOST_INFLATION) if is_in_range else None
        step = factorization and step_from(factorization, state.score)
        if step is None or not step.decrement > _FAR * state.deviance:
            self.terms = replace(self.terms, is_rough=False)
        if step is None or not step.decrement > 2 * self._epsilon * state.deviance:
            return super().step(point, self.evaluate(point, True))
        self._note_conditioning(step.factorization)
        self._last, self.was_rough = step, True
        return step
