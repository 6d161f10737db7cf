"""How often a case outranks a control of its own set."""

import math
from functools import partial

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source

_TIE = 1e-11
"""Linear predictors that are closer than this differ only by rounding."""


def _sums(values: Floats, block: Block) -> Floats:
    """The products of 1, each row's concordant less its discordant pairs, and all its pairs."""
    assert block.extra is not None
    eta = block.times(values, centred=True) + (0.0 if block.offset is None else block.offset)
    order = np.lexsort((eta, block.extra))
    keys, y = block.extra[order], block.y[order].astype(np.intp)
    new_set = np.append(True, keys[1:] != keys[:-1])
    new_rank = new_set | np.append(True, np.diff(eta[order]) > _TIE)
    earlier = np.cumsum([np.append(0, y), np.append(0, 1 - y)], axis=1)

    def opposites(is_first: Bools) -> Floats:
        """How many rows of the other kind come before each row's run, and before its end."""
        edges, run = np.append(np.flatnonzero(is_first), len(y)), np.cumsum(is_first)
        return np.array([earlier[y, edges[run - 1]], earlier[y, edges[run]]], float)

    whole, tied = opposites(new_set), opposites(new_rank)
    lead = (tied.sum(axis=0) - whole.sum(axis=0)) * (2 * y - 1)
    terms = np.array([np.ones(len(y)), lead, whole[1] - whole[0]])
    return np.asarray(terms @ terms.T)


def concordance(source: Source, values: Floats) -> tuple[float, float]:
    """With its standard error by the infinitesimal jackknife, as survival has it."""
    sums = source.total(partial(_sums, values))
    somers = sums[0, 1] / sums[0, 2]
    influence = np.array([0.0, 1.0, -somers]) / sums[0, 2]
    return float(somers + 1) / 2, math.sqrt(max(influence @ sums @ influence, 0.0))
