"""Orthogonal polynomials by their three-term recurrence, which can be learned part by part."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.rlang.quantiles import Gather

_CACHED_ROWS = 16_384


class Recurrence(NamedTuple):
    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        """A row for each degree from 0. The last is unscaled while its norm is still unknown."""
        x = x - self.centre
        rows = np.empty((len(self.shifts) + 1, len(x)))
        rows[0] = 1 / self.norms[0]
        for k, shift in enumerate(self.shifts):
            np.subtract(x, shift, out=rows[k + 1])
            rows[k + 1] *= rows[k]
            if k:
                rows[k + 1] -= self.norms[k] * rows[k - 1]
            if k + 1 < len(self.norms):
                rows[k + 1] /= self.norms[k + 1]
        return rows


def _moments(recurrence: Recurrence, x: Floats) -> tuple[float, float]:
    square = moment = 0.0
    for start in range(0, len(x), _CACHED_ROWS):
        part = x[start : start + _CACHED_ROWS]
        squares = np.square(recurrence(part)[-1])
        square += float(squares.sum())
        moment += float((squares * (part - recurrence.centre)).sum())
    return square, moment


def learn_recurrence(gather: Gather, degree: int) -> Recurrence:
    count, total = np.sum(gather(lambda x: (x.size, x.sum())), axis=0)
    recurrence = Recurrence(total / count, (), (np.sqrt(count),))
    for k in range(degree + 1):
        square, moment = np.sum(gather(partial(_moments, recurrence)), axis=0)
        norms = (*recurrence.norms, np.sqrt(square)) if k else recurrence.norms
        shifts = (*recurrence.shifts, moment / square) if k < degree else recurrence.shifts
        recurrence = Recurrence(recurrence.centre, shifts, norms)
    return recurrence
