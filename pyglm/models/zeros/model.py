"""The fit of a two-part count model, and what it says where the likelihood has no maximum."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import Extent, quietly, total_of_responses
from pyglm.errors import ConvergenceWarning, DataError
from pyglm.families import negative_binomial, poisson
from pyglm.interface.model import Fault, Refit, Separation
from pyglm.interface.parameters import Predictors
from pyglm.likelihood.basis import Basis
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.newton import Newton
from pyglm.likelihood.plateau import find_plateau
from pyglm.likelihood.separation import Divergence
from pyglm.models.zeros.peaks import zero_part_moves
from pyglm.models.zeros.two_part import ZERO, TwoPart
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Run
from pyglm.rlang.quantiles import quantiles

_NEGLIGIBLE = 1e-6
"""A probability or a derivative that runs to zero is below this when the iteration stops."""
_THETA_RANGE = 1e4
"""A theta that still moves has run off once it is this far below 1, or above the largest count."""
_SHARP_VARIANCE = 0.04
"""A peak is blunt if some coordinate has a larger variance. It may then be one of several."""

_LOG = poisson().link
_WITHOUT_INFLATION: dict[str, Hashable] = {
    "poisson": (_LOG, poisson().variance),
    "geometric": (_LOG, negative_binomial(1).variance),
    "negbin": (_LOG, "negative binomial"),
}
"""The assumptions of the GLM that each distribution's counts alone follow."""
_THETA_LIMITS = {
    math.inf: "No overdispersion: the counts vary no more than Poisson counts do, so theta is "
    'infinite and this is the Poisson fit. Use dist="poisson".',
    0.0: "Theta runs to 0: the positive counts are more skewed than any truncated negative "
    "binomial, and this fit is its limit, a logarithmic distribution. The intercept of the count "
    'part and predictions of type "count" and "zero" mean nothing; the slopes and the other '
    'predictions hold. For finite estimates, use dist="geometric".',
}
_AT_BOUNDARY = (
    "Under the log link a probability of the zero part has reached 1, where the fit cannot go on: "
    'it need not be the maximum. Use link="logit".'
)


def _counts(block: Block) -> tuple[Extent, Extent]:
    """Of the rows that have weight, and of all."""
    return Extent(block.weighted().y), Extent(block.y)


def _zero_predictors(predictors: Predictors, values: Floats, block: Block) -> Extent:
    return Extent(predictors.inputs(values, block.weighted())[ZERO])


class TwoPartModel(LikelihoodModel):
    outcome: TwoPart
    interval_method = "wald"

    def __init__(self, sample: Sample, likelihood: TwoPart, control: Control) -> None:
        counts, every = total_of_responses(sample.source, _counts)
        response = sample.request.model_formula.main.response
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
        likelihood = type(likelihood)(likelihood.dist, likelihood.link, int(max(every.high, 0)))
        self._theta_limit: float | None = None
        super().__init__(sample, likelihood, control)
        self.parameters = self.parameters._replace(tabulated=self.parameters.coefficients)
        if likelihood.is_mixture and self.formula.parts[-1].has_intercept:
            dists = [dist for dist in _WITHOUT_INFLATION if likelihood.dist in (dist, "negbin")]
            self.limits = (*self.limits, *(_WITHOUT_INFLATION[dist] for dist in dists))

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

    def is_one_parameter_from(self, limit: Hashable) -> bool:
        """Without inflation, any slopes of the zero part have no meaning."""
        if limit not in _WITHOUT_INFLATION.values():
            return True
        is_constant = self.parameters.estimated[self.predictors.spans[ZERO]].sum() == 1
        return bool(is_constant) and (limit != _WITHOUT_INFLATION["poisson"] or self.theta is None)

    def includes(self, assumptions: Hashable) -> bool:
        """The geometric distribution is the negative binomial with a theta of 1."""
        geometric = type(self.outcome)("geometric", self.outcome.link).description
        is_special_case = self.outcome.dist == "negbin" and assumptions == geometric
        return is_special_case or super().includes(assumptions)

    def means_df(self) -> float:
        """As R's emmeans has them."""
        return math.inf if self.outcome.is_mixture else self.df_residual

    def starts(self, free: Bools) -> list[Floats]:
        (start,) = super().starts(free)
        if self.outcome.link == "log":  # An offset must not lift a probability past 1.
            excess = max(self._highest_zero_predictor(start) + 0.01, 0.0)
            start[self.predictors.spans[ZERO]] -= excess * self._each_design(free)[ZERO].constant
        return [start]

    def _highest_zero_predictor(self, values: Floats) -> float:
        return self.source.total(partial(_zero_predictors, self.predictors, values)).high

    def restarts(self, free: Bools, objective: Newton, run: Run) -> Iterator[Floats]:
        inverse, first = run.step.factorization, objective.origin
        variance = inverse.inverse_diagonal().max(initial=0) * self._mean_weight
        is_sharp = run.converged and inverse.is_well_conditioned and variance < _SHARP_VARIANCE
        if self.outcome.extras and not is_sharp:
            yield from (np.append(first[:-1], log_theta) for log_theta in (-2.0, 3.0))
        if self.outcome.is_mixture:
            reached, design = objective.parameters(run.point), self._each_design(free)[ZERO]
            for move in zero_part_moves(self.outcome, objective, reached, design, is_sharp):
                start = first.copy()
                start[self.predictors.spans[ZERO]] += move
                yield start

    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        """The previous fit may lie on a plateau with no way back, so the estimate stands in."""
        return super().profiled(free, start, self.parameters.values)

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

    @cached_property
    @quietly
    def _highest_probability(self) -> float:
        """That the zero part gives to any row."""
        highest = np.array([self._highest_zero_predictor(self.parameters.values)])
        return float(np.exp(-self.outcome.binary_cost(1.0, highest).value[0]))

    def explained(self, separation: Separation, rows: int) -> tuple[str, str]:
        outcome = self.outcome
        if outcome.is_mixture and self._highest_probability < _NEGLIGIBLE:
            is_poisson = outcome.dist == "poisson" or self.theta == math.inf
            simpler = "glm() with family=poisson" if is_poisson else "glm_nb()"
            return (
                "No zero inflation: the counts explain all the zeros and the inflation vanishes",
                f"Use {simpler}, or hurdle() if there are too few zeros.",
            )
        symptoms = {
            "count": "the mean count runs to 0 or is not observed",
            "zero": "the zero inflation vanishes or is certain"
            if outcome.is_mixture
            else "a zero is ruled out or is certain",
        }
        parts = [p for p in symptoms if any(n.startswith(p) for n in separation.coefficients)]
        return (
            f"{'Complete' if separation.complete else 'Partial'} separation: in {rows:,} row(s) "
            f"{', or '.join(symptoms[part] for part in parts)}",
            "Merge or drop the levels concerned, or use fewer terms in that part.",
        )

    @property
    def faults(self) -> list[Fault]:
        found = super().faults
        if self.outcome.link == "log" and self._highest_probability > 1 - _NEGLIGIBLE:
            found = [Fault(_AT_BOUNDARY, ConvergenceWarning)]
        if self._theta_limit is None:
            return found
        return [Fault(_THETA_LIMITS[self._theta_limit], ConvergenceWarning), *found]
