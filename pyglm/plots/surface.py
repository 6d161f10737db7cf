"""The log likelihood over two coefficients, in three dimensions and as contours."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import PyglmError
from pyglm.plots import canvas, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEIGHT = "Log likelihood"
_ESTIMATE: dict[str, Any] = {"marker": "*", "markersize": 14, "color": canvas.VERMILION}
_TRUTH: dict[str, Any] = {"marker": "X", "markersize": 9, "color": canvas.BLACK}
_PATH: dict[str, Any] = {"marker": ".", "linewidth": 1, "color": canvas.PURPLE}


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
        steps = np.unique(np.geomspace(1, len(land.path), points.MOST_POINTS).round()).astype(int)
        path = land.path[steps - 1] if len(land.path) > points.MOST_POINTS else land.path
        entries.append((ax.plot(*path.T[:dimensions], zorder=10, **_PATH)[0], "path"))
    for mark, style, name in (land.truth, _TRUTH, "truth"), (land.estimate, _ESTIMATE, "estimate"):
        if mark is not None:
            drawn = ax.plot(*mark.T[:dimensions], ls="none", mec="white", zorder=11, **style)
            entries.append((drawn[0], name))
    canvas.legend(ax, entries[::-1], loc="upper right" if len(land.names) == 2 else "best")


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
    from matplotlib.colors import BoundaryNorm

    ax, heights = canvas.panel(ax), _finite_heights(land)
    top = np.nanmax(heights)
    # The drop from the peak grows by a constant factor, which shows a narrow ridge and its flanks.
    depth = top - np.nanmin(heights) or 1.0
    levels = top - np.append(np.geomspace(depth, min(0.5, depth / 50), 10), 0.0)
    norm = BoundaryNorm(levels, 150)
    filled = ax.contourf(*land.axes, heights, levels, cmap="Blues", norm=norm)
    ax.contour(*land.axes, heights, levels[1:-1], colors="white", linewidths=0.5, linestyles="-")
    ax.figure.colorbar(filled, ax=ax, label=_HEIGHT, format="{x:,.1f}")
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
    space.locator_params(nbins=5)
    space.view_init(elev=25, azim=-35)
    space.set_box_aspect(None, zoom=0.88)
    drawn: Axes = space
    return drawn
