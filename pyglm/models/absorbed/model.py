"""A GLM with absorbed effects. To shared code it is a GLM whose offset holds those effects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pyglm import limits
from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import MemorySource, Source, quietly
from pyglm.blocks.whole_rows import collected
from pyglm.design.parts import ModelFormula
from pyglm.design.selection import describe
from pyglm.errors import DataError, FitError
from pyglm.families import Family
from pyglm.interface.model import Fault, Refit, Separation
from pyglm.linalg import Factorization
from pyglm.models.absorbed.dummies import Dummies
from pyglm.models.absorbed.effects import FactorEffects, free_directions, with_references
from pyglm.models.absorbed.factors import Dropped, informative_sample
from pyglm.models.absorbed.faults import of_separation, of_small_groups
from pyglm.models.absorbed.formula import AbsorbedFormula
from pyglm.models.absorbed.projection import Projection
from pyglm.models.absorbed.regressors import EXACT, NEAR, Regressors
from pyglm.models.absorbed.separation import Separated, find_separation
from pyglm.models.absorbed.steps import AbsorbedDeviance
from pyglm.models.absorbed.strips import Strips
from pyglm.models.glm.faults import of_response
from pyglm.models.glm.irls.solution import Solution
from pyglm.models.glm.model import GLM
from pyglm.models.glm.outcome import FamilyOutcome
from pyglm.optimize.control import DEFAULT_CONTROL, Control
from pyglm.optimize.loop import Point, Run, State, Step

_MANY_ROWS = 2**15


class _Fit(NamedTuple):
    objective: AbsorbedDeviance
    run: Run
    separated: Separated | None


class AbsorbedOutcome(FamilyOutcome):
    kinds = ("response", "link")


class AbsorbedModel(GLM):
    """Its parameters are the design's columns, of which the intercept is left to the effects."""

    outcome_type = AbsorbedOutcome
    residual_kinds = ("response", "deviance", "pearson", "working")
    interval_method = "wald"
    leverages = None  # type: ignore[assignment]
    may_start_anywhere = True
    is_plain_irls = False
    divergence = None
    errors: tuple[Any, Any] = (None, None)
    """The `vcov=` and `cluster=` that the fit was given, which its refits keep."""

    def __init__(
        self, given: Sample | Callable[[], Sample], family: Family, control: Control
    ) -> None:
        """Where rows are dropped, a sample that is yet to be drawn needs less memory."""
        draw = (lambda: given) if isinstance(given, Sample) else given
        sample, factors, self.dropped = informative_sample(draw, family)
        assert isinstance(sample.source, MemorySource)
        sample = replace(sample, source=(source := sample.source.unpacked()))
        with source.exclusive():
            self.dummies = Dummies(factors, Strips(source.blocks, sample.request.tuning))
            self.has_whole_predictor = not factors
            self.levels = {
                label: factor.size
                for label, factor in zip(_formula(sample).factor_labels, factors, strict=True)
            }
            """How many each absorbed factor has."""
            self.effect_count = sum(self.levels.values()) - len(factors) + bool(factors)
            """As fixest counts them: one level of each further factor is taken to be redundant."""
            super().__init__(sample, family, control)
        self.df_residual -= self.effect_count
        shown = slice(int(bool(factors)), None)
        self.parameters = self.parameters._replace(coefficients=shown, tabulated=shown)

    def _slopes(self, source: Source) -> Bools:
        return np.arange(source.layout.width) >= bool(self.levels)

    def _maximize(
        self, source: Source, free: Bools, held: Floats | None = None, trace: bool = False
    ) -> _Fit:
        """A fit of the effects and the `free` slopes, with the others at zero or as in `held`."""
        assert isinstance(source, MemorySource)
        wanted, blocks = np.flatnonzero(free), source.blocks
        if problem := limits.shortfall(3.0 * len(wanted) * (len(wanted) + self.dummies.size)):
            raise DataError(
                f"a design of {len(wanted):,} regressors {problem}. Move factors with many levels "
                "behind the bar."
            )
        if held is not None:
            blocks = [block._replace(offset=block.predictor(held * ~free)) for block in blocks]
        regressors = Regressors(self.dummies, Strips(blocks, self.sample.request.tuning), wanted)
        objective = AbsorbedDeviance(regressors, self.likelihood.family, self.totals)
        run = objective.maximize(self.control, trace)
        separated = run and find_separation(objective, run)
        if run is None or not (run.converged or separated or self.control.stops_early):
            raise FitError(
                "the fit did not converge: the likelihood has no maximum at which every mean is "
                f"inside the range of the {self.family.link.name} link. Choose another link, or "
                "rescale values that are very large."
            )
        return _Fit(objective, run, separated or None)

    def _estimate(self, start: Point | None) -> Solution:
        source, free = self.sample.source, self._slopes(self.sample.source)
        objective, run, self._separated = self._maximize(source, free, trace=self.control.trace)
        self.regressors, bread = objective.regressors, run.step.factorization
        # The last step's weights are nearly the final ones, and on many rows that is enough.
        is_close = self.family.is_canonical and run.converged and source.rows > _MANY_ROWS
        if not (is_close or self.family.is_linear):
            projection = Projection(self.dummies, objective.weights(run.point))
            bread = self.regressors.factorized(self.regressors.sums(projection), NEAR)[0]
        coefficients = self.regressors.without_aliased(run.point.coefficients, bread)
        slopes, self._effects = self.regressors.uncentred(coefficients)
        self._null_space = bread.null_space
        point = Point(_among(free, slopes))
        state = State(run.state.deviance, run.state.predictors)
        step = Step(np.zeros(len(free)), 0.0, _widened(bread, free))
        return Solution(objective.family, Run(point, state, step, point, state, *run[-3:]))

    @cached_property
    @quietly
    def projected(self) -> Regressors:
        """The regressors, projected as exactly as robust errors need them."""
        if self.family.is_linear:
            return self.regressors
        regressors = self.regressors.afresh()
        weights = collected(self.source, self.solution.rows.last_weights)
        regressors.project(regressors.sums(Projection(self.dummies, weights)), EXACT)
        return regressors

    @cached_property
    def source(self) -> Source:
        assert isinstance(self.sample.source, MemorySource)
        return self.sample.source.with_offset(self.dummies.times(self._effects))

    def on(self, sample: Sample) -> Self:
        model = super().on(sample)
        model.errors = self.errors
        model.dropped = Dropped(*map(sum, zip(self.dropped, model.dropped, strict=True)))
        return model

    def _refit(self, source: Source, free: Bools, held: Floats | None = None) -> Refit:
        free = free & self._slopes(source)
        with source.exclusive():
            _, run, separated = self._maximize(source, free, held)
        values = np.zeros(len(free)) if held is None else held.copy()
        values[free] = run.point.coefficients[: np.count_nonzero(free)]
        is_done = run.converged or separated is not None
        return Refit(run.state.deviance, run.step.factorization.rank, values, is_done)

    def restricted(self, free: Bools, near: Floats | None = None) -> Refit:  # type: ignore[override]
        return self._refit(self.sample.source, free)

    def extended(self, sample: Sample) -> Refit:  # type: ignore[override]
        return self._refit(sample.source, np.ones(sample.schema.width, bool))

    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        return self._refit(self.sample.source, free, start)

    def interval_ends(self, position: int, level: float) -> Sequence[float]:
        if self.family.is_linear:
            return super().interval_ends(position, level)
        return math.nan, math.nan

    def is_unbounded(self, position: int, sign: float) -> bool:
        directions = self.divergent_directions
        return directions is not None and bool(directions[position, 0] * sign > 0)

    def wald_df(self, clusters: float) -> float:
        if self.has_known_dispersion:
            return math.inf
        return self.df_residual if math.isinf(clusters) else clusters - 1

    @property
    def parameter_count(self) -> int:
        """fixest does not count a dispersion."""
        return self.parameters.rank + self.effect_count

    @property
    def plain_variance(self) -> float:
        """What multiplies the inverse information where the errors are not robust."""
        if self.df_residual <= 0:
            return math.nan
        return self.dispersion * (self.nobs - 1) / self.df_residual

    @cached_property
    @quietly
    def standard_errors(self) -> Floats:
        return self.parameters.masked(self.bread.standard_errors() * np.sqrt(self.plain_variance))

    @cached_property
    @quietly
    def log_lik(self) -> float:
        return _poisson_log_lik(self) if self.family.name == "poisson" else super().log_lik

    @cached_property
    @quietly
    def null_deviance(self) -> float:
        return self._null.deviance

    @cached_property
    def _null(self) -> GLM:
        """With an intercept and no effects. As in fixest, only a linear one keeps the offset."""
        main, request = replace(self.formula.main, has_intercept=True), self.sample.request
        if not self.family.is_linear:
            main, request = replace(main, offsets=()), replace(request, offset=None)
        sample = replace(self.sample, request=request)
        formula = ModelFormula((main.with_terms([]),))
        return GLM(sample.with_formula(formula), self.family, DEFAULT_CONTROL)

    @property
    def shown_arguments(self) -> dict[str, str]:
        """Under fixest's headings. One that was not given is empty."""
        request = self.sample.request
        offsets = [n if n is request.offset else n.children[0] for n in request.offsets]
        return {
            "Subset": describe(request.subset) if request.subset else "",
            "Offset": " + ".join(map(describe, offsets)),
            "Weights": describe(request.weights) if request.weights else "",
        }

    @property
    def slope_drift(self) -> Floats:
        """The slopes' part of `undetermined`."""
        return self.undetermined[: self.schema.width]

    @property
    def title(self) -> str:
        return f"GLM estimation, family = {self.family.name}"

    @cached_property
    @quietly
    def measures(self) -> dict[str, float]:
        """Of fit, as fixest prints them."""
        log_lik = np.float64(self.log_lik)
        null = _poisson_log_lik(self._null) if self.family.name == "poisson" else self._null.log_lik
        y = collected(self.source, lambda block: block.y)
        means = collected(self.source, self.solution.rows.means)
        found = {
            "pseudo_r_squared": 1 - log_lik / null,
            "adj_pseudo_r_squared": 1 - (log_lik - self.parameter_count + 1) / null,
            "squared_correlation": np.corrcoef(y, means)[0, 1] ** 2 if np.ptp(means) else math.nan,
        }
        return {name: float(value) for name, value in found.items()}

    @property
    def separation(self) -> Separation | None:
        if (found := self._separated) is None:
            return None
        marked = _among(self._slopes(self.sample.source), found.slopes)
        names = [self.schema.names[j] for j in np.flatnonzero(marked)]
        return Separation(names or list(self.levels), found.rows, found.rows == self.nobs)

    @property
    def divergent_directions(self) -> Floats | None:
        if (found := self._separated) is None:
            return None
        slopes = found.direction[: len(found.slopes)] * found.slopes
        return _among(self._slopes(self.sample.source), slopes)[:, None]

    @property
    def faults(self) -> list[Fault]:
        found = [] if self.family.name == "poisson" else of_response(self.family, self.totals)
        if self._separated and (separation := self.separation):
            found.append(of_separation(separation, is_of_slopes=self._separated.slopes.any()))
        else:
            found += super(GLM, self).faults
        if self.family.is_binomial and self.levels:
            trials = self.totals.weight if self.totals.non_binary else self.nobs
            found += of_small_groups(trials / self.effect_count)
        return found

    @cached_property
    @quietly
    def undetermined(self) -> Floats:
        """Slopes and then effects, along which aliasing or separation lets the fit move freely."""
        direction = np.zeros(self.regressors.count + self.dummies.size)
        if self._null_space is not None:
            sizes = self.regressors.largest(self._null_space)
            mixture = (2 + np.cos(np.arange(len(sizes)))) / np.where(sizes > 1e-8, sizes, 1.0)
            slopes = self._null_space @ mixture
            direction += self.regressors.balanced(slopes)
        if self._separated:
            direction += self._separated.direction
        slopes, effects = self.regressors.uncentred(direction)
        return np.concatenate([_among(self._slopes(self.sample.source), slopes), effects])

    @cached_property
    @quietly
    def effects(self) -> list[FactorEffects]:
        """For each absorbed factor. They hold no rows."""
        dummies = self.dummies
        if not dummies.factors:
            return []
        with self.source.exclusive():
            values, free = with_references(dummies, self._effects), free_directions(dummies)
        drift = self.undetermined[self.schema.width :]
        each = zip(_formula(self.sample).factors, dummies.factors, dummies.spans, strict=True)
        return [FactorEffects(v, f.levels, values[s], free[s], drift[s]) for v, f, s in each]


class AbsorbedPoisson(AbsorbedModel):
    title = "Poisson estimation"


class AbsorbedLeastSquares(AbsorbedModel):
    title = "OLS estimation"

    @property
    def plain_variance(self) -> float:
        return self.dispersion

    @cached_property
    @quietly
    def null_deviance(self) -> float:
        """About the mean, which takes far less time to find than a model with an intercept."""
        source = self.sample.source
        mean = self.totals.mean - source.total(_offset_total) / self.totals.weight

        def of_block(block: Block) -> float:
            means = np.full(block.rows, mean) if block.offset is None else block.offset + mean
            return self.family.deviance(block.y, means, block.weights)

        return source.total(of_block)

    @cached_property
    @quietly
    def measures(self) -> dict[str, float]:
        """A refit with the effects alone gives the within R2."""
        deviance = np.float64(self.deviance)
        unexplained = deviance / self.null_deviance
        df_ratio = self.df_null / self.df_residual if self.df_residual > 0 else math.nan
        found = {"r_squared": 1 - unexplained, "adj_r_squared": 1 - unexplained * df_ratio}
        if self.levels and self.parameters.rank:
            alone = self.restricted(np.zeros(self.schema.width, bool))
            found["within_r_squared"] = 1 - deviance / alone.deviance
        found["rmse"] = np.sqrt(deviance / self.totals.weight)
        return {name: float(value) for name, value in found.items()}


def _offset_total(block: Block) -> float:
    return 0.0 if block.offset is None else float(block.offset @ block.prior_weights())


def _poisson_log_lik(model: GLM) -> float:
    """Poisson fits are often of amounts, such as trade, so their counts need not be whole."""

    def of_block(block: Block) -> float:
        mu = model.solution.rows.means(block)
        terms = special.xlogy(block.y, mu) - mu - special.gammaln(block.y + 1)
        return float(terms @ block.prior_weights())

    return model.source.total(of_block)


def _formula(sample: Sample) -> AbsorbedFormula:
    formula = sample.request.model_formula
    assert isinstance(formula, AbsorbedFormula)
    return formula


def _among(marked: Bools, values: NDArray[Any]) -> NDArray[Any]:
    """`values` in the marked rows, and zeros in the others."""
    whole = np.zeros((len(marked), *values.shape[1:]), values.dtype)
    whole[marked] = values
    return whole


def _widened(bread: Factorization, marked: Bools) -> Factorization:
    null_space = None if bread.null_space is None else _among(marked, bread.null_space)
    root, estimated = _among(marked, bread.root), _among(marked, bread.estimated)
    return bread._replace(root=root, estimated=estimated, null_space=null_space)
