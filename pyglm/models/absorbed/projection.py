"""Weighted least squares on the absorbed factors alone, in memory for rows plus levels.

The factor with the most levels is eliminated exactly. Conjugate gradients solve for the others,
on the sparse tables of weights between factors.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.models.absorbed.dummies import Dummies
from pyglm.models.absorbed.reduced import Reduced

_MOST_ITERATIONS = 10_000
_PATIENCE = 12
"""A solve that needs more iterations than this is worth a better preconditioner."""
_SCOUTS = 4
"""So many solves find out whether they are. The others then start with it."""
_ROUNDING = 1e-26
"""The share of a sum of squares that is only rounding error."""
_STAGNATION = 1e-15
"""Below this share, an iteration that is getting worse has met rounding error and would drift."""


class Target(NamedTuple):
    """A variable to fit the effects to.

    What they could still explain in the end is at most about `tolerance` of what they leave, or
    `forcing` of what they have explained.
    """

    values: Floats
    tolerance: float
    forcing: float = 0.0
    is_weighted: bool = False
    """Whether `values` are already times the weights, as scores are."""
    negligible: float = 0.0
    """A sum of squares that is only rounding error."""


class Projected(NamedTuple):
    effects: Floats
    explained: float
    """The weighted sum of squares that they account for."""
    remainder: Floats
    """The weighted sum of the residuals in each level, which is zero if the effects are exact."""


class Projection:
    """The normal equations of the effects under one set of weights."""

    def __init__(self, dummies: Dummies, weights: Floats) -> None:
        self._dummies, self.weights = dummies, weights
        self._reduced: Reduced | None = None

    def _reduce(self) -> Reduced:
        self._reduced = self._reduced or Reduced(self._dummies, self.weights)
        return self._reduced

    def _sums(self, target: Target) -> tuple[Floats, float]:
        """Weighted, by level, and then that of the squares."""
        if target.is_weighted:
            weighted, values = target.values, np.maximum(self.weights, np.finfo(float).tiny)
            np.divide(weighted, values, out=values)
        else:
            weighted, values = target.values * self.weights, target.values
        if not math.isfinite(squares := float(weighted.dot(values))):
            raise FitError("a variable has values too large to fit. Rescale it.")
        if squares < target.negligible:
            return np.zeros(self._dummies.size), squares
        return self._dummies.sums(weighted), squares

    def solve(self, targets: Sequence[Target]) -> list[Projected]:
        """Each is solved on its own, so that nothing depends on the number of threads."""
        each = self._dummies.each
        jobs: list[Callable[[], Any]] = [partial(self._sums, target) for target in targets]
        if not self._dummies.factors:
            return [Projected(sums, 0.0, sums) for sums, _ in each(operator.call, jobs)]
        # Forming the equations is one long job, so other threads take the sums meanwhile.
        reduced, *sums = each(operator.call, [self._reduce, *jobs])
        problems, solved = list(zip(targets, sums, strict=True)), []
        for batch in (problems[:_SCOUTS], problems[_SCOUTS:]):
            solved += each(partial(_solved, reduced, reduced.is_written_out), batch)
        return solved


def _solved(
    reduced: Reduced, is_written_out: bool, problem: tuple[Target, tuple[Floats, float]]
) -> Projected:
    target, (sums, squares) = problem
    effects, remainder = np.zeros(len(sums)), np.zeros(len(sums))
    means = sums[reduced.first] * reduced.inverse
    if len(reduced.rest):
        explained = float(means @ sums[reduced.first])
        residual = sums[reduced.rest] - reduced.from_first(means)

        def is_enough(size: float, further: float, is_falling: bool) -> bool:
            done, floor = explained + further, _ROUNDING if is_falling else _STAGNATION
            shares = target.tolerance**2 * (squares - done), target.forcing**2 * done
            return size <= max(*shares, floor * squares)

        rest = _iterated(reduced, is_written_out, residual, is_enough)
        means -= reduced.to_first(rest)
        effects[reduced.rest], remainder[reduced.rest] = rest, residual
    effects[reduced.first] = means
    return Projected(effects, float(effects @ sums), remainder)


def _iterated(
    reduced: Reduced,
    is_written_out: bool,
    residual: Floats,
    is_enough: Callable[[float, float, bool], bool],
) -> Floats:
    """Conjugate gradients, which update `residual` in place.

    `is_enough` is given the sum of squares yet to be explained, that explained so far, and
    whether the former is still near its lowest.
    """
    explained, least, form = 0.0, math.inf, reduced.form(is_written_out=is_written_out)
    solution, direction, previous = np.zeros(len(residual)), np.zeros(len(residual)), math.inf
    for iteration in range(_MOST_ITERATIONS):
        if iteration == _PATIENCE and not is_written_out:
            reduced.write_out()
            form, previous, least = reduced.form(is_written_out=True), math.inf, math.inf
        gradient = form.preconditioned(residual)
        size = float(gradient @ residual)
        if is_enough(size, explained, size < 30 * least):
            return solution
        direction = gradient + size / previous * direction
        product = form.times(direction)
        if not (curvature := float(direction @ product)) > 0:
            break
        solution += size / curvature * direction
        residual -= size / curvature * product
        explained += size * size / curvature
        previous, least = size, min(least, size)
    raise FitError(
        "the absorbed effects did not converge, so there is no fit. Their levels are too "
        "weakly linked, or the weights too uneven. Absorb fewer factors, or merge levels."
    )
