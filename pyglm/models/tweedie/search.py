"""The search along a Tweedie profile, for its peak and for the ends of an interval."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pyglm.arrays import Floats
from pyglm.blocks.sample import Sample
from pyglm.errors import FitError
from pyglm.families import Family
from pyglm.models.glm.model import GLM
from pyglm.models.glm.tweedie_likelihood import maximum_over_dispersion
from pyglm.optimize.control import Control

_TOLERANCE = 1e-5
"""In the power."""


class ProfilePoint(NamedTuple):
    power: float
    log_lik: float
    dispersion: float
    converged: bool


class Search:
    """Fits each power once, from the coefficients at the nearest power so far."""

    def __init__(
        self, sample: Sample, family_at: Callable[[float], Family], control: Control
    ) -> None:
        self._sample, self._family_at, self._control = sample, family_at, control
        self.points: dict[float, ProfilePoint] = {}
        self._coefficients: dict[float, Floats] = {}

    def at(self, power: float) -> ProfilePoint:
        if power not in self.points:
            known = self._coefficients
            start = known[min(known, key=lambda other: abs(other - power))] if known else None
            model = GLM(self._sample, self._family_at(power), self._control, start)
            _require_spread(model)
            best = maximum_over_dispersion(model.source, power, model.deviance)
            self.points[power] = ProfilePoint(
                power, *best, model.converged or bool(model.separation)
            )
            if not (model.separation or model.solution.on_boundary):
                known[power] = model.parameters.values
        return self.points[power]

    def peak(self, grid: Sequence[float]) -> ProfilePoint:
        """The best of the grid, refined between its neighbours there."""
        from scipy.optimize import minimize_scalar

        best = max(range(len(grid)), key=lambda k: self.at(grid[k]).log_lik)
        found = minimize_scalar(
            lambda power: -self.at(float(power)).log_lik,
            bounds=(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]),
            options={"xatol": _TOLERANCE},
        )
        candidates = self.at(grid[best]), self.at(round(float(found.x), 5))
        return max(candidates, key=lambda point: point.log_lik)

    def end(self, peak: ProfilePoint, outwards: Sequence[float], reach: float) -> float:
        """Where the root of the likelihood ratio first passes `reach`. NaN if it never does."""
        from scipy.optimize import brentq

        def excess(power: float) -> float:
            return math.sqrt(2 * max(peak.log_lik - self.at(power).log_lik, 0.0)) - reach

        for inner, outer in pairwise([peak.power, *outwards]):
            if excess(outer) > 0:
                return float(brentq(excess, inner, outer, xtol=_TOLERANCE))
        return math.nan


def _require_spread(model: GLM) -> None:
    is_perfect = model.df_residual < 1 or not model.deviance > 1e-12 * model.null_deviance > 0
    if is_perfect and model.totals.response:
        raise FitError("the fit is perfect, so it says nothing about the power. Use fewer terms.")
