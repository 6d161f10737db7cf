"""The table for a paper: R's numbers, the same under any contrasts, and what it says of itself."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyglm
from pyglm import Gamma, binomial, datasets, glm, lm, poisson, regression_table
from pyglm.errors import PyglmError, SeparationWarning

R = json.loads((Path(__file__).parents[1] / "recorded/averages.json").read_text())
NUMBERS = ["estimate", "lower", "upper", "p_value"]
d = datasets.load("birthwt")
d["origin"] = pd.Categorical(
    np.array(["white", "black", "other"])[d.race - 1], ["white", "other", "black"]
)


def test_crude_and_adjusted_ratios_are_those_of_r_on_the_same_rows():
    fit = glm("low ~ age + origin + smoke", d.assign(smoke=d.smoke.where(d.ftv < 4)), binomial)
    table = regression_table(fit, crude=True, per={"age": 10}).table
    estimated = table[table.remark != "reference"]
    assert_allclose(estimated[NUMBERS], R["adjusted"], 1e-5)
    assert_allclose(estimated[[f"crude_{name}" for name in NUMBERS]], R["crude"], 1e-5)
    assert list(table.level) == ["", "white", "other", "black", ""]
    assert list(table.events) == [sum(R["events"]), *R["events"], sum(R["events"])]
    assert list(table.n) == [sum(R["n"]), *R["n"], sum(R["n"])]


@pytest.mark.parametrize(
    ("formula", "contrasts"),
    [
        ("low ~ origin * smoke", {"origin": "contr.sum"}),
        ("low ~ ordered(origin) * smoke", None),
        ("low ~ C(origin, contr.helmert) * smoke", None),
        ("low ~ 0 + origin * smoke", None),
    ],
)
def test_levels_are_against_the_reference_whatever_the_contrasts(formula, contrasts):
    found = glm(formula, d, binomial, contrasts=contrasts).regression_table(True)
    expected = glm("low ~ origin * smoke", d, binomial).regression_table(True)
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-5)
    assert "what they interact with" in " ".join(found.notes)


def test_a_chosen_reference_is_kept():
    table = lm("bwt ~ origin", d, contrasts={"origin": "contr.SAS"}).regression_table().table
    means = d.groupby("origin", observed=True).bwt.mean()
    assert list(table.remark) == ["", "", "reference"]
    assert_allclose(table.estimate[:2], means.iloc[:2] - means["black"])


def test_a_rate_has_events_and_exposure_and_its_crude_ratio_keeps_the_offset():
    table = glm("ftv ~ origin + age", d, poisson, offset="log(lwt)").regression_table(True).table
    totals = d.groupby("origin", observed=True)[["ftv", "lwt"]].sum()
    assert_allclose(table[["events", "exposure"]][:3], totals)
    rates = (totals.ftv / totals.lwt).to_numpy()
    assert_allclose(table.crude_estimate[1:3], rates[1:] / rates[0], 1e-6)


def test_grouped_trials_count_as_their_rows_do():
    cells = d.groupby("origin", observed=True, as_index=False).low.agg(["sum", "size"])
    found = glm("cbind(sum, size - sum) ~ origin", cells, binomial).regression_table().table
    expected = glm("low ~ origin", d, binomial).regression_table().table
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("fit", "heading"),
    [
        (lambda: glm("low ~ smoke", d, binomial("log")), " RR (95% CI)"),
        (lambda: glm("low ~ smoke", d, binomial("probit")), "Beta (95% CI)"),
        (lambda: glm("ftv ~ smoke", d, poisson), "IRR (95% CI)"),
        (lambda: glm("bwt ~ smoke", d, Gamma("log")), "Ratio (95% CI)"),
        (lambda: pyglm.polr("factor(race) ~ smoke", d), "OR (95% CI)"),
        (lambda: pyglm.clogit("low ~ smoke + strata(race)", d), "OR (95% CI)"),
        (lambda: pyglm.feols("bwt ~ smoke | race", d), "Beta (95% CI)"),
        (lambda: pyglm.multinom("origin ~ smoke", d), "each against white"),
        (lambda: pyglm.hurdle("ftv ~ smoke", d), "zero (OR)"),
    ],
)
def test_the_link_names_the_measure_and_a_lone_variable_is_its_own_crude(fit, heading):
    found = fit().regression_table(crude=True)
    assert heading in str(found)
    assert_allclose(found.table.crude_estimate, found.table.estimate, 1e-4)


def test_robust_errors_are_those_of_odds_ratios():
    fit = glm("low ~ age + smoke", d, binomial)
    found = fit.regression_table(level=0.9, cluster="age")
    assert_allclose(found.table[NUMBERS], fit.odds_ratios(0.9, cluster="age").iloc[1:])
    assert "90% CI" in str(found)
    assert "clustered by age" in str(found)


def test_a_curve_has_only_a_joint_test():
    fit = glm("low ~ ns(age, 3) + smoke", d, binomial)
    row = fit.regression_table(labels={"age": "Age"}).table.iloc[0]
    assert (row.variable, row.remark, np.isnan(row.estimate)) == ("Age", "curve", True)
    assert_allclose(row.p_value, R["curve"], 1e-5)


def test_separated_and_aliased_rows_have_words_for_numbers():
    with pytest.warns(SeparationWarning):
        fit = glm("low ~ factor(ftv) + age + I(2 * age)", d, binomial)
    table = fit.regression_table().table.iloc[[5, 7]]
    assert list(table.remark) == ["no finite estimate", "not estimable"]
    assert table[NUMBERS].isna().all(axis=None)


def test_small_numbers_keep_their_digits():
    assert "4.4e-06 (" in str(lm("bwt ~ I(lwt * 1e6)", d).regression_table())
    assert "0.0044 (" in str(lm("bwt ~ I(lwt * 1e3)", d).regression_table())
    assert "0.999 (0.997, 1.000)" in str(glm("low ~ I(lwt * 10)", d, binomial).regression_table())
    assert "<0.001" in str(lm("bwt ~ low", d).regression_table())


def test_exports_escape_labels():
    table = glm("low ~ origin", d, binomial).regression_table(labels={"origin": "<b>|5%"})
    assert "<b>" not in table.to_html()
    assert r"\|5%" in table.to_markdown()
    assert r"5\%" in table.to_latex()


def test_a_dask_frame_gives_the_same():
    found, expected = (
        lm("bwt ~ ordered(race) + age", data).regression_table(True).table
        for data in (dd.from_pandas(d, npartitions=2), d)
    )
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"per": {"agee": 10}}, "Did you mean 'age'"),
        ({"per": {"origin": 10}}, "a number with one coefficient"),
        ({"per": {"age": 0}}, "positive number"),
        ({"labels": ["Age"]}, "must be a dict"),
        ({"crude": "yes"}, "True or False"),
        ({"crude": True, "vcov": np.eye(4)}, "Name a type"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(PyglmError, match=message):
        glm("low ~ age + origin", d, binomial).regression_table(**arguments)


@pytest.mark.parametrize("family", [pyglm.tweedie(1.5, 0), pyglm.quasi("log", "mu^2")], ids=str)
def test_amounts_have_ratios_and_no_events(family):
    fit = pyglm.glm("bwt ~ smoke", pyglm.datasets.load("birthwt"), family)
    text = str(fit.regression_table())
    assert "Ratio (95% CI)" in text and "Events" not in text
