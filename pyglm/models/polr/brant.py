"""Brant's test of proportional odds: does a logit at each cut point give the same slopes?"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit, logit

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.errors import FitError, listing, warn
from pyglm.families.tails import TAILS
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.inference.tables import AnovaTable
from pyglm.interface.parameters import Derivatives, Inputs
from pyglm.likelihood.basis import Basis, DesignBasis
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.rows import Average, RowLikelihood, RowTerms
from pyglm.models.polr.model import CumulativeModel


class _Splits(RowLikelihood):
    """A separate logit for being above each cut point."""

    description = "binomial, logit link"

    def __init__(self, cuts: Sequence[str]) -> None:
        self.parts = cuts

    def _above(self, y: Floats) -> Floats:
        return 1.0 * (y > np.arange(len(self.parts))[:, None])

    def mean(self, inputs: Inputs) -> Sequence[Floats]:
        return list(expit(inputs))

    def mean_gradient(self, inputs: Inputs) -> Sequence[Derivatives]:
        units = np.eye(len(inputs))[:, :, None]
        return list(units * expit(inputs) * expit(np.negative(inputs)))

    def start(self, average: Average) -> Sequence[float]:
        return [logit(share) for share in average(self._above)]

    def rows(self, y: Floats, inputs: Inputs) -> RowTerms:
        cost = TAILS["logit"].cost(self._above(y), np.array(inputs))
        hessian = {(k, k): -curvature for k, curvature in enumerate(cost.curvature)}
        return RowTerms(-cost.value.sum(axis=0), -cost.slope, hessian)

    def margins(self, y: Floats) -> Floats:
        return np.eye(len(self.parts))[:, :, None] * (2 * self._above(y) - 1)


def _score_covariance(basis: Basis, values: Floats, block: Block) -> Floats:
    """A row above one cut is above all the lower ones, which ties the logits together."""
    above = expit(basis.predictors.inputs(values, block))
    pairs = combinations_with_replacement(range(len(above)), 2)
    return basis.sums((), {(j, k): above[k] * (1 - above[j]) for j, k in pairs}, block)[1]


@quietly
def brant(model: CumulativeModel) -> AnovaTable:
    if model.outcome.method != "logistic":
        raise FitError("Brant's test is of proportional odds. Refit with method='logistic'.")
    cuts, width = len(model.outcome.extras), model.predictors.first_extra
    slopes = np.flatnonzero(model.parameters.estimated[:width])
    if not len(slopes):
        raise FitError("Brant's test compares slopes, and this model has none. Add a predictor.")
    splits = LikelihoodModel(model.sample, _Splits(model.outcome.extras), model.control)
    if splits.separation:
        warn(
            f"the logits at the cut points have no finite estimate for "
            f"{listing(splits.separation.coefficients)}, so some tests are missing. Merge classes "
            "or levels, or compare the fit with multinom() by AIC."
        )
    values, root = splits.parameters.values, splits.bread.root
    # The logits share no parameter, so each has its own block of the root.
    own = root.reshape(cuts, width, cuts, -1)
    designs = [DesignBasis(own[k, :, k], None, False) for k in range(cuts)]
    basis = Basis(splits.predictors, designs, np.empty((0, 0)))
    meat = model.source.total(partial(_score_covariance, basis, values), basis.size)
    covariance, units = Covariance(splits.bread, meat), np.eye(len(values)).reshape(cuts, width, -1)
    tested = [slopes, *slopes[:, None]]
    changes = [np.vstack(list(np.diff(units[:, columns], axis=0))) for columns in tested]
    statistics = np.array([covariance.wald(rows, rows @ values) for rows in changes])
    for k, rows in enumerate(changes):
        if Estimand.of(rows @ values, rows).depends_on(splits.divergent_directions).any():
            statistics[k] = np.nan
    df = np.array([len(rows) for rows in changes], float)
    return AnovaTable(
        "Brant test of proportional odds\n\nH0: each slope is the same at every cut point",
        ["Omnibus", *(model.parameters.names[j] for j in slopes)],
        {"Chisq": statistics, "Df": df, "Pr(>Chisq)": chi_squared_tail(statistics, df)},
    )
