"""Each model's derivatives against central differences of the values that they belong to."""

import numpy as np
import pytest
from contract_cases import CASES, DATA
from numpy.testing import assert_allclose

from pyglm.inference.prediction import Prediction

EVERY_CASE = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
WITH_SCORES = {name: case for name, case in CASES.items() if "vcov HC1" not in case.refuses}
OBSERVED = {name: case for name, case in CASES.items() if case.information == "observed"}


def differences(function, parameters, at=None, step=1e-5):
    """A row for each estimated parameter."""
    at = parameters.values if at is None else at
    moves = step * np.eye(len(at))[parameters.estimated]
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in moves])


def log_likelihood(model):
    """Up to a constant, and at unit dispersion."""
    none = np.zeros(len(model.parameters.values), bool)
    return lambda values: -model.profiled(none, values, values).deviance / 2


@pytest.mark.parametrize("case", WITH_SCORES.values(), ids=WITH_SCORES)
def test_the_score_is_the_gradient_of_the_likelihood(case):
    """The scores of all rows add up to zero, so this takes some of the groups."""
    model, is_taken = case.fitted._model, (DATA.g < 12).to_numpy()
    whole = case.same_likelihood(case.fitted) if case.same_likelihood else case.fitted
    part = whole.update(subset="g < 12")._model
    scores, parameters = model.scores(), model.parameters
    units = np.eye(len(parameters.values))[:, parameters.estimated]
    by_row = model.source.per_row(
        lambda block: model.predictors.along(scores(block), units, block), range(units.shape[1])
    )
    expected = differences(log_likelihood(part), parameters)
    assert np.abs(expected).max() > 0.1
    assert_allclose(by_row[is_taken].sum(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", OBSERVED.values(), ids=OBSERVED)
def test_the_bread_inverts_the_curvature_of_the_likelihood(case):
    model = case.fitted._model
    parameters, value = model.parameters, log_likelihood(model)
    hessian = differences(
        lambda at: differences(value, parameters, at, 1e-3), parameters, step=1e-3
    )
    root = model.bread.full_root()[parameters.estimated]
    assert_allclose(root.T @ -hessian @ root, np.eye(len(hessian)), atol=1e-4)


@EVERY_CASE
def test_a_prediction_has_the_gradient_that_it_claims(case):
    model = case.fitted._model
    parameters, outcome = model.parameters, model.outcome
    (block,), predictors = model.source.blocks, model.predictors
    inputs, shares = (
        predictors.inputs(parameters.values, block),
        np.full(block.rows, 1 / block.rows),
    )
    kinds = set(outcome.kinds) - {"class", "probs", "terms", "odds"}
    assert "link" in kinds and ("response" in kinds or "predict response" in case.refuses)
    for kind in kinds:

        def average(values, kind=kind):
            by_row = Prediction(outcome, predictors, values, kind).on(model.source)
            return np.atleast_1d(by_row.mean())

        claimed = np.array(
            [predictors.gradient(d, shares, block) for d in outcome.gradient(kind, inputs)]
        )
        expected = differences(average, parameters).T
        assert_allclose(claimed[:, parameters.estimated], expected, atol=1e-7, err_msg=kind)
