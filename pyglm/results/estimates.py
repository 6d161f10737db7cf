"""The estimates of a fit, and how it is made, printed and updated."""

import itertools
from typing import Any, Self

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.design.formula import FormulaLike
from pyglm.errors import warn
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov, covariance_of
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call
from pyglm.interface.model import Model, Separation
from pyglm.results.immutable import Immutable
from pyglm.results.model_type import ModelType
from pyglm.results.summary import Summary
from pyglm.rformat import Frame, Series, labels
from pyglm.rformat.labels import labelled


class Estimates(Immutable):
    _type: ModelType

    def __init__(self, kind: ModelType, call: Call, model: Model) -> None:
        vars(self).update(_type=kind, _call=call, _model=model)

    @classmethod
    def of(
        cls, kind: ModelType, formula: FormulaLike, data: Any, env: Any, **arguments: Any
    ) -> Self:
        """Fit a model. Its function passes on all its arguments, as `**locals()`."""
        call = Call.of(kind.r_function, formula, data, env, kind.formula_type, **arguments)
        return cls._fitted(kind, call)

    @classmethod
    @quietly
    def _fitted(cls, kind: ModelType, call: Call, model: Model | None = None) -> Self:
        kind = kind.variant(call)
        model = model or kind.estimate(call)
        for fault in model.faults:
            warn(fault.message, fault.category)
        return cls(kind, call, model)

    def update(self, formula: "FormulaLike | None" = None, **arguments: Any) -> Self:
        """A new fit with some arguments changed. In `formula`, a dot is what was there before.

        >>> fit.update(". ~ . + smoke", subset="race == 1").formula
        'low ~ age + smoke'
        """
        return self._fitted(self._type, self._call.updated(formula, arguments))

    @property
    def _tests(self) -> Tests:
        tests, stored = self._type.tests(self._model), self._stored
        return stored.answering(tests) if stored else tests

    def _with_dispersion(self, dispersion: float | None) -> Self:
        if dispersion is None:
            return self
        return type(self)(self._type, self._call, self._model.with_dispersion(dispersion))

    def _covariance(self, vcov: Vcov, cluster: Any) -> Covariance:
        if self._stored:
            return self._stored.covariance_for(vcov, cluster)
        return self._estimated_covariance(vcov, cluster)

    def _estimated_covariance(self, vcov: Vcov, cluster: Any) -> Covariance:
        return covariance_of(self._model, vcov, cluster)

    def _by_coefficient(self, values: Floats) -> "pd.Series[float]":
        parameters = self._model.parameters
        shown = parameters.coefficients
        return labelled(Series, parameters.masked(values)[shown], parameters.names[shown])

    @property
    def coefficients(self) -> "pd.Series[float]":
        """The estimates, NaN where aliased."""
        return self._by_coefficient(self._model.parameters.values)

    @property
    def standard_errors(self) -> "pd.Series[float]":
        """The model's own, or those that it was saved with, in the shape of `coefficients`."""
        if self._stored and self._stored.covariance.description:
            return self._by_coefficient(self._stored.covariance.errors())
        return self._by_coefficient(self._model.standard_errors)

    def vcov(self, type: Vcov = None, cluster: Any = None) -> Frame:
        """The covariance of the estimates: the model's, "HC0" to "HC4", or by `cluster`.

        `cluster` is a column's name, an R expression, an array or a Series. "a + b" or a list of
        names clusters in two ways, and "a:b" by the combination. As in R, aliased coefficients
        are NaN in the model's covariance and absent from a robust one.
        """
        covariance, parameters = self._covariance(type, cluster), self._model.parameters
        shown = parameters.tabulated
        estimated, names = parameters.estimated[shown], labels(parameters.names[shown])
        matrix = covariance.matrix()[shown, shown]
        if covariance.description:
            kept = labels(itertools.compress(parameters.names[shown], estimated))
            return Frame(matrix[estimated][:, estimated], kept, kept.view())
        return Frame(np.where(np.outer(estimated, estimated), matrix, np.nan), names, names.view())

    @quietly
    def summary(
        self, vcov: Vcov = None, cluster: Any = None, *, dispersion: float | None = None
    ) -> Summary:
        """R's summary. With `vcov` or `cluster`, as in `vcov()`, it has robust errors.

        For a GLM, a `dispersion` replaces the estimated one.
        """
        fit = self._with_dispersion(dispersion)
        return self._type.summary_type(fit._tests, self.call, fit._covariance(vcov, cluster))

    @quietly
    def __repr__(self) -> str:
        return self._type.printed(self._model, self.call)

    @property
    def call(self) -> str:
        """What is printed under `Call:`."""
        if self._stored:
            return self._stored.call
        return self._type.shown_call(self._call, self._model)

    @property
    def formula(self) -> str:
        """The formula as R spells it, with any dot written out."""
        return self._model.formula.text

    @property
    def nobs(self) -> int:
        """How many rows were used and have a positive weight."""
        return self._model.nobs

    @property
    def rank(self) -> int:
        """How many parameters were estimated, leaving out any dispersion."""
        return self._model.parameters.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self._model.df_residual

    @property
    def deviance(self) -> float:
        """The residual deviance. Outside the GLMs, it is minus twice the log likelihood."""
        return self._model.deviance

    @property
    def log_lik(self) -> float:
        """The log likelihood; NaN for the quasi families."""
        return self._model.log_lik

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self._model.aic

    @property
    def bic(self) -> float:
        """Schwarz's Bayesian information criterion."""
        return self._model.bic

    @property
    def iter(self) -> int:
        """How many iterations the fit took."""
        return self._model.iterations

    @property
    def converged(self) -> bool:
        """Whether the iteration met its test."""
        return self._model.converged

    @property
    def separation(self) -> Separation | None:
        """None, or a report whose `coefficients` have no finite estimate."""
        return self._model.separation
