"""--save, --load, and predictions beside the columns of the new file."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, failure, run
from contract_cases import CASES, DATA

import pyglm

NEW = (
    "id,zip,note,age,race,=sum\n"
    '9007199254740993123,00501,"=HYPERLINK(""x"")",20.0,1,-1.50\n'
    '007,NA,"@a, b\nc",30,2,-2+3\n'
    "1e5,,é,25,3,+x\n"
)
FIT = ("low ~ age + factor(race)", "birthwt", "--family", "binomial")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text(NEW, "utf-8")
    assert run(*FIT, "--vcov", "HC1", "--save", "model").status == 0


def served(*options, new="new.csv"):
    outcome = run("--load", "model", "--predict", new, "--format", "csv", *options)
    assert outcome.status == 0, outcome.err
    return list(csv.reader(io.StringIO(outcome.out)))


def test_csv_keeps_every_cell_and_no_cell_is_a_formula():
    rows = served()
    assert [row[:6] for row in rows] == [
        ["id", "zip", "note", "age", "race", "'=sum"],
        ["9007199254740993123", "00501", '\'=HYPERLINK("x")', "20.0", "1", "-1.50"],
        ["007", "NA", "'@a, b\nc", "30", "2", "'-2+3"],
        ["1e5", "", "é", "25", "3", "'+x"],
    ]
    fit = pyglm.glm(FIT[0], pyglm.datasets.load("birthwt"), "binomial")
    new = {"age": [20, 30, 25], "race": [1, 2, 3]}
    expected = fit.predict(new, "response", interval="confidence", vcov="HC1")[rows[0][6:]]
    assert np.array([row[6:] for row in rows[1:]], float).tolist() == expected.values.tolist()


def test_output_files(tmp_path):
    for name in ("out.csv", "out.parquet"):
        assert (
            "Coefficients" in run("--load", "model", "--predict", "new.csv", "--output", name).out
        )
    assert list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text("utf-8")))) == served()
    table = pd.read_parquet("out.parquet")
    assert table.id.tolist() == ["9007199254740993123", "007", "1e5"]
    assert table.note[0] == '=HYPERLINK("x")' and table.age.tolist() == [20, 30, 25]
    assert served(new="out.parquet")[0][6:] == [
        *("fit (data)", "lower (data)", "upper (data)", "fit", "lower", "upper")
    ]


def test_stored_types_are_kept():
    new = pd.DataFrame({"age": [20, 30], "race": [1, 2], "zip": ["00501", "=1"]})
    new = new.assign(id=pd.array([2**62 + 1, None], "Int64"), n=pd.array([None, -3], "Int32"))
    new.to_parquet("new.parquet")
    assert [row[2:5] for row in served(new="new.parquet")[1:]] == [
        ["00501", str(2**62 + 1), ""],
        ["'=1", "", "-3"],
    ]
    run("--load", "model", "--predict", "new.parquet", "--output", "out.parquet")
    assert pd.read_parquet("out.parquet").id[0] == 2**62 + 1
    new[["age", "race", "zip"]][:1].to_excel("new.xlsx", index=False)
    assert served(new="new.xlsx")[1][:3] == ["20", "1", "00501"]


def test_new_levels(tmp_path):
    (tmp_path / "new.csv").write_text("age,race\n20,1\n20,4\n")
    message = failure("--load", "model", "--predict", "new.csv")
    assert "'4' in line 3" in message and "--new-levels na or reference" in message
    assert served("--new-levels", "na")[2] == ["20", "4", "", "", ""]
    _, first, second = served("--new-levels", "reference")
    assert first[2:] == second[2:]
    assert "1 row(s) have a level" in run(*FIT, "--predict", "new.csv", "--new-levels", "na").err


@pytest.mark.parametrize("name", ["lm", "glm_nb", "multinom", "zeroinfl", "clogit", "feols"])
def test_a_loaded_model_prints_what_its_fit_did(name):
    DATA.to_csv("data.csv", index=False)
    fit = (CASES[name].formula, "data.csv", "--model", name, "--cluster", "g")
    fitted = as_json(*fit, "--save", "model", "--predict", "data.csv")
    assert as_json("--load", "model", "--predict", "data.csv") == fitted
    assert run("--load", "model") == run(*fit)


def test_long_ids_fitted_in_python_are_matched():
    data = DATA.assign(id=DATA.g + 2**60)
    (fit := pyglm.feols("number ~ x | id", data)).save("model")
    data.to_csv("data.csv", index=False)
    assert [float(row[-1]) for row in served(new="data.csv")[1:]] == fit.predict(data).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--load", "model", "y ~ x", "new.csv"), "takes the place of FORMULA"),
        (("--load", "model", "--family", "poisson"), "--family belongs to the fit"),
        (("--load", "model", "--format", "csv"), "need --predict"),
        (("--load", "model", "--anova"), "a loaded model has none"),
        (("--load", "new.csv"), "is not a pyglm model"),
        (("--load", "absent"), "absent: No such file"),
        (("--load", "model", "--predict", "new.csv", "--output", "new.csv"), "overwrite the input"),
        (("--load", "model", "--predict", "new.csv", "--output", "a.xlsx"), "ends in .csv"),
        ((*FIT, "--predict", "new.csv", "--format", "csv", "--confint"), "predictions alone"),
        ((*FIT, "--predict", "new.csv", "--save", "a.csv", "--output", "a.csv"), "the output"),
        ((*FIT, "--predict", "new.csv", "--save", "new.csv"), "overwrite the input"),
        ((*FIT, "--save", "absent/model"), "no folder"),
    ],
)
def test_refusals(arguments, message):
    assert message in failure(*arguments)
