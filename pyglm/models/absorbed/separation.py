"""Separation that is left once the perfectly fitted groups are gone.

Rows at an edge that are fitted almost exactly, or that the last step still moved, are suspects.
The others are anchors. A direction that moves no anchor and worsens no suspect proves that the
suspects which it improves can be predicted perfectly. The way that the fit was going is tried
first, and then linear programs over a basis of the directions that the anchors leave free.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import MemorySource, Tuning
from pyglm.design.selection import Rows
from pyglm.models.absorbed.projection import Projection
from pyglm.models.absorbed.regressors import EXACT, Regressors, Response
from pyglm.models.absorbed.steps import AbsorbedDeviance
from pyglm.models.absorbed.strips import Strip
from pyglm.models.glm.irls.separation import sides_of
from pyglm.optimize.cone import Cone, strictly_met, unit_rows
from pyglm.optimize.loop import Run

_MOVING = 1e-2
_FITTED = 1e-5
_NEGLIGIBLE = 1e-5
"""Of a move in the linear predictor, along a direction whose largest move is about 1."""
_MOST_DIRECTIONS = 60
_TOLERANCE = 1e-12
"""The linear programs tell 1e-9 from zero, so their constraints must be more exact than that."""


class Separated(NamedTuple):
    rows: int
    slopes: Bools
    """Those that the other rows leave undetermined."""
    direction: Floats
    """Of the slopes and the effects."""


class _Anchors:
    def __init__(self, regressors: Regressors, is_loose: Bools) -> None:
        self.regressors = regressors.afresh()
        self._projection = Projection(regressors.dummies, 1.0 - is_loose)
        self.factorization = self.regressors.factorized(
            self.regressors.sums(self._projection), _TOLERANCE
        )[0]

    def freed(self, heading: Floats) -> Floats:
        """`heading`, less whatever in it moves an anchor."""
        moves = self.regressors.times(heading)
        size = np.abs(moves).max() or 1.0
        moves *= self._projection.every_weight / size
        response = Response(lambda strip: (moves[strip.rows], None), _TOLERANCE)
        progress = self.regressors.project(self.regressors.sums(self._projection, response), EXACT)
        step = self.regressors.joined(self.factorization, progress)
        direction: Floats = heading / size - step.increment
        return direction

    def undetermined(self, estimated: Bools) -> Bools:
        """Those of the estimated slopes that the anchors alone do not determine."""
        lost, null_space = ~self.factorization.estimated, self.factorization.null_space
        if null_space is not None:
            scale = self.regressors.largest()[:, None]
            sizes = np.abs(null_space[:, estimated[lost]]) * scale
            lost |= (sizes > 1e-6 * sizes.max(axis=0, initial=0)).any(axis=1)
        return lost & estimated


def _suspects(objective: AbsorbedDeviance, run: Run) -> NDArray[np.int8]:
    """For each suspect the sign of the infinity that fits it, and for each anchor 0."""
    fitted, moves = objective.fitted(run.point), objective.regressors.predictor(run.step.increment)
    gaps = objective.strips.collected(lambda strip: np.abs(strip.block.y - fitted(strip)[1]))
    least = _FITTED * max(gaps.mean(), 1.0)

    def visit(strip: Strip) -> Any:
        sides = sides_of(objective.family, strip.block.y, None)
        return sides * ((gaps[strip.rows] < least) | (sides * moves(strip) > _MOVING))

    sides: NDArray[np.int8] = objective.strips.collected(visit, np.int8)
    return sides


def find_separation(objective: AbsorbedDeviance, run: Run) -> Separated | None:
    if not objective.family.unreachable_edges or not (sides := _suspects(objective, run)).any():
        return None
    regressors, suspects = objective.regressors, sides != 0

    def gains(direction: Floats) -> Floats:
        return np.compress(suspects, sides * regressors.times(direction))

    anchors, separated = _Anchors(regressors, suspects), suspects
    direction = anchors.freed(run.step.increment)
    if not (gains(direction) > _NEGLIGIBLE).all():
        directions = [direction, anchors.freed(run.point.coefficients)]
        columns, rng = list(map(gains, directions)), np.random.default_rng(0)
        sizes = regressors.largest()
        sizes = np.append(np.where(sizes > 0, sizes, 1.0), np.ones(regressors.dummies.size))
        # Random directions span the free ones as soon as one of them adds nothing new.
        while len(directions) < _MOST_DIRECTIONS:
            directions.append(anchors.freed(rng.normal(size=len(sizes)) / sizes))
            columns.append(gains(directions[-1]))
            if _rank(columns) == _rank(columns[:-1]):
                break
        mixture, improved = _best_mixture(np.transpose(columns), objective.strips.blocks[0])
        if not improved.any():
            return None
        direction, separated = mixture @ np.array(directions), suspects.copy()
        direction /= np.abs(gains(direction)).max()
        separated[suspects] = improved
        anchors = _Anchors(regressors, separated)
    slopes = anchors.undetermined(run.step.factorization.estimated)
    return Separated(int(np.count_nonzero(separated)), slopes, direction)


def _rank(columns: list[Floats]) -> int:
    return int(np.linalg.matrix_rank(np.transpose(columns), _NEGLIGIBLE))


def _best_mixture(gains: Floats, like: Block) -> tuple[Floats, Bools]:
    """The mixture of the columns that is positive in most rows and negative in none."""
    _, singular, axes = np.linalg.svd(gains, full_matrices=False)
    basis = axes[singular > _NEGLIGIBLE].T / singular[singular > _NEGLIGIBLE]
    count, size = len(gains), basis.shape[1]
    if not size:
        return np.zeros(gains.shape[1]), np.zeros(count, bool)
    moves = np.abs(gains).max(axis=1, keepdims=True) > _NEGLIGIBLE
    constraints = unit_rows(gains @ basis * moves)
    block = Block(like.layout, constraints.T, (), np.zeros(count), None, None)
    source = MemorySource(
        [block], pd.RangeIndex(count), Rows(None, None, count, 0), False, Tuning()
    )
    found = Cone(source, lambda part: part.dense.T, size).strict_directions()
    return basis @ sum(found, np.zeros(size)), strictly_met(constraints, found)
