"""What is wrong with a fit, in the words of its warnings and its printed forms."""

from dataclasses import dataclass

import numpy as np

from pyglm.errors import ConvergenceWarning, PyglmWarning, SeparationWarning, listing
from pyglm.fitting.model import Model


@dataclass(frozen=True)
class Separation:
    """Which coefficients have no finite estimate, and how many rows are predicted perfectly.

    >>> import warnings
    >>> from pyglm import glm, binomial, datasets
    >>> with warnings.catch_warnings(action="ignore"):
    ...     fit = glm("low ~ age + factor(ptl)", datasets.load("birthwt"), family=binomial)
    >>> fit.separation.coefficients
    ['factor(ptl)3']
    """

    coefficients: list[str]
    perfectly_predicted: int
    complete: bool


def separation_of(model: Model) -> Separation | None:
    found = model.divergence
    if found is None:
        return None
    names = [model.schema.names[j] for j in np.flatnonzero(found.undetermined)]
    return Separation(names, found.perfect_rows, found.perfect_rows == model.totals.nobs)


def _separation_note(model: Model, found: Separation) -> str:
    plain = "binomial" if model.family.is_binomial else "poisson"
    can_penalize = model.family.name == plain and model.family.is_canonical
    how = "" if can_penalize else f"family={plain} and "
    rows = (
        "1 row is" if found.perfectly_predicted == 1 else f"{found.perfectly_predicted:,} rows are"
    )
    return (
        f"{'Complete' if found.complete else 'Partial'} separation: {rows} predicted perfectly, so "
        f"there is no finite estimate for {listing(found.coefficients, 30)}. The values, standard "
        f'errors and p-values shown for those mean nothing. Use {how}method="firth" for finite '
        "estimates, or merge or drop the levels concerned."
    )


def faults(model: Model) -> list[tuple[str, type[PyglmWarning]]]:
    """Those that the printed forms repeat."""
    found: list[tuple[str, type[PyglmWarning]]] = []
    if separation := separation_of(model):
        found.append((_separation_note(model, separation), SeparationWarning))
    run = model.solution.run
    if model.solution.is_drifting:
        note = (
            "The fit did not converge, because the likelihood has no maximum: some fitted means "
            "run off to 0 or infinity. Look for a group whose mean the link cannot reach, or "
            "choose another link."
        )
        found.append((note, ConvergenceWarning))
    elif not run.converged:
        advice = "" if separation else " Raise maxit in glm_control(), or give other start= values."
        note = f"The fit did not converge in {run.iterations} iterations: it is not the maximum."
        found.append((note + advice, ConvergenceWarning))
    if model.solution.on_boundary:
        note = (
            "The maximum lies on the boundary, where some fitted means are at the edge of their "
            "range. Standard errors and p-values are unreliable there; confint() is not affected "
            "by them."
        )
        found.append((note, PyglmWarning))
    return found


def fractional_counts(model: Model) -> str | None:
    count = model.totals.fractional
    if not count:
        return None
    if model.family.is_binomial:
        return (
            f"the number of successes is not whole in {count:,} row(s). For proportions give the "
            "numbers of trials as weights=; otherwise use quasibinomial."
        )
    return (
        f"the response is not a whole number in {count:,} row(s), so the Poisson AIC is infinite. "
        "For rates use counts with an offset; otherwise use quasipoisson."
    )
