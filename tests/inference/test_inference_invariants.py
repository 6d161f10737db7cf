"""Inference gives the same answer however a model is written, stored or started."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import PyglmError, anova, binomial, datasets, glm, model_matrix, poisson, quasi

BIRTHWT = datasets.load("birthwt")
FIT = glm("low ~ age + smoke", BIRTHWT, binomial)
COVARIANCES = [{}, {"vcov": "HC3"}, {"cluster": "id"}]


def counts(rows, levels):
    rng = np.random.default_rng(0)
    u, z = rng.integers(-15, 15, rows), rng.normal(size=rows)
    columns = {"u": u, "z": z, "year": u + 2000, "time": u + 1.7e9, "w": np.arange(rows) % 7}
    columns |= {"g": pd.Categorical(rng.integers(0, levels, rows)), "id": rng.integers(0, 30, rows)}
    return pd.DataFrame(columns | {"y": rng.poisson(np.exp(1 + 0.02 * u + 0.2 * z))})


@pytest.mark.parametrize("robust", COVARIANCES)
@pytest.mark.parametrize(
    ("template", "far", "moved"), [("{0} * z", "time", "z"), ("poly({0}, 3, raw=TRUE)", "year", "")]
)
def test_effects_and_joint_tests_do_not_depend_on_the_origin(template, far, moved, robust):
    def answers(name):
        fit = glm("y ~ " + template.format(name), counts(400, 2), poisson)
        slopes = [f"{label} = 0" for label in fit.coefficients.index[1:]]
        effect = fit.effect(moved or name, **robust).to_numpy().ravel()
        return [*effect, fit.linear_hypothesis(slopes, **robust).statistic]

    assert_allclose(answers(far), answers("u"), rtol=1e-6)


def test_type_two_wald_tests_do_not_depend_on_the_origin():
    near, far = (glm(f"y ~ {name} * z", counts(400, 2), poisson) for name in ("u", "time"))
    tables = [fit.anova(type=2, test="Wald").table.to_numpy() for fit in (near, far)]
    assert_allclose(*tables, rtol=1e-5)


@pytest.mark.parametrize("test", ["Chisq", "Rao"])
@pytest.mark.parametrize("terms", ["0 + age", "factor(ui) + factor(ui):factor(race)"])
def test_add1_tests_the_model_that_update_fits_even_when_terms_recode_each_other(terms, test):
    fit = glm(f"low ~ {terms}", BIRTHWT, binomial)
    table = fit.add1("~ . + factor(race) + factor(smoke)", test=test).table
    assert table.loc["<none>", "Deviance"] == pytest.approx(fit.deviance)
    for term, row in table.iloc[1:].iterrows():
        larger = fit.update(f"~ . + {term}")
        assert_allclose(row.iloc[:3], [larger.rank - fit.rank, larger.deviance, larger.aic])
        assert_allclose(row.iloc[-1], anova(fit, larger, test=test).table.iloc[1, -1], rtol=1e-6)


@pytest.mark.parametrize("terms", ["z + g", "0 + z + g", "u + z:g"])
def test_a_large_factor_gives_what_its_dummy_columns_give(terms):
    data = counts(1500, 45)
    fit = glm(f"y ~ {terms}", data, poisson, weights="w", control={"block_rows": 400})
    assert fit._model.solution.factorization.extra is not None
    x = model_matrix(f"~ {terms}", data).to_numpy()
    columns = pd.DataFrame(x).add_prefix("x").assign(y=data.y)
    plain = glm("y ~ 0 + .", columns, poisson, weights=data.w)
    assert_allclose(fit.hatvalues(), plain.hatvalues())
    assert_allclose(fit.predict(data[:3], se_fit=True), plain.predict(se_fit=True)[:3])
    for robust in ({"type": "HC3"}, {"cluster": data.id}, {"cluster": data.u // 2}):
        assert_allclose(fit.vcov(**robust), plain.vcov(**robust), atol=1e-12)
    own = fit.coefficients.index.str.contains("g")
    centred = (x - x.mean(axis=0) * ("0" not in terms))[:, own]
    variances = (centred @ fit.vcov().loc[own, own].to_numpy() * centred).sum(axis=1)
    assert_allclose(fit.predict(type="terms", se_fit=True).iloc[:, -1] ** 2, variances)


def test_errors_for_each_row_never_take_rows_times_levels():
    fit = glm("y ~ z + g", counts(40_000, 1000), poisson)
    tracemalloc.start()
    fit.predict(se_fit=True), fit.predict(type="terms", se_fit=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 40_000 * 30


def test_a_perfect_linear_fit_has_intervals_of_no_width():
    fit = glm("I(2 * age) ~ age + smoke", BIRTHWT)
    assert_allclose(fit.confint(), [[0, 0], [2, 2], [0, 0]], atol=1e-10)


def test_an_effect_ignores_a_weightless_row_whose_mean_is_invalid():
    data = pd.DataFrame({"x": [1, 2, 3, 4, 100], "y": [1, 1.2, 1.3, 1.6, 1], "w": [1, 1, 1, 1, 0]})
    family = quasi("1/mu^2", "mu^3")
    weighted, shorter = glm("y ~ x", data, family, weights="w"), glm("y ~ x", data[:4], family)
    assert_allclose(weighted.effect("x", 0.1), shorter.effect("x", 0.1), rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.predict(offset=BIRTHWT.age), "for the rows of newdata"),
        (lambda: FIT.predict(BIRTHWT, offset="age"), "an array or a Series"),
        (lambda: FIT.confint(parm=1), "parm must be one of"),
        (lambda: FIT.step(steps=1.5), "a whole number"),
        (lambda: FIT.linear_hypothesis(3), "as text"),
        (lambda: FIT.linear_hypothesis("age / 0 = 1"), "divides by zero"),
        (lambda: FIT.linear_hypothesis(["age = smoke", "age = 0", "smoke = 1"]), "follows from"),
        (lambda: FIT.linear_hypothesis(["age", "smoke"], cluster="ui"), "too few clusters"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with np.errstate(all="raise"), pytest.raises(PyglmError, match=message):
        call()
