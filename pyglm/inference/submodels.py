"""Fits of some of a model's terms, which select columns of the design that is already built."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.design.formula import Formula, Term
from pyglm.design.schema import Schema
from pyglm.errors import ConvergenceWarning, FitError, one_of, warn
from pyglm.fitting.deviance import predictor_at
from pyglm.fitting.least_squares import Working, regress
from pyglm.fitting.loop import Point
from pyglm.fitting.model import Model
from pyglm.fitting.solution import Solution
from pyglm.sources.block import Block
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
    source: Source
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
    guess = near.solution.coefficients if near and near.solution else None
    return Submodel(model.source, columns, _refit(model, model.fit_columns, columns, guess))


def supermodel(model: Model, formula: Formula) -> Submodel:
    """More terms on the same rows. They get their own design, as a term can recode the others."""
    sample = model.sample.with_formula(formula)
    names, known = sample.schema.names, model.schema.names
    guess = None
    if set(known) <= set(names):
        estimates = dict(zip(known, model.solution.coefficients.tolist(), strict=True))
        guess = np.array([estimates.get(name, 0.0) for name in names])
    likelihood, columns = replace(model.likelihood, source=sample.source), np.ones(len(names), bool)
    return Submodel(sample.source, columns, _refit(model, likelihood.maximize, columns, guess))


def _refit(
    model: Model,
    fit: Callable[[Bools, Point | None], Solution],
    columns: Bools,
    guess: Floats | None,
) -> Solution | None:
    start = None
    if guess is not None and may_start_anywhere(model) and not model.is_penalized:
        start = Point(np.zeros(len(columns)), partial(predictor_at, guess))
    try:
        solution = fit(columns, start)
    except FitError as error:
        warn(f"a model with other terms has no fit, so no test: {error}", ConvergenceWarning)
        return None
    if not (solution.run.converged or model.divergence or solution.divergence):
        message = "a model with other terms did not converge, so its test is unreliable."
        warn(message, ConvergenceWarning)
    return solution


def whole(model: Model) -> Submodel:
    return Submodel(model.source, np.ones(model.schema.width, bool), model.solution)


@quietly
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


def rao(smaller: Submodel, larger: Submodel) -> float:
    if smaller.solution is None:
        return math.nan
    working = smaller.solution.rows.working
    if smaller.source is larger.source:
        return _score_statistic(larger.source, larger.columns, working)
    paired = larger.source.beside(smaller.source, partial(_stacked, working))
    assert paired is not None
    return _score_statistic(paired, larger.columns, _from_extra)


def chosen_test(model: Model, test: str, others: Iterable[str] = ()) -> str:
    """The test's name, with "LRT" as "Chisq"."""
    name = one_of("test", test, ["Chisq", "LRT", "Rao", "F", *others])
    if model.is_penalized and name in ("Rao", "F", "Cp"):
        raise FitError('a Firth fit has penalized likelihood-ratio tests only: use test="Chisq".')
    if name == "F" and model.has_known_dispersion:
        warn(f"an F test assumes an estimated dispersion, which {model.family.name} fits lack.")
    return "Chisq" if name == "LRT" else name
