"""What can be wrong with a fit with absorbed effects, in the words of its warnings."""

import numpy as np

from pyglm.errors import SeparationWarning, listing
from pyglm.interface.model import Fault, Separation

_FEW_TRIALS = 20
"""With this many trials for each effect, a logit's slopes are about 5% too large."""


def of_separation(found: Separation, is_of_slopes: bool | np.bool_) -> Fault:
    """Where the effects alone separate the rows, `found` names their factors."""
    count, names = found.perfectly_predicted, listing(found.coefficients, 30)
    rows = "1 row is" if count == 1 else f"{count:,} rows are"
    outcome = f"some effects of {names}. The slopes are those of the other rows."
    if is_of_slopes:
        outcome = (
            f"{names}. The values, standard errors and p-values shown for those mean nothing. "
            "Drop those regressors and rows, or merge the levels concerned."
        )
    message = (
        f"{'Complete' if found.complete else 'Partial'} separation: {rows} predicted perfectly, "
        f"so there is no finite estimate for {outcome}"
    )
    return Fault(message, SeparationWarning)


def of_small_groups(trials: float) -> list[Fault]:
    """For a binomial model with this many trials for each effect."""
    message = (
        f"There are only {trials:.3g} observations for each absorbed effect, so the slopes of "
        "this binomial model are biased away from zero, however many groups there are. clogit() "
        "has no such bias: move the largest factor from behind the bar into strata()."
    )
    return [Fault(message)] if trials < _FEW_TRIALS else []
