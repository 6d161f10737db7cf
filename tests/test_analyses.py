"""The analyses in examples/ give the numbers of the R scripts beside them."""

import json
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

ROOT = Path(__file__).parents[1]
R = json.loads((ROOT / "tests/recorded/analyses.json").read_bytes())
ENDS = ["estimate", "lower", "upper"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda name: (runpy.run_path(str(ROOT / f"examples/{name}.py")), R[name])
    pyplot.close("all")


def test_cohort(run):
    ours, theirs = run("cohort")
    for name in "risks", "difference", "ratio":
        assert_allclose(ours[name].table[ENDS], theirs[name], rtol=1e-4)
    table = ours["table"].table.query("remark != 'reference'")
    # R interpolates its profile intervals.
    assert_allclose(table[[f"crude_{end}" for end in ENDS] + ENDS], theirs["table"], rtol=1e-3)


def test_absences(run):
    ours, theirs = run("absences")
    dispersion = ours["dispersion"]
    assert_allclose([dispersion.estimate, dispersion.statistic], theirs["dispersion"], rtol=1e-6)
    assert_allclose([ours["simple"].aic, ours["fit"].aic], theirs["aic"], rtol=1e-8)
    assert_allclose(ours["interaction"].table.iloc[1], theirs["interaction"], rtol=1e-6)
    assert_allclose(ours["means"].table[ENDS], theirs["means"], rtol=1e-5)
    ratios = ours["ratios"].table[["estimate", "std_error", "p_value"]]
    assert_allclose(ratios, theirs["ratios"], rtol=1e-4)
    assert Path("absences.png").exists()


def test_insurance(run):
    ours, theirs = run("insurance")
    for name in "frequency_relativities", "premium_relativities":
        assert_allclose(ours[name][ENDS], theirs[name], rtol=1e-6)
    assert_allclose(ours["scores"][["mean_deviance", "gini"]], theirs["scores"], rtol=1e-6)
    drawn = [line.get_ydata() for line in ours["lift"].lines[:2]]
    assert_allclose(list(zip(*drawn, strict=True)), theirs["lift"], rtol=1e-6)
    assert Path("lift.png").exists()


@pytest.mark.parametrize("name", R)
def test_both_scripts_take_the_same_steps(name):
    python, r = (
        [line for line in (ROOT / "examples" / script).read_text().splitlines() if line[:1] == "#"]
        for script in (f"{name}.py", f"{name}.R")
    )
    assert python[1:] == r[1:]
