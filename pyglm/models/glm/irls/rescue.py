"""A safe way to the maximum where R's iteration fails: Newton's method with a line search.

Where the link bounds the linear predictor, a barrier keeps it inside and is then lowered, so a
maximum on the boundary is reached too.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent, Source
from pyglm.families import Family
from pyglm.models.glm.irls.deviance import Deviance, RowTerms, constant_predictor
from pyglm.models.glm.irls.exact_terms import ClampedTerms, ExactTerms, InwardTerms, NewtonTerms
from pyglm.models.glm.irls.solution import RowValues, Solution, is_clamped
from pyglm.models.glm.irls.totals import Totals
from pyglm.optimize.least_squares import equally_weighted, regress
from pyglm.optimize.loop import Point, Rule, Run, iterate

_MOST_STEPS = 200
_PRECISION = 1e-13
"""The relative error of the final deviance."""
_LEAST_PRECISION = 1e-9
"""What suffices when rounding error at the boundary allows no more."""
_BARRIER_FACTOR = 0.03


def central_predictor(family: Family, totals: Totals) -> float:
    """The linear predictor of the mean response, or of something like it that is valid."""
    low, high = family.means
    mean = totals.mean
    if not low < mean < high or (mean == 0 and not family.is_linear):
        mean = 0.5 if high == 1 else abs(mean) or 1.0
    return float(family.link.apply(np.array([mean]))[0])


def clearance(family: Family, predictors: Extent | None) -> float:
    """How near the linear predictor comes to the boundary of its range."""
    assert predictors is not None
    low, high = family.predictors
    return min(predictors.low - low, high - predictors.high)


def _relative_moves(family: Family, run: tuple[Floats, Floats], block: Block) -> Extent:
    coefficients, increment = run
    eta = block.predictor(coefficients)
    if family.unreachable_edges:
        # A probit's or a cloglog's tail is crossed in short steps.
        scale = 0.02 * (1 + np.abs(eta))
    else:
        scale = np.ones(1) if family.link.name == "log" else eta
    moves = block.times(increment) / scale
    return Extent(np.abs(moves[block.prior_weights() > 0]))


def _unsaturated(rows: RowValues, block: Block) -> tuple[Floats, Floats]:
    weights, zeros = equally_weighted(block)
    return weights * ~rows.family.is_saturated(block.y, rows.predictors(block)), zeros


def is_moving(source: Source, family: Family, run: Run) -> bool:
    """Whether the deviance has settled only because some row is crossing a plateau."""
    last = (run.point.coefficients, run.step.increment)
    return not source.total(partial(_relative_moves, family, last)).high < 0.1


@dataclass(frozen=True, eq=False)
class Rescue:
    source: Source
    family: Family
    centre: float
    """A valid linear predictor of typical size."""
    floor: float
    """A deviance small enough to count as a perfect fit."""
    spread: float
    """The deviance at `centre`."""
    free: Bools
    fixed: Floats

    @cached_property
    def _reach(self) -> float:
        return clearance(self.family, Extent(np.array([self.centre])))

    @cached_property
    def _entry(self) -> Run | None:
        """Valid coefficients near the centre, found with equal weights that show true aliasing."""
        reach = self._reach
        terms = InwardTerms(self.family, self.centre, float(math.isfinite(reach)), reach)
        point = Point(self.fixed, partial(constant_predictor, self.centre))
        objective = Deviance(self.source, terms, self.free, self.fixed)
        return iterate(objective, point, Rule(_MOST_STEPS, math.inf))

    def _objective(self, terms: RowTerms) -> Deviance:
        assert self._entry is not None
        aliasing = self._entry.step.factorization
        return Deviance(self.source, terms, aliasing.estimated, self.fixed, aliasing)

    def from_centre(self) -> Solution | None:
        """The maximum, or None if no valid coefficients are found."""
        if self._entry is None:
            return None
        coefficients, extent = self._entry.point.coefficients.copy(), self._entry.state.predictors
        assert extent is not None
        family = self.family
        # Newton's method comes down an exponential by one unit a step, so start below it.
        is_steep_above = (
            family.link.name in ("log", "cloglog") and family.variance.is_gentle_at_zero
        )
        if is_steep_above and self.source.layout.has_intercept and self.free[0]:
            coefficients[0] -= max(extent.high - self.centre - 2, 0.0)
        return self.from_coefficients(coefficients)

    def from_coefficients(self, coefficients: Floats, forced: int = 0) -> Solution | None:
        """The first `forced` steps are taken however little they gain."""
        if self._entry is None:
            return None
        family = self.family
        aliasing = self._entry.step.factorization
        if aliasing.null_space is not None:
            aliased = self.free & ~aliasing.estimated
            coefficients = coefficients - aliasing.null_space @ coefficients[aliased]
        newton = self._objective(NewtonTerms(family, self.centre))
        run = iterate(newton, Point(coefficients), Rule(forced, decrement=0.0)) if forced else None
        run, on_boundary = self._descend(run.point if run else Point(coefficients))
        if run is None:
            return None
        drifts = family.has_plateau and not on_boundary and is_moving(self.source, family, run)
        run = run._replace(converged=run.converged and not drifts)
        return self._with_covariance(Solution(family, run, on_boundary, drifts))

    def _with_covariance(self, solution: Solution) -> Solution:
        """Adds the covariance, from the expected information as in R."""
        run = solution.run
        is_exact = not is_clamped(self.family, run.state) or self._needs_no_clamps(solution)
        terms = ExactTerms if is_exact else ClampedTerms
        objective = self._objective(terms(self.family, self.centre))
        state = objective.evaluate(run.point, True)
        step = objective.step(run.point, state)
        run = run._replace(state=state, step=step or run.step, solved_at=run.point)
        return solution._replace(run=run._replace(solved_state=state), is_exact=is_exact)

    def _needs_no_clamps(self, solution: Solution) -> bool:
        """Under separation, only the clamps keep the information on some columns above 0."""
        step = regress(self.source, solution.estimated, partial(_unsaturated, solution.rows))
        return step is not None and step.factorization.rank == solution.rank

    def _descend(self, point: Point) -> tuple[Run | None, bool]:
        """Lowers the barrier in stages. Gives the last run, and whether it is on the boundary."""
        size = self.spread + self.floor
        height = 0.1 * size / self.source.rows if math.isfinite(self._reach) else 0.0
        # Under separation a Cauchy tail gives each digit only for ten times the coefficients.
        precision = _LEAST_PRECISION if self.family.link.name == "cauchit" else _PRECISION
        best, steps, gap, on_boundary = None, 0, math.inf, False
        while True:
            is_last = height <= precision * size
            terms = NewtonTerms(self.family, self.centre, height, self._reach)
            rule = Rule(_MOST_STEPS, decrement=precision * size if is_last else height)
            run = iterate(self._objective(terms), point, rule)
            is_good_enough = best and best.converged and 0 < height < _LEAST_PRECISION * size
            if run is None or (is_good_enough and not run.converged):
                return best and best._replace(converged=bool(is_good_enough)), on_boundary
            steps, point = steps + run.iterations, run.point
            best = run._replace(iterations=steps)
            before, gap = gap, clearance(self.family, run.state.predictors)
            on_boundary = gap < (1e-3 if gap < 0.7 * before else 1e-9) * self._reach
            reached = run.state.deviance + self.floor
            if is_last and (size <= 100 * reached or not run.converged):
                return best, on_boundary
            size, height = reached, height * _BARRIER_FACTOR
