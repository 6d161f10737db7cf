"""Responses drawn from a model."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import digamma

from pyglm.arrays import Floats
from pyglm.design import limits
from pyglm.errors import DataError, FitError, PyglmError, warn
from pyglm.families import Family
from pyglm.families.distributions import Distribution
from pyglm.fitting.model import Model
from pyglm.models.base import Estimates
from pyglm.sources.block import Block
from pyglm.sources.source import quietly
from pyglm.sources.whole_rows import collected, require_local


def random_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise PyglmError(
            f"seed must be a whole number of 0 or more, or a NumPy Generator, not {seed!r}."
        ) from None


def count_of(what: str, value: object, numbers_each: int = 0) -> int:
    """A whole number of things, which must fit in memory at `numbers_each`."""
    if not isinstance(value, numbers.Real) or not float(value) >= 1 or value % 1 != 0:
        raise PyglmError(f"{what} must be a whole number of 1 or more, not {value!r}.")
    if problem := limits.shortfall(float(value) * numbers_each):
        raise PyglmError(f"{what}={value:,} {problem}. Ask for fewer.")
    return int(float(value))


def distribution_of(family: Family) -> Distribution:
    if family.distribution is None:
        raise FitError(
            f"the {family.name} family gives a mean and a variance but no distribution to draw "
            "from. Use binomial, poisson, negative_binomial, gaussian, Gamma or inverse_gaussian."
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
    law = distribution_of(family)
    is_void = (weights == 0) & law.has_scale
    every = np.broadcast_to(means, (count, len(means)))
    try:
        drawn = law.draw(rng, every, np.where(is_void, 1.0, weights), dispersion)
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
    mean = model.deviance / model.totals.nobs
    if mean < 1e-8 * weights.max():
        return mean
    return float(brentq(excess, mean / 4, 2 * mean, xtol=1e-12 * mean))


def _dispersion(model: Model) -> float:
    if not distribution_of(model.family).has_scale:
        return 1.0
    if not model.dispersion > 0 or not model.deviance > 0:
        raise FitError("the fit is perfect, so it has no dispersion to draw with. Use fewer terms.")
    return _gamma_dispersion(model) if model.family.name == "Gamma" else model.dispersion


class Simulation(Estimates):
    @quietly
    def simulate(self, nsim: int = 1, seed: Any = None) -> pd.DataFrame:
        """New responses from the fitted model, in columns `sim_1`, `sim_2` and so on, as in R.

        A two-level factor is drawn as its levels, and `cbind` counts as a pair of columns. `seed`
        is a number or a NumPy Generator, so the draws are not those of R's `set.seed`.

        >>> fit.simulate(2, seed=1).columns.tolist()
        ['sim_1', 'sim_2']
        """
        model, source = self._model, self._model.source
        require_local(source, "simulate()")
        count, dispersion = count_of("nsim", nsim, 3 * source.rows), _dispersion(model)
        uses_weights = model.family.is_binomial or distribution_of(model.family).has_scale
        if model.sample.request.weights is not None and not uses_weights:
            warn(f"{model.family.name} responses are drawn without regard to the weights.")
        means, trials = self.fitted_values, source.per_row(trials_of).to_numpy()
        used = means.notna().to_numpy()
        drawn = np.full((len(means), count), np.nan)
        drawn[used] = draw_responses(
            model.family,
            random_generator(seed),
            means.to_numpy()[used],
            trials[used],
            dispersion,
            count,
        ).T
        return self._like_the_response(drawn, trials, means.index)

    def _like_the_response(self, drawn: Floats, trials: Floats, index: pd.Index) -> pd.DataFrame:
        names = [f"sim_{k + 1}" for k in range(drawn.shape[1])]
        reader = self._model.sample.recipe.response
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
