"""Fits on which R's iteration fails or stops short, judged by an independent likelihood."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pyglm import (
    ConvergenceWarning,
    FitError,
    Gamma,
    PyglmWarning,
    binomial,
    datasets,
    gaussian,
    glm,
    negative_binomial,
    poisson,
    quasipoisson,
)
from tools.oracles import Problem, mean_of
from tools.random_models import random_case

BIRTHWT = datasets.load("birthwt")


def assert_is_maximum(fit, x, y, offset=0.0):
    family, estimate = fit.family, fit.coefficients.to_numpy()
    variance = getattr(family.variance, "theta", family.variance.name)
    ones = np.ones(len(y))
    problem = Problem(np.c_[ones, x], 1.0 * y, ones, offset * ones, family.link.name, variance)
    assert fit.converged
    assert fit.deviance == pytest.approx(problem.deviance(estimate))
    assert fit.deviance == pytest.approx(problem.least_deviance_near(estimate))
    assert fit.deviance == pytest.approx(np.square(fit.residuals()).sum())


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(10_000, 10**9))
def test_the_score_is_zero_at_every_interior_fit_that_converged(number):
    case = random_case(number, sizes=(12, 25, 60))
    with warnings.catch_warnings(record=True, action="always") as given_warnings:
        try:
            fit = case.fit()
        except FitError:
            assume(False)
    estimates = fit.coefficients.dropna()
    problem, estimates = case.problem(list(estimates.index)), estimates.to_numpy()
    assume(fit.converged and not fit.separation)
    slack = 1e-5 * fit.deviance + 1e-9  # R's stopping rule leaves this much.
    if any("boundary" in str(each.message) for each in given_warnings):
        assert problem.least_deviance_near(estimates) > fit.deviance - slack
    else:
        assert problem.score_statistic(estimates) < slack


@pytest.mark.parametrize(("link", "far"), [("logit", 40), ("probit", 12), ("cloglog", 4)])
def test_a_grossly_misfitted_row_counts_in_full(link, far):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 4000)
    y = rng.binomial(1, mean_of(link, 1.5 * x))
    x[0], y[0] = far, 0
    fit = glm("y ~ x", {"x": x, "y": y}, binomial(link))
    assert_is_maximum(fit, x, y)
    assert fit.log_lik == pytest.approx(-fit.deviance / 2)


@pytest.mark.parametrize("family", [binomial(), binomial("probit"), binomial("cloglog"), poisson()])
@pytest.mark.parametrize("code", [1e7, 999_999_999, 1e12])
def test_a_well_fitted_row_with_a_huge_value_changes_nothing(family, code):
    data = BIRTHWT[["low", "lwt"]].astype(float)
    plain = glm("low ~ lwt", data, family, control={"epsilon": 1e-14})
    data.loc[-1] = 0, code
    fit = glm("low ~ lwt", data, family)
    tables = (each.summary().coefficients.iloc[:, :2] for each in (fit, plain))
    np.testing.assert_allclose(*tables, rtol=1e-3)
    assert fit.hatvalues().sum() == pytest.approx(2)


@pytest.mark.parametrize("family", [poisson(), negative_binomial(2), binomial()])
@pytest.mark.parametrize("size", [20, 300])
def test_huge_offsets(family, size):
    rng = np.random.default_rng(0)
    x, offset, y = rng.normal(size=40), rng.uniform(0, size, 40), rng.integers(2, size=40)
    assert_is_maximum(glm("y ~ x", {"x": x, "y": y}, family, offset=offset), x, y, offset)


@pytest.mark.parametrize("link", ["logit", "cloglog", "log", "identity"])
@pytest.mark.parametrize("start", [[0, 0], [5, 5], [-1e5, 300]])
def test_a_bad_start_does_no_harm(link, start):
    fits = (glm("low ~ smoke", BIRTHWT, binomial(link), start=each) for each in (start, None))
    np.testing.assert_allclose(*(fit.coefficients for fit in fits), rtol=1e-4)


@pytest.mark.parametrize("family", [gaussian("log"), Gamma("log"), quasipoisson()])
@pytest.mark.parametrize("scale", [1e-24, 1e-12, 1e12])
@pytest.mark.parametrize("what", ["bwt", "race"])
def test_the_units_of_response_and_weights_do_not_matter(family, scale, what):
    frames = BIRTHWT, BIRTHWT.assign(**{what: BIRTHWT[what] * scale})
    fits = (glm("bwt ~ lwt", data, family, weights="race") for data in frames)
    np.testing.assert_allclose(*(fit.summary().coefficients.iloc[1, :2] for fit in fits), 1e-3)


def test_a_maximum_on_the_boundary_is_reached_and_reported():
    x, y = np.arange(6.0), np.array([0, 0, 1, 3, 2, 6])
    with pytest.warns(PyglmWarning, match="boundary"):
        fit = glm("y ~ x", {"x": x, "y": y}, poisson("identity"))
    np.testing.assert_allclose(fit.coefficients, [0, y.sum() / x.sum()], atol=1e-7)
    lower, upper = fit.confint().loc["(Intercept)"]
    assert lower == pytest.approx(0, abs=1e-6)
    held = glm("y ~ 0 + x", {"x": x, "y": y}, poisson("identity"), offset=np.full(6, upper))
    assert held.deviance - fit.deviance == pytest.approx(3.841459, abs=1e-4)


@pytest.mark.parametrize("family", [poisson("identity"), Gamma("identity"), Gamma()])
def test_rows_of_zero_weight_do_not_constrain_the_fit(family):
    data = pd.DataFrame({"x": [1, 2, 3, 4, -90, 90], "y": [2, 5, 5, 9, 1, 1]})
    weighted = glm("y ~ x", data, family, weights=[1, 1, 1, 1, 0, 0])
    absent = glm("y ~ x", data[:4], family)
    np.testing.assert_allclose(weighted.summary().coefficients, absent.summary().coefficients, 1e-3)
    assert weighted.residuals().tolist()[4:] == [0, 0]


def test_a_log_link_takes_responses_of_zero_and_below():
    x, y = np.arange(6.0), np.array([-1, 0, 2, 3, 9, 20])
    assert_is_maximum(glm("y ~ x", {"x": x, "y": y}, gaussian("log")), x, y)


def test_a_mean_that_runs_off_is_reported():
    with pytest.warns(ConvergenceWarning):
        fit = glm("y ~ g", {"g": list("aabb"), "y": [4, 6, -2, 1]}, gaussian("log"))
    assert not fit.converged


def test_a_low_maxit_stops_early_and_says_so():
    with pytest.warns(ConvergenceWarning, match="2 iterations"):
        fit = glm("low ~ age", BIRTHWT, binomial, control={"maxit": 2})
    assert "did not converge" in str(fit.summary())


def test_degenerate_models():
    assert glm("low ~ 0", BIRTHWT, binomial).deviance == pytest.approx(2 * 189 * np.log(2))
    wide = glm("y ~ a + b", {"y": [2, 5], "a": [1, 2], "b": [7, 3]}, poisson)
    assert (wide.rank, wide.df_residual) == (2, 0)
    np.testing.assert_allclose(wide.fitted_values, [2, 5])
    constant = glm("y ~ a", {"y": [3, 3, 3], "a": [1, 2, 4]}, Gamma)
    np.testing.assert_allclose(constant.coefficients, [1 / 3, 0], atol=1e-12)
