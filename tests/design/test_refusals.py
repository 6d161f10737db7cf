"""Bad input gets a pyglm error that names the column, the value or the place."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pyglm import DataError, FormulaError, PyglmWarning, binomial, glm, model_matrix, poisson

ROWS = 30
DATA = pd.DataFrame(
    {
        "y": np.arange(ROWS) % 4.0,
        "age": np.arange(1.0, ROWS + 1),
        "k": np.arange(ROWS) % 3,
        "s": list("ab") * 15,
        "o": pd.Categorical(["lo", "mid", "hi"] * 10, ["lo", "mid", "hi"], ordered=True),
        "b": [True, False, False] * 10,
    }
).set_axis(range(100, 100 + ROWS))


def with_cell(name, value, kind=object):
    column = DATA[name].astype(kind)
    column.loc[107] = value
    return DATA.assign(**{name: column})


def naming(*parts):
    return "(?s)" + ".*".join(map(re.escape, parts))


@pytest.mark.parametrize(
    ("formula", "place", "message"),
    [
        ("y ~ age + * k", "* k", "expected a name"),
        ("y ~ log(age", "", "')'"),
        ("y = age", "= age", "a formula uses '~'"),
        ("y ~ age k", "k", "join terms with '+'"),
        ("y ~ d$age", "$age", "name alone"),
        ("y ~ agee", "agee", "Did you mean 'age'?"),
        ("y ~ np.log(age)", "np.log(age)", "Did you mean 'log'?"),
        ("y ~ rank(age)", "rank(age)", "depends on the other rows"),
        ("y ~ age + 2", "2", "I()"),
        ("y ~ age + (1 | s)", "1 | s)", "random effects"),
        ("y ~ age[1]", "age[1]", "subset="),
        ("y ~ age[k > 0]", "age[k > 0]", "subset="),
        ("y ~ cbind(age, k)[1, ]", "cbind(age, k)[1, ]", "subset="),
        ("y ~ cbind(age, k)[, 0]", "0]", "from 1 to 2"),
        ("y ~ cbind(age, k)[, 3]", "3]", "from 1 to 2"),
        ("y ~ cbind(age, k)[, c(1, -2)]", "c(1, -2)]", "from 1 to 2"),
        ("y ~ cbind(age, k)[, k]", "k]", "constant"),
        ("y ~ cbind(age, k)[, 'y']", "'y']", "names are age, k"),
        ("y ~ cbind(age, k)[, -(1:2)]", "cbind(age, k)[, -(1:2)]", "no columns"),
        ("y ~ cbind(age, k)[, 1", "", "']'"),
        ("y ~ d['age']", "d['age']", "name alone"),
        ("y ~ d[['age']]", "['age']]", "name alone"),
        ("y ~ cut(age, [0, 9])", "[0, 9])", "c(1, 2)"),
        ("y ~ pmin(age, , k)", ", k)", "empty"),
        ("y ~ cut(age, )", "cut(age, )", "needs its argument breaks"),
        ("y ~ cut(age, 2, labels = TRUE)", "TRUE)", "FALSE"),
        ("y ~ cut(age, seq(5, by = 2))", "seq(5, by = 2))", "never ends"),
        ("y ~ cut(age, seq(1, 9, 2, 3))", "seq(1, 9, 2, 3))", "not all four"),
        ("y ~ log(s)", "s)", "s is text"),
        ("y ~ I(s > 1)", "s > 1)", "s is text"),
        ("y ~ poly(k, 3)", "poly(k, 3)", "3 distinct value"),
        ("y ~ ns(age, dof = 3)", "3)", "no argument 'dof'"),
        ("y ~ I(k == c(1, 2))", "k == c(1, 2))", "%in%"),
        ("y ~ ifelse(TRUE, age, k)", "TRUE, age, k)", "each row"),
        ("y ~ grepl('(a+)+$', s)", "'(a+)+$', s)", "fixed = TRUE"),
        ("y ~ \ud800", "\ud800", "encoding"),
    ],
)
def test_a_formula_error_points_at_the_place(formula, place, message):
    with pytest.raises(FormulaError, match=naming(message)) as caught:
        glm(formula, DATA)
    assert formula[caught.value.position :] == place


@pytest.mark.parametrize(
    ("formula", "data", "arguments", "parts"),
    [
        ("y ~ age", with_cell("age", np.inf, float), {}, ["age", "infinite", "107"]),
        ("y ~ log(k)", DATA, {}, ["log(k)", "infinite", "100"]),
        ("y ~ k", with_cell("age", -np.inf, float), {"offset": "age"}, ["age", "infinite", "107"]),
        (
            "y ~ k",
            with_cell("age", -2, float),
            {"weights": "age"},
            ["age", "negative", "-2", "107"],
        ),
        ("y ~ k", DATA, {"weights": [1, 2]}, ["weights", "2 values", "30 rows"]),
        ("y ~ k", DATA, {"weights": DATA.age[:-1]}, ["weights", "129"]),
        ("y ~ k", DATA, {"subset": "age > 99"}, ["no rows", "age > 99"]),
        ("y ~ k", DATA, {"subset": "k"}, ["subset", "true or false"]),
        ("y ~ k", DATA[:0], {}, ["no rows", "empty"]),
        ("y ~ k + s", DATA.assign(s=None), {}, ["no rows", "s in 30"]),
        ("y ~ age", with_cell("age", None), {"na_action": "fail"}, ["age", "missing", "107"]),
        ("y ~ s", DATA, {"subset": "s == 'a'"}, ["s has only one level", "'a'"]),
        ("y ~ k", pd.concat([DATA, DATA.k], axis=1), {}, ["2 columns named 'k'"]),
        ("y ~ k", with_cell("y", -1), {"family": poisson}, ["y is -1", "107"]),
        ("y ~ k", DATA, {"family": binomial}, ["y is 2", "102"]),
        ("cbind(k, 1 - k) ~ s", DATA, {"family": binomial}, ["-1", "102"]),
        ("s ~ k", with_cell("s", "A"), {"family": binomial}, ["3 values", "'A'"]),
        ("s ~ k", DATA.assign(s="yes"), {"family": binomial}, ["'yes' in every row"]),
        ("s ~ k", DATA, {}, ["response s", "text"]),
        ("y ~ k", with_cell("k", [1]), {}, ["k", "list"]),
        ("y ~ k", with_cell("k", 10**400), {}, ["k", "out of range"]),
        ("y ~ k", DATA.assign(k=1j), {}, ["k", "complex"]),
        ("y ~ k", {"y": [1, 2], "k": [1, 2, 3]}, {}, ["y has 2", "k has 3"]),
        ("y ~ k", DATA.to_numpy(), {}, ["ndarray"]),
        ("y ~ k", pl.LazyFrame(), {}, ["collect()"]),
    ],
)
def test_unusable_data_is_named(formula, data, arguments, parts):
    with pytest.raises(DataError, match=naming(*parts)):
        glm(formula, data, **arguments)


@pytest.mark.parametrize("kind", [object, str])
@pytest.mark.parametrize(
    ("formula", "name", "arguments"),
    [
        ("y ~ age", "age", {}),
        ("y ~ log(age)", "age", {}),
        ("y ~ poly(k, 2)", "k", {}),
        ("y ~ I(k > 1)", "k", {}),
        ("y ~ offset(k)", "k", {}),
        ("y ~ age", "k", {"weights": "k"}),
        ("y ~ age", "k", {"subset": "k > 0"}),
        ("y ~ age", "y", {}),
        ("k ~ age", "k", {"family": binomial}),
    ],
)
def test_a_stray_cell_among_numbers_is_named(formula, name, arguments, kind):
    with pytest.raises(DataError, match=naming(name, "'?'", "107")):
        glm(formula, with_cell(name, "?", kind), **arguments)


def test_a_date_is_not_guessed_from_a_time_with_a_zone():
    data = DATA.assign(at=pd.date_range("2020", periods=ROWS, tz="Asia/Tokyo"))
    with pytest.raises(FormulaError, match="at has a time zone"):
        glm("y ~ weekdays(at)", data)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cut(at, 'month')", "time zone"),
        ("cut(day, 'fortnight')", "day, week, month"),
        ("cut(day, 'hour')", "day, week, month"),
        ("cut(age, 'month')", "numbers are needed"),
        ("cut(day, 100)", "fewer"),
        ("cut(day, seq(max(day), min(day), 'week'))", "forward"),
    ],
)
def test_dates_are_cut_only_by_steps_of_their_calendar(term, message):
    days = pd.date_range("2020", periods=ROWS)
    with pytest.raises(FormulaError, match=message):
        glm(f"y ~ {term}", DATA.assign(day=days, at=days.tz_localize("Asia/Tokyo")))


def test_decimal_commas_are_recognized_and_factor_overrides():
    data = DATA.assign(age=[f"{row},5" for row in range(ROWS)])
    with pytest.raises(DataError, match=naming("age", "'0,5'", 'decimal=","', "factor(age)")):
        glm("y ~ age", data)
    assert model_matrix("y ~ factor(age)", data).shape == (ROWS, ROWS)


@pytest.mark.parametrize(
    ("term", "name", "value"),
    [
        *[(term, "s", "z") for term in ("s", "factor(s)", "as.numeric(factor(s))", "ave(age, s)")],
        *[(term, "o", "top") for term in ("o", "I(o > 'lo')", "ifelse(b, o, 0)", "cbind(o, age)")],
        ("factor(k)", "k", 3),
        ("factor(k, labels = 1:3)", "k", 3),
        ("I(ordered(k) > 0)", "k", -1),
    ],
)
def test_a_level_unseen_in_fitting_is_named(term, name, value):
    fit = glm(f"y ~ {term}", DATA)
    with pytest.raises(DataError, match=naming(f"'{value}'", "107", "not seen in fitting")):
        fit.predict(with_cell(name, value))


@pytest.mark.parametrize(
    ("new", "parts"),
    [
        (with_cell("age", "?", str), ["age held numbers", "'?'", "107"]),
        (with_cell("age", "1,5", str), ["age held numbers", "'1,5'", "107"]),
        (with_cell("b", 0.5, float), ["b held logicals", "0.5", "107"]),
        (DATA.rename(columns={"age": "Age"}), ["no column 'age'", "'Age'"]),
        (DATA.assign(age=pd.Timestamp("2020")), ["age", "dates"]),
    ],
)
def test_new_data_of_the_wrong_kind_is_named(new, parts):
    with pytest.raises(DataError, match=naming(*parts)):
        glm("y ~ age + b", DATA).predict(new)


def test_a_dict_of_dask_columns_is_not_computed():
    lazy = pytest.importorskip("dask.dataframe").from_pandas(DATA, npartitions=2)
    with pytest.raises(DataError, match=naming("age", "Dask DataFrame", ".compute()")):
        glm("y ~ age", {"y": DATA.y, "age": lazy.age})


def test_text_that_spells_numbers_predicts_as_those_numbers():
    fit = glm("y ~ age + b + factor(k)", DATA)
    np.testing.assert_allclose(fit.predict(DATA.astype(str)), fit.fitted_values)


def test_rows_lost_to_nans_are_announced_once():
    with pytest.warns(PyglmWarning) as caught:
        fit = glm("y ~ k * log(age - 2.5) + I(log(age - 2.5) > 2)", DATA)
        fit.drop1(), fit.anova(), fit.step(), fit.predict()
    assert len(caught) == 1
    assert re.search(
        naming("NaNs produced", "log(age - 2.5)", "2 row", "100"), str(caught[0].message)
    )
    assert (caught[0].filename, fit.nobs) == (__file__, ROWS - 2)
    with pytest.warns(PyglmWarning, match="predictions are NaN"):
        assert fit.predict(DATA).isna().sum() == 2
    with pytest.warns(PyglmWarning, match=naming("as.numeric(age)", "107")):
        glm("y ~ as.numeric(age)", with_cell("age", "?"))


def test_nans_that_cost_no_row_are_not_announced():
    data = with_cell("age", np.nan, float)
    with warnings.catch_warnings(action="error"):
        assert glm("y ~ log(age)", data).nobs == ROWS - 1
        assert glm("y ~ ifelse(age > 3, log(age - 3), 0)", data).nobs == ROWS - 1
        assert glm("y ~ log(age - 3)", data, subset="age > 3").nobs == ROWS - 4


def test_the_response_on_the_right_is_announced_every_time():
    for _ in range(2):
        with pytest.warns(PyglmWarning, match="also on the right"):
            assert glm("y ~ y + k", DATA).rank == 2


def refusal(formula):
    with pytest.raises(FormulaError) as caught:
        glm(formula, DATA)
    return caught.value.message


@pytest.mark.parametrize(
    "terms", ["age | s", "age + b | k + s", "1 | k", ". | k", "age > 3 | k", "age | k | s"]
)
def test_a_bar_among_the_terms_points_to_the_models_that_take_it(terms):
    assert re.search(naming("fepois", "zeroinfl", "clogit", "lme4"), refusal(f"y ~ {terms}"))


@pytest.mark.parametrize(
    "terms",
    [
        *["(0 + age | k)", "b + (1 + age || k)", "(age | k)", "age || k", "b:((age | k/s))"],
        *["age - (1 | k)", "(age > 3 | k)", "frailty(k)", "Error(k/s)"],
    ],
)
def test_a_random_effect_is_refused_and_no_factor_is_advised(terms):
    message = refusal(f"y ~ {terms}")
    assert re.search(naming("random effects", "lme4", "cluster=", "clogit"), message)
    assert "factor" not in message


@pytest.mark.parametrize("method", ["update", "add1", "step"])
@pytest.mark.parametrize("change", ["~ . | k", "~ . + (age | k)"])
def test_a_bar_is_refused_in_updates_and_scopes(method, change):
    with pytest.raises(FormulaError, match="lme4"):
        getattr(glm("y ~ age", DATA), method)(change)


def test_a_bar_in_the_response_or_a_subset_is_or():
    fit = glm("b | k ~ age", DATA, subset="b | y")
    kept = DATA[DATA.b | (DATA.y > 0)]
    np.testing.assert_array_equal(fit.y, kept.b | (kept.k > 0))


@pytest.mark.parametrize(
    ("term", "remedy"),
    [
        *[(f"{name}(age)", "ns(x") for name in ("s", "te", "lo", "rcs", "pspline", "mgcv::s")],
        *[(f"{name}(age)", "other rows") for name in ("lag", "l", "diff", "np.diff", "rev")],
        ("age.shift(1)", "other rows"),
        ("strata(k)", "clogit"),
        ("cluster(k)", "cluster="),
        ("Surv(age, b)", "survival"),
        ("pol(age, 2)", "raw = TRUE"),
        ("fe(k)", "feglm"),
        ("i(k)", "factor(g)"),
        ("np.maximum(age, 3)", "pmax"),
        ("np.power(age, 2)", "I(x^2)"),
        ("pd.qcut(age, 4)", "quantile"),
        ("C(s, Treatment('b'))", "relevel"),
        ("Q('age')", "backticks"),
        *[(f"{name}(age)", "env=") for name in ("rnorm", "dgamma", "plnorm", "exp2", "cot", "g")],
        ("ns(age, degree = 2)", "it takes"),
    ],
)
def test_another_function_gets_a_remedy_and_no_near_spelling(term, remedy):
    message = refusal(f"y ~ {term}")
    assert remedy in message
    assert "Did you mean" not in message


@pytest.mark.parametrize(
    ("term", "meant"),
    [
        ("lgo(age)", "log"),
        ("Log(age)", "log"),
        ("sqr(age)", "sqrt"),
        ("facter(k)", "factor"),
        ("as_numeric(k)", "as.numeric"),
        ("np.arcsinh(age)", "asinh"),
        ("cut(age, 3, include_lowest = TRUE)", "include.lowest"),
        ("scale(age, centre = 3)", "center"),
    ],
)
def test_a_typo_gets_the_name_that_was_meant(term, meant):
    assert f"Did you mean {meant!r}?" in refusal(f"y ~ {term}")
