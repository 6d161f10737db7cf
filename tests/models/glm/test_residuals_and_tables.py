"""Partial and quantile residuals, tables of type 3, and tests between Firth fits."""

import json
from pathlib import Path

import numpy as np
import pytest
from recorded_fits import assert_close
from scipy import stats

import pyglm
from pyglm import FitError, PyglmError, PyglmWarning, anova, binomial, datasets, glm, poisson

R = json.loads((Path(__file__).parents[2] / "recorded/linear.json").read_bytes())
EVERY_CASE = pytest.mark.parametrize("case", R["glm"].values(), ids=R["glm"])
warpbreaks = datasets.load("warpbreaks")


def fitted(case):
    data = datasets.load(case["data"])
    return glm(case["formula"], data, case["family"], **dict(case["arguments"]))


@EVERY_CASE
def test_partial_residuals_are_those_of_r(case):
    assert_close(fitted(case).residuals("partial")[:4], case["partial"])


@EVERY_CASE
def test_quantile_residuals_are_uniform_between_the_ends_that_statmod_has(case):
    low, high = np.transpose(case["quantile"])
    fit = fitted(case)
    drawn = stats.norm.cdf([fit.residuals("quantile", seed=seed)[:12] for seed in range(200)])
    for found, share in ((drawn.min(axis=0), 0), (drawn.mean(axis=0), 0.5), (drawn.max(axis=0), 1)):
        assert (np.abs(found - low - share * (high - low)) <= 0.07 * (high - low) + 1e-6).all()


@pytest.mark.parametrize(
    "family",
    [pyglm.negative_binomial(2), pyglm.inverse_gaussian("log"), pyglm.tweedie(1.4, 0)],
    ids=lambda family: family.name,
)
def test_quantile_residuals_are_normal_under_the_model(family):
    rng = np.random.default_rng(3)
    data = {"x": rng.normal(size=4000)}
    weights = None if family.theta else rng.uniform(0.5, 3, 4000)
    data["y"] = np.ceil(np.exp(data["x"] / 2) * rng.gamma(2, size=4000))
    data["y"] = glm("y ~ x", data, family, weights=weights).simulate(seed=1)["sim_1"]
    residuals = glm("y ~ x", data, family, weights=weights).residuals("quantile", seed=2)
    assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_a_far_outlier_has_a_finite_quantile_residual():
    residuals = glm("y ~ 1", {"y": [*[5] * 999, 100]}, poisson).residuals("quantile", seed=1)
    low, high = stats.norm.isf(stats.poisson.sf([99, 100], 5.095))
    assert low < residuals.iloc[-1] < high


def test_quantile_residuals_on_dask_repeat_with_a_seed_and_differ_between_partitions():
    dd = pytest.importorskip("dask.dataframe")
    fit = glm("breaks ~ wool", dd.concat([dd.from_pandas(warpbreaks, 1)] * 2), poisson)
    first, again = (fit.residuals("quantile", seed=1).compute().to_numpy() for _ in range(2))
    assert (first == again).all()
    assert (first[:54] != first[54:]).all() and np.abs(first[:54] - first[54:]).max() < 0.5


def test_quantile_residuals_need_a_distribution():
    with pytest.raises(FitError, match="no distribution"):
        glm("breaks ~ wool", warpbreaks, "quasipoisson").residuals("quantile")
    with pytest.warns(PyglmWarning), pytest.raises(FitError, match="whole counts"):
        glm("I(breaks / 2) ~ wool", warpbreaks, poisson).residuals("quantile")
    with pytest.raises(PyglmError, match="not random"):
        glm("breaks ~ wool", warpbreaks, poisson).residuals(seed=1)


@pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")
@pytest.mark.parametrize("test", ["LR", "Wald", "F"])
@EVERY_CASE
def test_type_3_tables_are_those_of_car(case, test):
    assert_close(fitted(case).anova(type=3, test=test).table, case["type3"][test], rtol=1e-5)


def test_type_3_warns_unless_the_contrasts_sum_to_zero():
    fit = glm("breaks ~ wool * tension", warpbreaks, poisson)
    with pytest.warns(PyglmWarning, match="contrasts of wool.*tension do not sum to zero"):
        fit.anova(type=3)
    fit.update(contrasts={"wool": "contr.sum", "tension": "contr.helmert"}).anova(type=3)


def test_nested_firth_fits_are_compared_as_by_logistf():
    large = glm("case ~ age + oc + vic + dia", datasets.load("sex2"), binomial, method="firth")
    small = large.update("case ~ age + vic")
    assert_close(
        anova(small, large).table.iloc[1][["Deviance", "Df", "Pr(>Chi)"]], R["firth"], 1e-5
    )
    assert_close(anova(large, small).table["Pr(>Chi)"].iloc[1], R["firth"][2], 1e-5)
    for other in ("case ~ vis", "case ~ age - 1", "case ~ age + offset(oc)"):
        with pytest.raises(FitError, match="some terms left out"):
            anova(large.update(other), large)
