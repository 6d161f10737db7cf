"""A linear model's tests, in R's tables of sums of squares."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from scipy.linalg import lapack

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.errors import PyglmError, warn
from pyglm.inference.covariance import Covariance
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Columns, falls, wald_of, wald_table
from pyglm.interface.model import Refit
from pyglm.models.glm.tests import DevianceTests
from pyglm.models.lm.model import FStatistic, LinearModel


class VarianceTests(DevianceTests):
    model: LinearModel
    names = ("F", "Chisq")
    comparison_title = "Analysis of Variance Table"
    comparison_labels = ("Res.Df", "RSS", "Df", "Sum of Sq")

    def chosen(self, test: str | bool | None, others: Iterable[str] = ()) -> str:
        if self.model.is_perfect or not self.model.df_residual:
            warn("the fit is essentially perfect, so its tests compare only rounding errors.")
        return super().chosen(test, others)

    def coefficients(self, covariance: Covariance) -> tuple[list[str], Floats]:
        return wald_table(self.model, covariance, covariance.df)

    @quietly
    def overall(self, covariance: Covariance) -> FStatistic:
        """The Wald test of all terms, which a summary with robust errors shows."""
        model = self.model
        statistic, df = wald_of(model, covariance, model.parameters_of(model.terms))
        return FStatistic(statistic / df, df, model.df_residual)

    def _with_residuals(self, squares: Floats, df: Floats, test: str) -> tuple[Columns, Columns]:
        """The sums of squares with the residuals' below them, and the test of each."""
        model = self.model
        rows = {
            "Df": np.append(df, model.df_residual),
            "Sum Sq": np.append(squares, model.deviance),
        }
        changes = {"Df": rows["Df"], "Deviance": np.append(squares, np.nan)}
        tested = self.significance(changes, [], test)
        return rows, {"F value" if name == "F" else name: tested[name] for name in tested}

    def nested(self, test: str) -> list[Refit]:
        """Where the factor is a triangle in the order of the columns, it holds every submodel."""
        model = self.model
        root, extra = model.bread[:2]
        is_whole = extra is None and root.shape[0] == root.shape[1] > 0
        if not (is_whole and model.bread.is_well_conditioned) or np.tril(root, -1).any():
            return super().nested(test)
        effects = lapack.dtrtrs(root, model.parameters.values)[0]
        widths = dict.fromkeys(model.schema.formula.terms, 0)
        for term, _, columns in model.schema.terms:  # One of formulaic's may have several runs.
            widths[term] += len(columns)
        ranks = list(accumulate(widths.values(), initial=int(model.schema.formula.has_intercept)))
        rises = [float(effects[k:].dot(effects[k:])) for k in ranks]
        return [
            Refit(model.deviance + rise, k, root[:, :k].dot(effects[:k]), True)
            for k, rise in zip(ranks, rises, strict=True)
        ]

    def sequential(self, labels: Sequence[str], fits: Sequence[Refit], test: str) -> AnovaTable:
        """As in R, a term that is wholly aliased has no row."""
        df = -falls([fit.rank for fit in fits])[1:]
        squares = np.maximum(falls([fit.deviance for fit in fits])[1:], 0.0)
        rows, tested = self._with_residuals(squares[df > 0], df[df > 0], _not_cp(test))
        shown = [label for label, count in zip(labels, df, strict=True) if count]
        return AnovaTable(
            f"Analysis of Variance Table\n\n{self.response_line}",
            [*shown, "Residuals"],
            rows | {"Mean Sq": rows["Sum Sq"] / rows["Df"]} | tested,
        )

    def marginal_test(self, test: str | bool | None) -> str:
        return self.chosen(test, ["Wald"])

    def tests_intercept(self, test: str) -> bool:
        return True

    def marginal(
        self, numeral: str, labels: Sequence[str], statistics: Floats, df: Floats, test: str
    ) -> AnovaTable:
        if test == "Wald":
            return super().marginal(numeral, labels, statistics, df, test)
        rows, tested = self._with_residuals(statistics, df, test)
        heading = f"Anova Table (Type {numeral} tests)\n\n{self.response_line}"
        columns = {"Sum Sq": rows["Sum Sq"], "Df": rows["Df"]} | tested
        return AnovaTable(heading, [*labels, "Residuals"], columns)

    def hypothesis_columns(
        self, chi_squared: float, df: int, covariance: Covariance
    ) -> dict[str, list[float]]:
        columns = super().hypothesis_columns(chi_squared, df, covariance)
        if covariance.description:
            return columns
        squares, rise = self.model.deviance, chi_squared * self.model.dispersion
        return {
            "Res.Df": columns["Res.Df"],
            "RSS": [squares + rise, squares],
            "Df": columns["Df"],
            "Sum of Sq": [np.nan, rise],
        }

    def selection_aic(self, k: float) -> float:
        """R's `extractAIC` leaves out the constants of the likelihood, so it is not `aic`."""
        model = self.model
        fit = model.nobs * math.log(model.deviance / model.nobs) if model.deviance else -math.inf
        return fit + k * model.parameters.rank

    def single_terms(self, fits: Iterable[Refit], way: int, test: str, k: float) -> Columns:
        columns = super().single_terms(fits, way, test, k)
        df, squares = columns.pop("Df"), columns.pop("Deviance")
        gains = np.maximum(way * (squares[0] - squares), 0.0) * np.sign(df)  # 0 where aliased.
        others = {name: columns[name] for name in columns if name not in ("LRT", "scaled dev.")}
        return {"Df": df, "Sum of Sq": gains, "RSS": squares} | others


def _not_cp(test: str) -> str:
    if test == "Cp":
        raise PyglmError('Cp compares several fits: write anova(a, b, test="Cp").')
    return test
