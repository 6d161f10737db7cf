"""The lift chart: observed and predicted rates in groups of equal exposure."""

from typing import TYPE_CHECKING

import numpy as np

from pyglm.checks.classification import group_count
from pyglm.checks.observed import Observed, is_binary
from pyglm.checks.scores import ranked
from pyglm.errors import FitError
from pyglm.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_lift(rows: Observed, groups: int, response: str, ax: "Axes | None") -> "Axes":
    if rows.outcome.classes and not is_binary(rows.outcome):
        raise FitError("a lift chart needs one prediction a row, not one a class. Use score().")
    totals, groups = ranked(rows), group_count(groups)
    middles = (np.cumsum(totals.exposure) - totals.exposure / 2) / totals.exposure.sum()
    group = np.unique((middles * groups).astype(int), return_inverse=True)[1]
    exposure, observed, expected = (np.bincount(group, column) for column in totals)
    places, ax = np.arange(1, len(exposure) + 1), canvas.panel(ax)
    (seen,) = ax.plot(places, observed / exposure, "o-", color=canvas.BLUE)
    (predicted,) = ax.plot(places, expected / exposure, "s--", color=canvas.VERMILION, markersize=4)
    overall = ax.axhline(observed.sum() / exposure.sum(), **canvas.GUIDE)
    canvas.legend(ax, [(seen, "Observed"), (predicted, "Predicted"), (overall, "Overall")])
    ax.set_xticks(places[:: -(-len(places) // 20)])
    has_exposure = bool((rows.exposure != 1).any())
    unit = "exposure" if has_exposure else "weight" if np.ptp(rows.weights) else "size"
    canvas.label(
        ax,
        f"Groups by prediction, of about equal {unit}",
        f"{canvas.short(response)} for a unit of exposure"
        if has_exposure
        else f"Mean of {canvas.short(response)}",
        f"Lift on {len(rows.y):,} {'held-out' if rows.is_held_out else 'fitted'} rows",
    )
    return ax
