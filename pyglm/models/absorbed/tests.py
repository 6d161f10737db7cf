"""Tests of the regressors' terms. Every fit in a table keeps the absorbed effects.

A fit that was given robust errors has Wald tests on those, as `fixest::wald` does: a change in
deviance would test as if the errors were independent and alike.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pyglm.arrays import Bools
from pyglm.blocks.sample import Sample
from pyglm.blocks.whole_rows import collected
from pyglm.errors import FitError
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import f_tail
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Columns, wald_of
from pyglm.interface.model import Model, Refit
from pyglm.models.absorbed.covariance import slope_covariance
from pyglm.models.absorbed.model import AbsorbedModel
from pyglm.models.absorbed.projection import Projection
from pyglm.models.absorbed.regressors import EXACT, Response
from pyglm.models.glm.tests import DevianceTests

_PLAIN = (None, None), ("iid", None)
_UNTESTED: tuple[float, ...] = (math.nan,) * 3


@dataclass(frozen=True, eq=False)
class _Tested(Refit):
    wald: tuple[float, ...]
    """The denominator's df, F and its p-value, for the change from the model to this fit."""


def _with_tests(columns: Columns, rows: Sequence[tuple[float, ...]]) -> Columns:
    return columns | dict(zip(("Den. Df", "F", "Pr(>F)"), np.transpose(rows), strict=True))


class AbsorbedTests(DevianceTests):
    model: AbsorbedModel
    names: Sequence[str] = ("Chisq", "F")

    def chosen(self, test: str | bool | None, others: Iterable[str] = ()) -> str:
        if test == "Rao":
            raise FitError('absorbed effects have no score test here. Use test="Chisq".')
        if not self._is_robust or test is False or test == "none":
            return super().chosen(test, others)
        if test not in (None, True, "F", "Wald"):
            raise FitError(
                f"this fit has robust errors, which test={test!r} would ignore. Use "
                'test="F" for Wald tests on them, or update(vcov=None, cluster=None) first.'
            )
        return "Wald"

    @property
    def _is_robust(self) -> bool:
        return self.model.errors not in _PLAIN

    def wald_df(self, covariance: Covariance) -> float:
        """fixest uses F even where the dispersion is known."""
        return (
            self.model.df_residual if math.isinf(covariance.clusters) else covariance.clusters - 1
        )

    def require_likelihood_ratio(self) -> None:
        if self._is_robust:
            raise FitError(
                "a likelihood-ratio test would ignore this fit's robust errors. Use anova() for "
                "a Wald test on them."
            )
        super().require_likelihood_ratio()

    def _covariance_of(self, model: AbsorbedModel) -> Covariance:
        return slope_covariance(model, *self.model.errors)

    @cached_property
    def _covariance(self) -> Covariance:
        return self._covariance_of(self.model)

    def _wald(self, model: AbsorbedModel, marked: Bools, df: int) -> tuple[float, ...]:
        """No test unless the marked slopes are all that `df` counts, as aliasing may prevent."""
        covariance = self._covariance if model is self.model else self._covariance_of(model)
        statistic, count = wald_of(model, covariance, marked)
        if not count or count != df:
            return _UNTESTED
        error_df, ratio = type(self)(model).wald_df(covariance), np.asarray(statistic / df)
        return error_df, float(ratio), float(f_tail(ratio, df, error_df))

    def _wald_between(self, smaller: AbsorbedModel, larger: AbsorbedModel) -> tuple[float, ...]:
        added = ~np.isin(larger.parameters.names, smaller.parameters.names)
        return self._wald(larger, added, larger.parameters.rank - smaller.parameters.rank)

    def _note(self) -> str:
        return f"Wald tests. Standard errors are {self._covariance.description}."

    def restricted(self, free: Bools, near: Refit, test: str) -> Refit:
        fit = super().restricted(free, near, test)
        if test != "Wald":
            return fit
        wald = self._wald(self.model, ~free, self.model.parameters.rank - fit.rank)
        return _Tested(fit.deviance, fit.rank, fit.values, fit.converged, wald)

    def extended(self, sample: Sample) -> Refit:
        if not self._is_robust:
            return super().extended(sample)
        larger = self.model.on(sample)
        fit, wald = self._checked(larger.refit), self._wald_between(self.model, larger)
        return _Tested(fit.deviance, fit.rank, fit.values, fit.converged, wald)

    def single_terms(self, fits: Iterable[Refit], way: int, test: str, k: float) -> Columns:
        if test != "Wald":
            return super().single_terms(fits, way, test, k)
        tested = [fit for fit in fits if isinstance(fit, _Tested)]
        columns = super().single_terms(tested, way, "none", k)
        return _with_tests(columns, [_UNTESTED, *(fit.wald for fit in tested)])

    def single_terms_title(self, way: int) -> str:
        errors = f"\nStandard errors are {self._covariance.description}." if self._is_robust else ""
        return super().single_terms_title(way) + errors

    def sequential(self, labels: Sequence[str], fits: Sequence[Refit], test: str) -> AnovaTable:
        table = super().sequential(labels, fits, test)
        if test == "Wald":
            table.heading = f"{table.heading.rstrip()}\n{self._note()}\n"
        return table

    def significance(self, columns: Columns, fits: Sequence[Refit], test: str) -> Columns:
        """Each term in turn is tested in the model that it completes."""
        if test != "Wald":
            return super().significance(columns, fits, test)
        model, main, rows = self.model, self.model.formula.main, [_UNTESTED]
        for k, df in enumerate(columns["Df"][1:], 1):
            formula = replace(model.formula, parts=(main.with_terms(main.terms[:k]),))
            part = model if k == len(main.terms) else model.on(model.sample.with_formula(formula))
            rows.append(self._wald(part, part.parameters_of(part.terms[-1:]), int(df)))
        return _with_tests({}, rows)

    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        own = [model for model in models if isinstance(model, AbsorbedModel)]
        robust = {model.errors: model for model in own if model.errors not in _PLAIN}
        if not robust or test is False or test == "none":
            return super().between(models, test)
        if len(robust) > 1:
            raise FitError("these fits have different errors. Give all the same vcov and cluster.")
        tests = type(self)(*robust.values())
        tests.chosen(test)
        rows = [_UNTESTED]
        for pair in pairwise(own):
            smaller, larger = sorted(pair, key=lambda model: -model.df_residual)
            kept = np.isin(larger.parameters.names, smaller.parameters.names)
            is_restriction = smaller.levels == larger.levels and math.isclose(
                larger.restricted(kept).deviance, smaller.deviance, rel_tol=1e-7
            )
            if not is_restriction:
                raise FitError(
                    "with robust errors, anova tests only regressors that one fit adds to "
                    "another with the same effects. Use linear_hypothesis() on the larger fit."
                )
            rows.append(tests._wald_between(smaller, larger))
        table = super().between(models, "none")
        columns = {str(name): column.to_numpy() for name, column in table.table.items()}
        heading = f"{table.heading}\n{tests._note()}"
        return AnovaTable(heading, list(table.table.index), _with_tests(columns, rows))

    def selection_aic(self, k: float) -> float:
        return -2 * self.model.log_lik + k * self.model.parameter_count

    def is_nested(self, smaller: Model, larger: Model) -> bool:
        """Whether the larger fits exactly a random linear predictor of the smaller."""
        assert isinstance(smaller, AbsorbedModel) and isinstance(larger, AbsorbedModel)
        if smaller.assumptions != larger.assumptions:
            return False
        own, rng = smaller.regressors, np.random.default_rng(0)
        sizes = own.largest()
        slopes = rng.uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1.0)
        probe = own.times(np.concatenate([slopes, rng.normal(size=own.dummies.size)]))
        for model, sign in ((smaller, 1), (larger, -1)):
            zeros = np.zeros(model.schema.width)
            probe += sign * collected(model.sample.source, lambda b, z=zeros: b.predictor(z))  # type: ignore[misc]
        other, response = (
            larger.regressors.afresh(),
            Response(lambda s: (probe[s.rows], None), EXACT),
        )
        step = other.joined(
            *other.factorized(other.sums(Projection(other.dummies), response), EXACT)
        )
        return bool(
            np.abs(probe - other.times(step.increment)).max() < 1e-6 * np.abs(probe).max() + 1e-12
        )
