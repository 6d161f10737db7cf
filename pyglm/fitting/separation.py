"""Finds, exactly, the coefficients that have no finite estimate.

Estimates are finite when X'u = 0 for some u that has, on every row at an edge of the response's
range, the sign of that row's residual. A small last step provides such a u, which settles nearly
every fit at no cost. Otherwise the rows that do provide one are set aside as anchors. Among the
directions that those leave free, the fit's own is tried first, and then linear programmes search.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.families import Family
from pyglm.fitting.cone import Cone, strictly_met, unit_rows
from pyglm.fitting.least_squares import Working, regress
from pyglm.fitting.solution import RowValues, Solution
from pyglm.fitting.totals import Totals
from pyglm.linalg import Factorization, Triangle
from pyglm.sources.block import Block, Gram
from pyglm.sources.source import Extent, Source

_SMALLEST_WORKING_RESIDUAL = 0.02
"""Of a row at an unreachable edge, under any link."""
_ANCHORING_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Divergence:
    undetermined: Bools
    perfect_rows: int
    search: "_Search" = field(repr=False)

    def diverges(self, column: int, sign: float) -> bool:
        """Whether this coefficient can go to infinity on this side at no cost in likelihood."""
        if not self.undetermined[column]:
            return False
        moves = self.search.demands.basis[column]
        gains = sign * moves / np.abs(moves).max()
        return bool(gains @ self.search.cone.best(gains)[0] > 1e-7)


def find_separation(source: Source, solution: Solution, totals: Totals) -> Divergence | None:
    if is_plainly_finite(source, solution, totals):
        return None
    return search_for_separation(source, solution, totals)


def search_for_separation(source: Source, solution: Solution, totals: Totals) -> Divergence | None:
    anchors, found = _anchor(source, solution)
    if found is None or found.null_space is None:
        return None
    search = _Search(source, anchors, found.null_space, totals.nobs)
    # The way that the fit was going nearly always is the answer, and is far cheaper to check.
    for heading in (solution.run.step.increment, solution.coefficients):
        direction = found.null_space @ heading[solution.estimated & ~found.estimated]
        imperfect = partial(anchors.not_improved_by, direction)
        step = regress(source, solution.estimated, imperfect)
        if step and step.factorization.rank == found.rank:
            return search.divergence(imperfect, solution.estimated, found)
    directions = search.cone.strict_directions()
    if not directions:
        return None
    imperfect = partial(search.demands.imperfect, directions)
    step = regress(source, solution.estimated, imperfect)
    return search.divergence(imperfect, solution.estimated, step.factorization) if step else None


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
    # No row moves by more of its residual than the decrement is of its Pearson statistic.
    mu = family.link.inverse(np.array([predictors.low, predictors.high]))
    pearson = min(
        (mean - edge) ** 2 / (variance or 1e-300)
        for mean, variance in zip(mu.tolist(), family.variance(mu).tolist(), strict=True)
        for edge, _ in family.unreachable_edges
    )
    if pearson > 1e-8 and 4 * run.step.decrement < pearson * totals.weights.low:
        return True
    if not solution.factorization.is_well_conditioned:
        return False
    moves = source.total(partial(_moves, run.step.increment))
    return max(-moves.low, moves.high) < _SMALLEST_WORKING_RESIDUAL / 2


def _sides(family: Family, block: Block) -> Floats:
    """The way that each row's linear predictor would like to go for ever, or 0."""
    sides = np.zeros(block.rows)
    for edge, sign in family.unreachable_edges:
        sides[block.y == edge] = sign
    return sides if block.weights is None else sides * (block.weights > 0)


class _Anchors(NamedTuple):
    """The rows whose linear predictor no costless direction can move."""

    rows: RowValues
    rejected_steps: tuple[Floats, ...] = ()
    trusts_edges: bool = True

    def _parts(self, block: Block) -> tuple[Floats, Floats, Bools]:
        family = self.rows.family
        eta = self.rows.predictors(block)
        scores = family.working(eta, family.link.inverse(eta), block.y, None)[1]
        sides = _sides(family, block)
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


def _anchor(source: Source, solution: Solution) -> tuple[_Anchors, Factorization | None]:
    """The anchors, and their regression: its null space is what they leave free."""
    anchors = _Anchors(solution.rows, (solution.run.step.increment / _SMALLEST_WORKING_RESIDUAL,))
    for _ in range(_ANCHORING_ROUNDS):
        step = regress(source, solution.estimated, anchors.working)
        if step is None:
            break
        if not source.total(partial(anchors.sign_changes, step.increment)):
            return anchors, step.factorization
        anchors = anchors._replace(rejected_steps=(*anchors.rejected_steps, step.increment))
    anchors = _Anchors(solution.rows, trusts_edges=False)
    step = regress(source, solution.estimated, anchors.working)
    return anchors, step.factorization if step else None


def _moved_rows(directions: Floats, block: Block) -> Triangle:
    moved = block.times(directions)[block.prior_weights() > 0]
    return Triangle(moved[moved.any(axis=1)])


def _whitened(source: Source, directions: Floats, nobs: int) -> Floats:
    """The same span, scaled so that the programmes' tolerances mean the same for any design."""
    upper = source.total(partial(_moved_rows, directions), directions.shape[1]).upper
    whitened: Floats = np.linalg.solve(upper.T, directions.T).T * np.sqrt(nobs)
    return whitened


@dataclass(frozen=True)
class _Demands:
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
    directions: Floats
    nobs: int

    @cached_property
    def demands(self) -> _Demands:
        return _Demands(self.anchors, _whitened(self.source, self.directions, self.nobs))

    @property
    def cone(self) -> Cone:
        return Cone(self.source, self.demands, self.directions.shape[1])

    def divergence(
        self, imperfect: Working, fitted: Bools, left: Factorization
    ) -> Divergence | None:
        """From the rows that cannot be predicted perfectly, and what they leave undetermined."""
        gram, remaining = self.source.total(partial(_sizes, imperfect))
        if remaining == self.nobs or left.null_space is None:
            return None
        layout = self.source.layout
        squares = gram.assemble(layout).squares(centred=True)
        if layout.centres is not None:
            squares += remaining * np.square(layout.centres)
        sizes = np.abs(left.null_space) * np.sqrt(squares)[:, None]
        undetermined = (sizes > 1e-7 * sizes.max(axis=0)).any(axis=1) | (fitted & ~left.estimated)
        return Divergence(undetermined, self.nobs - remaining, self)
