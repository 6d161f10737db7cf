"""A new level predicts as a missing value does, or as the reference level does."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from contract_cases import CASES, DATA
from numpy.testing import assert_allclose

import pyglm
from pyglm import DataError, PyglmError, PyglmWarning, glm

TRAIN = DATA.assign(t=DATA.f.astype(str), h=np.where(DATA.z > 0, "p", "q"))
ROWS = TRAIN[:12].astype({"f": object, "grade": object})
IS_NEW = np.arange(12) % 5 == 1


def with_value(column, value):
    return ROWS.assign(**{column: ROWS[column].mask(IS_NEW, value)})


def predicted(fit, rows, policy, **arguments):
    with pytest.warns(PyglmWarning, match=r"^3 row\(s\) have a level of .* not seen") as caught:
        values = fit.predict(rows, new_levels=policy, **arguments)
    assert len(caught) == 1
    return values


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize(
    ("terms", "column", "reference"),
    [
        ("f * x", "f", "a"),
        ("t + t:h", "t", "a"),
        ("grade", "grade", "lo"),
        ("as.numeric(grade)", "grade", "lo"),
        ("factor(w)", "w", 1),
        ("ordered(w)", "w", 1),
        ("addNA(t, ifany = TRUE)", "t", "a"),
        ("relevel(factor(t), ref = 'b')", "t", "b"),
        ("relevel(factor(w, labels = c('p', 'q', 'r')), ref = 'q')", "w", 2),
        ("C(f, contr.treatment, base = 2)", "f", "b"),
        ("C(f, contr.SAS)", "f", "c"),
        ("C(f, contr.sum)", "f", "a"),
        ("interaction(t, h)", "t", "a"),
        ("interaction(f, h, drop = TRUE)", "f", "a"),
        ("interaction(w, h)", "w", 1),
        ("interaction(grade, h)", "grade", "lo"),
    ],
)
def test_each_kind_of_factor(terms, column, reference, on_dask, tmp_path):
    glm(f"number ~ {terms}", TRAIN).save(tmp_path / "model")
    fit, rows = pyglm.load(tmp_path / "model"), with_value(column, 9 if column == "w" else "new")
    expected = fit.predict(with_value(column, reference))
    with pytest.raises(DataError, match="new_levels='na' or 'reference'"):
        fit.predict(rows)
    for policy, wanted in [("reference", expected), ("na", expected.mask(IS_NEW))]:
        found = predicted(fit, dd.from_pandas(rows, 3) if on_dask else rows, policy)
        assert_allclose(found.compute() if on_dask else found, wanted, rtol=1e-13)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_model(case):
    fit, rows = case.fitted, with_value("f", "new")
    assert predicted(fit, rows, "reference").equals(fit.predict(with_value("f", "a")))
    assert predicted(fit, rows, "na").equals(fit.predict(with_value("f", None)))


def test_errors_terms_and_augment():
    fit, rows = CASES["logistic"].fitted, with_value("f", "new")
    found = predicted(fit, rows, "na", interval="confidence")
    assert found.equals(fit.predict(with_value("f", None), interval="confidence"))
    with pytest.warns(PyglmWarning, match="3 row"):
        assert fit.augment(rows, new_levels="na")["_fitted"].isna().tolist() == IS_NEW.tolist()
        terms = fit.predict(rows, "terms", new_levels="reference")
    assert terms.equals(fit.predict(with_value("f", "a"), "terms"))


def test_a_row_counts_once_and_known_levels_not_at_all():
    fit = glm("number ~ t + h", TRAIN)
    predicted(fit, with_value("t", "new").assign(h=np.where(IS_NEW, "new", "p")), "na")
    assert fit.predict(ROWS, new_levels="na").equals(fit.predict(ROWS))
    assert fit.predict(ROWS[:0], new_levels="reference").empty
    with pytest.raises(PyglmError, match="new_levels must be one of"):
        fit.predict(ROWS, new_levels="drop")


def test_absorbed_factors_have_no_reference():
    fit, rows = CASES["feols"].fitted, with_value("g", 99)
    assert predicted(fit, rows, "na").isna().tolist() == IS_NEW.tolist()
    with pytest.raises(DataError, match=r"3 row.*no reference level"):
        fit.predict(rows, new_levels="reference")


def test_the_design_of_new_rows_has_the_fitted_knots_and_levels():
    fit = glm("number ~ ns(x, 3) + scale(z) + f + offset(shift)", DATA)
    few = DATA[DATA.f == "b"][:4].drop(columns="number").astype({"f": str})
    assert_allclose(fit.model_matrix(few), fit.model_matrix().loc[few.index], atol=1e-14)
    assert_allclose(fit.model_matrix(few) @ fit.coefficients + few["shift"], fit.predict(few))
    pd.testing.assert_frame_equal(
        fit.model_frame(few), fit.model_frame().loc[few.index].iloc[:, 1:]
    )
