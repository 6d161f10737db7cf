"""The negative binomial model whose theta is estimated with its coefficients."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly, refitting
from pyglm.errors import ConvergenceWarning
from pyglm.families import Family, negative_binomial, poisson
from pyglm.families.variances import Overdispersed
from pyglm.interface.model import Fault
from pyglm.models.glm.irls.maximum import Likelihood
from pyglm.models.glm.irls.rescue import clearance
from pyglm.models.glm.irls.solution import Solution
from pyglm.models.glm.model import GLM
from pyglm.models.negbin.theta import JointObjective, moment_estimate, saturated_loss, theta_error
from pyglm.optimize.control import DEFAULT_MAXIT, Control
from pyglm.optimize.loop import Point, Rule, iterate

_MOST_STEPS, _MOST_ROUNDS = 100, 30
_CLEAR_GAIN = 12.0
"""A peak that beats the Poisson deviance by less than this starts a search for other peaks."""
_SIGNIFICANT_GAIN = 2.706
"""The 5% point of the likelihood ratio against the Poisson model, which lies on the boundary."""
_HUGE_THETA = 100.0
_GRID_STEP = 1.2
_LOWEST_LOG_THETA = -30.0
_EXACT_EPSILON, _SMALL_GAIN = 1e-14, 1e-12


class _Peak(NamedTuple):
    value: float
    log_theta: float
    coefficients: Floats
    converged: bool = True
    is_near_boundary: bool = False
    """Whether a mean is close to 0, which the identity and square-root links allow."""


def _exact(likelihood: Likelihood) -> Likelihood:
    """With a test of convergence that is not met by slow progress along a boundary."""
    return replace(likelihood, control=replace(likelihood.control, epsilon=_EXACT_EPSILON))


@dataclass(frozen=True)
class _Search:
    """Finds the highest peak of the likelihood over theta, which may be the Poisson limit."""

    likelihood: Likelihood
    limit: Solution

    @property
    def _unit(self) -> float:
        """The mean weight, to which differences in deviance are proportional."""
        return self.likelihood.totals.weight / self.likelihood.totals.nobs

    @property
    def _objective(self) -> JointObjective:
        return JointObjective(self.likelihood.source, self.limit.family.link, self.limit.estimated)

    def best(self, theta: float | None) -> _Peak:
        limit = _Peak(self.limit.deviance, math.inf, self.limit.coefficients)
        if not self.likelihood.totals.response:
            return limit
        peaks = []
        theta = theta or moment_estimate(self.likelihood.source, self.limit.rows)
        if 0 < theta < math.inf:
            peak = self._climb(math.log(theta), limit.coefficients)
            is_cut_short = not peak.converged and self.likelihood.control.maxit < DEFAULT_MAXIT
            if peak.converged and peak.is_near_boundary:
                peak = self._alternate(peak)
            is_clear = peak.converged and peak.value < limit.value - _CLEAR_GAIN * self._unit
            if is_clear or is_cut_short:
                return peak
            peaks = [peak] if peak.converged else []
        peaks += [self._refined(point) for point in self._grid_peaks(peaks)]
        best = min([limit, *peaks], key=lambda peak: peak.value)
        return best if best.value < limit.value - 1e-8 * (limit.value + self._unit) else limit

    def _climb(self, log_theta: float, coefficients: Floats) -> _Peak:
        control = self.likelihood.control
        most = control.maxit if control.maxit < DEFAULT_MAXIT else _MOST_STEPS
        # Under other links the Hessian is not exact, so a small step is less proof of arrival.
        epsilon = control.epsilon if self.limit.family.link.name == "log" else _EXACT_EPSILON
        small = max(0.1 * epsilon * self._unit, 1e-15 * self.likelihood.totals.weight)
        start = Point(np.append(coefficients, log_theta))
        run = iterate(self._objective, start, Rule(most, decrement=small, trace=control.trace))
        if run is None:
            return _Peak(math.inf, log_theta, coefficients, False)
        end, extent = run.point.coefficients, run.state.predictors
        assert extent is not None
        is_near = clearance(self.limit.family, extent) < 1e-4 * abs(extent.high)
        return _Peak(run.state.deviance, float(end[-1]), end[:-1], run.converged, is_near)

    def _loss(self, log_theta: float) -> float:
        return 2 * float(
            self.likelihood.source.total(partial(saturated_loss, math.exp(log_theta)))[0]
        )

    def _profile(self, log_theta: float, start: Floats, exact: bool = False) -> _Peak:
        family = negative_binomial(math.exp(log_theta), self.limit.family.link)
        likelihood = replace(_exact(self.likelihood) if exact else self.likelihood, family=family)
        fit = likelihood.maximize(self.limit.estimated, Point(start))
        return _Peak(fit.deviance + self._loss(log_theta), log_theta, fit.coefficients)

    def _grid_peaks(self, known: list[_Peak]) -> list[_Peak]:
        """New peaks on a grid of theta, which ends where even a perfect fit would be worse."""
        least = min([self.limit.deviance, *(peak.value for peak in known)])
        grid = [_Peak(self.limit.deviance, math.inf, self.limit.coefficients)]
        log_theta = math.log(30 * max(self.likelihood.totals.mean, 1.0))
        while log_theta > _LOWEST_LOG_THETA and self._loss(log_theta + _GRID_STEP) < least:
            grid.append(self._profile(log_theta, grid[-1].coefficients))
            least, log_theta = min(least, grid[-1].value), log_theta - _GRID_STEP
        values = [*(point.value for point in grid), math.inf]
        return [
            point
            for k, point in enumerate(grid[1:], 1)
            if values[k - 1] > point.value <= values[k + 1]
            and all(abs(point.log_theta - peak.log_theta) > _GRID_STEP for peak in known)
        ]

    def _refined(self, point: _Peak) -> _Peak:
        peak = self._climb(point.log_theta, point.coefficients)
        if peak.converged and not peak.is_near_boundary:
            return peak
        return self._alternate(min(peak, point, key=lambda each: each.value))

    def _alternate(self, peak: _Peak) -> _Peak:
        """Fit the coefficients and theta in turn. Newton's method stalls where a mean is near 0."""
        for _ in range(_MOST_ROUNDS):
            fitted = self._profile(peak.log_theta, peak.coefficients, exact=True)
            last, peak = peak, self._with_best_theta(fitted)
            if last.value - peak.value < _SMALL_GAIN * (peak.value + self._unit):
                return last._replace(converged=True)
        return peak._replace(converged=False)

    def _with_best_theta(self, peak: _Peak) -> _Peak:
        from scipy.optimize import minimize_scalar

        def value(log_theta: float) -> float:
            point = Point(np.append(peak.coefficients, log_theta))
            return self._objective.evaluate(point, False).deviance

        bounds = peak.log_theta - _GRID_STEP, peak.log_theta + 4 * _GRID_STEP
        found = minimize_scalar(value, bounds=bounds, method="bounded", options={"xatol": 1e-8})
        return _Peak(float(found.fun), float(found.x), peak.coefficients)


class NegativeBinomialModel(GLM):
    """A negative binomial fit with an estimated theta.

    As in MASS, `fit_columns` holds theta fixed and `on` estimates it again.
    The family that it is given supplies the link and, if it has one, a starting theta. Without
    overdispersion `theta` is infinite and the family is the Poisson.
    """

    is_plain_irls = False
    theta: float
    gain: float
    """The likelihood ratio statistic against the Poisson model."""
    fractional: int
    """Rows whose response is not a whole number."""

    def __init__(
        self, sample: Sample, family: Family, control: Control, start: Floats | None = None
    ) -> None:
        self._first_theta = family.theta
        super().__init__(sample, poisson(family.link), control, start)

    @quietly
    def _estimate(self, start: Point | None) -> Solution:
        with refitting(self.source):
            limit = super()._estimate(start)
            peak = _Search(self.likelihood, limit).best(self._first_theta)
            self.theta, self.gain = math.exp(peak.log_theta), limit.deviance - peak.value
            self.fractional = self.totals.fractional
            if math.isinf(self.theta):
                return limit
            self.family = negative_binomial(self.theta, self.family.link)
            self.totals = self.totals._replace(fractional=0)  # Its warning is about the Poisson.
            self.likelihood = replace(self.likelihood, family=self.family)
            # One scoring step from the maximum gives the weights, and the count, that MASS reports.
            solution = self.fit_columns(np.ones(self.schema.width, bool), Point(peak.coefficients))
            if solution.on_boundary:
                self.likelihood = _exact(self.likelihood)
                solution = self.fit_columns(
                    np.ones(self.schema.width, bool), Point(peak.coefficients)
                )
        if peak.converged:
            return solution
        run = solution.run._replace(converged=False, iterations=self.control.maxit)
        return solution._replace(run=run)

    @property
    def has_known_dispersion(self) -> bool:
        return True

    @property
    def parameter_count(self) -> int:
        return self.solution.rank + 1

    @property
    def assumptions(self) -> Hashable:
        return self.family.link, "negative binomial"

    @property
    def limits(self) -> Sequence[Hashable]:
        return [(self.family.link, poisson().variance)]

    def includes(self, assumptions: Hashable) -> bool:
        match assumptions:
            case (link, Overdispersed()):  # A theta that was given.
                return bool(link == self.family.link)
        return super().includes(assumptions)

    @property
    def faults(self) -> list[Fault]:
        found = super().faults
        if self.fractional and math.isfinite(self.theta):
            message = (
                f"the response is not a whole number in {self.fractional:,} row(s), so the "
                "likelihood is not that of counts. For rates use counts with an offset."
            )
            found.append(Fault(message, is_printed=False))
        if math.isinf(self.theta):
            message = (
                "No overdispersion: the counts vary no more than Poisson counts do, so theta has "
                "no finite estimate and this is the Poisson fit. Use glm() with family=poisson."
            )
            return [*found, Fault(message, ConvergenceWarning)]
        is_huge = self.theta > max(_HUGE_THETA, 10 * self.totals.mean)
        if is_huge and self.gain < _SIGNIFICANT_GAIN and self.converged:
            message = (
                f"No evidence of overdispersion: theta is huge ({self.theta:.4g}) and poorly "
                "determined, and the Poisson model fits as well. Use glm() with family=poisson."
            )
            found.append(Fault(message, ConvergenceWarning))
        return found

    @cached_property
    @quietly
    def theta_se(self) -> float:
        if math.isinf(self.theta):
            return math.nan
        with self.source.exclusive():
            return theta_error(self.source, self.solution.rows, self.theta)
