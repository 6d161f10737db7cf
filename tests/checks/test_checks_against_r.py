"""The checks of a model, against what tests/recorded/checks.R recorded."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pyglm import Gamma, binomial, cv_glm, datasets, dispersiontest, glm, lrtest, poisson, zeroinfl

R = json.loads((Path(__file__).parents[1] / "recorded/checks.json").read_text("utf-8"))
BIRTHS, ARTICLES, TREES = map(datasets.load, ("birthwt", "bioChemists", "trees"))
SMALL, LARGE = (glm(f, BIRTHS, binomial) for f in ("low ~ age", "low ~ age + smoke + lwt"))
COUNTS = glm("art ~ fem + kid5 + ment", ARTICLES, poisson)


@pytest.mark.parametrize(
    ("name", "others"), [("several", (SMALL, LARGE)), ("null", ()), ("term", ("smoke",))]
)
def test_lrtest_prints_as_lmtest(name, others):
    found, expected = str(lrtest(LARGE, *others)), R["lrtest"][name]
    assert [*map(str.rstrip, found.splitlines())] == [*map(str.rstrip, expected.splitlines())]


def test_lrtest_updates_one_part():
    table = zeroinfl("art ~ fem + ment | ment", ARTICLES).lrtest(". ~ . - fem | .").table
    assert_allclose(table.iloc[1], R["lrtest"]["inflated"], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("plain", ()), ("less", (1, "less")), ("square", (2, "two.sided")), ("root", (np.sqrt,))],
)
def test_dispersiontest(name, arguments):
    test = dispersiontest(COUNTS, *arguments)
    assert_allclose([test.statistic, test.p_value, test.estimate], R["dispersion"][name])


def test_pseudo_r2():
    assert_allclose(COUNTS.pseudo_r2(), R["pseudo_r2"]["counts"])
    assert_allclose(LARGE.pseudo_r2().iloc[:3], R["pseudo_r2"]["binary"])


def test_held_out_rows():
    is_held_out, expected = np.arange(1, 190) % 3 == 0, R["held_out"]
    fit = glm("low ~ ns(lwt, 2) + factor(race) + smoke", BIRTHS[~is_held_out], binomial)
    rows = BIRTHS[is_held_out]
    roc, test = fit.roc(rows, level=0.9), fit.hosmer_lemeshow(5, newdata=rows)
    assert_allclose([roc.lower, roc.auc, roc.upper], expected["auc"])
    assert_allclose(test.statistic, expected["hosmer_lemeshow"])
    assert_allclose(test.p_value, stats.chi2.sf(expected["hosmer_lemeshow"], 5))
    assert_allclose(fit.score(rows), [*expected["scores"], roc.auc, 2 * roc.auc - 1])


class RecordedDraws(np.random.Generator):
    def __init__(self):
        super().__init__(np.random.PCG64(0))
        self.left = np.array(R["boot"]["indices"])

    def integers(self, _, size):
        drawn, self.left = np.split(self.left, [size[0]])
        return drawn


@pytest.mark.parametrize("statistic", [None, lambda fit: fit.coefficients])
def test_the_bootstrap_of_the_same_resamples(statistic):
    fit = glm("Volume ~ log(Girth)", TREES, Gamma("log"))
    found = fit.bootstrap(199, statistic, seed=RecordedDraws())
    assert_allclose(found.replicates, R["boot"]["replicates"], rtol=1e-8)
    ends = np.hstack([found.confint(0.8, "percentile"), found.confint(0.8)])
    assert_allclose(ends, R["boot"]["ends"], rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "fit", "cost"),
    [
        ("plain", LARGE, None),
        ("wrong", LARGE, lambda y, p: np.mean(abs(y - p) > 0.5)),
        ("curved", glm("low ~ ns(lwt, 3) + smoke", BIRTHS, binomial), None),
        ("weighted", glm("Volume ~ Girth", TREES, Gamma("log"), weights="Height"), None),
    ],
)
def test_leaving_one_out(name, fit, cost):
    assert_allclose(cv_glm(fit, cost=cost).delta, R["cv"][name], rtol=1e-7)


def test_term_plots():
    figure = glm("low ~ poly(lwt, 2) + factor(race)", BIRTHS, binomial).plot_terms()
    (curve, levels), z = map(np.array, R["termplot"]), stats.norm.ppf(0.975)
    assert_allclose(figure.axes[0].lines[0].get_xydata(), curve[:, :2], atol=1e-8)
    ends = np.array(figure.axes[1].collections[0].get_segments())[:, :, 1]
    assert_allclose(ends, levels[:, 1:2] + levels[:, 2:] * [-z, z], atol=1e-8)
