"""The ROC curve, with DeLong's interval for the area under it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyglm.blocks.source import quietly
from pyglm.checks.classification import area_under_curve, outcomes_of
from pyglm.checks.observed import Observed
from pyglm.errors import FitError
from pyglm.inference.probabilities import cutoff
from pyglm.plots import canvas, points
from pyglm.rformat import Frame, Report, Tabular, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class ROC(Tabular):
    """The area under the curve, and in `table` its thresholds, specificities and sensitivities.

    `lower` and `upper` are the ends of DeLong's interval for the area.
    """

    auc: float
    table: Frame
    lower: float
    upper: float
    level: float

    def _lines(self) -> list[str]:
        auc, lower, upper = (format_number(v, 4) for v in (self.auc, self.lower, self.upper))
        interval = f"{canvas.percent(self.level)} CI: {lower}-{upper} (DeLong)"
        return [f"Area under the curve: {auc}", interval]

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _report(self) -> Report:
        return Report(self.table, "ROC curve", self._lines())

    def _repr_html_(self) -> str:
        """The area is the answer, and there is a threshold for nearly every row."""
        return "\n".join(f"<p>{line}</p>" for line in self._lines())

    @quietly
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Sensitivity against one minus specificity."""
        x, y = 1 - self.table["specificity"].to_numpy(), self.table["sensitivity"].to_numpy()
        if len(x) > points.MOST_POINTS:
            # Keep both ends of each stretch that moves by less than a pixel.
            moves = np.diff(np.floor((x + y) * points.MOST_POINTS / 4)) != 0
            kept = np.append(True, moves) | np.append(moves, True)
            x, y = x[kept], y[kept]
        ax = canvas.panel(ax, 4.6, 4.6)
        ax.plot(x, y, color=canvas.BLUE, linewidth=2)
        ax.plot([0, 1], [0, 1], **canvas.GUIDE)
        ax.set_aspect("equal")
        canvas.label(ax, "1 - specificity", "Sensitivity", f"ROC curve, area {self.auc:.3f}")
        return ax


@quietly
def roc_curve(rows: Observed, level: float) -> ROC:
    """For the rule "a success if the probability exceeds the threshold"."""
    p, successes, failures = outcomes = outcomes_of(rows)
    if not successes.any() or not failures.any():
        raise FitError("an ROC curve needs both successes and failures in the response.")
    missed, rejected = (np.append(0.0, np.cumsum(weights)) for weights in (successes, failures))
    sensitivity, specificity = 1 - missed / missed[-1], rejected / rejected[-1]
    thresholds = np.concatenate([[-np.inf], (p[1:] + p[:-1]) / 2, [np.inf]])
    table = Frame({"threshold": thresholds, "specificity": specificity, "sensitivity": sensitivity})
    area, variance = area_under_curve(outcomes)
    margin = cutoff(level) * np.sqrt(variance)
    lower, upper = np.clip([area - margin, area + margin], 0, 1).tolist()
    return ROC(area, table, lower, upper, level)
