"""Analysis of deviance: of terms in turn, of each after the others, and between models."""

import math
from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Bools
from pyglm.blocks.source import quietly, refitting
from pyglm.design.parts import PartTerm
from pyglm.design.schema import INTERCEPT
from pyglm.errors import FitError, PyglmError, listing, warn
from pyglm.inference.covariance import Covariance
from pyglm.inference.nesting import require_same_data
from pyglm.inference.probabilities import f_tail
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Tests, wald_of
from pyglm.interface.model import Model
from pyglm.progress import tracked


@quietly
def sequential(tests: Tests, test: str | bool | None) -> AnovaTable:
    model, test = tests.model, tests.chosen(test, tests.criteria)
    with refitting(model.source):
        return tests.sequential([entry.label for entry in model.terms], tests.nested(test), test)


@quietly
def marginal(
    tests: Tests, kind: int, test: str | bool | None, covariance: Covariance
) -> AnovaTable:
    """As `car::Anova`. Type 3 tests each term after all the others, and type 2 after those that
    do not contain it. A robust covariance gives Wald tests."""
    model, terms = tests.model, tests.model.terms
    if not terms:
        raise FitError("the model has no terms to test. Use summary() for the intercept.")
    error_df = tests.wald_df(covariance)
    is_wald = test is None or test is True or (test == "F" and math.isfinite(error_df))
    test = "Wald" if covariance.description and is_wald else tests.marginal_test(test)
    if covariance.description and test != "Wald":
        raise PyglmError('robust errors give Wald tests only: leave out test=, or use test="Wald".')
    tested = {}
    if kind == 3:
        _warn_of_contrasts(model)
        if tests.tests_intercept(test) and (intercepts := _intercepts(model)).any():
            tested[INTERCEPT] = intercepts, intercepts & False
    for entry in terms:
        relatives = [other for other in terms if kind == 2 and entry.is_within(other)]
        tested[entry.label] = model.parameters_of([entry]), model.parameters_of(relatives)
    with refitting(model.source):
        rows = [
            _wald(model, covariance, *pair) if test == "Wald" else _refitted(tests, test, *pair)
            for pair in tracked(list(tested.values()), "anova")
        ]
    statistics, df = np.array(rows).T
    statistics[df == 0] = np.nan
    if test == "Wald" and math.isfinite(error_df):
        columns = {
            "Df": [*df, error_df],
            "F": [*statistics / df, np.nan],
            "Pr(>F)": [*f_tail(statistics / df, df, error_df), np.nan],
        }
        heading = f"Analysis of Deviance Table (Type {'I' * kind} tests)\n\n{tests.response_line}"
        table = AnovaTable(heading, [*tested, "Residuals"], columns)
    else:
        table = tests.marginal("I" * kind, list(tested), statistics, df, test)
    if covariance.description:
        table.heading += f"\nStandard errors are {covariance.description}."
    return table


def _intercepts(model: Model) -> Bools:
    marked = model.parameters.estimated & ~model.parameters_of(model.terms)
    marked[model.predictors.first_extra :] = False
    return marked


def _wald(model: Model, covariance: Covariance, own: Bools, relatives: Bools) -> tuple[float, int]:
    """The test of a term with its relatives, less that of the relatives alone."""
    together, apart = (
        wald_of(model, covariance, marked) for marked in (own | relatives, relatives)
    )
    return together[0] - apart[0], together[1] - apart[1]


def _refitted(tests: Tests, test: str, own: Bools, relatives: Bools) -> tuple[float, int]:
    larger = tests.model.refit
    if relatives.any():
        larger = tests.restricted(~relatives, larger, "Chisq")
    smaller = tests.restricted(~(own | relatives), larger, test)
    return tests.statistic(smaller, larger, test), larger.rank - smaller.rank


def _warn_of_contrasts(model: Model) -> None:
    """With contrasts that do not sum to zero, a main effect is tested at the reference level."""
    terms: Sequence[PartTerm] = model.terms
    crossed = {outer.term.members for outer in terms if any(t.is_within(outer) for t in terms)}
    factors = {
        node.label: None
        for schema in model.sample.schemas
        for term, codings, _ in schema.terms
        if term.members in crossed
        for node, coding in zip(term.variables, codings, strict=True)
        if coding and len(coding.names) < coding.levels
        if coding.matrix is None or np.abs(coding.matrix.sum(axis=0)).max() > 1e-8
    }
    if factors:
        warn(
            f"the contrasts of {listing(list(factors))} do not sum to zero, so type 3 tests of "
            "terms within an interaction hold at the reference level only. Fit with "
            f"contrasts={{{next(iter(factors))!r}: 'contr.sum'}} and the like, or use type=2."
        )


@quietly
def between(each: Sequence[Tests], test: str | bool | None) -> AnovaTable:
    """Models of different kinds are compared only where one is a special case of the other."""
    models = [tests.model for tests in each]
    chosen = min(each, key=lambda tests: tests.model.df_residual)
    if len({type(tests) for tests in each}) > 1:
        chosen = max(each, key=lambda tests: (len(tests.model.limits), tests.model.parameter_count))
        widest = chosen.model
        if not widest.limits or not all(widest.includes(model.assumptions) for model in models):
            kinds = listing(list(dict.fromkeys(repr(model.description) for model in models)))
            raise FitError(
                f"anova compares fits of one kind, and these differ ({kinds}). Compare them by "
                "AIC(a, b) or compare(a, b)."
            )
    require_same_data([model.source for model in models])
    return chosen.between(models, test)
