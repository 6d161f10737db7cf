"""Average predictions, comparisons and slopes, against marginaleffects and exact derivatives."""

import json
import pickle
import tracemalloc
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyglm
from pyglm import Gamma, binomial, datasets, glm, lm, poisson
from pyglm.errors import PyglmError, PyglmWarning, SeparationWarning
from pyglm.margins.averages import AverageEffects

R = json.loads((Path(__file__).parents[1] / "recorded/averages.json").read_text())
d = datasets.load("birthwt")
d["origin"] = pd.Categorical(
    np.array(["white", "black", "other"])[d.race - 1], ["white", "other", "black"]
)
d["visits"] = np.array(["none", "one", "more"])[d.ftv.clip(upper=2)]
d["irritable"] = d.ui == 1
d["size"] = pd.cut(d.bwt, [0, 2500, 3300, 6000], labels=["small", "medium", "large"])
TIGHT = {"epsilon": 1e-13}
LOGIT = "low ~ smoke * poly(age, 2) + sqrt(lwt) + origin + irritable"
RATE = "ftv ~ ns(age, 3) + factor(race) * smoke + offset(log(lwt))"
FITS = {
    "logit": lambda: glm(LOGIT, d, binomial, control=TIGHT),
    "rate": lambda: glm(RATE, d, poisson, control=TIGHT),
    "gamma": lambda: glm(
        "I(bwt / 3000) ~ I(lwt / 100) * visits + log(lwt)", d, Gamma, weights="age", control=TIGHT
    ),
    "linear": lambda: lm("bwt ~ age * lwt + origin", d),
    "ordinal": lambda: pyglm.polr("size ~ age + log(lwt) + origin", d),
    "classes": lambda: pyglm.multinom("origin ~ age + smoke", d),
    "hurdle": lambda: pyglm.hurdle("ftv ~ age + smoke | age + origin", d),
}
ASKED = {
    "logit_comparisons": pyglm.avg_comparisons,
    "logit_slopes": pyglm.avg_slopes,
    "logit_by": lambda fit: fit.avg_comparisons(["smoke", "origin"], by=["visits", "ht"]),
    "logit_ratio": lambda fit: fit.avg_comparisons("origin", "ratio", level=0.9),
    "logit_steps": lambda fit: fit.avg_comparisons({"lwt": 25, "age": (18, 35)}),
    "logit_clustered": lambda fit: fit.avg_slopes("age", cluster="age"),
    "logit_five_numbers": lambda fit: pyglm.avg_predictions(fit, "lwt"),
    "logit_crossed": lambda fit: fit.avg_predictions(["origin", "smoke"]),
    "logit_newdata": lambda fit: fit.avg_slopes("age", newdata=d[d.lwt > 150], wts="bwt"),
    "rate_slopes": pyglm.avg_slopes,
    "rate_comparisons": lambda fit: fit.avg_comparisons(wts=d.lwt),
    "gamma_slopes": lambda fit: fit.avg_slopes("lwt", by="visits"),
    "gamma_predictions": lambda fit: fit.avg_predictions(by="origin", wts=True),
    "linear_slopes": lambda fit: fit.avg_slopes(vcov="HC3"),
    "ordinal_slopes": lambda fit: fit.avg_slopes("lwt"),
    "ordinal_comparisons": lambda fit: fit.avg_comparisons("origin"),
    "classes_slopes": lambda fit: fit.avg_slopes("age"),
    "classes_predictions": lambda fit: fit.avg_predictions(by="smoke"),
    "hurdle_slopes": lambda fit: fit.avg_slopes(by="ht"),
}


@cache
def fitted(name):
    return FITS[name]()


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-6)


@pytest.mark.parametrize("name", ASKED)
def test_rows_labels_and_numbers_are_those_of_marginaleffects(name):
    table, expected = ASKED[name](fitted(name.partition("_")[0])).table, dict(R[name])
    tolerance = 1e-5
    assert_allclose(table.estimate, expected.pop("estimate"), tolerance)
    ends = [expected.pop("conf.low"), expected.pop("conf.high")]
    if name == "logit_ratio":
        assert_allclose([table.lower, table.upper], ends, tolerance)
        assert list(table.contrast) == ["mean(black) / mean(white)", "mean(other) / mean(white)"]
        return
    assert_allclose(table.std_error, expected.pop("std.error"), 1e-3)  # R differentiates twice.
    assert list(table.columns[:-7]) == list(expected)
    for column, labels in expected.items():
        assert list(table[column]) == list(np.atleast_1d(labels))


U = np.random.default_rng(1).random(300)
WITH_ZERO = np.r_[0.0, U]


@pytest.mark.parametrize(
    ("term", "x", "derivative"),
    [
        ("log(x)", 10 ** (24 * U - 12), lambda x: 1 / x),
        ("log(x)", 1e-20 * U, lambda x: 1 / x),
        ("log(1 - x)", 1 - 10 ** (-9 * U), lambda x: -1 / (1 - x)),
        ("I(x^1.5)", WITH_ZERO, lambda x: 1.5 * np.sqrt(x)),
        ("log1p(x)", 1e6 * WITH_ZERO, lambda x: 1 / (1 + x)),
        ("pmax(x - 0.5, 0)", np.r_[0.500001, U], lambda x: x > 0.5),
        ("I((x - 1e9)^2)", 1e9 + U, lambda x: 2 * (x - 1e9)),
        ("sin(x / 1e4)", 1.7e9 + 1e7 * U, lambda x: np.cos(x / 1e4) / 1e4),
        pytest.param(
            "I(x + floor(x))",
            np.round(20 * U),
            np.ones_like,
            marks=pytest.mark.filterwarnings("ignore:.*changes in jumps"),
        ),
    ],
)
def test_slopes_are_exact_at_any_scale_and_at_the_edge_of_a_domain(term, x, derivative):
    fit = lm(f"y ~ {term}", {"x": x, "y": np.cos(np.arange(len(x)))})
    found, mean = fit.avg_slopes("x").table.iloc[0], derivative(x).mean()
    assert_allclose(found.estimate, fit.coefficients.iloc[1] * mean, 1e-7)
    assert_allclose(found.std_error, fit.standard_errors.iloc[1] * abs(mean), 1e-7)


def test_the_error_of_a_logistic_slope_is_the_closed_form():
    fit = glm("low ~ age + lwt", d, binomial)
    design, p, b = fit.model_matrix().to_numpy(), fit.fitted_values.to_numpy(), fit.coefficients.age
    gradient = (b * p * (1 - p) * (1 - 2 * p)) @ design / len(d) + [0, (p * (1 - p)).mean(), 0]
    expected = np.sqrt(gradient @ fit.vcov().to_numpy() @ gradient)
    assert_allclose(fit.avg_slopes("age").table.std_error, expected, 1e-9)


def test_an_infinite_slope_spoils_only_its_own_group():
    with pytest.warns(PyglmWarning, match=r"sqrt\(ftv\) has no finite slope"):
        table = lm("bwt ~ sqrt(ftv)", d).avg_slopes(by="visits").table
    assert list(table.visits[table.estimate.isna()]) == ["none"]
    assert list(table.visits[table.std_error.isna()]) == ["none"]


def test_a_slope_warns_of_the_jumps_that_it_leaves_out():
    with pytest.warns(PyglmWarning, match="changes in jumps"):
        lm("bwt ~ age + I(age > 25)", d).avg_slopes()


def test_what_needs_an_empty_cell_is_missing():
    fit = glm("low ~ origin * smoke", d[(d.race != 2) | (d.smoke == 0)], binomial)
    table = fit.avg_comparisons("smoke", by="origin").table
    assert list(table.origin[table.estimate.isna()]) == ["black"]


def test_only_what_rests_on_separation_is_warned_of():
    with pytest.warns(SeparationWarning):
        fit = glm("low ~ factor(ftv) + age", d, binomial)
    assert np.isfinite(fit.avg_slopes("age").table.std_error).all()
    with pytest.warns(SeparationWarning, match="1 of these"):
        fit.avg_comparisons("ftv")


def test_groups_are_the_averages_of_their_own_rows_in_any_blocks():
    data = d.assign(visits=d.visits.where(d.age != 20), w=d.ftv)
    fit = glm(LOGIT, data, binomial, control={"block_rows": 50})
    table = fit.avg_slopes("age", by="visits", wts="w").table
    groups = [data[data.visits == "more"], data[data.visits == "one"], data[data.visits.isna()]]
    apart = pd.concat(fit.avg_slopes("age", newdata=rows, wts="w").table for rows in groups)
    assert_allclose(table[["estimate", "std_error"]], apart[["estimate", "std_error"]], 1e-7)


def test_predictions_are_set_within_groups():
    fit = fitted("logit")
    table = fit.avg_predictions({"age": [20, 30]}, by="ht").table
    expected = [
        fit.predict(d[d.ht == ht].assign(age=age), "response").mean()
        for age in (20, 30)
        for ht in (0, 1)
    ]
    assert_allclose(table.estimate, expected)


def test_effect_is_the_same_comparison():
    fit = fitted("rate")
    found = fit.avg_comparisons({"lwt": 10}).table[["estimate", "lower", "upper"]]
    assert_allclose(found.iloc[0], fit.effect("lwt", 10).loc["response"])


def test_a_dask_frame_gives_the_same():
    frame, fit = dd.from_pandas(d, npartitions=3), fitted("logit")
    spread = glm(LOGIT, frame, binomial, control=TIGHT)
    asked = {"by": ["visits", "origin"], "wts": "lwt"}
    assert_same(spread.avg_slopes(**asked), fit.avg_slopes(**asked))
    assert_same(spread.avg_predictions("age"), fit.avg_predictions("age"))
    assert_same(fit.avg_comparisons(newdata=frame), fit.avg_comparisons())


def test_new_data_needs_none_of_the_fitted_rows():
    fit = fitted("rate")
    kept = "spec outcome predictors parameters bread divergent_directions response_notes"
    model = SimpleNamespace(
        has_whole_predictor=True, **{k: getattr(fit._model, k) for k in kept.split()}
    )
    effects = AverageEffects(model, fit._covariance(None, None), 0.95, "visits", d, None)
    assert_same(effects.slopes(None), fit.avg_slopes(by="visits"))
    assert_same(pickle.loads(pickle.dumps(fit)).avg_slopes(), fit.avg_slopes())


def test_absorbed_effects_cancel_only_in_linear_differences():
    absorbed, dummies = (
        pyglm.feols("bwt ~ age * smoke | race", d),
        lm("bwt ~ age * smoke + factor(race)", d),
    )
    assert_same(absorbed.avg_slopes(), dummies.avg_slopes(["age", "smoke"]))
    for refused in (absorbed.avg_predictions, pyglm.fepois("ftv ~ age | race", d).avg_slopes):
        with pytest.raises(PyglmError, match="absorbed effects"):
            refused()


def test_no_matrix_of_rows_by_parameters_is_held():
    rng, rows, levels = np.random.default_rng(2), 20_000, 300
    data = {"x": rng.random(rows), "y": rng.poisson(3, rows), "f": rng.integers(levels, size=rows)}
    fit = glm("y ~ x + factor(f)", data, poisson)
    tracemalloc.start()
    fit.avg_slopes("x", by="f")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * rows * levels / 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variables": "agee"}, "Did you mean 'age'"),
        ({"variables": []}, "no variable to move"),
        ({"variables": {"origin": 1}}, "a pair of its levels"),
        ({"variables": {"origin": ("white", "green")}}, "with origin = green"),
        ({"variables": {"lwt": -100}}, r"with lwt moved by -100, sqrt\(lwt\)"),
        ({"comparison": "odds"}, "comparison must be one of"),
        ({"by": "visit"}, "Did you mean 'visits'"),
        ({"by": d.race}, "name of a column"),
        ({"wts": "visits"}, "must be numbers"),
        ({"wts": -d.lwt}, "0 or more"),
        ({"wts": 0 * d.lwt}, "nothing to average"),
        ({"wts": True, "newdata": d}, "say nothing about newdata"),
        ({"level": 95}, "level must lie"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(PyglmError, match=message):
        fitted("logit").avg_comparisons(**arguments)


def test_a_ratio_across_zero_is_refused():
    with pytest.raises(PyglmError, match="changes sign"):
        lm("I(bwt - 2900) ~ smoke", d).avg_comparisons(comparison="ratio")
