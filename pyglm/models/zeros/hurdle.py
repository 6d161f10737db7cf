"""The hurdle likelihood: whether a count is positive, and then a count truncated at zero."""

from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.families.counts import LogTerms
from pyglm.families.links import LINKS
from pyglm.interface.parameters import Inputs
from pyglm.likelihood.rows import Average, RowTerms
from pyglm.models.zeros.two_part import COUNT, LOG_THETA, ZERO, TwoPart


class Hurdle(TwoPart):
    """The zero part is for the probability of a positive count."""

    name = "hurdle"

    def start(self, average: Average) -> Sequence[float]:
        mean, positive = average(lambda y: np.array([y, y > 0]))
        zero = LINKS[self.link].apply(np.array([positive]))[0]
        return [np.log(mean / positive - 0.5), zero, *(0.0 for _ in self.extras)]

    def _truncation(self, inputs: Inputs) -> LogTerms:
        """Minus the log probability that the count distribution gives to the positive counts."""
        log_zero, score, hessian = self.count_terms(np.zeros(len(inputs[COUNT])), inputs)
        odds = 1 / np.expm1(-log_zero)
        first: list[Floats] = [odds * by_row for by_row in score]
        second: dict[tuple[int, int], Floats] = {
            (i, j): odds * by_row + first[i] * (score[j] + first[j])
            for (i, j), by_row in hessian.items()
        }
        return np.log1p(odds), first, second

    def rows(self, y: Floats, inputs: Inputs) -> RowTerms:
        positive = np.flatnonzero(y)
        own = [inputs[COUNT][positive], inputs[ZERO][positive], *inputs[LOG_THETA:]]
        counts, truncation = self.count_terms(y[positive], own), self._truncation(own)

        def on_all_rows(count: Floats, correction: Floats) -> Floats:
            values = np.zeros(len(y))
            values[positive] = count + correction
            return values

        score = list(map(on_all_rows, counts[1], truncation[1]))
        hessian = {pair: on_all_rows(counts[2][pair], truncation[2][pair]) for pair in counts[2]}
        binary = self.binary_cost(np.sign(y), inputs[ZERO])
        score[ZERO], hessian[ZERO, ZERO] = -binary.slope, -binary.curvature
        return RowTerms(on_all_rows(counts[0], truncation[0]) - binary.value, score, hessian)

    def scale(self, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        truncation, gradient, _ = self._truncation(inputs)
        crossing = self.binary_cost(1.0, inputs[ZERO])
        gradient[ZERO] = -crossing.slope
        return np.exp(truncation - crossing.value), [*gradient]

    def zero(self, inputs: Inputs) -> tuple[Floats, list[Floats | float]]:
        return self.scale(inputs)

    def draw(self, rng: np.random.Generator, inputs: Inputs) -> Floats:
        """A count is that of events in a unit of time. The first is drawn given that it occurs,
        and the others follow in the time that is left, so no draw is rejected."""
        mu, theta = np.exp(inputs[COUNT]), self.theta(inputs)
        reached = rng.random(len(mu)) * np.exp(-self._truncation(inputs)[0])
        hazard = -np.log1p(-reached)
        if self.dist == "poisson":
            later = mu - hazard
        else:
            spent = theta * np.expm1(hazard / theta)
            later = (mu - spent) * rng.gamma(theta + 1, 1 / (theta + spent))
        is_positive = rng.random(len(mu)) < np.exp(-self.binary_cost(1.0, inputs[ZERO]).value)
        return is_positive * (1.0 + rng.poisson(np.where(is_positive & (later > 0), later, 0.0)))
