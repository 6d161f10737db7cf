"""Gradient ascent and Newton's method, as objectives for the loop that `glm` uses."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.design.formula import FormulaLike
from pyglm.errors import ConvergenceWarning, FitError, short_traceback, warn
from pyglm.families import FamilyLike, binomial
from pyglm.inference.simulation import count_of
from pyglm.models.glm.irls.deviance import Deviance
from pyglm.models.glm.irls.exact_terms import NewtonTerms
from pyglm.optimize.loop import Point, Rule, State, Step, iterate
from pyglm.progress import progress
from pyglm.rformat import Frame, Series
from pyglm.teaching.arguments import positive
from pyglm.teaching.estimate import Estimate
from pyglm.teaching.log_likelihood import LogLikelihood, likelihood

_ROUNDING = 1e-9
_DIVERGED = 1e100
_TOLERANCE_WHEN_SEPARATED = 1e-3


class _Uphill(Rule):
    def accepts(self, point: Point, before: float, after: float) -> bool:
        return after <= before + _ROUNDING * (abs(before) + 1e-2)


class _Anywhere(Rule):
    def accepts(self, point: Point, before: float, after: float) -> bool:
        return math.isfinite(after)


class _Newton:
    """Newton steps, with a record of the path. Subclasses change only the direction."""

    name = "Newton's method"
    rule: type[Rule] = _Uphill
    advice = "Raise maxit, or give another start."

    def __init__(self, ll: LogLikelihood, start: Any) -> None:
        self.ll, self.free = ll, ll._maximum.estimated
        self.start = _start(ll, start)
        terms = NewtonTerms(ll._family, ll._terms.centre)
        self._deviance = Deviance(
            ll._source, terms, self.free, self.start, ll._maximum.factorization
        )
        self.visited: list[Floats] = []
        self.bar: Any = None

    def evaluate(self, point: Point, derivatives: bool) -> State:
        return self._deviance.evaluate(point, derivatives)

    def step(self, point: Point, state: State) -> Step | None:
        step = self._deviance.step(point, state)
        if step is None or step.factorization.rank < self.free.sum():
            return None
        assert state.score is not None
        self.visited.append(point.coefficients)
        self.bar.update()
        score = state.score * self.free / self.ll.dispersion
        return step._replace(increment=self._increment(point.coefficients, score, step))

    def _increment(self, coefficients: Floats, score: Floats, newton: Step) -> Floats:
        return newton.increment


class _FixedGradient(_Newton):
    name = "Gradient ascent"
    rule = _Anywhere
    advice = "A fixed step that is too long overshoots, and a short one crawls: leave out step=."

    def __init__(self, ll: LogLikelihood, start: Any, length: float) -> None:
        super().__init__(ll, start)
        self._length, self._has_left = length, False

    def evaluate(self, point: Point, derivatives: bool) -> State:
        """A fixed step is never halved, so one that leaves the valid means ends the climb."""
        state = State(math.inf) if self._has_left else super().evaluate(point, derivatives)
        self._has_left = not state.deviance < _DIVERGED
        return State(math.inf) if self._has_left else state

    def _increment(self, coefficients: Floats, score: Floats, newton: Step) -> Floats:
        return self._length * score


class _Gradient(_Newton):
    """The gradient for centred and scaled columns, with Barzilai and Borwein's step length."""

    name = "Gradient ascent"
    advice = "Raise maxit, or for strongly correlated columns use newton()."

    def __init__(self, ll: LogLikelihood, start: Any) -> None:
        super().__init__(ll, start)
        moments = ll.information(self.start).to_numpy()
        unscale, squares = np.eye(len(moments)), moments.diagonal().copy()
        if ll._maximum.sample.formula.has_intercept:
            unscale[0, 1:] = -moments[0, 1:] / moments[0, 0]
            squares[1:] += unscale[0, 1:] * moments[0, 1:]
        squares = np.maximum(squares, 1e-15 * moments.diagonal())
        self._unscale = unscale * np.where(self.free, squares**-0.5, 0.0)
        self._last: tuple[Floats, Floats] | None = None

    def _increment(self, coefficients: Floats, score: Floats, newton: Step) -> Floats:
        length = 1.0
        if self._last:
            moved, fall = coefficients - self._last[0], self._last[1] - score
            curvature = np.square(fall @ self._unscale).sum()
            if moved @ fall > 0 and curvature > 0:
                length = float(moved @ fall / curvature)
        self._last = coefficients, score
        return length * self._unscale @ (score @ self._unscale)


def _start(ll: LogLikelihood, given: Any) -> Floats:
    start: Floats = np.zeros(len(ll.names))
    if given is not None:
        start = ll._read(given, "start") * ll._maximum.estimated
    elif ll._maximum.sample.formula.has_intercept and ll._family.link.means != (0.0, 1.0):
        start[0] = ll._terms.centre
    if not math.isfinite(ll(start)):
        raise FitError(
            f"the start gives some row a mean that the {ll._family.name} family cannot have. "
            "Give start= with other values."
        )
    return start


class Ascent(Estimate):
    """The result of an ascent: `coefficients`, `log_lik`, `converged`, `iter` and `path`.

    >>> newton("low ~ age", birthwt)
    Newton's method: converged in 5 steps
    (Intercept)          age
     0.38458192  -0.05115294
    Log likelihood: -115.956
    """

    _steps: Floats

    def __init__(self, method: _Newton, maxit: int, tolerance: float) -> None:
        ll, most = method.ll, count_of("maxit", maxit)
        is_separated = ll._maximum.separation is not None
        tolerance = positive("tolerance", tolerance)
        if is_separated:
            tolerance = max(tolerance, _TOLERANCE_WHEN_SEPARATED)
        rule = method.rule(most, decrement=tolerance**2 * ll.dispersion)
        with progress(most, "steps") as method.bar, ll._source.exclusive():
            run = iterate(method, Point(method.start), rule)
        self.iter = run.iterations if run else 0
        self.converged = bool(run and run.converged and not is_separated)
        end = run.point.coefficients if run else method.start
        self._steps = np.array([*method.visited[: self.iter], end])
        outcome = f"{'converged' if self.converged else 'did not converge'} in {self.iter:,} steps"
        super().__init__(ll, end, f"{method.name}: {outcome}")
        if not self.converged and not is_separated:
            on_boundary = ll._maximum.on_boundary
            advice = "The maximum is on a boundary, which glm() reaches." * on_boundary
            warn(f"{method.name} {outcome}. {advice or method.advice}", ConvergenceWarning)

    @property
    def coefficients(self) -> Series:
        """The end of the path, NaN where aliased."""
        return super().coefficients.where(self._maximum.estimated)

    @property
    def path(self) -> Frame:
        """The coefficients and `log_lik` at the start, in row 0, and after each step."""
        values = np.column_stack([self._steps, self.likelihood._at_each(self._steps.T)])
        index = pd.RangeIndex(len(values), name="step")
        return Frame(values, index, [*self.likelihood.names, "log_lik"])


@short_traceback
@quietly
def gradient_ascent(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = binomial,
    *,
    step: float | None = None,
    start: Any = None,
    maxit: int = 10_000,
    tolerance: float = 1e-8,
    dispersion: float | None = None,
    **options: Any,
) -> Ascent:
    """Follow the gradient until the maximum is within `tolerance` standard errors.

    By default the columns are centred and scaled inside, and each step's length is chosen so that
    the likelihood rises. With `step`, every move is `step` times the score, for better or worse.

    >>> gradient_ascent("low ~ age", birthwt).converged
    True
    """
    ll = likelihood(formula, data, family, dispersion=dispersion, **options)
    if step is None:
        return Ascent(_Gradient(ll, start), maxit, tolerance)
    return Ascent(_FixedGradient(ll, start, positive("step", step)), maxit, tolerance)


@short_traceback
@quietly
def newton(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = binomial,
    *,
    start: Any = None,
    maxit: int = 100,
    tolerance: float = 1e-8,
    dispersion: float | None = None,
    **options: Any,
) -> Ascent:
    """Step by the inverse information times the score, halving a step that goes downhill.

    >>> round(newton("low ~ age", birthwt).log_lik, 2)
    -115.96
    """
    ll = likelihood(formula, data, family, dispersion=dispersion, **options)
    return Ascent(_Newton(ll, start), maxit, tolerance)
