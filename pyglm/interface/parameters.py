"""A model's parameters in one flat list, and how they form its linear predictors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from pyglm.arrays import Bools, Floats, spans_of
from pyglm.blocks.block import Block

Inputs: TypeAlias = Sequence[Floats]
"""Each linear predictor, with a value for each row, and then each extra parameter as a scalar."""
Derivatives: TypeAlias = Sequence[Floats | float] | Floats
"""With respect to each input: a value for each row, or one number for all of them."""
SecondDerivatives: TypeAlias = Mapping[tuple[int, int], Floats | float]
"""With respect to inputs (i, j), where i <= j. Pairs that are zero may be left out."""

T = TypeVar("T")
ALL = slice(None)


class Parameters(NamedTuple):
    """The coefficients of each linear predictor in turn, and then the extra parameters."""

    names: list[str]
    values: Floats
    """Zero where not estimated."""
    estimated: Bools
    """False for an aliased column, and for an intercept that the model does not have."""
    coefficients: slice = ALL
    """Those that `coefficients` and `confint()` show."""
    tabulated: slice = ALL
    """Those that `vcov()` and `tidy()` show, which may add cut points and the like."""

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.estimated))

    def masked(self, values: Floats) -> Floats:
        """A value for each parameter, with NaN for those that are not estimated."""
        return np.where(self.estimated, values, np.nan)


class Predictors(NamedTuple):
    """The map from parameters to inputs, and the chain rule back."""

    spans: tuple[slice, ...]
    """The parameters of each linear predictor."""
    extras: int = 0

    @classmethod
    def of(cls, widths: Sequence[int], extras: int = 0) -> "Predictors":
        return cls(spans_of(widths), extras)

    @property
    def first_extra(self) -> int:
        return int(self.spans[-1].stop)

    @property
    def size(self) -> int:
        return self.first_extra + self.extras

    def designs(self, block: Block) -> list[Block]:
        """The design of each linear predictor. The last design serves any that remain."""
        return spread((block, *block.parts), len(self.spans))

    def inputs(self, parameters: Floats, block: Block) -> Inputs:
        """The linear predictors include their offsets."""
        pairs = zip(self.designs(block), self.spans, strict=True)
        predictors = [design.predictor(parameters[span]) for design, span in pairs]
        return [*predictors, *parameters[self.first_extra :]]

    def changes(self, directions: Floats, block: Block) -> Iterator[Floats]:
        """How each input changes along a direction, or along each column of `directions`."""
        for design, span in zip(self.designs(block), self.spans, strict=True):
            yield design.times(directions[span])
        yield from directions[self.first_extra :]

    def along(self, derivatives: Derivatives, directions: Floats, block: Block) -> Floats:
        """Each row's gradient times each column of `directions`."""
        total = np.zeros((block.rows, directions.shape[1]))
        for derivative, change in zip(derivatives, self.changes(directions, block), strict=True):
            if not is_zero(derivative):
                total += np.asarray(derivative).reshape(-1, 1) * change
        return total

    def gradient(self, derivatives: Derivatives, weights: Floats, block: Block) -> Floats:
        """Of a weighted sum over the rows, with respect to the parameters."""
        gradient, designs = np.zeros(self.size), self.designs(block)
        for k, derivative in enumerate(derivatives):
            if is_zero(derivative):
                continue
            if k < len(designs):
                gradient[self.spans[k]] = designs[k].sums(weights * derivative)
            else:
                gradient[self.first_extra + k - len(designs)] = (weights * derivative).sum()
        return gradient


def spread(items: Sequence[T], count: int) -> list[T]:
    """One for each of `count` linear predictors: the last item serves any that remain."""
    return [items[min(k, len(items) - 1)] for k in range(count)]


def is_zero(derivative: Floats | float) -> bool:
    return isinstance(derivative, float | int) and derivative == 0
