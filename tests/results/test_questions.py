"""A fit answers the question that was asked of it, or says why it cannot."""

import gc
import pickle
import sys
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pyglm import (
    FormulaError,
    PyglmError,
    SeparationWarning,
    anova,
    binomial,
    compare,
    datasets,
    glm,
    glm_nb,
    multinom,
    poisson,
    progress,
    quasi,
)

birthwt, quine = datasets.load("birthwt"), datasets.load("quine")
FIT = glm("low ~ age + smoke", birthwt, binomial)
CLASSES = multinom("race ~ age + smoke", birthwt)


@pytest.mark.parametrize("term", ["smoke", "factor(smoke)", "I(smoke == 1)"])
def test_an_indicator_moves_from_0_to_1(term):
    risks = birthwt.groupby("smoke")["low"].mean()
    effect = glm(f"low ~ {term}", birthwt, binomial).effect("smoke")
    assert effect.loc["response", "estimate"] == pytest.approx(risks[1] - risks[0])
    assert "smoke from 0 to 1" in str(effect)
    assert "odds ratio" in effect.to_markdown()


def test_a_step_that_is_given_is_taken_even_for_an_indicator():
    raised = FIT.predict(birthwt.assign(smoke=birthwt["smoke"] + 1), "response")
    expected = (raised - FIT.fitted_values).mean()
    assert FIT.effect("smoke", 1).loc["response", "estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("fit", [FIT, CLASSES])
@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.effect("smoke", weighted="lwt"),
        lambda fit: fit.predict(type="link", se_fit="no"),
        lambda fit: fit.predict(type="link", interval=False),
        lambda fit: fit.predict(type="link", vcov="HC1"),
        lambda fit: fit.tidy("yes"),
        lambda fit: fit.tidy(exponentiate="no"),
        lambda fit: fit.step(trace="no"),
        lambda fit: fit.step(direction=False),
        lambda fit: fit.confint(method=False),
        lambda fit: fit.summary(True),
        lambda fit: fit.summary(dispersion=True),
        lambda fit: fit.drop1(test=0),
        lambda fit: fit.augment(se_fit="no"),
        lambda fit: fit.plot_coefficients(exponentiate="no"),
        lambda fit: compare(fit, exponentiate="no"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused(fit, ask):
    with pytest.raises(PyglmError):
        ask(fit)


@pytest.mark.parametrize("cluster", ["race^ftv", "race:ftv", "~ (ftv:race)"])
def test_clusters_combine(cluster):
    assert_allclose(FIT.vcov(cluster=cluster), FIT.vcov(cluster="interaction(race, ftv)"))


@pytest.mark.parametrize("cluster", ["~ race + ftv", ["race", "ftv"], birthwt[["race", "ftv"]]])
def test_two_way_clusters_count_each_cell_once(cluster):
    race, ftv, cells = (FIT.vcov(cluster=by) for by in ("race", "ftv", "race:ftv"))
    assert_allclose(FIT.vcov(cluster=cluster), race + ftv - cells)


def test_arithmetic_is_not_taken_for_clusters():
    with pytest.raises(FormulaError, match="a:b for one combined"):
        FIT.vcov(cluster="race * ftv")


def test_a_text_response_names_its_success_and_a_categorical_does_not():
    data = birthwt.assign(weight=np.where(birthwt["low"], "low", "normal"))
    fit = glm("weight ~ age", data, binomial)
    for shown in (fit, fit.summary(), fit.odds_ratios(), fit.effect("age"), compare(fit)):
        assert "is 'normal', not 'low'" in " ".join(str(shown).split())
    assert fit.plot_curve().get_ylabel() == "Probability of weight = normal"
    assert "normal" not in str(fit.update(data=data.astype({"weight": "category"})).summary())


@pytest.mark.parametrize("fitter", [lambda *given: glm(*given, binomial), multinom])
def test_predictions_and_effects_from_a_separated_level_warn(fitter):
    with pytest.warns(SeparationWarning):
        fit = fitter("low ~ age + factor(ptl)", birthwt)
    fit.predict(birthwt[birthwt["ptl"] < 3])
    fit.effect("age")
    with pytest.warns(SeparationWarning, match=r"1 row\(s\) rest on"):
        fit.predict(birthwt)
    with pytest.warns(SeparationWarning, match="this effect rests on"):
        fit.effect("ptl", (0, 3))


@pytest.mark.parametrize(("terms", "df"), [("age + lwt", 1), ("age", 2)])
def test_poisson_against_negative_binomial_allows_for_the_boundary(terms, df):
    small, large = glm(f"ftv ~ {terms}", birthwt, poisson), glm_nb("ftv ~ age + lwt", birthwt)
    statistic = 2 * (large.log_lik - small.log_lik)
    p_value = (stats.chi2.sf(statistic, df) + (stats.chi2.sf(statistic, 1) if df > 1 else 0)) / 2
    for table in anova(small, large), anova(large, small):
        assert_allclose(table.table.iloc[1, -3:].astype(float), [df, statistic, p_value])
        assert "boundary" in str(table)


@pytest.mark.parametrize(
    "offset", [{"formula": "y ~ x + offset(log(t))"}, {"formula": "y ~ x", "offset": "log(t)"}]
)
def test_a_rate_model_is_drawn_with_its_data_at_one_exposure(offset):
    x, t = np.arange(9.0), np.array([1, 50, 3, 7, 20, 2, 90, 5, 11.0])
    fit = glm(data={"x": x, "t": t, "y": t * 2**x}, family=poisson, **offset)
    points = fit.plot_curve("x", at={"t": 10}).collections[-1].get_offsets()
    assert_allclose(points[:, 1], 10 * 2**x)


def test_ratios_of_an_ordered_factor_say_how_to_get_them_by_level():
    data = birthwt.assign(band=pd.cut(birthwt["age"], [0, 20, 25, 50], labels=["a", "b", "c"]))
    assert "'contr.treatment'" in str(glm("low ~ band", data, binomial).odds_ratios())
    assert "ordered" not in str(FIT.odds_ratios())


def test_a_missing_value_blanks_only_its_own_terms():
    new = pd.DataFrame({"age": [20, np.nan], "smoke": [1, 1]})
    terms = FIT.predict(new, "terms", se_fit=True)
    assert terms["fit"].isna().to_numpy().tolist() == [[False, False], [True, False]]
    assert terms["se_fit", "smoke"].nunique(dropna=False) == 1


@pytest.mark.parametrize("family", [poisson("identity"), poisson("sqrt"), quasi("identity", "mu")])
def test_an_infinite_null_deviance_is_infinite_as_in_r(family):
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 0, 3, 4, 2, 8]}
    assert glm("y ~ 0 + x", data, family).null_deviance == np.inf


@pytest.mark.parametrize("fitter", [glm, glm_nb, multinom])
def test_summaries_and_tables_keep_no_rows(fitter):
    data = birthwt.assign(x=np.random.default_rng(0).normal(size=189))
    with warnings.catch_warnings(action="ignore"):
        fit = fitter("race ~ x", data)
    kept = [fit.summary("HC1"), fit.anova(), fit.drop1(), fit.effect("x"), compare(fit)]
    assert data["x"].to_numpy()[5:6].tobytes() not in pickle.dumps(kept)
    model = weakref.ref(fit._model)
    del fit
    gc.collect()
    assert model() is None


def test_long_profiles_and_penalized_tests_show_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    FIT.confint()
    FIT.update(method="firth").summary()
    shown = capsys.readouterr().err
    assert "profile intervals" in shown
    assert "penalized tests" in shown
