"""lm against R, and against NIST's certified values."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded_fits import assert_close, lines

from pyglm import DataError, FitError, PyglmError, PyglmWarning, anova, datasets, glm_control, lm
from pyglm.blocks.source import MemorySource

R = json.loads((Path(__file__).parents[2] / "recorded/linear.json").read_bytes())
mtcars = datasets.load("mtcars")
PRINTED = {
    "fit": lambda fit, larger: fit,
    "summary": lambda fit, larger: fit.summary(),
    "anova": lambda fit, larger: fit.anova(),
    "between": lambda fit, larger: anova(fit, fit.update(larger)),
    "cp": lambda fit, larger: anova(fit, fit.update(larger), test="Cp"),
    "type2": lambda fit, larger: fit.anova(type=2),
    "type3": lambda fit, larger: fit.anova(type=3),
    "drop1": lambda fit, larger: fit.drop1(test="Chisq"),
    "add1": lambda fit, larger: fit.add1(larger, test="F"),
}
MEASURES = ("hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits", "covratio", "dfbetas")
NUMBERS = {
    "glance": lambda fit, d: fit.glance().iloc[0],
    "confint": lambda fit, d: fit.confint(0.9),
    "robust": lambda fit, d: fit.summary("HC1").coefficients,
    "clustered": lambda fit, d: fit.confint(cluster=np.arange(len(d)) % 4).dropna(),
    "wald": lambda fit, d: fit.anova(type=3, vcov="HC1").table,
    "hypothesis": lambda fit, d: fit.linear_hypothesis(f"{fit.coefficients.index[-1]} = 1").table,
    "prediction": lambda fit, d: fit.predict(d[:3], interval="prediction", weights=[1, 2, 3]).drop(
        columns="se_fit"
    ),
    "partial": lambda fit, d: fit.residuals("partial")[:4],
    "influence": lambda fit, d: np.column_stack([getattr(fit, name)() for name in MEASURES])[:4],
}


def fitted(name):
    case = R["lm"][name]
    d = datasets.load(case["data"])
    return lm(case["formula"], d, **dict(case["arguments"])), d


def recorded(part):
    """A model with no terms has no table of type 2 or 3 here."""
    return [
        (name, what)
        for name, case in R["lm"].items()
        for what in case[part]
        if name != "mean" or what not in ("type2", "type3", "wald")
    ]


@pytest.mark.filterwarnings("ignore:the contrasts of")
@pytest.mark.parametrize(("name", "what"), recorded("printed"))
def test_prints_as_r(name, what, capsys):
    case, fit = R["lm"][name], fitted(name)[0]
    larger = f". ~ . + {case['added']}"
    if what == "step":
        fit.step(larger, trace=True)
    shown = capsys.readouterr().out or PRINTED[what](fit, larger)
    assert lines(shown) == lines(case["printed"][what])


@pytest.mark.filterwarnings("ignore:the contrasts of")
@pytest.mark.parametrize(("name", "what"), recorded("numbers"))
def test_numbers_are_those_of_r(name, what):
    assert_close(NUMBERS[what](*fitted(name)), R["lm"][name]["numbers"][what])


def test_longley_has_its_certified_digits():
    fit = lm("y ~ .", pd.DataFrame(R["longley"]))
    certified = [-3482258.63459582, 15.0618722713733, -0.358191792925910e-1, -2.02022980381683]
    certified += [-1.03322686717359, -0.511041056535807e-1, 1829.15146461355]
    np.testing.assert_allclose(fit.coefficients, certified, rtol=1e-11)
    totals = [fit.sigma, fit.r_squared, fit.fstatistic.value]
    np.testing.assert_allclose(
        totals, [304.854073561965, 0.995479004577296, 330.285339234588], 1e-11
    )


def test_a_line_through_the_origin_has_its_certified_digits():
    fit = lm("y ~ x - 1", {"x": np.arange(60, 71), "y": np.arange(130, 141)})
    found = [*fit.coefficients, *fit.standard_errors, fit.sigma, fit.r_squared]
    certified = [2.07438016528926, 0.165289256198347e-1, 3.56753034006338, 0.999365492298663]
    np.testing.assert_allclose(found, certified, rtol=1e-13)


@pytest.mark.parametrize("ratio", [1.0, 0.1])
def test_wamplers_polynomials_are_recovered(ratio):
    x, certified = np.arange(21.0), ratio ** np.arange(6)
    fit = lm("y ~ poly(x, 5, raw = TRUE)", {"x": x, "y": np.polyval(certified[::-1], x)})
    np.testing.assert_allclose(fit.coefficients, certified, rtol=1e-9)


@pytest.mark.parametrize("noise", [1, 1e-1, 1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_the_sum_of_squares_keeps_its_digits(noise, shift):
    x, error = np.random.default_rng(1).normal(size=(2, 50))
    x, y = x + shift, x + noise * error
    a, b = (np.array([Fraction(value) for value in column]) for column in (x, y))
    a, b = a - a.mean(), b - b.mean()
    exact = float(b @ b - (a @ b) ** 2 / (a @ a))
    assert lm("y ~ x", {"x": x, "y": y}).deviance == pytest.approx(exact, rel=1e-13 / noise, abs=0)


def test_an_ordinary_fit_forms_no_residuals(monkeypatch):
    """One pass counts the rows and one gives the cross-products."""
    passes, total = [], MemorySource.total
    monkeypatch.setattr(MemorySource, "total", lambda *given: passes.append(1) or total(*given))
    assert lm("mpg ~ wt + factor(am)", mtcars).standard_errors.notna().all()
    assert len(passes) == 2


def test_rows_of_weight_zero_are_as_if_absent():
    weighted, kept = lm("mpg ~ wt", mtcars, weights="am"), lm("mpg ~ wt", mtcars, subset="am == 1")
    assert_close(weighted.glance(), kept.glance())
    assert_close(weighted.drop1(test="Chisq").table, kept.drop1(test="Chisq").table)


def test_a_perfect_fit_says_so():
    fit = lm("y ~ x", {"x": np.arange(10), "y": 0.1 * np.arange(10) + 3})
    assert "essentially perfect" in str(fit.summary())
    with pytest.warns(PyglmWarning, match="essentially perfect"):
        fit.anova()


def test_a_fit_with_no_residual_df_has_no_errors():
    summary = lm("mpg ~ wt", mtcars[1:3]).summary()
    assert "ALL 2 residuals are 0: no residual degrees of freedom!" in lines(summary)
    assert "F-statistic:   NaN on 1 and 0 DF,  p-value: NA" in lines(summary)
    assert math.isnan(summary.sigma)


def test_a_robust_summary_has_a_robust_f_statistic():
    summary = lm("mpg ~ wt", mtcars).summary("HC3")
    assert summary.fstatistic.value == pytest.approx(summary.coefficients["t value"]["wt"] ** 2)


def test_prediction_intervals_use_the_weights():
    fit = lm("mpg ~ wt", mtcars, weights="1/hp", control=glm_control(block_rows=7))
    own = fit.predict(interval="prediction")
    assert_close(fit.predict(mtcars, interval="prediction", weights="1/hp"), own)
    with pytest.warns(PyglmWarning, match="weight of 1"):
        unweighted = fit.predict(mtcars, interval="prediction")
    assert_close(unweighted, fit.predict(mtcars, interval="prediction", weights=1))
    with pytest.raises(DataError, match="negative"):
        fit.predict(mtcars, interval="prediction", weights=-1)
    with pytest.raises(PyglmError, match='interval="prediction"'):
        fit.predict(mtcars, weights=1)


def test_values_that_overflow_are_refused():
    with pytest.raises(FitError, match="Rescale"):
        lm("I(1e200 * mpg) ~ wt", mtcars)


def test_the_qq_plot_is_signed():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    fit = lm("mpg ~ wt", mtcars)
    x, y = fit.plot(2, ax=figure.add_subplot()).lines[0].get_xydata().T
    assert_close(np.sort(y), np.sort(fit.rstandard()))
    assert_close(np.sort(x), -np.sort(x)[::-1])


def test_one_residual_df_leaves_none_to_studentize_with():
    assert lm("mpg ~ wt", mtcars[1:4]).rstudent().isna().all()
