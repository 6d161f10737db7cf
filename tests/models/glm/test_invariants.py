"""What must not change a fit, and what a fit must not change."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import pyglm
from pyglm import Gamma, binomial, datasets, gaussian, glm, glm_control, model_matrix, poisson
from pyglm.results import immutable


def simulated(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(50, 5, rows), "z": rng.normal(size=rows)})
    for name, levels in {"f": 3, "g": 7, "many": 600, "more": 30}.items():
        frame[name] = pd.Categorical(rng.permutation(rows) % levels)
    eta = 0.03 * (frame["x"] - 50) + 0.3 * frame["z"] + 0.1 * frame["g"].cat.codes
    return frame.assign(
        count=rng.poisson(np.exp(eta + 1)),
        event=rng.random(rows) < 1 / (1 + np.exp(-eta)),
        amount=rng.gamma(3, np.exp(eta)),
        w=rng.integers(0, 4, rows),
    )


DATA = simulated(12_000)
MODELS = [
    ("event ~ x * f + poly(z, 2) + g", binomial("probit")),
    ("count ~ x + g * f + z:more + offset(z/10)", poisson),
    ("amount ~ 0 + many + x + more", Gamma("log")),
    ("count ~ z + C(more, contr.sum) + many + ordered(g):x", poisson),
    ("amount ~ f:g + x + I(2 * x) + more", gaussian),
]


def assert_same_fit(a, b, rtol=1e-8):
    np.testing.assert_allclose(a.coefficients, b.coefficients, rtol=rtol, atol=1e-10)
    np.testing.assert_allclose(a.standard_errors, b.standard_errors, rtol=rtol)
    assert a.deviance == pytest.approx(b.deviance, rel=1e-11)
    assert a.iter == b.iter


@pytest.mark.parametrize(("formula", "family"), MODELS)
class TestLargeFits:
    def test_row_order(self, formula, family):
        assert_same_fit(glm(formula, DATA, family), glm(formula, DATA[::-1], family))

    def test_block_size(self, formula, family):
        control = glm_control(block_rows=1_111)
        assert_same_fit(glm(formula, DATA, family), glm(formula, DATA, family, control=control))

    def test_thread_count_changes_no_bit(self, formula, family):
        one, four = (
            glm(formula, DATA, family, control=glm_control(block_rows=2_500, threads=threads))
            for threads in (1, 4)
        )
        assert one.coefficients.equals(four.coefficients)
        assert one.standard_errors.equals(four.standard_errors)

    def test_codes_give_what_the_written_out_matrix_gives(self, formula, family):
        fit = glm(formula, DATA, family, control=glm_control(epsilon=1e-14))
        estimated = fit.coefficients.notna().to_numpy()
        x = model_matrix(formula, DATA).to_numpy()[:, estimated]
        eta, mu = fit.linear_predictors.to_numpy(), fit.fitted_values.to_numpy()
        weights = fit.family.link.slope(eta, mu) ** 2 / fit.family.variance(mu)
        inverse = np.linalg.inv((x.T * weights) @ x)
        errors = np.sqrt(inverse.diagonal() * fit.dispersion)
        np.testing.assert_allclose(fit.standard_errors[estimated], errors, rtol=1e-6)
        scores = x * (weights * fit.residuals("working").to_numpy())[:, None]
        assert np.abs(inverse @ scores.sum(axis=0) / errors).max() < 1e-5
        robust = np.square(scores @ inverse).sum(axis=0)
        np.testing.assert_allclose(np.diag(fit.vcov("HC0")), robust, rtol=1e-6)
        hat = weights * (x @ inverse * x).sum(axis=1)
        np.testing.assert_allclose(fit.hatvalues(), hat, rtol=1e-6)


@pytest.mark.parametrize(("formula", "family"), [("event ~ x + g", binomial), MODELS[1]])
def test_weights_equal_repeated_rows(formula, family):
    tight = glm_control(epsilon=1e-14)
    weighted = glm(formula, DATA, family, weights="w", control=tight)
    repeated = glm(formula, DATA.loc[DATA.index.repeat(DATA["w"])], family, control=tight)
    np.testing.assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-8)
    np.testing.assert_allclose(weighted.standard_errors, repeated.standard_errors, rtol=1e-6)
    assert weighted.deviance == pytest.approx(repeated.deviance)
    assert weighted.null_deviance == pytest.approx(repeated.null_deviance)


@pytest.mark.parametrize("family", [gaussian, Gamma])
def test_rows_of_zero_weight_count_as_absent(family):
    rows = DATA[:200]
    kept, dropped = (
        glm("amount ~ x + f", d, family, weights="w") for d in (rows, rows[rows.w > 0])
    )
    assert_same_fit(kept, dropped)
    for name in ("aic", "bic", "nobs", "df_residual", "df_null", "dispersion"):
        assert getattr(kept, name) == pytest.approx(getattr(dropped, name))
    assert (kept.hatvalues()[rows.w == 0] == 0).all()
    np.testing.assert_allclose(kept.vcov("HC1"), dropped.vcov("HC1"))


def test_exclude_keeps_a_place_for_incomplete_rows():
    air = datasets.load("airquality")
    omitted = glm("Ozone ~ Wind", air, subset="Month < 9")
    excluded = omitted.update(na_action="exclude")
    assert excluded.residuals().index.equals(air.index[air.Month < 9])
    assert excluded.residuals().dropna().equals(omitted.residuals())


def test_update_equals_a_fresh_fit():
    breaks = datasets.load("warpbreaks")
    sums = {"wool": "contr.sum", "tension": "contr.sum"}
    weights = np.arange(54.0)
    first = glm("breaks ~ wool * tension", breaks, poisson, contrasts=sums, weights=weights)
    updated = first.update("I(. + 1) ~ . - wool:tension - wool", family="quasipoisson")
    fresh = glm(
        "I(breaks + 1) ~ tension",
        breaks,
        "quasipoisson",
        contrasts={"tension": "contr.sum"},
        weights=weights,
    )
    assert_same_fit(updated, fresh)
    assert first.update(weights=None, data=breaks[:50]).nobs == 50
    with pytest.raises(pyglm.PyglmError, match="Did you mean 'weights'"):
        first.update(weight=None)


def test_an_offset_given_as_an_array_is_never_guessed_for_new_rows():
    cars = datasets.load("Insurance")
    exposure = np.log(cars["Holders"].to_numpy())
    fit = glm("Claims ~ District", cars, poisson, offset=exposure)
    with pytest.raises(pyglm.DataError, match="offset="):
        fit.predict(cars)
    np.testing.assert_allclose(fit.predict(cars[:3], offset=exposure[:3]), fit.predict()[:3])


def test_a_fit_is_immutable():
    fit = glm("low ~ age", datasets.load("birthwt"), binomial)
    before = str(fit.summary())
    with pytest.raises(AttributeError, match="update"):
        fit.deviance = 0
    for values in (fit.coefficients, fit.standard_errors, fit.y, fit.fitted_values, fit.vcov()):
        values.iloc[0] = 99.0
        values.index.name = "changed"
    assert str(fit.summary()) == before
    assert fit.coefficients.index.name is fit.y.index.name is None


@pytest.mark.parametrize(("formula", "family"), MODELS[:3])
def test_a_pickled_fit_does_all_that_the_fit_does(formula, family):
    fit = glm(formula, DATA, family, weights=DATA["w"])
    restored = pickle.loads(pickle.dumps(fit))
    assert str(restored.summary()) == str(fit.summary())
    assert restored.predict(DATA[:5]).equals(fit.predict(DATA[:5]))
    assert_same_fit(restored.update(". ~ x"), fit.update(". ~ x"))


def test_a_pickle_from_another_version_is_refused(monkeypatch):
    stored = pickle.dumps(glm("low ~ age", datasets.load("birthwt"), binomial))
    monkeypatch.setattr(immutable, "__version__", "99")
    with pytest.raises(pyglm.PyglmError, match="Fit the model again"):
        pickle.loads(stored)


def test_concurrent_fits_agree_and_leave_the_process_as_it_was():
    def state():
        return [pool["num_threads"] for pool in threadpool_info()], np.geterr(), warnings.filters[:]

    def fit(model):
        return glm(model[0], DATA, model[1], control=glm_control(block_rows=4_000)).coefficients

    alone = [fit(model) for model in MODELS]
    before = state()
    with ThreadPoolExecutor(5) as pool:
        together = list(pool.map(fit, MODELS * 2))
    assert state() == before
    for a, b in zip(together, alone * 2, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-10)


def test_numpy_set_to_raise_does_not_reach_the_user():
    with np.errstate(all="raise"):
        fit = glm("am ~ hp + wt", datasets.load("mtcars"), binomial("cloglog"))
        results = [fit.summary(), fit.confint(), fit.anova(), fit.drop1(), fit.step(), fit.roc()]
        results += [fit.rstudent(), fit.vif(), fit.effect("wt"), fit.linear_hypothesis("hp")]
        assert all(map(str, results))
        assert np.geterr()["under"] == "raise"


def test_warnings_point_at_the_callers_line():
    with pytest.warns(pyglm.PyglmWarning, match="not whole") as caught:
        glm("Menarche/Total ~ Age", datasets.load("menarche"), binomial)
    assert caught[0].filename == __file__


def test_trace_prints_each_deviance(capsys):
    glm("low ~ age", datasets.load("birthwt"), binomial, control={"trace": True})
    assert capsys.readouterr().out.splitlines()[-1] == "Deviance = 231.912 Iterations - 4"
