"""Separation against a brute-force oracle, and in the cases that fool a threshold."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyglm import SeparationWarning, binomial, datasets, glm, model_matrix, poisson
from tools.oracles import Problem

UNIT_LINKS = ("logit", "probit", "cloglog", "cauchit")
FORMULAS = ("a", "a + b", "a * b", "0 + a + b", "factor(b) + a", "a + I(2 * a) + b", "b + I(a > 0)")


def quiet(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return glm(*arguments, **options)


def found(fit):
    report = fit.separation
    return (report.perfectly_predicted, report.coefficients) if report else (0, [])


@st.composite
def small_tables(draw):
    """Few distinct values, so that ties and empty cells are common."""
    small = st.integers(-2, 2)
    counts = st.sampled_from([0, 0, 1, 2])
    row = st.tuples(small, small, counts, counts, st.sampled_from([1, 1, 1, 3, 0]))
    rows = [(1, 0, 1, 0, 1), (-1, 1, 0, 1, 1), *draw(st.lists(row, min_size=2, max_size=12))]
    return pd.DataFrame(rows, columns=["a", "b", "yes", "no", "w"], dtype=float)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    small_tables(),
    st.sampled_from(FORMULAS),
    st.sampled_from([*UNIT_LINKS, "log"]),
    st.sampled_from(["yes > 0", "cbind(yes, no)", "yes"]),
)
def test_agrees_with_the_oracle(data, terms, link, response):
    y, weights = (data["yes"] > 0) * 1.0, data["w"]
    family = binomial("logit" if link == "log" and terms.startswith("0") else link)
    if response == "yes":
        y, family = data["yes"], poisson()
    elif response.startswith("cbind"):
        trials = data["yes"] + data["no"]
        y, weights = data["yes"] / np.maximum(trials, 1), weights * trials
    fit = quiet(f"{response} ~ {terms}", data, family, weights="w")
    names = fit.coefficients.dropna().index
    parts = model_matrix(f"~ {terms}", data)[names], y, weights, 0 * y
    problem = Problem(
        *(part.to_numpy()[weights > 0] for part in parts), family.link.name, family.variance.name
    )
    rows, columns = problem.separation()
    assert found(fit) == (rows, list(names[columns]))


def test_the_warning_and_the_summary_name_the_coefficient():
    with pytest.warns(SeparationWarning, match=r'factor\(ptl\)3.*method="firth"'):
        fit = glm("low ~ age + factor(ptl)", datasets.load("birthwt"), binomial)
    assert "no finite estimate for factor(ptl)3" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("link", UNIT_LINKS)
@pytest.mark.parametrize("spread", [1, 4, 8])
@pytest.mark.parametrize("seed", range(3))
def test_one_pair_of_rows_decides_however_skewed_the_column(link, spread, seed):
    x = np.sort(np.exp(spread * np.random.default_rng(seed).normal(size=60)))
    y, both = (np.arange(60) >= 25) * 1.0, ["(Intercept)", "x"]
    assert found(quiet("y ~ x", {"x": x, "y": y}, binomial(link))) == (60, both)
    tied = np.where(np.arange(60) == 25, x[24], x)
    assert found(quiet("y ~ x", {"x": tied, "y": y}, binomial(link))) == (58, both)
    y[[24, 25]] = 1, 0
    assert glm("y ~ x", {"x": x, "y": y}, binomial(link)).separation is None


@pytest.mark.parametrize("column", ["x / 1e12", "x * 1e12", "x + 1.7e9"])
def test_units_do_not_matter(column):
    data = {"x": [1, 2, 3, 3, 3, 3, 4, 5], "z": [0, 1, 0, 0, 1, 1, 0, 1]}
    data["y"] = [0, 0, 0, 1, 0, 1, 1, 1]
    fit = quiet(f"y ~ z + I({column})", data, binomial)
    assert found(fit) == (4, list(fit.coefficients.index[[0, 2]]))


@pytest.mark.parametrize("link", ["sqrt", "identity"])
def test_an_empty_cell_is_not_separation_where_the_link_reaches_zero(link):
    fit = quiet("y ~ g", {"g": list("aabb"), "y": [3, 5, 0, 0]}, poisson(link))
    assert fit.separation is None
    np.testing.assert_allclose(fit.fitted_values, [4, 4, 0, 0], atol=1e-6)


def test_many_rows_completely_separated():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 2)), columns=["a", "b"])
    fit = quiet("a + b > 0.3 ~ a + b", data, binomial)
    assert found(fit) == (50_000, ["(Intercept)", "a", "b"])
    assert fit.separation.complete


@pytest.mark.parametrize("first_empty", [0, 1])
def test_many_levels_with_only_zeros(first_empty):
    rng = np.random.default_rng(0)
    g = np.arange(30_000) % 1000
    data = {"g": g, "x": rng.normal(size=len(g))}
    data["y"] = rng.poisson(2, len(g)) * (g % 5 != first_empty)
    fit = quiet("y ~ factor(g) + x", data, poisson)
    # Every level is measured from the baseline, so an empty baseline leaves them all open.
    names = fit.coefficients.index[:-1]
    assert found(fit) == (6000, list(names[1::5] if first_empty else names))
    rest = glm("y ~ factor(g) + x", data, poisson, subset=g % 5 != first_empty)
    slopes = [each.summary().coefficients.loc["x"] for each in (fit, rest)]
    np.testing.assert_allclose(*slopes, rtol=1e-5)


def test_intervals_are_open_on_the_infinite_side_only():
    data = {"g": list("aaaabbb"), "y": [0, 1, 0, 1, 0, 0, 0]}
    with pytest.warns(UserWarning, match="gb"):
        intervals = quiet("y ~ g", data, binomial).confint()
    assert np.isinf(intervals).to_numpy().tolist() == [[False, False], [True, False]]
    held = glm("y ~ 1", data, binomial, offset=f"(g == 'b') * {intervals.iloc[1, 1]}")
    assert held.deviance - 8 * np.log(2) == pytest.approx(3.841459, abs=1e-4)
