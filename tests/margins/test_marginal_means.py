"""Marginal means, trends and contrasts, against R's emmeans and against invariants."""

import json
import math
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import pyglm
from pyglm import binomial, datasets, emmeans, glm, limits, lm, multinom
from pyglm.errors import PyglmError, SeparationWarning
from pyglm.margins.adjustments import tukey_tail
from pyglm.margins.means import Request, marginal_means

R = json.loads((Path(__file__).parents[1] / "recorded" / "means.json").read_text())
BIRTHWT = datasets.load("birthwt")
FIT = glm("low ~ factor(race) * smoke + log(lwt)", BIRTHWT, family=binomial)
INTERVALS = ["estimate", "std_error", "df", "lower", "upper"]


def assert_like_r(table, columns, recorded, tolerance):
    ours, theirs = table[columns].to_numpy(), np.array(recorded, float)
    assert_allclose(np.where(np.isinf(ours), np.nan, ours), theirs, tolerance, tolerance / 10)


@pytest.mark.parametrize("case", R["means"], ids=lambda c: f"{c['model']['fun']} {c['specs']}")
def test_means_and_contrasts_are_those_of_emmeans(case):
    model, options = case["model"], case["options"] or {}
    function = getattr(pyglm, model["fun"].replace(".", "_"))
    fit = function(model["formula"], datasets.load(model["data"]), **(model["arguments"] or {}))
    means = (fit.emtrends if "var" in options else fit.emmeans)(case["specs"], **options)
    compared = means.contrast(case["method"], case["adjust"]).table
    tolerance = 1e-6 if model["fun"] == "lm" else 2e-4  # R iterates to other tolerances.
    assert_like_r(means.table, INTERVALS, case["means"], tolerance)
    assert compared["contrast"].tolist() == case["labels"]
    if (case["adjust"] or case["method"]) in ("mvt", "consec"):
        tolerance = 2e-2  # R simulates these, and so do we.
    assert_like_r(compared, [*INTERVALS[:3], "statistic", "p_value"], case["tests"], tolerance)
    if tolerance == 2e-2:
        reach = np.diff(np.array(case["intervals"], float)[:, 3:])[:, 0]
        assert_allclose(compared["upper"] - compared["lower"], reach, 1e-2)
    else:  # R's qtukey is accurate to four decimals.
        assert_like_r(compared, INTERVALS, case["intervals"], max(tolerance, 1e-5))


def test_the_studentized_range_is_that_of_r():
    for t, means, df, p in R["range"]:
        assert_allclose(
            tukey_tail(np.array([t]), means, df if df < 1e6 else math.inf), p, 1e-5, 1e-8
        )


@pytest.mark.parametrize("df", [1, 2, 7, 300, 1e8])
def test_the_range_of_two_means_is_a_t_test_far_into_the_tail(df):
    t = np.array([0, 0.5, 3, 12, 30])
    assert_allclose(tukey_tail(t, 2, df), 2 * special.stdtr(df, -t), 1e-7)


def test_mvt_is_repeatable_and_agrees_with_tukey_in_a_balanced_design():
    means = lm("breaks ~ wool * tension", datasets.load("warpbreaks")).emmeans("~ wool * tension")
    simulated, exact = means.pairs("mvt").table, means.pairs().table
    assert simulated.equals(means.pairs("mvt").table)
    assert_allclose(simulated["p_value"], exact["p_value"], atol=2e-3)
    assert_allclose(simulated["upper"] - simulated["lower"], exact["upper"] - exact["lower"], 1e-3)


def test_polynomial_contrasts_are_exact_for_many_levels():
    x = np.tile(np.arange(25.0), 2)
    fit = lm("y ~ factor(x)", {"x": x, "y": x**2 + np.repeat([-1, 1], 25)})
    assert_allclose(fit.emmeans("x").contrast("poly").table["statistic"][2:], 0, atol=1e-9)


def test_ways_of_naming_the_variables_agree():
    expected = emmeans(FIT, "~ race | smoke").pairs().table
    for specs, by in [("race", "smoke"), (["race"], ["smoke"]), ("~ factor(race) | smoke", None)]:
        assert FIT.emmeans(specs, by=by).pairs().table.equals(expected)
    assert list(expected)[:3] == ["contrast", "smoke", "estimate"]
    overall = FIT.emmeans("~ 1").table["estimate"]
    assert_allclose(overall, FIT.emmeans("race").table["estimate"].mean())
    control = FIT.emmeans("race").contrast("trt.vs.ctrl", ref=3).table["contrast"]
    assert control.tolist() == ["race1 - race3", "race2 - race3"]


def test_a_grid_of_many_factors_is_averaged_without_being_written_out():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"f{k}": rng.choice(list("abcdefgh"), 500) for k in range(12)})
    data["y"] = rng.normal(size=500)
    fit = lm("y ~ . + f1:f2", data)
    # Weighted as the rows are, the mean of a least squares fit is the mean of the response.
    assert_allclose(fit.emmeans("~ 1", weights="proportional").table["estimate"], data["y"].mean())
    assert_allclose(fit.emmeans("f0").pairs().table["estimate"][0], -fit.coefficients["f0b"])
    with pytest.raises(PyglmError, match=f"limit is {limits.GRID_CELLS:,}"):
        fit.emmeans("f0", mode="response")


def test_means_need_no_rows():
    model = FIT._model
    kept = "spec outcome predictors parameters bread divergent_directions response_notes"
    bare = SimpleNamespace(**{name: getattr(model, name) for name in kept.split()})
    bare.require_whole_predictor, bare.has_rows = lambda purpose: None, False
    reference = pickle.dumps(FIT._reference)
    assert len(reference) < 1000
    request = Request("race", None, None, "proportional", None, 0.95)
    arguments = pickle.loads(reference), FIT._covariance(None, None), request, "link", None
    assert marginal_means(bare, *arguments).table.equals(
        FIT.emmeans("race", weights="proportional").table
    )


def test_dask_gives_the_same_means():
    dd = pytest.importorskip("dask.dataframe")
    data = BIRTHWT.assign(group=BIRTHWT["race"].map({1: "w", 2: "b", 3: "o"})).sort_values("ftv")
    formula = "low ~ group * smoke + factor(ftv > 0) + age + I(ptl > 0)"
    tables = [
        glm(formula, rows, binomial, subset="lwt > 95", weights="age", offset="lwt / 100")
        .emmeans("group", weights="proportional")
        .table
        for rows in (data, dd.from_pandas(data, npartitions=7, sort=False))
    ]
    pd.testing.assert_frame_equal(*tables, rtol=1e-7)


def test_a_conditional_logit_gives_odds_ratios():
    fit = pyglm.clogit("case ~ factor(spontaneous) + strata(stratum)", datasets.load("infert"))
    ratios = fit.emmeans("spontaneous", "response").contrast("trt.vs.ctrl").table["estimate"]
    assert_allclose(ratios, np.exp(fit.coefficients))


def test_a_contrast_that_the_model_fixes_at_zero_has_no_test():
    fit = lm("bwt ~ factor(race) + poly(age, 2)", BIRTHWT)
    table = fit.emtrends("race", "age").contrast("eff").table
    assert (table["estimate"] == 0).all()
    assert table["p_value"].isna().all()


@pytest.mark.parametrize(("function", "specs"), [(glm, "ftv"), (multinom, "~ low | ftv")])
def test_means_that_rest_on_separation_warn(function, specs):
    with pytest.warns(SeparationWarning):
        fit = function("low ~ factor(ftv)", BIRTHWT, *[binomial] * (function is glm))
    with pytest.warns(SeparationWarning, match="no finite estimate"):
        means = fit.emmeans(specs)
    with pytest.warns(SeparationWarning, match="no finite estimate"):
        means.pairs()
    assert "no finite" not in str(fit.emmeans(specs, at={"ftv": [0, 1]}).pairs())


def test_the_table_says_what_was_compared_and_escapes_it():
    data = BIRTHWT.assign(df=BIRTHWT["race"].map({1: "<w>", 2: "b_1", 3: "o"}))
    pairs = glm("low ~ df + smoke + age", data, binomial).emmeans("df", "response").pairs()
    text = " ".join(str(pairs).split())
    for words in ("Odds ratios", "Averaged over smoke", "age = 23.24", "Tukey", "logit scale"):
        assert words in text
    assert "<w>" not in pairs.to_html()
    assert r"b\_1" in pairs.to_latex()
    assert "| contrast" in pairs.to_markdown()


def test_a_plot_shows_each_interval():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pairs = FIT.emmeans("~ race | smoke", type="response").pairs()
    ax = pairs.plot()
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, pairs.table[["lower", "upper"]])
    assert ax.get_xscale() == "log"
    pyplot.close(ax.figure)


def test_delta_method_and_dose_p_are_those_of_car_and_mass():
    fit = glm(
        "low ~ factor(race) + smoke + age", BIRTHWT, binomial("cloglog"), control={"epsilon": 1e-14}
    )
    table = fit.delta_method(list(R["delta"])).table
    assert_allclose(
        table[["estimate", "std_error", "lower", "upper"]], [*R["delta"].values()], 1e-6
    )
    doses = pyglm.dose_p(fit, ["(Intercept)", "age"], [0.1, 0.3]).table
    assert_allclose(doses[["estimate", "std_error"]], R["doses"], 1e-6)


def test_delta_method_reads_names_as_they_are_printed():
    table = FIT.delta_method(
        ["(Intercept)", "Intercept", "log(lwt)", "`factor(race)2:smoke`"]
    ).table
    names = ["(Intercept)", "(Intercept)", "log(lwt)", "factor(race)2:smoke"]
    assert_allclose(table["std_error"], FIT.standard_errors[names])
    aliased = lm("bwt ~ age + I(2 * age)", BIRTHWT).delta_method(["age", "age / `I(2 * age)`"])
    assert aliased.table["estimate"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.emmeans("rase"), "Did you mean 'race'"),
        (lambda: FIT.emmeans("pairwise ~ race"), r"call \.pairs\(\)"),
        (lambda: FIT.emmeans("~ race - smoke"), "names of columns"),
        (lambda: FIT.emmeans(3), "in text"),
        (lambda: FIT.emmeans("race", type="odds"), "type must be one of"),
        (lambda: FIT.emmeans("race", weights="cells"), "weights must be one of"),
        (lambda: FIT.emmeans("race", offset="log(n)"), "one finite number"),
        (lambda: FIT.emmeans("race", level=95), "between 0 and 1"),
        (lambda: FIT.emmeans("race", at={"race": [1, 7]}), "level that was not fitted"),
        (lambda: FIT.emmeans("race", at={"lwt": -1}), r"log\(lwt\) is undefined at lwt = -1"),
        (lambda: FIT.emmeans("race", at={"lwt": []}), "one or more finite values"),
        (lambda: FIT.emmeans("lwt").pairs(), "nothing to compare"),
        (lambda: FIT.emmeans("race").pairs("tukee"), "Did you mean 'tukey'"),
        (lambda: FIT.emmeans("race").contrast({"a": [1, -1]}), "needs 3 finite weights"),
        (lambda: FIT.emmeans("race").contrast("eff", ref=1), "control of 'trt.vs.ctrl'"),
        (lambda: FIT.emtrends("smoke", "race"), "has no slope"),
        (lambda: multinom("factor(race) ~ smoke", BIRTHWT).emmeans("smoke"), r"~ race \| smoke"),
        (lambda: emmeans(BIRTHWT, "race"), "needs a fitted model"),
        (lambda: FIT.delta_method("smok + 1"), "Did you mean 'smoke'"),
        (lambda: FIT.delta_method("system('ls')"), "function of one argument"),
        (lambda: FIT.delta_method("log(-smoke)"), "no finite value"),
        (lambda: FIT.dose_p(p=50), "between 0 and 1"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(PyglmError, match=message):
        call()
