"""A Dask frame gives what the same rows give in memory, however they are partitioned."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pyglm import (
    DataError,
    FitError,
    FormulaError,
    Gamma,
    PyglmWarning,
    SeparationWarning,
    anova,
    binomial,
    datasets,
    glm,
    glm_nb,
    model_matrix,
    multinom,
    poisson,
)


def make_rows(count=600):
    rng = np.random.default_rng(8)
    x, z = rng.normal(size=count), np.sort(rng.uniform(1, 9, count))
    rows = pd.DataFrame(
        {
            "x": x,
            "z": z,
            "f": rng.choice(["b", "c", "D"], count),
            "k": rng.integers(3, size=count),
            "w": rng.integers(1, 4, count).astype(float),
            "id": rng.integers(40, size=count),
            "y": rng.poisson(np.exp(0.3 * x + 0.1 * z) * rng.gamma(3, 1 / 3, count)),
            "hit": rng.random(count) < 1 / (1 + np.exp(-x)),
        },
        index=np.arange(count) * 2 + 5,
    )
    rows.iloc[-25:, 2] = "a"  # The baseline, which only the last partition has.
    rows.iloc[:20, 0] = rows.iloc[300:305, 0] = np.nan
    return rows


ROWS = make_rows()
UNEVEN = [0, 20, 21, 200, 200, 450]
"""An empty partition, one whose x is all missing, one row, and another empty one."""


def from_parts(parts, meta=None):
    meta = parts[0].iloc[:0] if meta is None else meta
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part) for part in parts], meta, verify_meta=False)


def cut(rows, places=UNEVEN):
    return from_parts([rows.iloc[a:b] for a, b in zip([0, *places], [*places, None], strict=True)])


def assert_same_fit(ours, theirs):
    for name in ("coefficients", "standard_errors"):
        pd.testing.assert_series_equal(
            getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=0
        )
    assert (ours.iter, ours.nobs) == (theirs.iter, theirs.nobs)
    assert ours.deviance == pytest.approx(theirs.deviance, rel=1e-9)


def assert_same(ours, theirs):
    """For tables, and for values by row, which must be lazy."""
    ours, theirs = (getattr(result, "table", result) for result in (ours, theirs))
    if len(theirs) > 100:
        assert isinstance(ours, dd.Series | dd.DataFrame)
        ours = ours.compute()
    pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), rtol=1e-7, atol=1e-10)


def both(formula, rows=ROWS, fit=glm, **arguments):
    return [fit(formula, data, **arguments) for data in (cut(rows), rows)]


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def fits():
    return both("y ~ x + z + f", family=poisson, na_action="exclude")


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "0 + f + x",
        "x * f + factor(k)",
        "f:hit",
        "x + I(2 * x)",
        "scale(x) + poly(z, 3)",
        "I(z - mean(z)) + I(z > median(z)) + I(x / sd(x, na.rm = TRUE))",
        "ns(z, df = 4) + bs(x, df = 5)",
        "cut(z, 3) + cut(x, quantile(x, na.rm = TRUE))",
        "relevel(factor(f), 'c') + ordered(k) + ifelse(z > 8, 'high', 'low')",
        "interaction(k, z > 5) + hit + offset(log(w))",
    ],
)
def test_terms_are_learned_from_all_partitions(terms):
    assert_same_fit(*both(f"y ~ {terms}", family=poisson))


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("hit ~ x + f", {"family": binomial("probit"), "weights": "w"}),
        ("hit ~ x + f", {"family": binomial, "method": "firth"}),
        ("cbind(y, w) ~ x", {"family": binomial, "subset": "z > 4"}),
        ("f == 'b' ~ z", {"family": binomial}),
        ("z ~ x + f", {"family": Gamma, "contrasts": {"f": "contr.sum"}}),
        ("z ~ x + f", {}),
    ],
)
def test_families_and_arguments(formula, arguments):
    assert_same_fit(*both(formula, **arguments))


def test_the_summary_is_the_same_to_the_last_character(fits):
    ours, theirs = (str(fit.summary()).partition("Deviance Residuals")[2] for fit in fits)
    assert ours == theirs != ""


def test_quartiles_are_exact_when_partitions_outgrow_their_sketches():
    rows = make_rows(15_000)
    ours = glm("y ~ ns(x, df = 3)", cut(rows, [4_000, 9_000]), poisson)
    theirs = glm("y ~ ns(x, df = 3)", rows, poisson)
    assert_same_fit(ours, theirs)
    assert str(ours.summary()).split("\n")[3:] == str(theirs.summary()).split("\n")[3:]


ANSWERS = {
    "profile": lambda fit: fit.update("y ~ x").confint(),
    "wald": lambda fit: fit.confint(method="wald"),
    "anova": lambda fit: fit.anova(),
    "between": lambda fit: anova(fit.update(". ~ . - f"), fit, test="Rao"),
    "drop1": lambda fit: fit.drop1(test="LRT"),
    "add1": lambda fit: fit.add1("~ . + factor(k) + w"),
    "step": lambda fit: fit.step("~ . + w").coefficients,
    "HC3": lambda fit: fit.vcov("HC3"),
    "cluster": lambda fit: fit.vcov(cluster="id"),
    "text cluster": lambda fit: fit.vcov(cluster="f"),
    "effect": lambda fit: fit.effect("f", delta=("a", "c"), at={"z": 2}),
    "vif": lambda fit: fit.vif(),
    "fitted": lambda fit: fit.fitted_values,
    "residuals": lambda fit: fit.residuals("pearson"),
    "hatvalues": lambda fit: fit.hatvalues(),
    "dfbetas": lambda fit: fit.dfbetas(),
    "band": lambda fit: fit.predict(type="response", interval="confidence"),
    "terms": lambda fit: fit.predict(type="terms", se_fit=True),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_answers(fits, name):
    assert_same(*map(ANSWERS[name], fits))


def test_either_kind_of_fit_predicts_on_either_kind_of_frame():
    env = {"twice": np.vectorize(lambda value: 2 * value)}
    ours, theirs = both("y ~ poly(z, 2) + f + twice(x)", family=poisson, env=env)
    new = ROWS.iloc[:500].drop(columns="y").astype({"f": "category"})
    expected = theirs.predict(new)
    pd.testing.assert_series_equal(ours.predict(new), expected, rtol=1e-9)
    assert_same(ours.predict(cut(new)), expected)
    assert_same(theirs.predict(cut(new)), expected)


def test_model_matrix():
    assert_same(*both("~ f * scale(x)", fit=model_matrix))


def test_negative_binomial():
    ours, theirs = both("y ~ x + f", fit=glm_nb)
    assert_same_fit(ours, theirs)
    assert (ours.theta, ours.theta_se) == pytest.approx((theirs.theta, theirs.theta_se), rel=1e-9)


def test_multinomial():
    ours, theirs = both("factor(k) ~ x + f", fit=multinom, weights="w")
    assert_same(ours.coefficients, theirs.coefficients)
    assert_same(ours.summary().standard_errors, theirs.summary().standard_errors)
    for kind in ("probs", "class"):
        assert_same(ours.predict(cut(ROWS), type=kind), theirs.predict(ROWS, type=kind))


def test_separation_is_found():
    rows = ROWS.assign(hit=ROWS["hit"] | (ROWS["f"] == "c"))
    with pytest.warns(SeparationWarning):
        ours, theirs = both("hit ~ x + f", rows, family=binomial)
    assert list(ours.separation.coefficients) == list(theirs.separation.coefficients) == ["fc"]


def test_a_fit_that_needs_rescue():
    heart = datasets.load("heart")
    formula = (
        "cbind(Deaths, Patients - Deaths) ~ factor(AgeGroup) + factor(Severity) + factor(Delay)"
    )
    ours, theirs = (glm(formula, data, binomial("log")) for data in (cut(heart, [9, 40]), heart))
    assert ours.converged
    assert_same_fit(ours, theirs)


def test_dask_series_as_arguments():
    def answers(data):
        fit = glm(
            "y ~ x", data, poisson, weights=data["w"], offset=data["z"] / 9, subset=data["k"] > 0
        )
        return fit, fit.vcov(cluster=data["id"] % 7), fit.predict(data, offset=data["w"])

    (ours, *our_tables), (theirs, *their_tables) = answers(cut(ROWS)), answers(ROWS)
    assert_same_fit(ours, theirs)
    for pair in zip(our_tables, their_tables, strict=True):
        assert_same(*pair)


def test_a_series_with_known_divisions_is_aligned_by_index():
    weights = dd.from_pandas(ROWS["w"], npartitions=2)
    ours = glm("y ~ x", dd.from_pandas(ROWS, npartitions=5), poisson, weights=weights)
    assert_same_fit(ours, glm("y ~ x", ROWS, poisson, weights="w"))


def test_a_later_change_to_the_frame_leaves_the_fit_alone():
    frame = cut(ROWS)
    fit = glm("y ~ x", frame, poisson)
    frame["z"] = 0.0
    assert_same_fit(fit.update(". ~ . + z"), glm("y ~ x + z", ROWS, poisson))


@pytest.mark.parametrize("places", [[], [300], UNEVEN])
@pytest.mark.parametrize("column", ["f", "number"])
def test_unknown_categories_take_the_order_that_pandas_gives(places, column):
    rows = ROWS.assign(number=np.select([ROWS["z"] < 3, ROWS["z"] < 7], [10, 100], 9))
    formula, types = f"y ~ {column} + factor({column}):x", {column: "category"}
    ours = glm(formula, cut(rows, places).astype(types), poisson)
    assert_same_fit(ours, glm(formula, rows.astype(types), poisson))


def with_categories(*orders, ordered=False):
    parts = [ROWS[ROWS["f"].isin(order)] for order in orders]
    return from_parts(
        [
            part.astype({"f": pd.CategoricalDtype(order, ordered)})
            for part, order in zip(parts, orders, strict=True)
        ]
    )


def test_a_declared_order_holds_though_the_first_partition_lacks_levels():
    fit = glm("y ~ f", with_categories(["c", "b"], ["c", "a", "b"]), poisson)
    assert list(fit.coefficients.index) == ["(Intercept)", "fa", "fb"]


def test_ordered_categories_that_conflict_are_refused():
    with pytest.raises(DataError, match="partitions differ in their categories"):
        glm("y ~ f", with_categories(["c", "b"], ["b", "a"], ordered=True), poisson)


def test_object_columns_that_a_partition_lacks():
    rows = ROWS.astype({"f": object, "hit": object, "w": object})
    rows["day"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["id"], "D")).dt.date
    rows.loc[rows.index[:200], ["f", "hit", "w", "day"]] = None
    assert_same_fit(*both("y ~ f + hit + w + day", rows, family=poisson))


def test_dates_are_days_only_if_they_are_so_in_every_partition():
    rows = ROWS.assign(when=pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS["id"], "D"))
    rows.loc[rows.index[-1], "when"] += pd.Timedelta(hours=1)
    assert_same_fit(*both("y ~ when", rows, family=poisson))


def test_functions_that_work_row_by_row():
    env = {
        "band": lambda z: ["high" if value > 8 else "low" for value in z],
        "waves": lambda z: np.column_stack([np.sin(z), np.cos(z)]),
        "kind": pd.Categorical,
        "k0": 2,
    }
    assert_same_fit(*both("y ~ band(z) + scale(waves(z * k0)) + kind(f)", family=poisson, env=env))


@pytest.mark.parametrize(
    "function", [lambda z: z - z.mean(), lambda z: z / z.max(), np.cumsum, np.mean, np.argsort]
)
def test_functions_that_look_across_rows_are_refused(function):
    with pytest.raises(FormulaError, match=r"mine\(\) looks across rows"):
        glm("y ~ I(x + mine(z))", cut(ROWS), poisson, env={"mine": function})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": np.ones(len(ROWS))}, "not a numpy ndarray. Store the values as a column"),
        ({"offset": ROWS["z"]}, "offset must be .* not a pandas Series"),
        ({"weights": cut(ROWS, [7])["w"]}, "does not come from the rows of this Dask frame"),
        ({"weights": "v", "env": {"v": cut(ROWS)["w"]}}, "v in env is a Dask collection"),
        ({"weights": "v", "env": {"v": ROWS["w"]}}, "v in env has a value for each row"),
        (
            {"weights": "w * v", "env": {"v": np.ones(len(ROWS))}},
            "v in env has a value for each row",
        ),
        ({"subset": "z > 100"}, "no rows are left"),
        ({"na_action": "fail", "subset": "z > 3"}, "x is missing in .* index 605 of partition 5"),
        ({"weights": "ifelse(z == max(z), -1, 1)"}, "negative, -1, in .* 1203 of partition 6"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((DataError, FormulaError), match=message):
        glm("y ~ x", cut(ROWS), poisson, **arguments)


def test_a_dask_series_is_not_data():
    with pytest.raises(DataError, match="must be a Dask DataFrame, not a Dask Series"):
        glm("y ~ 1", cut(ROWS)["y"])


@pytest.mark.parametrize("method", ["roc", "hosmer_lemeshow"])
def test_what_needs_all_rows_in_one_place_is_refused(method):
    with pytest.raises(FitError, match="Dask"):
        getattr(glm("hit ~ x", cut(ROWS), binomial), method)()


@pytest.mark.parametrize("other", [ROWS, cut(ROWS, [300]), cut(ROWS, [1, 2, 3, 4, 5, 6])])
def test_models_on_other_partitions_are_not_compared(fits, other):
    with pytest.raises(DataError, match="Refit both to the same"):
        anova(fits[0], glm("y ~ x", other, poisson))


def test_models_that_are_not_nested_get_no_p_value():
    frame = cut(ROWS)
    with pytest.warns(PyglmWarning, match="not nested"):
        table = anova(glm("y ~ w", frame, poisson), glm("y ~ z + k", frame, poisson)).table
    assert table["Pr(>Chi)"].isna().all()


def test_a_frame_that_changes_between_passes_is_refused():
    parts = [ROWS]
    fit = glm("y ~ x", dd.from_map(lambda _: parts[0], [0], meta=ROWS.iloc[:0]), poisson)
    parts[0] = ROWS.iloc[:100]
    with pytest.raises(DataError, match="575 usable rows on one pass and 80 on another"):
        fit.drop1()
