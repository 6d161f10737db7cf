"""Responses drawn from a model."""

import numpy as np
import pandas as pd
from scipy.special import digamma

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.whole_rows import collected
from pyglm.errors import DataError, FitError, PyglmError, warn
from pyglm.families import Family
from pyglm.families.compound_poisson import CompoundPoisson
from pyglm.families.distributions import Distribution
from pyglm.inference.prediction import Prediction
from pyglm.interface.model import Model
from pyglm.models.glm.tweedie_likelihood import compound_power, maximum_over_dispersion


def distribution_of(family: Family) -> Distribution:
    """A Tweedie family holds none, because as in R its fits have no likelihood and no AIC."""
    if power := compound_power(family):
        return CompoundPoisson(power)
    if family.distribution is None:
        raise FitError(
            f"the {family.name} family gives a mean and a variance but no distribution. "
            "Use binomial, poisson, negative_binomial, gaussian, Gamma, inverse_gaussian, "
            "or tweedie with a power between 1 and 2."
        )
    return family.distribution


def trials_of(block: Block) -> Floats:
    return block.prior_weights() if block.trials is None else block.trials


def draw_responses(
    family: Family,
    rng: np.random.Generator,
    means: Floats,
    weights: Floats,
    dispersion: float,
    count: int,
) -> Floats:
    """A row for each of `count` samples. A weight of 0 gives an infinite variance, and NaN."""
    distribution = distribution_of(family)
    is_void = (weights == 0) & distribution.has_scale
    every = np.broadcast_to(means, (count, len(means)))
    try:
        drawn = distribution.draw(rng, every, np.where(is_void, 1.0, weights), dispersion)
    except PyglmError:
        raise
    except ValueError:
        raise DataError(
            f"the means reach {means.max():.3g}, which is too large to draw from. "
            "Check the coefficients."
        ) from None
    drawn[:, is_void] = np.nan
    return drawn


def _gamma_dispersion(model: Model) -> float:
    """R draws with the maximum-likelihood shape, not with Pearson's."""
    from scipy.optimize import brentq

    weights, counts = np.unique(collected(model.source, Block.prior_weights), return_counts=True)
    weights, counts = weights[weights > 0], counts[weights > 0]

    def excess(dispersion: float) -> float:
        shapes = weights / dispersion
        return float((counts * weights) @ (np.log(shapes) - digamma(shapes))) - model.deviance / 2

    # log(a) - digamma(a) lies between 1 / 2a and 1 / a, which brackets the root.
    mean = model.deviance / model.nobs
    if mean < 1e-8 * weights.max():
        return mean
    return float(brentq(excess, mean / 4, 2 * mean, xtol=1e-12 * mean))


def dispersion_of(model: Model, family: Family) -> float:
    if not distribution_of(family).has_scale:
        return 1.0
    if not model.dispersion > 0 or not model.deviance > 0:
        raise FitError("the fit is perfect, so it has no dispersion. Use fewer terms.")
    return model.dispersion


def simulated(model: Model, family: Family, rng: np.random.Generator, count: int) -> pd.DataFrame:
    source, dispersion = model.source, dispersion_of(model, family)
    if family.name == "Gamma":
        dispersion = _gamma_dispersion(model)
    elif isinstance(tweedie := distribution_of(family), CompoundPoisson):
        # With Pearson's dispersion the share of zeros can be far from that of the data.
        dispersion = maximum_over_dispersion(source, tweedie.power, model.deviance)[1]
    uses_weights = family.is_binomial or distribution_of(family).has_scale
    if model.sample.request.weights is not None and not uses_weights:
        warn(f"{family.name} responses are drawn without regard to the weights.")
    means, trials = (
        Prediction.of(model, "response").on(source),
        source.per_row(trials_of).to_numpy(),
    )
    used = means.notna().to_numpy()
    drawn = np.full((len(means), count), np.nan)
    drawn[used] = draw_responses(
        family, rng, means.to_numpy()[used], trials[used], dispersion, count
    ).T
    return _like_the_response(model, drawn, trials, means.index)


def _like_the_response(
    model: Model, drawn: Floats, trials: Floats, index: pd.Index
) -> pd.DataFrame:
    names = [f"sim_{k + 1}" for k in range(drawn.shape[1])]
    reader = model.sample.recipe.response
    assert reader is not None
    if len(reader.variable.suffixes) == 2:
        successes = np.rint(drawn * trials[:, None])
        counts = np.stack([successes, trials[:, None] - successes], axis=2)
        columns = pd.MultiIndex.from_product([names, ["successes", "failures"]])
        return pd.DataFrame(counts.reshape(len(index), -1), index, columns)
    levels = reader.variable.levels or ()
    if len(levels) != 2 or np.nanmax(trials) > 1:
        return pd.DataFrame(drawn, index, names)
    codes, labels = np.nan_to_num(drawn, nan=-1).astype(int).T, pd.Index(levels)
    factors = [pd.Categorical.from_codes(column, labels) for column in codes]
    return pd.DataFrame(dict(zip(names, factors, strict=True)), index)
