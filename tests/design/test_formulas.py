"""Design matrices and predictions against R's, recorded by recorded/formulas.R."""

import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyglm import glm, model_matrix
from pyglm.design.formula import parse_formula, split_at_bars
from pyglm.frames.reading import as_table
from pyglm.frames.vectors import Vector
from pyglm.rlang.evaluator import evaluate
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import as_name

RECORDED = Path(os.environ.get("PYGLM_RECORDED_FORMULAS", Path(__file__).parents[1] / "recorded"))
CASES = [json.loads(line) for line in (RECORDED / "formulas.jsonl").read_text("utf-8").splitlines()]
ROWS = pd.read_csv(RECORDED / "formulas.csv", parse_dates=["day", "month"]).astype(
    {
        "f": pd.CategoricalDtype(["b", "a", "c"]),
        "fna": pd.CategoricalDtype(["b", "a", "c"]),
        "g": "category",
        "o": pd.CategoricalDtype(["lo", "mid", "hi", "top"], ordered=True),
        "unused": pd.CategoricalDtype(["a", "b", "c", "d"]),
    }
)
DATA, NEW = ROWS[:90], ROWS[90:]
RETYPED = NEW.iloc[:, ::-1].astype(
    {
        "f": str,
        "g": pd.CategoricalDtype(["w", "v", "u"]),
        "o": "category",
        "unused": object,
        "text": "category",
        "k": float,
        "a": int,
        "x": object,
    }
)
# R computes these afresh on the new rows. We keep what was learned in fitting.
RELEARNED_BY_R = re.compile(
    r"\b(mean|min|max|median|quantile|mad|ave|length|reorder|unique)\(|cut\(\w+, \d[,)]"
    r"|I\(poly|(vector|c)\(scale|scale\(x, (2|T)|numeric\(inter|polym|NA\), exclude|\)\[, "
    r'|cut\(day, "'
)
# R predicts a value that exclude= leaves out as if it were NA, where NA is a level. We give NaN.
MISREAD_BY_R = re.compile(r'exclude = (1|"a")')
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
pytestmark = pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")


def data_for(case):
    return DATA[case["columns"]] if "columns" in case else DATA


def assert_close(got, expected):
    np.testing.assert_allclose(got, np.array(expected, dtype=float), rtol=1e-7, atol=1e-8)


@each_case
def test_design_is_rs_whether_dense_or_grouped(case, monkeypatch):
    for cells in (10**9, 0):
        monkeypatch.setattr("pyglm.blocks.layout._ALL_DENSE_CELLS", cells)
        matrix = model_matrix(case["formula"], data_for(case), contrasts=case.get("contrasts"))
        assert matrix.columns.tolist() == case["names"]
        assert_close(np.sin(matrix.index + 1.0) @ matrix.to_numpy(), case["sums"])


@each_case
def test_predictions_are_rs_and_do_not_depend_on_the_other_rows(case):
    fit = glm(case["formula"], data_for(case), contrasts=case.get("contrasts"))
    assert_close(fit.predict(DATA.loc[fit.y.index[-1:]]), fit.fitted_values[-1:])
    if "predicted" in case and not any(
        pattern.search(case["formula"]) for pattern in (RELEARNED_BY_R, MISREAD_BY_R)
    ):
        assert_close(fit.predict(NEW), case["predicted"])
        assert_close(fit.predict(RETYPED), case["predicted"])


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("y ~ x + log(w) | z", ["y ~ x + log(w)", "~z"]),
        ("a | b ~ 1 | f + g | h", ["a | b ~ 1", "~f + g", "~h"]),
        ("y ~ I(a | b) | `u|v`", ["y ~ I(a | b)", "~`u|v`"]),
        *[(text, [text]) for text in ("y ~ x", "y ~ x > 1 | z > 2", "y ~ (1 | g)", "y ~ x || g")],
    ],
)
def test_a_formula_splits_only_at_the_bars_between_its_parts(text, parts):
    assert split_at_bars(text) == parts


@pytest.mark.parametrize(
    ("text", "written"),
    [  # R: formula(terms(text, data = d))
        ("y ~ . + z", "y ~ x + w + z"),
        ("y ~ (. + z)^2", "y ~ (x + w + z)^2"),
        ("y ~ (.)^2", "y ~ (x + w)^2"),
        ("y ~ z + .", "y ~ z + (x + w)"),
        ("y ~ . - x", "y ~ (x + w) - x"),
        ("y ~ .:z", "y ~ (x + w):z"),
    ],
)
def test_a_dot_is_written_out_with_rs_brackets(text, written):
    assert parse_formula(text, ["y", "x", "w"]).text == written


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [  # R: update(old, change)
        ("y ~ x + w", ". ~ . + z", "y ~ x + w + z"),
        ("y ~ x + w", ". ~ .:z", "y ~ x:z + w:z"),
        ("y ~ x + w", ". ~ log(.)", "y ~ log(x + w)"),
        ("y ~ x", ". ~ I(.^2)", "y ~ I(x^2)"),
        ("a + b ~ x", "log(.) ~ .", "log(a + b) ~ x"),
        ("a + b ~ x", ". * 2 ~ .", "(a + b) * 2 ~ x"),
    ],
)
def test_an_update_is_written_with_rs_brackets(old, change, new):
    assert parse_formula(old, []).updated(change).text == new


@pytest.mark.parametrize(("term", "convert"), [("X[, 2]", np.array), ('X[, "z"]', pd.DataFrame)])
def test_a_column_of_a_matrix_in_the_data_is_that_column_alone(term, convert):
    fit = glm(f"y ~ {term}", {"y": DATA.y, "X": convert(DATA[["xna", "z"]])})
    plain = glm("y ~ z", DATA)
    assert fit.coefficients.index[1] == term
    assert_close(fit.coefficients, plain.coefficients)
    assert_close(fit.predict({"X": convert(NEW[["xna", "z"]])}), plain.predict(NEW))


def test_the_heading_of_drop1_has_no_spare_brackets():
    fit = glm("y ~ . + I(x^2)", DATA[["y", "x", "w"]])
    assert "\ny ~ x + w + I(x^2)\n" in str(fit.drop1())
    assert "\ny ~ x + w + I(x^2) + x:w\n" in str(fit.update(". ~ . + x:w").drop1())


def test_a_name_gets_backticks_where_r_needs_them():
    # R: make.names(name) == name
    for name in ("x²", "x½", "x₁", "x①", "x°", "_a", "NA_real_"):
        assert as_name(name) == f"`{name}`"
    for name in ("é", "µg", "名前", "xⅣ", "a.b_1"):
        assert as_name(name) == name
    assert list(model_matrix("~ 0 + x²", {"x²": [1, 4]})) == ["`x²`"]


@pytest.mark.parametrize(
    "term", ["factor(missing, exclude = NULL)", "addNA(missing, ifany = TRUE)"]
)
def test_a_column_may_be_named_missing(term):
    assert model_matrix(f"~ 0 + {term}", {"missing": [1, 2, 1]}).shape == (3, 2)
    assert model_matrix(f"~ 0 + {term}", {"missing": [1, 2, np.nan]}).shape == (3, 3)


def test_the_text_na_is_not_merged_with_missing_values():
    for term in ("addNA(country)", "factor(country, exclude = NULL)"):
        matrix = model_matrix(f"~ 0 + {term}", {"country": ["NA", None, "AO"]})
        assert_close(matrix, [[0, 1, 0], [0, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize(
    ("breaks", "starts"),
    [  # R: as.character(cut(at, breaks))
        ("'day'", ["15", "16", "17"]),
        ("'12 hours'", ["15 10:00:00", "15 22:00:00", "17 10:00:00"]),
        ("'1000 mins'", ["15 10:20:00", "16 03:00:00", "17 12:20:00"]),
        ("2", ["15 10:20:00", "15 10:20:00", "17 13:00:10"]),
    ],
)
def test_times_are_cut_as_in_r(breaks, starts):
    at = pd.to_datetime(["2020-01-15 10:20:00", "2020-01-16 03:00:00", "2020-01-17 13:00:10"])
    matrix = model_matrix(f"~ 0 + cut(at, {breaks})", {"at": at})
    assert [name.partition("2020-01-")[2] for name in matrix.idxmax(axis=1)] == starts


def is_plain(value):
    if type(value) in (tuple, list, Vector):
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic | np.ndarray)


def test_what_functions_learn_is_plain_data_without_rows():
    learned = []

    class Watched(Scope):
        def learn(self, key, procedure):
            value = super().learn(key, procedure)
            learned.extend([value] if key.startswith("call") else [])
            return value

    rows = pd.concat([DATA] * 20, ignore_index=True)
    scope = Watched(as_table(rows))
    with np.errstate(all="ignore"):
        for case in CASES:
            for variable in parse_formula(case["formula"], list(rows)).variables:
                evaluate(variable, scope)
    assert len(learned) > 100
    assert is_plain(learned)
    assert all(len(pickle.dumps(value)) < len(rows) for value in learned)
