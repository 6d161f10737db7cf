"""Minus the log probability of a success or a failure, straight from the linear predictor.

A probability cannot be held within 1e-16 of 1, so the links clamp it, as R's do. That understates
the deviance of a very badly fitted row. These formulas never form the probability.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pyglm.arrays import Floats


class Cost(NamedTuple):
    """Minus a log probability, and its two derivatives by the linear predictor."""

    value: Floats
    slope: Floats
    curvature: Floats


def _logit_success(eta: Floats) -> Cost:
    """From the smaller odds, which takes half the time of SciPy's three functions."""
    odds = np.exp(-np.abs(eta))
    larger = 1 / (1 + odds)
    smaller = odds * larger
    # Where eta is negative the first term is the larger probability, and elsewhere it is 0.
    rate = np.maximum(larger * (eta < 0), smaller)
    return Cost(np.log1p(odds) - np.minimum(eta, 0.0), -rate, smaller * larger)


def _probit_success(eta: Floats) -> Cost:
    rate = math.sqrt(2 / math.pi) / special.erfcx(-eta / math.sqrt(2))
    return Cost(-special.log_ndtr(eta), -rate, np.clip(rate * (rate + eta), 0.0, 1.0))


def _cauchit_success(eta: Floats) -> Cost:
    angle, spread = np.arctan2(1.0, -eta), 1 + eta * eta
    rate = 1 / (angle * spread)
    return Cost(-np.log(angle / math.pi), -rate, rate * (rate + 2 * eta / spread))


def _hazard(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -700.0, 700.0))


def _cloglog_success(eta: Floats) -> Cost:
    hazard = _hazard(eta)
    rate = 1 / special.exprel(hazard)
    value = np.where(eta < -40, -eta, -np.log(-np.expm1(-hazard)))
    return Cost(value, -rate, rate * (rate - 1 + hazard))


def _cloglog_failure(eta: Floats) -> Cost:
    hazard = _hazard(eta)
    return Cost(hazard, hazard, hazard)


class Tails(NamedTuple):
    """The exact log probabilities under one link."""

    success: Callable[[Floats], Cost]
    failure: Callable[[Floats], Cost] | None
    """None for a symmetric link, where failure at eta is success at -eta."""
    trusted: tuple[float, float]
    """The linear predictors at which no clamp acts, and the probability has digits to spare."""
    is_binary: bool = False

    def cost(self, y: Floats, eta: Floats) -> Cost:
        """Half the deviance of each proportion, and its two derivatives."""
        if self.is_binary and not self.failure:
            sides = 2 * y - 1
            own = self.success(sides * eta)
            return own._replace(slope=sides * own.slope)
        yes, no = self.success(eta), self.failure(eta) if self.failure else self.success(-eta)
        rest, side = 1 - y, 1 if self.failure else -1
        return Cost(
            y * yes.value + rest * no.value - special.entr(y) - special.entr(rest),
            y * yes.slope + side * rest * no.slope,
            y * yes.curvature + rest * no.curvature,
        )


TAILS = {
    "logit": Tails(_logit_success, None, (-30.0, 30.0)),
    "probit": Tails(_probit_success, None, (-7.35, 7.35)),
    "cauchit": Tails(_cauchit_success, None, (-3e7, 3e7)),
    "cloglog": Tails(_cloglog_success, _cloglog_failure, (-30.0, 3.4)),
}
