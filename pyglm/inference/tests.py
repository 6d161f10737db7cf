"""How a kind of model tests its terms, and how it lays out the tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pyglm.arrays import Bools, Floats
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly
from pyglm.errors import ConvergenceWarning, FitError, one_of, warn
from pyglm.inference.covariance import Covariance
from pyglm.inference.nesting import is_nested, warn_unnested
from pyglm.inference.probabilities import chi_squared_tail, two_sided
from pyglm.inference.tables import AnovaTable, LikelihoodRatioTable
from pyglm.interface.model import Model, Refit
from pyglm.progress import tracked

Columns: TypeAlias = dict[str, Floats]
ROUGH_BOUNDARY = "The statistic is not chi-squared there, so the p-value is only a rough guide."


def falls(values: ArrayLike) -> Floats:
    """From each row to the next, with nothing in the first."""
    return np.concatenate([[np.nan], 0.0 - np.diff(np.asarray(values, dtype=float))])


@quietly
def wald_table(model: Model, covariance: Covariance, df: float) -> tuple[list[str], Floats]:
    parameters, letter = model.parameters, "z" if math.isinf(df) else "t"
    estimates, errors = parameters.masked(parameters.values), parameters.masked(covariance.errors())
    names = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
    ratios = estimates / errors
    return names, np.column_stack([estimates, errors, ratios, two_sided(ratios, df)])


def wald_of(model: Model, covariance: Covariance, marked: Bools) -> tuple[float, int]:
    """The statistic and its df, for the test that the marked parameters are all zero."""
    values = model.parameters.values
    positions = np.flatnonzero(model.parameters.estimated & marked)
    rows = np.zeros((len(positions), len(values)))
    rows[np.arange(len(positions)), positions] = 1.0
    return covariance.wald(rows, values[positions]), len(positions)


class Tests:
    """Likelihood-ratio tests. A model with other tests or tables overrides what differs.

    The functions of `anova`, `single_terms` and `stepwise` choose which fits to compare. A `test`
    here is a name that `chosen` has returned.
    """

    names: Sequence[str] = ("Chisq",)
    criteria: Sequence[str] = ()
    """What `anova` may show in place of a test, such as "Cp"."""
    coefficient_note: str = ""
    """What a summary says of its tests, if they are not the usual ones."""
    df_label: str = "   Df"
    title: str = ""
    """In the heading "Likelihood ratio tests of ... Models"."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def chosen(self, test: str | bool | None, others: Iterable[str] = ()) -> str:
        """The test's name. None and True ask for the usual one, and False for none."""
        if test is None or test is True:
            return self.usual(is_asked_for=bool(test))
        name = "none" if test is False else test
        name = one_of("test", name, [*self.names, "LRT", "LR", "none", *others])
        return "Chisq" if name in ("LRT", "LR") else name

    def usual(self, is_asked_for: bool) -> str:
        return "Chisq"

    def coefficients(self, covariance: Covariance) -> tuple[list[str], Floats]:
        """The columns of the coefficient table, and a row for each parameter. NaN where aliased."""
        return wald_table(self.model, covariance, covariance.df)

    def restricted(self, free: Bools, near: Refit, test: str) -> Refit:
        """The fit of some parameters. `near` is a similar one."""
        return self._checked(self.model.restricted(free, near.values))

    def nested(self, test: str) -> list[Refit]:
        """The fit with no terms, and then with each further one."""
        model = self.model
        terms, fits = model.terms, [model.refit]
        for k in tracked(range(len(terms))[::-1], "anova"):
            fits.insert(0, self.restricted(~model.parameters_of(terms[k:]), fits[0], test))
        return fits

    def extended(self, sample: Sample) -> Refit:
        return self._checked(self.model.extended(sample))

    def _checked(self, fit: Refit) -> Refit:
        if not (fit.converged or self.model.separation):
            message = "a model with other terms did not converge, so its test is unreliable."
            warn(message, ConvergenceWarning)
        return fit

    @property
    def response_line(self) -> str:
        response = self.model.formula.main.response
        return f"Response: {response.label if response else ''}"

    def sequential(self, labels: Sequence[str], fits: Sequence[Refit], test: str) -> AnovaTable:
        """The first fit has no terms, and each of the others adds one."""
        model, deviances = self.model, np.array([fit.deviance for fit in fits])
        unused = model.parameters.rank - np.array([fit.rank for fit in fits], dtype=float)
        columns = {
            "Df": falls(unused),
            "Deviance": np.maximum(falls(deviances), 0.0),
            "Resid. Df": model.df_residual + unused,
            "Resid. Dev": deviances,
        }
        heading = (
            f"{self.sequential_title}\n\n{self.response_line}\n\n"
            "Terms added sequentially (first to last)\n\n"
        )
        return AnovaTable(
            heading, ["NULL", *labels], columns | self.significance(columns, fits, test)
        )

    @property
    def sequential_title(self) -> str:
        return f"Analysis of Deviance Table\n\nModel: {self.model.description}"

    def significance(self, columns: Columns, fits: Sequence[Refit], test: str) -> Columns:
        """What the test adds to a table of deviances, each against the one before."""
        if test == "none":
            return {}
        return {"Pr(>Chi)": chi_squared_tail(columns["Deviance"], columns["Df"])}

    def marginal_test(self, test: str | bool | None) -> str:
        """For tables of type 2 and 3."""
        return "Chisq" if test is None or test is True else self.chosen(test, ["Wald"])

    def tests_intercept(self, test: str) -> bool:
        """Whether a table of type 3 has a row for the intercept."""
        return test == "Wald"

    def statistic(self, smaller: Refit, larger: Refit, test: str) -> float:
        """Before it is divided by any dispersion."""
        return float(np.maximum(smaller.deviance - larger.deviance, 0.0))

    def marginal(
        self, numeral: str, labels: Sequence[str], statistics: Floats, df: Floats, test: str
    ) -> AnovaTable:
        """The table of `car::Anova`. A Wald statistic is already divided by the dispersion."""
        columns = {"Df": df, "Chisq": statistics}
        if test != "Wald":
            statistics = statistics / self.model.dispersion
            columns = {"Rao Chisq" if test == "Rao" else "LR Chisq": statistics, "Df": df}
        if test != "none":
            columns["Pr(>Chisq)"] = chi_squared_tail(statistics, df)
        heading = f"Analysis of Deviance Table (Type {numeral} tests)\n\n{self.response_line}"
        return AnovaTable(heading, labels, columns)

    def wald_df(self, covariance: Covariance) -> float:
        """The denominator's df in joint Wald tests. If it is infinite, they are chi-squared."""
        return covariance.df

    def hypothesis_columns(
        self, chi_squared: float, df: int, covariance: Covariance
    ) -> dict[str, list[float]]:
        """What a table of a linear hypothesis shows before its test."""
        residual_df = min(self.wald_df(covariance), self.model.df_residual)
        return {"Res.Df": [residual_df + df, residual_df], "Df": [np.nan, df]}

    def selection_aic(self, k: float) -> float:
        """R's `extractAIC`, with a penalty of `k` for each parameter."""
        return -2 * self.model.log_lik + k * self.model.parameter_count

    def single_terms(self, fits: Iterable[Refit], way: int, test: str, k: float) -> Columns:
        """The first row is the model itself. `way` is 1 for additions and -1 for deletions."""
        rows = [(fit.deviance, fit.rank) for fit in (self.model.refit, *fits)]
        changes, added = (np.array(rows) - rows[0]).T
        df, statistics = way * added + 0.0, np.maximum(-way * changes, 0.0)
        df[0] = statistics[0] = np.nan
        columns = {"Df": df, "AIC": self.selection_aic(k) + changes + k * added}
        if test != "none":
            columns |= {"LRT": statistics, "Pr(>Chi)": chi_squared_tail(statistics, df)}
        return columns

    def single_terms_title(self, way: int) -> str:
        return f"Single term {'additions' if way > 0 else 'deletions'}"

    def require_additions(self) -> None:
        """Refuses if fits of more terms than the model has cannot be compared with it."""

    def require_likelihood(self) -> None:
        """Refuses unless the fit is the maximum of a likelihood."""
        if not math.isfinite(self.model.log_lik):
            raise FitError(
                f"this fit ({self.model.description}) has no finite likelihood. Use its "
                'deviance: anova(test="F") for a test, or score() for a measure of fit.'
            )

    def require_likelihood_ratio(self) -> None:
        """Refuses unless a ratio of likelihoods is a valid test."""
        self.require_likelihood()

    def is_nested(self, smaller: Model, larger: Model) -> bool:
        return is_nested(smaller, larger)

    def described(self, models: Sequence[Model]) -> Mapping[str, Sequence[float]]:
        """The columns that describe each model in a table of several."""
        return {
            "Resid. df": [model.df_residual for model in models],
            "Resid. Dev": [model.deviance for model in models],
        }

    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        """Several models of the same rows, from the smallest to the largest, as MASS has them."""
        test = self.chosen(test)
        if not all(math.isfinite(model.log_lik) for model in models):
            raise FitError("these models are compared by likelihood, which one of them lacks.")
        models = sorted(models, key=lambda model: model.parameter_count)
        df = -falls([model.parameter_count for model in models]) + 0.0
        statistics = falls([-2 * model.log_lik for model in models])
        table: dict[str, Floats | list[str]] = {
            "Model": [model.formula.right for model in models],
            **{name: np.array(values, float) for name, values in self.described(models).items()},
            "Test": ["", *(f"{k} vs {k + 1}" for k in range(1, len(models)))],
            self.df_label: df,
            "LR stat.": statistics,
        }
        notes: list[str] = []
        if test != "none":
            p_values, notes = likelihood_ratio_p_values(models, statistics, df)
            table["Pr(Chi)"] = p_values
        heading = " ".join(f"Likelihood ratio tests of {self.title} Models".split())
        return LikelihoodRatioTable(f"{heading}\n\n{self.response_line}", table, notes)


def likelihood_ratio_p_values(
    models: Sequence[Model], statistics: Floats, df: Floats
) -> tuple[Floats, list[str]]:
    """For each model against the one before, with a note for each test on a boundary.

    There the statistic is, half of the time, a chi-squared with one degree of freedom fewer.
    """
    statistics = np.maximum(statistics, 0.0)
    p_values = chi_squared_tail(statistics, df)
    notes: list[str] = []
    nested = [is_nested(*pair) for pair in pairwise(models)]
    warn_unnested(nested)
    for row, (smaller, larger) in enumerate(pairwise(models), 1):
        if not (nested[row - 1] and smaller.assumptions in larger.limits):
            continue
        if not larger.is_one_parameter_from(smaller.assumptions):
            notes.append(f"Model {row} lies on the boundary of model {row + 1}. {ROUGH_BOUNDARY}")
        else:
            fewer = chi_squared_tail(statistics[row], df[row] - 1) if df[row] > 1 else 0.0
            p_values[row] = (p_values[row] + fewer) / 2 if statistics[row] > 1e-8 else 1.0
            notes.append(
                f"Model {row} is on the boundary of model {row + 1}. The p-value allows for that."
            )
    return np.where([True, *nested], p_values, np.nan), notes
