"""Firth's method: the likelihood penalized by the Jeffreys prior, whose maximum is finite."""

import math
from functools import cached_property, partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.errors import FitError
from pyglm.fitting import least_squares
from pyglm.fitting.control import DEFAULT_MAXIT
from pyglm.fitting.deviance import Deviance, RowTerms
from pyglm.fitting.loop import Point, Rule, State, Step, iterate
from pyglm.fitting.model import Model
from pyglm.fitting.solution import RowValues, Solution, is_clamped
from pyglm.sources.block import Block
from pyglm.sources.source import quietly

_MOST_STEPS = 500


def _augmented(terms: RowTerms, point: Point, root: Floats, block: Block) -> tuple[Floats, Floats]:
    """The penalty acts as if each row had a further half success and half failure per leverage."""
    eta = block.predictor(point.coefficients)
    mu = terms.family.link.inverse(eta)
    weights, scores = terms.derivatives(block, eta, mu)
    leverages = weights * block.squared_norms(root)
    scores += 0.5 * leverages * terms.family.link.bend(eta, mu)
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

    def step(self, point: Point, state: State) -> Step | None:
        working = partial(_augmented, self._whole.terms, point, state.information.row_root())
        return least_squares.regress(self._whole.source, self._free, working)


class FirthModel(Model):
    is_penalized = True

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
        solution = self._climb(self._estimable.estimated, point, self.control.trace)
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
        if start is None:
            first = self.likelihood.start()
            run = iterate(self.likelihood.objective(free, first.coefficients), first, Rule(1))
            start = run.point if run else first
        return self._climb(free, Point(start.coefficients), False)

    def _climb(self, free: Bools, start: Point, trace: bool) -> Solution:
        whole = self.likelihood.objective(self._estimable.estimated, start.coefficients)
        most = self.control.maxit if self.control.maxit < DEFAULT_MAXIT else _MOST_STEPS
        rule = Rule(most, decrement=1e-2 * self.control.epsilon, trace=trace)
        with self.source.exclusive():
            run = iterate(PenalizedDeviance(whole, free), start, rule)
        if run is None:
            raise FitError("Firth's method cannot start from these coefficients. Leave out start=.")
        return Solution(self.likelihood.family, run)

    @cached_property
    def deviance(self) -> float:
        return self.likelihood.deviance_at(self.solution.run.point)

    @cached_property
    def divergence(self) -> None:
        return None
