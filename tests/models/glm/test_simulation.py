"""Drawn responses have the model's moments, and a study fits them as glm() does."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyglm import (
    Gamma,
    PyglmError,
    PyglmWarning,
    binomial,
    datasets,
    gaussian,
    glm,
    inverse_gaussian,
    negative_binomial,
    poisson,
    quasipoisson,
    teaching,
)
from pyglm.models.glm.simulation import _gamma_dispersion
from pyglm.teaching import study as study_module

R = json.loads((Path(__file__).parents[2] / "recorded" / "teaching.json").read_text())
BIRTHWT = datasets.load("birthwt")
DESIGN = pd.DataFrame(
    {"x": [1, 2, 2, 3, 4, 4, 5, 6, 7, 8], "g": list("aabbccabca"), "n": [1, 2, 3, 0, 2] * 2}
)


@pytest.mark.parametrize(
    ("family", "intercept", "dispersion", "mean", "variance"),
    [
        (binomial, 0, 1, 0.5, 0.25),
        (poisson("identity"), 3, 1, 3, 3),
        (gaussian, 3, 4, 3, 4),
        (Gamma, 0.5, 0.25, 2, 1),
        (inverse_gaussian, 0.25, 0.1, 2, 0.8),
        (negative_binomial(2), np.log(4), 1, 4, 12),
    ],
)
def test_draws_have_the_familys_moments(family, intercept, dispersion, mean, variance):
    data = {"x": np.zeros(100_000)}
    options = {"coefficients": [intercept], "dispersion": dispersion, "seed": 1}
    y = teaching.simulate("y ~ 1", data, family, **options)["y"]
    assert (y.mean(), y.var()) == pytest.approx((mean, variance), rel=0.03)
    again = glm("y ~ 1", {"y": y}, family).simulate(seed=2)["sim_1"]
    assert (again.mean(), again.var()) == pytest.approx((y.mean(), y.var()), rel=0.03)


def test_simulate_copies_the_data_and_keeps_its_rows():
    data = pd.DataFrame({"x": [-99, None, 99], "y": [None, "a", "b"]}, index=list("uuv"))
    before = data.copy()
    drawn = teaching.simulate("y ~ x", data, coefficients={"x": 1, "(Intercept)": 0})
    pd.testing.assert_frame_equal(drawn, data.assign(y=[0, None, 1]))
    pd.testing.assert_frame_equal(data, before)


def test_counts_keep_their_trials():
    one = teaching.simulate("cbind(s, n - s) ~ x", DESIGN, coefficients=[99, 0])
    assert one["s"].equals(DESIGN["n"])
    pair = teaching.simulate("cbind(x, n) ~ 1", DESIGN, coefficients=[0], seed=1)
    assert (pair["x"] + pair["n"]).equals(DESIGN["x"] + DESIGN["n"])
    drawn = glm("cbind(x, n) ~ 1", DESIGN, binomial).simulate(2, seed=1)
    assert drawn["sim_2"].sum(axis=1).tolist() == (DESIGN["x"] + DESIGN["n"]).tolist()


def test_a_fit_draws_in_the_form_of_its_response():
    data = BIRTHWT.assign(low=BIRTHWT["low"].map({0: "no", 1: "yes"}), age=BIRTHWT["age"].shift())
    fit = glm("low ~ age", data, binomial, na_action="exclude")
    drawn = fit.simulate(3, seed=1)
    assert drawn["sim_3"].cat.categories.tolist() == ["no", "yes"]
    assert drawn.isna().all(axis=1).equals(data["age"].isna())
    assert drawn.equals(fit.simulate(3, seed=1))
    with pytest.warns(PyglmWarning, match="weights"):
        glm("ftv ~ age", BIRTHWT, poisson, weights="race").simulate()


def test_gamma_draws_use_rs_shape():
    fit = glm("Volume ~ log(Girth)", datasets.load("trees"), Gamma("log"))
    assert 1 / _gamma_dispersion(fit._model) == pytest.approx(R["gamma_shape"][0], rel=1e-7)


@pytest.mark.parametrize(
    ("formula", "family", "coefficients", "dispersion", "options"),
    [
        ("y ~ x", binomial, [-4, 1], 1, {}),
        ("y ~ x + g", binomial, [-1, 0.3, 0, 0], 1, {}),
        ("y ~ x", binomial("probit"), [-2, 0.5], 1, {"weights": "n"}),
        ("y ~ x", binomial("cauchit"), [-2, 0.5], 1, {}),
        ("y ~ x", binomial("log"), [-1.2, 0.05], 1, {"weights": "3 * x"}),
        ("cbind(s, n - s) ~ g", binomial("cloglog"), [0, 0, -1], 1, {"weights": "x"}),
        ("y ~ g", poisson, [-2, 0, 0], 1, {"offset": "log(x)"}),
        ("y ~ x", poisson("identity"), [1, 0.3], 1, {}),
        ("y ~ x", negative_binomial(1), [-2, 0.2], 1, {"subset": "x > 1"}),
        ("y ~ poly(x, 2)", gaussian, [1, 2, 3], 2, {"weights": "n"}),
        ("y ~ x", Gamma, [1, 0.2], 0.5, {}),
        ("y ~ x", inverse_gaussian, [1, 0.2], 0.1, {}),
    ],
)
def test_a_study_is_simulate_then_glm(formula, family, coefficients, dispersion, options):
    truth = {"coefficients": coefficients, "dispersion": dispersion, **options}
    with np.errstate(all="raise"):
        study = teaching.sampling_study(formula, DESIGN, family, replicates=30, seed=5, **truth)
    rng = np.random.default_rng(5)
    for replicate in range(30):
        drawn = teaching.simulate(formula, DESIGN, family, seed=rng, **truth)
        with warnings.catch_warnings(action="ignore", category=PyglmWarning):
            fit = glm(formula, drawn, family, **options)
        assert study.separated[replicate] == (fit.separation is not None)
        expected = fit.coefficients * (np.nan if fit.separation or not fit.converged else 1)
        np.testing.assert_allclose(study.estimates.loc[replicate], expected, rtol=1e-7, atol=1e-9)


def test_a_study_does_not_depend_on_its_batches(monkeypatch):
    def estimates():
        arguments = {"coefficients": [-2, 0.5], "replicates": 30, "seed": 1}
        return teaching.sampling_study("y ~ x", DESIGN, **arguments).estimates

    together = estimates()
    monkeypatch.setattr(study_module, "can_batch", lambda *sizes: False)
    monkeypatch.setattr(study_module, "batch_size", lambda *sizes: 7)
    pd.testing.assert_frame_equal(estimates(), together, rtol=1e-8)


def test_summary_leaves_out_the_separated():
    study = teaching.sampling_study("y ~ x", DESIGN, coefficients=[-4, 1], seed=1)
    finite, row = study.estimates["x"][~study.separated], study.summary().loc["x"]
    assert 0 < row["separated"] == 1000 - len(finite) == 1000 - row["used"]
    assert (row["mean"], row["sd"]) == pytest.approx((finite.mean(), finite.std()))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"family": quasipoisson}, "no distribution"),
        ("y ~ x", {"family": Gamma, "coefficients": [-1, 0]}, "no valid mean"),
        ("y ~ x", {"family": poisson, "coefficients": [99, 0]}, "too large"),
        ("y ~ x", {"coefficients": [1]}, "needs 2"),
        ("y ~ x", {"seed": -1}, "seed must"),
        ("y ~ x", {"replicates": 2.5}, "whole number"),
        ("y ~ x", {"weights": "x / 3"}, "whole numbers of trials"),
        ("log(y) ~ x", {}, "a column's name"),
        ("cbind(s, f) ~ x", {}, "n - successes"),
        ("~ x", {}, "needs a response"),
        ("y ~ 0 + x + I(2 * x)", {}, "no sample from this design"),
    ],
)
def test_bad_studies(formula, options, message):
    with pytest.raises(PyglmError, match=message):
        teaching.sampling_study(formula, DESIGN, **{"coefficients": [0, 0]} | options)
