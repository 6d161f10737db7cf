"""Console formats, against what R printed (tests/recorded/rformat.R)."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pyglm import rformat

RECORDED = Path(__file__).parents[1] / "recorded" / "rformat.jsonl"
CASES = [json.loads(line) for line in RECORDED.read_bytes().splitlines()]
ROUNDING = ("signif", "round_to", "zap_small")
COLUMNS = ["Estimate", "Std. Error", "t value", "Pr(>|t|)"]


def doubles(value):
    return list(map(doubles, value)) if isinstance(value, list) else float.fromhex(value)


def answers(kind):
    """Pairs of our answer and R's."""
    pairs = []
    for case in CASES:
        if case["kind"] == kind:
            given = case["arguments"]
            numbers = {name: doubles(given[name]) for name in ("x", "values") if name in given}
            pairs.append((getattr(rformat, kind)(**given | numbers), case["expected"]))
    assert pairs
    return pairs


@pytest.mark.parametrize("kind", sorted({case["kind"] for case in CASES} - set(ROUNDING)))
def test_text_is_what_r_prints(kind):
    for ours, expected in answers(kind):
        assert ours == expected


@pytest.mark.parametrize("kind", ROUNDING)
def test_rounding_is_what_r_gives(kind):
    for ours, expected in answers(kind):
        # Powers of ten past 1e22 are inexact, so the last bits are not defined.
        np.testing.assert_allclose(ours, doubles(expected), rtol=2e-15)


@pytest.mark.parametrize("x", [5e-324, 1e-310, 1e-300, sys.float_info.max])
def test_the_ends_of_the_range_survive(x):
    assert float(rformat.format_number(x, 17)) == x
    assert rformat.signif(x, 17) == x
    assert rformat.zap_small([x], 7)[0] == pytest.approx(x, rel=1e-6, abs=0)
    row = rformat.coefficient_table(["x"], COLUMNS, [[x, x, 1, 0.3]], digits=5).splitlines()[1]
    assert row.split()[1] == f"{x:.4e}".replace(".0000", "")


def test_negative_zero_has_no_sign():
    assert rformat.format_numbers([-0.0, 1.5]) == ["0.0", "1.5"]


def test_an_aliased_row_is_na_and_an_undefined_error_is_nan():
    values = np.array([[1.5, math.nan, math.nan, math.nan], [2, 1, 2, 0.04]])
    before = values.copy()
    lines = rformat.coefficient_table("ab", COLUMNS, values, aliased=[False, True]).splitlines()
    assert [line.split() for line in lines[1:]] == [["a", "1.5"] + ["NaN"] * 3, ["b"] + ["NA"] * 4]
    np.testing.assert_array_equal(values, before)


def test_a_table_without_rows_is_its_heading():
    heading = " " + " ".join(COLUMNS)
    assert rformat.coefficient_table([], COLUMNS, []) == heading
    assert rformat.anova_table([], COLUMNS, np.empty((0, 4))) == heading
    assert rformat.numeric_matrix([], COLUMNS, []) == heading
    assert rformat.matrix([], COLUMNS, []) == heading


@pytest.mark.parametrize("quote", "\"'`")
def test_a_call_never_breaks_inside_quotes(quote):
    inner = quote + "a + b, \\" + quote + " (c + " * 20 + quote
    assert rformat.wrap_call(f"f({inner}, d)") == f"f({inner}, \n    d)"


@pytest.mark.parametrize("text", ["a + b) + " * 20, 'f("' + "a + b, " * 20, "y ~ " + "x + " * 5000])
def test_wrapping_only_adds_line_breaks(text):
    assert "".join(line.lstrip() for line in rformat.wrap_call(text).split("\n")) == text


def test_heavy_libraries_stay_unloaded():
    code = "import sys, pyglm.rformat; print({'tabulate', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
