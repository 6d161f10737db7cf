"""Orthogonal polynomials by their three-term recurrence, which can be learned part by part."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.design.quantiles import Gather


class Recurrence(NamedTuple):
    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    def __call__(self, x: Floats) -> Floats:
        """A row for each degree from 0. The last is unscaled while its norm is still unknown."""
        x = x - self.centre
        rows = np.ones((len(self.shifts) + 1, len(x)))
        rows[0] /= self.norms[0]
        for k, shift in enumerate(self.shifts):
            rows[k + 1] = (x - shift) * rows[k] - (self.norms[k] * rows[k - 1] if k else 0.0)
            if k + 1 < len(self.norms):
                rows[k + 1] /= self.norms[k + 1]
        return rows


def _moments(recurrence: Recurrence, x: Floats) -> tuple[float, float]:
    squares = np.square(recurrence(x)[-1])
    return float(squares.sum()), float(squares @ (x - recurrence.centre))


def learn_recurrence(gather: Gather, degree: int) -> Recurrence:
    count, total = np.sum(gather(lambda x: (x.size, x.sum())), axis=0)
    recurrence = Recurrence(total / count, (), (np.sqrt(count),))
    for k in range(degree + 1):
        square, moment = np.sum(gather(partial(_moments, recurrence)), axis=0)
        norms = (*recurrence.norms, np.sqrt(square)) if k else recurrence.norms
        shifts = (*recurrence.shifts, moment / square) if k < degree else recurrence.shifts
        recurrence = Recurrence(recurrence.centre, shifts, norms)
    return recurrence
