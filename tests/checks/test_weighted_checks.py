"""Checks of weighted fits, against the same data written another way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import DataError, binomial, datasets, glm, multinom, poisson, polr

HOUSING = datasets.load("housing")
TENANTS = HOUSING.loc[HOUSING.index.repeat(HOUSING.Freq)]
BIRTHS = datasets.load("birthwt")
FORMULA = "Sat ~ Infl + Cont"


@pytest.mark.parametrize(
    ("model", "weights"), [(polr, "Freq"), (polr, "Freq + 0"), (multinom, HOUSING.Freq.to_numpy())]
)
def test_the_bootstrap_of_a_frequency_table_draws_its_cases(model, weights):
    fit = model(FORMULA, HOUSING, weights=weights)
    result = fit.bootstrap(100, seed=1)
    assert "1,681 cases" in str(result)
    assert "drawn whole" not in str(result)
    assert_allclose(result.table["std_error"], fit.tidy()["std_error"], rtol=0.25)
    assert np.abs(result.acceleration).max() < 0.15


def test_a_statistic_can_refit_the_frequencies_that_were_drawn():
    fit = polr(FORMULA, HOUSING, weights="Freq + 0")
    result = fit.bootstrap(2, lambda own: own.update().aic - own.aic, seed=1)
    assert_allclose(result.replicates, 0, atol=1e-6)


def test_a_statistic_sees_the_frequencies_that_were_drawn():
    def statistic(fit):
        return fit.avg_predictions(wts="Freq").table["estimate"]

    drawn = np.random.default_rng(1).multinomial(1681, HOUSING.Freq / 1681)
    expected = statistic(polr(FORMULA, HOUSING.assign(Freq=drawn), weights="Freq"))
    found = polr(FORMULA, HOUSING, weights="Freq").bootstrap(2, statistic, seed=1)
    assert_allclose(found.replicates.iloc[0], expected, rtol=1e-6)


@pytest.mark.parametrize("model", [polr, multinom])
@pytest.mark.parametrize("how", [{"K": 3, "seed": 1}, {"folds": "Type"}])
def test_a_frequency_table_is_cross_validated_as_its_cases(model, how):
    table = model(FORMULA, HOUSING, weights="Freq", subset="Type != 'Tower'")
    cases = model(FORMULA, TENANTS, subset="Type != 'Tower'")
    assert_allclose(table.cv_glm(**how).delta, cases.cv_glm(**how).delta, rtol=1e-6)


def test_folds_of_the_wrong_length_are_called_folds():
    with pytest.raises(DataError, match="folds has 2 values"):
        glm("low ~ age", BIRTHS, binomial).cv_glm(folds=[1, 2])


@pytest.mark.filterwarnings("ignore:the response is not a whole number")
@pytest.mark.parametrize("exposures", [[0.3, 0.7], [0.25, 0.5, 1], [2, 7]])
@pytest.mark.parametrize("trafo", [None, 2])
def test_the_dispersion_of_a_rate_is_that_of_its_count(exposures, trafo):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "e": rng.choice(exposures, 200)})
    data["n"] = rng.poisson(data.e * np.exp(data.x / 3))
    count = glm("n ~ x + offset(log(e))", data, poisson)
    rate = glm("n / e ~ x", data, poisson, weights="e")
    assert_allclose(rate.dispersiontest(trafo).table, count.dispersiontest(trafo).table, rtol=1e-5)


def test_the_scale_of_fractional_weights_leaves_the_dispersion_test_alone():
    fit = glm("ftv ~ age", BIRTHS, poisson)
    small = fit.update(weights=np.full(len(BIRTHS), 0.001))
    assert_allclose(small.dispersiontest().table, fit.dispersiontest().table, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::pyglm.PyglmWarning")
@pytest.mark.parametrize("weight", [0.4, 1.4])
def test_fractional_weights_are_not_rounded_in_a_pseudo_r2(weight):
    fit = glm("low ~ age + smoke", BIRTHS, binomial)
    scaled = fit.update(weights=np.full(len(BIRTHS), weight))
    assert_allclose(scaled.pseudo_r2(), fit.pseudo_r2(), rtol=1e-6)


def test_the_model_matrix_has_the_rows_of_the_model_frame():
    data = BIRTHS.assign(age=BIRTHS.age.where(BIRTHS.age > 16))
    fit = glm("low ~ age", data, binomial, na_action="exclude")
    assert fit.model_matrix().index.equals(fit.model_frame().index)
    assert len(fit.model_matrix(data)) == len(data)
