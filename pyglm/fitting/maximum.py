"""Maximum likelihood: R's iterates where they reach the maximum, and a rescue where they do not."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.errors import FitError
from pyglm.families import Family
from pyglm.fitting.control import DEFAULT_MAXIT, Control
from pyglm.fitting.deviance import Deviance, RowTerms, constant_predictor, starting_predictor
from pyglm.fitting.loop import Point, Rule, Run, iterate
from pyglm.fitting.rescue import central_predictor, clearance, rescue
from pyglm.fitting.separation import find_separation
from pyglm.fitting.solution import Solution
from pyglm.fitting.totals import Totals
from pyglm.sources.source import Source, quietly


@dataclass(frozen=True, eq=False)
class Likelihood:
    source: Source
    family: Family
    totals: Totals
    control: Control

    def start(self) -> Point:
        return Point(np.zeros(self.source.layout.width), partial(starting_predictor, self.family))

    def objective(self, free: Bools, coefficients: Floats) -> Deviance:
        return Deviance(self.source, RowTerms(self.family), free, coefficients)

    @cached_property
    def _negligible(self) -> float:
        """A deviance that counts as a perfect fit, in the units of this response."""
        centre = central_predictor(self.family, self.totals)
        point = self.start()._replace(guess=partial(constant_predictor, centre))
        nothing = np.zeros(len(point.coefficients), bool)
        spread = self.objective(nothing, point.coefficients).evaluate(point, False).deviance
        mean = self.family.link.inverse(np.array([centre]))
        unit = float((self.totals.weight * mean * mean / self.family.variance(mean))[0])
        rounding = 1e-20 if self.family.variance.name in ("constant", "mu^3") else 1e-9
        return 1e-3 * spread + 1e3 * rounding * unit + 1e-300

    @quietly
    def maximize(self, free: Bools, start: Point | None = None, trace: bool = False) -> Solution:
        """Over the `free` coefficients. The others stay as they are in `start`, or at zero."""
        start = start or self.start()
        objective = self.objective(free, start.coefficients)
        with self.source.exclusive():
            run = iterate(
                objective, start, Rule(self.control.maxit, self.control.epsilon, None, trace)
            )
            if run and self.family.is_linear and run.iterations == 1 and run.converged:
                run = self._refined(objective, run)
            if run and self._stands(run):
                return Solution(self.family, run)
            return self._rescued(run, free, np.where(free, 0.0, start.coefficients))

    def _refined(self, objective: Deviance, run: Run) -> Run:
        """R stops a near-perfect linear fit after one solve. A second removes its rounding."""
        return iterate(objective, run.point, Rule(1, math.inf)) or run

    def _stands(self, run: Run) -> bool:
        """R's test is met by a stalled or diverged iteration too, so ask for a small last step."""
        if not run.converged:
            if self.control.maxit < DEFAULT_MAXIT:
                return True
            is_descending = run.state.deviance < run.solved_state.deviance
            is_near_limit = run.step.decrement < 1e-3 * (run.state.deviance + 0.1)
            return (
                is_descending and is_near_limit and not run.was_halved and self._is_separated(run)
            )
        if run.was_halved or self._is_near_boundary(run):
            return False
        tolerance = max(1e-5, 1e3 * self.control.epsilon)
        excess = run.step.decrement / tolerance - run.state.deviance
        return excess <= 0 or excess <= self._negligible

    def _is_separated(self, run: Run) -> bool:
        return find_separation(self.source, Solution(self.family, run), self.totals) is not None

    def _is_near_boundary(self, run: Run) -> bool:
        extent = run.state.predictors
        assert extent is not None
        gap = clearance(self.family, extent)
        return gap < math.inf and gap < 1e-4 * max(extent.high - extent.low, self._typical_size)

    @cached_property
    def _typical_size(self) -> float:
        return abs(central_predictor(self.family, self.totals))

    def _rescued(self, run: Run | None, free: Bools, fixed: Floats) -> Solution:
        climb = partial(
            rescue, self.source, self.family, self.totals, free, fixed, self._negligible
        )
        safe = climb(None)
        if run is None:
            if safe is None:
                raise FitError(
                    f"no coefficients keep every mean valid for the {self.family.name} family with "
                    f"the {self.family.link.name} link. Add an intercept, check the offset, "
                    "rescale extremely large values, or choose another link."
                )
            return safe
        slack = 1e-6 * (run.state.deviance + 1e-2 * self._negligible)
        if safe is None or run.state.deviance < safe.deviance - slack:
            # The likelihood has several peaks, and R's iterate is on a higher one.
            safe = climb(run.point) or Solution(self.family, run._replace(converged=False))
        if run.converged and safe.run.converged and run.state.deviance <= safe.deviance + slack:
            return Solution(self.family, run, safe.on_boundary)
        return safe
