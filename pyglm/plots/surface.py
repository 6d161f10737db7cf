"""The log likelihood over two coefficients, in three dimensions and as contours."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import PyglmError
from pyglm.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUES = [(1 - 0.07 * k, 1 - 0.04 * k, 1 - 0.02 * k) for k in range(10)]
_HEIGHT = "Log likelihood"
_ESTIMATE: dict[str, Any] = {"marker": "*", "markersize": 14, "color": canvas.VERMILION}
_TRUTH: dict[str, Any] = {"marker": "X", "markersize": 11, "color": canvas.GREEN}
_PATH: dict[str, Any] = {"marker": ".", "linewidth": 1, "color": canvas.BLACK}
_LONG_PATH: dict[str, Any] = {"linewidth": 0.9, "color": canvas.PURPLE}
_MOST_STEPS_MARKED = 300


class Landscape(NamedTuple):
    """A mark has a row for each of its points: the coefficients shown, then the height."""

    names: list[str]
    axes: list[Floats]
    heights: Floats
    estimate: Floats
    truth: Floats | None
    path: Floats | None
    note: str


def _draw_marks(ax: "Axes", land: Landscape, dimensions: int) -> None:
    entries = []
    if land.path is not None:
        is_long = len(land.path) > _MOST_STEPS_MARKED
        style = _LONG_PATH if is_long else _PATH
        entries.append((ax.plot(*land.path.T[:dimensions], zorder=10, **style)[0], "path"))
    for mark, style, name in (land.truth, _TRUTH, "truth"), (land.estimate, _ESTIMATE, "estimate"):
        if mark is not None:
            drawn = ax.plot(*mark.T[:dimensions], ls="none", mec="white", zorder=11, **style)
            entries.append((drawn[0], name))
    corner = (1, 0.93 if dimensions == 3 else 1)  # A 3-D title lies inside the axes.
    place = {"loc": "upper right", "bbox_to_anchor": corner} if len(land.names) == 2 else {}
    canvas.legend(ax, entries[::-1], **place)


def _finite_heights(land: Landscape) -> Floats:
    return np.where(np.isfinite(land.heights), land.heights, np.nan).T


def draw_profile(land: Landscape, ax: "Axes | None") -> "Axes":
    """For one coefficient."""
    ax = canvas.panel(ax)
    ax.plot(land.axes[0], _finite_heights(land), color=canvas.BLUE)
    _draw_marks(ax, land, 2)
    canvas.label(ax, canvas.short(land.names[0]), _HEIGHT, land.note)
    return ax


def draw_contours(land: Landscape, ax: "Axes | None") -> "Axes":
    ax, heights = canvas.panel(ax), _finite_heights(land)
    known = np.append(heights[np.isfinite(heights)], land.estimate[0, -1])
    top = known.max()
    # The drop from the peak grows by a constant factor, which shows a narrow ridge and its flanks.
    depth = max(top - known.min(), 1e-6 * (abs(top) + 1))
    first = max(min(0.5, depth / 50), 1e-9 * abs(top))
    levels = top - np.append(np.geomspace(depth, first, 10), 0.0)
    filled = ax.contourf(*land.axes, heights, levels, colors=_BLUES)
    ax.contour(*land.axes, heights, levels[1:-1], colors="white", linewidths=0.5, linestyles="-")
    ax.locator_params(nbins=6)
    digits = "{x:,.1f}" if -levels[0] < 1e9 else "{x:.3g}"
    ax.figure.colorbar(filled, ax=ax, label=_HEIGHT, format=digits)
    _draw_marks(ax, land, 2)
    canvas.label(ax, *(canvas.short(land.names[0]), canvas.short(land.names[1]), land.note))
    return ax


def draw_surface(land: Landscape, ax: "Axes | None") -> "Axes":
    space: Any = canvas.new_figure(6, 5).add_subplot(projection="3d") if ax is None else ax
    if getattr(space, "name", "") != "3d":
        raise PyglmError('a surface needs 3-D axes: figure.add_subplot(projection="3d").')
    x, y = np.meshgrid(*land.axes)
    space.computed_zorder = False  # Keeps the marks in front of the surface.
    space.plot_surface(x, y, _finite_heights(land), cmap="cividis", linewidth=0, alpha=0.9)
    _draw_marks(space, land, 3)
    canvas.label(space, canvas.short(land.names[0]), canvas.short(land.names[1]), land.note)
    space.set_zlabel(_HEIGHT, labelpad=8)
    space.locator_params(nbins=4)
    space.view_init(elev=25, azim=-35)
    space.set_box_aspect(None, zoom=0.88)
    drawn: Axes = space
    return drawn
