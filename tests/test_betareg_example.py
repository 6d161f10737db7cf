"""The worked example of a new model, against betareg and against the page that describes it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from contract_cases import BETAREG, EXAMPLE
from numpy.testing import assert_allclose

from pyglm import DataError, datasets

ROOT = Path(__file__).parents[1]
R = json.loads((ROOT / "tests/recorded/betareg.json").read_bytes())
SOURCE = EXAMPLE.read_text("utf-8")
betareg, gasoline = BETAREG.function, datasets.load("GasolineYield")


def test_it_matches_betareg():
    fit = betareg("yield ~ batch + temp", gasoline)
    table = fit.tidy()
    assert table.term.tolist() == R["names"]
    assert_allclose(table.estimate, R["estimates"], rtol=1e-8)
    assert_allclose(table.std_error, R["observed_errors"], rtol=1e-6)
    assert_allclose(table.std_error, R["expected_errors"], rtol=0.0125)
    assert_allclose(fit.tidy(vcov="HC0").std_error, R["robust_errors"], rtol=1e-6)
    assert_allclose([fit.log_lik, fit.aic, fit.bic], [R["log_lik"], R["aic"], R["bic"]])
    assert_allclose(fit.fitted_values, R["fitted"])
    statistic = fit.drop1(test="Chisq").table.loc["batch", "LRT"]
    assert_allclose(statistic, 2 * (R["log_lik"] - R["without_batch"]))


def test_draws_have_the_fitted_mean_and_variance():
    fit = betareg("yield ~ temp", gasoline)
    draws, mean = fit.simulate(4000, seed=0), fit.fitted_values
    assert_allclose(draws.mean(axis=1), mean, atol=0.006)
    variance = mean * (1 - mean) / (1 + fit.tidy().estimate.iloc[-1])
    assert_allclose(draws.var(axis=1), variance, rtol=0.12)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ("yield * 3", r"is 1.041 in the row with index 2, but this model needs values strictly"),
        ("batch", "is text or a factor"),
        ("cbind(yield, yield)", "has several columns"),
    ],
)
def test_another_response_is_refused(response, message):
    with pytest.raises(DataError, match=message):
        betareg(f"{response} ~ temp", gasoline)


def test_it_is_short_and_uses_only_public_names():
    assert len(SOURCE.splitlines()) < 150
    assert set(re.findall(r"(?:from|import) (pyglm\S*)", SOURCE)) == {"pyglm", "pyglm.extend"}
    assert not re.search(r"\._\w", SOURCE)


def test_the_page_shows_its_code_and_its_output():
    page = (ROOT / "docs/adding-a-model.md").read_text("utf-8")
    excerpts = re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)
    assert excerpts and all(excerpt in SOURCE for excerpt in excerpts)
    printed = subprocess.check_output([sys.executable, "-Xutf8", EXAMPLE], encoding="utf-8")
    assert " ".join(printed.split()) in " ".join(page.split())
