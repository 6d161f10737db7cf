"""What zero-inflated and hurdle models share: a distribution of counts, and a binary part.

In both, the probability of a positive count is that of the count distribution times a `scale`
that does not depend on the count. The means, variances and predictions follow from that.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.families.counts import LogTerms, negative_binomial_terms, poisson_terms
from pyglm.families.tails import TAILS, Cost, Tails
from pyglm.interface.parameters import Derivatives, Inputs
from pyglm.likelihood.rows import RowLikelihood

COUNT, ZERO, LOG_THETA = range(3)
"""The places of the inputs."""
DISTRIBUTIONS = ("poisson", "negbin", "geometric")


def _log_success(eta: Floats) -> Cost:
    return Cost(-eta, np.full_like(eta, -1.0), np.zeros_like(eta))


def _log_failure(eta: Floats) -> Cost:
    odds = 1 / np.expm1(-eta)
    return Cost(np.log1p(odds), odds, odds * (1 + odds))


BINARY_LINKS = {
    name: tails._replace(is_binary=True)
    for name, tails in (TAILS | {"log": Tails(_log_success, _log_failure, (-30.0, 0.0))}).items()
}


class TwoPart(RowLikelihood):
    parts = ("count", "zero")
    kinds = ("response", "count", "zero", "prob", "link")
    residual_kinds = ("pearson", "response")
    response_range = (0.0, math.inf)
    longest_step = 2.0
    is_mixture = False
    """Whether a zero may come from either part."""
    name: str
    """Of the kind of model, as in "zero-inflated"."""

    def __init__(self, dist: str, link: str, largest: int = 0) -> None:
        """The "prob" prediction runs from 0 to `largest`."""
        self.dist, self.link, self.largest = dist, link, largest
        self.links = ("log", link)
        self.description = f"{self.name} {dist}, {link} link"
        if dist == "negbin":
            self.extras, self.limits = ("Log(theta)",), (f"{self.name} poisson, {link} link",)

    @abstractmethod
    def scale(self, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        """What multiplies the count distribution above zero, and the gradient of its logarithm."""

    @abstractmethod
    def zero(self, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        """pscl's prediction of type "zero", and the gradient of its logarithm."""

    def theta(self, inputs: Inputs) -> float:
        if self.extras:
            return float(np.exp(inputs[LOG_THETA]))
        return 1.0 if self.dist == "geometric" else math.inf

    def count_terms(self, y: Floats, inputs: Inputs) -> LogTerms:
        """Of the count distribution alone. The derivatives by the zero predictor are zero."""
        mu, theta = np.exp(inputs[COUNT]), self.theta(inputs)
        is_poisson = self.dist == "poisson"
        log_lik, first, second = (
            poisson_terms(y, mu) if is_poisson else negative_binomial_terms(y, mu, theta)
        )
        score, hessian = [first[0], np.zeros(len(y))], {(COUNT, COUNT): second[0, 0]}
        if self.extras:
            score.append(first[1])
            hessian |= {(COUNT, LOG_THETA): second[0, 1], (LOG_THETA, LOG_THETA): second[1, 1]}
        return log_lik, score, hessian

    def binary_cost(self, success: Floats | float, eta: Floats) -> Cost:
        """Minus the log probability of a success (1) or a failure (0) in the zero part."""
        return BINARY_LINKS[self.link].cost(np.asarray(success, float), eta)

    def _with_log_gradients(self, kind: str, inputs: Inputs) -> list[tuple[Floats, Derivatives]]:
        """Each column of a prediction, with the gradient of its logarithm."""
        if kind == "prob":
            counts = (np.full(len(inputs[COUNT]), float(y)) for y in range(self.largest + 1))
            terms = (self.rows(y, inputs) for y in counts)
            return [(np.exp(log_lik), score) for log_lik, score, _ in terms]
        if kind == "zero":
            return [self.zero(inputs)]
        scale, gradient = (1.0, [0.0] * len(inputs)) if kind == "count" else self.scale(inputs)
        return [(scale * np.exp(inputs[COUNT]), [1.0 + gradient[COUNT], *gradient[ZERO:]])]

    def predict(self, kind: str, inputs: Inputs) -> Sequence[Floats]:
        if kind == "link":
            return super().predict(kind, inputs)
        return [values for values, _ in self._with_log_gradients(kind, inputs)]

    def gradient(self, kind: str, inputs: Inputs) -> Sequence[Derivatives]:
        if kind == "link":
            return super().gradient(kind, inputs)
        columns = self._with_log_gradients(kind, inputs)
        return [[values * relative for relative in gradient] for values, gradient in columns]

    def mean(self, inputs: Inputs) -> Sequence[Floats]:
        return self.predict("response", inputs)

    def mean_gradient(self, inputs: Inputs) -> Sequence[Derivatives]:
        return self.gradient("response", inputs)

    def columns(self, kind: str) -> Sequence[str]:
        if kind == "prob":
            return [str(y) for y in range(self.largest + 1)]
        return super().columns(kind)

    def range_of(self, kind: str) -> tuple[float, float] | None:
        return (0.0, 1.0) if kind == "prob" else super().range_of(kind)

    def residuals(self, kind: str, y: Floats, weights: Floats, inputs: Inputs) -> Sequence[Floats]:
        """As in pscl, both kinds are multiplied by the root of the weight."""
        (mean,), mu = self.mean(inputs), np.exp(inputs[COUNT])
        residuals = np.sqrt(weights) * (y - mean)
        if kind == "response":
            return [residuals]
        variance = mean * (1 + (mu - mean) + mu / self.theta(inputs))
        return [np.where(variance <= 0, 0.0, residuals / np.sqrt(variance))]
