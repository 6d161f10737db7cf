"""The probability of a set's cases, given how many it has.

Arrays are indexed by member and set. Padding has a linear predictor of minus infinity.
"""

import numpy as np

from pyglm.arrays import Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.products import weighted_squares
from pyglm.likelihood.basis import Basis
from pyglm.models.clogit.sets import Sets, Table


def _choices(eta: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Each set's log of the sum over all choices of its cases, and a chain that draws them.

    The chain has the probability that a member is a case when k + 1 cases remain to be found
    among it and those after it, indexed by member, k and set. Logarithms keep it from overflowing.
    """
    logs = np.full((counts.max() + 1, eta.shape[1]), -np.inf)
    logs[0], chain = 0.0, np.empty((len(eta), *logs[1:].shape))
    for member in reversed(range(len(eta))):
        taken = eta[member] + logs[:-1]
        logs[1:] = np.logaddexp(logs[1:], taken)
        chain[member] = np.where(taken > -np.inf, np.exp(taken - logs[1:]), 0.0)
    return logs[counts, np.arange(len(counts))], chain


def _one_case(eta: Floats) -> tuple[Floats, Floats]:
    """Of the controls, beside a case whose predictor is zero."""
    highest = eta.max(axis=0, initial=0.0)
    odds = np.exp(eta - highest)
    totals = odds.sum(axis=0) + np.exp(-highest)
    return highest + np.log(totals), odds / totals


def _several_cases(eta: Floats, counts: Ints, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Also, for each member, the mean of its being a case times the sum of x over earlier cases."""
    logs, chain = _choices(eta, counts)
    # For each number of cases remaining: its probability, and that times the mean sum so far.
    state = np.zeros((1 + len(x), *chain.shape[1:]))
    state[0, counts - 1, np.arange(len(counts))] = 1.0
    found = np.empty((len(state), *eta.shape))
    for member, is_case in enumerate(chain):
        moved = state * is_case
        found[:, member] = moved.sum(axis=1)
        state -= moved
        moved[1:] += moved[0] * x[:, member, None]
        state[:, :-1] += moved[:, 1:]
    return logs, found[0], found[1:]


def set_sums(basis: Basis, parameters: Floats, block: Block) -> tuple[float, Floats, Floats]:
    """Of a block of differences, whose design is overwritten."""
    assert block.extra is not None
    shape, (design, matrix) = block.extra.shape, basis.designs[0].applied(block)
    eta = block.predictor(parameters).reshape(shape)
    eta[block.extra] = -np.inf
    dense, matrix = design.dense, matrix[design.layout.dense_columns]
    x = dense.reshape(len(dense), *shape)
    if not block.y[0]:
        logs, probabilities = _one_case(eta)
        pairs = np.zeros(())
    else:
        counts = block.y.reshape(shape).sum(axis=0).astype(np.intp)
        logs, probabilities, earlier = _several_cases(eta, counts, x)
        pairs = dense @ earlier.reshape(dense.shape).T
    curvature: Floats
    if len(eta) == 1:  # A pair's mean is a multiple of its one row.
        score, curvature = dense.dot(probabilities[0]), np.zeros(())
        probabilities *= np.exp(-logs)
    else:
        means = np.einsum("jms,ms->js", x, probabilities)
        score, curvature = means.sum(axis=1), weighted_squares(means, None)
    dense *= np.sqrt(probabilities.ravel())
    curvature = curvature - weighted_squares(dense, None) - pairs - pairs.T
    return -float(logs.sum()), -score @ matrix, matrix.T @ curvature @ matrix


def _signed(eta: Floats, table: Table) -> Floats:
    return np.where(table.is_padding, -np.inf, (eta[table.rows] - eta[table.rows[0]]) * table.signs)


def case_probabilities(parameters: Floats, block: Block) -> Floats:
    """Of each row of a block of whole sets. It is 0 or 1 in a set with no case or no control."""
    eta, result = block.predictor(parameters), block.y.copy()
    for table in Sets.of(block).tables(1):
        no_columns, is_member = np.empty((0, *table.rows.shape)), ~table.is_padding
        chosen = _several_cases(_signed(eta, table), table.counts, no_columns)[1]
        result[table.rows[is_member]] = np.abs((table.signs < 0) - chosen)[is_member]
    return result


def draw_cases(parameters: Floats, rng: np.random.Generator, count: int, block: Block) -> Floats:
    """`count` new responses for each row, which keep the number of cases in each set."""
    eta, drawn = block.predictor(parameters), np.tile(block.y[:, None], count)
    for table in Sets.of(block).tables(1):
        counts, swapped = table.counts, table.signs[:, None] < 0
        remaining, sets = np.tile(counts[:, None], count), np.arange(len(counts))[:, None]
        chains = _choices(_signed(eta, table), counts)[1]
        for rows, is_member, chain in zip(table.rows, ~table.is_padding, chains, strict=True):
            taken = (rng.random(remaining.shape) < chain[remaining - 1, sets]) & (remaining > 0)
            drawn[rows[is_member]], remaining = (taken != swapped)[is_member], remaining - taken
    return drawn
