"""What every model has: each use works, or is listed in the model's case and refuses clearly."""

import inspect
import pickle
from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command_line import as_json
from contract_cases import CASES, DATA, REGISTERED
from numpy.testing import assert_allclose

import pyglm
from pyglm import DataError, FitError, PyglmError, Result
from pyglm.extend import MODELS
from pyglm.testing import assert_matches_r

EVERY_CASE = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
NEW = DATA.iloc[:7]
HELD_OUT = DATA.iloc[::3]
ARGUMENTS = ("weights", "offset", "subset", "na_action", "contrasts", "control", "env")


def smaller(fit):
    return fit.update(". ~ . - f")


def slope(fit):
    return next(name for name in fit.vcov().index if name.endswith("x"))


def specs(fit):
    """The means of unordered classes are by class."""
    return "~ f | grade" if fit.call.startswith("multinom") else "~ f"


ESTIMATES = {
    "coefficients": lambda fit: fit.coefficients,
    "standard_errors": lambda fit: fit.standard_errors,
    "vcov": lambda fit: fit.vcov(),
    "vcov HC1": lambda fit: fit.vcov("HC1"),
    "vcov HC3": lambda fit: fit.vcov("HC3"),
    "vcov clustered": lambda fit: fit.vcov(cluster="g"),
    "confint": lambda fit: fit.confint(),
    "confint profile": lambda fit: fit.confint(method="profile", parm=slope(fit)),
    "summary": lambda fit: fit.summary().coefficients,
    "log_lik": lambda fit: fit.log_lik,
    "aic": lambda fit: fit.aic,
    "bic": lambda fit: fit.bic,
    "nobs": lambda fit: fit.nobs,
    "anova": lambda fit: fit.anova(),
    "anova 2": lambda fit: fit.anova(type=2),
    "anova 3": lambda fit: fit.anova(type=3),
    "anova between": lambda fit: smaller(fit).anova(fit),
    "lrtest": lambda fit: smaller(fit).lrtest(fit),
    "lrtest null": lambda fit: fit.lrtest(),
    "pseudo_r2": lambda fit: fit.pseudo_r2()["cox_snell"],
    "score": lambda fit: fit.score(HELD_OUT),
    "drop1": lambda fit: fit.drop1(),
    "add1": lambda fit: fit.add1("~ . + z"),
    "step": lambda fit: fit.step("~ . + z").coefficients,
    "linear_hypothesis": lambda fit: fit.linear_hypothesis(f"{slope(fit)} = 0").p_value,
    "predict": lambda fit: fit.predict(NEW),
    "predict link": lambda fit: fit.predict(NEW, "link"),
    "predict response": lambda fit: fit.predict(NEW, "response"),
    "predict se_fit": lambda fit: fit.predict(NEW, "link", se_fit=True),
    "predict interval": lambda fit: fit.predict(NEW, "response", interval="confidence"),
    "effect": lambda fit: fit.effect("x"),
    "delta_method": lambda fit: fit.delta_method(f"exp(`{slope(fit)}`)"),
    "emmeans": lambda fit: fit.emmeans(specs(fit)),
    "emmeans pairs": lambda fit: fit.emmeans(specs(fit)).pairs(),
    "emmeans response": lambda fit: fit.emmeans(specs(fit), type="response"),
    "emtrends": lambda fit: fit.emtrends(specs(fit), var="x"),
    "avg_predictions": lambda fit: fit.avg_predictions("f"),
    "avg_comparisons": lambda fit: fit.avg_comparisons(),
    "avg_slopes": lambda fit: fit.avg_slopes("x", by="f"),
    "update": lambda fit: smaller(fit).coefficients,
    "tidy": lambda fit: fit.tidy(),
    "glance": lambda fit: fit.glance(),
}
"""Their answers are numbers that do not depend on how the rows are ordered or stored."""
BY_ROW = {
    "predict own": lambda fit: fit.predict(),
    "fitted_values": lambda fit: fit.fitted_values,
    "residuals": lambda fit: fit.residuals(),
    "model_matrix": lambda fit: fit.model_matrix(),
}
IN_MEMORY = {
    "model_frame": lambda fit: fit.model_frame(),
    "simulate": lambda fit: fit.simulate(2, seed=1),
    "augment": lambda fit: fit.augment(),
    "bootstrap": lambda fit: fit.bootstrap(4, seed=1),
    "cv_glm": lambda fit: fit.cv_glm(4, seed=1),
    "plot_terms": lambda fit: fit.plot_terms("x").figure.axes[0],
    "plot_binned": lambda fit: fit.plot_binned(),
    "plot_lift": lambda fit: fit.plot_lift(),
    "plot_curve": lambda fit: fit.plot_curve("x"),
}
TEXTS = {
    "print": repr,
    "summary printed": lambda fit: str(fit.summary()),
    "compare": lambda fit: str(pyglm.compare(smaller(fit), fit)),
    "regression_table": lambda fit: str(fit.regression_table()),
    "to_r": lambda fit: fit.to_r(),
    "to_markdown": lambda fit: fit.to_markdown(),
    "to_latex": lambda fit: fit.to_latex(),
    "to_html": lambda fit: fit.to_html(),
}
USES = ESTIMATES | BY_ROW | IN_MEMORY | TEXTS
USES["plot_coefficients"] = lambda fit: fit.plot_coefficients(method="wald")
WITH_ERRORS = {
    "summary": lambda fit, **robust: fit.summary(**robust).tests,
    "confint": lambda fit, **robust: fit.confint(method="wald", **robust),
    "tidy": lambda fit, **robust: fit.tidy(**robust),
    "anova 2": lambda fit, **robust: fit.anova(type=2, test="Wald", **robust),
    "linear_hypothesis": lambda fit, **robust: (
        fit.linear_hypothesis(f"{slope(fit)} = 0", **robust).statistic
    ),
    "predict se_fit": lambda fit, **robust: fit.predict(NEW, "link", se_fit=True, **robust),
    "delta_method": lambda fit, **robust: fit.delta_method(f"exp(`{slope(fit)}`)", **robust),
    "emmeans": lambda fit, **robust: fit.emmeans(specs(fit), **robust),
    "avg_predictions": lambda fit, **robust: fit.avg_predictions(**robust),
    "avg_comparisons": lambda fit, **robust: fit.avg_comparisons("x", **robust),
    "avg_slopes": lambda fit, **robust: fit.avg_slopes("x", **robust),
    "effect": lambda fit, **robust: fit.effect("x", **robust),
}
FACTS = {"call", "formula", "rank", "df_residual", "deviance", "iter", "converged", "separation"}
BY_LINK = {"odds_ratios", "rate_ratios", "dose_p"}
BY_FAMILY = {"dispersiontest", "roc", "hosmer_lemeshow", "plot_calibration", "plot_rootogram"}


def numbers(answer):
    answer = getattr(answer, "table", answer)
    if isinstance(answer, dd.DataFrame | dd.Series):
        answer = answer.compute()
    if isinstance(answer, pd.Series | pd.DataFrame):
        columns = [column for _, column in pd.DataFrame(answer).items()]
        columns = [c.cat.codes if c.dtype == "category" else c for c in columns]
        answer = np.transpose([c for c in columns if pd.api.types.is_numeric_dtype(c)])
    return np.asarray(answer, float)


def assert_same(found, expected, what=""):
    assert_allclose(numbers(found), numbers(expected), rtol=2e-6, atol=1e-8, err_msg=what)


@cache
def answer_of(case, name):
    return USES[name](case.fitted)


def answers(case):
    """In memory, and with the rows as they come."""
    names = [name for name in ESTIMATES | BY_ROW if name not in case.refuses]
    return {name: answer_of(case, name) for name in names}


def takes(argument):
    cases = {name: case for name, case in CASES.items() if argument not in case.refuses}
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def test_every_registered_model_has_a_case():
    assert {case.model for case in CASES.values()} == set(REGISTERED)


def test_every_member_of_a_result_is_used():
    members = {name for name in dir(Result) if not name.startswith("_")}
    assert members - set(USES) - {"save"} == FACTS | BY_LINK | BY_FAMILY | {"of"}


@pytest.mark.parametrize("name", REGISTERED)
def test_signatures_are_shared(name):
    """A model may add arguments of its own."""
    function, _, result_type = REGISTERED[name]
    own, glm = (inspect.signature(f).parameters for f in (function, pyglm.glm))
    assert list(own)[:2] == ["formula", "data"]
    for argument in ARGUMENTS:
        assert (own[argument].kind, own[argument].default) == (
            glm[argument].kind,
            glm[argument].default,
        )
    for method, shared in inspect.getmembers(Result, inspect.isfunction):
        if not method.startswith("_"):
            wanted, found = (
                [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
                for f in (shared, getattr(result_type, method))
            )
            assert found[: len(wanted)] == wanted, method


@EVERY_CASE
def test_the_fit_is_sound(case):
    fit = case.fitted
    assert type(fit) is REGISTERED[case.model].result_type
    assert fit.converged is True and fit.separation is None
    assert (fit.formula, fit.nobs) == (case.formula, case.nobs)
    assert case.refuses <= {*USES, *ARGUMENTS, "Dask", "own summary as R's"}


@pytest.mark.parametrize("name", USES)
@EVERY_CASE
def test_a_use_works_or_refuses(case, name):
    if name in case.refuses:
        with pytest.raises(FitError, match=r"\. [A-Z]"):  # The second sentence is the remedy.
            USES[name](case.fitted)
        return
    answer = answer_of(case, name)
    if name in TEXTS:
        assert "x" in answer.replace("&", " ").split() and "nan" not in answer.lower().split()
    elif name.startswith("plot"):
        assert answer.lines and answer.get_xlabel()
    elif name in (BY_ROW | IN_MEMORY).keys() - {"bootstrap", "cv_glm"}:
        assert answer.index.equals(DATA.index) and np.isfinite(numbers(answer)).all()
    else:  # A table of tests has gaps, but no column without a number.
        values = np.atleast_2d(numbers(answer))
        assert values.size and np.isnan(values).all(axis=0).any() == (name in case.undefined)


@pytest.mark.parametrize("name", WITH_ERRORS)
@EVERY_CASE
def test_whatever_has_errors_takes_a_covariance(case, name):
    fit, use = case.fitted, WITH_ERRORS[name]
    if case.refuses & {name, "vcov HC1"}:
        with pytest.raises(FitError):
            use(fit, vcov="HC1")
        return
    given = use(fit, vcov=fit.vcov("HC0"))
    if len(fit.vcov()) == fit.rank:  # Otherwise the matrix leaves out a parameter, such as theta.
        assert_same(given, use(fit, vcov="HC0"))
    plain, robust, clustered = (
        numbers(use(fit, **r)) for r in ({}, {"vcov": "HC0"}, {"cluster": "g"})
    )
    assert not np.allclose(plain, robust, equal_nan=True)
    assert not np.allclose(robust, clustered, equal_nan=True)


@EVERY_CASE
def test_the_order_of_the_rows_is_irrelevant(case):
    fit = case.fit(DATA.sample(frac=1, random_state=0))
    for name, expected in answers(case).items():
        found = USES[name](fit)
        assert_same(found.sort_index() if name in BY_ROW else found, expected, name)


@pytest.fixture
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.usefixtures("_one_thread")
@EVERY_CASE
def test_dask_equals_memory(case):
    frame = dd.from_pandas(DATA, npartitions=4)  # No group is split.
    if "Dask" in case.refuses:
        with pytest.raises(PyglmError, match="Dask"):
            case.fit(frame)
        return
    fit = case.fit(frame)
    for name, expected in answers(case).items():
        if name not in ("confint", "anova 2", "anova 3", "step"):  # They repeat others' refits.
            assert_same(USES[name](fit), expected, name)
    for use in IN_MEMORY.values():
        with pytest.raises(PyglmError):
            use(fit)


@EVERY_CASE
def test_a_pickle_answers_as_the_fit_does_and_holds_nothing_unused(case):
    hidden = DATA.iloc[:5].assign(x=np.pi + np.arange(5)).rename(index=lambda k: -k)
    data = pd.concat([DATA, hidden]).assign(keep=lambda d: d.index > 0, name="PRIVATE")
    fit = case.fit(data, subset="keep", env={"key": "PRIVATE"})
    for name in answers(case):  # Whatever these leave behind in the fit must not leak either.
        USES[name](fit)
    stored = pickle.dumps(fit)
    assert b"PRIVATE" not in stored
    assert not any(value.tobytes() in stored for value in [*hidden.x.array, *DATA.z.array])
    copy = pickle.loads(stored)
    assert str(copy.summary()) == str(fit.summary())
    for name, expected in answers(case).items():
        if name not in ("add1", "step", "vcov clustered"):  # These need other columns.
            assert_same(USES[name](copy), expected, name)


@takes("weights")
def test_weights_give_the_estimates_of_repeated_rows(case):
    data = DATA.assign(w=DATA.w.where(DATA.index % 7 > 0, 0))
    weighted, repeated = case.fit(data, weights="w"), case.fit(data.loc[data.index.repeat(data.w)])
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-5)
    nonzero = case.fit(data[data.w > 0], weights="w")
    assert weighted.nobs == nonzero.nobs
    assert_same(weighted.standard_errors, nonzero.standard_errors)


@takes("offset")
def test_an_offset_moves_the_coefficient_that_it_repeats(case):
    name, fit = slope(case.fitted), case.fit(offset="0.25 * x")
    expected = case.fitted.coefficients.copy()
    expected[name] -= 0.25
    assert_allclose(fit.coefficients, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "argument"),
    [(name, a) for name, case in CASES.items() for a in sorted(case.refuses & {*ARGUMENTS})],
)
def test_an_argument_without_meaning_is_refused(name, argument):
    with pytest.raises(PyglmError, match=argument):
        CASES[name].fit(**{argument: "w"})


@EVERY_CASE
def test_missing_values_are_left_out_padded_or_refused(case):
    data = DATA.assign(x=DATA.x.mask(DATA.index == 104))
    omitted, padded = case.fit(data), case.fit(data, na_action="exclude")
    assert_same(omitted.coefficients, case.fit(DATA.drop(104)).coefficients)
    for name in {"predict own", "fitted_values", "residuals"} - case.refuses:
        assert_same(USES[name](padded).dropna(), USES[name](omitted), name)
        assert USES[name](padded).index.equals(DATA.index)
    with pytest.raises(DataError):
        case.fit(data, na_action="fail")


@EVERY_CASE
def test_the_coding_of_the_design_changes_no_fitted_value(case):
    aliased = case.fit(DATA.assign(twice=2 * DATA.x), case.formula.replace("f", "f + twice", 1))
    assert np.isnan(numbers(aliased.coefficients)).any() and aliased.rank == case.fitted.rank
    for fit in aliased, case.fit(contrasts={"f": "contr.sum"}):
        assert_same(fit.fitted_values, case.fitted.fitted_values)
        assert_same(fit.log_lik, case.fitted.log_lik)


@takes("own summary as R's")
def test_a_printed_summary_matches_its_own_fit_and_no_other(case):
    text = str(case.fitted.summary())
    assert_matches_r(case.fitted, text)
    with pytest.raises(AssertionError):
        assert_matches_r(case.fit(DATA.assign(x=1.1 * DATA.x)), text)


@pytest.mark.parametrize("name", REGISTERED)
def test_the_command_line_fits_the_same_model(name, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, name, REGISTERED[name])
    formula = next(case.formula for case in CASES.values() if case.model == name)
    formula = formula.replace("grade", "ordered(grade)")  # A file has no order of levels.
    DATA.to_csv(path := tmp_path / "data.csv", index=False)
    rows = as_json(formula, path, "--model", name)["coefficients"]
    expected = REGISTERED[name].function(formula, DATA).tidy()
    assert_same(pd.DataFrame(rows)["estimate"], expected["estimate"])
