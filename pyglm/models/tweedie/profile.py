"""The function `tweedie_profile` and its result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pyglm.blocks.responses import family_response
from pyglm.blocks.source import quietly, refitting
from pyglm.design.formula import FormulaLike
from pyglm.errors import ConvergenceWarning, FitError, PyglmError, short_traceback, warn
from pyglm.families.constructors import tweedie
from pyglm.inference.probabilities import cutoff
from pyglm.interface.call import Call, NaAction
from pyglm.models.glm.fit import GLM_TYPE
from pyglm.models.glm.model import GLM
from pyglm.models.glm.result import GLMResult
from pyglm.models.tweedie.search import ProfilePoint, Search
from pyglm.optimize.control import Control
from pyglm.plots import canvas
from pyglm.progress import tracked
from pyglm.results.summary import paragraphs
from pyglm.rformat import Frame, Report, Tabular, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POWERS = (1.05, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 1.99)
"""Nearer to 1, the likelihood of rounded amounts rises again only because they are rounded."""


@dataclass(frozen=True, repr=False, eq=False)
class TweedieProfile(Tabular):
    """The estimated `power`, between `lower` and `upper`, and the `fit` at that power.

    `dispersion` and `log_lik` are those of maximum likelihood. The fit itself keeps Pearson's
    dispersion, as in R. An end of the interval is NaN if it lies beyond the powers searched.
    """

    power: float
    lower: float
    upper: float
    level: float
    dispersion: float
    log_lik: float
    _fit: GLMResult | None
    _formula: str
    _grid: tuple[ProfilePoint, ...]
    _notes: tuple[str, ...]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_fit": None}

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def fit(self) -> GLMResult:
        """The GLM at the estimated power. A pickle leaves it out, since it holds the rows."""
        if self._fit is None:
            raise FitError(
                "a pickled profile keeps no rows, and so no fit. Refit with glm(..., "
                f"family=tweedie({self.power!r}, link_power=...)), or pickle profile.fit itself."
            )
        return self._fit

    @property
    def table(self) -> Frame:
        """The log likelihood and the dispersion at each of the `powers`."""
        return Frame([point[:3] for point in self._grid], columns=ProfilePoint._fields[:3])

    def _totals(self) -> list[str]:
        power, lower, upper = (format_number(v, 4) for v in (self.power, self.lower, self.upper))
        interval = f" ({canvas.percent(self.level)} interval {lower} to {upper})"
        return [
            f"Power: {power}{interval if len(self._grid) > 1 else ''}",
            f"Dispersion: {format_number(self.dispersion, 4)}",
            f"Log-likelihood: {self.log_lik:.2f}",
        ]

    @property
    def _title(self) -> str:
        return f"Tweedie profile likelihood of {self._formula}"

    def __str__(self) -> str:
        return "\n".join([self._title, "", *self._totals(), paragraphs(self._notes)]).rstrip()

    def _report(self) -> Report:
        return Report(self.table, self._title, [*self._totals(), *self._notes])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The log likelihood against the power, with the estimate and its interval."""
        from scipy.interpolate import CubicSpline

        ax, table = canvas.panel(ax), self.table
        threshold = self.log_lik - cutoff(self.level) ** 2 / 2
        heights = dict(zip(table["power"], table["log_lik"], strict=True))
        powers, values = np.array(sorted((heights | {self.power: self.log_lik}).items())).T
        if len(powers) > 1:
            # Against the logit the profile is nearly a parabola, so a spline follows it.
            fine = np.linspace(powers[0], powers[-1], 300)
            curve = CubicSpline(special.logit(powers - 1), values)
            ax.plot(fine, curve(special.logit(fine - 1)), color=canvas.BLUE)
        ax.plot(table["power"], table["log_lik"], "o", color=canvas.BLUE, markersize=4)
        ends = np.where(
            np.isnan([self.lower, self.upper]), powers[[0, -1]], [self.lower, self.upper]
        )
        ax.axvspan(ends[0], ends[1], color=canvas.VERMILION, alpha=0.15, linewidth=0)
        ax.axvline(self.power, color=canvas.VERMILION, linewidth=1)
        ax.axhline(threshold, **canvas.GUIDE)
        canvas.label(ax, "Power", "Log-likelihood", self._totals()[0])
        return ax


def _grid_of(powers: Any) -> list[float]:
    try:
        grid = np.unique(np.asarray(_POWERS if powers is None else powers, float))
    except (TypeError, ValueError):
        grid = np.empty(0)
    if not len(grid) or not ((grid >= 1.001) & (grid <= 1.999)).all():
        raise PyglmError(
            f"powers must be numbers from 1.001 to 1.999, such as [1.2, 1.5, 1.8], not {powers!r}. "
            "For a power of 1 use quasipoisson, and for 2 use Gamma."
        )
    return [float(power) for power in grid]


def _notes_on(power: float, ends: list[float], grid: list[float]) -> list[str]:
    if len(grid) == 1:
        return []
    searched = f"the powers searched, {grid[0]:g} to {grid[-1]:g}"
    if power in (grid[0], grid[-1]):
        other = "quasipoisson for counts" if power == grid[0] else "Gamma if no response is 0"
        return [
            f"The likelihood is highest at the edge of {searched}, so this is not its maximum. "
            f"Widen powers=, or use {other}."
        ]
    return [f"The interval reaches beyond {searched}. Widen powers=."] * any(map(math.isnan, ends))


@short_traceback
@quietly
def tweedie_profile(
    formula: FormulaLike,
    data: Any,
    *,
    powers: ArrayLike | None = None,
    link_power: float = 0,
    level: float = 0.95,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> TweedieProfile:
    """Estimate the power of a Tweedie GLM by maximum likelihood, with an interval at `level`.

    The search covers the range of `powers`, by default 1.05 to 1.99, and is refined between them.
    `link_power=0` is the log link. A weight is an exposure, which divides its row's dispersion.
    The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> profile = tweedie_profile("Days ~ Eth + Age", datasets.load("quine"))
    >>> round(profile.power, 2), profile.fit.family.name
    (1.49, 'Tweedie')
    """
    grid, reach = _grid_of(powers), cutoff(level)
    if link_power is None:
        raise PyglmError("link_power must be a number, such as 0 for the log link.")
    family_at = partial(tweedie, link_power=link_power)
    given = {"weights": weights, "offset": offset, "subset": subset, "na_action": na_action}
    given |= {"start": None, "contrasts": contrasts, "method": None, "control": control}
    call = Call.of("glm", formula, data, env, family=family_at(grid[0]), **given)
    sample = call.sample(partial(family_response, family_at(grid[0])))
    search = Search(sample, family_at, call.control)
    with refitting(sample.source):
        points = tuple(search.at(power) for power in tracked(grid, "Tweedie profile"))
        peak = search.peak(grid)
        ends = [
            search.end(
                peak, [power for power in grid[::way] if way * (power - peak.power) > 0], reach
            )
            for way in (-1, 1)
        ]
    notes = _notes_on(peak.power, ends, grid)
    if not all(point.converged for point in search.points.values()):
        notes.append("The fits at some powers did not converge. Raise maxit in glm_control().")
    for note in notes:
        warn(note, ConvergenceWarning)
    family = family_at(peak.power)
    call = replace(call, arguments={**call.arguments, "family": family})
    fit = GLMResult._fitted(GLM_TYPE, call, GLM(sample, family, call.control))
    best = peak.dispersion, peak.log_lik, fit, fit.formula
    return TweedieProfile(peak.power, ends[0], ends[1], level, *best, points, tuple(notes))
