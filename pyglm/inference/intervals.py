"""Profile-likelihood intervals."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly, refitting
from pyglm.errors import FitError, listing, warn
from pyglm.inference.probabilities import cutoff
from pyglm.interface.model import Model
from pyglm.progress import tracked
from pyglm.rformat import format_numbers

_MOST_DOUBLINGS = 40


@lru_cache(maxsize=8)
def interval_labels(level: float) -> tuple[str, ...]:
    ends = format_numbers([50 * (1 - level), 50 * (1 + level)], digits=3)
    if "e" in ends[0]:
        ends = [f"{50 * (1 + sign * level):.10f}".rstrip("0").rstrip(".") for sign in (-1, 1)]
    return tuple(f"{end.strip()} %" for end in ends)


class Profile:
    """The root of the rise in deviance when one parameter is held away from its estimate."""

    def __init__(self, model: Model, position: int) -> None:
        self._model, self._position, self._best = model, position, model.refit.deviance
        self._free = model.parameters.estimated.copy()
        self._free[position] = False
        self._last, self._error = model.parameters.values, model.standard_errors[position]
        self.is_regular = True
        """Whether every fit so far has converged."""
        along = model.bread.solve(1.0 * (np.arange(len(self._free)) == position))
        self._trend = along / along[position]
        """How the other parameters follow this one."""

    def __call__(self, value: float) -> float:
        """Infinite where the model admits no such value. Each fit starts from the one before."""
        model, position = self._model, self._position
        start = self._last + (value - self._last[position]) * self._trend
        start[position] = value
        try:
            fit = model.profiled(self._free, start, self._last)
        except FitError:
            self.is_regular = False
            return math.inf
        moved = fit.values - self._last
        if abs(moved[position]) > 1e-3 * self._error:
            self._trend = moved / moved[position]
        self._last = fit.values
        self.is_regular &= fit.converged
        rise = (fit.deviance - self._best) / model.dispersion
        if rise < -1e-3 - 1e-7 * abs(self._best) / model.dispersion:
            raise FitError(
                "profiling found a better fit than the estimate, which is therefore not the "
                'maximum. Use method="wald" or fewer terms, or refit with a larger maxit and a '
                "smaller epsilon in glm_control()."
            )
        return math.sqrt(max(rise, 0.0))


@quietly
def profile_intervals(model: Model, positions: Sequence[int], level: float) -> Floats:
    reach, parameters = cutoff(level), model.parameters
    ends = np.full((len(positions), 2), np.nan)
    with refitting(model.source):
        for row, position in enumerate(tracked(positions, "profile intervals")):
            if parameters.estimated[position] and model.dispersion >= 0:
                known = zip((-1.0, 1.0), model.interval_ends(position, level), strict=True)
                ends[row] = [
                    _exact_end(model, position, sign, reach) if math.isnan(end) else end
                    for sign, end in known
                ]
    estimated = parameters.estimated[list(positions)]
    if (open_ended := estimated & ~np.isfinite(ends).all(axis=1)).any():
        names = [parameters.names[j] for j in np.array(positions)[open_ended]]
        warn(
            f"the profile likelihood of {listing(names)} does not reach the cut-off on both "
            "sides, so an end of the interval is infinite or missing."
        )
    return ends


def _exact_end(model: Model, position: int, sign: float, reach: float) -> float:
    if model.is_unbounded(position, sign):
        return sign * math.inf
    estimate, profile = model.parameters.values[position], Profile(model, position)

    def excess(distance: float) -> float:
        return profile(estimate + sign * distance) - reach

    near, far = (0.0, -reach), _first_distance(model, position, reach)
    for _ in range(_MOST_DOUBLINGS):
        if (beyond := excess(far)) >= 0:
            return float(estimate + sign * _root(excess, near, (far, beyond)))
        # The root deviance is nearly straight, so aim just past where it would cross.
        near, far = (far, beyond), far * min(1.05 * reach / max(beyond + reach, 1e-9), 2.5)
    return math.nan


def _first_distance(model: Model, position: int, reach: float) -> float:
    """A standard error is a good guide, except that separation inflates it without limit."""
    error, estimate = model.standard_errors[position], model.parameters.values[position]
    if model.separation and model.parameters.names[position] in model.separation.coefficients:
        return float(min(error, abs(estimate) / 4 or error))
    return float(reach * error)


def _root(
    function: Callable[[float], float], below: tuple[float, float], above: tuple[float, float]
) -> float:
    """By secants, with bisection wherever those leave the bracket or the function is infinite."""
    recent, width = [below, above], above[0]
    for _ in range(100):
        (a, fa), (b, fb) = recent
        guess = b - fb * (b - a) / (fb - fa) if math.isfinite(fa + fb) and fa != fb else math.nan
        if abs(fb) < 1e-6 and not math.isnan(guess):
            return guess
        if not below[0] < guess < above[0]:
            guess = (below[0] + above[0]) / 2
        if above[0] - below[0] <= 1e-8 * width:
            break
        latest = (guess, function(guess))
        below, above = (latest, above) if latest[1] < 0 else (below, latest)
        recent = [recent[1], latest]
    return below[0]
