"""multinom against nnet, against glm, and against a brute-force test of separation."""

import json
import pickle
import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded_fits import assert_close, lines
from scipy.optimize import linprog

import pyglm
from pyglm import (
    ConvergenceWarning,
    DataError,
    PyglmError,
    PyglmWarning,
    SeparationWarning,
    anova,
    binomial,
    datasets,
    glm,
    glm_control,
    model_matrix,
    multinom,
)

NNET = json.loads((Path(__file__).parents[2] / "recorded/other_models.json").read_bytes())[
    "multinom"
]
birthwt, iris = datasets.load("birthwt"), datasets.load("iris")
FIT = multinom("race ~ age + lwt + smoke", birthwt)
PRINTED = {
    "fit": lambda fit, small: fit,
    "summary": lambda fit, small: fit.summary(),
    "wald": lambda fit, small: fit.summary(wald_ratios=True),
    "between": lambda fit, small: anova(fit, small),
    "untested": lambda fit, small: anova(fit, small, test="none"),
    "type2": lambda fit, small: fit.anova(type=2),
}
# With two classes nnet's residual df are negative, and car's test restores a missing intercept.
DIFFERENT = {(n, w) for n in ("binary", "logical") for w in ("between", "untested")}
DIFFERENT.add(("no_intercept", "type2"))
NUMBERS = {
    "totals": lambda fit: [fit.deviance, fit.aic, fit.bic],
    "coefficients": lambda fit: fit.coefficients,
    "errors": lambda fit: fit.standard_errors,
    "covariances": lambda fit: fit.vcov().iloc[0],
    "lower": lambda fit: fit.confint().iloc[: fit.coefficients.shape[1], 0],
    "fitted": lambda fit: fit.fitted_values.iloc[:6, -1],
    "residuals": lambda fit: fit.residuals().iloc[:6, -1],
}


@cache
def fits(name):
    case = NNET[name]
    fit = multinom(case["formula"], datasets.load(case["data"]), **dict(case["arguments"]))
    return fit, fit.update(case["smaller"])


def body(printable):
    """Without the call, and with decimals past the fourth, where nnet's search stops, masked."""
    text = str(printable)
    if not text.startswith("Call:"):
        return lines(text)
    text = text.partition("\n\n")[2]
    return lines(re.sub(r"(\.\d{4})(\d+)", lambda m: m[1] + "#" * len(m[2]), text))


@pytest.mark.parametrize(
    ("name", "what"), [(n, w) for n in NNET for w in PRINTED if (n, w) not in DIFFERENT]
)
def test_prints_as_nnet(name, what):
    assert body(PRINTED[what](*fits(name))) == body(NNET[name]["printed"][what])


@pytest.mark.parametrize("what", NUMBERS)
@pytest.mark.parametrize("name", NNET)
def test_has_the_numbers_of_nnet(name, what):
    assert_close(NUMBERS[what](fits(name)[0]), NNET[name]["numbers"][what], rtol=1e-5)


@pytest.mark.parametrize("name", NNET)
def test_has_the_labels_of_nnet(name):
    fit = fits(name)[0]
    assert fit.vcov().index.tolist() == NNET[name]["names"]
    assert fit.predict().head(20).tolist() == NNET[name]["predicted"]


def test_two_classes_are_logistic_regression():
    formula = "low ~ age * smoke + factor(race) + offset(lwt / 100)"
    fit, logistic = (
        multinom(formula, birthwt),
        glm(formula, birthwt, binomial, control={"epsilon": 1e-14}),
    )
    assert_close(fit.vcov(), logistic.vcov(), rtol=1e-6)
    assert_close(fit.odds_ratios(), logistic.odds_ratios(method="wald"), rtol=1e-6)
    assert_close(fit.anova().table, logistic.anova().table)
    between = anova(fit, fit.update(". ~ . - age:smoke")).table
    assert between["Resid. df"].tolist() == [logistic.df_residual + 1, logistic.df_residual]
    table = logistic.drop1(test="Chisq").table.drop(columns="Deviance")
    pd.testing.assert_frame_equal(fit.drop1(test="Chisq").table, table)
    tidy = fit.tidy(exponentiate=True).drop(columns="y_level")
    pd.testing.assert_frame_equal(tidy, pd.DataFrame(logistic.tidy(exponentiate=True)))


def test_drop1_equals_refitting():
    table, smaller = FIT.drop1(test="Chisq").table, FIT.update(". ~ . - lwt")
    between = anova(smaller, FIT).table.iloc[1]
    assert_close(table.loc["lwt"], [2, smaller.aic, between["LR stat."], between["Pr(Chi)"]])


def large_frame(rows=6_000):
    rng = np.random.default_rng(1)
    x, f = rng.normal(size=rows), rng.integers(0, 45, rows)
    y = (rng.gumbel(size=(rows, 3)) + np.outer(x + f % 2, [0, 0.5, -0.3])).argmax(axis=1)
    return pd.DataFrame({"y": y, "x": x, "f": pd.Categorical(f), "w": rng.integers(0, 3, rows)})


def test_factors_held_as_codes_give_the_fit_of_their_columns():
    data = large_frame()
    coded = multinom("y ~ x + f", data, weights="w", control=glm_control(block_rows=1_000))
    columns = model_matrix("~ x + f", data).iloc[:, 1:].assign(y=data["y"])
    dense = multinom("y ~ .", columns.loc[columns.index.repeat(data["w"])])
    assert_close(coded.coefficients, dense.coefficients, rtol=1e-6)
    assert_close(coded.standard_errors, dense.standard_errors)
    assert coded.bic == pytest.approx(dense.bic)


@pytest.mark.parametrize(
    ("terms", "scale"),
    [
        ("I(age + 1990) + I((age + 1990)^2)", 1),
        ("I(1.7e9 + 60 * age) + I(age^2)", 1),
        ("I(age * 1e12) + I(age^2 * 1e-12)", 1e12),
    ],
)
def test_ill_conditioned_designs_stay_accurate(terms, scale):
    plain, hard = (multinom(f"race ~ {t}", birthwt) for t in ("age + I(age^2)", terms))
    assert_close(hard.fitted_values, plain.fitted_values)
    assert_close(hard.coefficients.iloc[:, 2], scale * plain.coefficients.iloc[:, 2])
    assert_close(hard.standard_errors.iloc[:, 2], scale * plain.standard_errors.iloc[:, 2])


def test_aliased_columns_are_missing():
    fit = FIT.update(". ~ . + I(age + lwt)")
    assert fit.coefficients.iloc[:, -1].isna().all()
    assert fit.vcov()["2:I(age + lwt)"].isna().all()
    assert_close(fit.standard_errors.iloc[:, :-1], FIT.standard_errors)
    assert fit.aic == pytest.approx(FIT.aic)
    assert " NA" in str(fit.summary())
    with pytest.warns(PyglmWarning, match="aliased"):
        FIT.update(". ~ ht * ui", subset="!(ht & ui)").predict({"ht": [1], "ui": [1]})


def test_predictions_keep_a_place_for_incomplete_rows():
    new = pd.DataFrame({"age": [20, None], "lwt": 120, "smoke": 1}, index=["a", "b"])
    chances, classes = FIT.predict(new, type="probs"), FIT.predict(new)
    assert chances.loc["a"].sum() == pytest.approx(1)
    assert chances.loc["b"].isna().all()
    assert classes["a"] == chances.loc["a"].idxmax()
    assert classes.isna().tolist() == [False, True]
    gappy = birthwt.assign(age=birthwt["age"].where(birthwt["lwt"] > 100))
    padded = FIT.update(data=gappy, na_action="exclude")
    assert padded.predict().isna().equals(gappy["age"].isna())


def test_the_setosas_separate():
    with pytest.warns(SeparationWarning, match="versicolor:Petal.Length") as caught:
        fit = multinom("Species ~ Petal.Length", iris)
    assert [warning.filename for warning in caught] == [__file__]
    assert (fit.separation.perfectly_predicted, fit.separation.complete) == (50, False)
    rest = glm("Species ~ Petal.Length", iris.iloc[50:], binomial)
    assert fit.deviance == pytest.approx(rest.deviance)
    for text in (str(fit), str(fit.summary()), fit.summary().to_html()):
        assert "Partial separation" in text


def test_an_empty_cell_in_large_data_names_its_coefficient():
    with pytest.warns(SeparationWarning):
        assert multinom(
            "y ~ x + f", large_frame(), subset="f != 7 | y != 2"
        ).separation.coefficients == ["2:f7"]


def test_complete_separation_leaves_every_coefficient_undetermined():
    with pytest.warns(SeparationWarning, match="Complete separation"):
        fit = multinom("cut(x, c(-9, 0, 1, 9)) ~ x + w", large_frame())
    assert fit.converged
    assert fit.separation.coefficients == fit.vcov().index.tolist()


def test_counts_equal_a_row_for_each_class_under_separation_too():
    wide = pd.DataFrame(
        {"x": [0, 1, 2, 3], "a": [3, 2, 0, 0], "b": [1, 2, 4, 0], "c": [0, 0, 1, 5]}
    )
    with pytest.warns(SeparationWarning):
        counted = multinom("cbind(a, b, c) ~ x", wide)
    with pytest.warns(SeparationWarning):
        listed = multinom("variable ~ x", wide.melt("x"), weights="value")
    assert counted.separation.coefficients == listed.separation.coefficients
    assert counted.separation.coefficients == ["c:(Intercept)", "c:x"]
    assert counted.deviance == pytest.approx(listed.deviance)


def test_a_steep_fit_is_no_alarm():
    x = np.linspace(-100, 100, 2_001)
    y = np.digitize(x, [-30, 30])
    y[[698, 702, 1298, 1302]] = y[[702, 698, 1302, 1298]]
    assert multinom("y ~ x", {"x": x, "y": y}).separation is None


def unbounded_coefficients(design, y, classes):
    """Those that some direction moves without worsening any row against any rival."""
    unit = np.eye(classes)[:, 1:]
    demands = [
        np.kron(unit[c] - rival, x) for x, c in zip(design, y, strict=True) for rival in unit
    ]

    def gain(costs):
        return -linprog(costs, -np.array(demands), np.zeros(len(demands)), bounds=(-1, 1)).fun

    return [max(gain(axis), gain(-axis)) > 1e-7 for axis in np.eye(len(demands[0]))]


@pytest.mark.parametrize("seed", range(15))
def test_separation_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows = 8 + seed
    data = {"y": np.arange(rows) % 3, "x": rng.integers(-2, 3, rows), "f": rng.random(rows) < 0.4}
    data["x"] += data["y"] * (seed % 3)
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        fit = multinom("y ~ x + f", data)
    expected = unbounded_coefficients(model_matrix("~ x + f", data).to_numpy(), data["y"], 3)
    found = fit.separation.coefficients if fit.separation else []
    assert found == fit.vcov().index[expected].tolist()


def test_an_early_stop_is_reported():
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 "):
        fit = FIT.update(control=glm_control(maxit=1))
    assert "did not converge" in str(fit)


def test_anova_between_fits_has_the_safeguards_of_glm():
    with pytest.raises(DataError, match="different rows"):
        anova(FIT, FIT.update(subset="age > 20"))
    for other in ("I(4 - race) ~ age", "cbind(low, ui, race) ~ age"):
        with pytest.raises(DataError, match="different responses"):
            anova(FIT, FIT.update(other))
    with pytest.raises(PyglmError, match="compares fits of one kind"):
        anova(FIT, glm("low ~ age", birthwt, binomial))
    with pytest.warns(PyglmWarning, match="not nested"):
        assert anova(FIT, FIT.update(". ~ ht")).table["Pr(Chi)"].isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subset": "race == 1"}, "two or more distinct classes"),
        ({"formula": "bwt ~ age"}, "looks like a measurement"),
        ({"formula": "race ~ age + offset(lwt)"}, "offset needs a response of two classes"),
        ({"formula": "cbind(low, ui - 1) ~ age"}, "has the count -1"),
        ({"weights": "0 * age"}, "every weight or count is 0"),
        ({"family": "binomial"}, "must be one of"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(PyglmError, match=message):
        FIT.update(**arguments)


def test_is_immutable_pickles_and_works_with_the_generic_functions():
    with pytest.raises(AttributeError):
        FIT.deviance = 0
    with np.errstate(all="raise"):
        copy = pickle.loads(pickle.dumps(FIT.update()))
        assert str(pyglm.summary(copy)) == str(FIT.summary())
    assert pyglm.coef(copy).equals(FIT.coefficients)
    assert pyglm.AIC(FIT, FIT.update(". ~ 1"))["df"].tolist() == [8, 2]
    assert FIT.glance().iloc[0].tolist() == [8, FIT.deviance, FIT.aic, 189]
