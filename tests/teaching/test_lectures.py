"""The two example scripts give the figures that the lectures print."""

import contextlib
import io
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.special import expit

ROOT = Path(__file__).parents[2]

SUMMARY = """
Call:
glm(formula = low ~ age, family = binomial, data = birthwt)

Deviance Residuals:
    Min       1Q   Median       3Q      Max
-1.0402  -0.9018  -0.7754   1.4119   1.7800

Coefficients:
            Estimate Std. Error z value Pr(>|z|)
(Intercept)  0.38458    0.73212   0.525    0.599
age         -0.05115    0.03151  -1.623    0.105

(Dispersion parameter for binomial family taken to be 1)

    Null deviance: 234.67  on 188  degrees of freedom
Residual deviance: 231.91  on 187  degrees of freedom
AIC: 235.91

Number of Fisher Scoring iterations: 4
"""
PROBABILITIES = """0.0115 0.0175 0.0263 0.0395 0.0590 0.0871 0.1268 0.1809 0.2516 0.3385 0.4378
0.5424 0.6434 0.7330 0.8069 0.8641 0.9064 0.9364"""
ODDS = """0.0117 0.0178 0.0271 0.0412 0.0627 0.0954 0.1451 0.2209 0.3362 0.5117 0.7788 1.1853 1.8040
2.7456 4.1787 6.3598 9.6794 14.7317"""


def run(name, folder):
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        variables = runpy.run_path(str(ROOT / "examples" / name))
    pyplot.close("all")
    pictures = {path.name for path in folder.glob("*.png")}
    return SimpleNamespace(**variables, printed=printed.getvalue(), pictures=pictures)


@pytest.fixture(scope="module")
def stat149(tmp_path_factory):
    return run("stat149.py", tmp_path_factory.mktemp("stat149"))


@pytest.fixture(scope="module")
def rowe(tmp_path_factory):
    return run("rowe.py", tmp_path_factory.mktemp("rowe"))


def assert_prints_as(values, text):
    figures = text.split()
    pairs = zip(np.ravel(values), figures, strict=True)
    assert [f"{v:.{len(figure.partition('.')[2])}f}" for v, figure in pairs] == figures


def test_stat149_summary(stat149):
    assert "\n".join(map(str.rstrip, stat149.printed.splitlines())).startswith(SUMMARY)


def test_stat149_figures(stat149):
    assert_prints_as(stat149.fit.coefficients, "0.38458192 -0.05115294")
    assert_prints_as(stat149.standard_errors, "0.73212479 0.03151376")
    assert_prints_as(stat149.wald, "-1.0503563 1.81952014 -0.1129188 0.01061290")
    assert_prints_as(stat149.odds_factor, "0.95")


def test_stat149_effects(stat149):
    for change in stat149.changes.values():
        assert change["link"] == pytest.approx(5 * -0.05115294)
        assert change["ratio"] == pytest.approx(np.exp(5 * -0.05115294))
    young, middle, old = (change["response"] for change in stat149.changes.values())
    assert young < middle < old < 0
    assert stat149.steepest == pytest.approx(0.5, abs=0.013)  # A year moves it by 0.013.
    assert stat149.by_effect == pytest.approx(stat149.by_formula)


def test_stat149_theory(stat149):
    np.testing.assert_allclose(stat149.score, 0, atol=1e-6)
    # R's covariance uses the weights from before its last step.
    np.testing.assert_allclose(stat149.inverse_information, stat149.fit.vcov(), rtol=1e-4)
    np.testing.assert_allclose(stat149.line.coefficients, stat149.least_squares)
    assert stat149.at_sixty < 0


def test_stat149_pictures(stat149):
    labels = [ax.get_ylabel() for ax in stat149.panels]
    assert labels == ["Log odds of low", "Odds of low", "Probability of low"]
    assert stat149.panels[0].lines[0].get_xdata()[[0, -1]].tolist() == [14, 45]


def test_rowe_grid(rowe):
    for search in (rowe.best, rowe.wider):
        assert search.coefficients.tolist() == [-5.71, 0.21]
        assert_prints_as(search.log_lik, "-7.110252")
    assert_prints_as(rowe.table["p"], PROBABILITIES)
    assert_prints_as(rowe.table["odds"], ODDS)
    assert_prints_as(rowe.odds_ratio, "1.5220")


def test_rowe_maximum(rowe):
    for climb in (rowe.ascent, rowe.newton):
        assert climb.converged
        assert_prints_as([*climb.coefficients, climb.log_lik], "-5.655486 0.207782 -7.109951")


def test_rowe_homework_1(rowe):
    assert rowe.drawn["x"].tolist() == list(range(10, 61, 5))
    assert 0 <= rowe.climbed.log_lik - rowe.searched.log_lik < 1e-3


def test_rowe_homework_2_counts_the_separated(rowe):
    """A sample is separated just when its responses are sorted, which has a known chance."""
    p = expit(-10 + 0.3 * np.arange(10, 61, 5))
    rising = [np.arange(11) >= k for k in range(12)]
    chance = sum(np.where(y, p, 1 - p).prod() for y in [*rising, *(~y for y in rising[1:-1])])
    assert rowe.study.separated.mean() == pytest.approx(chance, abs=4 * 0.5 / 100)
    assert rowe.study.estimates[rowe.study.separated].isna().all(axis=None)
    assert f"{rowe.study.separated.sum():,} are separated" in rowe.printed


def test_rowe_homework_3(rowe):
    np.testing.assert_allclose(rowe.own_climb.coefficients, rowe.own_fit.coefficients, rtol=1e-6)
    assert 0 <= rowe.own_fit.log_lik - rowe.own_search.log_lik < 0.01
    spread = rowe.own_study.summary()["sd"]
    np.testing.assert_allclose(spread, rowe.own_fit.standard_errors, rtol=0.15)


def test_the_scripts_draw_the_pictures_of_their_pages(stat149, rowe):
    shown = {p.name for p in (ROOT / "docs" / "images").iterdir() if p.name[:4] in ("rowe", "stat")}
    assert shown | {"birthwt.png"} <= stat149.pictures | rowe.pictures
