"""zeroinfl and hurdle against pscl, which stops short and differentiates numerically."""

import json
import re
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded_fits import lines

import pyglm

PSCL = json.loads((Path(__file__).parents[2] / "recorded/zeros.json").read_bytes())
ARTICLES, ROWS = pyglm.datasets.load("bioChemists"), [0, 399, 914]
EVERY_CASE = pytest.mark.parametrize("name", PSCL)


@cache
def fitted(name):
    return getattr(pyglm, PSCL[name]["model"])(data=ARTICLES, **PSCL[name]["arguments"])


def after_call(text):
    rest = text[text.index("", 2) :]
    return [line for line in rest if not line.startswith("Number of iterations")]


@EVERY_CASE
def test_estimates(name):
    fit, r = fitted(name), PSCL[name]
    assert list(fit.coefficients.index) == list(fit.vcov().index) == r["names"]
    assert_allclose((fit.coefficients - r["coefficients"]) / r["errors"], 0, atol=1e-4)
    assert_allclose(fit.standard_errors, r["errors"], rtol=1e-3)
    assert_allclose([fit.log_lik, fit.aic, fit.bic, fit.df_residual], r["totals"], rtol=1e-9)
    assert fit.theta == (r["theta"] and pytest.approx(r["theta"], rel=1e-5))


@EVERY_CASE
def test_rows(name):
    fit, r, new = fitted(name), PSCL[name], ARTICLES.iloc[ROWS]
    residuals = [fit.residuals().iloc[ROWS], fit.residuals("response").iloc[ROWS]]
    assert_allclose(np.transpose(residuals), r["residuals"], rtol=1e-5)
    predictions = [fit.predict(new, kind) for kind in (None, "count", "zero")]
    assert_allclose(np.transpose(predictions), r["predictions"], rtol=1e-4, atol=1e-15)
    assert_allclose(fit.predict(new, "prob")[["0", "1", "2", "19"]], r["prob"], rtol=1e-4)


@EVERY_CASE
def test_printed_fit(name):
    assert after_call(lines(fitted(name))) == after_call(lines("\n".join(PSCL[name]["printed"])))


@EVERY_CASE
def test_summary(name):
    """Its errors show more digits than pscl has right, so words and numbers are compared apart."""
    ours = "\n".join(after_call(lines(fitted(name).summary())))
    theirs = "\n".join(after_call(lines("\n".join(PSCL[name]["summary"]))))
    number = re.compile(r" *-?\d[\d.]*(?:e-\d+)?")
    assert re.sub(" +", " ", number.sub("#", ours)) == re.sub(" +", " ", number.sub("#", theirs))
    for got, expected in zip(number.findall(ours), number.findall(theirs), strict=True):
        last_digit = 1.01 * 10.0 ** Decimal(expected).as_tuple().exponent
        # pscl's errors are good to 1e-3, and a p-value magnifies that by the square of its z.
        assert float(got) == pytest.approx(float(expected), rel=1e-2, abs=max(last_digit, 1e-8))


def test_r_code_names_the_distribution_and_the_link():
    code = fitted("hurdle geometric").to_r("d")
    assert code.startswith("library(pscl)")
    assert 'dist = "geometric", link = "probit"' in " ".join(code.split())


def test_r_code_puts_contrasts_on_the_columns():
    """pscl has no argument for them, and would pass one on to optim."""
    code = pyglm.hurdle("art ~ fem", ARTICLES, contrasts={"fem": "contr.sum"}).to_r("d")
    assert "contrasts(d$fem) <- " in code
    assert "contrasts =" not in code
