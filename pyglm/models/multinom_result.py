"""The result of `multinom`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import PyglmError, one_of, warn
from pyglm.fitting.multinomial import MultinomialModel
from pyglm.fitting.softmax import probabilities, shares
from pyglm.inference import multinomial_tests
from pyglm.inference.intervals import interval_labels
from pyglm.inference.prediction import warn_inestimable
from pyglm.inference.probabilities import normal_cutoff
from pyglm.inference.single_terms import TermScope
from pyglm.inference.tables import AnovaTable
from pyglm.models.call import Call
from pyglm.models.immutable import Immutable
from pyglm.models.multinom_summary import (
    MultinomialSummary,
    by_class,
    coefficient_names,
    errors_of,
    estimates_of,
    faults,
    printed_fit,
    separation_of,
    wald_tests,
)
from pyglm.models.notes import Separation
from pyglm.models.r_code import r_code
from pyglm.models.reporting import SummaryExports
from pyglm.rformat import Frame
from pyglm.sources.block import Block
from pyglm.sources.source import quietly

_ARGUMENTS = ("weights", "subset", "na_action", "contrasts", "control")


def _by_row(coefficients: Floats, block: Block) -> Floats:
    return probabilities(coefficients, block).T


def _likeliest(coefficients: Floats, block: Block) -> Floats:
    chances = probabilities(coefficients, block)
    return np.where(np.isnan(chances[0]), np.nan, chances.argmax(axis=0))


def _residuals(coefficients: Floats, block: Block) -> Floats:
    chances = probabilities(coefficients, block)
    return (shares(len(chances), block) - chances).T


class MultinomialResult(Immutable, SummaryExports):
    """A fitted multinomial model. It never changes, and it prints as nnet prints a fit.

    In the examples of its methods, `multinom_fit` is this one:

    >>> from pyglm import datasets, multinom
    >>> multinom_fit = multinom("Species ~ Sepal.Width", datasets.load("iris"))
    >>> multinom_fit.nobs
    150
    """

    _model: MultinomialModel
    _call: Call
    _refit: Callable[[Call], Self]

    def __init__(self, model: MultinomialModel, call: Call, refit: Callable[[Call], Self]) -> None:
        vars(self).update(_model=model, _call=call, _refit=refit)
        for message, category in faults(model):
            warn(message, category)

    @property
    def coefficients(self) -> Frame:
        """The log odds of each class but the first against the first; NaN where aliased.

        >>> multinom_fit.coefficients["Sepal.Width"].round(3).to_dict()
        {'versicolor': -6.119, 'virginica': -4.079}
        """
        return by_class(self._model, estimates_of(self._model))

    @property
    def standard_errors(self) -> Frame:
        """In the shape of `coefficients`.

        >>> multinom_fit.standard_errors["Sepal.Width"].round(3).tolist()
        [0.991, 0.844]
        """
        return by_class(self._model, errors_of(self._model))

    @property
    def classes(self) -> list[str]:
        """The levels of the response that occur. The first is the baseline.

        >>> multinom_fit.classes
        ['setosa', 'versicolor', 'virginica']
        """
        return list(self._model.classes)

    @property
    def fitted_values(self) -> Any:
        """Each row's probability of each class.

        >>> multinom_fit.fitted_values.shape
        (150, 3)
        """
        return self.predict(type="probs")

    @property
    def deviance(self) -> float:
        """Minus twice the log likelihood.

        >>> round(multinom_fit.deviance, 2)
        252.54
        """
        return self._model.solution.deviance

    @property
    def log_lik(self) -> float:
        """The log likelihood; for counts, without the multinomial coefficients, as in nnet.

        >>> round(multinom_fit.log_lik, 2)
        -126.27
        """
        return -self.deviance / 2

    @property
    def edf(self) -> int:
        """How many coefficients are not aliased.

        >>> multinom_fit.edf
        4
        """
        return self._model.solution.rank

    @property
    def df_residual(self) -> int:
        """`nobs` times the number of classes but one, less `edf`.

        >>> multinom_fit.df_residual
        296
        """
        return self._model.df_residual

    @property
    def aic(self) -> float:
        """Akaike's criterion.

        >>> round(multinom_fit.aic, 2)
        260.54
        """
        return self.deviance + 2 * self.edf

    @property
    def bic(self) -> float:
        """Schwarz's criterion. As in nnet, the sample size is the sum of the weights.

        >>> round(multinom_fit.bic, 2)
        272.58
        """
        return self.deviance + math.log(self._model.weight) * self.edf

    @property
    def nobs(self) -> int:
        """How many rows were used and have a positive weight.

        >>> multinom_fit.nobs
        150
        """
        return self._model.nobs

    @property
    def converged(self) -> bool:
        """Whether the iteration met its test.

        >>> multinom_fit.converged
        True
        """
        return bool(self._model.solution.run.converged)

    @property
    def iter(self) -> int:
        """How many of Newton's steps the fit took.

        >>> multinom_fit.iter < 10
        True
        """
        return self._model.solution.run.iterations

    @property
    def separation(self) -> Separation | None:
        """None, or a report whose `coefficients`, named as in `vcov()`, have no finite estimate.

        >>> multinom_fit.separation is None
        True
        """
        return separation_of(self._model)

    @property
    def formula(self) -> str:
        """The formula as R spells it, with any dot written out.

        >>> multinom_fit.formula
        'Species ~ Sepal.Width'
        """
        return self._model.schema.formula.text

    @property
    def call(self) -> str:
        """What is printed under `Call:`.

        >>> multinom_fit.call
        'multinom(formula = Species ~ Sepal.Width, data = ...)'
        """
        return str(self._call)

    def __repr__(self) -> str:
        return printed_fit(self._model, self.call)

    def summary(self, wald_ratios: bool = False) -> MultinomialSummary:
        """nnet's summary. `wald_ratios` also prints each estimate over its standard error.

        >>> print(multinom_fit.summary())
        Call:
        ...
        Residual Deviance: 252.537
        AIC: 260.537
        """
        return MultinomialSummary(self._model, self.call, bool(wald_ratios))

    @quietly
    def vcov(self) -> Frame:
        """The covariance of the estimates, class by class.

        >>> multinom_fit.vcov().index[:2].tolist()
        ['versicolor:(Intercept)', 'versicolor:Sepal.Width']
        """
        root, names = self._model.covariance_root(), coefficient_names(self._model)
        return Frame(root @ root.T, names, names)

    def confint(self, level: float = 0.95, *, parm: str | list[str] | None = None) -> Frame:
        """Wald intervals, in the rows of `vcov()`: all, or those of the columns named in `parm`.

        >>> multinom_fit.confint(parm="Sepal.Width").round(2)
                                2.5 %  97.5 %
        versicolor:Sepal.Width  -8.06   -4.18
        virginica:Sepal.Width   -5.73   -2.43
        """
        model, cutoff = self._model, normal_cutoff(level)
        columns, names = model.schema.names, coefficient_names(model)
        wanted = columns if parm is None else parm if isinstance(parm, list | tuple) else [parm]
        places = [columns.index(one_of("parm", name, columns)) for name in wanted]
        rows = [k * len(columns) + j for k in range(len(model.classes) - 1) for j in places]
        ends = estimates_of(model)[:, None] + errors_of(model)[:, None] * [-cutoff, cutoff]
        return Frame(ends[rows], [names[row] for row in rows], interval_labels(level))

    @quietly
    def odds_ratios(self, level: float = 0.95) -> Frame:
        """The exponentiated coefficients and `confint()`, with Wald p-values.

        >>> multinom_fit.odds_ratios().columns.tolist()
        ['estimate', 'lower', 'upper', 'p_value']
        """
        tests, ends = wald_tests(self._model), self.confint(level)
        values = np.column_stack([np.exp(tests[:, 0]), np.exp(ends.to_numpy()), tests[:, 3]])
        return Frame(values, ends.index, ["estimate", "lower", "upper", "p_value"])

    def residuals(self) -> Any:
        """For each row and class, the share observed less the fitted probability.

        >>> multinom_fit.residuals().iloc[0].round(2).tolist()
        [0.26, -0.06, -0.21]
        """
        visit = partial(_residuals, self._model.solution.coefficients)
        return self._model.source.per_row(visit, self.classes, len(self.classes))

    def predict(self, newdata: Any = None, type: str = "class") -> Any:
        """For each row the likeliest "class", or a frame of "probs"; missing where incomplete.

        >>> multinom_fit.predict({"Sepal.Width": [2.5, 3.5, None]}).tolist()
        ['versicolor', 'setosa', nan]
        """
        one_of("type", type, ["class", "probs"])
        model, classes = self._model, self.classes
        source = model.source
        if newdata is not None:
            source = model.sample.new_rows(newdata)
            warn_inestimable(model.solution.design.null_space, source)
        coefficients = model.solution.coefficients
        if type == "probs":
            return source.per_row(partial(_by_row, coefficients), classes, len(classes))
        codes = source.per_row(partial(_likeliest, coefficients), None, len(classes))
        kind = pd.CategoricalDtype(pd.Index(range(len(classes)), float), model.response.ordered)
        return codes.astype(kind).cat.rename_categories(classes)

    def update(self, formula: str | None = None, **arguments: Any) -> Self:
        """A new fit with some arguments changed. In `formula`, a dot is what was there before.

        >>> multinom_fit.update(". ~ 1").edf
        2
        """
        return self._refit(self._call.updated(formula, arguments, _ARGUMENTS))

    def anova(
        self, *others: "MultinomialResult", test: str | bool | None = None, type: int | str = 1
    ) -> AnovaTable:
        """Likelihood-ratio tests: term by term, of `type=2` as `car::Anova`, or against `others`.

        `test` is "Chisq" (the default) or "none".

        >>> multinom_fit.anova(multinom_fit.update(". ~ 1")).table["LR stat."].round(2).tolist()
        [nan, 77.05]
        """
        if not all(isinstance(other, MultinomialResult) for other in others):
            raise PyglmError(
                "anova compares a multinom fit only with other multinom fits. To choose a test, "
                'write test="Chisq".'
            )
        if one_of("type", str(type), ["1", "2", "I", "II"]) in ("2", "II"):
            if others:
                raise PyglmError("type=2 tests the terms of one fit: leave out the others.")
            return multinomial_tests.type_two_anova(self._model, test)
        if others:
            return multinomial_tests.compare_models([fit._model for fit in (self, *others)], test)
        return multinomial_tests.sequential_anova(self._model, test)

    def drop1(
        self, scope: TermScope | None = None, *, test: str | None = None, k: float = 2
    ) -> AnovaTable:
        """The fit without each term that no other contains. `test="Chisq"` adds the tests.

        >>> multinom_fit.drop1().table["AIC"].round(2).to_dict()
        {'<none>': 260.54, 'Sepal.Width': 333.58}
        """
        return multinomial_tests.drop1(self._model, scope, test, k)

    @quietly
    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
    ) -> Frame:
        """broom's frame, with a row for each class and column. The intervals are Wald's.

        >>> multinom_fit.tidy().columns.tolist()
        ['y_level', 'term', 'estimate', 'std_error', 'statistic', 'p_value']
        """
        labels, terms = self.classes[1:], self._model.schema.names
        columns: dict[str, Any] = {
            "y_level": np.repeat(labels, len(terms)),
            "term": terms * len(labels),
        }
        tests = wald_tests(self._model).T
        columns |= zip(("estimate", "std_error", "statistic", "p_value"), tests, strict=True)
        if conf_int:
            columns["conf_low"], columns["conf_high"] = self.confint(conf_level).to_numpy().T
        if exponentiate:
            for name in columns.keys() & {"estimate", "conf_low", "conf_high"}:
                columns[name] = np.exp(columns[name])
        return Frame(columns)

    def glance(self) -> Frame:
        """broom's one-row frame of the whole fit.

        >>> multinom_fit.glance().columns.tolist()
        ['edf', 'deviance', 'AIC', 'nobs']
        """
        return Frame(
            [{"edf": self.edf, "deviance": self.deviance, "AIC": self.aic, "nobs": self.nobs}]
        )

    def to_r(self, data: str | None = None) -> str:
        """R code whose last value is this model, fitted to the frame that R calls `data`.

        >>> multinom_fit.to_r("iris").splitlines()[-1]
        'multinom(Species ~ Sepal.Width, data = iris)'
        """
        return r_code(self._call, self._model.sample, data)
