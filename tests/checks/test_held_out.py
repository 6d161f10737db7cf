"""Scores, tests and plots on fitted and held-out rows, against invariants."""

import numpy as np
import pandas as pd
import pytest
from contract_cases import CASES, DATA
from numpy.testing import assert_allclose
from scipy import stats

from pyglm import (
    FitError,
    PyglmError,
    PyglmWarning,
    binomial,
    datasets,
    feols,
    glm,
    glm_nb,
    lm,
    lrtest,
    multinom,
    negative_binomial,
    poisson,
    zeroinfl,
)

LOGISTIC, COUNTS = CASES["logistic"].fitted, glm("count ~ x + f", DATA, poisson)


@pytest.mark.parametrize("name", [name for name in CASES if name != "clogit"])
def test_the_mean_deviance_of_the_fitted_rows_is_the_fits(name):
    fit = CASES[name].fit(weights="w")
    assert_allclose(fit.score(DATA)["mean_deviance"] * DATA.w.sum(), fit.deviance, rtol=1e-6)
    assert_allclose(fit.score(), fit.score(DATA.iloc[::-1]))


def test_held_out_rows_use_the_fitted_coding_of_the_response():
    data = DATA.assign(y=pd.Categorical.from_codes(DATA.event, ["well", "ill"]))
    new = data.assign(y=data.y.astype(str))
    for fit in glm("y ~ x + f", data, binomial), multinom("y ~ x + f", data):
        assert_allclose(fit.score(new), LOGISTIC.score(), rtol=1e-6)
        ill = fit.score(new[new.y == "ill"])["brier"]
        assert_allclose(ill, np.mean((1 - LOGISTIC.fitted_values[DATA.event == 1]) ** 2))
        with pytest.raises(PyglmError, match="'dead'"):
            fit.roc(new.assign(y="dead"))


def test_a_new_level_of_the_response_is_not_sent_to_new_levels():
    fit = glm(
        "said ~ x", DATA.assign(said=np.where(DATA.x > DATA.x.shift(), "yes", "no")), binomial
    )
    with pytest.raises(PyglmError, match=r"Use one of no, yes, or leave the row out\.$"):
        fit.score(DATA.assign(said="Yes"))


def test_grouping_binary_rows_changes_no_measure():
    cells = DATA.groupby("f", observed=True).event.agg(["sum", "size"]).reset_index()
    grouped = glm("cbind(sum, size - sum) ~ f", cells, binomial)
    single = glm("event ~ f", DATA, binomial)
    assert_allclose(grouped.pseudo_r2(), single.pseudo_r2())
    assert_allclose(grouped.score(cells).iloc[1:], single.score().iloc[1:])
    assert_allclose(grouped.roc(cells).lower, single.roc().lower)


def test_lift_and_gini_rank_by_rate_and_weigh_by_exposure():
    data = pd.DataFrame({"f": [*"aabb"], "years": [10, 20, 1, 9], "y": [1, 2, 2, 3]})
    as_count = glm("y ~ f + offset(log(years))", data, poisson)
    as_rate = glm("y / years ~ f", data, "quasipoisson", weights="years")
    for fit in as_count, as_rate:
        for new in None, data:
            assert_allclose(fit.plot_lift(new, g=4).lines[0].get_ydata(), [0.1, 0.5])
            assert_allclose(fit.score(new)["gini"], 30 / 40 - 3 / 8)


def test_weights_and_offsets_that_were_arrays_must_be_given_again():
    fit = COUNTS.update(weights=DATA.w, offset=DATA["shift"])
    for given, missing in ({"weights": 1}, "offset"), ({"offset": 0}, "weights"):
        with pytest.raises(PyglmError, match=f"{missing}.* given as an array"):
            fit.score(DATA, **given)
    for weights in "w", DATA.w:
        assert_allclose(fit.score(DATA, weights=weights, offset=DATA["shift"]), fit.score())


def test_incomplete_held_out_rows_are_left_out_with_a_warning():
    new = DATA.assign(x=DATA.x.mask(DATA.index == 100), event=DATA.event.mask(DATA.index == 102))
    with pytest.warns(PyglmWarning, match="2 of the 240 rows"):
        assert_allclose(LOGISTIC.score(new), LOGISTIC.score(DATA.iloc[2:]))


def test_a_notebook_shows_the_area_and_no_thresholds():
    shown = LOGISTIC.roc()._repr_html_()
    assert shown.startswith("<p>Area under the curve") and "<table" not in shown


def test_the_calibration_of_a_rare_outcome_fills_its_axes():
    ax = glm("event ~ x", DATA, binomial, weights="1 + 99 * (1 - event)").plot_calibration()
    assert ax.get_xlim()[1] < 0.1 and ax.get_ylim()[1] < 0.1


@pytest.mark.parametrize("name", ["zeroinfl", "hurdle negbin", "glm_nb", "fepois"])
def test_a_rootogram_hangs_the_frequencies_from_a_whole_distribution(name):
    ax, y = CASES[name].fitted.plot_rootogram(max=59), DATA[CASES[name].formula.split()[0]]
    tops = ax.lines[0].get_ydata()
    assert_allclose(tops @ tops, len(DATA), rtol=1e-5)
    assert_allclose([bar.get_height() ** 2 for bar in ax.patches], np.bincount(y, minlength=60))
    assert_allclose([bar.get_y() + bar.get_height() for bar in ax.patches], tops, atol=1e-12)


def test_large_counts_share_the_bars_of_a_rootogram():
    fit = glm("fatal ~ 1", data := datasets.load("Fatalities"), poisson)
    last = stats.poisson.cdf(np.arange(16, 1003, 17), data.fatal.mean())
    tops = fit.plot_rootogram(max=1000).lines[0].get_ydata()
    assert_allclose(np.cumsum(tops**2), len(data) * last, atol=1e-8)


def test_binned_residuals_are_means_within_two_standard_errors():
    frame = pd.DataFrame({"p": LOGISTIC.fitted_values, "r": LOGISTIC.residuals("response")})
    bins = frame.sort_values("p").groupby(np.arange(240) // 16)
    lines = LOGISTIC.plot_binned().lines
    drawn = np.vstack([line.get_xydata() for line in lines[:2]])
    assert_allclose(drawn[drawn[:, 0].argsort()], bins.mean())
    assert_allclose(lines[2].get_ydata(), bins.p.agg(lambda p: np.sqrt(p @ (1 - p)) / 8))


def test_without_a_family_the_band_comes_from_the_residuals():
    fit = CASES["zeroinfl"].fitted
    residuals = fit.residuals("response")[fit.fitted_values.sort_values().index]
    errors = residuals.groupby(np.arange(240) // 24).sem()
    assert_allclose(fit.plot_binned(g=10).lines[2].get_ydata(), 2 * errors)


def test_partial_residuals_are_drawn():
    ax = LOGISTIC.plot_terms("x", partial_resid=True)
    assert_allclose(ax.lines[0].get_ydata(), LOGISTIC.residuals("partial")["x"])


def test_nested_fixed_effects_read_as_nested():
    fits = [feols(f"number ~ x | {effects}", DATA) for effects in ("f", "f + g")]
    dummies = [lm(f"number ~ x + {terms}", DATA) for terms in ("f", "f + factor(g)")]
    expected = lrtest(*dummies).table.iloc[1, 1:]
    assert_allclose(lrtest(*fits).table.iloc[1, 1:], expected)
    with pytest.warns(PyglmWarning, match="different kinds"):
        assert_allclose(lrtest(dummies[0], fits[1]).table.iloc[1, 1:], expected)


def test_the_null_model_keeps_the_offset():
    fit = COUNTS.update(". ~ . + offset(shift)")
    assert_allclose(fit.lrtest().table["Chisq"].iloc[1], fit.null_deviance - fit.deviance)


def test_the_null_model_has_an_intercept_if_the_terms_imply_one():
    assert COUNTS.update(". ~ 0 + f").lrtest().table["Df"].iloc[1] == -2
    assert COUNTS.update(". ~ 0 + x").lrtest().table["Df"].iloc[1] == -1


def test_lrtest_says_where_its_p_value_is_in_doubt():
    assert "boundary" in str(lrtest(COUNTS, CASES["glm_nb"].fitted))
    with pytest.warns(PyglmWarning, match="not nested"):
        assert np.isnan(COUNTS.lrtest("count ~ z").table.iloc[1, -1])
    with pytest.warns(PyglmWarning, match="different kinds"):
        lrtest(CASES["polr"].fitted, CASES["multinom"].fitted)


def test_a_given_theta_is_nested_in_an_estimated_one():
    given = glm("count ~ x", DATA, negative_binomial(1)), glm_nb("count ~ x", DATA)
    geometric = [zeroinfl("sparse ~ x", DATA, dist=dist) for dist in ("geometric", "negbin")]
    for smaller, larger in given, geometric:
        expected = stats.chi2.sf(2 * (larger.log_lik - smaller.log_lik), 1)
        for test in smaller.anova(larger), lrtest(smaller, larger):
            assert_allclose(test.table.iloc[1, -1], expected)


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: lrtest(COUNTS, lm("count ~ x", DATA)), FitError, "another a density"),
        (lambda: lrtest(COUNTS, COUNTS.update(subset="g > 0")), PyglmError, "different rows"),
        (lambda: lrtest(COUNTS, "z"), PyglmError, "term to drop"),
        (lambda: lrtest(COUNTS, DATA), PyglmError, "not with a DataFrame"),
        (lambda: LOGISTIC.dispersiontest(), FitError, "for Poisson fits"),
        (lambda: COUNTS.dispersiontest("2"), PyglmError, "trafo"),
        (lambda: COUNTS.dispersiontest(alternative="up"), PyglmError, "alternative"),
        (lambda: COUNTS.roc(), FitError, "binomial"),
        (lambda: LOGISTIC.plot_rootogram(), FitError, "distribution of counts"),
        (lambda: LOGISTIC.hosmer_lemeshow(DATA), PyglmError, "newdata="),
        (lambda: LOGISTIC.score(DATA.drop(columns="event")), PyglmError, "no column 'event'"),
        (lambda: LOGISTIC.score(DATA.assign(event=2)), PyglmError, "from 0 to 1"),
        (lambda: LOGISTIC.score(weights="w"), PyglmError, "newdata"),
        (lambda: LOGISTIC.update(". ~ x * f").plot_terms(), FitError, "plot_curve"),
        (lambda: LOGISTIC.plot_terms("z"), PyglmError, "'x', 'f'"),
    ],
)
def test_refusals(use, error, message):
    with pytest.raises(error, match=message):
        use()
