"""Profile-likelihood intervals."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.errors import FitError, listing, warn
from pyglm.fitting.deviance import predictor_at
from pyglm.fitting.loop import Point
from pyglm.fitting.model import Model
from pyglm.inference.probabilities import normal_cutoff
from pyglm.inference.submodels import may_start_anywhere
from pyglm.rformat import format_numbers
from pyglm.sources.source import quietly

_MOST_GRID_STEPS = 9
_WIDEST_GAP = 2.5
"""Points lie about 0.5 apart in the root deviance. Across this much, a spline is a guess."""
_MOST_DOUBLINGS = 40


def interval_labels(level: float) -> list[str]:
    ends = format_numbers([50 * (1 - level), 50 * (1 + level)], digits=3)
    if "e" in ends[0]:
        ends = [f"{50 * (1 + sign * level):.10f}".rstrip("0").rstrip(".") for sign in (-1, 1)]
    return [f"{end.strip()} %" for end in ends]


class _Profile:
    """The root of the rise in deviance when one coefficient is held away from its estimate."""

    def __init__(self, model: Model, column: int) -> None:
        self._model, self._column = model, column
        self._free = model.solution.estimated.copy()
        self._free[column] = False
        self._last, self._error = model.solution.coefficients, model.standard_errors[column]
        self.is_regular = True
        self._trend: Floats | None = None
        """How the other coefficients follow this one, where a start may be chosen freely."""
        if may_start_anywhere(model):
            along = model.solution.factorization.solve(1.0 * ~self._free * model.solution.estimated)
            self._trend = along / along[column]

    def _start(self, value: float) -> Point:
        if self._trend is not None:
            return Point(self._last + (value - self._last[self._column]) * self._trend)
        coefficients = self._last.copy()
        coefficients[self._column] = value
        return Point(coefficients, partial(predictor_at, self._last))

    def __call__(self, value: float) -> float:
        """Infinite where the model admits no such value. Each fit starts from the one before."""
        model = self._model
        try:
            fit = model.fit_columns(self._free, self._start(value))
        except FitError:
            self.is_regular = False
            return math.inf
        moved = fit.coefficients - self._last
        if self._trend is not None and abs(moved[self._column]) > 1e-3 * self._error:
            self._trend = moved / moved[self._column]
        self._last = fit.coefficients
        self.is_regular &= fit.run.converged
        rise = (fit.deviance - model.solution.deviance) / model.dispersion
        if rise < -1e-3 - 1e-7 * model.solution.deviance / model.dispersion:
            raise FitError(
                "profiling found a better fit than the estimate, which is therefore not the "
                "maximum. Refit with other start= values, or a larger maxit."
            )
        return math.sqrt(max(rise, 0.0))


@quietly
def profile_intervals(model: Model, columns: Sequence[int], level: float) -> Floats:
    cutoff = normal_cutoff(level)
    ends = np.full((len(columns), 2), np.nan)
    with model.source.exclusive():
        for row, column in enumerate(columns):
            if model.solution.estimated[column] and model.dispersion >= 0:
                ends[row] = _interval(model, column, level, cutoff)
    estimated = model.solution.estimated[list(columns)]
    if (open_ended := estimated & ~np.isfinite(ends).all(axis=1)).any():
        names = [model.schema.names[j] for j in np.array(columns)[open_ended]]
        warn(
            f"the profile likelihood of {listing(names)} does not reach the cut-off on both "
            "sides, so an end of the interval is infinite or missing."
        )
    return ends


def _interval(model: Model, column: int, level: float, cutoff: float) -> Sequence[float]:
    estimate, divergence = model.solution.coefficients[column], model.divergence
    if model.dispersion == 0 or model.family.is_linear:  # The profile is exactly a parabola.
        margin = cutoff * model.standard_errors[column]
        return estimate - margin, estimate + margin
    is_irregular = model.solution.on_boundary or (divergence and divergence.undetermined[column])
    ends: Sequence[float] = (math.nan, math.nan)
    if not is_irregular and not model.is_penalized:
        ends = _interpolated(model, column, level, cutoff)
    return [
        _exact_end(model, column, sign, cutoff) if math.isnan(end) else end
        for sign, end in zip((-1.0, 1.0), ends, strict=True)
    ]


def _interpolated(model: Model, column: int, level: float, cutoff: float) -> Sequence[float]:
    """R's ends, read off a spline through a few points of the profile. NaN where it has none."""
    spare_rows = max(model.source.rows - model.schema.width, 1)  # R counts aliased columns here.
    df = math.inf if model.family.has_unit_dispersion else spare_rows
    reach = -float(special.stdtrit(df, (1 - level) / 8))
    estimate = model.solution.coefficients[column]
    stride = model.standard_errors[column] * reach / 5
    points = [(estimate, 0.0)]
    for sign in (-1.0, 1.0):
        profile = _Profile(model, column)
        for step in range(1, _MOST_GRID_STEPS + 1):
            value = estimate + sign * step * stride
            root = profile(value)
            if not profile.is_regular:
                return math.nan, math.nan
            points.append((value, sign * root))
            if root >= reach:
                break
    values, roots = np.array(sorted(points)).T
    grid = np.linspace(0, len(values) - 1, 3 * len(values))
    curve = _spline_through(roots, grid)
    if not (np.diff(curve) > 0).all() or np.diff(roots).max() > _WIDEST_GAP:
        return math.nan, math.nan
    places = np.interp([-cutoff, cutoff], curve, grid, left=np.nan, right=np.nan)
    return list(values[0] + places * stride)


def _spline_through(heights: Floats, at: Floats) -> Floats:
    """The cubic spline through heights at 0, 1, 2, ..., with Forsythe, Malcolm and Moler's ends."""
    count = len(heights)
    system = 4 * np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
    system[0, :2] = system[-1, -2:] = -1.0, 1.0
    third = np.diff(heights, 3) if count > 3 else np.zeros(1)
    bends = np.linalg.solve(
        system, np.concatenate([third[:1], 6 * np.diff(heights, 2), third[-1:]])
    )
    left = np.minimum(at.astype(int), count - 2)
    t, u = at - left, 1 - (at - left)
    straight = u * heights[left] + t * heights[left + 1]
    curve: Floats = straight + ((u**3 - u) * bends[left] + (t**3 - t) * bends[left + 1]) / 6
    return curve


def _exact_end(model: Model, column: int, sign: float, cutoff: float) -> float:
    if model.divergence and model.divergence.diverges(column, sign):
        return sign * math.inf
    estimate = model.solution.coefficients[column]
    profile = _Profile(model, column)

    def excess(distance: float) -> float:
        return profile(estimate + sign * distance) - cutoff

    near, far = (0.0, -cutoff), _first_distance(model, column, cutoff)
    for _ in range(_MOST_DOUBLINGS):
        if (beyond := excess(far)) >= 0:
            return float(estimate + sign * _root(excess, near, (far, beyond)))
        # The root deviance is nearly straight, so aim just past where it would cross.
        near, far = (far, beyond), far * min(1.05 * cutoff / max(beyond + cutoff, 1e-9), 2.5)
    return math.nan


def _first_distance(model: Model, column: int, cutoff: float) -> float:
    """A standard error is a good guide, except that separation inflates it without limit."""
    error, estimate = model.standard_errors[column], model.solution.coefficients[column]
    if model.divergence and model.divergence.undetermined[column]:
        return float(min(error, abs(estimate) / 4 or error))
    return float(cutoff * error)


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
