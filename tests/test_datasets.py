"""The bundled data sets."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pyglm import datasets
from pyglm.errors import DataError

FOLDER = Path(__file__).parents[1] / "datasets"
INDEX = json.loads((FOLDER / "index.json").read_bytes())


def test_every_file_is_listed():
    assert {path.stem for path in FOLDER.glob("*.csv")} == set(datasets.names())


@pytest.mark.parametrize("name", datasets.names())
def test_a_frame_agrees_with_the_index(name):
    frame, entry = datasets.load(name), INDEX[name]
    assert list(frame) == list(entry["columns"])
    pd.testing.assert_index_equal(frame.index, pd.RangeIndex(len(frame)), exact=True)
    factors = {
        column: {"levels": list(values.cat.categories), "ordered": values.cat.ordered}
        for column, values in frame.select_dtypes(exclude="number").items()
    }
    assert factors == entry["factors"]
    missing = {column: count for column, count in frame.isna().sum().items() if count}
    assert missing == ({"Ozone": 37, "Solar.R": 7} if name == "airquality" else {})


@pytest.mark.parametrize("name", datasets.names())
def test_the_readme_describes_it(name):
    assert datasets.describe(name) in (FOLDER / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "column", "total"),
    [("birthwt", "low", 59), ("titanic", "Freq", 2201), ("heart", "Patients", 16949)],
)
def test_published_totals(name, column, total):
    assert datasets.load(name)[column].sum() == total


def test_birthwt_is_all_integer():
    assert datasets.load("birthwt").select_dtypes("integer").shape == (189, 10)


def test_each_load_is_fresh():
    first = datasets.load("trees")
    first.loc[0, "Girth"] = -1
    assert datasets.load("trees").loc[0, "Girth"] == 8.3


@pytest.mark.parametrize("function", [datasets.load, datasets.describe])
@pytest.mark.parametrize(("typed", "meant"), [("birthwgt", "birthwt"), ("insurance", "Insurance")])
def test_an_unknown_name_gets_the_nearest(function, typed, meant):
    with pytest.raises(DataError, match=f"Did you mean '{meant}'"):
        function(typed)


@pytest.mark.parametrize("name", ["", "../datasets/iris", None, ["iris"]])
def test_anything_else_gets_the_list(name):
    with pytest.raises(DataError, match="The data sets are airquality, anorexia"):
        datasets.load(name)


def test_names_need_no_pandas():
    code = "import sys, pyglm.datasets as d; d.names(); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
