"""The bootstrap and cross-validation, against fits to rows that were chosen by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from contract_cases import CASES, DATA
from numpy.testing import assert_allclose

from pyglm import (
    FitError,
    Gamma,
    PyglmError,
    PyglmWarning,
    binomial,
    clogit,
    gaussian,
    glm,
    poisson,
)

FIT = CASES["logistic"].fitted
FOLDS = np.arange(len(DATA)) % 3


def drawn(size):
    """The first resample under the seed 1."""
    return np.random.default_rng(1).integers(size, size=size)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_replicate_is_the_fit_to_the_clusters_drawn(case):
    copies = (DATA[DATA.g == g].assign(g=k) for k, g in enumerate(drawn(20)))
    expected = case.fit(pd.concat(copies)).tidy()["estimate"]
    found = case.fitted.bootstrap(2, cluster="g", seed=1)
    assert_allclose(found.replicates.iloc[0], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in CASES if name != "clogit"])
def test_a_fold_is_predicted_by_the_fit_to_the_others(name):
    case, total = CASES[name], 0.0
    y = DATA[case.formula.split()[0]]
    y = pd.get_dummies(y).to_numpy(float) if y.dtype == "category" else y.to_numpy()
    for own in (k == FOLDS for k in range(3)):
        predicted = case.fit(DATA[~own]).predict(DATA[own], "response").to_numpy()
        total += np.square(y[own] - predicted).sum()
    assert_allclose(case.fitted.cv_glm(folds=FOLDS).delta[0], total / len(y), rtol=1e-6)


def test_matched_sets_stay_whole():
    fit, squares = CASES["clogit"].fitted, []
    for own in (DATA.g % 2 == k for k in range(2)):
        rows = DATA[own].assign(eta=CASES["clogit"].fit(DATA[~own]).predict(DATA[own], "link"))
        squares += [*clogit("event ~ offset(eta) + strata(g)", rows).residuals() ** 2]
    assert_allclose(fit.cv_glm(folds=DATA.g % 2).delta[0], np.mean(squares))
    assert fit.cv_glm().K == 20
    by_set, by_cluster = (fit.bootstrap(2, cluster=c, seed=1).replicates for c in (None, "g"))
    assert_allclose(by_set, by_cluster)
    with pytest.raises(PyglmError, match="splits a matched set"):
        fit.bootstrap(cluster="f")


@pytest.mark.parametrize("as_frame", [pd.DataFrame, lambda d: pl.DataFrame(d.to_dict("list"))])
def test_arrays_subsets_and_gaps_follow_their_rows(as_frame):
    data = DATA.assign(x=DATA.x.mask(DATA.index == 104))
    arrays = {"weights": data.w.to_numpy(), "offset": data["shift"].to_numpy()}
    formula, env = "count ~ ns(x, 2) + outside", {"outside": data.z.to_numpy()}
    fit = glm(formula, as_frame(data), poisson, **arrays, subset="g > 2", env=env)
    rows = data[data.g > 2].dropna()
    knots = f"knots = {data.x.median()}, Boundary.knots = c({data.x.min()}, {data.x.max()})"
    plain = glm(f"count ~ ns(x, {knots}) + z", rows, poisson, weights="w", offset="shift")
    expected = plain.bootstrap(3, seed=1).replicates
    for own in fit, pickle.loads(pickle.dumps(fit)):
        for statistic in None, lambda f: f.update().coefficients:
            assert_allclose(own.bootstrap(3, statistic, seed=1).replicates, expected, rtol=1e-6)
    expected = plain.update("count ~ ns(x, 2) + z").cv_glm(4, seed=1).delta
    assert_allclose(fit.cv_glm(4, seed=1).delta, expected, rtol=1e-3)


def test_a_level_that_one_fold_holds_is_left_out_of_the_cost():
    data = DATA.assign(f=DATA.f.astype(str).mask(DATA.index == 100, "A"))
    with pytest.warns(PyglmWarning, match=r"1 row\(s\) are left out"):
        found = glm("number ~ x + f", data).cv_glm()
    assert found.left_out == 1
    assert_allclose(found.delta[0], glm("number ~ x + f", data.iloc[1:]).cv_glm().delta[0])


def test_an_empty_cell_is_left_out_of_the_cost():
    data = DATA.assign(rare=1.0 * (DATA.index == 100))
    with pytest.warns(PyglmWarning, match="left out"):
        assert glm("number ~ x + rare", data).cv_glm(5, seed=1).left_out == 1


def test_failed_and_separated_replicates_are_counted():
    data = pd.DataFrame({"f": [*"aaaa", *"b" * 20], "y": [0, 1] * 12})
    found = glm("y ~ f", data, binomial).bootstrap(150, seed=1)
    draws = np.random.default_rng(1).integers(24, size=(150, 24))
    outcomes = np.array([len({k % 2 for k in rows if k < 4}) for rows in draws])
    assert found.failed == (outcomes == 0).sum() > 0
    assert found.separated == (outcomes == 1).sum() > 0
    assert found.table["std_error"].max() < 2
    for text in str(found), found.to_markdown(), repr(found.confint(0.5, "percentile")):
        assert f"{found.failed} replicate" in text and f"{found.separated} replicate" in text


def test_a_statistic_may_use_any_method_and_column():
    found = FIT.bootstrap(3, lambda f: f.avg_predictions(by="grade").table["estimate"], seed=1)
    expected = FIT.update(data=DATA.iloc[drawn(240)]).avg_predictions(by="grade").table["estimate"]
    assert_allclose(found.replicates.iloc[0], expected)


def test_weights_that_may_count_cases_are_noted():
    assert "drawn whole" in str(FIT.update(weights="w").bootstrap(5))
    assert "drawn whole" not in str(FIT.bootstrap(5))


def test_results_export_and_keep_no_rows():
    for result in FIT.bootstrap(5), FIT.cv_glm():
        assert "<table" in result.to_html() and "tabular" in result.to_latex()
        assert DATA.x.iloc[0].tobytes() not in pickle.dumps(result)


def test_too_few_replicates_for_the_level_are_reported():
    with pytest.warns(PyglmWarning, match="Raise R"):
        FIT.bootstrap(20, seed=1).confint(0.99)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: FIT.bootstrap(1), "2 or more"),
        (lambda: FIT.bootstrap(statistic="mean"), "function of a fit"),
        (lambda: FIT.bootstrap(statistic=lambda f: f.summary()), "must return a number"),
        (lambda: FIT.bootstrap(statistic=lambda f: None), "no finite value"),
        (lambda: FIT.bootstrap(cluster="g + f"), "one grouping"),
        (lambda: FIT.bootstrap(5).confint(type="normal"), "'bca', 'percentile'"),
        (lambda: FIT.cv_glm(1), "from 2 to 240"),
        (lambda: FIT.cv_glm(DATA), "takes no data"),
        (lambda: FIT.cv_glm(3, folds="g"), "Leave out K"),
        (lambda: FIT.cv_glm(cost=lambda y, p: y - p), "one number"),
        (lambda: FIT.update(". ~ . + z").cv_glm(folds="x > 99"), "two groups"),
    ],
)
def test_bad_arguments(use, message):
    with pytest.raises(PyglmError, match=message):
        use()


def test_folds_that_share_no_level_are_refused():
    with pytest.raises(FitError, match="no fold can be predicted"):
        FIT.cv_glm(folds="f")


def many_rows(rows=12_000):
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.normal(size=rows), "f": rng.choice(list("abcdef"), rows)})
    mean = np.exp(0.3 * data.x - 1)
    data["count"], data["event"] = rng.poisson(mean), rng.binomial(1, mean / (1 + mean))
    return data.assign(amount=rng.gamma(2, mean), w=rng.uniform(0.5, 2, rows), id=np.arange(rows))


@pytest.mark.parametrize("block_rows", [None, 5_000])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("event ~ x + f", binomial),
        ("event ~ x + I(2 * x) + I(id < 40)", binomial("probit")),
        ("count ~ x * f + offset(log(w))", poisson),
        ("amount ~ x + f", Gamma("log")),
        ("amount ~ I(x > 0) + f", Gamma),
        ("amount ~ x + f", gaussian),
    ],
)
def test_resamples_of_many_rows_are_the_fits_to_those_rows(formula, family, block_rows):
    data, control = many_rows(), {"epsilon": 1e-13, "block_rows": block_rows}
    weights = None if formula.startswith("event") else "w"

    def fitted(rows):
        return glm(formula, rows, family, weights=weights, control=control)

    fit, total = fitted(data), 0.0
    gaps = (
        fit.bootstrap(2, seed=1).replicates.iloc[0] - fitted(data.iloc[drawn(12_000)]).coefficients
    )
    assert (gaps / fit.standard_errors).abs().max() < 1e-4
    for _, own in data.groupby(data.id % 3):
        predicted = fitted(data.drop(own.index)).predict(own, "response")
        total += np.square(own[formula.split()[0]] - predicted).sum()
    assert_allclose(fit.cv_glm(folds="id %% 3").delta[0], total / len(data), rtol=1e-7)


def test_among_many_rows_a_lost_or_separated_level_is_still_found():
    data = many_rows()
    fit = glm("event ~ x + f", data, binomial)
    with pytest.warns(PyglmWarning, match=f"{(data.f == 'a').sum():,} row"):
        fit.cv_glm(folds="ifelse(f == 'a', 3, id %% 3)")
    data.loc[:5, "f"], data.loc[:5, "event"] = "rare", [1, 0, 0, 0, 0, 0]
    assert glm("event ~ x + f", data, binomial).cv_glm(folds="id %% 3").separated == 1


def test_the_scale_of_the_weights_changes_no_replicate():
    fits = (glm("count ~ x", many_rows().assign(w=w), poisson, weights="w") for w in (1, 1e-9))
    assert_allclose(*(fit.bootstrap(3, seed=1).replicates for fit in fits), rtol=1e-7)
