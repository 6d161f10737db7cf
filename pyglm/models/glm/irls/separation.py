"""Finds, exactly, the coefficients that have no finite estimate.

A row is at an edge if its response is 0 or 1, or whatever the link puts at infinity. The estimates
are finite when X'u = 0 for some u that has the sign of the residual on every such row. A small last
step provides such a u, which settles nearly every fit at no cost.

Otherwise the rows that do provide one are the anchors: no separating direction can move their
linear predictors. The search is then in the anchors' null space. It tries the direction that the
fit was taking, and then linear programs.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block, Gram
from pyglm.blocks.source import Extent, Source
from pyglm.families import Family
from pyglm.linalg import Factorization, Triangle
from pyglm.models.glm.irls.divergence import Divergence
from pyglm.models.glm.irls.solution import RowValues, Solution
from pyglm.models.glm.irls.totals import Totals
from pyglm.optimize.cone import Cone, strictly_met, unit_rows
from pyglm.optimize.least_squares import Working, regress_occupied, with_empty
from pyglm.optimize.loop import Step

_SMALLEST_WORKING_RESIDUAL = 0.02
"""Of a row at an unreachable edge, under any link."""
_ANCHORING_ROUNDS = 6


def find_separation(source: Source, solution: Solution, totals: Totals) -> Divergence | None:
    if is_plainly_finite(source, solution, totals):
        return None
    return search_for_separation(source, solution, totals)


def search_for_separation(source: Source, solution: Solution, totals: Totals) -> Divergence | None:
    fitted = solution.estimated
    anchors, step, empty = _anchor(source, solution)
    if step is None or step.factorization.rank == solution.rank:
        return None
    search = _Search(source, anchors, step.factorization, fitted, empty, totals.nobs)
    # The way that the fit was going nearly always is the answer, and is far cheaper to check.
    for heading in (solution.run.step.increment, solution.coefficients):
        imperfect = partial(anchors.not_improved_by, search.projected(heading))
        step = regress_occupied(source, fitted, imperfect)[0]
        if step and step.factorization.rank == search.anchored.rank:
            return search.divergence(imperfect, search.anchored, empty)
    directions = search.cone.strict_directions()
    if not directions:
        return None
    imperfect = partial(search.constraints.imperfect, directions)
    step, empty = regress_occupied(source, fitted, imperfect)
    return search.divergence(imperfect, step.factorization, empty) if step else None


def _moves(increment: Floats, block: Block) -> Extent:
    return Extent(block.times(increment))


def is_plainly_finite(source: Source, solution: Solution, totals: Totals) -> bool:
    """Whether the last step was so small that it changed the sign of no residual at an edge."""
    run, family = solution.run, solution.family
    if not family.unreachable_edges or not len(solution.factorization.pivots):
        return True
    predictors = run.solved_state.predictors
    if run.solved_at.guess is not None or predictors is None:
        return False
    # A row's squared move, as a share of its residual, is at most decrement / Pearson statistic.
    mu = family.link.inverse(np.array([predictors.low, predictors.high]))
    pearson = min(
        (mean - edge) * (mean - edge) / (variance or 1e-300)
        for mean, variance in zip(mu.tolist(), family.variance(mu).tolist(), strict=True)
        for edge, _ in family.unreachable_edges
    )
    if pearson > 1e-8 and 4 * run.step.decrement < pearson * totals.weights.low:
        return True
    if not solution.factorization.is_well_conditioned:
        return False
    moves = source.total(partial(_moves, run.step.increment))
    return max(-moves.low, moves.high) < _SMALLEST_WORKING_RESIDUAL / 2


def sides_of(family: Family, y: Floats, weights: Floats | None) -> Floats:
    """1 or -1 where a row's likelihood rises without end in that direction, and otherwise 0."""
    sides = np.zeros(y.shape)
    for edge, sign in family.unreachable_edges:
        sides[y == edge] = sign
    return sides if weights is None else sides * (weights > 0)


class _Anchors(NamedTuple):
    """The rows whose linear predictor no separating direction can move. The others are loose."""

    rows: RowValues
    rejected_steps: tuple[Floats, ...] = ()
    trusts_edges: bool = True

    def _parts(self, block: Block) -> tuple[Floats, Floats, Bools]:
        family = self.rows.family
        eta = self.rows.predictors(block)
        scores = family.working(eta, family.link.inverse(eta), block.y, None)[1]
        sides = sides_of(family, block.y, block.weights)
        is_loose = (np.abs(scores) < 1e-5) | (not self.trusts_edges)
        for increment in self.rejected_steps:
            is_loose |= sides * block.times(increment) > 0.5
        return sides, scores, is_loose & (sides != 0)

    def loose_sides(self, block: Block) -> Floats:
        sides, _, is_loose = self._parts(block)
        return sides * is_loose

    def working(self, block: Block) -> tuple[Floats, Floats]:
        """A regression whose residuals are 1 in size at the edges, on the anchors alone."""
        sides, scores, is_loose = self._parts(block)
        kept = block.prior_weights() * ~is_loose
        if not self.trusts_edges:
            return np.sign(kept), np.zeros(block.rows)
        return kept * np.where(sides != 0, np.abs(scores), 1.0), kept * scores

    def not_improved_by(self, direction: Floats, block: Block) -> tuple[Floats, Floats]:
        """Unit weight on each row but the loose ones that `direction` clearly improves."""
        is_improved = self.loose_sides(block) * block.times(direction) > 1e-4
        return np.sign(block.prior_weights()) * ~is_improved, np.zeros(block.rows)

    def sign_changes(self, increment: Floats, block: Block) -> int:
        sides, _, is_loose = self._parts(block)
        return int(np.count_nonzero((sides * block.times(increment) > 0.5) & ~is_loose))


def _anchor(source: Source, solution: Solution) -> tuple[_Anchors, Step | None, Bools]:
    """The anchors, their regression, and the cells that hold no anchor."""
    anchors = _Anchors(solution.rows, (solution.run.step.increment / _SMALLEST_WORKING_RESIDUAL,))
    for _ in range(_ANCHORING_ROUNDS):
        step, empty = regress_occupied(source, solution.estimated, anchors.working)
        if step is None:
            break
        if not source.total(partial(anchors.sign_changes, step.increment)):
            return anchors, step, empty
        anchors = anchors._replace(rejected_steps=(*anchors.rejected_steps, step.increment))
    anchors = _Anchors(solution.rows, trusts_edges=False)
    return anchors, *regress_occupied(source, solution.estimated, anchors.working)


def _moved_rows(directions: Floats, block: Block) -> Triangle:
    moved = block.times(directions)[block.prior_weights() > 0]
    return Triangle(moved[moved.any(axis=1)])


def _whitened(source: Source, directions: Floats, nobs: int) -> Floats:
    """The same span, scaled so that the programs' tolerances mean the same for any design."""
    upper = source.total(partial(_moved_rows, directions), directions.shape[1]).upper
    whitened: Floats = np.linalg.solve(upper.T, directions.T).T * np.sqrt(nobs)
    return whitened


@dataclass(frozen=True)
class _Constraints:
    anchors: _Anchors
    basis: Floats

    def _of(self, block: Block) -> tuple[Floats, Bools]:
        sides = self.anchors.loose_sides(block)
        is_loose = sides != 0
        return unit_rows(block.take(is_loose).times(self.basis) * sides[is_loose, None]), is_loose

    def __call__(self, block: Block) -> Floats:
        return self._of(block)[0]

    def imperfect(self, directions: tuple[Floats, ...], block: Block) -> tuple[Floats, Floats]:
        """Unit weight on each row that cannot be predicted perfectly."""
        weights = np.sign(block.prior_weights())
        parts = [self._of(part) for part in block.split(self.basis.shape[1])]
        is_loose = np.concatenate([loose for _, loose in parts])
        weights[is_loose] = np.concatenate([~strictly_met(rows, directions) for rows, _ in parts])
        return weights, np.zeros(block.rows)


def _sizes(imperfect: Working, block: Block) -> tuple[Gram, int]:
    weights = imperfect(block)[0]
    return block.gram(weights), int(weights.sum())


@dataclass(frozen=True, eq=False)
class _Search:
    """The directions that the anchors leave free."""

    source: Source
    anchors: _Anchors
    anchored: Factorization
    """Of the anchors' rows, without the `empty` columns."""
    fitted: Bools
    empty: Bools
    nobs: int

    def projected(self, heading: Floats) -> Floats:
        """The free direction that agrees with `heading` on the columns that the anchors alias."""
        direction: Floats = heading * self.empty
        if (null_space := self.anchored.null_space) is not None:
            direction += null_space @ heading[self.fitted & ~self.anchored.estimated & ~self.empty]
        return direction

    @cached_property
    def constraints(self) -> _Constraints:
        directions = with_empty(self.anchored, self.fitted, self.empty)
        return _Constraints(self.anchors, _whitened(self.source, directions, self.nobs))

    @property
    def cone(self) -> Cone:
        return Cone(self.source, self.constraints, self.constraints.basis.shape[1])

    def is_unbounded(self, column: int, sign: float) -> bool:
        return self.cone.can_raise(sign * self.constraints.basis[column])

    def divergence(
        self, imperfect: Working, left: Factorization, empty: Bools
    ) -> Divergence | None:
        """From the rows that cannot be predicted perfectly, their factorization and empty cells."""
        gram, remaining = self.source.total(partial(_sizes, imperfect))
        undetermined = self.fitted & ~left.estimated
        if remaining == self.nobs or not undetermined.any():
            return None
        # One direction serves all the empty cells. Its entries differ, so that none cancel.
        directions = (empty * (2 + np.cos(np.arange(len(empty)))))[:, None]
        if left.null_space is not None:
            directions = np.hstack([left.null_space, directions])
            layout = self.source.layout
            squares = gram.assemble(layout).squares(centred=True)
            if layout.centres is not None:
                squares += remaining * np.square(layout.centres)
            sizes = np.abs(left.null_space) * np.sqrt(squares)[:, None]
            undetermined |= (sizes > 1e-7 * sizes.max(axis=0)).any(axis=1)
        return Divergence(undetermined, self.nobs - remaining, directions, self)
