"""Firth's method: the likelihood penalized by the Jeffreys prior, whose maximum is finite."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly
from pyglm.errors import FitError
from pyglm.families import Family
from pyglm.interface.model import Refit
from pyglm.linalg import CrossProducts, Factorization, cholesky
from pyglm.models.glm.irls.deviance import Deviance, RowTerms
from pyglm.models.glm.irls.solution import RowValues, Solution, is_clamped
from pyglm.models.glm.model import GLM, GLMRefit
from pyglm.optimize import least_squares
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Point, Rule, State, Step, iterate

_MOST_STEPS = 500
_MOST_QUASI_NEWTON_STEPS = 20
_LARGE = 1e6
"""Rows times columns squared. Smaller refits are quick anyway, and may have several peaks."""


def _augmented(terms: RowTerms, point: Point, root: Floats, block: Block) -> tuple[Floats, Floats]:
    """The penalty acts as if each row had a further half success and half failure per leverage."""
    eta = block.predictor(point.coefficients)
    mu = terms.family.link.inverse(eta)
    weights, scores = terms.derivatives(block, eta, mu)
    leverages = weights * block.squared_norms(root)
    scores += 0.5 * leverages * terms.family.link.relative_curvature(eta, mu)
    if terms.family.is_binomial:
        weights = weights + leverages * terms.family.variance(mu)
    return weights, scores


class PenalizedDeviance:
    """The penalty is that of the whole model, even while some coefficients are held fixed."""

    def __init__(self, whole: Deviance, free: Bools) -> None:
        self._whole, self._free = whole, free & whole.free

    def evaluate(self, point: Point, derivatives: bool) -> State:
        state = self._whole.evaluate(point, True)
        step = self._whole.step(point, state) if math.isfinite(state.deviance) else None
        if step is None or step.factorization.rank < self._whole.free.sum():
            return State(math.inf)
        penalized = state.deviance - step.factorization.log_determinant()
        if is_clamped(family := self._whole.terms.family, state):
            rows = RowValues(family, point.coefficients, point, is_clamped=True)
            penalized += rows.hidden_deviance(self._whole.source)
        return state._replace(deviance=penalized, information=step.factorization)

    def working(self, point: Point, information: Factorization) -> least_squares.Working:
        return partial(_augmented, self._whole.terms, point, information.row_root())

    def step(self, point: Point, state: State) -> Step | None:
        working = self.working(point, state.information)
        return least_squares.regress(self._whole.source, self._free, working)


def _score(working: least_squares.Working, block: Block) -> Floats:
    return block.sums(working(block)[1])


class _QuasiNewton(PenalizedDeviance):
    """For a refit near the estimate: BFGS updates of the estimate's curvature replace new ones."""

    def __init__(self, whole: Deviance, curvature: Factorization) -> None:
        super().__init__(whole, curvature.estimated)
        self._curvature = curvature
        self._last: tuple[Floats, Floats] | None = None
        self._secants: list[tuple[Floats, Floats]] = []
        """Each step taken, with the fall in the score across it."""

    def step(self, point: Point, state: State) -> Step | None:
        score = self._whole.source.total(partial(_score, self.working(point, state.information)))
        if self._last:
            move, fall = point.coefficients - self._last[0], self._last[1] - score
            if move @ fall > 0:
                self._secants.append((move, fall))
        self._last = point.coefficients, score
        increment = self._solve(score, len(self._secants))
        decrement = float(increment @ score)
        return Step(increment, decrement, self._curvature) if math.isfinite(decrement) else None

    def _solve(self, right: Floats, updates: int) -> Floats:
        """The inverse curvature, after this many updates, times `right`."""
        if not updates:
            return self._curvature.solve(right)
        move, fall = self._secants[updates - 1]
        along = (move @ right) / (move @ fall)
        solved = self._solve(right - along * fall, updates - 1)
        return solved + (along - (fall @ solved) / (move @ fall)) * move


class FirthModel(GLM):
    """Its `refit` has the penalized deviance, and its `deviance` the ordinary one."""

    may_start_anywhere = False
    is_plain_irls = False

    def __init__(
        self, sample: Sample, family: Family, control: Control, start: Floats | None = None
    ) -> None:
        super().__init__(sample, family, control, start)
        self.deviance = self.likelihood.deviance_at(self.solution.run.point)

    @quietly
    def _estimate(self, start: Point | None) -> Solution:
        if (self.family.name, self.family.link.name) not in (
            ("binomial", "logit"),
            ("poisson", "log"),
        ):
            raise FitError(
                f'method="firth" needs binomial with the logit link or poisson with the log link, '
                f"not {self.family.r_call}."
            )
        # One ordinary step from R's start gives moderate coefficients and finds aliased columns.
        first = self.likelihood.start()
        objective = self.likelihood.objective(np.ones(self.schema.width, bool), first.coefficients)
        run = iterate(objective, first, Rule(1))
        if run is None:
            raise FitError("the design has values too large to fit. Rescale its columns.")
        self._estimable = run.step.factorization
        point = self._better(run.point, start) if start else run.point
        solution = self._maximize(self._estimable.estimated, point, self.control.trace)
        factorization = solution.factorization._replace(null_space=self._estimable.null_space)
        step = solution.run.step._replace(factorization=factorization)
        return solution._replace(run=solution.run._replace(step=step))

    def _better(self, own: Point, given: Point) -> Point:
        """Far from the estimate the penalty is all rounding error, so a bad start is set aside."""
        given = Point(given.coefficients * self._estimable.estimated)
        whole = self.likelihood.objective(self._estimable.estimated, own.coefficients)
        objective = PenalizedDeviance(whole, whole.free)
        return min(own, given, key=lambda point: objective.evaluate(point, True).deviance)

    @quietly
    def fit_columns(self, free: Bools, start: Point | None = None) -> Solution:
        if nearby := self._refit_nearby(free & self._estimable.estimated, start):
            return nearby
        if start is None:
            first = self.likelihood.start()
            run = iterate(self.likelihood.objective(free, first.coefficients), first, Rule(1))
            start = run.point if run else first
        return self._maximize(free, Point(start.coefficients), False)

    @cached_property
    def _curvature(self) -> CrossProducts:
        """The approximate Hessian that the steps use, at the estimate."""
        run, terms = self.solution.run, RowTerms(self.likelihood.family)
        working = partial(_augmented, terms, run.point, run.state.information.row_root())
        gram = self.source.total(partial(least_squares.normal_equations, working))[1]
        return gram.assemble(self.source.layout)

    def _refit_nearby(self, free: Bools, start: Point | None) -> Solution | None:
        """A quick refit of a large model. None where the estimate's curvature is a poor guide."""
        if self.source.rows * len(free) ** 2 < _LARGE or self.control.stops_early:
            return None
        curvature = cholesky(self._curvature.select(free), least_squares.MOST_INFLATION)
        if curvature is None:
            return None
        if start is None:  # The maximum of the quadratic approximation at the estimate.
            estimate = self.solution.coefficients
            shift = curvature.solve(self._curvature.times(estimate * ~free))
            start = Point(estimate * free + shift)
        whole = self.likelihood.objective(self._estimable.estimated, start.coefficients)
        # A refit is wanted for its deviance, whose error is far below the last decrement.
        rule = Rule(_MOST_QUASI_NEWTON_STEPS, decrement=1e3 * self.control.epsilon)
        with self.source.exclusive():
            run = iterate(_QuasiNewton(whole, curvature), Point(start.coefficients), rule)
        return Solution(self.likelihood.family, run) if run and run.converged else None

    def _maximize(self, free: Bools, start: Point, trace: bool) -> Solution:
        whole = self.likelihood.objective(self._estimable.estimated, start.coefficients)
        most = self.control.maxit if self.control.stops_early else _MOST_STEPS
        rule = Rule(most, decrement=1e-2 * self.control.epsilon, trace=trace)
        with self.source.exclusive():
            run = iterate(PenalizedDeviance(whole, free), start, rule)
        if run is None:
            raise FitError("Firth's method cannot start from these coefficients. Leave out start=.")
        return Solution(self.likelihood.family, run)

    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        return GLMRefit.of(self.source, free, self.fit_columns(free, Point(start)))

    def interval_ends(self, position: int, level: float) -> Sequence[float]:
        """logistf solves for both."""
        return math.nan, math.nan

    def scores(self) -> NoReturn:
        raise FitError("robust errors are not defined for a Firth fit. Use its profile intervals.")

    def with_dispersion(self, dispersion: float) -> NoReturn:
        raise FitError("a Firth fit has a dispersion of 1. Leave out dispersion=.")

    @property
    def notes(self) -> list[str]:
        return ["Fitted by Firth's penalized likelihood.", *super().notes]

    @cached_property
    def divergence(self) -> None:
        return None
