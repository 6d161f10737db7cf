"""Log probabilities of Poisson and negative binomial counts, with two derivatives.

Each is the saturated log probability less half a deviance, which keeps its digits at huge counts
and as theta grows without limit.
"""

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


def negative_binomial_terms(y: Floats, mu: Floats, theta: float) -> LogTerms:
    """The derivatives are by log(mu) and log(theta). `y` holds whole numbers."""
    top = y.max(initial=0)
    counts = np.arange(top + 1) if top < y.size else y
    table = negative_binomial_loss(theta, counts)
    table[0] -= saturated_poisson(counts)
    loss, slope, curvature = table if counts is y else table.take(y.astype(np.intp), axis=1)
    shifted, inverse = y + theta, 1 / (mu + theta)
    excess = (y - mu) * inverse
    log_ratio = np.log1p(excess)
    if lowest(excess) < -0.999:  # There 1 + excess has lost digits.
        log_ratio = np.where(excess < -0.5, np.log(shifted * inverse), log_ratio)
    relative = np.maximum(theta * (y - mu) / np.maximum(mu * shifted, 1e-290), -1 + 1e-16)
    log_probability = theta * log_ratio - y * np.log1p(relative) - loss
    by_mean, by_theta = theta * excess, theta * (log_ratio - excess - slope)
    share = mu * inverse
    hessian = {
        (0, 0): -theta * share * shifted * inverse,
        (0, 1): by_mean * share,
        (1, 1): by_theta + by_mean * by_mean / shifted - theta * theta * curvature,
    }
    return log_probability, [by_mean, by_theta], hessian
