"""Likelihood-ratio tests between fits of any kind, laid out as `lmtest::lrtest`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pyglm.blocks.source import quietly
from pyglm.design.formula import Formula
from pyglm.design.parts import ModelFormula
from pyglm.errors import FitError, one_of, warn
from pyglm.inference.nesting import is_nested, require_same_data, warn_unnested
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.inference.single_terms import without
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import ROUGH_BOUNDARY, Tests
from pyglm.interface.model import Model
from pyglm.rformat import wrap_formula


def _refitted(model: Model, formula: ModelFormula) -> Model:
    other = model.on(model.sample.with_formula(formula))
    if not (other.converged or other.separation):
        raise FitError(f"the fit of {formula.text} did not converge. Raise maxit in glm_control().")
    return other


def null_model(model: Model) -> Model:
    """Without the terms. It keeps any offset, strata and absorbed effects."""

    def without_terms(parts: Iterable[Formula]) -> Model:
        bare = tuple(part.with_terms([]) for part in parts)
        return _refitted(model, replace(model.formula, parts=bare))

    parts = model.formula.parts
    if not all(part.has_intercept for part in parts):  # The terms may imply one, as in 0 + f.
        null = without_terms(replace(part, has_intercept=True) for part in parts)
        if is_nested(null, model):
            return null
    return without_terms(parts)


def changed_model(model: Model, change: str) -> Model:
    """On the same rows. `change` is a formula as for `update`, or the name of a term to drop."""
    if "~" in change:
        return _refitted(model, model.formula.changed(change))
    terms = {entry.label: entry for entry in model.terms}
    entry = terms[one_of("the term to drop", change, terms)]
    return _refitted(model, without(model, entry))


def _added(first: Model, second: Model) -> int:
    """How many more parameters the second has. Some kinds of model do not count a dispersion."""
    if first.assumptions == second.assumptions:
        return round(first.df_residual - second.df_residual)
    return second.parameter_count - first.parameter_count


def _is_nested(smaller: Tests, larger: Tests) -> bool | None:
    """None where the designs cannot show it, as between a Poisson and a hurdle fit."""
    inner, outer = smaller.model, larger.model
    if not outer.includes(inner.assumptions):
        return None
    if type(smaller) is type(larger):
        return larger.is_nested(inner, outer)
    if inner.has_whole_predictor and outer.has_whole_predictor:
        return Tests(outer).is_nested(inner, outer)
    return None


@quietly
def likelihood_ratio(each: Sequence[Tests]) -> AnovaTable:
    """Each model against the one before, in the order given."""
    models = [tests.model for tests in each]
    for tests in each:
        tests.require_likelihood_ratio()
    if len({model.outcome.is_discrete for model in models}) > 1:
        raise FitError(
            "one likelihood is a probability and another a density, so they do not compare. "
            "Compare the predictions instead, with cv_glm()."
        )
    require_same_data([model.source for model in models])
    log_liks = np.array([model.log_lik for model in models])
    df = np.array([_added(*pair) for pair in pairwise(models)])
    statistics = 2 * np.abs(np.diff(log_liks))
    p_values, nested, notes = chi_squared_tail(statistics, np.abs(df)), [], []
    for k, pair in enumerate(pairwise(each)):
        smaller, larger = pair[::-1] if df[k] < 0 else pair
        verdict, named = _is_nested(smaller, larger), f"{k + 1} and {k + 2}"
        is_worse = larger.model.log_lik < smaller.model.log_lik - 1e-6 * abs(log_liks[k])
        nested.append(bool(df[k] and not is_worse) if verdict is None else verdict)
        if verdict is None and nested[k]:
            warn(
                f"models {named} are of different kinds. Their p-value holds only if one is a "
                "special case of the other; if not, compare them by AIC."
            )
        elif verdict and smaller.model.assumptions in larger.model.limits:
            consequence = f".\n    {ROUGH_BOUNDARY}"
            if larger.model.is_one_parameter_from(smaller.model.assumptions):
                consequence = ", so the\n    p-value is too large. anova() allows for that."
            notes.append(
                f"Of models {named}, the smaller lies on the boundary of the larger{consequence}"
            )
    warn_unnested(nested)
    columns: dict[str, ArrayLike] = {
        "#Df": [model.parameter_count for model in models],
        "LogLik": log_liks,
        "Df": [np.nan, *df],
        "Chisq": [np.nan, *statistics],
        "Pr(>Chisq)": [np.nan, *np.where(nested, np.where(df == 0, 1.0, p_values), np.nan)],
    }
    numbers = [str(k + 1) for k in range(len(models))]
    differ = len({model.description for model in models}) > 1
    listed = [
        f"Model {number}: {wrap_formula(model.formula.text)}" + f" ({model.description})" * differ
        for number, model in zip(numbers, models, strict=True)
    ]
    return AnovaTable("\n".join(["Likelihood ratio test\n", *listed, *notes]), numbers, columns)
