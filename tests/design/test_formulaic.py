"""A formulaic.Formula in place of text. formulaic's own model matrix is the reference."""

import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from formulaic import Formula
from numpy.testing import assert_allclose

import pyglm
from pyglm import DataError, FitError, FormulaError, glm, lm, model_matrix, poisson

ENV = {"knee": 2.0, "hinge": lambda x, at: np.maximum(x - at, 0), "order": ["c", "a", "B"]}


@pytest.fixture(scope="module")
def data():
    random, rows = np.random.default_rng(3), 240
    frame = pd.DataFrame(
        {
            "x": random.uniform(1, 4, rows),
            "z": random.normal(size=rows),
            "f": random.choice(["a", "B", "c"], rows),
            "g": pd.Categorical(random.choice(["lo", "hi"], rows), ["lo", "hi"], ordered=True),
            "k": random.integers(1, 4, rows),
            "band": pd.Categorical(random.choice([10, 2, 5], rows)),
            "flag": random.random(rows) < 0.5,
            "body mass": random.uniform(1, 2, rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, rows), "D"),
            "set": np.arange(rows) // 4,
        }
    )
    frame["y"] = random.poisson(frame.x) * (random.random(rows) < 0.8)
    return frame.assign(case=(frame.y > 1).astype(int), size=frame.x + random.random(rows))


@pytest.mark.parametrize(
    "right",
    [
        "np.log(x) + C(f, contr.sum) + cr(z, df=4, constraints='center')",
        "bs(x, df=5) + center(z) + scale(`body mass`) + poly(z, 2):g",
        "I(x**2) + f * g + flag",
        "z + f:z + g:f",
        "0 + f:g + x",
        "0 + flag + f",
        "f:g",
        "f:g:C(k)",
        "f:x + f:g",
        "C(k, contr.treatment(base=2)) + C(band, Treatment(5)) * x",
        "C(f, contr.helmert) + C(k, contr.poly) + C(band, contr.diff)",
        "C(f, levels=order) + hinge(x, knee) + C(k, Sum)",
        "0 + C(f, contr.custom({'one': [1, 0, -1]})) + C(g, spans_intercept=False)",
        "np.log(Q('body mass')) + C(day.dt.month) + I(f == 'a') + C(x > 2)",
        "pd.cut(x, [0, 2, 3, 9]) + hashed(k, levels=2)",
        "1",
    ],
)
def test_the_design_and_its_names_are_formulaics_also_on_new_rows(data, right):
    formula = Formula(f"size ~ {right}")
    expected = formula.get_model_matrix(data, context=ENV | {"pd": pd}).rhs
    found = model_matrix(formula, data, env=ENV)
    assert list(found) == ["(Intercept)" if c == "Intercept" else c for c in expected]
    assert_allclose(found, expected.to_numpy(float), atol=1e-12)
    fit = lm(formula, data, env=ENV)
    solution = np.linalg.lstsq(expected.to_numpy(float), data["size"], rcond=None)[0]
    fitted = expected.to_numpy(float) @ solution
    assert_allclose(fit.predict(data.iloc[5:8]), fitted[5:8])
    assert_allclose(fit.predict(data.iloc[:1].to_dict("records")), fitted[:1])


def test_braces_hold_any_expression(data):
    fit = lm(Formula("size ~ {x + 1} + {z * 2}:f"), data)
    assert_allclose(fit.fitted_values, lm("size ~ I(x + 1) + z:f", data).fitted_values)
    assert fit.update(". ~ . - {x + 1}").formula == "size ~ {z * 2}:f"


@pytest.mark.parametrize(
    ("model", "python", "r"),
    [
        ("glm_nb", "y ~ np.log(x) + offset(np.log(size))", "y ~ log(x) + offset(log(size))"),
        ("multinom", "np.minimum(y, 2) ~ np.log(x)", "pmin(y, 2) ~ log(x)"),
        ("polr", "C(k) ~ np.log(x) + g", "factor(k) ~ log(x) + factor(g, ordered = FALSE)"),
        ("zeroinfl", "y ~ np.log(x) | {z * z}", "y ~ log(x) | I(z^2)"),
        ("hurdle", "y ~ np.log(x)", "y ~ log(x)"),
        ("clogit", "case ~ np.log(x) + strata(set)", "case ~ log(x) + strata(set)"),
        ("fepois", "y ~ {x**2} | f + C(k):g", "y ~ I(x^2) | f + k^g"),
    ],
)
def test_every_model_takes_one(data, model, python, r):
    fit, expected = (getattr(pyglm, model)(formula, data) for formula in (Formula(python), r))
    assert_allclose(fit.coefficients, expected.coefficients, rtol=1e-6)
    assert_allclose(fit.drop1().table, expected.drop1().table, rtol=1e-6)
    assert_allclose(fit.update(Formula(python)).coefficients, fit.coefficients)


def test_two_responses_are_successes_and_failures(data):
    fit = glm(Formula("y + k ~ x"), data, "binomial")
    assert_allclose(fit.coefficients, glm("cbind(y, k) ~ x", data, "binomial").coefficients)


def test_tests_and_effects_are_those_of_the_same_model_in_rs_spelling(data):
    fit = glm(Formula("y ~ np.log(x) * C(k, contr.sum) + center(z)"), data, poisson)
    same = glm("y ~ log(x) * C(factor(k), sum) + I(z - mean(z))", data, poisson)
    for ask in (
        lambda f: f.anova(type=3).table,
        lambda f: f.emmeans("~ k", type="response").table.estimate,
        lambda f: f.avg_slopes().table.estimate,
        lambda f: f.avg_comparisons().table.std_error,
        lambda f: f.effect("x").select_dtypes("number"),
        lambda f: pickle.loads(pickle.dumps(f)).predict(data[:3]),
        lambda f: pickle.loads(pickle.dumps(f)).update(". ~ . - z").deviance,
    ):
        assert_allclose(ask(fit), ask(same), rtol=1e-6)


def test_a_term_with_several_runs_of_columns_is_tested_whole(data):
    fit, same = lm(Formula("size ~ x + f:g"), data), lm("size ~ x + interaction(f, g)", data)
    assert_allclose(fit.anova().table, same.anova().table)
    assert_allclose(fit.predict(type="terms"), same.predict(type="terms"))
    assert_allclose(fit.vif(), same.vif())
    assert_allclose(fit.emmeans("~ f").table.std_error, same.emmeans("~ f").table.std_error)


def test_marginal_means_undo_a_log(data):
    fit, same = lm(Formula("np.log(size) ~ g"), data), lm("log(size) ~ g", data)
    found, expected = (f.emmeans("~ g", type="response").table.estimate for f in (fit, same))
    assert_allclose(found, expected)


def test_scopes(data):
    fit = glm(Formula("y ~ center(z)"), data, poisson)
    upper = Formula("center(z) + np.log(x) + C(k)")
    expected = glm("y ~ z", data, poisson).add1("~ . + log(x) + factor(k)").table
    assert_allclose(fit.add1(upper).table, expected)
    assert "np.log(x)" in fit.step(upper, trace=False).formula
    assert list(fit.drop1("center(z)").table.index) == ["<none>", "center(z)"]


def test_a_label_that_both_languages_have_keeps_its_state(data):
    first, second = "size ~ scale(x)", Formula("size ~ scale(x)")
    for before, after in ((first, second), (second, first)):
        fit = lm(before, data).update("size ~ z").update(after)
        assert_allclose(fit.predict(data[:3]), fit.fitted_values[:3])


def test_missing_values_cost_only_their_own_rows(data):
    holed = data.assign(x=data.x.mask(data.index < 9), f=data.f.mask(data.index == 20))
    fit = lm(Formula("size ~ center(x) + poly(x, 2):g + C(f)"), holed, na_action="exclude")
    assert fit.nobs == len(data) - 10
    assert_allclose(fit.predict(holed[5:25]), fit.fitted_values[5:25])
    assert fit.predict(holed[:2]).isna().all()
    assert fit.predict(holed[:0]).empty
    assert lm(Formula("size ~ x.fillna(0)"), holed).nobs == len(data)


def test_a_spline_extends_beyond_the_fitted_values_as_rs_does(data):
    fit, same = lm(Formula("size ~ bs(x, df=5)"), data), lm("size ~ bs(x, df = 5)", data)
    assert_allclose(fit.avg_slopes().table.estimate, same.avg_slopes().table.estimate, rtol=1e-6)
    with pytest.warns(pyglm.PyglmWarning):
        expected = same.predict({"x": [0, 5]})
    with pytest.warns(pyglm.PyglmWarning, match="extrapolated"):
        assert_allclose(fit.predict({"x": [0, 5]}), expected)


def test_an_expression_cannot_change_the_data(data):
    before = data.copy()
    lm(Formula("size ~ x.__iadd__(1) + k.__iadd__(1)"), data)
    pd.testing.assert_frame_equal(data, before)


def test_text_is_never_python(data):
    fit = lm(Formula("size ~ np.log(x)"), data)
    with pytest.raises(FormulaError, match=r"no function named 'np\.log'"):
        lm("size ~ np.log(x)", data)
    with pytest.raises(FormulaError, match=r"no function named 'np\.exp'"):
        fit.update(". ~ . + np.exp(z)")


def test_refusals(data, tmp_path):
    fit = lm(Formula("size ~ C(f) + I(x - x.mean())"), data)
    with pytest.raises(FitError, match=r"to_r.*formulaic"):
        fit.to_r()
    with pytest.raises(FitError, match=r"save.*formulaic"):
        fit.save(tmp_path / "fit")
    assert not list(tmp_path.iterdir())
    with pytest.raises(FormulaError, match=r"I\(x - x.mean\(\)\) looks across rows"):
        fit.predict(data[:3])
    with pytest.raises(DataError, match=r"'new'.*not seen in fitting"):
        lm(Formula("size ~ C(f)"), data).predict({"f": ["new"]})
    with pytest.raises(DataError, match="no column 'x'"):
        lm(Formula("size ~ np.log(x)"), data).predict({"z": [1]})
    with pytest.raises(FormulaError, match="Did you mean 'size'"):
        lm(Formula("y ~ np.log(sizes)"), data)
    with pytest.raises(DataError, match="levels= lacks"):
        lm(Formula("y ~ C(f, levels=['a', 'c'])"), data)
    with pytest.raises(FormulaError, match="shape y ~ x"):
        lm(Formula(a="x", b="z"), data)
    with pytest.raises(FormulaError, match="cannot be scaled"):
        lm(Formula("y ~ 2:x"), data)


def test_dask_takes_columns_and_refuses_expressions(data):
    frame, formula = dd.from_pandas(data, 3), Formula("size ~ x * f")
    assert_allclose(lm(formula, frame).coefficients, lm(formula, data).coefficients)
    with pytest.raises(DataError, match="in memory"):
        lm(Formula("size ~ center(x)"), frame)


def test_a_plain_fit_does_not_import_formulaic():
    code = (
        "import sys, pyglm; pyglm.glm('y ~ f', {'y': [1, 2, 4], 'f': list('aab')}).update('~ 1');"
        "sys.exit('formulaic' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
