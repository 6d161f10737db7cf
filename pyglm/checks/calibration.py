"""The calibration plot."""

from typing import TYPE_CHECKING

import numpy as np

from pyglm.arrays import Floats
from pyglm.checks.classification import outcomes_of, risk_groups
from pyglm.checks.observed import Observed
from pyglm.inference.probabilities import cutoff
from pyglm.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _score_interval(share: Floats, trials: Floats, reach: float) -> tuple[Floats, Floats]:
    """Wilson's, which keeps a width where the share is 0 or 1."""
    pull = reach**2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def draw_calibration(rows: Observed, groups: int, level: float, ax: "Axes | None") -> "Axes":
    reach = cutoff(level)
    table = risk_groups(outcomes_of(rows), groups)
    trials = (table["observed 0"] + table["observed 1"]).to_numpy()
    expected, observed = (table[name].to_numpy() / trials for name in ("expected 1", "observed 1"))
    lower, upper = _score_interval(observed, trials, reach)
    ax = canvas.panel(ax, 4.6, 4.6)
    ax.plot(expected, observed, "o", color=canvas.BLUE, markersize=5)
    ax.vlines(expected, lower, upper, color=canvas.BLUE, linewidth=1)
    # The axes follow the data, which for a rare or a nearly certain outcome is a narrow range.
    ends = [min(lower.min(), expected.min()), max(upper.max(), expected.max())]
    ax.plot(ends, ends, **canvas.GUIDE)
    ax.set_aspect("equal")
    title = f"Calibration in {len(table)} groups, {canvas.percent(level)} intervals"
    kind = "Predicted" if rows.is_held_out else "Fitted"
    canvas.label(ax, f"{kind} probability", "Observed proportion", title)
    return ax
