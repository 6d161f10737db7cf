"""A model, described so that each contender can spell it in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

DEFAULT_LINKS = {"binomial": "logit", "poisson": "log", "gamma": "log"}
SPLINE_DF = 5


@dataclass
class Model:
    numeric: list[str]
    factors: list[str]
    family: str
    link: str = ""
    offset: str | None = None
    weights: str | None = None
    splines: Sequence[str] = ()
    interactions: Sequence[Sequence[str]] = ()
    cbind: bool = False  # `successes` and `failures` hold the same as `y` and the weights
    text: bool = False
    missing: bool = False
    polars: bool = False

    def __post_init__(self):
        self.link = self.link or DEFAULT_LINKS[self.family]

    @property
    def linear(self) -> list[str]:
        """Terms whose coefficients every contender names alike, so that they can be compared."""
        return [name for name in self.numeric if name not in self.splines]

    @property
    def is_additive(self) -> bool:
        return not (self.splines or self.interactions)

    @property
    def columns(self) -> list[str]:
        extras = [name for name in (self.offset, self.weights) if name]
        return ["y", *self.numeric, *self.factors, *extras]

    def formula(self, response: str = "y", absorb: bool = False) -> str:
        """With `absorb`, factors outside interactions go after a bar, as fixest writes them."""
        crossed = {name for pair in self.interactions for name in pair}
        absorbed = [name for name in self.factors if absorb and name not in crossed]
        terms = [
            *self.linear,
            *(f"bs({name}, df = {SPLINE_DF})" for name in self.splines),
            *(name for name in self.factors if name not in absorbed),
            *(":".join(pair) for pair in self.interactions),
        ]
        text = f"{response} ~ {' + '.join(terms)}"
        return f"{text} | {' + '.join(absorbed)}" if absorbed else text
