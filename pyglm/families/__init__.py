"""Links, variances and families, as immutable values."""

from pyglm.families.constructors import (
    FAMILIES,
    FamilyLike,
    Gamma,
    as_family,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    quasi,
    quasibinomial,
    quasipoisson,
    tweedie,
)
from pyglm.families.family import Family, for_binary_response
from pyglm.families.links import Link, power

__all__ = [
    "FAMILIES",
    "Family",
    "FamilyLike",
    "Gamma",
    "Link",
    "as_family",
    "binomial",
    "for_binary_response",
    "gaussian",
    "inverse_gaussian",
    "negative_binomial",
    "poisson",
    "power",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "tweedie",
]
