"""Shortcuts for large factors and collinear columns give the answers of the design written out."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from pyglm import DataError, SeparationWarning, glm, model_matrix


def stores(levels, rows, seed=0):
    rng = np.random.default_rng(seed)
    store, x = rng.permutation(rows) % levels, rng.normal(size=rows)
    eta = 0.3 * x + rng.normal(0, 0.3, levels)[store]
    return pd.DataFrame(
        {
            "x": x,
            "store": pd.Categorical(store),
            "region": pd.Categorical(store % 7),
            "size": rng.lognormal(7, 0.5, levels)[store],
            "early": 1.0 * (store == 3) + 2.0 * (store == 11),
            "year": rng.integers(1990, 2020, rows) * 1.0,
            "w": rng.integers(0, 4, rows) * 0.5,
            "y": rng.poisson(3 * np.exp(eta)),
            "rare": 1 * (rng.random(rows) < special.expit(eta - 2.5)),
        }
    )


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def without_whole_qr(monkeypatch):
    monkeypatch.setattr("pyglm.optimize.least_squares._by_qr", lambda *_: pytest.fail("dense QR"))


def independent_from_the_left(design):
    """R's rule, by Gram-Schmidt."""
    basis, kept = np.empty((len(design), 0)), []
    for column in design.T:
        residual = column - basis @ (column @ basis)
        residual -= basis @ (residual @ basis)
        kept.append(np.linalg.norm(residual) > 1e-11 * np.linalg.norm(column))
        if kept[-1]:
            basis = np.column_stack([basis, residual / np.linalg.norm(residual)])
    return kept


@pytest.mark.usefixtures("without_whole_qr")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    "terms",
    [
        "x + size + store",
        "x + store + size",
        "0 + size + store + x",
        "early + region + size + store + I(x + size) + x",
        "size * x + x * store",
        "size + C(store, sum)",
        "year + I(year^2) + I(year^3) + size + store",
    ],
)
def test_aliases_the_columns_that_r_does(terms, family):
    data = stores(80, 2400)
    fit = glm(f"y ~ {terms}", data, family, weights="w")
    design = model_matrix(f"y ~ {terms}", data).to_numpy()
    kept = independent_from_the_left(design[data["w"] > 0])
    assert fit.coefficients.notna().tolist() == kept
    scores = (data["w"] * (data["y"] - fit.fitted_values)).to_numpy()
    assert_allclose(scores @ design / np.linalg.norm(design, axis=0), 0, atol=1e-6)


@pytest.mark.usefixtures("without_whole_qr")
@pytest.mark.parametrize("seed", range(8))
def test_a_constant_of_each_store_costs_the_last_level(seed):
    data = stores(1000, 8000, seed)
    before, after = (glm(f"y ~ x + {terms}", data) for terms in ("size + store", "store + size"))
    assert before.coefficients.index[before.coefficients.isna()].tolist() == ["store999"]
    assert_allclose(before.fitted_values, after.fitted_values, atol=1e-8)


@pytest.mark.usefixtures("without_whole_qr")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("others", ["store", "x * store"])
def test_a_raw_cubic_equals_a_centred_one(others, family):
    data = stores(100, 5000).assign(t=lambda d: d["year"] - 2005)
    raw, centred = (
        glm(f"y ~ I({t}^3) + I({t}^2) + {t} + {others}", data, family, weights="w")
        for t in ("year", "t")
    )
    shared = [1, *range(4, len(raw.coefficients))]
    ours, exact = (fit.summary().coefficients.to_numpy()[shared, :2] for fit in (raw, centred))
    assert_allclose(ours, exact, rtol=1e-7, atol=1e-10)
    assert_allclose(raw.hatvalues(), centred.hatvalues(), rtol=1e-7)


def test_collinear_columns_on_dask_equal_those_in_memory():
    dd = pytest.importorskip("dask.dataframe")
    data, formula = stores(80, 2400), "y ~ size + poly(year, 3, raw = TRUE) + store"
    local, lazy = (glm(formula, rows, "poisson") for rows in (data, dd.from_pandas(data, 3)))
    assert_allclose(lazy.coefficients, local.coefficients, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_an_extreme_column_beside_a_factor_is_estimated(scale):
    data = stores(80, 2400)
    plain = glm("y ~ x + year + store", data)
    scaled = glm("y ~ x + year + store", data.assign(x=data["x"] * scale))
    assert scaled.coefficients["x"] * scale == pytest.approx(plain.coefficients["x"])
    assert_allclose(scaled.vif()["GVIF"], plain.vif()["GVIF"])
    assert_allclose(scaled.dfbetas(), plain.dfbetas(), atol=1e-9)


@pytest.mark.parametrize("terms", ["x + store + year", "poly(x, 2):store + year + region"])
def test_influence_and_inflation_follow_their_definitions(terms):
    data = stores(60, 1500)
    fit = glm(f"y ~ {terms}", data)
    design = model_matrix(f"y ~ {terms}", data)
    x = design.to_numpy()
    solver = np.linalg.pinv(x).T
    hat = (solver * x).sum(axis=1)
    assert_allclose(fit.hatvalues(), hat)
    residuals = (data["y"] - fit.fitted_values).to_numpy()
    assert_allclose(fit.dfbeta(), solver * (residuals / (1 - hat))[:, None], atol=1e-9)
    correlations = np.corrcoef(x[:, 1:].T)
    for term, factor in fit.vif()["GVIF"].items():
        own = design.columns[1:].str.startswith(term.split(":")[0])
        blocks = correlations[own][:, own], correlations[~own][:, ~own], correlations
        logs = [np.linalg.slogdet(block)[1] for block in blocks]
        assert np.log(factor) == pytest.approx(logs[0] + logs[1] - logs[2], abs=1e-8)


def test_thousands_of_levels_need_little_memory():
    data = stores(8000, 64_000)
    fit = glm("y ~ x + store", data)
    assert peak_bytes(lambda: (fit.hatvalues(), fit.cooks_distance(), fit.vif())) < 50e6
    assert fit.hatvalues().sum() == pytest.approx(fit.rank)


def test_thousands_of_separated_levels_need_little_memory():
    data, fits = stores(8000, 64_000), []
    data.loc[data["store"] == 0, "rare"] = [0, 1] * 4
    with pytest.warns(SeparationWarning):
        assert peak_bytes(lambda: fits.append(glm("rare ~ x + store", data, "binomial"))) < 50e6
    assert peak_bytes(fits[0].hatvalues) < 50e6
    constant = data.groupby("store", observed=True)["rare"].nunique() == 1
    assert fits[0].separation.coefficients == [f"store{k}" for k in constant.index[constant]]


def test_dfbetas_too_large_for_memory_are_refused(monkeypatch):
    fit = glm("y ~ x + store", stores(1000, 20_000))
    monkeypatch.setattr("pyglm.limits.memory", lambda: 1e8)
    with pytest.raises(DataError, match=r"20,000 rows and 1,001 coefficients.*cooks_distance"):
        fit.dfbetas()
