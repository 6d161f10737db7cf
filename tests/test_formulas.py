"""Design matrices and predictions against R's, recorded by recorded/formulas.R."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyglm import glm, model_matrix

RECORDED = Path(os.environ.get("PYGLM_RECORDED_FORMULAS", Path(__file__).parent / "recorded"))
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
    r"|I\(poly|(vector|c)\(scale|scale\(x, (2|T)|numeric\(inter|polym|NA\), exclude"
)
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
pytestmark = pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")


def data_for(case):
    return DATA[case["columns"]] if "columns" in case else DATA


def assert_close(got, expected):
    np.testing.assert_allclose(got, np.array(expected, dtype=float), rtol=1e-7, atol=1e-8)


@each_case
def test_design_is_rs_whether_dense_or_grouped(case, monkeypatch):
    for cells in (10**9, 0):
        monkeypatch.setattr("pyglm.sources.layout._ALL_DENSE_CELLS", cells)
        matrix = model_matrix(case["formula"], data_for(case), contrasts=case.get("contrasts"))
        assert matrix.columns.tolist() == case["names"]
        assert_close(np.sin(matrix.index + 1.0) @ matrix.to_numpy(), case["sums"])


@each_case
def test_predictions_are_rs_and_do_not_depend_on_the_other_rows(case):
    fit = glm(case["formula"], data_for(case), contrasts=case.get("contrasts"))
    assert_close(fit.predict(DATA.loc[fit.y.index[-1:]]), fit.fitted_values[-1:])
    if "predicted" in case and not RELEARNED_BY_R.search(case["formula"]):
        assert_close(fit.predict(NEW), case["predicted"])
        assert_close(fit.predict(RETYPED), case["predicted"])
