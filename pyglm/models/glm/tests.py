"""A GLM's tests: deviances scaled by a dispersion, F tests and Rao's score tests."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import warn
from pyglm.inference.covariance import Covariance
from pyglm.inference.nesting import warn_unnested
from pyglm.inference.probabilities import chi_squared_tail, f_tail
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Columns, Tests, falls, wald_table
from pyglm.interface.model import Model, Refit
from pyglm.models.glm.model import GLM, GLMRefit
from pyglm.optimize.least_squares import Working, regress
from pyglm.rformat import wrap_formula


class DevianceTests(Tests):
    model: GLM
    names: Sequence[str] = ("Chisq", "Rao", "F")
    criteria: Sequence[str] = ("Cp",)
    comparison_title = "Analysis of Deviance Table"
    comparison_labels: Sequence[str] = ("Resid. Df", "Resid. Dev", "Df", "Deviance")

    def chosen(self, test: str | bool | None, others: Iterable[str] = ()) -> str:
        name, model = super().chosen(test, others), self.model
        if test == "F" and model.has_known_dispersion:
            warn(f"an F test assumes an estimated dispersion, which {model.family.name} fits lack.")
        return name

    def usual(self, is_asked_for: bool) -> str:
        if self.model.has_known_dispersion:
            return "Chisq"
        return "F" if is_asked_for or self.model.family.is_tested_by_default else "none"

    def coefficients(self, covariance: Covariance) -> tuple[list[str], Floats]:
        """R tests by t where it estimates the dispersion, though its intervals are normal."""
        is_estimated = not (covariance.description or self.model.has_known_dispersion)
        return wald_table(
            self.model, covariance, self.model.df_residual if is_estimated else covariance.df
        )

    def restricted(self, free: Bools, near: Refit, test: str) -> Refit:
        """A score depends on where the iteration stops, so its fit takes R's start."""
        is_cold = test == "Rao" or math.isnan(near.deviance)
        return self._checked(self.model.restricted(free, None if is_cold else near.values))

    @property
    def sequential_title(self) -> str:
        family = self.model.family
        return f"Analysis of Deviance Table\n\nModel: {family.name}, link: {family.link_label}"

    def significance(self, columns: Columns, fits: Sequence[Refit], test: str) -> Columns:
        model, df = self.model, columns["Df"]
        scale = model.dispersion
        if test == "Chisq":
            return {
                "Pr(>Chi)": chi_squared_tail(columns["Deviance"] / scale * np.sign(df), np.abs(df))
            }
        if test == "Rao":
            scores = [rao(a, b) if a.rank <= b.rank else -rao(b, a) for a, b in pairwise(fits)]
            signed = np.array([np.nan, *scores])
            return {
                "Rao": signed,
                "Pr(>Chi)": chi_squared_tail(signed / scale * np.sign(df), np.abs(df)),
            }
        if test == "F":
            ratio = columns["Deviance"] / df / scale
            ratio[(df == 0) | (ratio < 0)] = np.nan
            error_df = math.inf if model.has_known_dispersion else model.df_residual
            return {"F": ratio, "Pr(>F)": f_tail(ratio, np.abs(df), error_df)}
        if test == "Cp":
            return {"Cp": columns["Resid. Dev"] + 2 * scale * (model.nobs - columns["Resid. Df"])}
        return {}

    def statistic(self, smaller: Refit, larger: Refit, test: str) -> float:
        return rao(smaller, larger) if test == "Rao" else super().statistic(smaller, larger, test)

    def marginal(
        self, numeral: str, labels: Sequence[str], statistics: Floats, df: Floats, test: str
    ) -> AnovaTable:
        table = super().marginal(numeral, labels, statistics, df, test)
        if test != "F":
            return table
        model, residuals = self.model, self.model.residuals("pearson")
        error = model.source.total(lambda block: np.square(residuals(block)).sum())
        ratio = statistics / df / (error / model.df_residual)
        columns = {
            "Sum Sq": [*statistics, error],
            "Df": [*df, model.df_residual],
            "F value" if numeral == "II" else "F values": [*ratio, np.nan],
            "Pr(>F)": [*f_tail(ratio, df, model.df_residual), np.nan],
        }
        heading = f"{table.heading}\nError estimate based on Pearson residuals \n"
        return AnovaTable(heading, [*labels, "Residuals"], columns)

    def selection_aic(self, k: float) -> float:
        """`k` applies to the coefficients alone, and theta is not counted."""
        model = self.model
        return -2 * model.log_lik + k * model.parameters.rank + 2 * model.has_scale

    def single_terms(self, fits: Iterable[Refit], way: int, test: str, k: float) -> Columns:
        model = self.model
        base: Refit = model.refit
        if test == "Rao" and way > 0:  # R scores from a refit, which may start elsewhere.
            base = model.restricted(np.ones(model.schema.width, bool))
        rows = [(base.deviance, base.rank, 0.0)]
        for fit in fits:  # One at a time, since each may hold a design.
            rows.append(
                (fit.deviance, fit.rank, rao(*(base, fit)[::way]) if test == "Rao" else 0.0)
            )
        deviances, ranks, scores = np.array(rows).T
        df = way * (ranks - ranks[0]) + 0.0
        df[0] = np.nan
        nobs, scale = model.nobs, model.dispersion
        is_normal = model.family.name == "gaussian"
        scaled = nobs * np.log(deviances / nobs) if is_normal else deviances / scale
        columns = {"Df": df, "Deviance": deviances}
        if not math.isnan(aic := self.selection_aic(k)):
            columns["AIC"] = aic + scaled - scaled[0] + k * (ranks - ranks[0])
        if test == "F":
            gain = np.maximum(way * (deviances[0] - deviances), 0.0)
            larger = np.arange(len(df)) * (way > 0)
            error_df = model.df_residual + ranks[0] - ranks[larger]
            ratio = np.where(df > 0, gain / df / (deviances[larger] / error_df), np.nan)
            return columns | {"F value": ratio, "Pr(>F)": f_tail(ratio, df, error_df)}
        if test == "Chisq":
            statistic = np.maximum(way * (scaled[0] - scaled), 0.0)
            name = "LRT" if scale == 1 else "scaled dev."
        elif test == "Rao":
            statistic = scores / scale
            name = "Rao score" if scale == 1 else "scaled Rao sc."
        else:
            return columns
        statistic[0] = np.nan
        return columns | {name: statistic, "Pr(>Chi)": chi_squared_tail(statistic, df)}

    def compared(self, models: Sequence[Model]) -> list[Refit]:
        """The fit that stands for each model in `between`."""
        return [model.refit for model in models]

    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        """In the order given. This model is the largest, and gives the dispersion."""
        test = self.chosen(test, self.criteria)
        residual_df = np.array([model.df_residual for model in models], dtype=float)
        fits = self.compared(models)
        deviances = np.array([fit.deviance for fit in fits])
        columns = {
            "Resid. Df": residual_df,
            "Resid. Dev": deviances,
            "Df": falls(residual_df),
            "Deviance": falls(deviances),
        }
        added = self.significance(columns, fits, test)
        if test not in ("none", "Cp"):
            pairs = (sorted(pair, key=lambda m: -m.df_residual) for pair in pairwise(models))
            nested = [self.is_nested(*pair) for pair in pairs]
            warn_unnested(nested)
            for name in added.keys() - {"Rao"}:
                added[name] = np.where([True, *nested], added[name], np.nan)
        numbers = [str(k + 1) for k in range(len(models))]
        listed = "\n".join(
            f"Model {number:>{len(numbers[-1])}}: {wrap_formula(model.formula.text)}"
            for number, model in zip(numbers, models, strict=True)
        )
        columns = dict(zip(self.comparison_labels, columns.values(), strict=True))
        return AnovaTable(f"{self.comparison_title}\n\n{listed}", numbers, columns | added)


def rao(smaller: Refit, larger: Refit) -> float:
    assert isinstance(smaller, GLMRefit) and isinstance(larger, GLMRefit)
    if smaller.solution is None:
        return math.nan
    working = smaller.solution.rows.working
    if smaller.source is larger.source:
        return _score_statistic(larger.source, larger.columns, working)
    paired = larger.source.beside(smaller.source, partial(_stacked, working))
    assert paired is not None
    return _score_statistic(paired, larger.columns, _from_extra)


def _score_statistic(source: Source, columns: Bools, working: Working) -> float:
    """How much of a smaller fit's working residuals `columns` explain, beyond an intercept."""
    step = regress(source, columns, working)
    if step is None:
        return math.nan
    if not source.layout.has_intercept:
        return step.decrement
    weight, score = source.total(lambda block: tuple(float(v.sum()) for v in working(block)))
    return max(step.decrement - score**2 / weight, 0.0)


def _stacked(working: Working, block: Block) -> Floats:
    return np.column_stack(working(block))


def _from_extra(block: Block) -> tuple[Floats, Floats]:
    assert block.extra is not None
    return block.extra[:, 0], block.extra[:, 1]
