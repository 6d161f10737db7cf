"""What must hold of two-part count models, and what they say where there is no maximum."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from pyglm import (
    ConvergenceWarning,
    DataError,
    FormulaError,
    PyglmError,
    SeparationWarning,
    anova,
    binomial,
    datasets,
    glm,
    hurdle,
    zeroinfl,
)
from pyglm.families.counts import negative_binomial_terms
from pyglm.models.zeros.hurdle import Hurdle
from pyglm.models.zeros.inflated import ZeroInflated
from pyglm.models.zeros.two_part import BINARY_LINKS, DISTRIBUTIONS

ARTICLES = datasets.load("bioChemists")
BOTH = pytest.mark.parametrize("model", [zeroinfl, hurdle])


def simulated(seed=1, rows=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = rng.poisson(np.exp(1 + 0.3 * x)) * (rng.random(rows) < 0.7)
    return pd.DataFrame({"x": x, "f": rng.choice(list("abc"), rows), "y": y})


DATA = simulated()


@pytest.mark.parametrize("kind", [ZeroInflated, Hurdle])
@pytest.mark.parametrize("dist", DISTRIBUTIONS)
@pytest.mark.parametrize("link", BINARY_LINKS)
def test_derivatives_are_those_of_the_likelihood(kind, dist, link):
    likelihood, y, step = kind(dist, link), np.array([0.0, 0, 1, 2, 9]), 1e-5
    inputs = [np.linspace(-1, 2, 5), np.linspace(-2, -0.2, 5), *[0.4] * len(likelihood.extras)]
    terms = likelihood.rows(y, inputs)
    for j in range(len(inputs)):
        up, down = (
            likelihood.rows(y, [value + move * (k == j) for k, value in enumerate(inputs)])
            for move in (step, -step)
        )
        assert_allclose(terms.score[j], (up.log_lik - down.log_lik) / (2 * step), atol=1e-7)
        for i in range(j + 1):
            change = (up.score[i] - down.score[i]) / (2 * step)
            assert_allclose(terms.hessian.get((i, j), 0), change, atol=1e-7)


@pytest.mark.parametrize("theta", [1e-6, 0.5, 300.0])
def test_negative_binomial_probabilities_are_scipys(theta):
    y, mu = (grid.ravel() for grid in np.meshgrid([0.0, 1, 7, 5000], [1e-3, 2.0, 1e9]))
    expected = stats.nbinom.logpmf(y, theta, theta / (theta + mu))
    assert_allclose(negative_binomial_terms(y, mu, theta)[0], expected, rtol=1e-8)


@BOTH
@pytest.mark.parametrize("dist", ["poisson", "negbin"])
def test_draws_follow_the_predicted_probabilities(model, dist):
    fit = model("art ~ ment", ARTICLES, dist)
    drawn = fit.simulate(200, seed=3).to_numpy(int).ravel()
    expected = fit.predict(type="prob").mean().to_numpy()[:8]
    errors = np.sqrt(expected / len(drawn))
    assert_allclose((np.bincount(drawn)[:8] / len(drawn) - expected) / errors, 0, atol=4)


@BOTH
def test_weights_count_rows(model):
    weighted = model("art ~ fem + ment | ment", ARTICLES, "negbin", weights="kid5")
    repeated = weighted.update(
        data=ARTICLES.loc[ARTICLES.index.repeat(ARTICLES.kid5)], weights=None
    )
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-7)
    assert_allclose(weighted.standard_errors, repeated.standard_errors, rtol=1e-4)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_a_hurdles_zero_part_is_a_binomial_glm(link):
    binary = glm("art > 0 ~ ment", ARTICLES, binomial(link), control={"epsilon": 1e-14})
    fit = hurdle("art ~ fem | ment", ARTICLES, link=link)
    assert_allclose(fit.coefficients.iloc[2:], binary.coefficients, rtol=1e-5)


def test_terms_are_tested_together_without_a_bar_and_apart_with_one():
    together, apart = zeroinfl("art ~ fem + ment", ARTICLES), "art ~ fem + ment | fem + ment"
    smaller = together.update(". ~ . - fem")
    row = together.drop1(test="Chisq").table.loc["fem"]
    assert_allclose(row[["Df", "LRT"]], [2, 2 * (together.log_lik - smaller.log_lik)])
    apart = zeroinfl(apart, ARTICLES)
    smaller = apart.update(". ~ . | . - fem")
    assert smaller.formula == "art ~ fem + ment | ment"
    row = apart.drop1(test="Chisq").table.loc["zero_fem"]
    assert_allclose(row[["Df", "LRT"]], [1, 2 * (apart.log_lik - smaller.log_lik)], rtol=1e-6)
    assert apart.step().formula == smaller.formula


def test_the_poisson_lies_on_the_boundary_of_the_negative_binomial():
    poisson = hurdle("art ~ ment", ARTICLES.iloc[::12])
    negbin = poisson.update(dist="negbin")
    expected = stats.chi2.sf(2 * (negbin.log_lik - poisson.log_lik), 1) / 2
    assert anova(poisson, negbin).table["Pr(Chi)"].iloc[1] == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "seed"), [(80, 111), (3000, 5)])
def test_the_higher_of_two_peaks_is_found(rows, seed):
    """The zeros are at both ends of x, and the zero part can explain only one end."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = rng.poisson(2, rows) * (rng.random(rows) > 0.6 * (np.abs(x) > 1))

    def cost(b):
        excess, counts = special.expit(b[1] + b[2] * x), stats.poisson.pmf(y, np.exp(b[0]))
        return -np.log(excess * (y == 0) + (1 - excess) * counts).sum()

    peaks = [optimize.minimize(cost, [0.7, -3, slope]).fun for slope in (-2, 2)]
    assert abs(peaks[0] - peaks[1]) > 0.1
    assert zeroinfl("y ~ 1 | x", {"x": x, "y": y}).log_lik == pytest.approx(-min(peaks))


@pytest.mark.parametrize(
    ("model", "formula", "y", "names"),
    [
        (zeroinfl, "y ~ f | 1", DATA.y * (DATA.f != "b"), ["count_fb"]),
        (zeroinfl, "y ~ x | f", DATA.y + (DATA.f == "b"), ["zero_fb"]),
        (zeroinfl, "y ~ x | f", DATA.y * (DATA.f != "b"), ["zero_fb"]),
        (zeroinfl, "y ~ 1 | x", (DATA.x > 0) * (1 + DATA.y), ["zero_(Intercept)", "zero_x"]),
        (hurdle, "y ~ 1 | x", (DATA.x > 0) * (1 + DATA.y), ["zero_(Intercept)", "zero_x"]),
        (hurdle, "y ~ f", DATA.y * (DATA.f != "b"), ["count_fb", "zero_fb"]),
        (hurdle, "y ~ f | x", DATA.y.where(DATA.f != "b", np.sign(DATA.y)), ["count_fb"]),
    ],
)
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.filterwarnings("ignore::pyglm.ConvergenceWarning")
def test_separation_names_the_coefficients(model, formula, y, names, link):
    with pytest.warns(SeparationWarning, match="separation"):
        fit = model(formula, DATA.assign(y=y), link=link)
    assert fit.separation.coefficients == names
    assert fit.converged or link == "cauchit"  # Its tails are so heavy that it may never settle.


@pytest.mark.filterwarnings("ignore::pyglm.PyglmWarning")
def test_a_separated_coefficient_has_one_finite_end():
    data = DATA.assign(y=DATA.y + (DATA.f == "b"))
    fit = zeroinfl("y ~ x | f", data)
    lower, upper = fit.confint(parm="zero_fb", method="profile").iloc[0]
    held = zeroinfl(f"y ~ x | I(f == 'c') + offset({upper} * (f == 'b'))", data)
    assert lower == -math.inf
    assert 2 * (fit.log_lik - held.log_lik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_inflation_that_vanishes_leaves_the_poisson_fit():
    data = DATA.assign(y=np.random.default_rng(0).binomial(4, 0.4, len(DATA)))
    with pytest.warns(SeparationWarning, match="No zero inflation"):
        fit = zeroinfl("y ~ x | 1", data)
    poisson = glm("y ~ x", data, "poisson")
    assert fit.log_lik == pytest.approx(poisson.log_lik)
    assert_allclose(fit.standard_errors.iloc[:2], poisson.standard_errors, rtol=1e-4)


@BOTH
def test_an_infinite_theta_leaves_the_poisson_fit(model):
    rng = np.random.default_rng(0)
    data = DATA.assign(y=rng.binomial(8, 0.5, len(DATA)) * (DATA.y > 0))
    with pytest.warns(ConvergenceWarning, match="No overdispersion"):
        fit = model("y ~ x", data, "negbin")
    poisson = model("y ~ x", data)
    assert (fit.theta, fit.separation) == (math.inf, None)
    assert_allclose(fit.coefficients, poisson.coefficients, atol=1e-6)
    assert_allclose(fit.standard_errors, poisson.standard_errors, rtol=1e-5)


def test_a_theta_of_zero_leaves_the_logarithmic_distribution():
    positive = np.random.default_rng(0).zipf(2.2, 300)
    with pytest.warns(ConvergenceWarning, match="Theta runs to 0"):
        fit = hurdle("y ~ 1", {"y": np.append(positive, np.zeros(300))}, "negbin")
    best = optimize.minimize_scalar(
        lambda p: -stats.logser.logpmf(positive, p).sum(), bounds=(0, 1)
    )
    assert fit.theta == 0
    assert fit.log_lik == pytest.approx(600 * math.log(0.5) - best.fun)


def test_the_log_link_says_when_a_probability_reaches_one():
    with pytest.warns(ConvergenceWarning, match="has reached 1"):
        hurdle("art ~ 1 | ment + offset(log(phd))", ARTICLES, link="log")


def test_a_given_covariance_leaves_theta_without_an_error():
    fit = hurdle("art ~ ment", ARTICLES, "negbin")
    (line,) = (row for row in str(fit.summary(vcov=fit.vcov())).splitlines() if "Log(" in row)
    assert line.split()[2:] == ["NaN"] * 3


@BOTH
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"formula": "I(art + 1) ~ ment"}, DataError, "no zeros.*glm_nb"),
        ({"weights": "art"}, DataError, "no zeros"),
        ({"subset": "art == 0"}, DataError, "0 in every row"),
        ({"formula": "I(art - 1) ~ ment"}, DataError, "is -1 in .*subset="),
        ({"formula": "phd ~ ment"}, DataError, "whole numbers.*offset"),
        ({"formula": "fem ~ ment"}, DataError, "text or a factor"),
        ({"formula": "cbind(art, kid5) ~ ment"}, DataError, "several columns"),
        ({"formula": "art ~ ment | fem | phd"}, FormulaError, "at most one bar"),
        ({"dist": "nb"}, PyglmError, "dist must be one of"),
        ({"link": "identity"}, PyglmError, "link must be one of"),
    ],
)
def test_bad_input(model, arguments, error, message):
    with pytest.raises(error, match=message):
        model(**{"formula": "art ~ ment", "data": ARTICLES, **arguments})


def test_probabilities_of_huge_counts_are_refused():
    with pytest.raises(DataError, match="a probability for each of"):
        hurdle("I(y * 1e12) ~ x", DATA, "negbin").predict(type="prob")


@BOTH
def test_a_block_may_have_no_weight_or_no_positive_count(model):
    data = DATA.assign(y=DATA.y * (DATA.f != "b"), w=1.0 * (DATA.index >= 100))
    data = data.sort_values(["w", "y"])
    with pytest.warns(SeparationWarning):
        whole = model("y ~ x | f", data, "geometric", weights="w")
    with pytest.warns(SeparationWarning):
        in_blocks = whole.update(control={"block_rows": 50})
    assert in_blocks.separation == whole.separation
    assert in_blocks.log_lik == pytest.approx(whole.log_lik)
