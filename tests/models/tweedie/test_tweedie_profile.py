"""The Tweedie distribution and the profile of its power, against mgcv's density."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded_fits import assert_close
from scipy import integrate, stats

from pyglm import (
    ConvergenceWarning,
    DataError,
    FitError,
    PyglmError,
    datasets,
    glm,
    tweedie,
    tweedie_profile,
)
from pyglm.families.compound_poisson import CompoundPoisson

R = json.loads((Path(__file__).parents[2] / "recorded/linear.json").read_bytes())
quine = datasets.load("quine")
ONE = np.ones(1)


def test_the_density_is_that_of_mgcv():
    for (power, scale), rows in pd.DataFrame(R["densities"]).groupby(["power", "dispersion"]):
        y, mu = rows["y"].to_numpy(), rows["mu"].to_numpy()
        found = CompoundPoisson(power).log_density(y, mu, np.ones(len(y)), None, scale)
        assert_close(found, rows["log_density"], rtol=1e-10)


@pytest.mark.parametrize("scale", [1e-9, 1e-13, 1e-20])
def test_a_tiny_dispersion_gives_the_normal_density(scale):
    found = CompoundPoisson(1.5).log_density(4 * ONE, 4 * ONE, ONE, None, scale)
    assert_close(found, [stats.norm.logpdf(0, scale=math.sqrt(8 * scale))], rtol=1e-10)


@pytest.mark.parametrize(("power", "scale"), [(1.1, 1), (1.5, 0.01), (1.5, 8), (1.9, 0.5)])
@pytest.mark.parametrize("y", [0.0, 2.5, 4.0, 9.0])
def test_the_tails_are_integrals_of_the_density(power, scale, y):
    distribution = CompoundPoisson(power)

    def density(value):
        return math.exp(distribution.log_density(value * ONE, 3 * ONE, ONE, None, scale)[0])

    with np.errstate(divide="ignore"):
        below, at, above = np.exp(distribution.log_masses(y * ONE, 3 * ONE, ONE, scale)).ravel()
    assert below + at + above == pytest.approx(1)
    pieces = [(y, y + 6), (y + 6, math.inf)]
    integral = sum(integrate.quad(density, *ends, epsabs=0)[0] for ends in pieces)
    assert above == pytest.approx(integral, rel=1e-6, abs=0)


@pytest.mark.parametrize("case", R["profiles"].values(), ids=R["profiles"])
def test_the_profile_is_that_of_r(case):
    given = {"link_power": case["link_power"], **dict(case["arguments"])}
    found = tweedie_profile(case["formula"], quine, powers=[1.8, 1.2, 1.5], **given)
    assert_close(found.table, case["table"], rtol=1e-6)
    assert_close([found.power, found.log_lik, found.dispersion], case["peak"], rtol=5e-5)
    assert_close([found.lower, found.upper], case["ends"], rtol=2e-5)
    assert found.fit.family == tweedie(found.power, case["link_power"])
    assert_close(found.fit.update().coefficients, found.fit.coefficients)
    assert math.isnan(found.fit.aic)


def test_the_power_of_simulated_amounts_is_recovered():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.normal(size=5000), "years": rng.uniform(0.1, 2, 5000)})
    claims = rng.poisson(data["years"] * np.exp(0.2 * data["x"]))
    data["y"] = rng.gamma(1.5 * claims, 100 * np.exp(0.2 / 1.5 * data["x"])) / data["years"]
    found = tweedie_profile("y ~ x", data, weights="years", level=0.99)
    assert found.lower < 3.5 / 2.5 < found.upper < found.lower + 0.05  # (shape + 2) / (shape + 1)
    drawn = found.fit.simulate(20, seed=1)
    assert (drawn == 0).mean(axis=None) == pytest.approx((claims == 0).mean(), abs=0.03)
    assert drawn.mean(axis=None) == pytest.approx(data["y"].mean(), rel=0.05)


def test_dask_and_rows_of_weight_zero_change_nothing():
    dd = pytest.importorskip("dask.dataframe")
    given = {"formula": "Days ~ Eth", "powers": 1.5}
    found = tweedie_profile(data=dd.from_pandas(quine, 3), weights="1 * (Sex == 'F')", **given)
    assert_close(found.table, tweedie_profile(data=quine, subset="Sex == 'F'", **given).table)


def test_a_search_that_is_too_narrow_says_so():
    with pytest.warns(ConvergenceWarning, match="highest at the edge"):
        assert tweedie_profile("Days ~ Eth", quine, powers=[1.7, 1.8]).power == 1.7
    with pytest.warns(ConvergenceWarning, match="interval reaches beyond"):
        found = tweedie_profile("Days ~ Eth", quine, powers=[1.45, 1.8])
    assert math.isnan(found.lower) and found.power < found.upper
    assert "Widen powers=" in str(found).replace("\n", " ")


def test_the_plot_shows_the_table():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    found = tweedie_profile("Days ~ Eth", quine)
    curve, points = found.plot(ax=figure.add_subplot()).lines[:2]
    assert_close(points.get_xydata(), found.table[["power", "log_lik"]])
    assert curve.get_ydata().max() == pytest.approx(found.log_lik, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "given", "error", "message"),
    [
        ("Days ~ Eth", {"powers": [1, 1.5]}, PyglmError, "powers must be"),
        ("Days ~ Eth", {"powers": []}, PyglmError, "powers must be"),
        ("Days ~ Eth", {"powers": "all"}, PyglmError, "powers must be"),
        ("Days ~ Eth", {"link_power": None}, PyglmError, "link_power must be"),
        ("Days ~ Eth", {"level": 95}, PyglmError, "level must"),
        ("I(Days - 1) ~ Eth", {}, DataError, "0 or more"),
        ("I(0 * Days) ~ Eth", {}, DataError, "0 in every row"),
        ("as.numeric(Eth) ~ Eth", {}, FitError, "perfect"),
    ],
)
def test_bad_input_is_refused(formula, given, error, message):
    with pytest.raises(error, match=message):
        tweedie_profile(formula, quine, **given)


def test_only_a_power_between_1_and_2_can_be_drawn_from():
    with pytest.raises(FitError, match="between 1 and 2"):
        glm("I(Days + 1) ~ Eth", quine, tweedie(2.5, 0)).simulate()


@pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")
def test_a_start_whose_means_cannot_be_squared_is_rescued():
    fit = glm("Days ~ Eth", quine, tweedie(1.5, 0))
    assert_close(fit.update(start=[420, 0]).coefficients, fit.coefficients, rtol=1e-5)


def test_the_fit_has_the_likelihood_of_its_profile_and_a_pickled_profile_no_rows():
    data = datasets.load("quine").rename(index="NAME{}".format)
    found = tweedie_profile("Days ~ Eth", data, powers=[1.5])
    assert found.fit.log_lik == pytest.approx(found.log_lik)
    assert np.isnan([found.fit.aic, found.fit.bic]).all()
    pickled = pickle.dumps(found)
    assert b"NAME" not in pickled
    assert len(pickled) < 1000
    assert str(pickle.loads(pickled)) == str(found)
    with pytest.raises(PyglmError, match="Refit"):
        _ = pickle.loads(pickled).fit
