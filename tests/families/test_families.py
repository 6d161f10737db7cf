"""Links, variances and deviances against R, and their derivatives against differences."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pyglm import (
    Gamma,
    PyglmError,
    SeparationWarning,
    binomial,
    gaussian,
    glm,
    inverse_gaussian,
    negative_binomial,
    poisson,
    power,
    quasi,
    tweedie,
)
from pyglm.families import as_family, for_binary_response

R = json.loads((Path(__file__).parents[1] / "recorded/hard_fits.json").read_text())["families"]
UNIT_LINKS = ("logit", "probit", "cauchit", "cloglog")
FAMILIES = [
    *map(binomial, (*UNIT_LINKS, "log")),
    *map(poisson, ("log", "sqrt", "identity")),
    *(gaussian("inverse"), Gamma(), inverse_gaussian(), negative_binomial(2)),
    quasi(power(0.25), "mu^2"),
]
MEANS, Y = np.array([0.1, 0.35, 0.8]), np.array([0.5, 0.25, 1.0])
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.r_call)
POWERS = [tweedie(1.5), tweedie(1.2, 0), tweedie(2.5, 0.5), quasi("log", "mu^0.5")]
with_powers = pytest.mark.parametrize("family", FAMILIES + POWERS, ids=lambda f: f.r_call)


def derivative(function, at):
    step = 1e-5 * np.abs(at)
    return (function(at + step) - function(at - step)) / (2 * step)


@each_family
def test_values_are_those_of_r(family):
    eta = family.link.apply(MEANS)
    y = np.array(R[family.r_call]["y"], float)
    ours = {
        "eta": eta,
        "slope": family.link.slope(eta, MEANS),
        "variance": family.variance(MEANS),
        "deviance": 2 * family.variance.half_deviance(y, MEANS),
    }
    for name, values in ours.items():
        np.testing.assert_allclose(values, R[family.r_call][name], rtol=1e-12)
    np.testing.assert_allclose(family.link.inverse(eta), MEANS, rtol=1e-12)


@with_powers
def test_score_and_observed_information_are_derivatives(family):
    def working(eta):
        return family.working(eta, family.link.inverse(eta), Y, None)

    eta = family.link.apply(MEANS)
    slope = derivative(lambda at: family.variance.half_deviance(Y, family.link.inverse(at)), eta)
    np.testing.assert_allclose(working(eta)[1], -slope, rtol=1e-6)
    observed = family.observed_weights(eta, MEANS, *working(eta))
    curvature = -derivative(lambda at: working(at)[1], eta)
    np.testing.assert_allclose(observed, curvature, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("link", UNIT_LINKS)
def test_tails_continue_the_deviance_past_the_clamps(link):
    family = binomial(link)
    near = family.tails.cost(Y, family.link.apply(MEANS)).value
    np.testing.assert_allclose(near, family.variance.half_deviance(Y, MEANS))
    y, eta = np.array([1.0, 0.0, 1.0]), np.array([-60.0, 45.0, 0.3])
    for tails in (family.tails, for_binary_response(family).tails):
        cost = tails.cost(y, eta)
        slopes = derivative(lambda at, tails=tails: np.array(tails.cost(y, at)[:2]), eta)
        np.testing.assert_allclose([cost.slope, cost.curvature], slopes, rtol=1e-5, atol=1e-9)


def test_negative_binomial_deviance_keeps_its_digits():
    y, huge = np.array([0.0]), np.array([1e30])
    expected = 2 * np.log1p(huge / 2)
    np.testing.assert_allclose(negative_binomial(2).variance.half_deviance(y, huge), expected)
    limit = poisson().variance.half_deviance(Y, MEANS)
    np.testing.assert_allclose(negative_binomial(1e13).variance.half_deviance(Y, MEANS), limit)


@with_powers
def test_pickles(family):
    assert pickle.loads(pickle.dumps(family)) == family


@pytest.mark.parametrize(
    "make",
    [
        lambda: binomial("logti"),
        lambda: quasi(variance="mu^x"),
        lambda: tweedie("1.5"),
        lambda: tweedie(1.5, np.nan),
        lambda: as_family(tweedie),
        lambda: negative_binomial(-1),
        lambda: power(-1),
        lambda: as_family(print),
    ],
)
def test_bad_arguments_are_refused(make):
    with pytest.raises(PyglmError):
        make()


@pytest.mark.parametrize(
    ("family", "y", "mu", "weight", "scale", "expected"),
    [
        # R: dpois(1e15 + 3e7, 1e15, TRUE), dgamma(1 + 1e-7, 1e14, 1e14, log = TRUE),
        # dbinom(3e13 + 5e6, 1e14, 0.3, TRUE), dnbinom(3, 1e14, mu = 2.5, log = TRUE) and so on
        (poisson(), 1e15 + 3e7, 1e15, 1, 1, -18.638326741160014),
        (Gamma(), 1 + 1e-7, 1, 1, 1e-14, 14.699157051086985),
        (binomial(), 0.3 + 5e-8, 0.3, 1e14, 1, -16.851948433433314),
        (negative_binomial(1e14), 3, 2.5, 1, 1, -1.5428872736056352),
        (negative_binomial(2), 1e12, 2e12, 1, 1, -28.631021115929048),
    ],
)
def test_densities_keep_their_digits(family, y, mu, weight, scale, expected):
    y, mu, weight = np.array([[y], [mu], [weight]], float)
    density = family.distribution.log_density(y, mu, weight, None, scale)
    np.testing.assert_allclose(density, expected, rtol=1e-9)


CLAIMS = {"y": [0, 1, 3, 2, 7, 0, 9], "x": [1, 2, 3, 4, 5, 6, 7]}


@pytest.mark.parametrize("family", [tweedie(1.5, 0), quasi("log", "mu^1.5")])
def test_power_variance_fits_as_statmod(family):
    fit = glm("y ~ x", CLAIMS, family)  # R: glm(y ~ x, statmod::tweedie(1.5, 0), d)
    np.testing.assert_allclose(fit.coefficients, [-0.7519, 0.4017], atol=5e-5)
    np.testing.assert_allclose([fit.null_deviance, fit.deviance], [20.941, 14.617], atol=5e-4)
    assert np.isnan(fit.aic)


@pytest.mark.parametrize(("exponent", "limit"), [(1 + 1e-12, poisson()), (2 - 1e-12, Gamma())])
def test_power_deviance_is_continuous_in_the_exponent(exponent, limit):
    halves = tweedie(exponent).variance.half_deviance(Y, MEANS)
    np.testing.assert_allclose(halves, limit.variance.half_deviance(Y, MEANS), rtol=1e-10)


def test_tweedie_zeros():
    with pytest.warns(SeparationWarning):
        glm("y ~ I(x %in% c(1, 6))", CLAIMS, tweedie(1.3, 0))
    with pytest.raises(PyglmError, match="positive values"):
        glm("y ~ x", CLAIMS, tweedie(2.5, 0))


@pytest.mark.parametrize("name", ["mine", "logit", "log"])
def test_a_custom_link_is_known_by_its_functions(name):
    data = {"y": [0, 0, 1, 0, 1, 1, 0, 1], "x": range(8)}
    families = {
        link: binomial(replace(binomial(link).link, name=name)) for link in ("probit", "cloglog")
    }
    assert families["probit"] != families["cloglog"]
    for link, family in families.items():
        expected = glm("y ~ x", data, binomial(link)).coefficients
        np.testing.assert_allclose(glm("y ~ x", data, family).coefficients, expected)


def _twice(values, *others):
    return 2 * values


def test_a_custom_link_is_pickled_with_its_functions():
    link = replace(power(1), apply=_twice, inverse=_twice, slope=_twice, relative_curvature=_twice)
    assert pickle.loads(pickle.dumps(link)) == link != power(1)


@pytest.mark.parametrize(
    ("make", "name", "ending"),
    [
        (binomial, "logti", "Did you mean 'logit'?"),
        (binomial, "loglog", "change sign."),
        (Gamma, "1/mu", "Write 'inverse'."),
        (Gamma, "1/mu^3", "not '1/mu^3'."),
        (as_family, "poison", "Did you mean 'poisson'?"),
        (as_family, "multinomial", "Use multinom()."),
        (as_family, "betabinomial", "not 'betabinomial'."),
        (as_family, "zipoisson", "not 'zipoisson'."),
        (as_family, "inverse_gamma", "not 'inverse_gamma'."),
    ],
)
def test_suggestions_keep_the_meaning(make, name, ending):
    with pytest.raises(PyglmError) as caught:
        make(name)
    assert str(caught.value).endswith(ending)
