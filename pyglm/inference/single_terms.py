"""`drop1` and `add1`: what each term is worth, one at a time."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from pyglm.arrays import Floats
from pyglm.design.formula import Formula, Term
from pyglm.errors import FitError, FormulaError, PyglmError, suggestion, warn
from pyglm.fitting.model import Model
from pyglm.inference import submodels
from pyglm.inference.probabilities import chi_squared_tail, f_tail
from pyglm.inference.submodels import Submodel, columns_without, rao, submodel, supermodel, whole
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import wrap_formula
from pyglm.sources.source import quietly

M = TypeVar("M", bound=Model)
TermScope: TypeAlias = str | Sequence[str]
Columns: TypeAlias = dict[str, Floats]


def droppable(formula: Formula, kept: Sequence[Term] = ()) -> list[Term]:
    """The terms that no other term contains."""
    protected = {term.members for term in kept}
    interactions = [term.members for term in formula.terms if len(term.members) > 1]
    return [
        term
        for term in formula.terms
        if term.members not in protected and not any(term.members < i for i in interactions)
    ]


def addable(formula: Formula, upper: Formula) -> list[Term]:
    """The absent terms of `upper` that contain no other absent term."""
    present = {term.members for term in formula.terms}
    absent = [term for term in upper.terms if term.members not in present]
    return [term for term in absent if not any(other.members < term.members for other in absent)]


def scope_formula(formula: Formula, scope: TermScope) -> Formula:
    """From "~ . + x", "x + z" or a list of terms."""
    if not isinstance(scope, str):
        if not isinstance(scope, Sequence) or not all(isinstance(term, str) for term in scope):
            raise FormulaError("a scope is a formula such as '~ . + x', or a list of terms.")
        scope = " + ".join(scope) or "1"
    return formula.updated(scope if "~" in scope else f"~ {scope}")


def require_present(formula: Formula, terms: Sequence[Term]) -> None:
    present = {term.members for term in formula.terms}
    for term in terms:
        if term.members not in present:
            near = suggestion(term.label, [known.label for known in formula.terms])
            raise FormulaError(f"{term.label} is not a term of the model {formula.text}.{near}")


def require_penalty(k: float) -> None:
    if not isinstance(k, numbers.Real) or not 0 <= k < math.inf:
        raise PyglmError(f"k is the penalty for each coefficient, a number such as 2, not {k!r}.")


def with_added(formula: Formula, terms: Sequence[Term]) -> Formula:
    return formula.updated("~ . + " + " + ".join(term.node.label for term in terms))


def on_complete_rows(model: M, upper: Formula) -> M:
    """The model on the rows that every candidate can use."""
    if model.is_penalized:
        raise FitError(
            "terms cannot be added to a Firth fit, whose penalty would change. "
            "Fit the largest model and use drop1()."
        )
    sample = model.sample.complete_for(upper)
    if sample is model.sample:
        return model
    warn(
        f"variables in the scope have missing values, so every model uses the "
        f"{sample.source.rows:,} of {model.source.rows:,} rows that are complete."
    )
    return model.fit_sample(sample)


def _named_test(model: Model, test: str | None) -> str:
    return submodels.chosen_test(model, test or "none", ["none"])


def deletions(model: Model, terms: Sequence[Term], test: str | None, k: float) -> Columns:
    near = None if test == "Rao" else whole(model)
    fits = (submodel(model, columns_without(model, [term]), near) for term in terms)
    with model.source.exclusive():
        return _columns(model, fits, -1, _named_test(model, test), k)


def additions(model: Model, terms: Sequence[Term], test: str | None, k: float) -> Columns:
    formula = model.schema.formula
    fits = (supermodel(model, with_added(formula, [term])) for term in terms)
    with model.source.exclusive():
        return _columns(model, fits, 1, _named_test(model, test), k)


@quietly
def _columns(model: Model, fits: Iterable[Submodel], way: int, test: str, k: float) -> Columns:
    """The first row is the model itself. `way` is 1 for additions and -1 for deletions."""
    base = whole(model)
    if test == "Rao" and way > 0:  # R scores from a refit, which may start elsewhere than the fit.
        base = submodel(model, np.ones(model.schema.width, bool))
    rows = [(base.deviance, base.rank, 0.0)]
    for fit in fits:  # One at a time, since each may hold a design.
        rows.append((fit.deviance, fit.rank, rao(*(base, fit)[::way]) if test == "Rao" else 0.0))
    deviances, ranks, scores = np.array(rows).T
    df = way * (ranks - ranks[0]) + 0.0
    df[0] = np.nan
    nobs, scale = model.totals.nobs, model.dispersion
    misfit = (
        nobs * np.log(deviances / nobs) if model.family.name == "gaussian" else deviances / scale
    )
    columns = {"Df": df, "Deviance": deviances}
    if not math.isnan(model.log_lik) and not model.is_penalized:
        columns["AIC"] = selection_aic(model, k) + misfit - misfit[0] + k * (ranks - ranks[0])
    if test == "F":
        gain = np.maximum(way * (deviances[0] - deviances), 0.0)
        larger = np.arange(len(df)) * (way > 0)
        error_df = nobs - ranks[larger]
        ratio = np.where(df > 0, gain / df / (deviances[larger] / error_df), np.nan)
        return columns | {"F value": ratio, "Pr(>F)": f_tail(ratio, df, error_df)}
    if test == "Chisq":
        statistic = np.maximum(way * (misfit[0] - misfit), 0.0)
        name = "LRT" if scale == 1 else "scaled dev."
    elif test == "Rao":
        statistic = scores / scale
        name = "Rao score" if scale == 1 else "scaled Rao sc."
    else:
        return columns
    statistic[0] = np.nan
    return columns | {name: statistic, "Pr(>Chi)": chi_squared_tail(statistic, df)}


def selection_aic(model: Model, k: float) -> float:
    """R's `extractAIC`, in which `k` applies to the coefficients alone and theta is free."""
    return -2 * model.log_lik + k * model.solution.rank + 2 * model.has_scale


def _table(title: str, model: Model, terms: Sequence[Term], columns: Columns) -> AnovaTable:
    title += " (penalized deviance)" * model.is_penalized
    heading = f"{title}\n\nModel:\n{wrap_formula(model.schema.formula.text)}"
    return AnovaTable(heading, ["<none>", *(term.label for term in terms)], columns)


def drop1(model: Model, scope: TermScope | None, test: str | None, k: float) -> AnovaTable:
    require_penalty(k)
    formula = model.schema.formula
    terms = droppable(formula) if scope is None else list(scope_formula(formula, scope).terms)
    require_present(formula, terms)
    return _table("Single term deletions", model, terms, deletions(model, terms, test, k))


def add1(model: Model, scope: TermScope, test: str | None, k: float) -> AnovaTable:
    require_penalty(k)
    formula = model.schema.formula
    terms = addable(formula, scope_formula(formula, scope))
    if not terms:
        raise FormulaError("the scope has no term that the model lacks. Write it as '~ . + x'.")
    model = on_complete_rows(model, with_added(formula, terms))
    return _table("Single term additions", model, terms, additions(model, terms, test, k))
