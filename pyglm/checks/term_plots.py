"""Each term's part of a linear predictor against its variable, as R's `termplot`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyglm.arrays import Floats, Ints, row_dots
from pyglm.blocks.source import MemorySource
from pyglm.blocks.whole_rows import collected, require_local
from pyglm.design.schema import Schema, TermColumns
from pyglm.errors import FitError, PyglmError, one_of
from pyglm.inference.covariance import Covariance
from pyglm.interface.model import Model
from pyglm.interface.parameters import spread
from pyglm.plots import canvas, points
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CURVE_POINTS = 200
_MOST_PANELS = 24
_MOST_LABELS = 30


class _Panel(NamedTuple):
    predictor: int
    schema: Schema
    term: TermColumns
    name: str
    """Of what is on the horizontal axis."""
    x: Floats
    levels: Sequence[str] | None


def _panels(model: Model) -> Iterator[_Panel]:
    """A term in an interaction has no one effect, so it has no panel."""
    sample, scope = model.sample, model.sample.scope.branched()
    used = sample.recipe.selection.rows(scope).used
    for number, schema in enumerate(spread(sample.schemas, len(model.predictors.spans))):
        crossed = [entry.term.members for entry in schema.terms if len(entry.term.members) > 1]
        for entry in schema.terms:
            if any(entry.term.members <= members for members in crossed):
                continue
            node = entry.term.variables[0]
            variable, name = schema.variables[node.label], node.label
            x, names = variable.values(scope, used), set(filter(scope.is_per_row, node.names()))
            if not variable.levels and len(names) == 1:  # ns(age, 3) is drawn against age.
                vector = per_row(column := syntax.name(names.pop()), scope)
                if not vector.is_coded:
                    x, name = vector.floats, column.name
            if x.ndim == 1 or x.shape[1] == 1:
                x = x.ravel().astype(float)[slice(None) if used is None else used]
                yield _Panel(number, schema, entry, name, x, variable.levels)


def _design_rows(model: Model, panel: _Panel, rows: Ints) -> tuple[Floats, Floats]:
    """The term's columns on some rows, and the means that they are centred on."""
    source, columns = model.source, np.array(panel.term.columns)
    assert isinstance(source, MemorySource)
    is_chosen, found, sums, start = np.isin(np.arange(source.rows), rows), [], [], 0
    for block in source.blocks:
        design = model.predictors.designs(block)[panel.predictor]
        found.append(design.take(is_chosen[start : (start := start + block.rows)]).columns(columns))
        sums.append(design.sums(np.ones(block.rows))[columns])
    means = np.sum(sums, axis=0) / source.rows * panel.schema.formula.has_intercept
    return np.vstack(found)[rows.argsort().argsort()], means


def _draw(
    ax: "Axes", model: Model, panel: _Panel, matrix: Floats, reach: float, residuals: Floats | None
) -> None:
    x, rows = np.unique(panel.x, return_index=True)
    if not panel.levels and len(x) > _CURVE_POINTS:  # Even in x and in rank, for skewed variables.
        even = np.searchsorted(x, np.linspace(x[0], x[-1], _CURVE_POINTS // 2))
        chosen = np.union1d(even, np.linspace(0, len(x) - 1, _CURVE_POINTS // 2).astype(int))
        x, rows = x[chosen], rows[chosen]
    design, means = _design_rows(model, panel, rows)
    design, own = (
        design - means,
        model.predictors.spans[panel.predictor].start + np.array(panel.term.columns),
    )
    coefficients, estimated = model.parameters.values[own], model.parameters.estimated[own]
    fit, free, own = design @ coefficients, design[:, estimated], own[estimated]
    margin = reach * np.sqrt(np.maximum(row_dots(free @ matrix[np.ix_(own, own)], free), 0))
    if residuals is not None:
        alone = np.zeros(panel.schema.width)
        alone[np.array(panel.term.columns)] = coefficients
        partial = collected(model.source, lambda block: block.times(alone)) - means @ coefficients
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(partial)) * bool(panel.levels)
        points.scatter(ax, panel.x + jitter, partial + residuals, canvas.GREY)
    if panel.levels:
        ax.plot(x, fit, "o", color=canvas.BLUE)
        ax.vlines(x, fit - margin, fit + margin, color=canvas.BLUE)
        ticks = range(0, len(panel.levels), len(panel.levels) // _MOST_LABELS + 1)
        names = [canvas.plain(canvas.short(panel.levels[k])) for k in ticks]
        ax.set_xticks(ticks, names, rotation=90 * (sum(map(len, names)) > 28))
        ax.set_xlim(-0.5, len(panel.levels) - 0.5)
    else:
        ax.plot(x, fit, color=canvas.BLUE, linewidth=2)
        ax.fill_between(x, fit - margin, fit + margin, color=canvas.BLUE, alpha=0.2, linewidth=0)
    ax.axhline(0, **canvas.GUIDE)
    parts, label = model.outcome.parts, canvas.short(panel.term.term.label)
    title = parts[panel.predictor] if len(parts) > 1 else ""
    canvas.label(ax, canvas.short(panel.name), f"Partial for {label}", title)


def _chosen(model: Model, terms: str | Sequence[str] | None) -> list[_Panel]:
    panels = list(_panels(model))
    if not panels:
        raise FitError(
            "this model has no term that stands alone, outside an interaction. Use plot_curve()."
        )
    if terms is None:
        return panels
    known = dict.fromkeys(name for p in panels for name in (p.term.term.label, p.name))
    wanted = terms if isinstance(terms, list | tuple) and terms else [terms]
    names = {one_of("a term outside the interactions", name, known) for name in wanted}
    return [panel for panel in panels if names & {panel.term.term.label, panel.name}]


def draw_terms(
    model: Model,
    terms: str | Sequence[str] | None,
    has_residuals: bool,
    covariance: Covariance,
    level: float,
    ax: "Axes | None",
) -> "Axes | Figure":
    require_local(model.source, "plot_terms()")
    panels, residuals = _chosen(model, terms), None
    if len(panels) > (most := _MOST_PANELS if ax is None else 1):
        raise PyglmError(f"there are {len(panels)} panels and room for {most}. Choose with terms=.")
    if has_residuals:
        if "working" not in model.residual_kinds:
            raise FitError("this model has no partial residuals. Leave out partial_resid=.")
        residuals = collected(model.source, model.residuals("working"))
    matrix, reach = covariance.matrix(), covariance.cutoff(level)
    if len(panels) == 1:
        _draw(ax := canvas.panel(ax), model, panels[0], matrix, reach, residuals)
        return ax
    across = 2 if len(panels) in (2, 4) else 3
    down = -(-len(panels) // across)
    figure, shared = canvas.new_figure(3.3 * across, 2.9 * down), dict[int, "Axes"]()
    for place, panel in enumerate(panels, 1):  # One scale for a predictor, so that terms compare.
        own = figure.add_subplot(down, across, place, sharey=shared.get(panel.predictor))
        shared[panel.predictor] = own
        _draw(own, model, panel, matrix, reach, residuals)
    return figure
