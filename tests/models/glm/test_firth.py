"""Firth's method against R's logistf, and by invariants where logistf has no answer."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from pyglm import ConvergenceWarning, FitError, binomial, datasets, glm

R = json.loads((Path(__file__).parents[2] / "recorded/hard_fits.json").read_text())["firth"]
BIRTHWT = datasets.load("birthwt")
STEPS = {"x": np.arange(1, 11), "y": np.repeat([0, 1], 5)}


def firth(formula, data=BIRTHWT, family=binomial, **options):
    return glm(formula, data, family, method="firth", **options)


FITS = {
    "plain": lambda: firth("low ~ age + lwt + smoke"),
    "partial": lambda: firth("low ~ age + factor(ptl)"),
    "complete": lambda: firth("y ~ x", STEPS),
    "weights": lambda: firth("low ~ age + ht", weights="race"),
    "offset": lambda: firth("low ~ age + ht + offset(lwt / 100)"),
}


def table(fit):
    """Estimates, standard errors, p-values and both ends of each interval."""
    return np.c_[fit.summary().coefficients.iloc[:, [0, 1, 3]], fit.confint().dropna()]


@pytest.mark.parametrize("name", FITS)
def test_matches_logistf(name):
    fit = FITS[name]()
    expected = [R[name][key] for key in ("coefficients", "errors", "p_values", "lower", "upper")]
    np.testing.assert_allclose(table(fit), np.transpose(expected), rtol=1e-5)
    assert fit.converged
    assert fit.separation is None


def test_an_aliased_column_changes_nothing():
    fit = firth("low ~ age + I(2 * age) + factor(ptl)")
    assert np.isnan(fit.coefficients["I(2 * age)"])
    np.testing.assert_allclose(table(fit), table(FITS["partial"]()), rtol=1e-5)


def test_counts_equal_their_rows():
    counts = BIRTHWT.groupby("ptl")["low"].agg(["sum", "size"]).reset_index()
    grouped = firth("cbind(sum, size - sum) ~ factor(ptl)", counts)
    np.testing.assert_allclose(table(grouped), table(firth("low ~ factor(ptl)")), rtol=1e-5)


def test_rows_of_zero_weight_change_nothing():
    weighted = firth("low ~ age + ht", weights="as.numeric(age > 18)")
    np.testing.assert_allclose(table(weighted), table(firth("low ~ age + ht", subset="age > 18")))


def test_poisson_adds_a_half_to_each_cell():
    data = pd.DataFrame({"g": list("aabbbc"), "y": [0, 0, 3, 1, 4, 2]})
    cells = data.groupby("g")["y"]
    fit = firth("y ~ 0 + g", data, "poisson")
    np.testing.assert_allclose(np.exp(fit.coefficients), (cells.sum() + 0.5) / cells.size(), 1e-6)


@pytest.mark.parametrize("far", [None, 12.0, 60.0])
def test_the_modified_score_is_zero(far):
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(20_000), rng.normal(size=(20_000, 2))]
    y = rng.binomial(1, special.expit(3 * x[:, 1]))
    if far:
        x[0, 1], y[0] = far, 0
    fit = firth("y ~ a + b", {"a": x[:, 1], "b": x[:, 2], "y": y})
    mu = special.expit(x @ fit.coefficients.to_numpy())
    leverages = np.square(np.linalg.qr(x * np.sqrt(mu * (1 - mu))[:, None])[0]).sum(axis=1)
    np.testing.assert_allclose(x.T @ (y - mu + leverages * (0.5 - mu)), 0, atol=1e-5)
    signed = (2 * y - 1) * fit.linear_predictors
    assert fit.deviance == pytest.approx(-2 * special.log_expit(signed).sum())


@pytest.mark.parametrize("start", [[0, 0], [300, -200], [-50, 50]])
def test_any_start_gives_the_estimate(start):
    fit = firth("y ~ x", STEPS, start=start)
    np.testing.assert_allclose(fit.coefficients, R["complete"]["coefficients"], rtol=1e-5)


def test_an_early_stop_is_reported():
    with pytest.warns(ConvergenceWarning):
        assert not firth("y ~ x", STEPS, control={"maxit": 1}).converged


def test_other_links_are_refused():
    with pytest.raises(FitError, match="logit"):
        firth("y ~ x", STEPS, binomial("probit"))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_quick_refits_of_a_large_model_reach_the_same_maxima(family, monkeypatch):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(50, 1, 500), "g": rng.integers(50, size=500)})
    data["y"] = rng.binomial(1, special.expit(data["x"] - 51))

    def results():
        fit = firth("y ~ x + factor(g)", data, family)
        ends = fit.confint(parm=["x", "factor(g)1", "factor(g)2"])
        return np.r_[fit.summary().coefficients["Chisq"], ends.to_numpy().ravel()]

    quick = results()
    monkeypatch.setattr("pyglm.models.glm.firth._LARGE", np.inf)
    np.testing.assert_allclose(quick, results(), rtol=1e-5, atol=1e-6)
