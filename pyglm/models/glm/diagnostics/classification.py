"""How well fitted probabilities are calibrated, and how well they discriminate."""

import numbers
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.whole_rows import require_local
from pyglm.errors import FitError, PyglmError
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.models.glm.model import GLM
from pyglm.rformat import Frame, Report, Tabular, format_number, format_p_values


class Outcomes(NamedTuple):
    """For each distinct fitted probability, in rising order, the weight of each outcome."""

    probabilities: Floats
    successes: Floats
    failures: Floats


def outcomes_of(model: GLM, purpose: str) -> Outcomes:
    if not model.family.is_binomial:
        raise FitError(f"{purpose} needs a binomial fit, and this one is {model.family.name}.")
    require_local(model.source, purpose)
    predictors = model.solution.rows.predictors

    def triples(block: Block) -> list[Floats]:
        weights = block.prior_weights()
        return [
            np.stack([predictors(block), weights * block.y, weights * (1 - block.y)])[
                :, weights > 0
            ]
        ]

    rows = np.hstack(model.source.total(triples))
    eta, successes, failures = rows.take(np.argsort(rows[0]), axis=1)
    # Rows with the same predictors can differ in the last bit, and must still tie.
    is_new = np.diff(eta, prepend=-np.inf) > 1e-13 * np.abs(eta).max()
    starts = np.flatnonzero(is_new)
    probabilities = model.family.link.inverse(eta[starts])
    sums = [np.add.reduceat(weights, starts) for weights in (successes, failures)]
    way = 1 if probabilities[0] <= probabilities[-1] else -1
    return Outcomes(probabilities[::way], sums[0][::way], sums[1][::way])


def risk_groups(outcomes: Outcomes, groups: int) -> Frame:
    """Observed and expected counts between quantiles of the fitted probability."""
    if not isinstance(groups, numbers.Integral) or not 1 < groups <= 10_000:
        raise PyglmError(f"g must be a whole number of groups from 2 to 10,000, not {groups!r}.")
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
        p_value = format_p_values([self.p_value], 4)[0]
        relation = "" if p_value.startswith("<") else "= "
        statistic = format_number(self.statistic, 5)
        return f"X-squared = {statistic}, df = {self.df}, p-value {relation}{p_value}"

    def __str__(self) -> str:
        return f"\n\tHosmer and Lemeshow goodness of fit (GOF) test\n\n{self._verdict()}\n"

    def _report(self) -> Report:
        return Report(self.table, "Hosmer and Lemeshow goodness of fit test", [self._verdict()])


def hosmer_lemeshow(model: GLM, groups: int) -> HosmerLemeshow:
    table = risk_groups(outcomes_of(model, "the Hosmer-Lemeshow test"), groups)
    df = len(table) - 2
    if df < 1:
        raise FitError(
            f"the fitted probabilities fall into {len(table)} group(s), and the test needs three. "
            "Raise g, or use anova() against a larger model."
        )
    observed, expected = np.hsplit(table.to_numpy(), 2)
    statistic = float((np.square(observed - expected) / expected).sum())
    return HosmerLemeshow(statistic, df, float(chi_squared_tail(statistic, df)), table)


def roc_curve(model: GLM) -> tuple[float, Frame]:
    """The area, and the curve for the rule "a success if the probability exceeds the threshold"."""
    p, successes, failures = outcomes_of(model, "an ROC curve")
    if not successes.any() or not failures.any():
        raise FitError("an ROC curve needs both successes and failures in the response.")
    missed, rejected = (np.append(0.0, np.cumsum(weights)) for weights in (successes, failures))
    sensitivity, specificity = 1 - missed / missed[-1], rejected / rejected[-1]
    thresholds = np.concatenate([[-np.inf], (p[1:] + p[:-1]) / 2, [np.inf]])
    table = Frame({"threshold": thresholds, "specificity": specificity, "sensitivity": sensitivity})
    return float(np.trapezoid(sensitivity, specificity)), table
