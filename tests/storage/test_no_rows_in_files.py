"""Whatever the formula, a file holds no column of the data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyglm
from pyglm import DataError, FitError, PyglmError, glm


def people(rows):
    rng = np.random.default_rng(5)
    data = pd.DataFrame({name: rng.choice(list("abc"), rows) for name in "fghijk"})
    return data.assign(
        y=rng.normal(size=rows),
        income=rng.lognormal(size=rows),
        id=[f"{'NS'[k % 2]}-person-{k}" for k in range(rows)],
        home=[f"person-{k // 4}" for k in range(rows)],
        case=np.arange(rows) % 4 == 0,
        kind=pd.Categorical(rng.choice(["p", "q"], rows), ["p", "q", "person-unused"]),
    ).set_axis([f"person-{k}" for k in range(rows)])


DATA = people(400)


def saved(fit, tmp_path, **errors):
    fit.save(tmp_path / "model", **errors)
    return (tmp_path / "model").read_bytes()


def assert_anonymous(stored, *columns):
    assert b"person" not in stored
    for value in np.concatenate([DATA.income, DATA.y, *columns]).tolist():
        assert repr(value).encode() not in stored and np.float64(value).tobytes() not in stored


@pytest.mark.parametrize(
    "terms",
    [
        "cut(income, c(0, 1, 2, Inf))",
        "factor(income > 1) + factor(round(log(income) / 3))",
        "substr(id, 1, 1)",
        "I(income / length(unique(id)))",
        "kind + as.numeric(f == 'a')",
        "outside",
        "income + id - id",
    ],
)
def test_no_column_is_stored(terms, tmp_path):
    outside = np.random.default_rng(0).normal(size=len(DATA))
    fit = glm(f"y ~ {terms}", DATA, weights=DATA.income, env={"outside": outside})
    assert_anonymous(saved(fit, tmp_path, cluster="home"), outside)
    new = DATA.assign(outside=outside)
    assert pyglm.load(tmp_path / "model").predict(new).equals(fit.predict(new))


def test_strata_are_not_stored(tmp_path):
    fit = pyglm.clogit("case ~ income + strata(interaction(home, case > 2))", DATA)
    assert_anonymous(saved(fit, tmp_path))


@pytest.mark.parametrize(
    "term", ["I(income - mean(unique(income)))", "as.numeric(factor(id))", "ave(income, id)"]
)
def test_a_term_that_needs_a_column_is_refused(term, tmp_path):
    with pytest.raises(FitError, match=r"needs 400 values.*Compute it as a column"):
        saved(glm(f"y ~ {term}", DATA), tmp_path)


def test_a_long_list_in_env_is_asked_for(tmp_path):
    env = {"chosen": DATA.id[:300].tolist()}
    fit = glm("y ~ I(id %in% chosen)", DATA, env=env)
    assert_anonymous(saved(fit, tmp_path))
    with pytest.raises(PyglmError, match="uses the values chosen"):
        pyglm.load(tmp_path / "model")
    assert pyglm.load(tmp_path / "model", env).predict(DATA).equals(fit.predict(DATA))


@pytest.mark.parametrize("function", [glm, pyglm.lm])
def test_a_tiny_fit_does_not_list_its_residuals(function, tmp_path):
    fit = function("y ~ income", DATA[:5])
    assert "person-4" in str(fit.summary())
    assert_anonymous(saved(fit, tmp_path), fit.residuals())
    assert "(not stored)" in str(pyglm.load(tmp_path / "model").summary())


@pytest.mark.parametrize(
    ("term", "at"),
    [("cut(income, c(0, 1, Inf))", {"income": [0.5, 2]}), ("substr(id, 1, 1)", {"id": ["N", "S"]})],
)
def test_means_ask_for_the_values_that_were_withheld(term, at, tmp_path):
    fit = glm(f"y ~ f + {term}", DATA)
    saved(fit, tmp_path)
    loaded = pyglm.load(tmp_path / "model")
    with pytest.raises(DataError, match="Choose some with at="):
        loaded.emmeans("~ f")
    grid = pd.DataFrame({"f": "a", **at})
    assert_allclose(loaded.emmeans("~ f", at=at).table.estimate[0], fit.predict(grid).mean())


def test_sparse_counts_are_kept_by_term_only(tmp_path):
    fit = glm("case ~ f + g * h + i + j + k", DATA, "binomial")
    assert b'"shape":[3,3,3' not in saved(fit, tmp_path)
    loaded = pyglm.load(tmp_path / "model")
    found, expected = (m.emmeans("~ f", weights="proportional").table for m in (loaded, fit))
    assert found.equals(expected)
    with pytest.raises(DataError, match="single out rows"):
        loaded.emmeans("~ f", weights="proportional", mode="response")


def test_the_size_does_not_grow_with_the_rows(tmp_path):
    formula = "y ~ f + g + ns(income, 3) + cut(income, c(0, 1, Inf))"
    few, many = (len(saved(glm(formula, people(rows)), tmp_path)) for rows in (400, 20_000))
    assert abs(many - few) < 100
