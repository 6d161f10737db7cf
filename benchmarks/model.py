"""A model, described so that each contender can spell it in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

SPLINE_DF = 5
TWEEDIE_POWER = 1.5
LINKS = {"binomial": "logit", "gaussian": "identity"}


@dataclass
class Model:
    numeric: list[str]
    factors: list[str]
    family: str  # a GLM's, or "ordinal", "zeros" (negative binomial) or "matched"
    offset: str | None = None
    splines: Sequence[str] = ()
    zero_terms: Sequence[str] = ()
    absorbed: Sequence[str] = ()

    @property
    def link(self) -> str:
        return LINKS.get(self.family, "log")

    @property
    def linear(self) -> list[str]:
        """Terms whose coefficients every contender names alike, so that they can be compared."""
        return [name for name in self.numeric if name not in self.splines]

    def formula(self, absorb: bool = False) -> str:
        """With `absorb`, the factors go after a bar, as fixest writes them."""
        terms = [*self.linear, *(f"bs({name}, df = {SPLINE_DF})" for name in self.splines)]
        after_bar = [*self.zero_terms, *self.absorbed]
        (after_bar if absorb else terms).extend(self.factors)
        if self.family == "matched":
            terms.append("strata(set)")
        return "y ~ " + " | ".join(" + ".join(part) for part in (terms, after_bar) if part)
