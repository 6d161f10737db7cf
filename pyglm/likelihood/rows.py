"""What a new model writes: the log likelihood of each row, with two derivatives."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.classes import class_shares
from pyglm.errors import FitError
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Derivatives, Inputs, SecondDerivatives

Average: TypeAlias = Callable[[Callable[[Floats], Floats]], Any]
"""Gives the weighted mean over all rows of a function of the response. Rows are the last axis."""


class RowTerms(NamedTuple):
    """For each row, before its weight is applied. An invalid input gives NaN or -inf."""

    log_lik: Floats
    score: Derivatives
    hessian: SecondDerivatives


class OnDemand(Mapping[tuple[int, int], Floats]):
    """Second derivatives that are each computed when read, so that few are held at once."""

    def __init__(self, formulas: Mapping[tuple[int, int], Callable[[], Floats]]) -> None:
        self._formulas = formulas

    def __getitem__(self, pair: tuple[int, int]) -> Floats:
        return self._formulas[pair]()

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(self._formulas)

    def __len__(self) -> int:
        return len(self._formulas)


class RowLikelihood(Outcome):
    """An outcome with a likelihood. Only `start` and `rows` are added to what an outcome needs."""

    description: str
    """The distribution and the link, in a few words."""
    limits: Sequence[Hashable] = ()
    """The descriptions of the models that this one becomes at the boundary of an extra."""
    intercept_shift: Sequence[float] | None = None
    """For a model with no intercept of its own: what adding 1 to the predictor adds to each
    extra, if the likelihood is to stay the same. It is 1 for each cut point."""
    longest_step = math.inf
    """The most that an early step may move the inputs, as a root mean square."""
    residual_kinds: Sequence[str] = ("response",)

    @abstractmethod
    def start(self, average: Average) -> Sequence[float]:
        """A rough constant value for each input."""

    @abstractmethod
    def rows(self, y: Floats, inputs: Inputs) -> RowTerms:
        """The log likelihood, and its first and second derivatives with respect to the inputs."""

    def margins(self, y: Floats) -> Floats | None:
        """For the test of separation: combinations of the inputs that each row wants large.

        The array is indexed by combination, input and row. A direction costs a row nothing if it
        lowers none of its combinations. None skips the test.
        """
        return None

    def residuals(self, kind: str, y: Floats, weights: Floats, inputs: Inputs) -> Sequence[Floats]:
        """One of `residual_kinds`, with an entry for each column of `mean`."""
        observed = class_shares(y, len(self.classes)) if self.classes else [y]
        return [seen - mean for seen, mean in zip(observed, self.mean(inputs), strict=True)]

    def draw(self, rng: np.random.Generator, inputs: Inputs) -> Floats:
        """A random response for each row; for classes, its number."""
        if not self.classes:
            raise FitError("this model cannot draw responses. Use predict() for its means.")
        cumulative = np.cumsum(self.mean(inputs)[:-1], axis=0)
        drawn: Floats = (rng.random(cumulative.shape[1]) > cumulative).sum(axis=0, dtype=float)
        return drawn
