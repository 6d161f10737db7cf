"""How well a model predicts, in a few numbers."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.checks.classification import area_under_curve, outcomes_of, tied_runs
from pyglm.checks.likelihood_ratio import null_model
from pyglm.checks.observed import Observed, is_binary
from pyglm.inference.prediction import Prediction
from pyglm.inference.tests import Tests
from pyglm.rformat import Series


class Ranked(NamedTuple):
    """Totals for each distinct predicted rate, in rising order."""

    exposure: Floats
    observed: Floats
    expected: Floats


def ranked(rows: Observed) -> Ranked:
    """The rate is the mean for a unit of exposure, so a long exposure is not a high risk."""
    mean, weights = rows.means[-1], rows.weights
    order, starts = tied_runs(np.arcsinh(mean / rows.exposure))
    columns = rows.exposure, rows.responses[-1], mean
    return Ranked(*(np.add.reduceat((weights * column)[order], starts) for column in columns))


def lorenz_gini(totals: Ranked) -> float:
    """Twice the area between the diagonal and the Lorenz curve, in the order of the predictions."""
    reached = np.cumsum(totals.observed)
    area = totals.exposure @ (reached - totals.observed / 2)
    return float(1 - 2 * area / (totals.exposure.sum() * reached[-1]))


@quietly
def score(rows: Observed) -> Series:
    found, outcome = {"mean_deviance": rows.average(rows.deviances())}, rows.outcome
    if is_binary(outcome) or outcome.classes:
        shown = slice(-1 if is_binary(outcome) else 0, None)
        y, p = rows.responses[shown], rows.means[shown]
        found["brier"] = rows.average((y * np.square(1 - p) + (1 - y) * np.square(p)).sum(axis=0))
    if is_binary(outcome):
        found["auc"] = area_under_curve(outcomes_of(rows))[0]
        found["gini"] = 2 * found["auc"] - 1
    elif not outcome.classes and outcome.response_range[0] >= 0:
        found["gini"] = lorenz_gini(ranked(rows))
    return Series(found)


@quietly
def pseudo_r2(tests: Tests) -> Series:
    tests.require_likelihood()
    model = tests.model
    log_lik, size = model.log_lik, model.source.total(lambda block: block.prior_weights().sum())
    smallest = null_model(model)
    gain, particular = log_lik - smallest.log_lik, {}
    if is_binary(model.outcome):
        # Each trial counts as a row, so that grouping the rows changes nothing.
        gain = (smallest.deviance - model.deviance) / 2  # R's likelihood rounds the weights.
        probability = Prediction.of(model, "response")

        def sums(block: Block) -> Floats:
            block = block.weighted()
            p = probability(block).reshape(block.rows, -1)[:, -1]
            y = block.y.reshape(block.rows, -1)[:, -1]
            shares = block.prior_weights() * [y, 1 - y]
            return np.array(
                [shares.sum(axis=1), shares @ p, special.xlogy(shares, [p, 1 - p]).sum(1)]
            )

        totals, predicted, log_liks = model.source.total(sums)
        log_lik, particular = log_liks.sum(), {"tjur": -np.diff(predicted / totals)[0]}
    if not model.outcome.is_discrete:  # A density has units, so only the gain means anything.
        cox_snell = -np.expm1(-2 * gain / model.nobs)
        return Series({"mcfadden": np.nan, "cox_snell": cox_snell, "nagelkerke": np.nan})
    null, cox_snell = np.float64(log_lik - gain), -np.expm1(-2 * gain / size)
    nagelkerke = cox_snell / -np.expm1(2 * null / size)
    return Series(
        {"mcfadden": gain / -null, "cox_snell": cox_snell, "nagelkerke": nagelkerke} | particular
    )
