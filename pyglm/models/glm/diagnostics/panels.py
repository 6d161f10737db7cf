"""R's six diagnostic panels."""

import numbers
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.whole_rows import collected, require_local
from pyglm.errors import PyglmError
from pyglm.models.glm.model import GLM
from pyglm.plots import canvas, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NAMED_ROWS = 3


class Style(NamedTuple):
    """Where R's panels for `lm` and for `glm` differ."""

    residual_kind: str
    fitted: str
    residuals: str
    standardized: str
    is_signed: bool
    """Whether the Q-Q plot is of the residuals, which are then normal, or of their sizes."""


GENERALIZED = Style(
    "pearson", "Predicted values", "Pearson residuals", "Std. Pearson resid.", False
)
LINEAR = Style("response", "Fitted values", "Residuals", "Standardized residuals", True)


class _Rows:
    """What the panels show of each row of positive weight."""

    def __init__(self, model: GLM, style: Style) -> None:
        self.model, self.style = model, style
        self._influence, self._source = model.influence
        self._kept = collected(model.source, Block.prior_weights) > 0
        self.predictors = self._of(model.solution.rows.predictors)
        self.residuals = self._of(model.residuals(style.residual_kind))
        self.leverage = self._of(self._influence.hatvalues)

    def _of(self, visit: Callable[[Block], Floats]) -> Floats:
        return collected(self._source, visit)[self._kept]

    def standardized(self, kind: str) -> Floats:
        return self._of(partial(self._influence.rstandard, kind))

    @cached_property
    def standardized_pearson(self) -> Floats:
        return self.standardized("pearson")

    @cached_property
    def cook(self) -> Floats:
        return self._of(self._influence.cooks_distance)

    @cached_property
    def names(self) -> Any:
        sample = self.model.sample
        index, used = sample.scope.table.index, sample.recipe.selection.rows(sample.scope).used
        return (index if used is None else index[used])[self._kept]

    def name_largest(self, ax: "Axes", x: Floats, y: Floats, sizes: Floats) -> None:
        known = np.flatnonzero(np.isfinite(sizes + x + y))
        count = min(_NAMED_ROWS, len(known))
        if not count:
            return
        largest = known[np.argpartition(-sizes[known], count - 1)[:count]]
        left, width, line = x[known].min(), np.ptp(x[known]), 0.05 * float(np.ptp(y[known]))
        placed: list[tuple[float, float]] = []
        for row in largest[np.argsort(-y[largest])]:
            # A name moves down to clear those near it.
            below = [above - line for near, above in placed if abs(near - x[row]) < 0.2 * width]
            placed.append((x[row], min([float(y[row]), *below])))
            name = canvas.plain(canvas.short(self.names[row]))
            side = "right" if x[row] - left > width / 2 else "left"
            ax.text(*placed[-1], f"  {name}  ", ha=side, va="center", fontsize="x-small")


def _with_trend(ax: "Axes", rows: _Rows, x: Floats, y: Floats, sizes: Floats) -> None:
    points.scatter(ax, x, y, canvas.BLUE)
    ax.plot(*points.trend(x, y), color=canvas.VERMILION, linewidth=1.3)
    rows.name_largest(ax, x, y, sizes)


def _residuals(ax: "Axes", rows: _Rows) -> None:
    _with_trend(ax, rows, rows.predictors, rows.residuals, np.abs(rows.residuals))
    ax.axhline(0, **canvas.GUIDE)
    canvas.label(ax, rows.style.fitted, rows.style.residuals, "Residuals vs Fitted")


def _quantiles(ax: "Axes", rows: _Rows) -> None:
    values, is_signed = rows.standardized("deviance"), rows.style.is_signed
    values = values if is_signed else np.abs(values)

    def quantiles(probabilities: Floats) -> Floats:
        return np.asarray(special.ndtri(probabilities if is_signed else (1 + probabilities) / 2))

    count = int(np.isfinite(values).sum())
    shift = 3 / 8 if count <= 10 else 1 / 2
    probabilities = (np.arange(1, count + 1) - shift) / (count + 1 - 2 * shift)
    expected = np.full(len(values), np.nan)
    expected[np.argsort(values)[:count]] = quantiles(probabilities)
    points.scatter(ax, expected, values, canvas.BLUE)
    if count:
        quartiles = np.array([0.25, 0.75])
        x, y = quantiles(quartiles), np.nanquantile(values, quartiles)
        ax.axline((x[0], y[0]), (x[1], y[1]), **canvas.GUIDE)
    rows.name_largest(ax, expected, values, np.abs(values))
    if is_signed:
        canvas.label(ax, "Normal quantiles", rows.style.standardized, "Q-Q Residuals")
    else:
        canvas.label(ax, "Half-normal quantiles", "|Std. deviance resid.|", "Q-Q Residuals")


def _scale(ax: "Axes", rows: _Rows) -> None:
    roots = np.sqrt(np.abs(rows.standardized_pearson))
    _with_trend(ax, rows, rows.predictors, roots, roots)
    ax.set_ylim(bottom=0)
    canvas.label(ax, rows.style.fitted, f"√|{rows.style.standardized}|", "Scale-Location")


def _cook(ax: "Axes", rows: _Rows) -> None:
    places = np.arange(1.0, len(rows.cook) + 1)
    # Among neighbours that share a pixel, only the tallest line shows.
    starts = np.arange(0, len(places), len(places) // points.MOST_POINTS + 1)
    tallest = np.fmax.reduceat(rows.cook, starts)
    ax.vlines(places[starts], 0, tallest, color=canvas.BLUE, linewidth=1)
    rows.name_largest(ax, places, rows.cook, rows.cook)
    canvas.label(ax, "Obs. number", "Cook's distance", "Cook's distance")


def _contours(ax: "Axes", lines: Iterable[tuple[Floats, Floats, str]]) -> None:
    """Guides that leave the limits to the data. Each is named where it is last in view."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    ax.set(xlim=(left, right), ylim=(bottom, top))
    for x, y, name in lines:
        seen = np.flatnonzero((bottom < y) & (y < top - 0.06 * (top - bottom)))
        if len(seen):
            ax.plot(x, y, "--", color=canvas.GREY, linewidth=0.8)
            place = x[seen[-1]], y[seen[-1]]
            ax.text(*place, f"{name} ", ha="right", va="bottom", color=canvas.GREY, size="x-small")


def _leverage(ax: "Axes", rows: _Rows) -> None:
    _with_trend(ax, rows, rows.leverage, rows.standardized_pearson, rows.cook)
    ax.axhline(0, **canvas.GUIDE)
    ax.set_xlim(left=0)
    h = np.linspace(0, min(ax.get_xlim()[1], 0.999), 101)[1:]
    unit = np.sqrt(rows.model.solution.rank * (1 - h) / h)
    _contours(ax, ((h, sign * d**0.5 * unit, f"Cook's {d}") for d in (0.5, 1) for sign in (1, -1)))
    canvas.label(ax, "Leverage", rows.style.standardized, "Residuals vs Leverage")


def _cook_and_leverage(ax: "Axes", rows: _Rows) -> None:
    _with_trend(ax, rows, rows.leverage / (1 - rows.leverage), rows.cook, rows.cook)
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    x, rank = np.linspace(0, ax.get_xlim()[1], 200), rows.model.solution.rank
    _contours(ax, ((x, size**2 * x / rank, f"|resid.| {size}") for size in (1, 2, 3)))
    canvas.label(ax, "Leverage / (1 - leverage)", "Cook's distance", "Cook's dist vs Leverage")


_PANELS = (_residuals, _quantiles, _scale, _cook, _leverage, _cook_and_leverage)


def _chosen(which: Any) -> list[int]:
    wanted = list(which) if np.iterable(which) else [which]
    if not wanted or not all(isinstance(k, numbers.Integral) and 1 <= int(k) <= 6 for k in wanted):
        raise PyglmError(f"which must be a number from 1 to 6, or a list of them, not {which!r}.")
    return wanted


def diagnostic_panels(model: GLM, style: Style, which: Any, ax: "Axes | None") -> "Axes | Figure":
    wanted = _chosen(which)
    require_local(model.source, "a diagnostic plot")
    if len(wanted) == 1:
        ax = canvas.panel(ax)
        _PANELS[wanted[0] - 1](ax, _Rows(model, style))
        return ax
    if ax is not None:
        raise PyglmError("ax holds one panel: choose it, as in plot(which=1, ax=ax).")
    rows, lines = _Rows(model, style), (len(wanted) + 1) // 2
    # Fixed margins, because a layout engine would draw everything twice.
    figure = canvas.new_figure(9, 3.6 * lines, "none")
    figure.subplots_adjust(0.1, 0.16 / lines, 0.97, 1 - 0.1 / lines, wspace=0.28, hspace=0.36)
    for place, number in enumerate(wanted, 1):
        ax = figure.add_subplot(lines, 2, place)
        ax.locator_params(nbins=5)
        _PANELS[number - 1](ax, rows)
    return figure
