"""The one iteration: step, halve the step until it is acceptable, and test for convergence."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyglm.arrays import MOST_CANCELLATION, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent
from pyglm.linalg import Factorization
from pyglm.rformat import format_number

_SMALLEST_FRACTION = 2.0**-80
_SMALLEST_FRACTION_OF_BLEND = 2.0**-50
"""A blend that can move no more than this is pressed against a boundary that it cannot pass."""
_ROUNDING = 1e-13
_MANY_ROWS = 4_000
"""With more, it pays to notice that only the intercept is not zero, as where `lm` starts."""


class Point(NamedTuple):
    """Coefficients, or on the way from a start that no coefficients give, a blend with it."""

    coefficients: Floats
    guess: Callable[[Block], Floats] | None = None
    """Gives a linear predictor that need not lie in the model."""
    share: float = 1.0

    def predictors(self, block: Block, whole: Block) -> tuple[Floats, Floats | None]:
        """The linear predictor, and by how much it exceeds that of the coefficients."""
        if self.guess is None:
            if (
                block.rows > _MANY_ROWS
                and block.layout.has_intercept
                and not self.coefficients[1:].any()
            ):
                eta = np.full(block.rows, self.coefficients[0])
                return eta if block.offset is None else eta + block.offset, None
            return block.predictor(self.coefficients), None
        guess = self.guess(whole)
        if self.share == 1 and not np.count_nonzero(self.coefficients):
            return guess, guess - (0.0 if block.offset is None else block.offset)
        eta = block.predictor(self.coefficients)
        excess = guess - eta
        if self.share == 1:
            return guess, excess
        excess *= self.share
        return eta + excess, excess

    def moved(self, increment: Floats, fraction: float) -> "Point":
        """The point whose linear predictor is `fraction` of the way to the step's."""
        if self.guess is None or fraction == 1:
            return Point(self.coefficients + (increment if fraction == 1 else fraction * increment))
        share = self.share * (1 - fraction)
        reach = fraction / (fraction + (1 - self.share) * (1 - fraction))
        return Point(self.coefficients + reach * increment, self.guess, share)


class State(NamedTuple):
    deviance: float
    """What is minimized. Not finite where the point is invalid."""
    predictors: Extent | None = None
    score: Floats | None = None
    information: Any = None
    pearson: float | None = None
    """Pearson's statistic, where the pass could find it at little cost."""


class Step(NamedTuple):
    increment: Floats
    decrement: float
    """The fall in deviance that the quadratic approximation expects."""
    factorization: Factorization


class Objective(Protocol):
    def evaluate(self, point: Point, derivatives: bool) -> State: ...

    def step(self, point: Point, state: State) -> Step | None:
        """None where the weights have overflowed."""


class Rule(NamedTuple):
    most: int
    epsilon: float = 0.0
    """R's test: stop on a relative change in deviance below this."""
    decrement: float | None = None
    """In its place: insist that each step descends, and stop when one expects less than this."""
    trace: bool = False
    negligible: float = -1.0
    """A last step whose squared length is no more than this is not worth a pass to take."""

    def stops(self, before: float, after: float, step: Step) -> bool:
        if self.decrement is None:
            return abs(after - before) < self.epsilon * (abs(after) + 0.1)
        return step.decrement <= self.decrement

    def is_stuck(self, before: float, after: float, fraction: float) -> bool:
        """Whether a line search that insists on descent has found only rounding error."""
        is_idle = fraction < 1e-9 and before - after <= _ROUNDING * abs(before)
        return is_idle and self.decrement is not None

    def accepts(self, point: Point, before: float, after: float) -> bool:
        if self.decrement is None or point.guess is not None:
            return math.isfinite(after)
        return math.isfinite(after) and after <= before + _ROUNDING * abs(before) + self.decrement


class Run(NamedTuple):
    point: Point
    state: State
    step: Step
    solved_at: Point
    """Where the last step was computed. R's covariance uses the weights there."""
    solved_state: State
    iterations: int
    converged: bool
    was_halved: bool


def run_of_parabola(point: Point, state: State, step: Step, terms: float) -> Run | None:
    """One step, where the fall that it expects is exact and so spares a pass for the deviance.

    None where that would lose digits beside `terms`, the size of what was summed for the fall.
    """
    deviance = state.deviance - step.decrement
    is_exact = state.deviance + terms < MOST_CANCELLATION * deviance
    if not (is_exact and step.factorization.is_well_conditioned):
        return None
    return Run(
        point.moved(step.increment, 1.0), State(deviance), step, point, state, 1, True, False
    )


def iterate(
    objective: Objective, point: Point, rule: Rule, state: State | None = None
) -> Run | None:
    """None where no valid coefficients were reached. Give the point's `state` if it is known."""
    state = state or objective.evaluate(point, True)
    run, was_halved = None, False
    for iteration in range(1, rule.most + 1):
        if state.score is None:
            state = objective.evaluate(point, True)
        step = objective.step(point, state) if math.isfinite(state.deviance) else None
        if step is None:
            break
        is_last = rule.decrement is not None and step.decrement <= rule.decrement
        if is_last and not rule.trace and step.increment.dot(step.increment) <= rule.negligible:
            return Run(point, state, step, point, state, iteration, True, was_halved)
        # The pass that confirms convergence needs only the deviance, which costs far less.
        looks_final = iteration == rule.most or (
            point.guess is None
            and rule.stops(state.deviance, state.deviance - step.decrement, step)
        )
        fraction = 1.0
        while True:
            trial = point.moved(step.increment, fraction)
            reached = objective.evaluate(trial, fraction == 1 and not looks_final)
            if rule.accepts(point, state.deviance, reached.deviance):
                break
            fraction, was_halved = fraction / 2, True
            if fraction < (_SMALLEST_FRACTION_OF_BLEND if point.guess else _SMALLEST_FRACTION):
                return run
        if rule.trace:
            print(f"Deviance = {format_number(reached.deviance)} Iterations - {iteration}")
        if trial.guess is None:
            converged = rule.stops(state.deviance, reached.deviance, step)
            converged &= rule.decrement is None or point.guess is None
            run = Run(trial, reached, step, point, state, iteration, converged, was_halved)
            if converged or rule.is_stuck(state.deviance, reached.deviance, fraction):
                break
        point, state = trial, reached
    return run
