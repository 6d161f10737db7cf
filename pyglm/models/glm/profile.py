"""R's profile intervals for a GLM, which it interpolates where pyglm could solve for them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.inference.intervals import Profile
from pyglm.inference.probabilities import cutoff
from pyglm.interface.model import Model

_MOST_GRID_STEPS = 9
_WIDEST_GAP = 2.5
"""Points lie about 0.5 apart in the root deviance. Across this much, a spline is a guess."""


def interpolated_ends(model: Model, position: int, level: float, df: float) -> Sequence[float]:
    """R's ends, read off a spline through a few points of the profile. NaN where it has none."""
    reach = -float(special.stdtrit(df, (1 - level) / 8))
    estimate = model.parameters.values[position]
    stride = model.standard_errors[position] * reach / 5
    points = [(estimate, 0.0)]
    for sign in (-1.0, 1.0):
        profile = Profile(model, position)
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
    places = np.interp([-cutoff(level), cutoff(level)], curve, grid, left=np.nan, right=np.nan)
    return list(values[0] + places * stride)


def _spline_through(heights: Floats, at: Floats) -> Floats:
    """The cubic spline through heights at 0, 1, 2, ..., with Forsythe, Malcolm and Moler's ends."""
    count = len(heights)
    system = 4 * np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
    system[0, :2] = system[-1, -2:] = -1.0, 1.0
    third = np.diff(heights, 3) if count > 3 else np.zeros(1)
    curvatures = np.linalg.solve(
        system, np.concatenate([third[:1], 6 * np.diff(heights, 2), third[-1:]])
    )
    left = np.minimum(at.astype(int), count - 2)
    t, u = at - left, 1 - (at - left)
    straight = u * heights[left] + t * heights[left + 1]
    curve: Floats = (
        straight + ((u**3 - u) * curvatures[left] + (t**3 - t) * curvatures[left + 1]) / 6
    )
    return curve
