"""The scale and the unit of a mean or an effect are the ones asked for, or are named."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyglm import DataError, PyglmError, datasets, lm, polr, regression_table, zeroinfl

RECORDED = json.loads((Path(__file__).parents[1] / "recorded/robust_terms.json").read_text())
R = RECORDED["means"]
LOOMS = datasets.load("warpbreaks").eval("p = breaks / 100")
CARS = datasets.load("mtcars")
MEASURES = ["estimate", "std_error", "lower", "upper"]


def means(response, type="response", data=LOOMS):
    return lm(f"{response} ~ tension", data).emmeans("tension", type=type)


@pytest.mark.parametrize("response", R)
def test_transformed_responses_are_undone_as_in_r(response):
    found = means(response)
    np.testing.assert_allclose(found.table[MEASURES], R[response]["means"], rtol=1e-8)
    np.testing.assert_allclose(found.pairs().table["estimate"], R[response]["pairs"], rtol=1e-8)


@pytest.mark.parametrize(
    ("response", "function"),
    [
        ("1/breaks", lambda y: 1 / y),
        ("I(100/(breaks + 1))", lambda y: 100 / (y + 1)),
        ("qlogis(p)", lambda p: np.log(p / (1 - p))),
        ("-sqrt(breaks)/2 + 1", lambda y: 1 - np.sqrt(y) / 2),
        ("scale(log10(breaks), 1, 2)", lambda y: (np.log10(y) - 1) / 2),
    ],
)
def test_transforming_the_means_again_gives_those_of_the_link(response, function):
    back, link = means(response).table, means(response, "link").table
    np.testing.assert_allclose(function(back["estimate"]), link["estimate"])
    assert (back["lower"] < back["upper"]).all()
    ends = ["lower", "upper"]
    np.testing.assert_allclose(np.sort(function(back[ends].to_numpy())), link[ends])


def test_an_interval_of_a_reciprocal_that_passes_zero_has_no_upper_end():
    data = pd.DataFrame({"y": [1, 100, 2, 200], "tension": list("aabb")})
    table = means("1/y", data=data).table
    assert np.isposinf(table["upper"]).all()
    assert (table["lower"] > 0).all()


def test_what_is_not_undone_is_named():
    with pytest.warns(UserWarning, match="stay on that scale"):
        found = means("I(breaks^2)")
    assert found.table.equals(means("I(breaks^2)", "link").table)
    partly = means("log(100 - breaks)")
    assert "means of 100 - breaks, on the response" in str(partly)
    link = means("log(100 - breaks)", "link").table["estimate"]
    np.testing.assert_allclose(partly.table["estimate"], np.exp(link))


def test_the_control_may_be_a_position_unless_the_levels_are_numbers():
    found = means("breaks")
    by_name, by_place = (found.contrast("trt.vs.ctrl", "none", ref=ref) for ref in ("M", 2))
    assert by_place.table.equals(by_name.table)
    with pytest.raises(PyglmError, match="ref"):
        lm("mpg ~ factor(cyl)", CARS).emmeans("cyl").contrast("trt.vs.ctrl", ref=2)


@pytest.mark.parametrize(
    ("column", "unit"),
    [
        (pd.Timestamp("2020-01-01") + pd.to_timedelta(CARS.wt, "D"), "day"),
        (pd.to_timedelta(CARS.wt, "h"), "hour"),
    ],
)
def test_times_move_by_a_named_unit(column, unit):
    fit, slope = lm("mpg ~ t", CARS.assign(t=column)), lm("mpg ~ wt", CARS).coefficients["wt"]
    for found, label in [
        (fit.avg_comparisons(), f"+1 {unit}"),
        (fit.avg_slopes(), f"dY/dX per {unit}"),
    ]:
        assert found.table.loc[0, ["contrast", "estimate"]].tolist() == [
            label,
            pytest.approx(slope),
        ]
    effect, trend = fit.effect("t"), fit.emtrends("~ 1", "t")
    assert [effect["estimate"].iloc[0], trend.table["estimate"][0]] == pytest.approx([slope] * 2)
    assert f"raised by 1 {unit}," in str(effect)
    assert f"per {unit}" in str(trend)
    given = fit.avg_comparisons({"t": 30}).table["contrast"][0]
    assert given == ("+30 seconds" if unit == "day" else "+30 hours")


@pytest.mark.parametrize(
    "term",
    ["floor(wt)", "log(round(wt))", "I(wt %/% 2)", "as.numeric(cut(wt, 3))", "I(hp * (wt > 3))"],
)
def test_a_slope_through_a_step_function_warns(term):
    with pytest.warns(UserWarning, match="jumps"):
        lm(f"mpg ~ {term}", CARS).avg_slopes("wt")


def test_a_step_past_the_breaks_asks_for_a_pair():
    with pytest.raises(DataError, match=r"move wt between a pair"):
        lm("mpg ~ cut(wt, 3)", CARS).avg_comparisons()


def test_a_linear_model_has_t_intervals_in_its_table():
    assert "CI = t confidence" in str(regression_table(lm("mpg ~ wt", CARS)))


def test_means_of_a_zero_model_are_its_predictions_at_the_mean_offset():
    data = datasets.load("bioChemists").eval("t = log(phd)")
    fit, new = zeroinfl("art ~ fem | fem", data, offset="t"), {"fem": ["Men", "Women"]}
    for given, offset in [(None, data.t.mean()), (0, 0.0), (1.5, 1.5)]:
        found = fit.emmeans("fem", offset=given).table["estimate"]
        np.testing.assert_allclose(found, fit.predict(new, offset=offset))


def test_weights_of_an_ordinal_model_cluster_as_repeated_rows_do():
    data = datasets.load("housing")
    repeated = data.loc[data.index.repeat(data.Freq)]
    weighted = polr("Sat ~ Cont", data, weights="Freq").vcov(cluster="Type:Infl")
    np.testing.assert_allclose(
        weighted, polr("Sat ~ Cont", repeated).vcov(cluster="Type:Infl"), 1e-6
    )


@pytest.mark.parametrize("terms", RECORDED["nested"])
def test_nested_factors_are_averaged_within_their_nests_as_in_r(terms):
    data = LOOMS.iloc[3:].assign(grade=lambda d: np.where(d.tension == "L", "one", "two"))
    fit = lm(f"breaks ~ {terms}", data)
    for by, expected in RECORDED["nested"][terms].items():
        np.testing.assert_allclose(fit.emmeans(f"~ {by}").table[MEASURES[:2]], expected)
    assert fit.emmeans("~ tension | grade").table["estimate"].notna().sum() == 3
    chosen = fit.emmeans("grade", at={"tension": ["H", "L"]}).table["estimate"]
    np.testing.assert_allclose(chosen, fit.emmeans("tension").table["estimate"][[0, 2]])
