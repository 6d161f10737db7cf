"""How often a case outranks a control of its own set."""

import math
from functools import partial

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.products import weighted_squares
from pyglm.models.clogit.differences import Differences

_TIE = 1e-11
"""Linear predictors that are closer than this differ only by rounding."""


def _sums(values: Floats, block: Block) -> tuple[Floats, Floats]:
    """Sums and products of each row's concordant less its discordant pairs, and all its pairs."""
    assert block.extra is not None
    eta, y = (row.reshape(block.extra.shape) for row in (block.predictor(values), block.y > 0))
    is_other, others, chosen = ~(block.extra | y), np.zeros((2, *eta.shape)), []
    # Where each set has one chosen row, that was left out, and its predictor is zero.
    for own, is_chosen in zip(eta, y[y.any(axis=1)], strict=False) if y[0, 0] else [(0.0, True)]:
        gaps, is_pair = own - eta, is_other & is_chosen
        found = np.array([is_pair & (gaps > _TIE), is_pair], float)
        found[0] -= is_pair & (gaps < -_TIE)
        others += found
        chosen.append(found.sum(axis=1))
    terms = np.hstack([others.reshape(2, -1), *chosen])
    return terms.sum(axis=1), weighted_squares(terms, None)


def concordance(sets: Differences, values: Floats) -> tuple[float, float]:
    """With its standard error by the infinitesimal jackknife, as survival has it."""
    (lead, pairs), products = sets.total(partial(_sums, values))
    somers = lead / pairs
    influence = np.array([1.0, -somers]) / pairs
    return float(somers + 1) / 2, math.sqrt(max(influence @ products @ influence, 0.0))
