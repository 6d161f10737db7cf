"""The fitted curve along one variable, with its band and the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.classes import class_shares
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import MemorySource
from pyglm.blocks.whole_rows import collected
from pyglm.errors import PyglmError, one_of
from pyglm.inference.covariance import Covariance
from pyglm.inference.prediction import Prediction, undetermined_rows
from pyglm.interface.model import Model
from pyglm.interface.outcome import Outcome
from pyglm.plots import canvas, points
from pyglm.plots.sweep import Sweep
from pyglm.rlang.syntax import Name, Node

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_A_GROUP, _MOST_GROUPS = 20, 20
_RARE = 0.1
_LINE_STYLES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Scale:
    """What the y axis shows."""

    outcome: Outcome
    name: str

    def __post_init__(self) -> None:
        self.outcome.require(one_of("scale", self.name, ["response", "odds", "link"]))

    @property
    def is_probability(self) -> bool:
        return self.outcome.response_range == (0, 1) or bool(self.outcome.classes)

    def of_predictor(self, eta: Floats) -> Floats:
        """For an outcome with one linear predictor and nothing else."""
        return self.outcome.predict(self.name, [eta])[0]

    def of_mean(self, mu: Floats, weights: Floats) -> Floats:
        """NaN where the data has no place on this scale."""
        if self.name == "response":
            return mu
        eta = self.outcome.link_of(mu, weights)
        return np.full(len(mu), np.nan) if eta is None else self.of_predictor(eta)

    def label(self, sample: Sample) -> str:
        node, links = sample.formula.response, set(self.outcome.links)
        assert node is not None
        is_counts = node.label.startswith("cbind(") and not self.outcome.classes
        response = canvas.short(_named(node.children[0] if is_counts else node))
        if node.label.startswith("cbind(") and self.outcome.classes:
            response = "each class"
        if (reader := sample.recipe.response) and (success := reader.success):
            response += f" = {canvas.short(success)}"
        if self.name == "response" or links == {"identity"}:
            is_event = self.is_probability and self.outcome.is_discrete
            return f"Probability of {response}" if is_event else response
        if self.outcome.columns("link") or self.outcome.classes:
            return f"Linear predictor of {response}"
        if links == {"logit"}:
            return f"{'Odds' if self.name == 'odds' else 'Log odds'} of {response}"
        return (
            f"{links.pop()} of the {'probability of' if self.is_probability else 'mean'} {response}"
        )


def _named(node: Node) -> str:
    return node.name if isinstance(node, Name) else node.label


def _dodged(sweep: Sweep, x: Floats, place: int, count: int) -> Floats:
    """At each level, `count` curves stand side by side."""
    return x + 0.8 * ((place + 0.5) / count - 0.5) if sweep.column.is_discrete else x


def _draw_estimate(
    ax: "Axes", sweep: Sweep, x: Floats, values: Floats, colour: str, style: int = 0
) -> Any:
    """`values` holds the estimate and, where there is a band, its two ends."""
    if sweep.column.is_discrete:
        if len(values) == 3:
            ax.vlines(x, values[1], values[2], color=colour, linewidth=2, zorder=3)
        return ax.plot(
            x, values[0], "s^Dv"[style], color=colour, markeredgecolor="white", zorder=4
        )[0]
    if len(values) == 3:
        ax.fill_between(x, values[1], values[2], color=colour, alpha=0.2, linewidth=0, zorder=2.5)
    return ax.plot(x, values[0], _LINE_STYLES[style], color=colour, linewidth=2, zorder=3)[0]


def _draw_truth(ax: "Axes", sweep: Sweep, values: Floats) -> Any:
    """`values` has a row for each row of the sweep."""
    style, curves = "x" if sweep.column.is_discrete else "--", sweep.curves(values)
    curves = curves.reshape(-1, len(sweep.x))
    for place, curve in enumerate(curves):
        x = _dodged(sweep, sweep.x, place, len(curves))
        (line,) = ax.plot(x, curve, style, color=canvas.BLACK, linewidth=1.2, zorder=5)
    return line


def _draw_ticks(ax: "Axes", x: Floats, is_high: Bools, group: int, colour: str) -> None:
    """Rows that have no place on the y axis, along its top or bottom edge."""
    edges = np.abs(is_high - 0.015 - 0.025 * group)
    style = {"marker": "|", "markeredgewidth": 1, "markersize": 6}
    points.scatter(ax, x, edges, colour, transform=ax.get_xaxis_transform(), **style)


class _Data:
    """The observations, on the axes' scales."""

    def __init__(
        self, model: Model, sweep: Sweep, scale: Scale, to_mean_effect: Floats | None
    ) -> None:
        self.sweep, self.scale, self._to_mean_effect = sweep, scale, to_mean_effect
        self.x = sweep.column.on_axis(sweep.column.data)
        self.y = collected(model.source, lambda block: block.y)
        self.weights = collected(model.source, Block.prior_weights)
        is_shown = (self.weights > 0) & (sweep.x[0] <= self.x) & (self.x <= sweep.x[-1])
        self.groups = np.where(is_shown, sweep.group_of_rows(), -1)
        self._fewest = int(np.bincount(self.groups + 1, None, len(sweep.groups) + 1)[1:].min())
        self.is_binary = scale.is_probability and bool((self.y * self.y == self.y).all())
        self.note = "" if scale.is_probability else self._to_curves_offset(model)
        self.view: tuple[float, float] | None = None

    def zoom_if_rare(self, curves: Floats) -> None:
        """Where nearly every row is 0, or 1, an axis that held the rest would flatten the curves.

        The `view` is then the range of the curves and their bands, out to that commonest value.
        """
        ends, weights = curves[np.isfinite(curves)], self.weights
        if self.scale.name != "response" or not len(ends) or min(ends.min(), self.y.min()) < 0:
            return
        rare = _RARE * weights.sum()
        if weights @ (self.y != 0) < rare and self.y.max() > 2 * ends.max():
            self.view = 0.0, float(ends.max())
        elif self.scale.is_probability and weights @ (self.y != 1) < rare and ends.min() > 0.5:
            self.view = float(ends.min()), 1.0
        else:
            return
        top, bottom = (
            f"at {end:g}" if self.is_binary or end == shown else "off the axis"
            for end, shown in zip((1, 0), self.view[::-1], strict=True)
        )
        self.note = f"{self.note}\nTicks: rows {top} (top) and {bottom} (bottom)".strip()

    def _to_curves_offset(self, model: Model) -> str:
        """The curve holds the exposure still, so each observation is moved to that exposure."""
        shift = self.sweep.offset_shifts(model.sample)
        what = ["offset"] * (shift is not None)
        if self._to_mean_effect is not None:
            shift, what = self._to_mean_effect + (0 if shift is None else shift), [*what, "effects"]
        if shift is None:
            return ""
        if model.outcome.links[0] == "log":
            self.y, self.weights = self.y * np.exp(shift), self.weights * np.exp(-shift)
        elif (eta := model.outcome.link_of(self.y, self.weights)) is not None:
            self.y = model.outcome.mean([eta + shift])[0]
        else:
            return ""
        return f"Data rescaled to the curve's {' and '.join(what)}"

    def draw(self, ax: "Axes", group: int) -> Any:
        """Returns the marks of observed proportions, if it drew any."""
        rows = self.groups == group
        x, y, weights = self.x[rows], self.y[rows], self.weights[rows]
        if not len(x):
            return None
        colour = canvas.COLOURS[group] if self.sweep.by else canvas.GREY
        x = spread = _dodged(self.sweep, x, group, len(self.sweep.groups))
        if self.sweep.column.is_discrete:
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
            spread = x + jitter / len(self.sweep.groups)
        if self.view:
            is_inside = (self.view[0] < y) & (y < self.view[1])
            _draw_ticks(ax, spread[~is_inside], y[~is_inside] > self.view[0], group, colour)
            points.scatter(ax, spread[is_inside], y[is_inside], colour)
        elif self.is_binary and self.scale.name != "response":
            _draw_ticks(ax, spread, y == 1, group, colour)  # Here 0 and 1 are infinite.
        elif len(x) <= points.MOST_POINTS and np.ptp(weights):
            areas = 5 + 90 * weights / self.weights.max()
            ax.scatter(spread, self.scale.of_mean(y, weights), areas, colour, alpha=0.5, lw=0)
        else:
            # Groups would hide one another on the lines at 0 and 1, so each moves out a little.
            shift = self.is_binary * 0.02 * group * (2 * y - 1)
            points.scatter(ax, spread, self.scale.of_mean(y, weights) + shift, colour)
        # Proportions average over the other variables, so they would miss a curve that holds them.
        if not self.is_binary or self.sweep.held or self._to_mean_effect is not None:
            return None
        return self._proportions(ax, x, y, weights, colour)

    def draw_shares(self, ax: "Axes", classes: int) -> Any:
        """The observed share of each class, where the curves hold nothing still."""
        rows, marks = self.groups == 0, None
        if not self.sweep.held and not self.sweep.by and rows.any():
            for k, shares in enumerate(class_shares(self.y[rows], classes)):
                x = _dodged(self.sweep, self.x[rows], k, classes)
                marks = self._proportions(ax, x, shares, self.weights[rows], canvas.COLOURS[k])
        return marks

    def _proportions(self, ax: "Axes", x: Floats, y: Floats, weights: Floats, colour: str) -> Any:
        count = min(self._fewest // _ROWS_A_GROUP, _MOST_GROUPS)
        if self.sweep.column.is_discrete:
            count = len(self.sweep.x)
        elif count < 3:
            return None
        x, means, totals = points.group_means(x, y, weights, count)
        values = self.scale.of_mean(means, totals)
        return ax.plot(x, values, "o", color=colour, markerfacecolor="none", zorder=4)[0]


def _keep_in_view(ax: "Axes", curves: Floats) -> None:
    """A band on an unbounded scale can be so wide that it flattens everything else."""
    shown = np.concatenate(
        [curves.ravel(), *(np.asarray(line.get_ydata(), float) for line in _in_data_units(ax))]
    )
    shown = shown[np.isfinite(shown)]
    if len(shown) and (height := np.ptp(shown)):
        top = shown.max() + 4 * height
        if ax.get_ylim()[1] > 3 * top > 0:
            ax.set_ylim(min(shown.min(), 0) - 0.05 * height, shown.max() + height)


def _leave_room_for_ticks(ax: "Axes", view: tuple[float, float], groups: int) -> None:
    low, high = min(view[0], ax.dataLim.y0), max(view[1], ax.dataLim.y1)
    room = (0.03 + 0.035 * groups) * (high - low)
    ax.set_ylim(low - room, high + room)
    ax.set_yticks([y for y in ax.get_yticks() if low - room / 9 <= y <= high + room / 9])


def _in_data_units(ax: "Axes") -> list[Any]:
    return [line for line in ax.lines if line.get_transform() == ax.transData]


def _diverges(model: Model, sweep: Sweep) -> Bools:
    """The rows whose prediction is not settled by the data that is not separated."""
    if (directions := model.divergent_directions) is None:
        return np.zeros(sweep.source.rows, bool)
    marked = undetermined_rows(model, directions)
    return collected(sweep.source, lambda block: marked(block).astype(float)) > 0


def _fitted_curves(sweep: Sweep, prediction: Prediction, diverges: Bools) -> Floats:
    """By measure (the estimate, then any ends), column of the prediction, group and x."""
    values = collected(sweep.source, prediction).reshape(len(diverges), -1)
    if prediction.cutoff is None:
        return sweep.curves(values)[None]
    fit, _, lower, upper = np.hsplit(values, 4)
    lower[diverges] = upper[diverges] = np.nan
    return np.array([sweep.curves(measure) for measure in (fit, lower, upper)])


def _hold_effects(model: Model, sweep: Sweep) -> Floats:
    """Puts the curve at the mean absorbed effect, and returns that less each row's own."""
    zeros = np.zeros(model.sample.schema.width)
    with_effects, without = (
        collected(source, lambda block: block.predictor(zeros))
        for source in (model.source, model.sample.source)
    )
    effects = with_effects - without
    assert isinstance(sweep.source, MemorySource)
    sweep.source = sweep.source.with_offset(np.full(sweep.source.rows, effects.mean()))
    return np.asarray(effects.mean() - effects)


def _names(sweep: Sweep, columns: Sequence[str], alone: str) -> list[str]:
    """Of the curves, by column of the prediction and then by group."""
    groups = sweep.group_names()
    if len(columns) > len(canvas.COLOURS) or (columns and len(groups) > len(_LINE_STYLES)):
        raise PyglmError(
            f"a plot can tell apart {len(canvas.COLOURS)} classes, and beside them "
            f"{len(_LINE_STYLES)} values of by=. Merge classes, or choose values with at=."
        )
    pairs = product(map(canvas.short, columns or [""]), groups or [""])
    return [", ".join(filter(None, pair)) or alone for pair in pairs]


def draw_curve(
    model: Model,
    sweep: Sweep,
    scale_name: str,
    true: Floats | None,
    covariance: Covariance | None,
    level: float | None,
    ax: "Axes | None",
) -> "Axes":
    """There is no band with no `level`, nor with absorbed effects, which have no covariance."""
    to_mean_effect = None
    if not model.has_whole_predictor:
        to_mean_effect, level = _hold_effects(model, sweep), None
    scale, diverges = Scale(model.outcome, scale_name), _diverges(model, sweep)
    prediction = Prediction.of(model, scale.name, None if level is None else covariance, level)
    curves, columns = _fitted_curves(sweep, prediction, diverges), model.outcome.columns(scale.name)
    curves = curves[:1] if diverges.all() else curves
    band = f", {canvas.percent(level)} band" if level and len(curves) > 1 else ""
    names, groups = _names(sweep, columns, f"fit{band}"), len(sweep.groups)
    has_margin = ax is None and len(names) > 1
    ax, data = (
        canvas.panel(ax, 7.5 if has_margin else 6),
        _Data(model, sweep, scale, to_mean_effect),
    )
    entries, colours = [], canvas.COLOURS * 2
    skipped = max(len(model.outcome.classes) - len(columns), 0)
    for place, name in enumerate(names):
        column, group = divmod(place, groups)
        # A class keeps its colour on the link scale, where the baseline has no curve.
        colour, style = (column + skipped, group) if columns else (group, 0)
        x, values = _dodged(sweep, sweep.x, place, len(names)), curves[:, column, group]
        entries.append((_draw_estimate(ax, sweep, x, values, colours[colour], style), name))
    if true is not None:
        truth = collected(sweep.source, replace(Prediction.of(model, scale.name), values=true))
        entries.append((_draw_truth(ax, sweep, truth), "truth"))
    if columns or model.outcome.classes:
        observed = [data.draw_shares(ax, len(columns))] if scale.name == "response" else []
    else:
        data.zoom_if_rare(curves)
        observed = [data.draw(ax, group) for group in range(groups)]
    entries += [(marks, "observed, grouped") for marks in observed if marks][:1]
    note = "Separated data: no band where the estimate is not finite" if diverges.any() else ""
    if to_mean_effect is not None:
        note = f"Fixed effects at their mean; no band, as they have no errors\n{note}".strip()
    sweep.label(ax, scale.label(model.sample), f"{note}\n{data.note}".strip())
    if data.view:
        _leave_room_for_ticks(ax, data.view, groups)
    elif scale.name != "link" and not (scale.is_probability and scale.name == "response"):
        _keep_in_view(ax, curves[0])
    margin = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if has_margin else {}
    title = sweep.by and canvas.plain(canvas.short(sweep.by.name))
    if title and columns:
        title = f"{'class' if model.outcome.classes else 'part'}, {title}"
    canvas.legend(ax, entries, title=title, **margin)
    return ax


def draw_band(
    sample: Sample,
    sweep: Sweep,
    scale: Scale,
    band: Callable[[Block], Floats],
    true: Floats,
    name: str,
    ax: "Axes",
) -> None:
    """A curve with no data. `band` gives each row's linear predictor, and the two ends of it."""
    middle, *ends = sweep.curves(scale.of_predictor(collected(sweep.source, band)))[:, 0]
    truth = collected(sweep.source, lambda block: block.predictor(true))
    values = np.array([middle, np.minimum(*ends), np.maximum(*ends)])
    entries = [
        (_draw_estimate(ax, sweep, sweep.x, values, canvas.COLOURS[0]), name),
        (_draw_truth(ax, sweep, scale.of_predictor(truth)), "truth"),
    ]
    sweep.label(ax, scale.label(sample))
    canvas.legend(ax, entries)
