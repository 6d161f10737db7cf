"""Separation that is left once the perfectly fitted groups are gone.

At a finite maximum the last step moves no row. Otherwise the rows that it still moves towards
their edge are suspects, and the others are anchors. A direction that leaves every anchor where it
is, and improves every suspect, proves that the suspects can be predicted perfectly.
"""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.models.absorbed.projection import Projection
from pyglm.models.absorbed.steps import EXACT, AbsorbedDeviance, Regressors
from pyglm.optimize.loop import Run

_MOVING = 1e-2
_FITTED = 1e-5


class Separated(NamedTuple):
    rows: int
    slopes: Bools
    """Those that the other rows leave undetermined."""
    direction: Floats
    """Of the slopes and the effects."""


def find_separation(objective: AbsorbedDeviance, run: Run) -> Separated | None:
    regressors, y = objective.regressors, objective.rows.y
    if not objective.family.unreachable_edges:
        return None
    mu, sides = run.state.information.mu, np.zeros(len(y))
    is_fitted = np.abs(y - mu) < _FITTED
    if run.converged and run.step.decrement < 1e-4 * _least_weight(objective, run):
        return None
    for edge, sign in objective.family.unreachable_edges:
        sides[y == edge] = sign
    moves = sides * regressors.times(run.step.increment)
    if not (moves > _MOVING).any():
        return None
    suspects = (moves > _MOVING) | (is_fitted & (sides != 0))
    for heading in (run.step.increment, run.point.coefficients):
        if found := _proved(regressors, heading, sides, suspects, run.step.factorization.estimated):
            return found
    return None


def _least_weight(objective: AbsorbedDeviance, run: Run) -> float:
    """A row's squared move in a step is at most the step's decrement over the row's weight."""
    return float(objective.working(run.solved_state)[0].min())


def _proved(
    regressors: Regressors, heading: Floats, sides: Floats, suspects: Bools, estimated: Bools
) -> Separated | None:
    """Takes out of `heading` whatever moves an anchor. Suspects that it then fails are anchors."""
    moves = regressors.times(heading)
    while suspects.any():
        anchored, weights = (
            Regressors(regressors.dummies, regressors.columns, regressors.centres),
            1.0 - suspects,
        )
        step = anchored.fit(Projection(anchored.dummies, weights), weights, moves * weights, EXACT)
        direction = heading - step.increment
        improved = suspects & (sides * anchored.times(direction) > 1e-4)
        if np.array_equal(improved, suspects):
            undetermined = ~step.factorization.estimated
            if (null_space := step.factorization.null_space) is not None:
                null_space = null_space[:, estimated[undetermined]]
                sizes = np.abs(null_space) * regressors.columns.std(axis=1)[:, None]
                undetermined |= (sizes > 1e-6 * sizes.max(axis=0, initial=0)).any(axis=1)
            return Separated(int(suspects.sum()), undetermined & estimated, direction)
        suspects = improved
    return None
