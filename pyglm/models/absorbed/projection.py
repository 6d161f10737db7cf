"""Weighted least squares on the absorbed factors alone, in memory for rows plus levels.

The factor with the most levels is eliminated exactly. Conjugate gradients solve for the others,
on the sparse tables of weights between factors.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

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

    squares: float
    """Its weighted sum of squares."""
    tolerance: float
    forcing: float = 0.0


class Projected(NamedTuple):
    """Taking the effects out of some variables lowers their products by both of these matrices."""

    effects: Floats
    """A row for each variable."""
    explained: Floats
    """The weighted product of each variable's effects with each variable."""
    remainders: Floats
    """That of what is left of each with each one's effects. It is zero if the effects are exact."""


class Projection:
    """The normal equations of the effects under one set of weights, which are 1 by default."""

    def __init__(self, dummies: Dummies, weights: Floats | None = None) -> None:
        self._dummies, self.weights = dummies, weights
        self._reduced: Reduced | None = None

    @property
    def every_weight(self) -> Floats:
        return np.broadcast_to(1.0, self._dummies.rows) if self.weights is None else self.weights

    def reduce(self) -> Reduced | None:
        """Forms the equations, if there are any, the first time that it is called."""
        if self._dummies.factors and not self._reduced:
            self._reduced = Reduced(self._dummies, self.every_weight)
        return self._reduced

    def solve(self, sums: Floats, targets: Sequence[Target]) -> Projected:
        """`sums` has a row for each target: its weighted sum in each level.

        Each is solved on its own, so that nothing depends on the number of threads.
        """
        effects, left = np.zeros(sums.shape), list[Floats]()
        if not (targets and (reduced := self.reduce())):
            return Projected(effects, *np.zeros((2, len(sums), len(sums))))
        # A response comes last. It starts from nothing, and so is best begun first.
        problems = list(zip(targets, sums, effects, strict=True))[::-1]
        for batch in (problems[:_SCOUTS], problems[_SCOUTS:]):
            left += self._dummies.each(partial(_solve, reduced, reduced.is_written_out), batch)
        return Projected(
            effects, effects @ sums.T, np.array(left[::-1]) @ effects[:, reduced.rest].T
        )


def _solve(
    reduced: Reduced, is_written_out: bool, problem: tuple[Target, Floats, Floats]
) -> Floats:
    """Fills in the effects, and gives the residuals' sums in the levels of the other factors."""
    (squares, tolerance, forcing), sums, effects = problem
    means = np.multiply(sums[reduced.first], reduced.inverse, out=effects[reduced.first])
    residual: Floats = sums[reduced.rest] - reduced.from_first(means)
    if len(residual):
        explained = float(means @ sums[reduced.first])

        def is_enough(size: float, further: float, is_falling: bool) -> bool:
            done, floor = explained + further, _ROUNDING if is_falling else _STAGNATION
            shares = tolerance**2 * (squares - done), forcing**2 * done
            return size <= max(*shares, floor * squares)

        effects[reduced.rest] = rest = _iterated(reduced, is_written_out, residual, is_enough)
        means -= reduced.to_first(rest)
    return residual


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
