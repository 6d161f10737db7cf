"""The ways that only a large fit takes give what the plain ways do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import Gamma, binomial, glm, poisson, quasipoisson, tweedie
from pyglm.blocks import products, tallies
from pyglm.families.variances import Binary, Power, Quadratic
from pyglm.models.glm.irls import maximum, rough


def wide_data(rows=30_000, columns=60):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    mean = np.exp(x @ rng.normal(0, 0.07, columns))
    data = pd.DataFrame(x).add_prefix("x").assign(f=rng.choice(list("abcdefg"), rows))
    return data, {"event": rng.binomial(1, mean / (1 + mean)), "count": rng.poisson(mean)}


@pytest.mark.parametrize(
    "change",
    [{}, {"x0": lambda d: d.x0 * 1e-25}, {"x0": lambda d: d.x0 * 1e25}, {"x0": lambda d: d.x1}],
)
@pytest.mark.parametrize(
    ("response", "family"), [("event", binomial), ("event", binomial("probit")), ("count", poisson)]
)
def test_early_steps_in_single_precision_leave_no_trace(monkeypatch, response, family, change):
    data, responses = wide_data()
    data, steps, step = data.assign(y=responses[response], **change), [], rough.step_from
    monkeypatch.setattr(rough, "step_from", lambda *given: steps.append(1) or step(*given))
    quick = glm("y ~ .", data, family)
    assert bool(steps) == (not change)
    monkeypatch.setattr(maximum, "is_worth_roughing", lambda *_: False)
    plain = glm("y ~ .", data, family)
    assert quick.iter == plain.iter
    assert_allclose(quick.standard_errors, plain.standard_errors, rtol=1e-9)
    assert ((quick.coefficients - plain.coefficients) / plain.standard_errors).abs().max() < 1e-8


def test_a_fit_that_ends_right_after_a_long_rough_step_is_made_again(monkeypatch):
    data, _ = wide_data()
    data["x1"] = data.x0 + 0.2 * data.x1
    data["y"] = np.random.default_rng(1).poisson(np.exp(7 + data.x0 / 10))
    plain = glm("y ~ .", data, poisson, control={"epsilon": 1e-2})
    monkeypatch.setattr(rough, "_MANY_EVENTS", np.inf)
    assert plain.iter == 2
    assert plain.update().standard_errors.equals(plain.standard_errors)


@pytest.mark.parametrize("has_small_kernels", [False, True])
@pytest.mark.parametrize("count", [1, 7, 19, 20, 40])
def test_each_routine_gives_the_weighted_squares(monkeypatch, count, has_small_kernels):
    monkeypatch.setattr(products, "has_small_kernels", lambda: has_small_kernels)
    rng = np.random.default_rng(1)
    rows, signed = rng.normal(size=(count, 30_001))[:, 7:], rng.normal(size=29_994)
    codes = rng.integers(5, size=len(signed))
    for weights in (signed, np.abs(signed)):
        expected = (rows * weights) @ rows.T
        assert_allclose(products.weighted_squares(rows, weights), expected, atol=1e-9)
        for others in (rows, rows[:3] + 1):
            found = products.weighted_products(rows, weights, others, [tallies.Tally(codes, 5)])
            assert_allclose(found[0], (rows * weights) @ others.T, atol=1e-9)
            assert_allclose(found[1], (rows * weights) @ np.eye(5)[codes], atol=1e-9)
    assert_allclose(products.weighted_squares(rows, None), rows @ rows.T, atol=1e-9)


@pytest.mark.parametrize("noise", [1e-7, 1e-2, 1.0, 15.0])
@pytest.mark.parametrize(
    "variance", [Binary(), Quadratic(), *map(Power, [1 + 1e-9, 1.5, 1.8, 2.5])]
)
def test_the_deviance_of_many_rows_is_the_sum_over_them(variance, noise):
    rng = np.random.default_rng(1)
    y = rng.gamma(2, size=5_003)
    mu = y * np.exp(noise * rng.normal(size=len(y)))
    if isinstance(variance, Binary):
        y = np.sign(y // 2)
        mu = np.abs(y - rng.uniform(0.1, 1, len(y)) * min(noise, 1))
    elif variance.has_mass_at_edge and noise == 1:
        y[::3] = 0
    for weights in (None, rng.uniform(size=len(y))):
        expected = np.sum(variance.half_deviance(y, mu) * (1 if weights is None else weights))
        assert_allclose(variance.half_total(y, mu, weights), expected, rtol=1e-12)


@pytest.mark.parametrize("family", [Gamma("log"), tweedie(1.5, 0), quasipoisson])
def test_a_near_perfect_fit_to_many_rows_keeps_the_digits_of_its_deviance(family):
    rng = np.random.default_rng(1)
    x = rng.normal(size=5_000)
    fit = glm("y ~ x", {"x": x, "y": np.exp(x + 1e-4 * rng.normal(size=len(x)))}, family)
    assert_allclose(fit.deviance, np.square(fit.residuals("deviance")).sum(), rtol=1e-10)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("mean", [0.01, 3, 150, 1e4])
def test_the_poisson_deviance_of_many_rows_is_the_sum_over_them(mean, weights):
    rng = np.random.default_rng(1)
    x, w = rng.uniform(size=(2, 5_000))
    data = {"x": x, "w": w, "y": rng.poisson(mean * np.exp(x / 10))}
    fit = glm("y ~ x", data, poisson, weights=weights)
    assert_allclose(fit.deviance, np.square(fit.residuals("deviance")).sum(), rtol=1e-12)


@pytest.mark.parametrize("shape", [(0,), (50,), (3, 50), (300_000,), (3, 100_000)])
def test_tallies_are_those_of_bincount(shape):
    rng = np.random.default_rng(1)
    codes, rows = rng.integers(9, size=shape[-1], dtype=np.int8), rng.normal(size=shape[::-1]).T
    expected = [np.bincount(codes, row, 11) for row in np.atleast_2d(rows)]
    assert_allclose(tallies.tally(codes, rows, 11), np.squeeze(expected), rtol=1e-12)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_dispersion_is_the_mean_square_of_the_pearson_residuals(weights):
    rng = np.random.default_rng(1)
    x, w = rng.uniform(size=5_000), rng.integers(3, size=5_000)
    fit = glm(
        "y ~ x", {"x": x, "w": w, "y": rng.gamma(2, np.exp(x))}, Gamma("log"), weights=weights
    )
    assert_allclose(fit.dispersion * fit.df_residual, np.square(fit.residuals("pearson")).sum())


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_many_binary_rows_start_where_rows_of_unit_weight_do(link):
    rng = np.random.default_rng(1)
    x = rng.normal(size=5_000)
    data = {"x": x, "w": np.ones(len(x)), "y": x + rng.logistic(size=len(x)) > 0}
    plain, weighted = (glm("y ~ x", data, binomial(link), weights=w) for w in (None, "w"))
    assert plain.iter == weighted.iter
    assert_allclose(plain.standard_errors, weighted.standard_errors, rtol=1e-12)
