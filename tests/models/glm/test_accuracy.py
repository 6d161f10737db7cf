"""Ill-conditioned designs, judged against 60-digit answers: pyglm must do as well as R."""

import json
import warnings
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyglm import glm, model_matrix

R = json.loads((Path(__file__).parents[2] / "recorded/hard_fits.json").read_text())["accuracy"]
# Every column is exact in floating point, or else is rounded in the same way by R.
DESIGNS = {
    "years": "year + I(year^2) + I(year^3)",
    "quartic": "year + I(year^2) + I(year^3) + I(year^4)",
    "timestamps": "I(1700000000 + k)",
    "squared_timestamps": "I(1700000000 + 86400 * k) + I((1700000000 + 86400 * k)^2)",
    "scaled": "I(k / 2^40) + I(j * 2^40)",
    "collinear": "k + I(k + j / 2^22)",
    "aliased": "k + I(k + j / 2^42) + j",
    "constant": "k + I(1 + j / 2^45)",
}
PERIOD = 60


def rows(count, family):
    """More rows only repeat the first 60, so the estimate is the same at any size."""
    i = np.arange(count) % PERIOD
    k = i % 30
    y = i**3 % 11 + k // 6
    return pd.DataFrame(
        {"k": k, "j": k**2 % 7, "year": 1990 + k, "y": y % 2 if family == "binomial" else y}
    )


def solved(matrix, right):
    table = np.column_stack([matrix, right])
    for j in range(len(table)):
        pivot = table[j] / table[j, j]
        table = table - np.outer(table[:, j], pivot)
        table[j] = pivot
    return table[:, -1]


def precise_estimate(design, response, family, start):
    decimals = np.frompyfunc(Decimal, 1, 1)
    x, y, estimate = (decimals(np.asarray(v, float)) for v in (design, response, start))
    with localcontext(prec=60):
        for _ in range(5):
            mu, weights = x @ estimate, y * 0 + 1
            if family != "gaussian":
                mu = weights = np.exp(mu)
            if family == "binomial":
                mu, weights = mu / (1 + mu), mu / (1 + mu) ** 2
            estimate = estimate + solved(x.T * weights @ x, x.T @ (y - mu))
    return estimate.astype(float)


@pytest.mark.parametrize("count", [60, 60_000])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
@pytest.mark.parametrize("name", DESIGNS)
def test_is_as_accurate_as_r(name, family, count):
    formula, data = f"y ~ {DESIGNS[name]}", rows(count, family)
    ours = glm(formula, data, family).coefficients.to_numpy()
    theirs = np.array(R[f"{name} {family} {count}"], float)
    kept = ~np.isnan(theirs)
    assert (~np.isnan(ours)).tolist() == kept.tolist()
    design = model_matrix(formula, data[:PERIOD]).to_numpy()[:, kept]
    truth = precise_estimate(design, data["y"][:PERIOD], family, ours[kept])
    ours_off, theirs_off = (np.abs(b[kept] / truth - 1).max() for b in (ours, theirs))
    # Rounding errors are luck within a small factor, and nine digits are more than R prints.
    assert ours_off <= max(10 * theirs_off, 1e-9)


@pytest.mark.parametrize("count", [60, 60_000])
@pytest.mark.parametrize("scale", [1e-200, 1e-140, 1e-12, 1e12, 1e140, 1e200])
def test_scaling_a_column_scales_its_estimate_and_error(scale, count):
    data = rows(count, "poisson")
    plain = glm("y ~ k + j", data, "poisson").summary().coefficients.to_numpy()[:, :2]
    scaled = glm("y ~ k + j", data.assign(k=data["k"] * scale), "poisson").summary()
    rescaled = scaled.coefficients.to_numpy()[:, :2] * [[1], [scale], [1]]
    np.testing.assert_allclose(rescaled, plain, rtol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_large_and_small_designs_alias_the_same_columns(family):
    rng = np.random.default_rng(1)
    f, g = rng.integers(50, size=400), rng.integers(3, size=400)
    data = pd.DataFrame({"f": f, "g": g, "x": rng.normal(size=400), "y": rng.poisson(9, 400)})
    formula = "y ~ x + I(f %% 2) + factor(f) * factor(g) + I(3 * x + g)"
    small, large = glm(formula, data, family), glm(formula, pd.concat([data] * 20), family)
    assert small.rank < len(small.coefficients) - 2
    np.testing.assert_allclose(large.coefficients, small.coefficients, rtol=1e-7, atol=1e-9)


def test_a_column_that_only_weightless_rows_have_is_aliased():
    x = np.r_[np.zeros(4), np.linspace(0.1, 0.9, 7)]
    data = {"x": x, "z": np.cos(np.arange(11)), "y": np.arange(11.0), "w": (x == 0) * 0.7}
    with warnings.catch_warnings(action="ignore"):
        fit = glm("y ~ z + x", data, weights="w")
    assert fit.coefficients.isna().tolist() == [False, False, True]
