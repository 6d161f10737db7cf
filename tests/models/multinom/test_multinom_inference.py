"""multinom's robust errors, selection, effects and draws: against R, and against glm."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import binomial, compare, datasets, glm, multinom

R = json.loads((Path(__file__).parents[2] / "recorded/multinom_inference.json").read_bytes())
birthwt, housing = datasets.load("birthwt"), datasets.load("housing")
FIT = multinom("race ~ age + lwt + smoke", birthwt)
COVARIANCES = {
    "HC0": {"type": "HC0"},
    "HC1": {"type": "HC1"},
    "clustered": {"cluster": "age"},
    "two_way": {"cluster": ["age", "ftv"]},
}


@pytest.mark.parametrize("name", COVARIANCES)
@pytest.mark.parametrize(("which", "weights"), [("plain", None), ("weighted", "1 + ftv %% 3")])
def test_robust_covariances_are_those_of_sandwich(which, weights, name):
    found = FIT.update(weights=weights).vcov(**COVARIANCES[name])
    assert_allclose(found, R[which][name], rtol=1e-4, atol=1e-8)


def test_additions_and_selection_are_those_of_nnet():
    small = FIT.update(". ~ smoke")
    assert_allclose(small.add1("~ . + age + lwt + ht").table["AIC"], R["added"], rtol=1e-7)
    chosen = small.step("~ . + age + lwt + ht + ui + low")
    assert chosen.formula == "race ~ " + " + ".join(R["chosen"]["terms"])
    assert_allclose(chosen.aic, R["chosen"]["aic"], rtol=1e-7)


def test_errors_of_probabilities_are_those_of_marginaleffects():
    found = FIT.predict(birthwt.iloc[[0, 49, 149]], "probs", interval="confidence")
    expected = pd.DataFrame(R["predictions"])
    assert_allclose(found["fit"].unstack(), expected["estimate"], rtol=1e-5)
    assert_allclose(found["se_fit"].unstack(), expected["std.error"], rtol=1e-4)
    assert ((found["lower"] > 0) & (found["upper"] < 1)).all(axis=None)


def test_an_effect_is_that_of_marginaleffects():
    found, expected = FIT.effect("smoke"), pd.DataFrame(R["smoke"])
    change = found.loc["response"]
    assert_allclose(change["estimate"], expected["estimate"], rtol=1e-5)
    assert_allclose((change["upper"] - change["estimate"]) / 1.959964, expected["std.error"], 1e-4)
    assert_allclose(found.loc["ratio"], FIT.odds_ratios().filter(like="smoke", axis=0).iloc[:, :3])


def test_two_classes_answer_as_a_logistic_regression():
    own, logistic = (
        multinom("low ~ age + smoke", birthwt),
        glm("low ~ age + smoke", birthwt, binomial),
    )
    assert_allclose(own.vcov(cluster="ftv"), logistic.vcov(cluster="ftv"), rtol=1e-4)
    assert_allclose(own.confint(method="profile"), logistic.confint(), atol=1e-3)
    cells = compare(own, logistic).table.loc[["(Intercept)", "age", "smoke", "AIC"]]
    assert cells["Model 1"].tolist() == cells["Model 2"].tolist()


def test_augment_has_a_column_for_each_class():
    table = FIT.augment(type_predict="probs", se_fit=True)
    observed = pd.get_dummies(birthwt["race"], dtype=float)
    fitted, residuals = table.filter(like="_fitted_"), table.filter(like="_resid_")
    assert_allclose(fitted.to_numpy() + residuals.to_numpy(), observed, atol=1e-12)
    assert list(table.filter(like="_se_fit")) == ["_se_fit_1", "_se_fit_2", "_se_fit_3"]
    assert FIT.augment()["_fitted"].equals(FIT.predict())


def test_classes_are_drawn_with_their_probabilities():
    draws = FIT.simulate(400, seed=0)
    for label, probabilities in FIT.fitted_values.items():
        shares = (draws == label).mean(axis=1)
        assert np.abs(shares - probabilities).max() < 0.1
        assert abs(shares.mean() - probabilities.mean()) < 0.006


def test_counts_are_drawn_with_their_totals():
    data = {"a": [30, 5, 0, 9], "b": [10, 20, 0, 9], "c": [5, 40, 0, 9], "x": [0, 1, 2, None]}
    fit = multinom("cbind(a, b, c) ~ x", data, na_action="exclude")
    draws = fit.simulate(2000, seed=0)
    assert draws["sim_1"].sum(axis=1, skipna=False).fillna(-1).tolist() == [45, 65, 0, -1]
    assert_allclose(draws.T.groupby(level=1).mean().T[:2], pd.DataFrame(data).iloc[:2, :3], 0.04)


def test_parm_takes_columns_and_single_coefficients_together():
    assert FIT.confint(parm=["age", "3:lwt"]).index.tolist() == ["2:age", "3:age", "3:lwt"]
