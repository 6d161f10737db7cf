"""Log probabilities of Poisson and negative binomial counts, with two derivatives.

Each is the saturated log probability less half a deviance, which keeps its digits at huge counts
and as theta grows without limit.
"""

from functools import lru_cache

import numpy as np

from pyglm.arrays import Floats, lowest
from pyglm.families.stirling import poisson_half_deviance, saturated_poisson, stirling_remainder

LogTerms = tuple[Floats, list[Floats], dict[tuple[int, int], Floats]]
"""A log probability, its gradient and the upper triangle of its Hessian, for each row."""


def negative_binomial_loss(theta: float, y: Floats) -> Floats:
    """The saturated log probability of the Poisson less that at theta, and two derivatives."""
    shifted = y + theta
    remainders = np.array([stirling_remainder(np.append(shifted, theta), k) for k in range(3)])
    losses: Floats = remainders[:, -1:] - remainders[:, :-1]
    share = 0.5 * y / (theta * shifted)
    losses += [0.5 * np.log1p(y / theta), -share, share * (1 / theta + 1 / shifted)]
    return losses


def poisson_terms(y: Floats, mu: Floats) -> LogTerms:
    """The derivatives are by log(mu)."""
    return saturated_poisson(y) - poisson_half_deviance(y, mu), [y - mu], {(0, 0): -mu}


def _by_count(theta: float, counts: Floats) -> Floats:
    """Minus the saturated log probability, and its derivatives by theta."""
    table = negative_binomial_loss(theta, counts)
    table[0] -= saturated_poisson(counts)
    return table


@lru_cache(maxsize=4)
def _small_counts(theta: float, bits: int) -> Floats:
    """The blocks of one pass share a theta, and nearly a largest count."""
    return _by_count(theta, np.arange(2.0**bits))


def negative_binomial_terms(y: Floats, mu: Floats, theta: float) -> LogTerms:
    """The derivatives are by log(mu) and log(theta). `y` holds whole numbers."""
    top = int(y.max(initial=0))
    table = _small_counts(theta, top.bit_length()) if top < y.size else _by_count(theta, y)
    places = y.astype(np.intp) if top < y.size else np.arange(y.size)
    shifted, inverse = y + theta, 1 / (mu + theta)
    excess = (y - mu) * inverse
    log_ratio = np.log1p(excess)
    if lowest(excess) < -0.999:  # There 1 + excess has lost digits.
        log_ratio = np.where(excess < -0.5, np.log(shifted * inverse), log_ratio)
    log_probability = theta * log_ratio - table[0].take(places)
    log_probability -= y * np.log1p(
        np.maximum(theta * (y - mu) / np.maximum(mu * shifted, 1e-290), -1 + 1e-16)
    )
    by_mean, by_theta = theta * excess, theta * (log_ratio - excess - table[1].take(places))
    del excess, log_ratio  # Such vectors are most of the work space of a fit.
    hessian = {
        (1, 1): by_theta + by_mean * by_mean / shifted - (theta * theta * table[2]).take(places),
        (0, 0): -theta * (mu * inverse) * shifted * inverse,
        (0, 1): by_mean * (mu * inverse),
    }
    return log_probability, [by_mean, by_theta], hessian
