"""Fits and their printed forms against R's recorded answers and the lecture's figures."""

import numpy as np
import pytest
from recorded_fits import MODELS, assert_close, fitted, lines

import pyglm
from pyglm import binomial, datasets, glm

LECTURE_SUMMARY = (
    "\nCall:\n"
    "glm(formula = low ~ age, family = binomial, data = birthwt)\n\n"
    "Deviance Residuals: \n"
    "    Min       1Q   Median       3Q      Max  \n"
    "-1.0402  -0.9018  -0.7754   1.4119   1.7800  \n\n"
    "Coefficients:\n"
    "            Estimate Std. Error z value Pr(>|z|)\n"
    "(Intercept)  0.38458    0.73212   0.525    0.599\n"
    "age         -0.05115    0.03151  -1.623    0.105\n\n"
    "(Dispersion parameter for binomial family taken to be 1)\n\n"
    "    Null deviance: 234.67  on 188  degrees of freedom\n"
    "Residual deviance: 231.91  on 187  degrees of freedom\n"
    "AIC: 235.91\n\n"
    "Number of Fisher Scoring iterations: 4\n\n"
)


def test_the_lectures_summary_character_for_character(capsys):
    birthwt = datasets.load("birthwt")
    print(glm("low ~ age", birthwt, family=binomial).summary())
    assert capsys.readouterr().out == LECTURE_SUMMARY


def test_the_lectures_errors_and_intervals():
    fit = glm("low ~ age", datasets.load("birthwt"), family=binomial)
    assert fit.coefficients.round(8).tolist() == [0.38458192, -0.05115294]
    assert fit.standard_errors.round(8).tolist() == [0.73212479, 0.03151376]
    published = [[-1.0503563, 1.81952014], [-0.1129188, 0.01061290]]
    np.testing.assert_allclose(fit.confint(method="wald"), published, atol=5e-8)


@pytest.mark.parametrize("name", MODELS)
class TestAgainstR:
    def test_estimates(self, name):
        fit, r = fitted(name), MODELS[name]
        assert fit.coefficients.index.tolist() == r["names"]
        assert_close(fit.coefficients, r["coefficients"])
        assert_close(fit.vcov(), r["vcov"])
        assert_close(fit.standard_errors**2, np.array(r["vcov"], dtype=float).diagonal())

    def test_totals(self, name):
        fit, r = fitted(name), MODELS[name]
        assert_close(
            [fit.deviance, fit.null_deviance, fit.aic, fit.bic, fit.dispersion], r["totals"]
        )
        assert [fit.df_residual, fit.df_null, fit.rank, fit.iter, fit.nobs] == r["counts"]
        assert fit.converged

    def test_printed_forms_with_their_calls(self, name):
        assert lines(fitted(name).summary()) == lines(MODELS[name]["summary"])
        assert lines(fitted(name)) == lines(MODELS[name]["printed"])

    def test_residuals(self, name):
        kinds = ("deviance", "pearson", "working", "response")
        residuals = np.column_stack([fitted(name).residuals(kind) for kind in kinds])
        assert_close(residuals[[0, 2, 4]], MODELS[name]["residuals"])

    def test_predictions(self, name):
        fit, r = fitted(name), MODELS[name]
        new = datasets.load(r["data"]).iloc[r["new_rows"]]
        assert_close(fit.predict(new, type="response", se_fit=True), r["predicted"])
        assert_close(fit.predict(new, type="terms"), r["terms"])

    def test_an_interval_is_formed_on_the_link_scale(self, name):
        fit = fitted(name)
        link = fit.predict(interval="confidence", level=0.9)
        assert_close(link["upper"] - link["fit"], 1.6448536269514722 * link["se_fit"])
        response = fit.predict(type="response", interval="confidence", level=0.9)
        ends = fit.family.link.inverse(link[["lower", "upper"]].to_numpy())
        assert_close(response[["lower", "upper"]], np.sort(ends))


@pytest.mark.parametrize("family", ["binomial", binomial, binomial(), binomial(link="logit")])
def test_every_spelling_of_a_family(family):
    assert round(glm("low ~ age", datasets.load("birthwt"), family).aic, 2) == 235.91


def test_r_function_spellings_reach_the_fit():
    fit = fitted("logit")
    assert pyglm.coef(fit).equals(fit.coefficients)
    assert pyglm.fitted(fit).equals(fit.fitted_values)
    assert (pyglm.logLik(fit), pyglm.BIC(fit), pyglm.nobs(fit)) == (fit.log_lik, fit.bic, 189)
    table = pyglm.AIC(fit, fit.update(". ~ age"))
    assert table["df"].tolist() == [11, 2]
    with pytest.raises(pyglm.PyglmError, match="needs a fit"):
        pyglm.summary(datasets.load("birthwt"))
