"""The ways in and out of a fit with absorbed effects, and what it refuses."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyglm
from pyglm import DataError, FitError, FormulaError, PyglmError, datasets, feglm, feols, fepois

DEATHS = datasets.load("Fatalities")
FIT = fepois("fatal ~ beertax | state + year", DEATHS, offset="log(pop)")


@pytest.mark.parametrize(
    "stored",
    [
        lambda codes: codes,
        lambda codes: codes / 8,
        lambda codes: codes * 10**16 + 1,
        lambda codes: "id" + codes.astype(str),
        lambda codes: pd.Categorical(codes, range(60), ordered=True),
        lambda codes: pd.to_datetime(codes, unit="D"),
    ],
)
def test_a_factor_may_be_stored_in_any_way(stored):
    codes = DEATHS.state.cat.codes.astype("int64")
    data = DEATHS.assign(state=stored(codes))
    fit = FIT.update(data=data)
    assert_allclose(fit.coefficients, FIT.coefficients)
    assert_allclose(fit.predict(data), FIT.fitted_values)
    assert fit.predict(data.assign(state=stored(codes * 0 + 50))).isna().all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("fatal ~ beertax | state[unemp]", "varying slopes"),
        ("fatal ~ beertax | state[[unemp]]", "varying slopes"),
        ("fatal ~ 1 | state | beertax ~ unemp", "instrumental"),
        ("fatal ~ i(year) | state", r"i\(\) is not"),
        ("c(fatal, pop) ~ beertax | state", "several models"),
        ("fatal ~ csw(beertax, unemp) | state", "several models"),
        ("fatal ~ beertax | state | year", "one bar"),
        ("fatal ~ beertax | state * year", "two groupings"),
        ("fatal ~ beertax | state + offset(pop)", "before the bar"),
        ("fatal ~ beertax | .", "name each factor"),
    ],
)
def test_other_fixest_syntax_is_refused(formula, message):
    with pytest.raises(FormulaError, match=message):
        feols(formula, DEATHS)


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda: FIT.predict(se_fit=True), FitError, "covariance of the absorbed"),
        (lambda: FIT.vcov("HC3"), FitError, "leverages"),
        (lambda: FIT.vcov("iid", "state"), PyglmError, "cluster= alone"),
        (lambda: FIT.drop1(test="Rao"), FitError, "no score test"),
        (lambda: FIT.update(cluster=DEATHS.state), PyglmError, "is text here"),
        (lambda: FIT.update(". ~ . | state^year"), DataError, "336 are alone"),
        (lambda: feols("pop ~ I(1e200 * unemp) | state", DEATHS), FitError, "too large"),
    ],
)
def test_refusals(ask, error, message):
    with pytest.raises(error, match=message):
        ask()


def test_a_dask_frame_is_refused():
    frame = pytest.importorskip("dask.dataframe").from_pandas(DEATHS, 2)
    for ask in (lambda: feols("fatal ~ beertax | state", frame), lambda: FIT.predict(frame)):
        with pytest.raises(FitError, match="compute"):
            ask()


def test_an_early_stop_is_not_called_converged():
    with pytest.warns(pyglm.ConvergenceWarning):
        assert not FIT.update(control={"maxit": 1}).converged


def test_small_binomial_groups_point_to_clogit():
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame({"x": rng.normal(size=200), "set": np.arange(200) // 2, "y": [0, 1] * 100})
    with pytest.warns(pyglm.PyglmWarning, match="clogit"):
        fit = feglm("y ~ x | set", pairs, "logit")
    # In matched pairs the bias is exactly a factor of two.
    assert_allclose(
        fit.coefficients, 2 * pyglm.clogit("y ~ x + strata(set)", pairs).coefficients, 1e-6
    )


def test_moving_an_absorbed_regressor_warns_in_predict():
    data = DEATHS.assign(size=DEATHS.groupby("state", observed=True)["pop"].transform("mean"))
    fit = feols("fatal ~ beertax + size | state", data)
    assert_allclose(fit.predict(data), fit.fitted_values)
    with pytest.warns(pyglm.PyglmWarning, match="arbitrary"):
        fit.predict(data.assign(size=1e6))


def test_dropped_rows_keep_their_place_under_exclude_and_stay_out_of_a_pickle():
    data = DEATHS.astype({"state": str})
    data.loc[0, "state"], data.loc[1, "beertax"] = "singleton", np.nan
    fit = feols("fatal ~ beertax | state + year", data, na_action="exclude", cluster="state")
    assert np.flatnonzero(fit.residuals().isna()).tolist() == [0, 1]
    stored = pickle.dumps(fit)
    assert b"singleton" not in stored
    assert str(pickle.loads(stored)) == str(fit)
    assert_allclose(pickle.loads(stored).predict(data), fit.fitted_values)


def test_the_errors_chosen_in_fitting_are_the_default():
    fit = FIT.update(cluster="state")
    assert_allclose(fit.standard_errors, FIT.tidy(cluster="state").std_error)
    assert_allclose(fit.vcov("iid"), FIT.vcov())
    assert " ".join(fit.to_r("d").split()).endswith("offset = ~log(pop), cluster = ~state)")


def test_a_glm_with_several_large_factors_points_here():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 15_000, (40_000, 3)), columns=["y", "a", "b"])
    with pytest.raises(DataError, match="absorb them with feglm"):
        pyglm.glm("y ~ factor(a) + factor(b)", data)
    with pytest.raises(pyglm.PyglmWarning, match=r"slow.*feglm"), warnings.catch_warnings():
        warnings.simplefilter("error")
        pyglm.glm("y ~ factor(a) + factor(b)", data % 2_000)
