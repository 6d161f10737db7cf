"""The multinomial logit model of a sample: its estimate, and refits of some of its columns."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.design import limits
from pyglm.errors import DataError, FitError
from pyglm.fitting import least_squares
from pyglm.fitting.control import DEFAULT_MAXIT, Control
from pyglm.fitting.loop import Point, Rule, Run, Step, iterate
from pyglm.fitting.softmax import Softmax, shares
from pyglm.fitting.softmax_separation import ClassSeparation, find_class_separation
from pyglm.linalg import Factorization
from pyglm.sources.block import Block, Gram
from pyglm.sources.classes import ClassResponse
from pyglm.sources.sample import Sample
from pyglm.sources.source import quietly

_MOST_STEPS = 100
_MOST_RARE_CLASSES = 20


class MultinomialSolution(NamedTuple):
    objective: Softmax
    design: Factorization
    run: Run

    @property
    def coefficients(self) -> Floats:
        """With a column for each class but the first, and zero where aliased."""
        return self.objective.coefficients(self.run.point.coefficients)

    @property
    def deviance(self) -> float:
        return self.run.state.deviance + 0.0

    @property
    def rank(self) -> int:
        return self.objective.size


def _prior(block: Block) -> tuple[Floats, Floats]:
    """The regression of a constant on the design."""
    weights = block.prior_weights()
    return weights, weights


def _totals(classes: int, block: Block) -> tuple[int, Floats, Floats, Gram]:
    weights = block.prior_weights()
    by_class = shares(classes, block) @ weights
    return int(np.count_nonzero(weights)), by_class, block.sums(weights), block.gram(weights)


class MultinomialModel:
    def __init__(self, sample: Sample, control: Control) -> None:
        assert isinstance(sample.recipe.response, ClassResponse)
        self.sample, self.control, self.response = sample, control, sample.recipe.response
        self.source, self.schema, self.classes = sample.source, sample.schema, self.response.classes
        self._refuse_unsuitable()
        with self.source.exclusive():
            visit = partial(_totals, len(self.classes))
            self.nobs, self._by_class, self._sums, self._gram = self.source.total(visit)
            if not self.nobs:
                raise DataError("no rows are left to fit: every weight or count is 0.")
            self.weight = float(self._by_class.sum())
            self.solution = self.fit_columns(np.ones(self.schema.width, bool), control.trace)

    def _refuse_unsuitable(self) -> None:
        classes, width = len(self.classes), self.schema.width
        if classes > 2 and self.sample.request.offsets:
            raise DataError(
                f"an offset needs a response of two classes, and this one has {classes:,}. "
                "Leave it out, or enter it as a predictor."
            )
        is_coded = self.response.variable.levels is not None
        if is_coded and classes > max(_MOST_RARE_CLASSES, self.source.rows / 2):
            raise DataError(
                f"the response has {classes:,} different values in {self.source.rows:,} rows, so "
                "it looks like a measurement or an ID. Use glm(), or group it with cut()."
            )
        size = (classes - 1) * width
        problem = limits.shortfall(6.0 * size**2)
        if problem or size > limits.COLUMNS:
            raise DataError(
                f"a model of {classes:,} classes and {width:,} columns "
                f"{problem or f'has more than {limits.COLUMNS:,} coefficients'}. "
                "Merge classes or use fewer terms."
            )

    @quietly
    def fit_columns(self, free: Bools, trace: bool = False) -> MultinomialSolution:
        """A fit with the coefficients of the other columns at zero."""
        products = self._gram.assemble(self.source.layout)
        constant = least_squares.solve(self.source, free, _prior, self._sums, products)
        if constant is None:
            raise _overflow()
        design = constant.factorization
        uses_codes = design.is_well_conditioned and bool(self.source.layout.groups)
        objective = Softmax(self.source, len(self.classes), design.full_root(), uses_codes)
        run = iterate(objective, self._start(objective.basis), self._rule(trace))
        if run is None:
            raise _overflow()
        return MultinomialSolution(objective, design, run)

    def _start(self, basis: Floats) -> Point:
        """As near as the columns come to the classes' overall shares."""
        logs = np.log(np.maximum(self._by_class, 1e-3 * self.weight / self.nobs))
        return Point(np.outer(logs[1:] - logs[0], self._sums @ basis).ravel())

    def _rule(self, trace: bool) -> Rule:
        maxit = self.control.maxit
        small = self.weight * max(self.control.epsilon / self.nobs, 1e-15)
        return Rule(maxit if maxit < DEFAULT_MAXIT else max(maxit, _MOST_STEPS), 0.0, small, trace)

    @property
    def df_residual(self) -> int:
        return self.nobs * (len(self.classes) - 1) - self.solution.rank

    @cached_property
    @quietly
    def _next_step(self) -> Step:
        run = self.solution.run
        return self.solution.objective.step(run.point, run.state) or run.step

    @cached_property
    @quietly
    def separation(self) -> ClassSeparation | None:
        objective, _, run = self.solution
        with self.source.exclusive():
            return find_class_separation(
                objective, run.point.coefficients, self._next_step, self.weight
            )

    @quietly
    def covariance_root(self) -> Floats:
        """Times its own transpose, the covariance, class by class. Rows are NaN where aliased."""
        objective, design, _ = self.solution
        others, rank = objective.classes - 1, objective.basis.shape[1]
        by_class = self._next_step.factorization.root.reshape(others, rank, objective.size)
        root = np.where(design.estimated[:, None], objective.basis @ by_class, np.nan)
        return root.reshape(others * self.schema.width, objective.size)


def _overflow() -> FitError:
    return FitError("the sums of this model overflow. Rescale its extremely large values.")
