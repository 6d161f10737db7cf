"""The early steps of a wide fit, whose cross-products need only single precision.

The score is exact, so a rough step errs by about 1e-8 of its length times the variance inflation,
and the next step corrects that. The last step, which also gives the covariance, is never rough.
"""

import math
from dataclasses import replace

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.source import Source
from pyglm.families import Family
from pyglm.linalg import cholesky
from pyglm.models.glm.irls.deviance import Deviance, RowTerms
from pyglm.models.glm.irls.totals import Totals
from pyglm.optimize.least_squares import step_from
from pyglm.optimize.loop import Point, Rule, Run, State, Step, iterate

_FEWEST_COLUMNS = 48
_FEWEST_PRODUCTS = 1e8
_MANY_EVENTS = 10
"""With so many in a row, R's start is close and there are no early steps."""
_MOST_INFLATION = 300.0
_MOST_BLUR = 5.0
"""Length times inflation, of the step that leads to the weights of the covariance."""
_SMALLEST_SQUARE = 1e-20
"""The terms of a smaller sum of squares may have underflowed."""
_FAR = 1e-4
"""A step that gains more than this share of the deviance is nearly always followed by two more."""


def is_worth_roughing(source: Source, family: Family, totals: Totals) -> bool:
    columns = len(source.layout.dense_columns)
    if columns < _FEWEST_COLUMNS or source.rows * columns**2 < _FEWEST_PRODUCTS:
        return False
    starts_close = family.is_canonical and totals.response > _MANY_EVENTS * totals.nobs
    return source.layout.has_intercept and not (family.has_constant_weights or starts_close)


def run_roughly_at_first(source: Source, family: Family, start: Point, rule: Rule) -> Run | None:
    """A run over all the coefficients. None if it ended too soon for the errors to have faded."""
    objective = _RoughAtFirst(source, family, start.coefficients, rule.epsilon)
    run = iterate(objective, start, rule)
    return run if objective.is_sharp else None


class _RoughAtFirst(Deviance):
    def __init__(self, source: Source, family: Family, start: Floats, epsilon: float) -> None:
        super().__init__(source, RowTerms(family, is_rough=True), np.ones(len(start), bool), start)
        self._epsilon, self._is_blurred = epsilon, False
        self.is_sharp = True
        """Whether the latest step was exact, and from a point that is as good as exact."""

    def step(self, point: Point, state: State) -> Step | None:
        if self.terms.is_rough:
            if step := self._rough_step(state):
                self._last, self.is_sharp = step, False
                return step
            self.terms = replace(self.terms, is_rough=False)
            state = self.evaluate(point, True)
        self.is_sharp, self._is_blurred = not self._is_blurred, False
        return super().step(point, state)

    def _rough_step(self, state: State) -> Step | None:
        """None where single precision will not do, or where the step may be the last."""
        assert state.score is not None
        products = state.information.assemble(self._layout)
        is_in_range = products.matrix.diagonal().min() > _SMALLEST_SQUARE
        factorization = cholesky(products, _MOST_INFLATION) if is_in_range else None
        step = factorization and step_from(factorization, state.score)
        if step is None or not step.decrement > 2 * self._epsilon * state.deviance:
            return None
        self._note_conditioning(step.factorization)
        length = math.sqrt(step.decrement / products.matrix[0, 0])
        self._is_blurred = cholesky(products, _MOST_BLUR / length) is None
        self.terms = replace(self.terms, is_rough=step.decrement > _FAR * state.deviance)
        return step
