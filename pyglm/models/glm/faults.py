"""What can be wrong with a GLM, in the words of its warnings."""

from pyglm.errors import ConvergenceWarning, SeparationWarning, listing
from pyglm.families import Family
from pyglm.interface.model import Fault, Separation
from pyglm.models.glm.irls.totals import Totals

DRIFT = Fault(
    "The fit did not converge, because the likelihood has no maximum: some fitted means run off "
    "to 0 or infinity. Look for a group whose mean the link cannot reach, or choose another link.",
    ConvergenceWarning,
)
BOUNDARY = Fault(
    "The maximum lies on the boundary, where some fitted means are at the edge of their range. "
    "Standard errors and p-values are unreliable there; confint() is not affected by them."
)


def of_separation(family: Family, found: Separation) -> Fault:
    plain = "binomial" if family.is_binomial else "poisson"
    how = "" if family.name == plain and family.is_canonical else f"family={plain} and "
    count = found.perfectly_predicted
    rows = "1 row is" if count == 1 else f"{count:,} rows are"
    remedy = f'Use {how}method="firth" for finite estimates, or merge'
    if family.name == "Tweedie":  # Its amounts are not counts, and Firth's method needs those.
        remedy = "Merge"
    message = (
        f"{'Complete' if found.complete else 'Partial'} separation: {rows} predicted perfectly, so "
        f"there is no finite estimate for {listing(found.coefficients, 30)}. The values, standard "
        f"errors and p-values shown for those mean nothing. {remedy} or drop the levels concerned."
    )
    return Fault(message, SeparationWarning)


def of_response(family: Family, totals: Totals) -> list[Fault]:
    if not (count := totals.fractional):
        return []
    message = (
        f"the response is not a whole number in {count:,} row(s), so the Poisson AIC is infinite. "
        "For rates use counts with an offset; otherwise use quasipoisson."
    )
    if family.is_binomial:
        message = (
            f"the number of successes is not whole in {count:,} row(s). For proportions give the "
            "numbers of trials as weights=; otherwise use quasibinomial."
        )
    return [Fault(message, is_printed=False)]
