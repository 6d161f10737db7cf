"""Where else to start a zero-inflated fit, whose peaks explain the zeros in different ways."""

from functools import partial

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.likelihood.designs import Design
from pyglm.likelihood.newton import Newton
from pyglm.models.zeros.two_part import ZERO, TwoPart

_MOST_COLUMNS, _MOST_TILTS = 20, 12
_SIGNIFICANT = 3.0


def _unexplained(
    likelihood: TwoPart, objective: Newton, values: Floats, columns: Floats, block: Block
) -> Floats:
    """Zeros observed less those expected, and the variance of that, at each end of each column."""
    block, predictors = block.weighted(), objective.basis.predictors
    inputs, weights = predictors.inputs(values, block), block.prior_weights()
    log_zero = likelihood.count_terms(np.zeros(block.rows), inputs)[0]
    positive = -np.expm1(log_zero) * likelihood.scale(inputs)[0]
    by_row = [weights * (positive - (block.y > 0)), weights**2 * positive * (1 - positive)]
    places = predictors.designs(block)[ZERO].times(columns)
    return np.hstack([np.array(by_row) @ end for end in (places > 1, places < -1)])


def zero_part_moves(
    likelihood: TwoPart, objective: Newton, values: Floats, design: Design, is_sharp: bool
) -> list[Floats]:
    """Changes to the zero part of the first start, which led to the peak at `values`.

    A tilt puts the inflation at one end of a column. A sharp peak gets only the tilts toward zeros
    that it leaves unexplained; a blunt one also gets the others, more inflation and less. Steeper
    tilts would find only that a few outlying zeros can be split off, as in most small samples.
    """
    columns = design.basis.columns[:, 1 : 1 + _MOST_COLUMNS]
    tilts, moves = np.hstack([columns, -columns]), []
    if tilts.size:
        visit = partial(_unexplained, likelihood, objective, values, columns)
        excess, variance = objective.source.total(visit, tilts.shape[1])
        scores = excess / np.sqrt(variance)
        worst = np.argsort(-scores)[:_MOST_TILTS]
        moves = [2 * tilts[:, k] for k in worst if scores[k] > _SIGNIFICANT or not is_sharp]
    return moves if is_sharp else [1.5 * design.constant, -2 * design.constant, *moves]
