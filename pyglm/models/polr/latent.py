"""The distributions of the latent error, and the probability that it falls in an interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints, highest
from pyglm.families.links import LINKS
from pyglm.families.tails import TAILS, Cost

_FAR = 350.0
"""The product of two odds with this logarithm is still in range."""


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

    def interval(self, cuts: Floats, classes: Ints | int, eta: Floats) -> Interval:
        """Of the class of each row. `cuts` begins and ends with the infinities.

        Intervals above zero are mirrored, so no probability near 1 is ever subtracted.
        """
        if self.link == "logit":
            return _logistic_interval(cuts, classes, eta)
        lower, upper = cuts.take(classes) - eta, cuts[1:].take(classes) - eta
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


def _logistic_interval(cuts: Floats, classes: Ints | int, eta: Floats) -> Interval:
    """F(upper) - F(lower) is F(upper) F(-lower) (1 - exp(lower - upper)), which is far quicker."""
    odds, lost = np.empty((2, len(eta))), None
    np.subtract(cuts.take(classes), eta, out=odds[0])
    np.subtract(eta, cuts[1:].take(classes), out=odds[1])
    if highest(odds) > _FAR:  # From there on, a log probability falls in a straight line.
        lost, odds = np.maximum(odds - _FAR, 0.0).sum(axis=0), np.minimum(odds, _FAR)
    np.exp(odds, out=odds)
    within = np.reciprocal(odds + 1.0)
    beyond = np.multiply(odds, within, out=odds)
    ratio = (1 / np.expm1(cuts[1:] - cuts[:-1])).take(classes)
    spread = ratio + 1.0
    log = np.log(within[0] * within[1] / spread)
    spread *= ratio
    twice = np.subtract(-spread, np.multiply(within, beyond, out=within), out=within)
    beyond += ratio
    beyond[0] *= -1.0
    return Interval(
        log if lost is None else log - lost, beyond[0], beyond[1], twice[0], twice[1], spread
    )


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
