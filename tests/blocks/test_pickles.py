"""A pickled fit keeps only what the model uses, and asks for the data where it needs more."""

import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from pyglm import DataError, glm, glm_nb, multinom, poisson

FORMULA = "y ~ poly(x, k) + f + factor(s) + log(t)"
ON_DASK = partial(dd.from_pandas, npartitions=3)
FRAMES = pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, ON_DASK])


@pytest.fixture
def d():
    """The last ten rows are left out by `keep`, and one before them for a missing value."""
    rng = np.random.default_rng(3)
    x, z = rng.normal(size=(2, 100))
    labels = ["a", "b", "c"] * 30 + ["PRIVATE level"] * 10
    frame = pd.DataFrame(
        {"x": x, "z": z, "t": rng.uniform(1, 3, 100), "s": sorted(labels[:90]) + labels[90:]}
    )
    frame = frame.assign(y=rng.negative_binomial(2, 0.4, 100), f=pd.Categorical(labels))
    frame.loc[89, "t"] = np.nan
    frame.index = [f"{'row' if k < 90 else 'PRIVATE'} {k:02}" for k in range(100)]
    return frame.assign(keep=np.arange(100) < 90, name="PRIVATE name").sort_index()


def restored(fit):
    return pickle.loads(pickle.dumps(fit))


def fitted(data, fitter=glm, **arguments):
    return fitter(FORMULA, data, subset="keep", env={"k": 2, "key": "PRIVATE key"}, **arguments)


def assert_no_leak(stored, d):
    assert b"PRIVATE" not in stored
    for value in (*d.x[~d.keep], d.x["row 89"], *d.z):
        assert np.float64(value).tobytes() not in stored


@FRAMES
@pytest.mark.parametrize("na_action", ["omit", "exclude"])
def test_a_pickle_holds_nothing_unused_and_answers_as_the_fit_does(d, kind, na_action):
    fit = fitted(kind(d), family=poisson, na_action=na_action)
    assert_no_leak(pickle.dumps(fit), d)
    copy = restored(restored(fit))
    assert str(copy.summary()) == str(fit.summary())
    for answer in (
        lambda f: f.residuals(),
        lambda f: f.predict(d[d.keep]),
        lambda f: f.vcov(cluster="s"),
        lambda f: f.effect("t"),
        lambda f: f.drop1().table,
        lambda f: f.update(". ~ . - f + I(t^2)").residuals(),
    ):
        assert_allclose(np.asarray(answer(copy)), np.asarray(answer(fit)), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("fitter", [glm_nb, multinom])
def test_other_models_keep_no_more(d, fitter):
    fit = fitted(d if fitter is glm_nb else d.assign(y=d.y % 3), fitter)
    assert_no_leak(pickle.dumps(fit), d)
    assert_allclose(restored(fit).update().coefficients, fit.coefficients)


@FRAMES
def test_what_needs_more_asks_for_the_data(d, kind):
    fit = fitted(kind(d))
    copy = restored(fit)
    for use in (
        lambda f: f.update(". ~ . + z").coefficients,
        lambda f: f.update(". ~ . - log(t)").coefficients,  # It would regain a row.
        lambda f: f.update(". ~ . + I((t - mean(t, na.rm = TRUE))^2)").coefficients,
        lambda f: f.update(subset="x > -1").coefficients,
        lambda f: f.add1("~ . + z").table,
        lambda f: f.vcov(cluster="round(z)"),
    ):
        with pytest.raises(DataError, match=r"Call update\(data=\.\.\.\) first"):
            use(copy)
        assert_allclose(use(copy.update(data=kind(d))), use(fit))


def test_arrays_and_functions_across_rows_are_cut_to_the_rows_used(d):
    env = {"v": d.x.to_numpy(), "running": np.cumsum}
    fit = glm("y ~ v + running(x) + t", d, poisson, weights=np.abs(d.x), subset=d.keep, env=env)
    assert_no_leak(pickle.dumps(fit), d)
    assert_allclose(restored(fit).update().coefficients, fit.coefficients)
    assert_allclose(restored(fit).effect("t"), fit.effect("t"))
    with pytest.raises(DataError, match="new ones"):
        restored(fit).update(data=d)


def test_a_dask_series_is_cut_to_the_rows_used(d):
    frame = ON_DASK(d)
    fit = glm("y ~ t", frame, poisson, weights=frame.x.abs(), subset=frame.keep)
    assert_no_leak(pickle.dumps(fit), d)
    assert_allclose(restored(fit).update().coefficients, fit.coefficients)


def test_levels_stay_where_their_places_matter(d):
    fit = glm("y ~ as.numeric(f)", d, poisson, subset="keep")
    assert_allclose(restored(fit).predict(d), fit.predict(d))


def test_a_column_that_is_gone_is_not_taken_for_a_constant_of_r(d):
    with pytest.raises(DataError, match="update"):
        restored(glm("y ~ x", d.assign(T=d.z))).update(". ~ I(x * T)")


def test_a_fit_whose_data_has_changed_can_still_be_kept():
    x = np.linspace(0, 1, 40_000)
    fit = glm("y ~ x", pd.DataFrame({"x": x, "y": x**2}, copy=False))
    x[0] = 5
    assert_allclose(restored(fit).predict({"x": [2]}), fit.predict({"x": [2]}))


def test_a_matrix_in_a_dict_is_one_variable(d):
    plain = glm("y ~ x + z", d, poisson, subset="keep")
    for matrix, names in (d[["x", "z"]].to_numpy(), ["X1", "X2"]), (d[["x", "z"]], ["Xx", "Xz"]):
        fit = glm("y ~ X", {"y": d.y, "X": matrix, "keep": d.keep}, poisson, subset="keep")
        assert fit.coefficients.index[1:].tolist() == names
        assert_allclose(restored(fit).update().coefficients, plain.coefficients)
        assert_allclose(fit.predict({"X": matrix[:1]}), plain.predict(d[:1]))
        assert_allclose(fit.augment()[names], d[["x", "z"]][d.keep])


def test_a_fit_to_a_csv_file_keeps_none_of_its_rows(d, tmp_path):
    d.to_csv(path := tmp_path / "rows.csv", index=False)
    frame = dd.read_csv(path, blocksize=3000)
    fit = glm("y ~ t", frame, poisson, weights=frame.x.abs())
    assert_no_leak(pickle.dumps(fit), d)
    assert_allclose(restored(fit).update().coefficients, fit.coefficients)
    assert_allclose(restored(fit).vcov("HC0"), fit.vcov("HC0"))
