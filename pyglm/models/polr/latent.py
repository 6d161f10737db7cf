"""The distributions of the latent error, and the probability that it falls in an interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.families.links import LINKS
from pyglm.families.tails import TAILS, Cost


class Interval(NamedTuple):
    """A log probability, with its derivatives by the lower end, the upper end and both."""

    log: Floats
    lower: Floats
    upper: Floats
    lower_twice: Floats
    upper_twice: Floats
    both: Floats


class Latent(NamedTuple):
    link: str
    quantile: Callable[[Floats], Floats]
    below: Callable[[Floats], Cost]
    """Minus the log probability that the error is below x."""
    mirrored: Callable[[Floats], Cost]
    """The same for minus the error."""

    def density(self, x: Floats) -> Floats:
        cost = self.below(x)
        return -cost.slope * np.exp(-cost.value)

    def interval(self, lower: Floats, upper: Floats) -> Interval:
        """Intervals above zero are mirrored, so no probability near 1 is ever subtracted."""
        if self.link == "logit":
            return _logistic_interval(lower, upper)
        flip = lower + upper > 0
        high, low = np.minimum(upper, -lower), np.minimum(lower, -upper)
        is_open = np.isinf(low)
        near, far = self._cost(high, flip), self._cost(np.where(is_open, high, low), flip)
        # The probability beyond the far end, over that of the interval.
        ratio = 1 / np.expm1(np.where(is_open, np.inf, far.value - near.value))
        spread = ratio * (1 + ratio)
        by_high, by_low = -(1 + ratio) * near.slope, ratio * far.slope
        high_twice = -(1 + ratio) * near.curvature - spread * near.slope * near.slope
        low_twice = ratio * far.curvature - spread * far.slope * far.slope
        return Interval(
            np.where(lower >= upper, -np.inf, -near.value - np.log1p(ratio)),
            np.where(flip, -by_high, by_low),
            np.where(flip, -by_low, by_high),
            np.where(flip, high_twice, low_twice),
            np.where(flip, low_twice, high_twice),
            spread * near.slope * far.slope,
        )

    def _cost(self, x: Floats, flip: Bools) -> Cost:
        if self.mirrored is self.below:
            return self.below(x)
        return Cost(*np.where(flip, self.mirrored(x), self.below(x)))


def _logistic_interval(lower: Floats, upper: Floats) -> Interval:
    """F(upper) - F(lower) is F(upper) F(-lower) (1 - exp(lower - upper)), which is far quicker."""
    ends = np.array([upper, -lower])
    smaller_odds = np.exp(-np.abs(ends))
    larger = 1 / (1 + smaller_odds)
    beyond, density = np.exp(-np.maximum(ends, 0.0)) * larger, smaller_odds * larger * larger
    ratio = 1 / np.expm1(upper - lower)
    log = np.minimum(ends, 0.0).sum(axis=0) + np.log(larger[0] * larger[1] / (1 + ratio))
    spread = ratio * (1 + ratio)
    twice = -density - spread
    return Interval(log, -beyond[1] - ratio, beyond[0] + ratio, twice[1], twice[0], spread)


def _symmetric(link: str) -> Latent:
    return Latent(link, LINKS[link].apply, TAILS[link].success, TAILS[link].success)


def _gumbel(x: Floats) -> Cost:
    value = np.exp(-np.clip(x, -700.0, 700.0))
    return Cost(value, -value, value)


LATENT = {
    "logistic": _symmetric("logit"),
    "probit": _symmetric("probit"),
    "cloglog": Latent("cloglog", LINKS["cloglog"].apply, TAILS["cloglog"].success, _gumbel),
    "loglog": Latent("loglog", lambda p: -np.log(-np.log(p)), _gumbel, TAILS["cloglog"].success),
    "cauchit": _symmetric("cauchit"),
}
