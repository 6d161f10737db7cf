"""Maximum likelihood: R's iterates where they reach the maximum, and a rescue where they do not."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.source import Source, quietly
from pyglm.errors import FitError
from pyglm.families import Family
from pyglm.models.glm.irls.deviance import (
    Deviance,
    RowTerms,
    Start,
    constant_predictor,
)
from pyglm.models.glm.irls.exact_terms import ExactTerms
from pyglm.models.glm.irls.rescue import Rescue, central_predictor, clearance, is_moving
from pyglm.models.glm.irls.rough import is_worth_roughing, run_roughly_at_first
from pyglm.models.glm.irls.separation import is_plainly_finite, search_for_separation
from pyglm.models.glm.irls.solution import Solution, is_clamped
from pyglm.models.glm.irls.totals import Totals
from pyglm.optimize.control import Control
from pyglm.optimize.least_squares import equally_weighted, regress
from pyglm.optimize.loop import Point, Rule, Run, iterate

_MOST_PUSHES, _STEPS_IN_PUSH = 8, 20


@dataclass(frozen=True, eq=False)
class Likelihood:
    source: Source
    family: Family
    totals: Totals
    control: Control

    def start(self) -> Point:
        return Point(np.zeros(self.source.layout.width), Start(self.family, is_refit=True))

    def objective(self, free: Bools, coefficients: Floats | None) -> Deviance:
        family = self.family
        # Under constant weights, the last pass has all that the dispersion needs.
        is_easy = family.has_constant_weights and not (
            family.is_linear or family.has_unit_dispersion
        )
        terms = RowTerms(family, finds_pearson=is_easy and bool(free.all()))
        return Deviance(self.source, terms, free, coefficients)

    def deviance_at(self, point: Point) -> float:
        """The true deviance, even where R's clamps would hide some. Infinite where invalid."""
        nothing = np.zeros(len(point.coefficients), bool)
        state = self.objective(nothing, point.coefficients).evaluate(point, False)
        if math.isfinite(state.deviance) and not is_clamped(self.family, state):
            return state.deviance
        exact = Deviance(self.source, self.exact_terms(), nothing, point.coefficients)
        return exact.evaluate(point, False).deviance

    def exact_terms(self) -> ExactTerms:
        return ExactTerms(self.family, self._centre)

    @cached_property
    def _centre(self) -> float:
        return central_predictor(self.family, self.totals)

    @cached_property
    def _spread(self) -> float:
        """The deviance when every row has the central linear predictor."""
        guess = partial(constant_predictor, self._centre)
        return self.deviance_at(self.start()._replace(guess=guess))

    @cached_property
    def _negligible(self) -> float:
        """A deviance that counts as a perfect fit, in the units of this response."""
        mean = self.family.link.inverse(np.array([self._centre]))
        unit = float((self.totals.weight * mean * mean / self.family.variance(mean))[0])
        rounding = 1e-20 if self.family.variance.name in ("constant", "mu^3") else 1e-9
        return 1e-3 * self._spread + 1e3 * rounding * unit + 1e-300

    @quietly
    def maximize(self, free: Bools, start: Point | None = None, trace: bool = False) -> Solution:
        """Over the `free` coefficients. The others stay as they are in `start`, or at zero."""
        start = start or self.start()
        objective = self.objective(free, start.coefficients)
        with self.source.exclusive():
            rule = Rule(self.control.maxit, self.control.epsilon, None, trace)
            run = self._roughly_at_first(free, start, rule) or iterate(objective, start, rule)
            if run and self.family.is_linear and run.iterations == 1 and run.converged:
                run = self._refined(objective, run)
            if run and not run.converged and self.control.stops_early:
                return Solution(self.family, run)
            if run and (hidden := Solution(self.family, run).rows.hidden_deviance(self.source)):
                run = run._replace(state=run.state._replace(deviance=run.state.deviance + hidden))
            elif run and (solution := self._if_sound(run, free)):
                return solution
            return self._rescued(run, free, np.where(free, 0.0, start.coefficients))

    def _roughly_at_first(self, free: Bools, start: Point, rule: Rule) -> Run | None:
        """The same run in less time, for a wide fit from afar. None for any other."""
        if not is_worth_roughing(self.source, self.family, self.totals):
            return None
        is_usual = start.guess and not (rule.trace or self.control.stops_early) and free.all()
        return run_roughly_at_first(self.source, self.family, start, rule) if is_usual else None

    def _refined(self, objective: Deviance, run: Run) -> Run:
        """R stops a near-perfect linear fit after one solve. A second removes its rounding."""
        return iterate(objective, run.point, Rule(1, math.inf)) or run

    def _if_sound(self, run: Run, free: Bools) -> Solution | None:
        """R's test is met by a stalled or diverged iteration too, so ask for a small last step."""
        if run.was_halved or self._is_near_boundary(run) or self._has_lost_rank(run, free):
            return None
        if not run.converged:
            return self._if_separated(run)
        if not self._ends_in_small_step(run):
            return None
        if self.family.has_plateau and is_moving(self.source, self.family, run):
            return None
        solution, is_stalled = self._checked(Solution(self.family, run))
        return None if is_stalled or self._is_distorted_by_clamps(solution) else solution

    def _ends_in_small_step(self, run: Run) -> bool:
        excess = run.step.decrement / max(1e-5, 1e3 * self.control.epsilon) - run.state.deviance
        return excess <= 0 or excess <= self._negligible

    def _is_distorted_by_clamps(self, solution: Solution) -> bool:
        """Whether a row is so far out that even a clamped weight distorts the standard errors."""
        extent = solution.run.state.predictors
        assert extent is not None
        is_far = max(-extent.low, extent.high) > 1e5
        return is_far and not solution.divergence and is_clamped(self.family, solution.run.state)

    def _if_separated(self, run: Run) -> Solution | None:
        """R's last iterate, if more steps would only lengthen the infinite coefficients."""
        if not self.family.unreachable_edges or run.state.deviance >= run.solved_state.deviance:
            return None
        solution = self._checked(Solution(self.family, run))[0]
        if solution.divergence is None:
            return None
        is_complete = solution.divergence.perfect_rows == self.totals.nobs
        is_near_limit = run.step.decrement < 1e-5 * run.state.deviance
        return solution if is_complete or is_near_limit else None

    def _checked(self, solution: Solution) -> tuple[Solution, bool]:
        """The solution with any separation, and whether it has stalled short of a finite maximum.

        A well-fitted row with a huge value holds back each step for long after it has stopped
        adding to the deviance.
        """
        if is_plainly_finite(self.source, solution, self.totals):
            return solution._replace(is_checked=True), False
        divergence = search_for_separation(self.source, solution, self.totals)
        may_stall = divergence is None and not solution.on_boundary
        is_stalled = may_stall and is_moving(self.source, self.family, solution.run)
        return solution._replace(is_checked=True, divergence=divergence), is_stalled

    def _past_stalls(self, rescue: Rescue, solution: Solution) -> Solution:
        """Forces further steps for as long as the iteration has only stalled."""
        for _ in range(_MOST_PUSHES):
            solution, is_stalled = self._checked(solution)
            if not is_stalled:
                return solution
            pushed = rescue.from_coefficients(solution.coefficients, _STEPS_IN_PUSH)
            solution = pushed or solution
        return solution._replace(run=solution.run._replace(converged=False))

    def _has_lost_rank(self, run: Run, free: Bools) -> bool:
        """Whether extreme working weights have made independent columns look aliased."""
        found = run.step.factorization
        if found.null_space is None or self.family.has_constant_weights:
            return False
        step = regress(self.source, free, equally_weighted)
        return step is not None and step.factorization.rank > found.rank

    def _is_near_boundary(self, run: Run) -> bool:
        extent = run.state.predictors
        assert extent is not None
        gap = clearance(self.family, extent)
        return gap < math.inf and gap < 1e-4 * max(extent.high - extent.low, abs(self._centre))

    def _rescued(self, run: Run | None, free: Bools, fixed: Floats) -> Solution:
        """The rescue's solution, or R's `run` if that proves to be as good."""
        sizes = self._centre, self._negligible, self._spread
        rescue = Rescue(self.source, self.family, *sizes, free, fixed)
        safe = rescue.from_centre()
        if run is None:
            if safe is None:
                raise FitError(
                    f"no coefficients keep every mean valid for the {self.family.name} family with "
                    f"the {self.family.link.name} link. Add an intercept, check the offset, "
                    "rescale extremely large values, or choose another link."
                )
            return self._past_stalls(rescue, safe)
        precision = min(1e-6, 100 * self.control.epsilon)
        slack = precision * (run.state.deviance + 1e-2 * self._negligible)
        if safe is None or run.state.deviance < safe.deviance - slack:
            # The likelihood has several peaks, and R's iterate is on a higher one.
            safe = rescue.from_coefficients(run.point.coefficients)
        if safe is None:
            return Solution(self.family, run._replace(converged=False))
        safe = self._past_stalls(rescue, safe)
        is_as_good = run.state.deviance <= safe.deviance + slack
        is_as_good &= run.step.factorization.rank == safe.rank
        # In tiny units R stops early, and its covariance has the weights of a step before that.
        is_singular = safe.on_boundary or bool(safe.divergence) or safe.deviance < self._negligible
        is_as_good &= is_singular or self._ends_in_small_step(run)
        own = safe._replace(run=run, is_exact=False)
        is_as_good &= not self._is_distorted_by_clamps(own)
        return own if run.converged and safe.run.converged and is_as_good else safe
