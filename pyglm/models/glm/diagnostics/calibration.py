"""The ROC curve and the calibration plot."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.inference.probabilities import cutoff
from pyglm.models.glm.diagnostics.classification import outcomes_of, risk_groups
from pyglm.models.glm.model import GLM
from pyglm.plots import canvas, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_roc(table: pd.DataFrame, auc: float, ax: "Axes | None") -> "Axes":
    x, y = 1 - table["specificity"].to_numpy(), table["sensitivity"].to_numpy()
    if len(x) > points.MOST_POINTS:
        # Keep both ends of each stretch that moves by less than a pixel.
        moves = np.diff(np.floor((x + y) * points.MOST_POINTS / 4)) != 0
        kept = np.append(True, moves) | np.append(moves, True)
        x, y = x[kept], y[kept]
    ax = canvas.panel(ax, 4.6, 4.6)
    ax.plot(x, y, color=canvas.BLUE, linewidth=2)
    ax.plot([0, 1], [0, 1], **canvas.GUIDE)
    ax.set_aspect("equal")
    canvas.label(ax, "1 - specificity", "Sensitivity", f"ROC curve, area {auc:.3f}")
    return ax


def _score_interval(share: Floats, trials: Floats, reach: float) -> tuple[Floats, Floats]:
    """Wilson's, which keeps a width where the share is 0 or 1."""
    pull = reach**2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def draw_calibration(model: GLM, groups: int, level: float, ax: "Axes | None") -> "Axes":
    reach = cutoff(level)
    table = risk_groups(outcomes_of(model, "a calibration plot"), groups)
    trials = (table["observed 0"] + table["observed 1"]).to_numpy()
    expected, observed = (table[name].to_numpy() / trials for name in ("expected 1", "observed 1"))
    lower, upper = _score_interval(observed, trials, reach)
    ax = canvas.panel(ax, 4.6, 4.6)
    ax.plot(expected, observed, "o", color=canvas.BLUE, markersize=5)
    ax.vlines(expected, lower, upper, color=canvas.BLUE, linewidth=1)
    top = max(upper.max(), expected.max())
    ax.plot([0, top], [0, top], **canvas.GUIDE)
    ax.set_aspect("equal")
    title = f"Calibration in {len(table)} groups, {canvas.percent(level)} intervals"
    canvas.label(ax, "Fitted probability", "Observed proportion", title)
    return ax
