"""Guessed names, tracebacks and the rows of AIC."""

import pickle
import re
import traceback

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyglm
from pyglm import AIC, BIC, PyglmError, binomial, datasets, glm, lm, poisson
from pyglm.results import guesses
from pyglm.results.registry import MODELS

BIRTHS = datasets.load("birthwt")
FIT = glm("low ~ age", BIRTHS, binomial)


@pytest.mark.parametrize(
    ("guess", "hint"),
    [
        ("coef", "Use fit.coefficients."),
        ("coef_", "Use fit.coefficients."),
        ("bse", "Use fit.standard_errors."),
        ("fittedvalues", "Use fit.fitted_values."),
        ("logLik", "Use fit.log_lik."),
        ("df", "Use fit.df_residual."),
        ("df.residual", "Use fit.df_residual."),
        ("cooks", "Use fit.cooks_distance."),
        ("Anova", "Use fit.anova(type=2)."),
        ("AIC", "Use fit.aic."),
        ("brant", "fit.brant is for fits by polr."),
        ("sumary", "Did you mean 'summary'?"),
    ],
)
def test_a_guess_gets_the_right_name(guess, hint):
    with pytest.raises(AttributeError, match=re.escape(hint)):
        getattr(FIT, guess)
    assert guess not in dir(FIT)


def test_a_hint_suits_the_model():
    with pytest.raises(AttributeError, match=r"Use fit\.r_squared"):
        lm("bwt ~ age", BIRTHS).rsquared  # noqa: B018
    with pytest.raises(AttributeError, match=r"fit\.hatvalues\(\) is for fits by .*glm"):
        pyglm.multinom("factor(race) ~ age", BIRTHS).leverage  # noqa: B018


def test_every_hint_names_something_that_exists():
    members = {name for model in MODELS.values() for name in dir(model.result_type)}
    for table, known in (guesses._OF_A_FIT, members), (guesses._OF_THE_PACKAGE, dir(pyglm)):
        assert {re.split(r"\W", use)[0] for use in table} <= set(known)


def test_the_package_hints_too():
    assert not hasattr(pyglm, "vif")
    with pytest.raises(AttributeError, match=r"fit\.vif"):
        pyglm.vif  # noqa: B018
    with pytest.raises(ImportError, match=r"Use pyglm\.lm"):
        from pyglm import OLS  # noqa: F401
    assert pyglm.glm.nb is pyglm.glm_nb


def test_a_table_points_to_its_frame():
    with pytest.raises(AttributeError, match=r"use \.table\.to_csv"):
        FIT.anova().to_csv  # noqa: B018


def test_a_failing_property_is_not_taken_for_a_wrong_name(monkeypatch):
    monkeypatch.setattr(type(FIT), "aic", property(lambda fit: None.lost), raising=False)
    with pytest.raises(AttributeError, match="'lost'"):
        FIT.aic  # noqa: B018


@pytest.mark.parametrize("value", [FIT, FIT.summary(), FIT.family, glm])
def test_pickling_still_works(value):
    assert repr(pickle.loads(pickle.dumps(value))) == repr(value)


def test_a_family_has_the_functions_of_its_link():
    family, eta, mu = FIT.family, FIT.predict(), FIT.fitted_values
    pd.testing.assert_series_equal(family.linkinv(eta), mu)
    assert_allclose(family.linkfun(mu.tolist()), eta)
    assert_allclose(family.mu_eta(eta), mu * (1 - mu))
    assert family.linkinv(0) == 0.5
    assert_allclose(poisson().linkinv(pd.DataFrame([[0, 1]])), [[1, np.e]])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: glm("low ~ agee", BIRTHS),
        lambda: pyglm.polr("ordered(race) ~ agee", BIRTHS),
        lambda: FIT.update(". ~ agee"),
        lambda: pyglm.predict(FIT, BIRTHS[["low"]]),
        lambda: FIT.summary().to_html(digits=0),
    ],
)
def test_a_traceback_ends_at_the_users_line(mistake):
    with pytest.raises(PyglmError) as caught:
        mistake()
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(MODELS["glm"].kind, "estimate", lambda call: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        glm("low ~ age", BIRTHS)
    assert "_fitted" in [frame.name for frame in traceback.extract_tb(caught.tb)]


@pytest.mark.parametrize("criterion", [AIC, BIC])
def test_criteria_tell_equal_formulas_apart(criterion):
    probit = FIT.update(family=binomial("probit"))
    table = criterion(probit, FIT, FIT, FIT.update())
    assert table.index.tolist() == ["probit", "FIT", "model 3", "model 4"]
    assert "probit: low ~ age; binomial, probit link" in str(table)
