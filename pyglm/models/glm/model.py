"""A generalized linear model, fitted by R's iteration."""

import copy
import math
import numbers
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import Source, quietly
from pyglm.errors import ConvergenceWarning, FitError, PyglmError, warn
from pyglm.families import Family, for_binary_response
from pyglm.inference.probabilities import cutoff
from pyglm.interface.model import ByRow, Fault, Model, Refit, Separation
from pyglm.interface.parameters import Derivatives, Parameters, Predictors
from pyglm.models.glm import faults, profile, simulation
from pyglm.models.glm.diagnostics.influence import Influence, influence_of, leverages
from pyglm.models.glm.irls.deviance import Start, constant_predictor, predictor_at
from pyglm.models.glm.irls.divergence import Divergence
from pyglm.models.glm.irls.maximum import Likelihood
from pyglm.models.glm.irls.separation import find_separation
from pyglm.models.glm.irls.solution import RowValues, Solution
from pyglm.models.glm.irls.totals import totals_of
from pyglm.models.glm.outcome import FamilyOutcome
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Point
from pyglm.rlang.quantiles import quantiles

_FEW_RESIDUAL_DF = 5


def likelihood_of(
    source: Source, family: Family, control: Control, kind: type[Likelihood] = Likelihood
) -> Likelihood:
    totals = totals_of(source, family)
    quickest = family if totals.non_binary else for_binary_response(family)
    return kind(source, quickest, totals, control)


@dataclass(frozen=True, eq=False)
class GLMRefit(Refit):
    """With what a score test needs."""

    source: Source
    columns: Bools
    solution: Solution | None
    """None where no coefficients of these columns are valid."""

    @classmethod
    def of(cls, source: Source, columns: Bools, solution: Solution) -> "GLMRefit":
        is_done = solution.run.converged or solution.divergence is not None
        fit = solution.deviance, solution.rank, solution.coefficients, is_done
        return cls(*fit, source, columns, solution)


class GLM(Model):
    """Maximum likelihood. Other estimators override `_estimate`, `fit_columns` and what differs."""

    likelihood_type = Likelihood
    outcome_type = FamilyOutcome
    residual_kinds: Sequence[str] = (
        "deviance",
        "pearson",
        "working",
        "response",
        "partial",
        "quantile",
    )
    summarized_residuals = "deviance"
    is_plain_irls = True
    """False if `_estimate` is replaced, so that refits must not be batched as plain GLMs."""
    _is_dispersion_given = False

    def __init__(
        self, sample: Sample, family: Family, control: Control, start: Floats | None = None
    ) -> None:
        self.sample, self.family, self.control, self.schema = sample, family, control, sample.schema
        with sample.source.exclusive():
            self.likelihood = likelihood_of(sample.source, family, control, self.likelihood_type)
            self.totals = self.likelihood.totals
            self.solution = solution = self._estimate(None if start is None else Point(start))
        self.outcome, self.bread = self.outcome_type(self.family), solution.factorization
        self.predictors = Predictors((slice(0, self.schema.width),))
        self.parameters = Parameters(self.schema.names, solution.coefficients, solution.estimated)
        self.nobs, self.deviance = self.totals.nobs, solution.deviance
        self.df_residual, self.converged = self.nobs - solution.rank, bool(solution.run.converged)
        self.iterations = solution.run.iterations if self.schema.width else 0

    def _estimate(self, start: Point | None) -> Solution:
        width = self.schema.width
        start = start or Point(np.zeros(width), Start(self.likelihood.family))
        return self.likelihood.maximize(np.ones(width, bool), start, self.control.trace)

    def fit_columns(self, free: Bools, start: Point | None = None) -> Solution:
        """A fit of the `free` coefficients, with the others at zero or as they are in `start`."""
        return self.likelihood.maximize(free, start)

    def on(self, sample: Sample) -> Self:
        return type(self)(sample, self.family, self.control)

    @property
    def may_start_anywhere(self) -> bool:
        """Whether a refit's deviance does not depend on its start, so that it need not take R's.

        Under a canonical link the steps are Newton's, and the last leaves no error that shows.
        """
        return self.family.is_canonical and not self.divergence

    @property
    def refit(self) -> GLMRefit:
        return GLMRefit.of(self.source, np.ones(self.schema.width, bool), self.solution)

    def restricted(self, free: Bools, near: Floats | None = None) -> GLMRefit:
        return self._refitted(self.fit_columns, self.source, free, near)

    def extended(self, sample: Sample) -> GLMRefit:
        names, near = sample.schema.names, None
        if set(self.schema.names) <= set(names):
            known = dict(zip(self.schema.names, self.parameters.values.tolist(), strict=True))
            near = np.array([known.get(name, 0.0) for name in names])
        likelihood = replace(self.likelihood, source=sample.source)
        return self._refitted(likelihood.maximize, sample.source, np.ones(len(names), bool), near)

    def _refitted(
        self,
        fit: Callable[[Bools, Point | None], Solution],
        source: Source,
        free: Bools,
        near: Floats | None,
    ) -> GLMRefit:
        start, zeros = None, np.zeros(len(free))
        if near is not None and self.may_start_anywhere:
            start = Point(zeros, partial(predictor_at, near))
        try:
            return GLMRefit.of(source, free, fit(free, start))
        except FitError as error:
            warn(f"a model with other terms has no fit, so no test: {error}", ConvergenceWarning)
            return GLMRefit(math.nan, int(free.sum()), zeros, True, source, free, None)

    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        point = Point(start)
        if not self.may_start_anywhere:
            point = Point(np.where(free, previous, start), partial(predictor_at, previous))
        fit = self.fit_columns(free, point)
        return Refit(fit.deviance, fit.rank, fit.coefficients, fit.run.converged)

    def interval_ends(self, position: int, level: float) -> Sequence[float]:
        if self.dispersion == 0 or self.family.is_linear:  # The profile is exactly a parabola.
            margin = cutoff(level, self.wald_df(math.inf)) * self.standard_errors[position]
            return [self.parameters.values[position] + sign * margin for sign in (-1, 1)]
        if self.solution.on_boundary or (
            self.divergence and self.divergence.undetermined[position]
        ):
            return math.nan, math.nan
        spare_rows = max(self.source.rows - self.schema.width, 1)  # R counts aliased columns here.
        df = math.inf if self.family.has_unit_dispersion else spare_rows
        return profile.interpolated_ends(self, position, level, df)

    def means_df(self) -> float:
        """R's emmeans uses t for these two families, though others estimate a dispersion too."""
        uses_t = self.family.name in ("gaussian", "Gamma") and not self.has_known_dispersion
        return self.df_residual if uses_t else math.inf

    def is_unbounded(self, position: int, sign: float) -> bool:
        return bool(self.divergence and self.divergence.diverges(position, sign))

    def scores(self) -> Callable[[Block], Derivatives]:
        return partial(_scores, self.solution.rows)

    @property
    def leverages(self) -> ByRow:
        return partial(_leverages, self.solution.rows, self.bread.row_root())

    @cached_property
    def influence(self) -> tuple[Influence, Source]:
        """Several measures are usually asked for, and the leverages are most of their cost."""
        return influence_of(self, self.solution)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "influence"}

    def residuals(self, kind: str) -> ByRow:
        return partial(self.solution.rows.residuals, kind)

    @cached_property
    @quietly
    def residual_quartiles(self) -> Floats | None:
        """For the summary. None where so few degrees of freedom are left that R lists them all."""
        if self.df_residual <= _FEW_RESIDUAL_DF and self.source.is_local:
            return None
        residuals = self.residuals(self.summarized_residuals)
        return quantiles(partial(self.source.gather, residuals), np.arange(5) / 4)

    @cached_property
    @quietly
    def column_means(self) -> Floats:
        """Of the design, unweighted."""
        return self.source.total(_column_sums) / self.source.rows

    def simulate(self, rng: np.random.Generator, count: int) -> Any:
        return simulation.simulated(self, self.family, rng, count)

    def with_dispersion(self, dispersion: float) -> Self:
        is_number = isinstance(dispersion, numbers.Real) and not isinstance(dispersion, bool)
        if not is_number or not 0 < dispersion < math.inf:
            raise PyglmError(f"dispersion must be a positive number, not {dispersion!r}.")
        model = copy.copy(self)
        vars(model).pop("standard_errors", None)
        model.dispersion, model._is_dispersion_given = float(dispersion), True
        return model

    @property
    def description(self) -> str:
        return f"{self.family.name}, {self.family.link_label} link"

    @property
    def assumptions(self) -> Hashable:
        return self.family.link, self.family.variance

    @property
    def has_known_dispersion(self) -> bool:
        return self.family.has_unit_dispersion or self._is_dispersion_given

    @property
    def has_scale(self) -> bool:
        """Whether the likelihood has a dispersion parameter."""
        return bool(self.family.distribution and self.family.distribution.has_scale)

    @property
    def parameter_count(self) -> int:
        return self.solution.rank + self.has_scale

    @property
    def df_null(self) -> int:
        return self.nobs - self.schema.formula.has_intercept

    @cached_property
    @quietly
    def divergence(self) -> Divergence | None:
        if self.solution.is_checked:
            return self.solution.divergence
        with self.source.exclusive():
            return find_separation(self.source, self.solution, self.totals)

    @property
    def divergent_directions(self) -> Floats | None:
        return self.divergence.directions if self.divergence else None

    @property
    def separation(self) -> Separation | None:
        if (found := self.divergence) is None:
            return None
        names = [self.schema.names[j] for j in np.flatnonzero(found.undetermined)]
        return Separation(names, found.perfect_rows, found.perfect_rows == self.nobs)

    @property
    def faults(self) -> list[Fault]:
        found = faults.of_response(self.family, self.totals)
        if separation := self.separation:
            found.append(faults.of_separation(self.family, separation))
        found += [faults.DRIFT] if self.solution.is_drifting else super().faults
        return found + [faults.BOUNDARY] * bool(self.solution.on_boundary)

    @cached_property
    def dispersion(self) -> float:
        if self.has_known_dispersion:
            return 1.0
        pearson = self.deviance if self.family.is_linear else self.solution.run.state.pearson
        if pearson is None or not math.isfinite(pearson):  # Rows of zero weight may be invalid.
            pearson = self.solution.rows.pearson(self.source)
        return pearson / self.df_residual if self.df_residual > 0 else math.nan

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
        if math.isfinite(deviance):
            return deviance
        return self.source.total(partial(_deviance_outside_range, family, point))

    def _refitted_null_deviance(self, free: Bools) -> float:
        if not self.sample.request.offsets and self.family.variance.has_mass_at_edge:
            return 0.0  # Every response is at the same edge.
        try:
            return self.likelihood.maximize(free).deviance
        except FitError:
            return math.nan

    @cached_property
    @quietly
    def log_lik(self) -> float:
        distribution, totals = self.family.distribution, self.totals
        if distribution is None:
            return math.nan
        is_bernoulli = not totals.non_binary and totals.weights.low == totals.weights.high == 1
        if is_bernoulli:
            return -self.deviance / 2
        scale = self.deviance / (
            totals.nobs if distribution.weights_are_precisions else totals.weight
        )
        if distribution.has_scale and scale <= 0:
            return math.inf
        return self.solution.rows.log_lik(self.source, scale)


def _deviance_outside_range(family: Family, point: Point, block: Block) -> float:
    """Without an intercept the null model may be invalid. R reports what the formula gives."""
    block = block.weighted()
    mu = family.link.inverse(point.predictors(block, block)[0])
    differs = block.y != mu  # A count of 0 at a mean of 0 adds nothing, and not 0 / 0.
    return family.deviance(block.y[differs], mu[differs], block.prior_weights()[differs])


def _column_sums(block: Block) -> Floats:
    return block.sums(np.ones(block.rows))


def _scores(rows: RowValues, block: Block) -> Derivatives:
    return [rows.working(block)[1]]


def _leverages(rows: RowValues, root: Floats, block: Block) -> Floats:
    return leverages(rows.last_weights(block), root, block)
