"""Analysis of deviance within one model: sequential, and of type 2."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pyglm.arrays import Floats
from pyglm.design.formula import Term
from pyglm.errors import FitError
from pyglm.fitting.model import Model
from pyglm.inference import submodels
from pyglm.inference.probabilities import chi_squared_tail, f_tail
from pyglm.inference.sandwich import Covariance
from pyglm.inference.submodels import columns_without, rao, submodel, whole
from pyglm.inference.tables import AnovaTable
from pyglm.sources.source import quietly


def default_test(model: Model, test: str | bool | None) -> str:
    """R tests by default; False asks for no test."""
    if test is None or test is True:
        if model.has_known_dispersion:
            return "Chisq"
        # With a given theta, R cannot tell whether the dispersion is meant to be 1.
        return "none" if test is None and model.family.name.startswith("Negative") else "F"
    return "none" if test is False else submodels.chosen_test(model, test, ["Cp", "none"])


@quietly
def significance_columns(
    columns: dict[str, Floats], test: str, largest: Model
) -> dict[str, Floats]:
    """What R's `anova` adds to a table of deviances. The largest model gives the dispersion."""
    scale, df = largest.dispersion, columns["Df"]
    if test in ("Chisq", "Rao"):
        statistic = columns["Rao" if test == "Rao" else "Deviance"] / scale * np.sign(df)
        return {"Pr(>Chi)": chi_squared_tail(statistic, np.abs(df))}
    if test == "F":
        ratio = columns["Deviance"] / df / scale
        ratio[(df == 0) | (ratio < 0)] = np.nan
        error_df = math.inf if largest.has_known_dispersion else largest.df_residual
        return {"F": ratio, "Pr(>F)": f_tail(ratio, np.abs(df), error_df)}
    if test == "Cp":
        parameters = largest.totals.nobs - columns["Resid. Df"]
        return {"Cp": columns["Resid. Dev"] + 2 * scale * parameters}
    return {}


def falls(values: ArrayLike) -> Floats:
    """From each row to the next, with nothing in the first."""
    return np.concatenate([[np.nan], 0.0 - np.diff(np.asarray(values, dtype=float))])


def _response_line(model: Model) -> str:
    response = model.schema.formula.response
    return f"Response: {response.label if response else ''}"


def sequential_anova(model: Model, test: str | bool | None) -> AnovaTable:
    test, terms = default_test(model, test), model.schema.formula.terms
    with model.source.exclusive():
        fits = [whole(model)]
        for k in reversed(range(len(terms))):
            near = None if test == "Rao" else fits[0]
            fits.insert(0, submodel(model, columns_without(model, terms[k:]), near))
        scores = [rao(*pair) for pair in pairwise(fits)] if test == "Rao" else None
    deviances = np.array([fit.deviance for fit in fits])
    residual_df = model.totals.nobs - np.array([fit.rank for fit in fits], dtype=float)
    columns = {
        "Df": falls(residual_df),
        "Deviance": np.maximum(falls(deviances), 0.0),
        "Resid. Df": residual_df,
        "Resid. Dev": deviances,
    }
    if scores is not None:
        columns["Rao"] = np.array([np.nan, *scores])
    heading = (
        f"Analysis of {'Penalized ' * model.is_penalized}Deviance Table\n\n"
        f"Model: {model.family.name}, link: {model.family.link.name}\n\n"
        f"{_response_line(model)}\n\nTerms added sequentially (first to last)\n\n"
    )
    rows = ["NULL", *(term.label for term in terms)]
    return AnovaTable(heading, rows, columns | significance_columns(columns, test, model))


@quietly
def type_two_anova(model: Model, test: str | bool | None) -> AnovaTable:
    """Each term after all others but those that contain it, as `car::Anova`."""
    test = (
        "Chisq" if test in (None, True, "LR") else submodels.chosen_test(model, str(test), ["Wald"])
    )
    terms = model.schema.formula.terms
    if not terms:
        raise FitError("the model has no terms to test. Use summary() for the intercept.")
    with model.source.exclusive():
        statistic, df = np.array([_after_others(model, term, test) for term in terms]).T
    rows = [term.label for term in terms]
    heading = f"Analysis of Deviance Table (Type II tests)\n\n{_response_line(model)}"
    statistic[df == 0] = np.nan
    if test == "F":
        return _type_two_f(model, heading, rows, statistic, df)
    statistic /= model.dispersion
    columns = {"Df": df, "Chisq": statistic}
    if test != "Wald":
        columns = {"LR Chisq" if test == "Chisq" else "Rao Chisq": statistic, "Df": df}
    return AnovaTable(heading, rows, columns | {"Pr(>Chisq)": chi_squared_tail(statistic, df)})


def _after_others(model: Model, term: Term, test: str) -> tuple[float, int]:
    """The unscaled statistic and its degrees of freedom."""
    relatives = [other for other in model.schema.formula.terms if term.members < other.members]
    with_term, without = (
        columns_without(model, relatives),
        columns_without(model, [term, *relatives]),
    )
    if test == "Wald":
        tested = [model.solution.estimated & ~columns for columns in (without, with_term)]
        unscaled, b = Covariance(model.solution.factorization, 1.0), model.solution.coefficients
        both, higher = (unscaled.wald(np.eye(len(b))[t], b[t]) for t in tested)
        return float(both - higher), int(tested[0].sum() - tested[1].sum())
    larger = submodel(model, with_term, whole(model)) if relatives else whole(model)
    smaller = submodel(model, without, None if test == "Rao" else larger)
    change = rao(smaller, larger) if test == "Rao" else smaller.deviance - larger.deviance
    return float(np.maximum(change, 0.0)), larger.rank - smaller.rank


def _type_two_f(
    model: Model, heading: str, rows: list[str], change: Floats, df: Floats
) -> AnovaTable:
    residuals = model.solution.rows.residuals
    error = model.source.total(lambda block: np.square(residuals("pearson", block)).sum())
    ratio = change / df / (error / model.df_residual)
    columns = {
        "Sum Sq": [*change, error],
        "Df": [*df, model.df_residual],
        "F value": [*ratio, np.nan],
        "Pr(>F)": [*f_tail(ratio, df, model.df_residual), np.nan],
    }
    heading += "\nError estimate based on Pearson residuals \n"
    return AnovaTable(heading, [*rows, "Residuals"], columns)
