"""A fitted model as inference sees it: it can be refitted, and it has a bread and scores."""

import copy
import math
import numbers
from functools import cached_property, partial
from typing import Self

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.errors import FitError, PyglmError
from pyglm.families import Family, for_binary_response
from pyglm.fitting.control import Control
from pyglm.fitting.deviance import constant_predictor, first_predictor
from pyglm.fitting.loop import Point
from pyglm.fitting.maximum import Likelihood
from pyglm.fitting.separation import Divergence, find_separation
from pyglm.fitting.solution import Solution
from pyglm.fitting.totals import totals_of
from pyglm.sources.sample import Sample
from pyglm.sources.source import quietly


def likelihood_of(sample: Sample, family: Family, control: Control) -> Likelihood:
    totals = totals_of(sample.source, family)
    quickest = family if totals.non_binary else for_binary_response(family)
    return Likelihood(sample.source, quickest, totals, control)


class Model:
    """Maximum likelihood. Other estimators override `_estimate`, `fit_columns` and what differs."""

    is_penalized = False
    _is_dispersion_given = False

    def __init__(
        self, sample: Sample, family: Family, control: Control, start: Floats | None = None
    ) -> None:
        self.sample, self.family, self.control = sample, family, control
        self.source, self.schema = sample.source, sample.schema
        self.likelihood = likelihood_of(sample, family, control)
        self.totals = self.likelihood.totals
        self.solution = self._estimate(None if start is None else Point(start))

    def _estimate(self, start: Point | None) -> Solution:
        width = self.schema.width
        start = start or Point(np.zeros(width), partial(first_predictor, self.likelihood.family))
        return self.likelihood.maximize(np.ones(width, bool), start, self.control.trace)

    def fit_columns(self, free: Bools, start: Point | None = None) -> Solution:
        """A fit of the `free` coefficients, with the others at zero or as they are in `start`."""
        return self.likelihood.maximize(free, start)

    def fit_sample(self, sample: Sample) -> Self:
        """The same kind of model with other terms or rows."""
        return type(self)(sample, self.family, self.control)

    def with_dispersion(self, dispersion: float | None) -> Self:
        """The same fit with its dispersion taken as known, if one is given."""
        if dispersion is None:
            return self
        if not isinstance(dispersion, numbers.Real) or not 0 < dispersion < math.inf:
            raise PyglmError(f"dispersion must be a positive number, not {dispersion!r}.")
        if self.is_penalized:
            raise FitError("a Firth fit has a dispersion of 1. Leave out dispersion=.")
        model = copy.copy(self)
        vars(model).pop("standard_errors", None)
        model.dispersion, model._is_dispersion_given = float(dispersion), True
        return model

    @property
    def has_known_dispersion(self) -> bool:
        return self.family.has_unit_dispersion or self._is_dispersion_given

    @property
    def has_scale(self) -> bool:
        """Whether the likelihood has a dispersion parameter."""
        return bool(self.family.distribution and self.family.distribution.has_scale)

    @property
    def parameters(self) -> int:
        """As AIC counts them."""
        return self.solution.rank + self.has_scale

    @property
    def iterations(self) -> int:
        return self.solution.run.iterations if self.schema.width else 0

    @property
    def deviance(self) -> float:
        return self.solution.deviance

    @property
    def df_residual(self) -> int:
        return self.totals.nobs - self.solution.rank

    @property
    def df_null(self) -> int:
        return self.totals.nobs - self.schema.formula.has_intercept

    @cached_property
    @quietly
    def divergence(self) -> Divergence | None:
        if self.solution.is_checked:
            return self.solution.divergence
        with self.source.exclusive():
            return find_separation(self.source, self.solution, self.totals)

    @cached_property
    def dispersion(self) -> float:
        if self.has_known_dispersion:
            return 1.0
        pearson = (
            self.deviance if self.family.is_linear else self.solution.rows.pearson(self.source)
        )
        return pearson / self.df_residual if self.df_residual > 0 else math.nan

    @cached_property
    @quietly
    def standard_errors(self) -> Floats:
        errors = self.solution.factorization.standard_errors() * np.sqrt(self.dispersion)
        return np.where(self.solution.estimated, errors, np.nan)

    @cached_property
    @quietly
    def null_deviance(self) -> float:
        free = np.zeros(self.schema.width, bool)
        point, family = Point(np.zeros(len(free))), self.likelihood.family
        if self.schema.formula.has_intercept:
            low, high = family.means
            if self.sample.request.offsets or not low < self.totals.mean < high:
                return self._refitted_null_deviance(np.arange(len(free)) == 0)
            if not self.totals.non_binary:  # There are only two kinds of row.
                weights = np.array(
                    [self.totals.weight - self.totals.response, self.totals.response]
                )
                return family.deviance(np.arange(2.0), np.full(2, self.totals.mean), weights)
            eta = float(family.link.apply(np.array([self.totals.mean]))[0])
            point = point._replace(guess=partial(constant_predictor, eta))
        deviance = self.likelihood.deviance_at(point)
        return deviance if math.isfinite(deviance) else self._deviance_outside_range(point)

    def _refitted_null_deviance(self, free: Bools) -> float:
        if not self.sample.request.offsets and self.family.variance.has_mass_at_edge:
            return 0.0  # Every response is at the same edge.
        try:
            return self.likelihood.maximize(free).deviance
        except FitError:
            return math.nan

    def _deviance_outside_range(self, point: Point) -> float:
        """Without an intercept the null model may be invalid. R reports what the formula gives."""
        terms = self.likelihood.objective(
            np.zeros(self.schema.width, bool), point.coefficients
        ).terms
        return self.source.total(partial(terms.sums, point, 0, None))[0]

    @quietly
    def log_lik_of(self, solution: Solution) -> float:
        distribution, totals = self.family.distribution, self.totals
        if distribution is None:
            return math.nan
        is_bernoulli = not totals.non_binary and totals.weights.low == totals.weights.high == 1
        if is_bernoulli and not self.is_penalized:
            return -solution.deviance / 2
        scale = solution.deviance / (
            totals.nobs if distribution.weights_are_precisions else totals.weight
        )
        if distribution.has_scale and scale <= 0:
            return math.inf
        return solution.rows.log_lik(self.source, scale)

    @cached_property
    def log_lik(self) -> float:
        return self.log_lik_of(self.solution)

    def aic(self, penalty: float = 2.0) -> float:
        return -2 * self.log_lik + penalty * self.parameters
