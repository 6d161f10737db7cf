"""Likelihood-ratio tests of the terms of a multinomial model."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.design.formula import Term
from pyglm.errors import ConvergenceWarning, DataError, FitError, warn
from pyglm.fitting.multinomial import MultinomialModel
from pyglm.inference import single_terms
from pyglm.inference.anova import falls
from pyglm.inference.likelihood_ratios import likelihood_ratio_table, wants_test
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.inference.submodels import columns_without
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import wrap_formula


def _refits(model: MultinomialModel, omissions: Iterable[Sequence[Term]]) -> tuple[Floats, Floats]:
    """The deviance and the number of coefficients without each set of terms."""
    with model.source.exclusive():
        fits = [
            model.fit_columns(columns_without(model, terms)) if terms else model.solution
            for terms in omissions
        ]
    if not all(fit.run.converged for fit in fits):
        warn("a model did not converge, so its test is unreliable.", ConvergenceWarning)
    return np.array([fit.deviance for fit in fits]), np.array([fit.rank for fit in fits], float)


def _response_line(model: MultinomialModel) -> str:
    response = model.schema.formula.response
    assert response is not None
    return f"Response: {response.label}"


def sequential_anova(model: MultinomialModel, test: str | bool | None) -> AnovaTable:
    terms, is_tested = model.schema.formula.terms, wants_test(test)
    deviances, ranks = _refits(model, (terms[k:] for k in range(len(terms) + 1)))
    df, gains = falls(-ranks), np.maximum(falls(deviances), 0.0)
    columns = {
        "Df": df,
        "Deviance": gains,
        "Resid. Df": model.df_residual + model.solution.rank - ranks,
        "Resid. Dev": deviances,
    }
    if is_tested:
        columns["Pr(>Chi)"] = chi_squared_tail(gains, df)
    heading = (
        "Analysis of Deviance Table\n\nModel: multinomial, link: logit\n\n"
        f"{_response_line(model)}\n\nTerms added sequentially (first to last)\n\n"
    )
    return AnovaTable(heading, ["NULL", *(term.label for term in terms)], columns)


def type_two_anova(model: MultinomialModel, test: str | bool | None) -> AnovaTable:
    """Each term after all others but those that contain it, as `car::Anova`."""
    terms, is_tested = model.schema.formula.terms, wants_test(test)
    if not terms:
        raise FitError("the model has no terms to test. Use summary() for the intercepts.")
    relatives = [[other for other in terms if term.members < other.members] for term in terms]
    larger = _refits(model, relatives)
    smaller = _refits(model, ([term, *rest] for term, rest in zip(terms, relatives, strict=True)))
    df = larger[1] - smaller[1]
    gains = np.where(df > 0, np.maximum(smaller[0] - larger[0], 0.0), np.nan)
    columns = {"LR Chisq": gains, "Df": df}
    if is_tested:
        columns["Pr(>Chisq)"] = chi_squared_tail(gains, df)
    heading = f"Analysis of Deviance Table (Type II tests)\n\n{_response_line(model)}"
    return AnovaTable(heading, [term.label for term in terms], columns)


def drop1(
    model: MultinomialModel, scope: single_terms.TermScope | None, test: str | None, k: float
) -> AnovaTable:
    single_terms.require_penalty(k)
    formula, is_tested = model.schema.formula, wants_test(test, default=False)
    terms: Sequence[Term] = single_terms.droppable(formula)
    if scope is not None:
        terms = single_terms.scope_formula(formula, scope).terms
        single_terms.require_present(formula, terms)
    deviances, ranks = _refits(model, [[], *([term] for term in terms)])
    df, losses = ranks[0] - ranks, np.maximum(deviances - deviances[0], 0.0)
    df[0] = losses[0] = np.nan
    columns = {"Df": df, "AIC": deviances + k * ranks}
    if is_tested:
        columns |= {"LRT": losses, "Pr(>Chi)": chi_squared_tail(losses, df)}
    heading = f"Single term deletions\n\nModel:\n{wrap_formula(formula.text)}"
    return AnovaTable(heading, ["<none>", *(term.label for term in terms)], columns)


def compare_models(models: Sequence[MultinomialModel], test: str | bool | None) -> AnovaTable:
    if len({len(model.response.variable.suffixes) for model in models}) > 1:
        raise DataError(
            "the models have different responses, with different numbers of columns. "
            "Refit them to the same response on the same rows."
        )
    deviances = [model.solution.deviance for model in models]
    columns = {"Resid. df": [float(model.df_residual) for model in models], "Resid. Dev": deviances}
    samples = [model.sample for model in models]
    return likelihood_ratio_table("Multinomial", samples, columns, deviances, test, "   Df")
