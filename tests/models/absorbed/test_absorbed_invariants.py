"""Absorbing a factor is the same as giving each of its levels a column."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import pyglm
from pyglm import Gamma, binomial, feglm, feols, fepois, gaussian, glm, poisson
from pyglm.models.absorbed import projection

pytestmark = pytest.mark.filterwarnings("ignore:There are only")
FAMILIES = [
    gaussian(),
    gaussian("log"),
    poisson(),
    poisson("sqrt"),
    binomial(),
    binomial("cloglog"),
    Gamma(),
    Gamma("log"),
    pyglm.inverse_gaussian("log"),
    pyglm.negative_binomial(2),
    pyglm.tweedie(1.5, 0),
]


def panel(seed, family=None, rows=400):
    """In up to three islands that share no level of a or b."""
    rng = np.random.default_rng(seed)
    island = rng.integers(0, 1 + seed % 3, rows)
    data = pd.DataFrame({name: rng.integers(0, 6, rows) + 10 * island for name in "ab"})
    data["c"], data["g"] = rng.choice(list("pqr"), (2, rows))
    data["x"], data["z"], data["o"] = rng.normal(size=(3, rows)) * [[1], [1], [0.01]]
    data["w"] = rng.integers(0, 4, rows)
    eta = 0.4 * data.x + 0.4 * np.sin(data.a) + 0.4 * np.cos(data.b)
    if family and family.is_binomial:
        return data.assign(y=1.0 * (rng.random(rows) < expit(eta)))
    if family and family.unreachable_edges:
        return data.assign(y=rng.poisson(np.exp(eta)))
    return data.assign(y=rng.poisson(20 * np.exp(eta / 3)) + 1.0)


def with_dummies(fit, data, regressors, factors, family=gaussian, **arguments):
    formula = (
        f"y ~ {' + '.join(f'interaction({f})'.replace('^', ', ') for f in factors)} + {regressors}"
    )
    rows = data.loc[fit.fitted_values.index]
    return glm(formula, rows, family, control={"epsilon": 1e-14, "maxit": 100}, **arguments)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.r_call)
def test_slopes_and_robust_errors_are_those_of_glm_with_dummies(family, seed):
    data, factors = panel(seed, family), [["a"], ["a", "b"], ["a^c", "b", "c"]][seed]
    arguments = {"weights": "w", "offset": "o"} if seed == 1 else {}
    regressors = "x * g + z + sin(a) + I(z + sin(a))"
    fit = feglm(f"y ~ {regressors} | {' + '.join(factors)}", data, family, **arguments)
    whole = with_dummies(fit, data, regressors, factors, family, **arguments)
    names = fit.coefficients.dropna().index
    assert fit.coefficients.isna().sum() == 2
    assert_allclose(fit.coefficients, whole.coefficients[fit.coefficients.index], 1e-5, 1e-6)
    assert_allclose(fit.fitted_values, whole.fitted_values, 1e-4)
    assert_allclose(fit.predict(data.loc[fit.fitted_values.index]), fit.fitted_values, 1e-7)
    assert_allclose(np.diag(fit.vcov("HC0")), np.diag(whole.vcov("HC0").loc[names, names]), 1e-4)


def test_tests_of_terms_are_those_of_glm_with_dummies():
    data = panel(0, poisson())
    fit = fepois("y ~ x + g | a + b", data)
    whole = with_dummies(fit, data, "x + g", ["a", "b"], poisson)
    for table in (
        lambda f: f.anova().table.iloc[-2:],
        lambda f: f.anova(type=2).table.iloc[-2:],
        lambda f: f.drop1(test="Chisq").table.iloc[-2:],
        lambda f: f.add1("~ . + z + x:g", test="Chisq").table,
        lambda f: f.update(". ~ . - g").anova(f).table,
        lambda f: f.effect("x").loc[["link", "ratio"], "estimate"],
    ):
        assert_allclose(table(fit), table(whole), 1e-6)
    assert_allclose(fit.confint(method="profile", parm="x"), whole.confint(parm="x"), 1e-3)
    assert fit.step("~ . + z").formula == "y ~ x | a + b"
    assert_allclose(fit.aic, whole.aic)


def test_fits_are_nested_only_if_their_effects_are():
    fit = feols("y ~ x | a + b", panel(0))
    assert fit.update(". ~ . | . - b").anova(fit).table["Pr(>F)"].iloc[1] < 0.001
    with pytest.warns(pyglm.PyglmWarning, match="not nested"):
        fit.update(". ~ . | c").anova(fit)


@pytest.mark.filterwarnings("ignore::pyglm.errors.SeparationWarning")
@pytest.mark.parametrize("seed", range(12))
def test_separation_is_that_of_glm_with_dummies(seed):
    family = [poisson(), binomial()][seed % 2]
    data = panel(seed, family, rows=60).eval("rare = 1 * (z > 1.4)")
    fit = feglm("y ~ x + rare | a + b", data, family)
    whole = with_dummies(fit, data, "x + rare", ["a", "b"], family)

    def found(report):
        return report and (report.perfectly_predicted, {"x", "rare"} & set(report.coefficients))

    assert found(fit.separation) == found(whole.separation)


def test_separation_by_a_regressor_and_the_effects_together_is_named():
    data = panel(0, poisson())
    data["s"] = np.sin(data.a) + ((data.y == 0) & (data.z > 1))
    with pytest.warns(pyglm.SeparationWarning, match="no finite estimate for s\\."):
        fit = fepois("y ~ x + s | a + b", data)
    rest = data.query("y > 0 or z <= 1")
    assert fit.separation.perfectly_predicted == len(data) - len(rest)
    assert_allclose(fit.coefficients["x"], fepois("y ~ x | a + b", rest).coefficients["x"], 1e-6)


def test_dropping_repeats_until_no_singleton_or_perfect_group_is_left():
    data = panel(0, poisson())
    # Without the zeros of b = 50, a = 50 is a singleton, and without that, b = 51 is.
    chain = pd.DataFrame({"a": [50, 0, 50, 0], "b": [50, 50, 51, 51], "y": [0, 0, 3, 2], "x": 1.0})
    fit = fepois("y ~ x | a + b", pd.concat([data, chain], ignore_index=True))
    assert fit.nobs == len(data)
    assert "2 observations removed because of groups that are fitted perfectly" in str(fit)
    assert "2 observations removed because of fixed-effect singletons" in str(fit)


def test_predictions_are_nan_unless_the_data_identifies_them():
    fit = feols("y ~ x | a + b", panel(1))
    new = pd.DataFrame({"x": 0, "a": [0, 10, 0, 99, None], "b": [1, 11, 11, 1, 1]})
    assert fit.predict(new).isna().tolist() == [False, False, True, True, True]
    # Age, period and cohort are connected, and yet only a cohort of period less age is identified.
    data = panel(0).eval("cohort = a - b")
    new = pd.DataFrame({"x": 0, "a": 3, "b": 1, "cohort": [2, 1]})
    assert feols("y ~ x | a + b + cohort", data).predict(new).isna().tolist() == [False, True]


def movers(firms):
    """Firms in a line, each linked to the next by one worker."""
    rng = np.random.default_rng(0)
    worker = np.repeat(np.arange(2 * firms), 3)
    firm = worker // 2 + np.tile([0, 0, 0, 0, 0, 1], firms)
    x = rng.normal(size=len(firm)) + firm / 100
    data = pd.DataFrame({"worker": worker, "firm": firm, "x": x, "trend": firm**2.0})
    return data.assign(y=2 * x + np.sqrt(firm) + np.sin(worker))


def test_weakly_linked_levels_are_solved_in_few_iterations(monkeypatch):
    monkeypatch.setattr(projection, "_MOST_ITERATIONS", 200)
    fit = feols("y ~ x + trend | worker + firm", movers(5000))
    assert_allclose(fit.coefficients, [2, np.nan], 1e-9)
    assert fit.residuals().abs().max() < 1e-5


def test_uneven_weights_and_an_absorbed_regressor_do_not_upset_weak_links():
    data, rng = movers(5000), np.random.default_rng(0)
    fit = feols("y ~ x + trend | worker + firm", data, weights=rng.lognormal(0, 2, len(data)))
    assert_allclose(fit.coefficients, [2, np.nan], 1e-6)


def test_a_solve_that_has_not_converged_is_not_a_fit(monkeypatch):
    monkeypatch.setattr(projection, "_MOST_ITERATIONS", 2)
    with pytest.raises(pyglm.FitError, match="did not converge"):
        feols("y ~ x | worker + firm", movers(1000))


@pytest.mark.parametrize("fitter", [feols, fepois])
def test_the_number_of_threads_changes_no_digit(fitter):
    rng, workers = np.random.default_rng(1), 30_000
    moves = rng.binomial(1, 0.3, (workers, 5)) * rng.integers(-9, 10, (workers, 5))
    firm = (rng.integers(2_000, size=(workers, 1)) + moves.cumsum(axis=1)).ravel() % 2_000
    data = pd.DataFrame(rng.normal(size=(len(firm), 5))).add_prefix("x")
    data = data.assign(y=rng.poisson(np.exp(data.x0 / 4)), firm=firm, worker=data.index // 5)
    formula = "y ~ x0 + x1 + x2 + x3 + x4 | worker + firm"
    for rows in (data, data.assign(worker=data.index // 2)):
        one, three = (fitter(formula, rows, control={"threads": k}) for k in (1, 3))
        assert one.tidy().equals(three.tidy())
        assert one.fitted_values.equals(three.fitted_values)


@pytest.mark.parametrize("family", [gaussian(), gaussian("log"), poisson(), binomial("probit")])
@pytest.mark.parametrize("order", ["a", "x"])
def test_the_size_of_the_blocks_changes_only_rounding(family, order):
    """Blocks then cut through sorted levels, and have fewer rows than there are levels."""
    data = panel(2, family).sort_values(order)
    formula, errors = "y ~ x + g + sin(a) | a + b", {"weights": "w", "cluster": "a + b^c"}
    whole, cut = (
        feglm(formula, data, family, **errors, control={"block_rows": rows}) for rows in (400, 7)
    )
    assert_allclose(cut.coefficients, whole.coefficients, 1e-9)
    assert_allclose(cut.standard_errors, whole.standard_errors, 1e-8)
    assert_allclose(cut.vcov("hetero"), whole.vcov("hetero"), 1e-8)


@pytest.mark.parametrize("levels", [127, 128, 129, 182, 256])
def test_levels_at_the_limits_of_narrow_integers_are_kept_apart(levels):
    rng = np.random.default_rng(levels)
    a = np.arange(20 * levels) % levels
    data = pd.DataFrame({"a": a, "b": rng.permutation(a), "c": rng.integers(2, size=len(a))})
    data["x"], data["y"] = rng.normal(size=(2, len(a)))
    fit = feols("y ~ x | a^c + b", data, cluster="a^b")
    whole = with_dummies(fit, data, "x", ["a^c", "b"])
    assert_allclose(fit.predict(data.loc[fit.fitted_values.index]), whole.fitted_values, 0, 1e-6)
    pairs = feols("y ~ x | a^c + b", data.eval("pair = 1000 * a + b"), cluster="pair")
    assert_allclose(fit.standard_errors, pairs.standard_errors, 1e-10)


@pytest.mark.parametrize(
    "keys",
    [
        lambda a: a - 7.0,
        lambda a: a / 2,
        lambda a: a * 1e12,
        lambda a: (10 * a - 128).astype(np.int8),
        lambda a: a * 2**40 - 2**62,
    ],
)
def test_the_type_and_spacing_of_keys_change_no_fit(keys):
    data = panel(2)
    recoded = data.assign(a=keys(data.a))
    fit, other = (feols("y ~ x | a + b", rows) for rows in (data, recoded))
    assert_allclose(other.predict(recoded), fit.predict(data), 1e-7)
    assert_allclose(other.fixef()["a"], fit.fixef()["a"], 1e-7)


@pytest.mark.parametrize("size", [10, 1e3, 1e5])
def test_adding_effects_to_a_regressor_changes_no_slope(size):
    data = panel(0)
    fit = feols("y ~ x + z | a", data, vcov="hetero")
    other = feols("y ~ x + z | a", data.assign(x=data.x + size * np.sin(data.a)), vcov="hetero")
    assert_allclose(other.coefficients, fit.coefficients, 1e-9)
    assert_allclose(other.standard_errors, fit.standard_errors, 1e-9)


@pytest.mark.parametrize("fitter", [feols, fepois])
def test_the_regressors_are_held_only_once(fitter):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100_000, 12))).add_prefix("x")
    data["y"], data["a"], data["b"] = rng.poisson(2, len(data)), data.index // 50, data.index % 70

    def peak(fit, formula, **arguments):
        fit(formula, data[:1_000])  # What a first fit imports is no part of it.
        tracemalloc.start()
        try:
            fit(formula, data, control={"threads": 1, "block_rows": 4_000}, **arguments)
            return tracemalloc.get_traced_memory()[1] / (8 * data.size)
        finally:
            tracemalloc.stop()

    assert peak(fitter, "y ~ . | a + b", cluster="b") < peak(glm, "y ~ . - a - b") + 0.7
