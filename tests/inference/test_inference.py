"""Intervals, tests, selection, diagnostics and effects against R, and where they differ from it."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded_fits import MODELS, RECORDED, assert_close, fitted, lines, models_with
from scipy import stats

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
    poisson,
)

ROOT = Path(__file__).parents[2]
BIRTHWT = datasets.load("birthwt")
R = RECORDED["birthwt"]
FIT = glm("low ~ age * lwt + factor(race) + smoke + ht + ui", BIRTHWT, binomial)
TABLES = {
    "anova": lambda fit, wider: fit.anova(test="Chisq"),
    "anova_f": lambda fit, wider: fit.anova(test="F"),
    "anova_rao": lambda fit, wider: fit.anova(test="Rao"),
    "type_two": lambda fit, wider: fit.anova(type=2),
    "type_two_f": lambda fit, wider: fit.anova(type=2, test="F"),
    "type_two_wald": lambda fit, wider: fit.anova(type=2, test="Wald"),
    "drop1": lambda fit, wider: fit.drop1(test="Chisq"),
    "drop1_f": lambda fit, wider: fit.drop1(test="F"),
    "add1": lambda fit, wider: fit.add1(wider, test="Chisq"),
    "nested": lambda fit, wider: anova(fit, fit.update(wider), test="Rao"),
}


@pytest.mark.filterwarnings("ignore:an F test assumes")
@pytest.mark.parametrize(("table", "name"), [(t, name) for t in TABLES for name in models_with(t)])
def test_tables_print_as_in_r(table, name):
    assert lines(TABLES[table](fitted(name), MODELS[name]["wider"])) == lines(MODELS[name][table])


@pytest.mark.parametrize("name", models_with("step"))
def test_the_trace_of_step_is_rs(name, capsys):
    fitted(name).step(MODELS[name]["wider"], trace=True)
    assert lines(capsys.readouterr().out) == lines(MODELS[name]["step"])


@pytest.mark.parametrize("name", models_with("profile"))
def test_profile_intervals(name):
    assert_close(fitted(name).confint(0.9), MODELS[name]["profile"], rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_influence_and_robust_errors(name):
    fit = fitted(name)
    measures = ("hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits", "covratio")
    table = np.column_stack([getattr(fit, measure)() for measure in (*measures, "dfbetas")])
    assert_close(table[[0, 2, 4]], MODELS[name]["influence"], rtol=1e-6)
    errors = [np.sqrt(np.diag(fit.vcov(f"HC{k}"))) for k in range(4)]
    assert_close(np.transpose(errors), MODELS[name]["robust"])


@pytest.mark.filterwarnings("ignore:without an intercept")
@pytest.mark.parametrize("name", models_with("vif"))
def test_variance_inflation(name):
    assert_close(fitted(name).vif()["GVIF"], MODELS[name]["vif"])


def test_clustered_errors_by_name_array_and_text():
    assert_close(FIT.vcov(cluster="ftv"), R["clustered"])
    assert_close(FIT.vcov("HC1", cluster=BIRTHWT["ftv"][::-1]), R["clustered_hc1"])
    in_blocks = FIT.update(control={"block_rows": 10})
    assert_close(in_blocks.vcov(cluster="as.character(ftv)"), R["clustered"])
    with pytest.raises(DataError, match="two clusters"):
        FIT.vcov(cluster="age > 0")


def test_the_robust_choice_reaches_every_result():
    error = np.sqrt(np.array(R["clustered"])[5, 5])
    estimate, margin = FIT.coefficients["smoke"], stats.norm.ppf(0.975) * error
    assert_close(FIT.summary(cluster="ftv").coefficients.loc["smoke", "Std. Error"], error)
    assert "clustered by ftv (6 clusters" in str(FIT.summary(cluster="ftv"))
    assert_close(FIT.confint(cluster="ftv").loc["smoke"], [estimate - margin, estimate + margin])
    assert_close(FIT.effect("smoke", cluster="ftv").loc["link", "upper"], estimate + margin)
    assert_close(FIT.linear_hypothesis("smoke", cluster="ftv").statistic, (estimate / error) ** 2)


def test_linear_hypotheses():
    test = FIT.linear_hypothesis(["2*smoke - ui = 0.5", "factor(race)2 = factor(race)3"])
    assert lines(test) == lines(R["hypothesis"])
    with pytest.raises(FormulaError, match="Did you mean 'smoke'"):
        FIT.linear_hypothesis("ht = smoek")
    with pytest.raises(FitError, match="follows from the others"):
        FIT.linear_hypothesis(["ht = ui", "ui = ht"])


def test_hosmer_lemeshow_and_roc():
    observed, expected, sizes = (np.array(R[key]) for key in ("observed", "expected", "sizes"))
    test = FIT.hosmer_lemeshow(g=8)
    assert_close(
        test.statistic, ((observed - expected) ** 2 / expected / (1 - expected / sizes)).sum()
    )
    assert_close(test.p_value, stats.chi2.sf(test.statistic, 6))
    assert_close(FIT.roc().auc, R["auc"])


def test_grouped_outcomes_classify_as_their_single_trials_do():
    counts = BIRTHWT.groupby("age")["low"].agg(["sum", "size"]).reset_index()
    tight = {"epsilon": 1e-14}
    grouped = glm("cbind(sum, size - sum) ~ age", counts, binomial, control=tight)
    single = glm("low ~ age", BIRTHWT, binomial, control=tight)
    assert_close(grouped.roc().auc, single.roc().auc)
    assert_close(grouped.hosmer_lemeshow().table, single.hosmer_lemeshow().table)


def test_effects():
    b = FIT.coefficients
    assert_close(FIT.effect("age", 5).loc["response", "estimate"], R["effect"])
    through_interaction = FIT.effect("age", 2, at={"lwt": 120}).loc["ratio", "estimate"]
    assert_close(through_interaction, np.exp(2 * (b["age"] + 120 * b["age:lwt"])))
    between_levels = FIT.effect("race", (2, 3)).loc["link", "estimate"]
    assert_close(between_levels, b["factor(race)3"] - b["factor(race)2"])
    with pytest.raises(DataError, match="Did you mean 'age'"):
        FIT.effect("Age")


def test_an_effect_moves_through_offsets_and_between_named_levels():
    rates = fitted("rates")
    assert_close(rates.effect("Holders", (100, 300)).loc["ratio"], [3, 3, 3])
    assert_close(
        rates.effect("District", ("1", "4")).loc["link", "estimate"],
        rates.coefficients["District4"],
    )
    with pytest.raises(DataError, match="which two"):
        rates.effect("District")


def test_what_an_empty_cell_leaves_undetermined_is_not_passed_off():
    fit = fitted("aliased")
    with pytest.raises(FitError, match="aliased"):
        fit.effect("Lrn", at={"Age": "F3"})
    with pytest.warns(PyglmWarning, match="1 row.* aliased"):
        fit.predict({"Sex": ["F", "F"], "Lrn": ["SL", "AL"], "Age": ["F3", "F3"]})


def test_anova_refuses_different_rows_and_responses():
    air = datasets.load("airquality")
    small = glm("Ozone ~ Wind", air)
    with pytest.raises(DataError, match=r"116 rows .* 111\..*dropna"):
        anova(small, small.update(". ~ . + Solar.R"))
    with pytest.raises(DataError, match="different responses"):
        anova(small, small.update("log(.) ~ . + Temp"))
    with pytest.raises(DataError, match="different rows"):
        anova(*(glm("y ~ 1", {"y": [1, 1, 1], "k": [1, 2, 3]}, subset=f"k != {k}") for k in (1, 2)))


@pytest.mark.parametrize(
    ("small", "large", "is_nested"),
    [
        ("ftv ~ race", "ftv ~ factor(race)", True),
        ("ftv ~ I(age + 1e6)", "ftv ~ poly(age, 2)", True),
        ("ftv ~ offset(log(lwt))", "ftv ~ log(lwt)", True),
        ("ftv ~ age + offset(log(lwt))", "ftv ~ age + smoke", False),
        ("ftv ~ age", "ftv ~ lwt + smoke", False),
        ("ftv ~ I(age/1e12) + I(lwt * 1e12)", "ftv ~ lwt + smoke + ht", False),
        ("ftv ~ log(age)", "ftv ~ poly(age, 3)", False),
    ],
)
def test_only_nested_models_get_a_p_value(small, large, is_nested):
    fits = [glm(formula, BIRTHWT.copy(), poisson) for formula in (small, large)]
    if is_nested:
        assert 0 < anova(*fits).table["Pr(>Chi)"].iloc[1] < 1
        return
    with pytest.warns(PyglmWarning, match="not nested"):
        assert anova(*fits).table["Pr(>Chi)"].isna().all()


def test_step_holds_the_rows_fixed():
    air = datasets.load("airquality").assign(noise=lambda d: np.where(d.Day % 5, d.Day % 2, np.nan))
    full = glm("Ozone ~ Wind + Temp + noise", air)
    chosen = full.step()
    assert (chosen.formula, chosen.nobs) == ("Ozone ~ Wind + Temp", full.nobs)
    with pytest.warns(PyglmWarning, match="111 of 116 rows"):
        assert glm("Ozone ~ 1", air).step("~ Wind + Solar.R").nobs == 111


def test_step_keeps_the_lower_scope_and_refuses_quasi_families():
    assert "ftv" in fitted("logit").step({"lower": "~ ftv"}).formula
    with pytest.raises(FitError, match="drop1"):
        fitted("shares").step()


def test_a_rao_test_in_add1_respects_the_offset():
    fit = fitted("rates")
    between = anova(fit, fit.update(". ~ . + Group"), test="Rao").table["Rao"].iloc[1]
    assert_close(fit.add1("Group", test="Rao").table["Rao score"].iloc[1], between)


def test_a_profile_that_never_reaches_its_cut_off_is_infinite():
    with pytest.warns(SeparationWarning):
        fit = glm("low ~ age + factor(ptl)", BIRTHWT, binomial)
    with pytest.warns(PyglmWarning, match=r"factor\(ptl\)3 does not reach"):
        lower, upper = fit.confint().loc["factor(ptl)3"]
    assert lower == -np.inf
    columns = "low ~ age + I(ptl == 1) + I(ptl == 2)"
    held = glm(columns, BIRTHWT, binomial, offset=upper * (BIRTHWT["ptl"] == 3))
    assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_ratios_need_their_link():
    assert_close(
        fitted("rates").rate_ratios()["lower"], np.exp(fitted("rates").confint().iloc[:, 0])
    )
    with pytest.raises(FitError, match="logit link"):
        fitted("probit").odds_ratios()


def test_the_example_prints_what_its_r_script_prints(capsys):
    runpy.run_path(str(ROOT / "examples/birthwt.py"))
    ours, theirs = lines(capsys.readouterr().out), lines(R["example"])
    table = len(theirs) - 9  # The last table is pandas' to lay out.
    assert ours[:table] == theirs[:table]
    assert [row.split() for row in ours[table + 1 :]] == [
        row.split() for row in theirs[table + 1 :]
    ]


def test_the_manual_shows_both_scripts_whole():
    page = (ROOT / "docs/birthwt.md").read_text("utf-8")
    shown = set(re.findall(r"`([^`\n]+)`", page))
    for script in ("birthwt.py", "birthwt.R"):
        code = pd.Series((ROOT / "examples" / script).read_text("utf-8").splitlines())
        assert set(code[code.str.match(r"[^#]")]) <= shown


def test_a_given_dispersion_replaces_the_estimate():
    trees = datasets.load("trees")
    fit = glm("Volume ~ log(Girth) + Height", trees, Gamma("log"))
    estimated = fit.standard_errors
    # R 4.5: summary, anova and predict, each with dispersion = 0.01.
    height = fit.summary(dispersion=0.01).coefficients.loc["Height", ["Std. Error", "Pr(>|z|)"]]
    assert_close(height, [0.00337936174, 6.75561708e-06])
    for table in (
        fit.anova(dispersion=0.01),
        anova(fit.update(". ~ . - Height"), fit, dispersion=0.01),
    ):
        assert_close(table.table["Pr(>Chi)"].iloc[-1], 7.94359953e-06)
    assert_close(fit.predict(trees[:1], se_fit=True, dispersion=0.01)["se_fit"], [0.0388879711])
    assert fit.standard_errors.equals(estimated)


def test_a_profile_too_steep_to_interpolate_is_solved_for():
    rows = {"x": [-3, -2, -1, -1e-3, 1e-3, 1, 2, 3], "y": [0, 0, 0, 1, 0, 1, 1, 1]}
    fit = glm("y ~ x", rows, binomial)
    lower = fit.confint().loc["x", "2.5 %"]
    held = glm("y ~ offset(b * x)", rows, binomial, env={"b": lower})
    assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)
