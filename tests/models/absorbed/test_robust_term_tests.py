"""A fit with robust errors tests its terms on them, as fixest::wald does."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyglm
from pyglm import FitError, feols, fepois

R = json.loads((Path(__file__).parents[2] / "recorded/robust_terms.json").read_text())
DATA = pd.DataFrame(R["data"])
FORMULA = "weight ~ Time + stage | Chick"
CLUSTERED = feols(FORMULA, DATA, cluster="Diet")


@pytest.mark.parametrize("case", R["wald"])
def test_every_table_has_fixests_wald_test(case):
    fitter, errors = case.split()
    chosen = {"vcov": errors} if errors == "hetero" else {"cluster": "Diet"}
    fit, expected = getattr(pyglm, fitter)(FORMULA, DATA, **chosen), R["wald"][case]
    smaller = fit.update(". ~ . - stage")

    def check(row, name):
        assert row[["Den. Df", "F", "Pr(>F)"]].tolist() == pytest.approx(expected[name], rel=1e-4)

    for table in (fit.anova(), fit.drop1(test="F"), smaller.add1("stage", test="F")):
        check(table.table.loc["stage"], "stage")
        assert "Standard errors are" in str(table)
    check(fit.anova().table.loc["Time"], "alone")
    check(fit.drop1(test="F").table.loc["Time"], "Time")
    for first, second in [(smaller, fit), (fit, smaller.update(vcov=None, cluster=None))]:
        check(first.anova(second).table.iloc[1], "stage")
    for test in (None, "F", "Wald"):
        table = fit.anova(type=2, test=test).table
        found = [table["Df"].iloc[-1], *table.loc["stage", ["F", "Pr(>F)"]]]
        assert found == pytest.approx(expected["stage"], rel=1e-4)
    row = fit.linear_hypothesis(["stageb = 0", "stagec = 0"]).table.iloc[1]
    assert row[["Res.Df", "F", "Pr(>F)"]].tolist() == pytest.approx(expected["stage"], rel=1e-4)


def test_step_keeps_the_errors_of_its_tests(capsys):
    CLUSTERED.update(". ~ 1").step("~ Time + stage", test="F", trace=True)
    assert capsys.readouterr().out.count("Den. Df") >= 2


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: CLUSTERED.drop1(test="Chisq"), "would ignore"),
        (lambda: CLUSTERED.anova(test="Cp"), "would ignore"),
        (lambda: pyglm.lrtest(CLUSTERED.update(". ~ Time"), CLUSTERED), "would ignore"),
        (lambda: CLUSTERED.update(". ~ . | Diet").anova(CLUSTERED), "same effects"),
        (lambda: CLUSTERED.update(". ~ stage + offset(Time)").anova(CLUSTERED), "same effects"),
        (lambda: CLUSTERED.update(". ~ Time", cluster="Chick").anova(CLUSTERED), "different"),
    ],
)
def test_what_would_ignore_the_errors_is_refused(action, message):
    with pytest.raises(FitError, match=message):
        action()


def test_a_term_that_another_replaces_has_no_test():
    table = CLUSTERED.update(". ~ . + I(2 * Time)").drop1(test="F").table
    assert table["Pr(>F)"].isna().tolist() == [True, True, False, True]


def test_weights_and_offsets_may_be_one_sided_formulas():
    plain = fepois(FORMULA, DATA, weights="Time + 1", offset="log(Time + 1)")
    fit = fepois(FORMULA, DATA, weights="~Time + 1", offset="~ log(Time + 1)")
    pd.testing.assert_series_equal(fit.coefficients, plain.coefficients)
    assert (str(fit), fit.to_r("d")) == (str(plain), plain.to_r("d"))
    assert fit.update(". ~ Time").deviance == plain.update(". ~ Time").deviance


@pytest.mark.parametrize("fitter", [feols, fepois])
def test_the_curve_is_at_the_mean_effect(fitter):
    plt = pytest.importorskip("matplotlib.pyplot")
    fit = fitter("weight ~ Time | Chick", DATA)
    ax = fit.plot_curve("Time", "link")
    x, y = max(ax.lines, key=lambda line: line.get_zorder()).get_xydata().T
    mean = DATA.Chick.map(fit.fixef()["Chick"]).mean()
    np.testing.assert_allclose(y, mean + fit.coefficients["Time"] * x)
    plt.close(ax.figure)
