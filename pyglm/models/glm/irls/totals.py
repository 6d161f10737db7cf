"""Facts about the response and the weights that do not depend on the coefficients."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Extent, Source, total_of_responses
from pyglm.errors import DataError
from pyglm.families import Family


class Totals(NamedTuple):
    nobs: int
    """Rows of positive weight."""
    weight: float
    response: float
    """The weighted sum."""
    weights: Extent
    """Of those that are positive."""
    non_binary: int
    fractional: int
    """Rows whose count, of events or of successes, is not a whole number."""

    @property
    def mean(self) -> float:
        return self.response / self.weight


_UNIT = Extent(np.ones(1))


def _not_whole(counts: Floats, tolerance: float) -> int:
    return int(np.count_nonzero(np.abs(counts - np.rint(counts)) > tolerance))


def _of_block(family: Family, block: Block) -> Totals:
    y, weights = block.y, block.weights
    non_binary, fractional = 1, 0
    if family.variance.means[1] == 1:
        non_binary = int(np.count_nonzero(y * y != y))
    if family.name == "binomial" and (non_binary or weights is not None):
        fractional = _not_whole(
            y * (block.prior_weights() if block.trials is None else block.trials), 1e-3
        )
    elif family.name == "poisson":
        fractional = _not_whole(y, 1e-7)
    if weights is None:
        return Totals(len(y), float(len(y)), float(np.add.reduce(y)), _UNIT, non_binary, fractional)
    positive = weights[weights > 0]
    sums = float(positive.sum()), float(weights @ y)
    return Totals(len(positive), *sums, Extent(positive), non_binary, fractional)


def totals_of(source: Source, family: Family) -> Totals:
    totals = total_of_responses(source, partial(_of_block, family))
    if not totals.nobs:
        raise DataError("no rows are left to fit: every weight or number of trials is 0.")
    return totals
