"""Scatters and trends that stay quick and readable with any number of rows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Floats, Ints, row_dots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 3_000
_CROWD = 500
_FEW_NEIGHBOURS = 6
_CELLS, _COARSE_CELLS = 120, 40
_SHADES = 5
_SPAN = 2 / 3


def scatter(ax: "Axes", x: Floats, y: Floats, colour: str, **style: Any) -> None:
    """A mark for each row or, for many, for each occupied cell: darker where it holds more.

    Where there is a crowd, it is pale, and the rows that lie apart from it are large and solid.
    """
    is_finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_finite], y[is_finite]
    common = {"linestyle": "none", "marker": "o", "markeredgewidth": 0, "color": colour}

    def draw(rows: Any, size: float, alpha: float) -> None:
        ax.plot(x[rows], y[rows], alpha=alpha, **{**common, "markersize": size, **style})

    if len(x) < _CROWD:
        draw(slice(None), 4.5, 0.55)
        return
    is_apart = _neighbours(x, y) <= _FEW_NEIGHBOURS
    crowd = np.flatnonzero(~is_apart)
    if len(x) <= MOST_POINTS:
        draw(crowd, 3, 0.25)
    else:
        cells = (_cells(x, _CELLS) * _CELLS + _cells(y, _CELLS))[crowd]
        counts = np.bincount(cells)
        member = np.zeros(len(counts), np.intp)
        member[cells] = crowd
        rows, counts = member[counts > 0], counts[counts > 0]
        shades = (_SHADES * np.log(counts) / np.log(counts.max() + 1)).astype(int)
        for shade in np.unique(shades):
            draw(rows[shades == shade], 3, 0.25 + 0.07 * shade)
    draw(is_apart, 4.5, 1.0)


def _cells(values: Floats, count: int) -> Ints:
    low, width = values.min(), np.ptp(values) or 1.0
    return np.asarray((values - low) / width * (count - 1), np.intp)


def _neighbours(x: Floats, y: Floats) -> Ints:
    """How many rows are in each row's cell of a coarse grid, and in the eight around it."""
    across, up, side = _cells(x, _COARSE_CELLS), _cells(y, _COARSE_CELLS), _COARSE_CELLS
    counts = np.bincount(across * side + up, minlength=side * side).reshape(side, side)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(counts, 1), (3, 3))
    return np.asarray(windows.sum(axis=(2, 3))[across, up])


def trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Local lines through the nearest two thirds of the points: lowess without robustness steps."""
    order = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    order = order[np.argsort(x[order])]
    x, y = x[order], y[order]
    if len(x) < 4:
        return x[:0], y[:0]
    if len(x) > MOST_POINTS:
        starts = np.linspace(0, len(x), MOST_POINTS, endpoint=False).astype(int)
        sizes = np.diff(starts, append=len(x))
        x, y = np.add.reduceat(x, starts) / sizes, np.add.reduceat(y, starts) / sizes
    at = np.unique(x[np.linspace(0, len(x) - 1, 60).round().astype(int)])
    gaps = x - at[:, None]
    last = int(_SPAN * len(x)) - 1
    reach = np.partition(np.abs(gaps), last, axis=1)[:, last, None]
    near = np.minimum(np.abs(gaps) / np.maximum(reach, 1e-300), 1.0)
    weights = 1 - near * near * near
    weights *= weights * weights
    weights /= weights.sum(axis=1, keepdims=True)
    centre = row_dots(weights, gaps)
    gaps -= centre[:, None]
    spread = row_dots(weights, gaps * gaps)
    slope = np.where(spread > (1e-6 * np.ptp(x)) ** 2, (weights * gaps) @ y / spread, 0.0)
    return at, weights @ y - slope * centre


def group_means(
    x: Floats, y: Floats, weights: Floats, groups: int
) -> tuple[Floats, Floats, Floats]:
    """The mean x, the mean y and the weight at each value of x, or between its quantiles."""
    breaks = np.unique(x)
    if len(breaks) > groups:
        breaks = np.quantile(x, np.arange(1, groups) / groups)
    group = np.searchsorted(breaks, x)
    totals, x_sums, y_sums = (np.bincount(group, weights * v) for v in (1.0, x, y))
    used = totals > 0
    return x_sums[used] / totals[used], y_sums[used] / totals[used], totals[used].astype(float)
