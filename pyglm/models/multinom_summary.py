"""The printed fit and summary of a multinomial model, as nnet has them, and its faults."""

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import ConvergenceWarning, PyglmWarning, SeparationWarning, listing
from pyglm.fitting.multinomial import MultinomialModel
from pyglm.inference.probabilities import two_sided
from pyglm.models import printing
from pyglm.models.notes import Separation
from pyglm.rformat import (
    Frame,
    Report,
    Tabular,
    format_number,
    format_numbers,
    named_vector,
    numeric_matrix,
    wrap_call,
)
from pyglm.sources.source import quietly


def coefficient_names(model: MultinomialModel) -> list[str]:
    """R's "class:column", class by class; for a factor of two levels, just the column."""
    if _is_binary(model):
        return model.schema.names
    return [f"{label}:{name}" for label in model.classes[1:] for name in model.schema.names]


def _is_binary(model: MultinomialModel) -> bool:
    return len(model.response.variable.levels or ()) == 2


def by_class(model: MultinomialModel, values: Floats) -> Frame:
    """From a value for each coefficient, class by class."""
    table = values.reshape(len(model.classes) - 1, model.schema.width)
    return Frame(table, pd.Index(model.classes[1:]), model.schema.index)


def estimates_of(model: MultinomialModel) -> Floats:
    solution = model.solution
    return np.where(solution.design.estimated, solution.coefficients.T, np.nan).ravel()


@quietly
def errors_of(model: MultinomialModel) -> Floats:
    errors: Floats = np.linalg.norm(model.covariance_root(), axis=1)
    return np.where(np.isnan(estimates_of(model)), np.nan, errors)


@quietly
def wald_tests(model: MultinomialModel) -> Floats:
    """For each coefficient: its estimate, standard error, z value and p-value."""
    estimates, errors = estimates_of(model), errors_of(model)
    return np.column_stack([estimates, errors, estimates / errors, two_sided(estimates / errors)])


def separation_of(model: MultinomialModel) -> Separation | None:
    if (found := model.separation) is None:
        return None
    names = coefficient_names(model)
    undetermined = [names[j] for j in np.flatnonzero(found.undetermined)]
    return Separation(undetermined, found.perfect_rows, found.perfect_rows == model.nobs)


def faults(model: MultinomialModel) -> list[tuple[str, type[PyglmWarning]]]:
    found: list[tuple[str, type[PyglmWarning]]] = []
    if model.separation and (report := separation_of(model)):
        note = (
            f"{'Complete' if report.complete else 'Partial'} separation: the predictors rule out "
            f"a class with certainty in {model.separation.narrowed_rows:,} row(s), so there is no "
            f"finite estimate for {listing(report.coefficients, 30)}. The values and standard "
            "errors shown for those mean nothing. Merge or drop the classes or levels concerned, "
            "or use fewer terms."
        )
        found.append((note, SeparationWarning))
    run = model.solution.run
    if not run.converged:
        advice = "" if found else " Raise maxit in glm_control()."
        note = f"The fit did not converge in {run.iterations} iterations: it is not the maximum."
        found.append((note + advice, ConvergenceWarning))
    return found


def _notes(model: MultinomialModel) -> list[str]:
    return [f"Warning: {note}" for note, _ in faults(model)]


def _totals(model: MultinomialModel) -> list[str]:
    deviance, rank = model.solution.deviance, model.solution.rank
    return [
        f"Residual Deviance: {format_number(deviance)} ",
        f"AIC: {format_number(deviance + 2 * rank)} ",
    ]


def _printed(model: MultinomialModel, call: str, tables: str) -> str:
    body = f"Coefficients:\n{tables}" if model.schema.width else "No coefficients"
    totals, notes = "\n".join(_totals(model)), printing.paragraphs(_notes(model))
    return f"Call:\n{wrap_call(call)}\n\n{body}\n\n{totals}\n{notes}".removesuffix("\n")


def _matrix(table: Frame) -> str:
    return numeric_matrix(table.index, table.columns, table.to_numpy())


def printed_fit(model: MultinomialModel, call: str) -> str:
    estimates = estimates_of(model)
    if _is_binary(model):
        return _printed(model, call, named_vector(model.schema.names, format_numbers(estimates)))
    return _printed(model, call, _matrix(by_class(model, estimates)))


class MultinomialSummary(Tabular):
    """Prints as nnet's summary. Its exports have a row for each coefficient, with a Wald test.

    >>> from pyglm import datasets, multinom
    >>> multinom("Species ~ Sepal.Width", datasets.load("iris")).summary().standard_errors.round(2)
                (Intercept)  Sepal.Width
    versicolor         3.06         0.99
    virginica          2.69         0.84
    """

    def __init__(self, model: MultinomialModel, call: str, wald_ratios: bool = False) -> None:
        self._model, self.call, self._shows_ratios = model, call, wald_ratios
        self._values = wald_tests(model)
        self.deviance = model.solution.deviance
        self.aic = self.deviance + 2 * model.solution.rank

    def _column(self, which: int) -> Frame:
        return by_class(self._model, self._values[:, which].copy())

    @property
    def coefficients(self) -> Frame:
        """The estimates, with a row for each class but the first.

        >>> multinom_fit.summary().coefficients.index.tolist()
        ['versicolor', 'virginica']
        """
        return self._column(0)

    @property
    def standard_errors(self) -> Frame:
        """In the shape of `coefficients`.

        >>> multinom_fit.summary().standard_errors.index.tolist()
        ['versicolor', 'virginica']
        """
        return self._column(1)

    @property
    def wald_ratios(self) -> Frame:
        """Each estimate over its standard error.

        >>> multinom_fit.summary().wald_ratios.index.tolist()
        ['versicolor', 'virginica']
        """
        return self._column(2)

    @property
    def p_values(self) -> Frame:
        """Of the two-sided Wald tests.

        >>> multinom_fit.summary().p_values.index.tolist()
        ['versicolor', 'virginica']
        """
        return self._column(3)

    def __str__(self) -> str:
        count = 2 + self._shows_ratios
        if _is_binary(self._model):
            labels = ["Values", "Std. Err.", "Value/SE"][:count]
            tables = numeric_matrix(self._model.schema.names, labels, self._values[:, :count])
        else:
            titles = ["", "\n\nStd. Errors:\n", "\n\nValue/SE (Wald statistics):\n"]
            tables = "".join(titles[k] + _matrix(self._column(k)) for k in range(count))
        return _printed(self._model, self.call, tables)

    def _report(self) -> Report:
        columns = ["Estimate", "Std. Error", "z value", "Pr(>|z|)"]
        table = pd.DataFrame(self._values, coefficient_names(self._model), columns)
        totals = [line.strip() for line in _totals(self._model)]
        return Report(table, self.call, totals + _notes(self._model))
