"""Compressed text, Stata, .rds, Parquet folders and Excel's special cells keep their meaning."""

import bz2
import datetime
import decimal
import gzip
import json
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import as_json, estimates, failure, run

from pyglm import datasets, glm

RECORDED = Path(__file__).parents[1] / "recorded"
R_FITS = json.loads((RECORDED / "files.json").read_text("utf-8"))
BIRTHS = datasets.load("birthwt")


def fitted(formula, frame=BIRTHS):
    return pytest.approx(glm(formula, frame).coefficients.to_dict(), rel=1e-8)


@pytest.mark.parametrize("suffix, library", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(suffix, library, tmp_path):
    path = tmp_path / f"births.csv.{suffix}"
    path.write_bytes(packed := library.compress(BIRTHS.to_csv(sep=";").encode()))
    assert estimates("bwt ~ age", path) == fitted("bwt ~ age")
    assert "data = births)" in run("bwt ~ age", path).out
    for damaged in (packed[:-20], b"bwt,age\n1,2\n" * 9):
        path.write_bytes(damaged)
        assert "damaged" in failure("bwt ~ age", path)


@pytest.mark.parametrize(
    "name, cause", [("a.dta", "Stata"), ("a.rds", "R data"), ("a.tar.gz", ".tar.gz files")]
)
@pytest.mark.parametrize("content", ["", "y,x\n1,2\n"])
def test_a_file_that_is_not_what_its_name_says(name, cause, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert cause in failure("y ~ x", tmp_path / name)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_labels_are_levels_in_the_order_of_their_codes(version, tmp_path):
    labels = {3: "other", 1: "white", 2: "black"}
    frame = BIRTHS.assign(town=np.resize(["b", "a", ""], len(BIRTHS)))
    frame.to_stata(path := tmp_path / "a.dta", version=version, value_labels={"race": labels})
    race = pd.Categorical(frame.race.map(labels), ["white", "black", "other"])
    clean = frame.assign(race=race, town=frame.town.replace("", None))
    assert estimates("bwt ~ race + town", path) == fitted("bwt ~ race + town", clean)
    assert len(as_json("bwt ~ race", path, "--predict", path)["predictions"]) == len(BIRTHS)
    assert "Did you mean 'smoke'" in failure("bwt ~ smok", path)


def test_a_stata_measurement_with_one_label_stays_a_number(tmp_path):
    BIRTHS.to_stata(path := tmp_path / "a.dta", value_labels={"ftv": {0: "never"}})
    assert estimates("bwt ~ ftv", path) == fitted("bwt ~ ftv")
    assert "'never'" in run("bwt ~ ftv", path).err
    by_level = glm("bwt ~ factor(ftv)", BIRTHS).coefficients.tolist()
    assert list(estimates("bwt ~ factor(ftv)", path).values()) == pytest.approx(by_level)


@pytest.mark.parametrize("formula", R_FITS)
def test_rds_gives_the_fit_of_r(formula):
    result, expected = as_json(formula, RECORDED / "files.rds"), R_FITS[formula]
    found = {row["term"]: row["estimate"] for row in result["coefficients"]}
    assert found == pytest.approx(expected["coefficients"], rel=1e-6)
    assert (result["nobs"], result["warnings"]) == (expected["nobs"], [])


def test_rds_names_what_it_cannot_use(monkeypatch):
    assert "contrasts saved with summed" in run("y ~ summed", RECORDED / "files.rds").err
    for name in ("pair", "notes"):
        assert f"{name} is a list or a matrix" in failure(f"y ~ {name}", RECORDED / "files.rds")
    assert "no data frame" in failure("y ~ 1", RECORDED / "files_list.rds")
    monkeypatch.setitem(sys.modules, "rdata", None)
    assert '".[rds]"' in failure("y ~ 1", RECORDED / "files.rds")


def test_a_folder_is_read_whatever_the_suffixes(tmp_path):
    for number, name in enumerate(["a.parquet", "b.parquet.gzip", "000002_0", "D.PARQUET"]):
        BIRTHS[number::4].to_parquet(tmp_path / name, row_group_size=20)
    for name in ("_SUCCESS", ".a.parquet.crc", "late.csv"):
        (tmp_path / name).write_text("bwt,age\n")
    assert estimates("bwt ~ age", tmp_path) == fitted("bwt ~ age")
    assert as_json("bwt ~ age", tmp_path)["warnings"] == [
        "files that are not Parquet are left out: late.csv."
    ]
    assert as_json("bwt ~ age", tmp_path / "b.parquet.gzip")["nobs"] == len(BIRTHS[1::4])
    (tmp_path / "e.parquet").write_text("")
    assert "e.parquet cannot be read" in failure("bwt ~ age", tmp_path)


@pytest.mark.parametrize(
    "formula, values",
    [
        ("bwt ~ key", [2019, 2020, 2024]),
        ("bwt ~ key", [0.5, -1.25, 10.0]),
        ("bwt ~ key", [True, False, True]),
        ("bwt ~ key", ["b/c", "a b", "a"]),
        ("bwt ~ key", [datetime.date(2024, 1, day) for day in (1, 5, 30)]),
        ("bwt ~ key", [1, None, 7]),
        ("bwt ~ factor(key)", [10, 9, 100]),
        ("bwt ~ factor(key)", ["042", "42", "57"]),
    ],
)
def test_a_partition_column_keeps_its_type(formula, values, tmp_path):
    table = pa.table({"bwt": BIRTHS.bwt, "key": [values[race - 1] for race in BIRTHS.race]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["key"])
    assert estimates(formula, tmp_path) == fitted(formula, table.to_pandas())


def test_the_files_of_a_folder_may_differ_in_their_types(tmp_path):
    first, second = BIRTHS[:100], BIRTHS[100:].assign(age=lambda rows: rows.age + 0.5, new=1)
    first.to_parquet(tmp_path / "a.parquet")
    second.to_parquet(tmp_path / "b.parquet")
    assert estimates("bwt ~ age", tmp_path) == fitted("bwt ~ age", pd.concat([first, second]))
    assert "a.parquet has no column 'new'" in failure("bwt ~ new", tmp_path)
    second.assign(low=2).to_parquet(tmp_path / "b.parquet")
    assert "row 1 of b.parquet" in failure("low ~ age", tmp_path, "--family", "binomial")
    second.astype({"age": str}).to_parquet(tmp_path / "b.parquet")
    assert "b.parquet" in failure("bwt ~ age", tmp_path)


def test_a_folder_keeps_decimals_dates_and_levels(tmp_path):
    frame = BIRTHS.assign(
        price=[decimal.Decimal(age) / 4 for age in BIRTHS.age],
        day=[datetime.date(2024, 1, 1 + visits) for visits in BIRTHS.ftv],
        race=pd.Categorical.from_codes(BIRTHS.race - 1, ["white", "black", "other"]),
    )
    frame[:100].to_parquet(tmp_path / "a.parquet")
    frame[100:].to_parquet(tmp_path / "b.parquet")
    formula = "bwt ~ price + day + race"
    assert estimates(formula, tmp_path) == fitted(formula, frame)


PLOTS = pd.DataFrame({"site": list("aaabbb"), "area": [1, 1, 2, 4, 5, 7], "y": [2, 3, 5, 4, 9, 8]})


@pytest.fixture
def workbook(tmp_path):
    """PLOTS with some cells changed or merged, and then some of its XML replaced."""

    def write(merged=(), xml=("", ""), top=(), **cells):
        book = openpyxl.Workbook()
        for row in [list(PLOTS), *top, *PLOTS.to_numpy().tolist()]:
            book.active.append(row)
        for name, value in cells.items():
            book.active[name] = value
        for name in merged:
            book.active.merge_cells(name)
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as old,
            zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new,
        ):
            for name in old.namelist():
                new.writestr(
                    name, old.read(name).decode().replace("<v />", "<v></v>").replace(*xml)
                )
        return tmp_path / "a.xlsx"

    return write


def test_a_merged_cell_holds_for_each_of_its_rows(workbook):
    path = workbook(["A2:A4", "A5:A9", "B2:B3"])
    assert estimates("y ~ site + area", path) == fitted("y ~ site + area", PLOTS)
    assert "B2:B3" in run("y ~ area", path).err
    assert run("y ~ site", path).err == ""


def test_a_header_may_be_merged_downwards(workbook):
    path = workbook(["A1:A2", "B1:B2", "C1:C2"], top=[[None, None, None, "mm"]], D1="rain")
    assert as_json("y ~ site + area", path)["deviance"] == pytest.approx(
        glm("y ~ site + area", PLOTS).deviance
    )


def test_cells_merged_across_used_columns_are_refused_but_not_a_note(workbook):
    assert "B3:C3 are merged" in failure("y ~ area", workbook(["B3:C3"]))
    path = workbook(["A9:C9"], A9="Counted in May")
    assert estimates("y ~ area", path) == fitted("y ~ area", PLOTS)


@pytest.mark.parametrize(
    "changes, place",
    [
        ({"B7": "=3+4"}, "B7"),
        ({"B8": "=B7+1", "C8": "=C7+1"}, "B8"),
        ({"B1": '="area"'}, "B1"),
        ({"B7": "=3+4", "xml": ("<v></v>", "<v>0</v>")}, "B7"),
    ],
)
def test_a_formula_without_a_stored_value_is_refused(changes, place, workbook):
    assert f"formula in {place} has no stored value" in failure("y ~ area", workbook(**changes))


def test_other_formulas_are_no_obstacle(workbook):
    expected = fitted("y ~ area", PLOTS)
    assert estimates("y ~ area", workbook(B7="=3+4", xml=("<v></v>", "<v>7</v>"))) == expected
    assert estimates("y ~ area", workbook(A2="=1", D9="=2")) == expected
    assert estimates("y ~ area", workbook(C8="=SUM(C2:C7)"), "--skip-footer", 1) == expected
    empty_text = workbook(B7='=""', xml=('<c r="B7">', '<c r="B7" t="str">'))
    assert estimates("y ~ area", empty_text) == fitted("y ~ area", PLOTS[:-1])
