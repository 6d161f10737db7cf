"""Dunn and Smyth's randomized quantile residuals, which are normal if the model is right."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.errors import FitError
from pyglm.families.distributions import Distribution, LogMasses
from pyglm.models.glm.irls.solution import RowValues
from pyglm.models.glm.model import GLM
from pyglm.models.glm.simulation import dispersion_of, distribution_of, trials_of


def _masses(distribution: Distribution, rows: RowValues, scale: float, block: Block) -> Floats:
    """NaN for a row of weight 0."""
    masses, used = np.full((3, block.rows), np.nan), block.prior_weights() > 0
    about = block.y[used], rows.means(block)[used], trials_of(block)[used]
    masses[:, used] = distribution.log_masses(*about, scale)
    return masses.T


@quietly
def _randomized(masses: pd.DataFrame, entropy: int, partition_info: Any = None) -> Any:
    """From the nearer tail, so that neither end loses digits. Dask gives `partition_info`."""
    rng = np.random.default_rng([entropy, partition_info["number"] if partition_info else 0])
    (below, at, above), share = masses.to_numpy().T, rng.random(len(masses))
    lower, upper = (
        np.logaddexp(below, at + np.log(share)),
        np.logaddexp(above, at + np.log1p(-share)),
    )
    sizes = special.ndtri_exp(np.minimum(lower, upper))
    return pd.Series(np.where(lower < upper, sizes, -sizes), masses.index)


def quantile_residuals(model: GLM, rng: np.random.Generator) -> Any:
    distribution = distribution_of(model.family)
    if model.totals.fractional:
        raise FitError(
            "quantile residuals need whole counts, and this response has fractions. "
            'Use residuals("deviance").'
        )
    visit = partial(_masses, distribution, model.solution.rows, dispersion_of(model, model.family))
    masses, entropy = model.source.per_row(visit, LogMasses._fields), int(rng.integers(2**63))
    if model.source.is_local:
        return _randomized(masses, entropy)
    return masses.map_partitions(_randomized, entropy, meta=(None, float))
