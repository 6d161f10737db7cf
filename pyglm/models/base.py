"""The estimates of a fit, and what they say about each row."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import DataError, one_of, warn
from pyglm.families import Family
from pyglm.fitting.model import Model
from pyglm.inference import prediction, sandwich
from pyglm.models import notes, printing
from pyglm.models.call import Call
from pyglm.models.immutable import Immutable
from pyglm.models.summary import Summary
from pyglm.rformat import Frame


class Estimates(Immutable):
    """In the examples, `fit` is `glm("low ~ age", birthwt, family=binomial)`."""

    _model: Model
    _call: Call
    _refit: Callable[[Call], Self]
    _summary_type = Summary
    _arguments: tuple[str, ...] = (
        *("family", "weights", "offset", "subset", "na_action"),
        *("start", "contrasts", "method", "control"),
    )

    def __init__(self, model: Model, call: Call, refit: Callable[[Call], Self]) -> None:
        vars(self).update(_model=model, _call=call, _refit=refit)
        if message := notes.fractional_counts(model):
            warn(message)
        for message, category in notes.faults(model):
            warn(message, category)

    def _by_coefficient(self, values: Floats) -> "pd.Series[float]":
        known = np.where(self._model.solution.estimated, values, np.nan)
        return pd.Series(known, self._model.schema.index, copy=False)

    @property
    def coefficients(self) -> "pd.Series[float]":
        """The estimates, NaN where aliased.

        >>> fit.coefficients.round(5).tolist()
        [0.38458, -0.05115]
        """
        return self._by_coefficient(self._model.solution.coefficients)

    @property
    def standard_errors(self) -> "pd.Series[float]":
        """The roots of the diagonal of `vcov()`, without forming it.

        >>> fit.standard_errors.round(5).tolist()
        [0.73212, 0.03151]
        """
        return self._by_coefficient(self._model.standard_errors)

    @property
    def fitted_values(self) -> Any:
        """The fitted mean of each row.

        >>> round(float(fit.fitted_values.sum()))  # as many as there are low birth weights
        59
        """
        return self._model.source.per_row(self._model.solution.rows.means)

    @property
    def linear_predictors(self) -> Any:
        """The fitted values on the link scale, offset included.

        >>> fit.linear_predictors.equals(fit.predict())
        True
        """
        return self._model.source.per_row(self._model.solution.rows.predictors)

    @property
    def y(self) -> Any:
        """The response as fitted: for the binomial families, a proportion.

        >>> int(fit.y.sum())
        59
        """
        return self._model.source.per_row(lambda block: block.y)

    @property
    def prior_weights(self) -> Any:
        """The weights, times the trials of a `cbind` response.

        >>> int(fit.prior_weights.sum())
        189
        """
        return self._model.source.per_row(lambda block: block.prior_weights())

    @property
    def deviance(self) -> float:
        """The residual deviance.

        >>> round(fit.deviance, 2)
        231.91
        """
        return self._model.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset.

        >>> round(fit.null_deviance, 2)
        234.67
        """
        return self._model.null_deviance

    @property
    def df_residual(self) -> int:
        """`nobs` less `rank`.

        >>> fit.df_residual
        187
        """
        return self._model.df_residual

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model.

        >>> fit.df_null
        188
        """
        return self._model.df_null

    @property
    def rank(self) -> int:
        """How many coefficients are not aliased.

        >>> fit.rank
        2
        """
        return self._model.solution.rank

    @property
    def iter(self) -> int:
        """How many iterations the fit took.

        >>> fit.iter
        4
        """
        return self._model.iterations

    @property
    def nobs(self) -> int:
        """How many rows were used and have a positive weight.

        >>> fit.nobs
        189
        """
        return self._model.totals.nobs

    @property
    def dispersion(self) -> float:
        """1 for binomial and Poisson fits; otherwise Pearson's estimate.

        >>> fit.dispersion
        1.0
        """
        return self._model.dispersion

    @property
    def converged(self) -> bool:
        """Whether the iteration met its test.

        >>> fit.converged
        True
        """
        return bool(self._model.solution.run.converged)

    @property
    def boundary(self) -> bool:
        """Whether the maximum puts some fitted mean at the edge of its range.

        >>> fit.boundary
        False
        """
        return bool(self._model.solution.on_boundary)

    @property
    def separation(self) -> notes.Separation | None:
        """None, or a report whose `coefficients` have no finite estimate.

        >>> fit.separation is None
        True
        """
        return notes.separation_of(self._model)

    @property
    def log_lik(self) -> float:
        """The log likelihood; NaN for the quasi families.

        >>> round(fit.log_lik, 2)
        -115.96
        """
        return self._model.log_lik

    @property
    def aic(self) -> float:
        """Akaike's criterion.

        >>> round(fit.aic, 2)
        235.91
        """
        return self._model.aic()

    @property
    def bic(self) -> float:
        """Schwarz's criterion.

        >>> round(fit.bic, 1)
        242.4
        """
        return self._model.aic(math.log(self.nobs))

    @property
    def family(self) -> Family:
        """The family and its link.

        >>> fit.family.name, fit.family.link.name
        ('binomial', 'logit')
        """
        return self._model.family

    @property
    def formula(self) -> str:
        """The formula as R spells it, with any dot written out.

        >>> fit.formula
        'low ~ age'
        """
        return self._model.schema.formula.text

    @property
    def call(self) -> str:
        """What is printed under `Call:`.

        >>> fit.call
        'glm(formula = low ~ age, family = binomial, data = birthwt)'
        """
        return str(self._call)

    def __repr__(self) -> str:
        return printing.printed_fit(self._model, self.call, self.coefficients)

    def summary(
        self, vcov: str | None = None, cluster: Any = None, *, dispersion: float | None = None
    ) -> Summary:
        """R's summary. With `vcov` or `cluster`, as in `vcov()`, it has robust errors and z tests.

        A `dispersion` replaces the estimated one, and also gives z tests.

        >>> print(fit.summary())
        <BLANKLINE>
        Call:
        glm(formula = low ~ age, family = binomial, data = birthwt)
        ...
        Number of Fisher Scoring iterations: 4
        <BLANKLINE>
        """
        is_robust = vcov is not None or cluster is not None
        robust = sandwich.covariance(self._model, vcov, cluster) if is_robust else None
        return self._summary_type(self._model.with_dispersion(dispersion), self.call, robust)

    def residuals(self, type: str = "deviance") -> Any:
        """Of type "deviance", "pearson", "working" or "response".

        >>> round(float((fit.residuals() ** 2).sum()), 2)
        231.91
        """
        one_of("type", type, ["deviance", "pearson", "working", "response"])
        return self._model.source.per_row(partial(self._model.solution.rows.residuals, type))

    def vcov(self, type: str | None = None, cluster: Any = None) -> Frame:
        """The covariance of the estimates: the model's, "HC0" to "HC3", or by `cluster`.

        `cluster` is a column's name, an R expression, an array or a Series. As in R, aliased
        coefficients are NaN in the model's covariance and absent from a robust one.

        >>> round(float(fit.vcov().loc["age", "age"]) ** 0.5, 8)
        0.03151376
        """
        covariance = sandwich.covariance(self._model, type, cluster)
        estimated, names = self._model.solution.estimated, self._model.schema.index
        matrix = covariance.matrix()
        if covariance.description:
            names = names[estimated]
            return Frame(matrix[np.ix_(estimated, estimated)], names, names)
        matrix = np.where(np.outer(estimated, estimated), matrix, np.nan)
        return Frame(matrix, names.view(), names.view())

    def predict(
        self,
        newdata: Any = None,
        type: str = "link",
        *,
        se_fit: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        dispersion: float | None = None,
    ) -> Any:
        """One prediction for each row, of type "link", "response", "odds" or "terms".

        `se_fit=True` gives a frame with `fit` and `se_fit`; `interval="confidence"` adds `lower`
        and `upper`, formed on the link scale. `offset` replaces one that was given as an array.

        >>> fit.predict({"age": [20, 30]}, type="response").round(3).tolist()
        [0.346, 0.24]
        """
        model = self._model.with_dispersion(dispersion)
        if newdata is None and offset is not None:
            raise DataError("offset= is for the rows of newdata: give that too, or leave it out.")
        source = model.source if newdata is None else model.sample.new_rows(newdata, offset)
        return prediction.predict(model, source, type, se_fit, interval, level)

    def update(self, formula: str | None = None, **arguments: Any) -> Self:
        """A new fit with some arguments changed. In `formula`, a dot is what was there before.

        >>> fit.update(". ~ . + smoke", subset="race == 1").formula
        'low ~ age + smoke'
        """
        return self._refit(self._call.updated(formula, arguments, self._arguments))
