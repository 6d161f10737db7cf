"""Fits of some of a model's terms, which select columns of the design that is already built."""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pyglm.arrays import Bools
from pyglm.design.formula import Term
from pyglm.design.schema import Schema
from pyglm.errors import ConvergenceWarning, FitError, one_of, warn
from pyglm.fitting.deviance import predictor_at
from pyglm.fitting.least_squares import Working, regress
from pyglm.fitting.loop import Point
from pyglm.fitting.model import Model
from pyglm.fitting.solution import Solution
from pyglm.sources.source import Source, quietly


class HasSchema(Protocol):
    @property
    def schema(self) -> Schema: ...


def columns_without(model: HasSchema, terms: Iterable[Term]) -> Bools:
    left_out = {term.members for term in terms}
    kept = np.ones(model.schema.width, bool)
    for entry in model.schema.terms:
        if entry.term.members in left_out:
            kept[entry.columns.start : entry.columns.stop] = False
    return kept


class Submodel(NamedTuple):
    columns: Bools
    solution: Solution | None
    """None where no coefficients of these columns are valid."""

    @property
    def deviance(self) -> float:
        return self.solution.deviance if self.solution else math.nan

    @property
    def rank(self) -> int:
        return self.solution.rank if self.solution else int(self.columns.sum())


def may_start_anywhere(model: Model) -> bool:
    """Whether a refit's deviance does not depend on its start, so that it need not take R's.

    Under a canonical link the steps are Newton's, and the last leaves no error that shows.
    """
    return model.family.is_canonical and not model.divergence


def submodel(model: Model, columns: Bools, near: Submodel | None = None) -> Submodel:
    """`near` is a similar fit to start from, for tests that use only the deviance."""
    start = None
    if near and near.solution and may_start_anywhere(model) and not model.is_penalized:
        start = Point(np.zeros(len(columns)), partial(predictor_at, near.solution.coefficients))
    try:
        solution = model.fit_columns(columns, start)
    except FitError as error:
        warn(f"a smaller model has no fit, so its test is missing: {error}", ConvergenceWarning)
        return Submodel(columns, None)
    if not solution.run.converged and not model.divergence:
        warn("a smaller model did not converge, so its test is unreliable.", ConvergenceWarning)
    return Submodel(columns, solution)


def whole(model: Model) -> Submodel:
    return Submodel(np.ones(model.schema.width, bool), model.solution)


@quietly
def score_statistic(source: Source, columns: Bools, working: Working) -> float:
    """How much of a smaller fit's working residuals `columns` explain, beyond an intercept."""
    step = regress(source, columns, working)
    if step is None:
        return math.nan
    if not source.layout.has_intercept:
        return step.decrement
    weight, score = source.total(lambda block: tuple(float(v.sum()) for v in working(block)))
    return max(step.decrement - score**2 / weight, 0.0)


def rao(model: Model, smaller: Submodel, larger: Submodel) -> float:
    if smaller.solution is None:
        return math.nan
    return score_statistic(model.source, larger.columns, smaller.solution.rows.working)


def chosen_test(model: Model, test: str, others: Iterable[str] = ()) -> str:
    """The test's name, with "LRT" as "Chisq"."""
    name = one_of("test", test, ["Chisq", "LRT", "Rao", "F", *others])
    if model.is_penalized and name in ("Rao", "F", "Cp"):
        raise FitError('a Firth fit has penalized likelihood-ratio tests only: use test="Chisq".')
    if name == "F" and model.has_known_dispersion:
        warn(f"an F test assumes an estimated dispersion, which {model.family.name} fits lack.")
    return "Chisq" if name == "LRT" else name
