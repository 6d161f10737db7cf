"""Finds, exactly, the multinomial coefficients that have no finite estimate.

Estimates are finite when some positive probabilities make the score zero. A Newton step does so
to first order, so a step that takes no probability to zero settles nearly every fit. Otherwise
linear programmes look for directions in which no row's class loses ground to any rival.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.fitting.cone import Cone, strictly_met, unit_rows
from pyglm.fitting.loop import Step
from pyglm.fitting.softmax import (
    Softmax,
    information,
    newton_step,
    on_basis,
    probabilities,
    shares,
    with_baseline,
)
from pyglm.sources.block import Block

_NEGLIGIBLE_CHANCE = 1e-6
_NULL_EIGENVALUE = 1e-12
_MOST_VARIANCE = 1e12
"""On the orthonormal basis. Past it, rounding may hide a direction from the step."""


class ClassSeparation(NamedTuple):
    undetermined: Bools
    """With a row for each class but the first."""
    narrowed_rows: int
    """In which some class has a limiting probability of zero."""
    perfect_rows: int
    """In which all but one have."""


def find_class_separation(
    objective: Softmax, unknowns: Floats, step: Step, weight: float
) -> ClassSeparation | None:
    """`step` is Newton's from `unknowns`, and `weight` the sum of the prior weights."""
    coefficients = objective.coefficients(unknowns)
    fitted = partial(probabilities, coefficients)
    if not objective.size or _keeps_chances_positive(objective, fitted, step):
        return None
    lengths = np.linalg.norm(objective.basis, axis=1)
    rows, won = objective.source.total(partial(_clear_wins, coefficients), objective.classes)
    if won == rows:  # The estimate is itself a direction that separates completely.
        return ClassSeparation(np.tile(lengths > 0, (objective.classes - 1, 1)), rows, rows)
    directions = _open_directions(objective, partial(_without_negligible, fitted))
    if not directions.size:
        return None
    moves = np.stack([objective.coefficients(column) for column in directions.T], axis=2)
    demands = _Demands(moves * np.sqrt(weight))
    found = Cone(objective.source, demands, directions.shape[1]).strict_directions()
    if not found:
        return None
    possible = partial(demands.possible, found)
    free = _null_space(objective, possible, demands.width)
    reach = np.linalg.norm([objective.coefficients(column) for column in free.T], axis=0).T
    counts = objective.source.total(partial(_count_rows, possible), demands.width)
    return ClassSeparation(reach > 1e-7 * lengths, *counts)


def _clear_wins(coefficients: Floats, block: Block) -> tuple[int, int]:
    """How many rows count, and in how many the one class observed is far ahead of its rivals."""
    chances = probabilities(coefficients, block._replace(offset=None))
    is_won = ((shares(len(chances), block) == 1) & (chances > 0.9)).any(axis=0)
    counts = block.prior_weights() > 0
    return int(np.count_nonzero(counts)), int(np.count_nonzero(is_won & counts))


def _without_negligible(chances: Callable[[Block], Floats], block: Block) -> Floats:
    """Probabilities with a 0 for each rival that the fit seems to be ruling out."""
    kept = chances(block)
    is_observed = shares(len(kept), block) > 0
    kept = np.where(is_observed, np.maximum(kept, 1e-300), kept * (kept > _NEGLIGIBLE_CHANCE))
    normalized: Floats = kept / kept.sum(axis=0)
    return normalized


def _large_falls(
    chances: Callable[[Block], Floats], change: Floats, counts_zeros: bool, block: Block
) -> int:
    """How many probabilities the change in coefficients would more than halve, to first order."""
    before, moves = chances(block), with_baseline(block.times(change).T)
    falls = ~(moves - (before * moves).sum(axis=0) > -0.5) & (counts_zeros | (before > 0))
    return int(np.count_nonzero(falls & (block.prior_weights() > 0)))


def _keeps_chances_positive(
    objective: Softmax,
    chances: Callable[[Block], Floats],
    step: Step | None,
    counts_zeros: bool = True,
) -> bool:
    if step is None or not step.factorization.is_well_conditioned:
        return False
    most_variance = _MOST_VARIANCE * (1e-4 if objective.uses_codes else 1.0)
    if not step.factorization.inverse_diagonal().max() < most_variance:
        return False
    visit = partial(_large_falls, chances, objective.coefficients(step.increment), counts_zeros)
    return not objective.source.total(visit, objective.classes)


def _derivatives(
    basis: Floats, chances: Callable[[Block], Floats], block: Block
) -> tuple[Floats, Floats]:
    design, fitted = on_basis(basis, block), chances(block)
    residuals = (shares(len(fitted), block) - fitted)[1:] * block.prior_weights()
    return (residuals @ design.T).ravel(), information(design, fitted, block.weights)


def _evenly(chances: Callable[[Block], Floats], block: Block) -> Floats:
    possible = chances(block) > 0
    even: Floats = possible / possible.sum(axis=0)
    return even


def _null_space(objective: Softmax, chances: Callable[[Block], Floats], width: int = 0) -> Floats:
    """The directions that change no odds between the classes that `chances` leaves possible."""
    visit = partial(_derivatives, objective.basis, partial(_evenly, chances))
    values, vectors = np.linalg.eigh(objective.source.total(visit, objective.size + width)[1])
    return vectors[:, values < _NULL_EIGENVALUE]


def _open_directions(objective: Softmax, anchored: Callable[[Block], Floats]) -> Floats:
    """Those left to search: few, if the classes that `anchored` keeps are proved to overlap."""
    free = _null_space(objective, anchored)
    visit = partial(_derivatives, objective.basis, anchored)
    score, matrix = objective.source.total(visit, objective.size)
    step = newton_step(score, matrix + free @ free.T)
    is_proved = _keeps_chances_positive(objective._replace(uses_codes=False), anchored, step, False)
    return free if is_proved else np.eye(objective.size)


@dataclass(frozen=True)
class _Demands:
    """In each row, no rival may gain on the class observed; nor, among counts, fall behind."""

    moves: Floats
    """The change in coefficients by column, class and direction."""

    @property
    def width(self) -> int:
        return int((self.moves.shape[1] + 1) * self.moves.shape[2])

    def _leads(self, block: Block) -> tuple[Floats, Bools]:
        """By row and class: the observed class's gain on it, and whether it too was observed."""
        columns, others, size = self.moves.shape
        observed = shares(others + 1, block).T
        gains = np.zeros((block.rows, others + 1, size))
        gains[:, 1:] = block.times(self.moves.reshape(columns, -1)).reshape(-1, others, size)
        leads = gains[np.arange(block.rows), observed.argmax(axis=1), None] - gains
        leads[block.prior_weights() == 0] = 0.0
        return unit_rows(leads.reshape(-1, size)), observed.ravel() > 0

    def __call__(self, block: Block) -> Floats:
        leads, is_observed = self._leads(block)
        binds = leads.any(axis=1)
        return np.vstack([leads[binds], -leads[binds & is_observed]])

    def possible(self, directions: tuple[Floats, ...], block: Block) -> Floats:
        """By class and row: 1, or 0 where the directions take the probability to zero."""
        ruled_out = strictly_met(self._leads(block)[0], directions)
        return 1.0 - ruled_out.reshape(block.rows, self.moves.shape[1] + 1).T


def _count_rows(possible: Callable[[Block], Floats], block: Block) -> tuple[int, int]:
    classes = possible(block)
    left = classes.sum(axis=0)
    return int(np.count_nonzero(left < len(classes))), int(np.count_nonzero(left == 1))
