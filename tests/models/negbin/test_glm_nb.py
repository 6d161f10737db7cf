"""glm_nb against MASS, and against a brute-force search where MASS's iteration fails."""

import json
import math
import pickle
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded_fits import assert_close, lines
from scipy import stats
from scipy.special import digamma

import pyglm
from pyglm import (
    ConvergenceWarning,
    DataError,
    PyglmError,
    PyglmWarning,
    SeparationWarning,
    anova,
    datasets,
    glm,
    glm_control,
    glm_nb,
    negative_binomial,
    poisson,
)

MASS = json.loads((Path(__file__).parents[2] / "recorded/other_models.json").read_bytes())["glm_nb"]
quine = datasets.load("quine")
FIT = glm_nb("Days ~ Eth + Sex + Age + Lrn", quine)
PRINTED = {
    "fit": lambda fit, small: fit,
    "summary": lambda fit, small: fit.summary(),
    "anova": lambda fit, small: fit.anova(),
    "between": lambda fit, small: anova(fit, small),
    "drop1": lambda fit, small: fit.drop1(test="Chisq"),
    "add1": lambda fit, small: small.add1(fit.formula, test="Chisq"),
    "type2": lambda fit, small: fit.anova(type=2),
}
NUMBERS = {
    "totals": lambda f: [f.theta, f.theta_se, f.deviance, f.null_deviance, f.aic, f.bic],
    "coefficients": lambda fit: fit.coefficients,
    "confint": lambda fit: fit.confint(),
    "chosen": lambda fit: fit.step().theta,
    "hc0": lambda fit: np.diag(fit.vcov("HC0")),
    "hc3": lambda fit: np.diag(fit.vcov("HC3")),
    "rstandard": lambda fit: fit.rstandard().head(6),
    "rstudent": lambda fit: fit.rstudent().head(6),
    "cooks": lambda fit: fit.cooks_distance().head(6),
    "dffits": lambda fit: fit.dffits().head(6),
    "se_fit": lambda fit: fit.predict(type="response", se_fit=True)["se_fit"].head(6),
}


@cache
def fits(name):
    case = MASS[name]
    fit = glm_nb(case["formula"], datasets.load(case["data"]), **dict(case["arguments"]))
    return fit, fit.update(case["smaller"])


def body(printable):
    """Without the call, whose theta has more digits than MASS's iteration settles."""
    text = str(printable).strip("\n")
    text = text.partition("\n\n")[2] if text.startswith("Call:") else text
    return lines(text[text.index("Coefficients:") :] if "Deviance Residuals" in text else text)


@pytest.mark.parametrize("what", PRINTED)
@pytest.mark.parametrize("name", MASS)
def test_prints_as_mass(name, what):
    assert body(PRINTED[what](*fits(name))) == body(MASS[name]["printed"][what])


@pytest.mark.parametrize("what", NUMBERS)
@pytest.mark.parametrize("name", MASS)
def test_has_the_numbers_of_mass(name, what):
    # MASS stops when the deviance has 8 digits, which leaves the estimates 4 or 5.
    assert_close(NUMBERS[what](fits(name)[0]), MASS[name]["numbers"][what], rtol=1e-4)


@pytest.mark.parametrize("name", MASS)
def test_the_trace_of_step_is_rs(name, capsys):
    fits(name)[0].step(trace=True)
    assert lines(capsys.readouterr().out) == lines(MASS[name]["printed"]["step"])


def test_the_call_shows_theta_and_the_link_in_the_order_of_mass():
    assert FIT.call.startswith("glm.nb(formula = Days ~ Eth + Sex + Age + Lrn, data = quine, init")
    assert FIT.call.endswith(", link = log)")
    assert "link = sqrt, init.theta = 1.2" in FIT.update(link="sqrt").call


def counts(seed, rows, theta, intercept):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, rows).clip(-4, 4)
    return pd.DataFrame({"x": x, "y": rng.poisson(rng.gamma(theta, np.exp(intercept + x) / theta))})


@pytest.mark.filterwarnings("ignore::pyglm.ConvergenceWarning")
@pytest.mark.parametrize(
    ("seed", "rows", "theta", "intercept"),
    [(1, 200, 0.02, 3), (2, 8, 1, 2), (3, 10, 50, 1), (4, 30, 0.1, 12), (5, 50, 1e4, 12)],
)
def test_no_theta_on_a_grid_is_likelier(seed, rows, theta, intercept):
    data = counts(seed, rows, theta, intercept)
    fit = glm_nb("y ~ x", data)
    held = [glm("y ~ x", data, negative_binomial(t)).log_lik for t in np.logspace(-3, 5, 25)]
    assert fit.converged
    assert fit.log_lik >= max(held) - 1e-6


def test_a_finite_peak_is_found_though_the_poisson_fit_is_a_peak_too():
    data = {"x": [0] * 8 + [1], "y": [0, 0, 0, 0, 9, 0, 1, 14, 2000]}
    limit = glm("y ~ x", data, poisson)
    assert (np.square(data["y"] - limit.fitted_values) - data["y"]).sum() < 0
    fit = glm_nb("y ~ x", data)
    density = stats.nbinom.logpmf(data["y"], fit.theta, fit.theta / (fit.theta + fit.fitted_values))
    assert fit.log_lik == pytest.approx(density.sum())
    assert fit.log_lik > limit.log_lik + 5


@pytest.mark.parametrize("init_theta", [1e-6, 0.3, 1e9])
def test_the_start_does_not_matter(init_theta):
    assert FIT.update(init_theta=init_theta).theta == pytest.approx(FIT.theta, rel=1e-7)


def test_counts_without_overdispersion_get_the_poisson_fit_and_say_so():
    data = {"y": np.random.default_rng(0).binomial(10, 0.5, 60), "x": np.arange(60)}
    with pytest.warns(ConvergenceWarning, match="No overdispersion.*family=poisson") as caught:
        fit = glm_nb("y ~ x", data)
    limit = glm("y ~ x", data, poisson)
    assert caught[0].filename == __file__
    assert fit.theta == math.inf
    assert math.isnan(fit.theta_se)
    assert_close(fit.coefficients, limit.coefficients)
    assert fit.aic == pytest.approx(limit.aic + 2)
    for text in (str(fit), str(fit.summary()), fit.summary().to_markdown()):
        assert "No overdispersion" in text


def test_a_huge_finite_theta_is_not_silent():
    y = [0] * 1000 + [2] * 1000 + [3]
    with pytest.warns(ConvergenceWarning, match="No evidence of overdispersion"):
        fit = glm_nb("y ~ 1", {"y": y})
    assert 100 < fit.theta < math.inf


def test_separation_is_reported_as_for_poisson():
    data = quine.assign(Days=quine["Days"].where(quine["Age"] != "F2", 0))
    with pytest.warns(SeparationWarning, match="AgeF2"):
        fit = glm_nb("Days ~ Eth + Age", data)
    assert fit.separation.coefficients == ["AgeF2"]
    assert fit.theta == pytest.approx(glm_nb("Days ~ Eth + Age", data, subset="Age != 'F2'").theta)


def test_weights_equal_repeated_rows():
    repeats = np.arange(len(quine)) % 3
    weighted, repeated = (
        FIT.update(weights=repeats),
        FIT.update(data=quine.loc[quine.index.repeat(repeats)]),
    )
    for name in ("theta", "theta_se", "log_lik", "coefficients", "standard_errors"):
        assert_close(getattr(weighted, name), getattr(repeated, name), rtol=1e-6)


def test_blocks_and_aliased_columns_change_nothing():
    fit = FIT.update(". ~ . + I(Sex == 'M')", control=glm_control(block_rows=20))
    assert math.isnan(fit.coefficients.iloc[-1])
    assert_close([fit.theta, fit.theta_se, fit.aic], [FIT.theta, FIT.theta_se, FIT.aic])


def test_an_early_stop_is_reported():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert not FIT.update(control=glm_control(maxit=1)).converged


def test_anova_between_fits_has_the_safeguards_of_glm():
    with pytest.raises(DataError, match="different rows"):
        anova(FIT, FIT.update(subset="Days > 0"))
    with pytest.raises(PyglmError, match="compared by likelihood"):
        anova(FIT, glm(FIT.formula, quine, "quasipoisson"))
    for other in (FIT.update(". ~ Eth * Sex"), FIT.update(". ~ Eth", link="sqrt")):
        with pytest.warns(PyglmWarning, match="not nested"):
            assert anova(FIT, other).table["Pr(Chi)"].isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"init_theta": -1}, "init_theta must be"),
        ({"link": "logg"}, "Did you mean 'log'"),
        ({"formula": "I(Days - 1) ~ Eth"}, "negative binomial family needs values of 0 or more"),
        ({"family": "poisson"}, "must be one of"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(PyglmError, match=message):
        FIT.update(**arguments)


def test_fractional_counts_are_pointed_out():
    with pytest.warns(PyglmWarning, match="not a whole number"):
        assert math.isfinite(FIT.update("I(Days / 2) ~ .").aic)


def test_pickles_and_works_with_the_generic_functions():
    with np.errstate(all="raise"):
        copy = pickle.loads(pickle.dumps(FIT.update()))
        assert str(pyglm.summary(copy)) == str(FIT.summary())
    assert pyglm.AIC(FIT, FIT.update(". ~ 1"))["df"].tolist() == [8, 2]


@pytest.mark.parametrize(("seed", "intercept"), [(1, 1e3), (4, 1e6), (2, 0.02), (6, 0.02)])
def test_the_identity_link_reaches_the_maximum(seed, intercept):
    """The score is 0, or on the boundary it only pushes the lowest mean further down."""
    rng = np.random.default_rng(seed)
    x = np.append(0.0, rng.lognormal(0, 1.3, 39))
    y = rng.negative_binomial(0.4, 0.4 / (0.4 + intercept + max(2 * intercept, 5) * x))
    with warnings.catch_warnings(action="ignore"):
        fit = glm_nb("y ~ x", {"y": y, "x": x}, link="identity")
    mu, theta = fit.fitted_values.to_numpy(), fit.theta
    scores = (y - mu) / (mu + mu**2 / theta)
    by_theta = digamma(y + theta) - digamma(theta) - np.log1p(mu / theta) - (y - mu) / (mu + theta)
    assert fit.converged
    assert abs(by_theta.sum()) < 1e-4 * np.linalg.norm(by_theta)
    assert abs(scores @ x) < 1e-4 * np.linalg.norm(scores * x)
    assert (scores.sum() if fit.boundary else abs(scores.sum())) < 1e-4 * np.linalg.norm(scores)
