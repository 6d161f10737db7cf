"""What separation leaves without a finite estimate."""

from dataclasses import dataclass, field
from typing import Protocol

from pyglm.arrays import Bools, Floats


class Search(Protocol):
    def is_unbounded(self, column: int, sign: float) -> bool:
        """Whether some separating direction moves an undetermined coefficient this way."""


@dataclass(frozen=True, eq=False)
class Divergence:
    undetermined: Bools
    perfect_rows: int
    directions: Floats = field(repr=False)
    """A few columns of coefficients. A prediction is undetermined if any of them moves it."""
    search: Search = field(repr=False)

    def diverges(self, column: int, sign: float) -> bool:
        """Whether this coefficient can go to infinity on this side at no cost in likelihood."""
        return bool(self.undetermined[column]) and self.search.is_unbounded(column, sign)
