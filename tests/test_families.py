"""Links, variances and deviances against R, and their derivatives against differences."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from pyglm import (
    Gamma,
    PyglmError,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    power,
    quasi,
)
from pyglm.families import as_family, for_binary_response

R = json.loads((Path(__file__).parent / "recorded/hard_fits.json").read_text())["families"]
UNIT_LINKS = ("logit", "probit", "cauchit", "cloglog")
FAMILIES = [
    *map(binomial, (*UNIT_LINKS, "log")),
    *map(poisson, ("log", "sqrt", "identity")),
    *(gaussian("inverse"), Gamma(), inverse_gaussian(), negative_binomial(2)),
    quasi(power(0.25), "mu^2"),
]
MEANS, Y = np.array([0.1, 0.35, 0.8]), np.array([0.5, 0.25, 1.0])
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.r_call)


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


@each_family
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


@each_family
def test_pickles(family):
    assert pickle.loads(pickle.dumps(family)) == family


@pytest.mark.parametrize(
    "make",
    [
        lambda: binomial("logti"),
        lambda: quasi(variance="mu^4"),
        lambda: negative_binomial(-1),
        lambda: power(-1),
        lambda: as_family(print),
    ],
)
def test_bad_arguments_are_refused(make):
    with pytest.raises(PyglmError):
        make()
