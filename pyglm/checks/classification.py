"""How well fitted probabilities are calibrated, and how well they discriminate."""

import numbers
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats, Ints
from pyglm.checks.dispersion import p_value_text
from pyglm.checks.observed import Observed
from pyglm.errors import FitError, PyglmError
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.rformat import Frame, Report, Tabular, format_number


class Outcomes(NamedTuple):
    """For each distinct fitted probability, in rising order, the weight of each outcome."""

    probabilities: Floats
    successes: Floats
    failures: Floats


def tied_runs(values: Floats) -> tuple[Ints, Ints]:
    """The order that sorts the values, and where in it each distinct one starts."""
    order = np.argsort(values)
    # Rows with the same predictors can differ in the last bit, and must still tie.
    margin = 1e-13 * np.abs(values[np.isfinite(values)]).max(initial=0)
    return order, np.flatnonzero(np.append(True, np.diff(values[order]) > margin))


def outcomes_of(rows: Observed) -> Outcomes:
    order, starts = tied_runs(rows.inputs[0])  # Probabilities would tie near 0 and 1.
    probabilities, y = rows.means[-1][order[starts]], rows.responses[-1]
    sums = [np.add.reduceat((rows.weights * share)[order], starts) for share in (y, 1 - y)]
    way = 1 if probabilities[0] <= probabilities[-1] else -1
    return Outcomes(probabilities[::way], sums[0][::way], sums[1][::way])


def area_under_curve(outcomes: Outcomes) -> tuple[float, float]:
    """The chance that a success outranks a failure, and DeLong's variance of it."""
    _, successes, failures = outcomes
    m, n = successes.sum(), failures.sum()
    outranked = (np.cumsum(failures) - failures / 2) / n
    outranking = 1 - (np.cumsum(successes) - successes / 2) / m
    area = successes @ outranked / m
    if min(m, n) <= 1:
        return float(area), np.nan
    variance = successes @ np.square(outranked - area) / (m * (m - 1))
    return float(area), float(variance + failures @ np.square(outranking - area) / (n * (n - 1)))


def group_count(groups: object) -> int:
    if not isinstance(groups, numbers.Integral) or not 1 < int(groups) <= 10_000:
        advice = " Give other rows as newdata=." if hasattr(groups, "columns") else ""
        shown = f"a {type(groups).__name__}" if advice else repr(groups)
        raise PyglmError(
            f"g must be a whole number of groups from 2 to 10,000, not {shown}.{advice}"
        )
    return int(groups)


def risk_groups(outcomes: Outcomes, groups: int) -> Frame:
    """Observed and expected counts between quantiles of the fitted probability."""
    groups = group_count(groups)
    p, successes, failures = outcomes
    trials = successes + failures
    reached = np.cumsum(trials)
    # R's quantiles of the probabilities, with each repeated for its trials.
    place = 1 + (reached[-1] - 1) * (np.arange(groups + 1) / groups)
    ranks = np.array([np.floor(place), np.ceil(place)]) - 1e-9
    low, high = p[np.searchsorted(reached, ranks).clip(max=len(p) - 1)]
    breaks = np.unique(np.where(low == high, low, (1 - place % 1) * low + place % 1 * high))
    group = np.searchsorted(breaks[1:-1], p)
    sums = {
        "observed 0": failures,
        "observed 1": successes,
        "expected 0": trials * (1 - p),
        "expected 1": trials * p,
    }
    used = np.unique(group)
    ends = np.append(breaks, breaks[-1])
    labels = [f"{'(' if k else '['}{ends[k]:.3g},{ends[k + 1]:.3g}]" for k in used]
    return Frame({name: np.bincount(group, values)[used] for name, values in sums.items()}, labels)


@dataclass(frozen=True, repr=False, eq=False)
class HosmerLemeshow(Tabular):
    """The test, with the observed and expected counts of each group in `table`.

    >>> from pyglm import glm, binomial, datasets
    >>> fit = glm("low ~ age + lwt", datasets.load("birthwt"), family=binomial)
    >>> fit.hosmer_lemeshow(g=10).df
    8
    """

    statistic: float
    df: int
    p_value: float
    table: Frame

    def _verdict(self) -> str:
        statistic = format_number(self.statistic, 5)
        return f"X-squared = {statistic}, df = {self.df}, {p_value_text(self.p_value)}"

    def __str__(self) -> str:
        return f"\n\tHosmer and Lemeshow goodness of fit (GOF) test\n\n{self._verdict()}\n"

    def _report(self) -> Report:
        return Report(self.table, "Hosmer and Lemeshow goodness of fit test", [self._verdict()])


def hosmer_lemeshow(rows: Observed, groups: int) -> HosmerLemeshow:
    table = risk_groups(outcomes_of(rows), groups)
    df = len(table) - (0 if rows.is_held_out else 2)  # Nothing was fitted to held-out rows.
    if df < 1:
        raise FitError(
            f"the fitted probabilities fall into {len(table)} group(s), and the test needs three. "
            "Raise g, or use anova() against a larger model."
        )
    observed, expected = np.hsplit(table.to_numpy(), 2)
    statistic = float((np.square(observed - expected) / expected).sum())
    return HosmerLemeshow(statistic, df, float(chi_squared_tail(statistic, df)), table)
