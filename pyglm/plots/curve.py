"""The fitted curve along one variable, with its band and the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.design.syntax import Name, Node
from pyglm.errors import FitError, one_of
from pyglm.families import Family
from pyglm.fitting.model import Model
from pyglm.inference.prediction import count_inestimable, predict
from pyglm.plots import canvas, points
from pyglm.plots.sweep import Sweep
from pyglm.sources.block import Block
from pyglm.sources.sample import Sample
from pyglm.sources.whole_rows import collected

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_A_GROUP, _MOST_GROUPS = 20, 20


@dataclass(frozen=True)
class Scale:
    """What the y axis shows."""

    family: Family
    name: str

    def __post_init__(self) -> None:
        one_of("scale", self.name, ["response", "odds", "link"])
        if self.name == "odds" and self.family.link.name != "logit":
            raise FitError(f"odds need the logit link, and this model has {self.family.link.name}.")

    def of_predictor(self, eta: Floats) -> Floats:
        if self.name == "response":
            return self.family.link.inverse(eta)
        return np.exp(eta) if self.name == "odds" else eta

    def of_mean(self, mu: Floats, weights: Floats) -> Floats:
        """A mean at the edge of its range moves inwards as R's start does, to stay finite."""
        if self.name == "response":
            return mu
        eta = self.family.link.apply(mu)
        inside = self.family.link.apply(self.family.start(mu, weights))
        return self.of_predictor(np.where(np.isfinite(eta), eta, inside))

    def label(self, sample: Sample) -> str:
        node, link = sample.formula.response, self.family.link.name
        assert node is not None
        is_counts = node.label.startswith("cbind(")
        response = canvas.short(_named(node.children[0] if is_counts else node))
        if self.name == "response" or link == "identity":
            return f"Probability of {response}" if self.family.is_binomial else response
        if link == "logit":
            return f"{'Odds' if self.name == 'odds' else 'Log odds'} of {response}"
        return f"{link} of the {'probability of' if self.family.is_binomial else 'mean'} {response}"


def _named(node: Node) -> str:
    return node.name if isinstance(node, Name) else node.label


def _dodged(sweep: Sweep, x: Floats, group: int) -> Floats:
    """At each level, the groups stand side by side."""
    count = len(sweep.groups)
    return x + 0.8 * ((group + 0.5) / count - 0.5) if sweep.column.is_discrete else x


def draw_estimate(ax: "Axes", sweep: Sweep, group: int, values: Floats) -> Any:
    """`values` holds the estimate and, where there is a band, its two ends."""
    x, colour = _dodged(sweep, sweep.x, group), canvas.COLOURS[group]
    if sweep.column.is_discrete:
        if len(values) == 3:
            ax.vlines(x, values[1], values[2], color=colour, linewidth=2, zorder=3)
        return ax.plot(x, values[0], "s", color=colour, markeredgecolor="white", zorder=4)[0]
    if len(values) == 3:
        ax.fill_between(x, values[1], values[2], color=colour, alpha=0.2, linewidth=0, zorder=2.5)
    return ax.plot(x, values[0], color=colour, linewidth=2, zorder=3)[0]


def draw_truth(ax: "Axes", sweep: Sweep, scale: Scale, coefficients: Floats) -> Any:
    eta = collected(sweep.source, lambda block: block.predictor(coefficients))
    style = "x" if sweep.column.is_discrete else "--"
    for group, values in enumerate(sweep.curves(scale.of_predictor(eta))[0]):
        x = _dodged(sweep, sweep.x, group)
        (line,) = ax.plot(x, values, style, color=canvas.BLACK, linewidth=1.2, zorder=5)
    return line


class _Data:
    """The observations, on the axes' scales."""

    def __init__(self, model: Model, sweep: Sweep, scale: Scale) -> None:
        self.sweep, self.scale = sweep, scale
        self.x = sweep.column.on_axis(sweep.column.data)
        self.y = collected(model.source, lambda block: block.y)
        self.weights = collected(model.source, Block.prior_weights)
        is_shown = (self.weights > 0) & (sweep.x[0] <= self.x) & (self.x <= sweep.x[-1])
        self.groups = np.where(is_shown, sweep.group_of_rows(), -1)
        self._fewest = int(np.bincount(self.groups + 1, None, len(sweep.groups) + 1)[1:].min())
        self.is_binary = model.family.is_binomial and not model.totals.non_binary

    def draw(self, ax: "Axes", group: int) -> Any:
        """Returns the marks of observed proportions, if it drew any."""
        rows = self.groups == group
        x, y, weights = self.x[rows], self.y[rows], self.weights[rows]
        if not len(x):
            return None
        colour = canvas.COLOURS[group] if self.sweep.by else canvas.GREY
        x = spread = _dodged(self.sweep, x, group)
        if self.sweep.column.is_discrete:
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
            spread = x + jitter / len(self.sweep.groups)
        if self.is_binary and self.scale.name != "response":
            # Outcomes of 0 and 1 are infinite here, so they become ticks along the edges.
            edges = np.abs(y - 0.015 - 0.025 * group)
            ticks = {"marker": "|", "markeredgewidth": 1, "markersize": 6}
            points.scatter(ax, spread, edges, colour, transform=ax.get_xaxis_transform(), **ticks)
        elif len(x) <= points.MOST_POINTS and np.ptp(weights):
            areas = 5 + 90 * weights / self.weights.max()
            ax.scatter(spread, self.scale.of_mean(y, weights), areas, colour, alpha=0.5, lw=0)
        else:
            # Groups would hide one another on the lines at 0 and 1, so each moves out a little.
            shift = self.is_binary * 0.02 * group * (2 * y - 1)
            points.scatter(ax, spread, self.scale.of_mean(y, weights) + shift, colour)
        # Proportions average over the other variables, so they would miss a curve that holds them.
        if not self.is_binary or self.sweep.held:
            return None
        return self._proportions(ax, x, y, weights, colour)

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


def _in_data_units(ax: "Axes") -> list[Any]:
    return [line for line in ax.lines if line.get_transform() == ax.transData]


def _diverges(model: Model, sweep: Sweep) -> Bools:
    """The rows whose prediction is not settled by the data that is not separated."""
    if model.divergence is None:
        return np.zeros(sweep.source.rows, bool)
    free = model.divergence.search.demands.basis

    def by_row(block: Block) -> Floats:
        rows = (block.take(slice(row, row + 1)) for row in range(block.rows))
        return np.array([count_inestimable(free, row) for row in rows], float)

    return collected(sweep.source, by_row) > 0


def _fitted_curves(
    model: Model, sweep: Sweep, scale: Scale, level: float | None, diverges: Bools
) -> Floats:
    if level is None:
        return sweep.curves(predict(model, sweep.source, scale.name, False, None, 0).to_numpy())
    fitted = predict(model, sweep.source, scale.name, False, "confidence", level)
    fitted.loc[diverges, ["lower", "upper"]] = np.nan
    return sweep.curves(fitted[["fit", "lower", "upper"]].to_numpy())


def draw_curve(
    model: Model,
    sweep: Sweep,
    scale: Scale,
    true: Floats | None,
    level: float | None,
    ax: "Axes | None",
) -> "Axes":
    """With no `level` there is no band."""
    diverges = _diverges(model, sweep)
    curves = _fitted_curves(model, sweep, scale, None if diverges.all() else level, diverges)
    has_margin = ax is None and sweep.by is not None
    ax, data = canvas.panel(ax, 7.5 if has_margin else 6), _Data(model, sweep, scale)
    names = sweep.group_names() or [
        f"fit, {canvas.percent(level)} band" if level and len(curves) > 1 else "fit"
    ]
    entries = [(draw_estimate(ax, sweep, g, curves[:, g]), name) for g, name in enumerate(names)]
    if true is not None:
        entries.append((draw_truth(ax, sweep, scale, true), "truth"))
    proportions = [marks for group in range(len(names)) if (marks := data.draw(ax, group))]
    entries += [(marks, "observed, grouped") for marks in proportions[:1]]
    note = "Separated data: no band where the estimate is not finite" if diverges.any() else ""
    sweep.label(ax, scale.label(model.sample), note)
    if scale.name != "link" and not (model.family.is_binomial and scale.name == "response"):
        _keep_in_view(ax, curves[0])
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if has_margin else {}
    title = sweep.by and canvas.plain(canvas.short(sweep.by.name))
    canvas.legend(ax, entries, title=title, **place)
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
    values = np.array([middle, np.minimum(*ends), np.maximum(*ends)])
    entries = [
        (draw_estimate(ax, sweep, 0, values), name),
        (draw_truth(ax, sweep, scale, true), "truth"),
    ]
    sweep.label(ax, scale.label(sample))
    canvas.legend(ax, entries)
