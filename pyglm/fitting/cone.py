"""The directions that worsen no row's fit, found by linear programmes that stay small.

Each row demands `row @ direction >= 0`. A programme holds only the demands that some earlier
answer broke, so its size follows the number of coefficients and not the number of rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.errors import FitError
from pyglm.sources.block import Block
from pyglm.sources.source import Source

_BROKEN, _STRICT = -1e-9, 1e-7
_MOST_ROUNDS = 1_000


def strictly_met(demands: Floats, directions: Sequence[Floats]) -> Bools:
    met = np.zeros(len(demands), bool)
    for direction in directions:
        met |= demands @ direction > _STRICT
    return met


def unit_rows(rows: Floats) -> Floats:
    """Rows on a whitened scale, at unit length; those that are only rounding error become zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
    return np.where(lengths > 1e-8, rows / lengths, 0.0)


class _Worst:
    """The most broken demands. Adding two keeps the worst of both."""

    def __init__(self, demands: Floats, margins: Floats) -> None:
        most = 50 + 4 * demands.shape[1]
        # Equal rows have equal margins; a second projection tells apart the others that do.
        keys = margins + 1e-6j * (demands @ np.cos(np.arange(demands.shape[1])))
        worst = np.unique(keys, return_index=True)[1][:most]
        self.demands, self.margins = demands[worst], margins[worst]

    def __add__(self, other: "_Worst") -> "_Worst":
        demands = np.vstack([self.demands, other.demands])
        return _Worst(demands, np.concatenate([self.margins, other.margins]))


class _Open(NamedTuple):
    """The demands that none of the directions already found meets strictly."""

    demands: Callable[[Block], Floats]
    found: tuple[Floats, ...]

    def rows(self, block: Block) -> Floats:
        rows = self.demands(block)
        return rows[~strictly_met(rows, self.found)]

    def total(self, block: Block) -> Floats:
        total: Floats = self.rows(block).sum(axis=0)
        return total

    def check(self, direction: Floats, block: Block) -> tuple[_Worst, int]:
        rows = self.rows(block)
        margins = rows @ direction
        broken = margins < _BROKEN
        return _Worst(rows[broken], margins[broken]), int(np.count_nonzero(margins > _STRICT))


class Cone(NamedTuple):
    source: Source
    demands: Callable[[Block], Floats]
    """Gives a row of unit length, or of zeros, for each demand of a block."""
    size: int

    def best(self, gains: Floats, found: tuple[Floats, ...] = ()) -> tuple[Floats, int]:
        """The direction in the unit box that gains most, and how many demands it meets strictly."""
        remaining = _Open(self.demands, found)
        held, direction = np.empty((0, self.size)), np.sign(gains)
        for _ in range(_MOST_ROUNDS):
            worst, strict = self.source.total(partial(remaining.check, direction), self.size)
            if not len(worst.demands):
                return direction, strict
            held = np.vstack([held, worst.demands])
            direction = _programme(gains, held)
        raise _undecided()

    def strict_directions(self) -> tuple[Floats, ...]:
        """Directions that between them meet strictly every demand that can be so met."""
        found: tuple[Floats, ...] = ()
        while True:
            gains = self.source.total(_Open(self.demands, found).total, self.size)
            if np.abs(gains).max() < _STRICT:
                return found
            direction, strict = self.best(gains, found)
            if not strict:
                return found
            found = (*found, direction)


def _programme(gains: Floats, demands: Floats) -> Floats:
    from scipy.optimize import linprog

    for method in ("highs-ds", "highs-ipm"):
        answer = linprog(
            -gains / np.abs(gains).max(),
            -1e3 * demands,  # The solver's tolerance is absolute, and must be finer than ours.
            np.zeros(len(demands)),
            bounds=(-1, 1),
            method=method,
        )
        if answer.status == 0:
            return np.asarray(answer.x)
    raise _undecided()


def _undecided() -> FitError:
    return FitError(
        "the test for separation could not be completed: the design is too ill-conditioned. "
        "Rescale or drop nearly collinear columns."
    )
