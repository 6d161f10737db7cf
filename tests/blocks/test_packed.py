"""Long splines and second designs are written out a block at a time, with the same results."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import binomial, clogit, feols, glm, hurdle, lm, polr, zeroinfl
from pyglm.blocks import recipe, sample
from pyglm.rlang.functions import bases
from pyglm.rlang.splines import Spline

FITS = {
    "glm": lambda data: glm("event ~ bs(x, 5) + ns(log(w), 3) * g + z", data, binomial),
    "subset": lambda data: lm("z ~ ns(x, 4):g + offset(w)", data, weights="w", subset="w > 0.52"),
    "polr": lambda data: polr(
        "ordered(pmin(count, 2)) ~ ns(x, 3) + g + z", data, weights="pair %% 3"
    ),
    "zeroinfl": lambda data: zeroinfl(
        "count ~ x + g + offset(log(w)) | z + g", data, weights="pair %% 3"
    ),
    "hurdle": lambda data: hurdle("count ~ z | ns(x, 2)", data, na_action="exclude"),
    "feols": lambda data: feols("z ~ bs(x, 4) | g", data),
    "clogit": lambda data: clogit("event ~ ns(x, 3) + strata(pair)", data),
}


@pytest.fixture(autouse=True)
def packing_narrow_data(monkeypatch):
    monkeypatch.setattr(recipe, "MUCH_DATA", 0)
    monkeypatch.setattr(recipe, "MOST_MEMORY", 0)


def long_data(rows=70_000):
    rng = np.random.default_rng(1)
    x, z, w = rng.normal(size=rows), rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    data = pd.DataFrame({"x": x, "z": z, "w": w, "pair": np.arange(rows) // 2})
    data["g"] = pd.Categorical.from_codes(rng.integers(5, size=rows), list("abcde"))
    data["event"] = rng.binomial(1, 0.5 + 0.3 * np.sin(x))
    data["count"] = rng.poisson(2 * w * np.exp(x / 4)) * (z + rng.logistic(size=rows) > -1)
    return data


def answers(fit, data):
    found = [fit.coefficients, fit.standard_errors, fit.fitted_values, fit.predict(data, "link")]
    if "strata" not in fit.formula:
        found.append(fit.avg_slopes("x").table.select_dtypes("number"))
    return [
        *found,
        fit.drop1().table.select_dtypes("number"),
        np.diag(fit.vcov(cluster="pair" if "strata" in fit.formula else "round(z)")),
    ]


@pytest.mark.parametrize("name", FITS)
def test_a_packed_fit_is_the_plain_fit(monkeypatch, name):
    data = long_data()
    data.loc[::50, "x"] = np.nan
    packed = FITS[name](data)
    assert packed._model.sample.recipe.packs == (name != "clogit")  # That has only one block.
    new = data.head(20)
    found = [answers(fit, new) for fit in (packed, pickle.loads(pickle.dumps(packed)))]
    for module in (sample, bases):
        monkeypatch.setattr(module, "LONG_COLUMN", np.inf)
    for *own, plain in zip(*found, answers(FITS[name](data), new), strict=True):
        for values in own:
            assert_allclose(values, plain, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", ["glm", "polr", "zeroinfl", "hurdle"])
def test_a_seed_gives_the_same_draws_whatever_the_blocks(name):
    packed = FITS[name](long_data())
    whole = packed.update(control={"block_rows": 10**6})
    assert packed.simulate(2, seed=1).equals(whole.simulate(2, seed=1))


def test_a_packed_fit_keeps_its_own_copy_of_the_rows():
    data = long_data()
    columns = {name: data[name].to_numpy(copy=True) for name in ("x", "z", "w")}
    fit = lm("z ~ ns(x, 3) + w", pd.DataFrame(columns, copy=False))
    before = fit.fitted_values.copy()
    for column in columns.values():
        column[:] = 0.0
    assert fit.predict().equals(before)


def test_the_number_of_threads_changes_nothing():
    data = long_data()
    one, three = (lm("z ~ ns(x, 3)", data, control={"threads": n}) for n in (1, 3))
    assert one.coefficients.equals(three.coefficients)


def test_a_basis_is_never_held_whole():
    data = long_data(300_000)[["x", "z"]]
    lm("z ~ bs(x, 12)", data.head(5_000))
    tracemalloc.start()
    try:
        lm("z ~ bs(x, 12)", data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6 * 8 * len(data)


@pytest.mark.parametrize(("degree", "is_natural"), [(1, False), (2, False), (3, False), (3, True)])
@pytest.mark.parametrize("knots", [[], [0.5], [0.0, 0.5, 1.0], [1e-4, 2e-4, 0.3, 0.3, 0.9]])
@pytest.mark.parametrize("odd", [[0.0, 0.3, 1.0], [-2.0, 1.0, 3.0], [np.nan, 0.0, 1.0]])
def test_a_long_basis_is_that_of_its_rows(degree, is_natural, knots, odd):
    x = np.concatenate([odd, np.random.default_rng(1).uniform(size=9_000) ** 3])
    spline = Spline(np.array([0.0, 1.0]), np.array(knots), degree, False, is_natural)
    expected = np.vstack([spline(part) for part in np.array_split(x, 4)])
    assert_allclose(spline(x), expected, rtol=1e-9, atol=1e-12)
