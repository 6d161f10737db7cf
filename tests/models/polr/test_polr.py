"""polr against MASS and ordinal, in the tails, and on awkward data."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pyglm import datasets, polr
from pyglm.errors import DataError, FitError, PyglmError, PyglmWarning, SeparationWarning
from pyglm.models.polr.latent import LATENT

R = json.loads((Path(__file__).parents[2] / "recorded/ordinal_and_matched.json").read_bytes())
wine, housing, birthwt = map(datasets.load, ("wine", "housing", "birthwt"))
wine = wine.astype({"judge": int, "bottle": int})
FIT = polr("rating ~ temp + contact", wine)
COUNTS = polr("Sat ~ Infl + Type + Cont", housing, weights="Freq")
DISTRIBUTIONS = {
    "logistic": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}


@pytest.mark.parametrize("method", LATENT)
def test_each_link_with_weights_and_an_offset_is_as_in_r(method):
    fit = polr("rating ~ temp + contact", wine, method, weights="judge %% 3", offset="bottle/10")
    # clm ends the scale at 1e5, which cuts a little off the Cauchy tails.
    expected, tolerance = R["links"][method], 1e-3 if method == "cauchit" else 1e-7
    assert_allclose([*fit.coefficients, *fit.zeta], expected["estimates"], rtol=tolerance)
    assert_allclose(fit.vcov(), expected["vcov"], rtol=tolerance, atol=tolerance / 10)
    assert_allclose(fit.log_lik, expected["log_lik"], rtol=tolerance)


def test_the_printed_forms_are_those_of_mass():
    assert str(COUNTS.summary()).split("\n\n")[1:] == R["counts"]["summary"].split("\n\n")[1:]
    # MASS has the last of seven digits wrong, so the layout is compared with those hidden.
    ours, theirs = (
        re.sub(r"(\.\d{5})\d+", r"\1", text).split("\n\n")[1:]
        for text in (str(COUNTS), R["counts"]["print"])
    )
    assert ours == theirs


def test_weights_count_cases():
    assert_allclose([COUNTS.nobs, COUNTS.df_residual, COUNTS.bic], R["counts"]["totals"])
    repeated = polr(COUNTS.formula, housing.loc[housing.index.repeat(housing.Freq)])
    assert_allclose(COUNTS.glance(), repeated.glance())
    assert_allclose(COUNTS.brant().table, repeated.brant().table)


def test_intervals_predictions_and_robust_errors_are_as_in_r():
    assert_allclose(FIT.confint(), R["profile"], rtol=1e-3)
    assert_allclose(FIT.predict(wine.iloc[[0, 7]], "probs"), R["probs"], rtol=1e-5)
    assert_allclose(FIT.vcov("HC0"), R["robust"], rtol=1e-4)
    means = FIT.emmeans("~ temp").table[["estimate", "std_error"]]
    assert_allclose(means, [list(row.values()) for row in R["latent"]], rtol=1e-4)


def test_tidy_has_the_cut_points_with_their_profile_intervals():
    table = FIT.tidy(conf_int=True, exponentiate=True)
    assert table.coef_type.tolist() == ["coefficient"] * 2 + ["scale"] * 4
    assert_allclose(table.estimate[2:], np.exp(FIT.zeta))
    assert_allclose(table[["conf_low", "conf_high"]].iloc[2], np.exp(R["first_cut"]), rtol=1e-5)


def test_a_cut_point_is_profiled_past_a_close_neighbour():
    y = np.repeat([1, 2, 3], [30, 1, 30])
    ends = polr("y ~ 1", {"y": y}).confint(parm="1|2").iloc[0]
    # With the other cut free, this is the likelihood of 30 successes in 61 trials.
    rise = stats.binom.logpmf(30, 61, 30 / 61) - stats.binom.logpmf(
        30, 61, stats.logistic.cdf(ends)
    )
    assert_allclose(2 * rise, stats.chi2.ppf(0.95, 1), rtol=1e-5)


@pytest.mark.parametrize("method", LATENT)
@pytest.mark.parametrize("lower", [-200.0, -30.0, -0.5, 5.0, 30.0, 200.0])
def test_intervals_are_accurate_in_the_far_tails(method, lower):
    law, upper = DISTRIBUTIONS[method], lower + 1
    near, far = law.logsf([lower, upper]) if lower > 0 else law.logcdf([upper, lower])

    def at(by_lower, by_upper):
        with np.errstate(over="ignore"):
            cuts = np.array([-np.inf, lower + by_lower, upper + by_upper, np.inf])
            return np.ravel(LATENT[method].interval(cuts, np.array([1]), np.zeros(1)))

    found, step = at(0, 0), 1e-4
    assert_allclose(found[0], near + np.log(-np.expm1(far - near)), rtol=1e-10)
    by_lower, by_upper = at(step, 0) - at(-step, 0), at(0, step) - at(0, -step)
    slopes = [by_lower[0], by_upper[0], by_lower[1], by_upper[2], by_upper[1]]
    assert_allclose(found[1:], np.divide(slopes, 2 * step), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("method", LATENT)
def test_probabilities_sum_to_one_however_far_out(method):
    fit = polr(
        "rating ~ response", wine.assign(response=wine.response + 30 * (wine.judge % 2)), method
    )
    found = fit.predict({"response": [-np.inf, -1e5, 50, 1e5, np.inf, np.nan]}, "probs")
    assert_allclose(found.iloc[:5].sum(axis=1), 1, rtol=1e-12)
    assert found.iloc[0, 0] == found.iloc[4, -1] == 1
    assert found.iloc[5].isna().all()


def test_brant_is_the_wald_test_of_separate_logits():
    table = polr("pmin(ftv, 3) ~ age + lwt", birthwt).brant().table
    assert table.index.tolist() == ["Omnibus", "age", "lwt"]
    assert table.Df.tolist() == [4, 2, 2]
    assert_allclose(table.Chisq, R["brant"], rtol=1e-6)


def test_brant_gives_no_test_where_a_logit_is_separated():
    with pytest.warns(PyglmWarning, match="no finite estimate for 1\\|2_tempwarm"):
        assert FIT.brant().table.Chisq.isna().tolist() == [True, True, False]
    with pytest.raises(FitError, match="method='logistic'"):
        FIT.update(method="probit").brant()
    with pytest.raises(FitError, match="has none"):
        FIT.update(". ~ 1").brant()


def test_an_intercept_is_assumed():
    with pytest.warns(PyglmWarning, match="an intercept is needed and assumed"):
        fit = polr("rating ~ 0 + temp + contact", wine)
    assert_allclose(fit.zeta, FIT.zeta)


def test_a_class_with_no_weight_is_left_out_like_an_empty_one():
    empty = FIT.update(subset="rating != 3")
    with pytest.warns(PyglmWarning, match="No row of class '3' has any weight"):
        weightless = FIT.update(weights="1 * (rating != 3)")
    assert weightless.zeta.index.tolist() == empty.zeta.index.tolist() == ["1|2", "2|4", "4|5"]
    assert_allclose(weightless.vcov("HC0"), empty.vcov("HC0"))
    assert 'factor(rating, c("1", "2", "4", "5")) ~' in weightless.to_r()


def test_separation_names_the_coefficients():
    with pytest.warns(SeparationWarning):
        fit = FIT.update(". ~ . + I(rating == 5)")
    assert fit.separation.coefficients == ["I(rating == 5)TRUE", "4|5"]
    with pytest.warns(SeparationWarning, match="Complete"):
        polr("rating ~ response", wine)


def test_an_aliased_slope_is_named_below_the_table():
    fit = FIT.update(". ~ . + I(temp == 'warm')")
    assert fit.coefficients.isna().tolist() == [False, False, True]
    assert 'singularities: I(temp == "warm")TRUE' in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("as.character(Sat) ~ Infl", "List them from the lowest"),
        ("Cont ~ Infl", "For two, use glm"),
        ("as.character(Cont) ~ Infl", "For two, use glm"),
        ("cbind(Freq, Freq) ~ Infl", "its count as weights="),
        ("Freq ~ Infl", "looks like a measurement"),
    ],
)
def test_other_responses_are_refused_with_a_remedy(formula, message):
    with pytest.raises(DataError, match=message):
        polr(formula, housing)


def test_the_method_is_checked_and_shown_unless_it_is_the_default():
    with pytest.raises(PyglmError, match="Did you mean 'logistic'"):
        FIT.update(method="logit")
    assert "method" not in FIT.call
    assert FIT.update(method="probit").call.endswith('method = "probit")')


def test_rs_request_for_the_hessian_changes_nothing():
    data = datasets.load("housing")
    asked, plain = (polr("Sat ~ Cont", data, weights="Freq", **a) for a in ({"Hess": True}, {}))
    assert asked.vcov().equals(plain.vcov())
