"""The directions that worsen no row's fit, found by linear programs that stay small.

The caller gives constraints `row @ direction >= 0`, any number for each row of the data, so this
serves any model. A program holds only the constraints that an earlier answer violated, so its size
follows the number of coefficients and not the number of rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, row_dots
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import FitError

_VIOLATED, _STRICT = -1e-9, 1e-7
_MOST_ROUNDS = 1_000


def strictly_met(constraints: Floats, directions: Sequence[Floats]) -> Bools:
    met = np.zeros(len(constraints), bool)
    for direction in directions:
        met |= constraints @ direction > _STRICT
    return met


def unit_rows(rows: Floats) -> Floats:
    """Rows on a whitened scale, at unit length; those that are only rounding error become zero."""
    lengths = np.sqrt(row_dots(rows, rows))[:, None]
    return np.where(lengths > 1e-8, rows / lengths, 0.0)


class _Worst:
    """The most violated constraints. Adding two keeps the worst of both."""

    def __init__(self, constraints: Floats, margins: Floats) -> None:
        most = 50 + 4 * constraints.shape[1]
        # Equal rows have equal margins; a second projection tells apart the others that do.
        keys = margins + 1e-6j * (constraints @ np.cos(np.arange(constraints.shape[1])))
        worst = np.unique(keys, return_index=True)[1][:most]
        self.constraints, self.margins = constraints[worst], margins[worst]

    def __add__(self, other: "_Worst") -> "_Worst":
        constraints = np.vstack([self.constraints, other.constraints])
        return _Worst(constraints, np.concatenate([self.margins, other.margins]))


class _Remaining(NamedTuple):
    """The constraints that none of the directions already found meets strictly."""

    constraints: Callable[[Block], Floats]
    found: tuple[Floats, ...]

    def rows(self, block: Block) -> Floats:
        rows = self.constraints(block)
        return rows[~strictly_met(rows, self.found)]

    def total(self, block: Block) -> Floats:
        total: Floats = self.rows(block).sum(axis=0)
        return total

    def check(self, direction: Floats, block: Block) -> tuple[_Worst, int]:
        rows = self.rows(block)
        margins = rows @ direction
        violated = margins < _VIOLATED
        return _Worst(rows[violated], margins[violated]), int(np.count_nonzero(margins > _STRICT))


class Cone(NamedTuple):
    source: Source
    constraints: Callable[[Block], Floats]
    """Gives a row of unit length, or of zeros, for each constraint of a block."""
    size: int

    def best(self, gains: Floats, found: tuple[Floats, ...] = ()) -> tuple[Floats, int]:
        """Maximizes gains @ direction in the unit box, and counts the constraints strictly met."""
        remaining = _Remaining(self.constraints, found)
        held, direction = np.empty((0, self.size)), np.sign(gains)
        for _ in range(_MOST_ROUNDS):
            worst, strict = self.source.total(partial(remaining.check, direction), self.size)
            if not len(worst.constraints):
                return direction, strict
            held = np.vstack([held, worst.constraints])
            direction = _program(gains, held)
        raise _undecided()

    def can_raise(self, gains: Floats) -> bool:
        """Whether some direction that breaks no constraint raises this linear function."""
        gains = gains / np.abs(gains).max()
        return bool(gains @ self.best(gains)[0] > _STRICT)

    def strict_directions(self) -> tuple[Floats, ...]:
        """Directions that between them meet strictly every constraint that can be so met."""
        found: tuple[Floats, ...] = ()
        while True:
            gains = self.source.total(_Remaining(self.constraints, found).total, self.size)
            if np.abs(gains).max() < _STRICT:
                return found
            direction, strict = self.best(gains, found)
            if not strict:
                return found
            found = (*found, direction)


def _program(gains: Floats, constraints: Floats) -> Floats:
    from scipy.optimize import linprog

    for method in ("highs-ds", "highs-ipm"):
        answer = linprog(
            -gains / np.abs(gains).max(),
            -1e3 * constraints,  # The solver's tolerance is absolute, and must be finer than ours.
            np.zeros(len(constraints)),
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
