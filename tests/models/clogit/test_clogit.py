"""clogit against survival, against enumeration, and on awkward data."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from pyglm import clogit, datasets
from pyglm.errors import (
    DataError,
    FitError,
    FormulaError,
    PyglmError,
    PyglmWarning,
    SeparationWarning,
)

R = json.loads((Path(__file__).parents[2] / "recorded/ordinal_and_matched.json").read_bytes())
infert = datasets.load("infert")
FIT = clogit("case ~ spontaneous + induced + strata(stratum)", infert)
RECORDED = [(name, fit) for name, fits in R["matched"].items() for fit in fits]


def uneven_sets():
    """Shuffled sets of 1 to 8 rows, with anything from no case to no control."""
    rng = np.random.default_rng(1)
    sets = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 9, 40)))
    x, z = rng.normal(size=(2, len(sets)))
    y = x + rng.logistic(size=len(sets)) + rng.normal(size=40)[sets] > 0
    return pd.DataFrame({"y": 1 * y, "x": x, "z": z, "set": sets})


@pytest.mark.parametrize(("data", "expected"), RECORDED)
def test_fits_and_their_printed_forms_are_those_of_survival(data, expected):
    fit = clogit(expected["formula"], datasets.load(data))
    assert_allclose(fit.coefficients, expected["estimates"], rtol=1e-7)
    assert_allclose(fit.vcov(), expected["vcov"], rtol=1e-7)
    totals = ["logLik", "BIC", "statistic_sc", "statistic_wald", "concordance"]
    assert_allclose(fit.glance()[[*totals, "std_error_concordance"]].iloc[0], expected["totals"])
    for ours, theirs in (fit, expected["print"]), (fit.summary(), expected["summary"]):
        assert str(ours).split("\n\n", 1)[1].startswith(theirs.split("\n\n", 1)[1])


def test_the_likelihood_the_probabilities_and_the_scores_are_those_of_enumeration():
    data = uneven_sets()
    fit = clogit("y ~ x + z + strata(set)", data)
    log_lik, probabilities, meat = 0.0, pd.Series(0.0, data.index), np.zeros((2, 2))
    for _, rows in data.groupby("set"):
        x, members = rows[["x", "z"]].to_numpy(), range(len(rows))
        choices = np.array([np.isin(members, c) for c in combinations(members, rows.y.sum())])
        logs = choices @ x @ fit.coefficients
        log_lik += rows.y @ x @ fit.coefficients - special.logsumexp(logs)
        probabilities[rows.index] = special.softmax(logs) @ choices
        score = (rows.y - probabilities[rows.index]) @ x
        meat += np.outer(score, score)
    assert_allclose(fit.log_lik, log_lik)
    assert_allclose(fit.fitted_values, probabilities, atol=1e-12)
    assert_allclose(fit.residuals() @ data[["x", "z"]], 0, atol=1e-9)
    assert_allclose(fit.vcov("HC0"), fit.vcov().to_numpy() @ meat @ fit.vcov().to_numpy())


def test_the_concordance_is_that_of_counting_pairs():
    data = uneven_sets().round({"x": 0})
    fit = clogit("y ~ x + strata(set)", data)
    rows = data.assign(eta=fit.predict()).reset_index()
    pairs = rows[rows.y == 1].merge(rows[rows.y == 0], on="set")
    share = (1 + np.sign(pairs.eta_x - pairs.eta_y)) / 2
    excess = (share - share.mean()) / len(pairs)
    influence = pd.concat([excess.groupby(pairs[row]).sum() for row in ("index_x", "index_y")])
    assert_allclose(fit.summary().concordance, [share.mean(), np.linalg.norm(influence)])


def many_sets(several):
    """Enough shuffled rows for several tables, with numbers that add to 1e10 exactly."""
    rng = np.random.default_rng(2)
    sets = rng.permutation(np.repeat(np.arange(6000), rng.integers(2, 9, 6000)))
    data = pd.DataFrame({"set": sets, "x": rng.integers(-99, 99, len(sets)) / 64})
    for name, levels in ("f", 5), ("g", 6), ("h", 30):
        data[name] = pd.Categorical(rng.integers(levels, size=len(sets)))
    score = data.x + data.f.cat.codes / 5 + rng.gumbel(size=len(sets))
    return data.assign(y=score > 1 if several else score == score.groupby(sets).transform("max"))


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("contrast", ["contr.treatment", "contr.poly"])
def test_factors_kept_as_codes_fit_as_their_columns_do(several, contrast):
    data = many_sets(several)
    fit = clogit("y ~ x * f + g + h + strata(set)", data, contrasts={"g": contrast})
    design = fit.model_matrix().drop(columns="(Intercept)", errors="ignore")
    columns = design.set_axis([f"c{j}" for j in range(design.shape[1])], axis=1)
    written = clogit("y ~ . + strata(set)", columns.join(data[["y", "set"]]))
    assert_allclose(fit.coefficients, written.coefficients, rtol=1e-9)
    assert_allclose(fit.standard_errors, written.standard_errors, rtol=1e-9)
    assert_allclose(fit.glance(), written.glance(), rtol=1e-9)
    assert_allclose(fit.residuals() @ design, 0, atol=1e-8)


@pytest.mark.parametrize("several", [False, True])
def test_what_differs_only_between_sets_costs_no_digits(several):
    data = many_sets(several).eval("z = x * (set % 7 - 3)").assign(m=lambda d: d.set % 5)
    fit = clogit("y ~ x + z:factor(m) + h + strata(set)", data)
    shifted = data.assign(x=data.x + 1e10 * (data.set % 3), z=data.z + 1e6 * data.set)
    other = clogit("y ~ x + z:factor(m) + h + strata(set)", shifted)
    assert_allclose(other.coefficients, fit.coefficients, rtol=1e-10)
    assert_allclose(other.glance(), fit.glance(), rtol=1e-10)


def test_a_large_set_does_not_overflow():
    """There are 1e600 ways to choose its cases. The estimate is that of Fisher's exact test."""
    counts = [[700, 300], [400, 700]]
    data = {"y": np.repeat([1, 1, 0, 0], np.ravel(counts)), "set": np.zeros(2100)}
    fit = clogit("y ~ x + strata(set)", data | {"x": np.repeat([1, 0, 1, 0], np.ravel(counts))})
    assert_allclose(np.exp(fit.coefficients), stats.contingency.odds_ratio(counts).statistic)


def test_draws_keep_each_sets_cases_and_average_to_the_probabilities():
    data = uneven_sets()
    fit = clogit("y ~ x + strata(set)", data)
    drawn = fit.simulate(2000, seed=1)
    assert drawn.groupby(data.set).sum().eq(data.groupby("set").y.sum(), axis=0).all(axis=None)
    assert_allclose(drawn.mean(axis=1), fit.fitted_values, atol=0.05)


def test_robust_errors_take_whole_sets_as_their_units():
    assert_allclose(FIT.vcov("HC0"), R["by_set"], rtol=1e-7)
    assert_allclose(FIT.vcov("HC1"), FIT.vcov("HC0") * 83 / 81)
    assert_allclose(FIT.vcov(cluster="pooled.stratum") * 62 / 63, R["by_pool"], rtol=1e-7)
    with pytest.raises(DataError, match="split between clusters"):
        FIT.vcov(cluster="induced")


def test_only_relative_odds_and_probabilities_within_sets_are_given():
    assert_allclose(FIT.fitted_values[:10], R["expected"], rtol=1e-7)
    risk = FIT.predict({"spontaneous": [0], "induced": [1]}, "risk", interval="confidence")
    ratio = FIT.odds_ratios().loc["induced"]
    assert_allclose(risk[["fit", "lower", "upper"]].iloc[0], ratio[:3])
    with pytest.raises(FitError, match="no absolute probabilities"):
        FIT.predict(type="response")


def test_sets_with_no_case_or_no_control_are_dropped_and_counted():
    fit = FIT.update(subset="!(stratum == 1 & case == 1) & !(stratum == 2 & case == 0)")
    assert (fit.sets, fit.dropped_sets) == (81, 2)
    assert "2 set(s) of 3 row(s)" in str(fit)
    assert_allclose(fit.vcov("HC1"), FIT.update(subset="stratum > 2").vcov("HC1"))


@pytest.mark.parametrize("term", ["age", "I(age/7 + induced/3 - induced/3)"])
def test_what_is_constant_within_sets_is_nan_with_a_note(term):
    fit = FIT.update(f". ~ {term} + .")
    assert_allclose(fit.coefficients, [np.nan, *FIT.coefficients])
    assert "Constant within every set" in str(fit.summary())


def test_changes_of_formula_leave_the_strata_alone():
    assert FIT.drop1().table.index.tolist() == ["<none>", "spontaneous", "induced"]
    assert FIT.update("case ~ 0 + induced").formula == "case ~ induced + strata(stratum)"
    assert FIT.update(". ~ .^2").formula.endswith("spontaneous:induced + strata(stratum)")
    assert FIT.step(k=100).formula == "case ~ strata(stratum)"
    pooled = FIT.update(". ~ induced + strata(pooled.stratum)")
    with pytest.warns(PyglmWarning, match="not nested"):
        pooled.anova(FIT)
    dotted = clogit("case ~ . + strata(stratum)", infert[["case", "stratum", "induced"]])
    assert dotted.formula == "case ~ induced + strata(stratum)"


@pytest.mark.parametrize("strata", ["stratum", "pooled.stratum"])
def test_separation_names_the_coefficients(strata):
    with pytest.warns(SeparationWarning, match="Partial"):
        fit = clogit(f"case ~ induced + I(case * (age < 25)) + strata({strata})", infert)
    assert fit.separation.coefficients == ["I(case * (age < 25))"]
    with pytest.warns(PyglmWarning, match="infinite"):
        assert np.isfinite(fit.confint(method="profile")).to_numpy().tolist() == [[1, 1], [1, 0]]
    with pytest.warns(SeparationWarning, match="Complete"):
        clogit(f"case ~ I(case + induced/9) + strata({strata})", infert)


def test_dask_needs_each_set_in_one_partition():
    dd = pytest.importorskip("dask.dataframe")
    split = dd.from_pandas(infert, npartitions=3)
    with pytest.raises(DataError, match="more than one partition"):
        FIT.update(data=split)
    fit = FIT.update(data=dd.from_pandas(infert.set_index("stratum", drop=False), npartitions=3))
    assert_allclose(fit.glance(), FIT.glance())
    assert_allclose(fit.vcov("HC0"), FIT.vcov("HC0"))


def test_r_code_names_the_cases_and_gives_contrasts_to_the_columns():
    data = infert.assign(y=np.where(infert.case, "yes", "no"), f=infert.induced.astype(str))
    code = clogit("y ~ f + strata(stratum)", data, contrasts={"f": "contr.sum"}).to_r("d")
    assert code.splitlines()[-2:] == [
        'contrasts(d$f) <- "contr.sum"',
        'clogit(y == "yes" ~ f + strata(stratum), data = d)',
    ]


@pytest.mark.parametrize(
    ("formula", "arguments", "error", "message"),
    [
        ("case ~ induced", {}, FormulaError, "needs the matched sets"),
        ("case ~ induced * strata(stratum)", {}, FormulaError, "cannot be in an interaction"),
        ("case ~ induced + strata(stratum, sep = '.')", {}, FormulaError, "no options"),
        ("case ~ induced + strata(stratum)", {"weights": "age"}, DataError, "repeat the rows"),
        ("induced ~ case + strata(stratum)", {}, DataError, "as in induced == 2"),
        ("education ~ case + strata(stratum)", {}, DataError, "a case or a control"),
        ("case ~ induced + strata(case)", {}, DataError, "none of the 2 sets"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(formula, arguments, error, message):
    with pytest.raises(error, match=message):
        clogit(formula, infert, **arguments)


def test_what_r_users_type_is_taken_or_explained():
    data, formula = datasets.load("infert"), "case ~ induced + strata(stratum)"
    fit = clogit(formula, data, method="exact")
    assert fit.log_lik == clogit(formula, data).log_lik
    with pytest.raises(PyglmError, match="approximations"):
        clogit(formula, data, method="efron")
    with pytest.raises(PyglmError, match='Use type="link"'):
        fit.predict(type="lp")
