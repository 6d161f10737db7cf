"""The fit of a two-part count model, and what it says where the likelihood has no maximum."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import Extent, quietly
from pyglm.errors import ConvergenceWarning, DataError, SeparationWarning, listing
from pyglm.interface.model import Fault, Model
from pyglm.likelihood.basis import Basis
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.newton import Newton
from pyglm.likelihood.plateau import find_plateau
from pyglm.likelihood.separation import Divergence
from pyglm.models.zeros.two_part import ZERO, TwoPart
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Run
from pyglm.rlang.quantiles import quantiles

_NEGLIGIBLE = 1e-6
"""A probability or a derivative that runs to zero is below this when the iteration stops."""
_THETA_RANGE = 1e4
"""A theta that still moves has run off once it is this far below 1, or above the largest count."""
_SHARP_VARIANCE = 0.04
"""Of any input's root mean square. A peak as sharp as this has not been seen to hide another."""
_MOST_TILTS = 6


def _counts(block: Block) -> Extent:
    return Extent(block.weighted().y)


class TwoPartModel(LikelihoodModel):
    outcome: TwoPart
    interval_method = "wald"

    def __init__(self, sample: Sample, likelihood: TwoPart, control: Control) -> None:
        counts, response = sample.source.total(_counts), sample.request.model_formula.main.response
        label = response.label if response else ""
        if counts.high == 0:
            raise DataError(
                f"the response {label} is 0 in every row used, so there are no counts to model. "
                "Check the response and any subset."
            )
        if 0 < counts.low < math.inf:
            raise DataError(
                f"the response {label} has no zeros in the rows used, so there is nothing for "
                "the zero part to model. Use glm() with family=poisson, or glm_nb()."
            )
        largest = int(max(counts.high, 0))
        self._theta_limit: float | None = None
        super().__init__(
            sample, type(likelihood)(likelihood.dist, likelihood.link, largest), control
        )
        self.parameters = self.parameters._replace(tabulated=self.parameters.coefficients)

    @property
    def theta(self) -> float | None:
        """None unless it is estimated."""
        if not self.outcome.extras or self._theta_limit is not None:
            return self._theta_limit
        return math.exp(self.parameters.values[-1])

    @cached_property
    @quietly
    def residual_quartiles(self) -> Floats:
        return quantiles(partial(self.source.gather, self.residuals("pearson")), np.arange(5) / 4)

    def restarts(self, free: Bools, objective: Newton, run: Run) -> Iterator[Floats]:
        """A blunt peak may be one of several, which explain the zeros in different ways."""
        inverse = run.step.factorization
        variance = inverse.inverse_diagonal().max(initial=0) * self._mean_weight
        if run.converged and inverse.is_well_conditioned and variance < _SHARP_VARIANCE:
            return
        first, reached = objective.origin, objective.parameters(run.point)
        if self.outcome.extras:
            for log_theta in (-2.0, 3.0):
                yield np.append(first[:-1], log_theta)
        if self.outcome.is_mixture:
            span, zero = self.predictors.spans[ZERO], self._each_design(free)[ZERO]
            tilts = 2 * zero.basis.columns.T[1 : 1 + _MOST_TILTS]
            for move in (1.5 * zero.constant, -2 * zero.constant, *tilts, *-tilts):
                start = first.copy()
                start[span] += move
                yield start

    def find_divergence(self, basis: Basis, values: Floats) -> Divergence | None:
        if self.control.stops_early and not self.converged:
            return None
        if self.outcome.extras:
            theta = np.exp(values[-1])
            if not 1 / _THETA_RANGE < theta < _THETA_RANGE * self.outcome.largest:
                self._theta_limit = 0.0 if theta < 1 else math.inf
                basis = replace(basis, extras=basis.extras[:, :0])
        negligible = max(_NEGLIGIBLE, 100 * self.control.epsilon) * self._mean_weight
        return find_plateau(self.source, self.outcome, basis, values, negligible)

    def _zero_predictors(self, block: Block) -> Extent:
        return Extent(self.predictors.inputs(self.parameters.values, block.weighted())[ZERO])

    @cached_property
    @quietly
    def faults(self) -> list[Fault]:  # type: ignore[override]
        return [*self._theta_faults(), *self._zero_part_faults()]

    def _theta_faults(self) -> list[Fault]:
        if self.theta == math.inf:
            message = (
                "No overdispersion: the counts vary no more than Poisson counts do, so theta is "
                'infinite and this is the Poisson fit. Use dist="poisson".'
            )
        elif self.theta == 0:
            message = (
                "Theta runs to 0: the positive counts are more skewed than any truncated negative "
                "binomial, and this fit is the limit, a logarithmic distribution. The intercept of "
                'the count part and predictions of type "count" and "zero" mean nothing; the slopes '
                'and the other predictions hold. For finite estimates, use dist="geometric".'
            )
        else:
            return []
        return [Fault(message, ConvergenceWarning)]

    def _zero_part_faults(self) -> list[Fault]:
        if self.divergence is None and self.converged:
            return []
        highest = np.array([self.source.total(self._zero_predictors).high])
        probability = np.exp(-self.outcome.binary_cost(1.0, highest).value[0])
        if self.outcome.link == "log" and probability > 1 - _NEGLIGIBLE:
            message = (
                "Under the log link a probability of the zero part has reached 1, where the fit "
                'cannot go on: it need not be the maximum. Use link="logit".'
            )
            return [Fault(message, ConvergenceWarning)]
        found = Model.faults.fget(self)  # type: ignore[attr-defined]
        if self.divergence is None or self.separation is None:
            return found
        names = self.separation.coefficients
        parts = [p for p in self.outcome.parts if any(name.startswith(p) for name in names)]
        if self.outcome.is_mixture and probability < _NEGLIGIBLE:
            simpler = "glm() with family=poisson" if self.outcome.dist == "poisson" else "glm_nb()"
            cause = (
                "No zero inflation: the counts explain all the zeros, and the inflation vanishes"
            )
            remedy = f"Use {simpler}, or hurdle() if there are too few zeros."
        else:
            cause = (
                f"Separation in the {' and '.join(parts)} part{'s' * (len(parts) > 1)}: in "
                f"{self.divergence.narrowed_rows:,} row(s) a probability runs to 0 or 1, or the "
                "counts say nothing of their mean"
            )
            remedy = "Merge or drop the levels concerned, or use fewer terms there."
        message = (
            f"{cause}, so there is no finite estimate for {listing(names, 30)}. The values and "
            f"standard errors shown for those mean nothing. {remedy}"
        )
        return [Fault(message, SeparationWarning), *found]
