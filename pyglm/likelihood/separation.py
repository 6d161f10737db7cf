"""Finds the parameters of a row likelihood that have no finite estimate.

At a finite maximum the next Newton step moves nothing, which settles nearly every fit. Otherwise
linear programmes look for directions that raise some row's margin and lower none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent, Source
from pyglm.interface.parameters import Inputs, Predictors
from pyglm.likelihood.basis import Basis
from pyglm.likelihood.rows import RowLikelihood
from pyglm.optimize.cone import Cone, strictly_met, unit_rows
from pyglm.optimize.loop import Step

_SETTLED_MOVE = 1e-3
"""Under separation, each step moves some input by at least 0.03, whatever the link."""
_MOST_VARIANCE = 1e7
"""Times that of one row's worth of information. Past it, rounding may hide a direction."""
_WIDE_MARGIN = 2.0
"""A row with a smaller margin would still gain much from a larger one, under any link."""
NULL_EIGENVALUE = 1e-12


class Divergence(NamedTuple):
    directions: Floats
    """Columns that span the changes in parameters which the data does not determine."""
    cone: Cone
    moves: Floats
    """Takes a direction of `cone` to a change in the parameters."""
    narrowed_rows: int
    """Those in which some outcome is ruled out."""
    perfect_rows: int
    """Those in which all but the one observed are ruled out."""


def is_settled(source: Source, basis: Basis, step: Step, mean_weight: float) -> bool:
    """Whether `step`, the one after the last, shows that the maximum is finite."""
    inverse = step.factorization
    variance = inverse.inverse_diagonal().max(initial=0) * mean_weight
    if not inverse.is_well_conditioned or not variance * source.rows < _MOST_VARIANCE:
        return False
    # A step's length is the root mean square of its moves, so this bounds that of any row.
    if step.increment.dot(step.increment) * source.rows < _SETTLED_MOVE**4:
        return True
    visit = partial(_largest_move, basis.predictors, basis.matrix @ step.increment)
    return source.total(visit).high < _SETTLED_MOVE


def _largest_move(predictors: Predictors, increment: Floats, block: Block) -> Extent:
    moves = predictors.changes(increment, block.weighted())
    return Extent(np.array([np.abs(move).max(initial=0) for move in moves]))


@dataclass(frozen=True)
class _Margins:
    """Functions of a block, whose results are indexed by margin and row."""

    likelihood: RowLikelihood
    basis: Basis

    def multipliers(self, block: Block) -> Floats:
        multipliers = self.likelihood.margins(block.y)
        assert multipliers is not None
        return multipliers if block.weights is None else multipliers * (block.weights > 0)

    def values(self, inputs: Inputs, block: Block) -> Floats:
        by_input = zip(self.multipliers(block).swapaxes(0, 1), inputs, strict=True)
        return np.asarray(sum(multiplier * value for multiplier, value in by_input))

    def narrow(self, parameters: Floats, block: Block) -> Bools:
        """The margins that a converged fit shows to be held in place by other rows."""
        return self.values(self.basis.predictors.inputs(parameters, block), block) < _WIDE_MARGIN

    def constraints(self, moves: Floats, block: Block) -> Floats:
        """A unit row for each margin of each row: its change along each column of `moves`."""
        along = partial(self.basis.predictors.along, directions=moves, block=block)
        return unit_rows(np.vstack([along(margin) for margin in self.multipliers(block)]))

    def finite(self, moves: Floats, found: tuple[Floats, ...], block: Block) -> Bools:
        """The margins that the directions `found` do not take to infinity."""
        return ~strictly_met(self.constraints(moves, block), found).reshape(-1, block.rows)

    def not_positive(self, parameters: Floats, block: Block) -> Bools:
        inputs = list(self.basis.predictors.changes(parameters, block))
        return self.values(inputs, block) < _SETTLED_MOVE

    def products(self, kept: Callable[[Block], Bools], block: Block) -> tuple[Floats, Bools]:
        """The cross-products of the margins that are kept, and which inputs any margin uses."""
        every = self.multipliers(block)
        own = every * kept(block)[:, None]
        pairs = combinations_with_replacement(range(own.shape[1]), 2)
        second = {(i, j): (own[:, i] * own[:, j]).sum(axis=0) for i, j in pairs}
        unweighted = block._replace(weights=None)
        return self.basis.sums((), second, unweighted)[1], np.asarray(every.any(axis=(0, 2)))

    def counts(self, kept: Callable[[Block], Bools], block: Block) -> Floats:
        """Rows with some infinite margin, rows with no finite one, and finite margins."""
        is_used, is_finite = self.multipliers(block).any(axis=1), kept(block)
        narrowed, left = (is_used & ~is_finite).any(axis=0), (is_used & is_finite).any(axis=0)
        return np.array([narrowed.sum(), (narrowed & ~left).sum(), left.sum()])


def _none(block: Block) -> Bools:
    return np.zeros((1, block.rows), bool)


def find_separation(
    source: Source, likelihood: RowLikelihood, basis: Basis, parameters: Floats, converged: bool
) -> Divergence | None:
    margins, predictors = _Margins(likelihood, basis), basis.predictors
    width = (len(predictors.spans) + predictors.extras + 1) ** 2

    def left_free(kept: Callable[[Block], Bools]) -> Floats:
        """The changes in parameters that move none of these margins."""
        products, is_used = source.total(partial(margins.products, kept), width)
        sizes = [span.stop - span.start for span in predictors.spans] + [1] * predictors.extras
        free = ~basis.matrix[~np.repeat(is_used, sizes)].any(axis=0)
        values, vectors = np.linalg.eigh(products[np.ix_(free, free)] / source.rows)
        return np.asarray(basis.matrix[:, free] @ vectors[:, values < NULL_EIGENVALUE])

    moves = left_free(partial(margins.narrow, parameters) if converged else _none)
    if not moves.size:
        return None
    cone = Cone(source, partial(margins.constraints, moves), moves.shape[1])
    # Under complete separation the estimate is itself the direction, and no search is needed.
    finite: Callable[[Block], Bools] = partial(margins.not_positive, parameters)
    if source.total(partial(margins.counts, finite), width)[2]:
        if not (found := cone.strict_directions()):
            return None
        finite = partial(margins.finite, moves, found)
    narrowed, perfect, _ = source.total(partial(margins.counts, finite), width + moves.shape[1])
    return Divergence(left_free(finite), cone, moves, int(narrowed), int(perfect))
