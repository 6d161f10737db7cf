"""Observed against expected: binned residuals, and the rootogram of a model of counts."""

import math
from typing import TYPE_CHECKING

import numpy as np

from pyglm.arrays import Floats
from pyglm.checks.classification import group_count, tied_runs
from pyglm.checks.observed import Observed, is_binary
from pyglm.errors import FitError
from pyglm.inference.simulation import count_of
from pyglm.interface.outcome import Outcome
from pyglm.likelihood.rows import RowLikelihood
from pyglm.plots import canvas
from pyglm.progress import tracked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS = 100
_MOST_BARS = 60
_LARGEST_COUNT = 10_000


def _model_variances(rows: Observed, residuals: Floats) -> Floats | None:
    """At unit weight. A bin's own spread is far too small where it happens to have no event."""
    mean, family = rows.means[-1], rows.outcome.family
    if family is None:
        return mean * (1 - mean) if rows.outcome.classes else None
    variances = family.variance(mean)
    if family.has_unit_dispersion:
        return variances
    return variances * float(np.mean(rows.weights * np.square(residuals) / variances))


def draw_binned(rows: Observed, bins: int | None, ax: "Axes | None") -> "Axes":
    """Gelman and Hill's (2007) plot. Rows with the same prediction share a bin."""
    if rows.outcome.classes and not is_binary(rows.outcome):
        raise FitError("binned residuals need one prediction a row, not one a class. Use score().")
    mean, weights, size = rows.means[-1], rows.weights, len(rows.y)
    usual = math.isqrt(size) if size >= 100 else min(10, size // 2)
    bins = min(usual, _MOST_BINS) if bins is None else group_count(bins)
    order, starts = tied_runs(mean)
    group = np.empty(size, np.intp)
    numbers = np.unique(starts * bins // size, return_inverse=True)[1]
    group[order] = np.repeat(numbers, np.diff(starts, append=size))
    residuals, counts = rows.responses[-1] - mean, np.bincount(group)
    totals = np.bincount(group, weights)
    x, y = (np.bincount(group, weights * values) / totals for values in (mean, residuals))
    variances = _model_variances(rows, residuals)
    if variances is None:
        variances = weights * np.square(residuals - y[group]) * (counts / (counts - 1))[group]
    band = 2 * np.sqrt(np.bincount(group, weights * variances)) / totals
    ax, is_outside = canvas.panel(ax), np.abs(y) > band
    ax.plot(x[~is_outside], y[~is_outside], "o", color=canvas.BLUE, markersize=4.5)
    ax.plot(x[is_outside], y[is_outside], "D", color=canvas.VERMILION, markersize=4.5)
    ax.plot(x, np.transpose([band, -band]), color=canvas.GREY, linewidth=0.8)
    ax.axhline(0, **canvas.GUIDE)
    title = f"Binned residuals: {is_outside.sum()} of {len(x)} beyond two standard errors"
    canvas.label(ax, "Mean prediction", "Mean residual", title)
    return ax


def require_counts(outcome: Outcome, description: str) -> None:
    family = outcome.family
    has_distribution = family is None or family.distribution is not None
    if not (has_distribution and outcome.is_discrete and outcome.response_range == (0, math.inf)):
        raise FitError(
            f"a rootogram needs a distribution of counts, and this fit is {description}. "
            "Use a Poisson, negative binomial, zero-inflated or hurdle fit."
        )


def _probabilities(rows: Observed, count: int) -> Floats:
    y, family = np.full(len(rows.y), float(count)), rows.outcome.family
    if family and family.distribution:
        return np.exp(family.distribution.log_density(y, rows.means[0], np.ones(1), None, 1.0))
    assert isinstance(rows.outcome, RowLikelihood)
    return np.exp(rows.outcome.rows(y, rows.inputs).log_lik)


def draw_rootogram(rows: Observed, largest: int | None, response: str, ax: "Axes | None") -> "Axes":
    """Kleiber and Zeileis's (2016) hanging rootogram. Large counts share bars."""
    if (np.abs(rows.y - np.rint(rows.y)) > 1e-7).any():
        raise FitError(
            f"a rootogram needs whole counts, and {response} has others. For rates, fit the "
            "counts with an offset."
        )
    if largest is None:
        largest = min(int(rows.y.max()), max(20, int(np.quantile(rows.y, 0.99))))
    else:
        largest = count_of("max", largest)
    if largest > _LARGEST_COUNT:
        raise FitError(
            f"the counts reach {largest:,}, too many for a rootogram. Give a max= of "
            f"{_LARGEST_COUNT:,} or less, or use plot_binned()."
        )
    width = largest // _MOST_BARS + 1
    starts = np.arange(0, largest + 1, width)
    counts = tracked(range(len(starts) * width), "rootogram")
    each = np.array([_probabilities(rows, count) @ rows.weights for count in counts])
    expected = np.sqrt(np.add.reduceat(each, starts))
    bars = np.minimum(np.rint(rows.y) // width, len(starts)).astype(np.intp)
    observed = np.sqrt(np.bincount(bars, rows.weights, len(starts) + 1)[:-1])
    ax, x = canvas.panel(ax), starts + (width - 1) / 2
    ax.use_sticky_edges = False  # Otherwise the lowest bar would touch the frame.
    drawn = ax.bar(x, observed, 0.9 * width, expected - observed, color=canvas.SKY)
    (line,) = ax.plot(x, expected, "o-", color=canvas.VERMILION, markersize=4)
    ax.axhline(0, color=canvas.BLACK, linewidth=0.8)
    ax.locator_params(axis="x", integer=True)
    canvas.legend(ax, [(drawn, "Observed"), (line, "Expected")])
    beyond = np.count_nonzero(bars == len(starts))
    note = f" ({beyond:,} larger not shown)" if beyond else ""
    canvas.label(ax, canvas.short(response) + note, "Square root of frequency", "Hanging rootogram")
    return ax
