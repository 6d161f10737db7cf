"""The likelihood of a Tweedie fit, at the dispersion that maximizes it.

Apart from the deviance, a positive row adds a smooth function of one number, which the dispersion
only shifts. So one pass spreads the rows over a fine grid of that number, with the weights of cubic
interpolation, and the search for the dispersion then sums the series on the grid alone.
"""

import math
from functools import partial

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import DataError
from pyglm.families import Family
from pyglm.families.compound_poisson import CompoundPoisson
from pyglm.families.variances import Power

_SPACING = 0.01
"""Times the power less 1, which is the scale of the function. A row's error is about 1e-11."""


def compound_power(family: Family) -> float | None:
    """The power of a Tweedie family, if it is between 1 and 2."""
    variance = family.variance
    if family.name == "Tweedie" and isinstance(variance, Power) and 1 < variance.exponent < 2:
        return variance.exponent
    return None


def _merged(nodes: Floats, weights: Floats) -> Floats:
    """The distinct nodes, above their total weights."""
    distinct, places = np.unique(nodes, return_inverse=True)
    return np.array([distinct, np.bincount(places, weights, len(distinct))])


def _on_grid(power: float, spacing: float, block: Block) -> tuple[float, list[Floats]]:
    """The sum of log(y), and the grid of the log expected counts at unit dispersion."""
    positive = (block.y > 0) & (block.prior_weights() > 0)
    y, weights = block.y[positive], block.prior_weights()[positive]
    cells, t = np.divmod(
        np.log(CompoundPoisson(power).expected_count(y, weights, 1.0)) / spacing, 1
    )
    cells, places = np.unique(cells, return_inverse=True)
    inner, outer = t * (t - 1) / 6, (t + 1) * (t - 2) / 2
    shares = (-inner * (t - 2), outer * (t - 1), -outer * t, inner * (t + 1))
    totals = np.array([np.bincount(places, share, len(cells)) for share in shares], float).ravel()
    return float(np.log(y).sum()), [_merged(np.add.outer([-1, 0, 1, 2], cells).ravel(), totals)]


def maximum_over_dispersion(source: Source, power: float, deviance: float) -> tuple[float, float]:
    """The log likelihood and the dispersion, for a fit with this deviance."""
    from scipy.optimize import minimize_scalar

    distribution, spacing = CompoundPoisson(power), _SPACING * (power - 1)
    log_y, parts = source.total(partial(_on_grid, power, spacing))
    nodes, weights = _merged(*np.hstack(parts))
    if not len(nodes):
        raise DataError("the response is 0 in every row, so it has no Tweedie distribution.")

    def negative_log_lik(log_dispersion: float) -> float:
        saturated = weights @ distribution.saturated(nodes * spacing - log_dispersion)
        return float(deviance / 2 * np.exp(-log_dispersion) + log_y - saturated)

    # Near a power of 1 there may be several peaks, so look around the saddlepoint estimate first.
    trials = math.log(deviance / weights.sum()) + np.linspace(-2.0, 0.5, 11)
    best = min(trials, key=negative_log_lik)
    found = minimize_scalar(negative_log_lik, (best, best + 0.02), options={"xtol": 1e-7})
    return -float(found.fun), math.exp(found.x)
