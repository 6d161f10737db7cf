"""A file as people save it gives the fit of the clean frame, or a message with the remedy."""

import csv
import io
import re
import sys
import tracemalloc
import unicodedata

import numpy as np
import pandas as pd
import pytest
from command_line import as_json, estimates, failure, run

from pyglm import datasets, glm
from pyglm.cli.reading import Needs, Settings, delimited, load

FORMULA = "bwt ~ age + kg + race + smoke + visit"
RACES = {1: "Européenne", 2: "Noire", 3: "Métisse ou autre"}
BIRTHS = datasets.load("birthwt").pipe(
    lambda births: pd.DataFrame(
        {
            "id": [f"m{number}" for number in births.index],
            "age": births.age,
            "kg": (births.lwt * 0.45359237).round(2),
            "race": births.race.map(RACES),
            "smoke": births.smoke == 1,
            "visit": pd.Timestamp("1986-01-01") + pd.to_timedelta(births.index * 7 % 360, "D"),
            "bwt": births.bwt,
        }
    )
)
EXPECTED = pytest.approx(glm(FORMULA, BIRTHS).coefficients.to_dict(), rel=1e-10)


def saved(frame=BIRTHS, **how):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **how})


def with_cell(column, value, row=3):
    frame = BIRTHS.astype({column: object})
    frame.loc[row, column] = value
    return frame


def with_line(number, change):
    lines = CLEAN.splitlines()
    lines[number - 1] = change(lines[number - 1])
    return "\n".join(lines)


def grouped(mark):
    return BIRTHS.assign(bwt=BIRTHS.bwt.map("{:,}".format).str.replace(",", mark))


CLEAN = saved()
HEADER, BODY = CLEAN.split("\n", 1)
WRITE_TABLE = saved(sep=" ", index=True, quoting=csv.QUOTE_ALL).removeprefix('"" ')
SAME = {
    "clean": CLEAN,
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "write.table": WRITE_TABLE,
    "space after each row": WRITE_TABLE.replace("\n", "  \n", 5),
    "write.csv": saved(index=True, quoting=csv.QUOTE_NONNUMERIC),
    "decimal comma": saved(sep=";", decimal=","),
    "thousands commas": saved(grouped(",")),
    "thousands points": saved(grouped("."), sep=";", decimal=","),
    "thousands spaces": saved(grouped("\u00a0"), sep=";", decimal=","),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + saved(BIRTHS.drop(columns="id")),
    "both normal forms": unicodedata.normalize("NFD", CLEAN[:2000]) + CLEAN[2000:],
    "spaces": CLEAN.replace(",", " , "),
    "no-break space": saved(with_cell("race", BIRTHS.race[3] + "\u00a0")),
    "empty rows": f"\n{HEADER}\n\n" + BODY.replace("\n", "\n,,,,,,\n \n", 3) + "\n\n",
    "empty column": CLEAN.replace(",", ",,"),
    "separator after each row": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "title": "Births, by age; 1986\n\nExported:,today\n" + CLEAN,
    "group names": ",Mother,,,,,Child\n" + CLEAN,
    "sep line": "sep=:\n" + saved(sep=":"),
    "note": CLEAN + "\nSource: Baystate Medical Center\n",
    "capital header": f"{HEADER.upper()}\n{BODY}",
    "logicals": CLEAN.replace("True", "TRUE", 5).replace("False", "false", 5),
    "day first": saved(date_format="%d/%m/%Y"),
    "month first": saved(date_format="%m/%d/%Y"),
    "month names": saved(date_format="%d %b %Y"),
    "messy unused column": saved(with_cell("id", 'a, "b"\n#N/A')),
    "long cell": saved(with_cell("id", "word " * 40_000)),
    "long cell of many lines": saved(with_cell("id", 'a "line", of text\n' * 9_000)),
    "inch marks": CLEAN.replace("m5,", 'm5",').replace("m9,", 'm9",'),
    "unused duplicate": saved(pd.concat([BIRTHS, BIRTHS.id], axis="columns")),
}
TOTAL = f",{BIRTHS.age.sum()},,,,,{BIRTHS.bwt.sum()}\n"
SETTLED = {
    "cp1252": (CLEAN.encode("cp1252"), "not utf-8", ["--encoding", "cp1252"]),
    "utf-16": (CLEAN.encode("utf-16"), "not utf-8", ["--encoding", "utf-16"]),
    "other separator": (saved(sep=":"), "header", ["--sep", ":"]),
    "quoted decimal comma": (saved(decimal=","), "'82,55' in line 2", ["--decimal", ","]),
    "total": (CLEAN + "Total" + TOTAL, "line 191 looks like a total", ["--skip-footer", "1"]),
    "bare total": (CLEAN + TOTAL, "sum of the rows above", ["--skip-footer", "1"]),
    "long note": (CLEAN + "a,b,c,d,e,f,g,h\n\n", "line 191 has 8", ["--skip-footer", "1"]),
    "short row": (
        f"{HEADER},remark\n" + BODY.replace("\n", ",ok\n", 150),
        "line 152 has 7 field",
        ["--fill"],
    ),
    "stray separator": (with_line(7, "{},".format), "line 7 has 8 fields", ["--fill"]),
    "two-digit years": (saved(date_format="%d/%m/%y"), "line 2", ["--date-format", "%d/%m/%y"]),
    "table above": ("1,2,3,4,5,6,7\n" + CLEAN, "data above it", ["--skip", "1"]),
}
REFUSED = {
    "question mark": (saved(with_cell("age", "?")), "age holds '?' in line 5", "--na='?'"),
    "error cell": (saved(with_cell("kg", "#N/A")), "kg holds '#N/A' in line 5", "--na"),
    "error level": (saved(with_cell("race", "#REF!")), "'#REF!' in line 5", "--na"),
    "None as a number": (saved(with_cell("kg", "None")), "'None' in line 5", "--na"),
    "unit": (saved(with_cell("kg", "61.2 kg")), "'61.2 kg' in line 5", "unit"),
    "percent": (saved(BIRTHS.assign(age=BIRTHS.age.map("{}%".format))), "'19%'", "unit"),
    "attached unit": (saved(BIRTHS.assign(kg=BIRTHS.kg.map("{}kg".format))), "'82.55kg'", "unit"),
    "row of units": (f"{HEADER}\n,years,kg,,,,g\n{BODY}", "'years' in line 2", "row of units"),
    "logicals and digits": (saved(with_cell("smoke", 1)), "smoke holds", "0 or 1"),
    "foreign months": (saved(date_format="%d févr. %Y"), "line 2", "date"),
    "both marks": (saved(with_cell("kg", "61,2"), sep=";"), "'61,2' in line 5", "one decimal"),
    "letter case": (saved(with_cell("race", "noire")), "'noire' in line 5", "factor(race)"),
    "bad date": (saved(with_cell("visit", "1986-02-30")), "'1986-02-30' in line 5", "date"),
    "duplicate": (CLEAN.replace("id,", "age,", 1), "2 columns named 'age'", "Rename"),
    "long row": (with_line(7, lambda line: line.replace(".", ",")), "line 7 has 8", "quotes"),
    "long first row": (with_line(2, "x,{}".format), "line 2 has 8", "quotes"),
    "bare decimal commas": (saved(float_format="%.2f").replace(".", ","), "line 2 has 8", "--sep"),
    "open quote": (with_line(7, '"{}'.format), "line 7", "quote"),
    "two open quotes": (CLEAN.replace("m5,", '"m5,').replace("m9,", '"m9,'), "line 7", "quote"),
    "late stray": (saved(with_cell("kg", "?", 100)), "kg holds '?' in line 102", "--na"),
    "late long row": (with_line(100, "x,{}".format), "line 100 has 8", "quotes"),
    "long and short row": (
        with_line(100, "x,{}".format).replace("m99,", ""),
        "line 100 has 8",
    ),
    "late NUL": (with_line(100, "\0{}".format), "line 100", "NUL"),
    "header again": (CLEAN + CLEAN, "line 191 repeats the header"),
    "lines after breaks": (
        "Title\n\n" + saved(with_cell("age", "?").replace({"m0": "a\nb"})),
        "line 8",
        "--na",
    ),
    "no header": (BODY, "line 1", "header"),
    "header only": (HEADER, "no rows", "header"),
    "empty": ("", "empty", "births.csv"),
    "utf-16 without a mark": (saved(BIRTHS[["age"]]).encode("utf-16-le"), "line 1", "--encoding"),
}


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Small blocks make a small file take the path of a large one."""
    if request.param == "many blocks":
        monkeypatch.setattr(delimited, "HEAD_ROWS", 12)
        monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 1500)


@pytest.fixture
def file(tmp_path):
    def write(content, name="births.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("how", SAME)
def test_gives_the_clean_result(how, file, blocks):
    result = as_json(FORMULA, file(SAME[how]))
    assert {row["term"]: row["estimate"] for row in result["coefficients"]} == EXPECTED
    assert len(result["warnings"]) == (how == "note")
    assert "missingness" not in run(FORMULA, file(SAME[how])).out


@pytest.mark.parametrize("how", SETTLED)
def test_names_the_flag_that_settles_it(how, file, blocks):
    content, cause, flags = SETTLED[how]
    message = failure(FORMULA, file(content))
    assert cause in message and flags[0] in message
    assert estimates(FORMULA, file(content), *flags) == EXPECTED


@pytest.mark.parametrize("how", REFUSED)
def test_names_the_cause(how, file, blocks):
    content, *parts = REFUSED[how]
    message = failure(FORMULA, file(content))
    assert all(part in message for part in parts), message


@pytest.mark.parametrize("sep, mark", [(";", "."), (";", ","), ("\t", "."), (",", ",")])
def test_three_digits_after_a_mark_are_ambiguous(sep, mark, file):
    path = file(f'y{sep}x\n"1{mark}500"{sep}1\n"2{mark}500"{sep}2\n')
    assert "decimals or thousands" in failure("y ~ 1", path)
    other = ".,".replace(mark, "")
    assert estimates("y ~ 1", path, "--decimal", mark) == pytest.approx({"(Intercept)": 2})
    assert estimates("y ~ 1", path, "--decimal", other) == pytest.approx({"(Intercept)": 2000})


def test_a_point_is_decimal_in_a_comma_separated_file(file):
    assert estimates("y ~ 1", file("y,x\n1.500,1\n2.500,2\n")) == pytest.approx({"(Intercept)": 2})


def test_dates_that_read_both_ways_are_ambiguous(file):
    path = file("y,day\n1,01/02/2024\n2,02/02/2024\n3,03/02/2024\n")
    assert "--date-format '%d/%m/%Y'" in failure("y ~ day", path)
    assert estimates("y ~ day", path, "--date-format", "%d/%m/%Y")["day"] == pytest.approx(1)


def read(path, formula, **settings):
    return load(str(path), Needs(formula), Settings(**settings)).frame


def test_only_na_and_empty_cells_are_missing(file):
    frame = read(file("y,f\n1,None\n2,null\n3,nan\n4,NA\n5,\n6, NA \nNA,NA\n"), "y ~ f")
    assert frame.f.fillna("-").tolist() == ["None", "null", "nan", "-", "-", "-", "-"]


def test_na_adds_to_what_is_missing(file):
    frame = read(file("y,x\n1,0.5\n-99,-99.0\n?,?\n"), "y ~ x", na=["?", "-99"])
    assert frame.isna().sum().tolist() == [2, 2]


@pytest.mark.parametrize("how", [{}, {"sep": ";", "decimal": ","}])
def test_floats_keep_every_digit(how, file):
    random = np.random.default_rng(1)
    values = pd.DataFrame(random.normal(size=(2000, 2)) * [1e-4, 1e30], columns=["y", "x"])
    assert read(file(saved(values, **how)), "y ~ x").equals(values)


@pytest.mark.parametrize("stray", ["?", "#N/A", "2+", "-"])
def test_numbers_with_few_values_never_become_a_factor_unasked(stray, file):
    path = file(f"y,x\n1,0\n2,1\n3,{stray}\n5,0\n4,1\n")
    assert f"'{stray}' in line 4" in failure("y ~ x", path)
    assert len(estimates("y ~ factor(x)", path)) == 3


def test_a_declared_factor_of_numbers_has_their_order(file):
    path = file("y;x\n1;10\n2;2,5\n3;9\n")
    assert list(estimates("y ~ factor(x)", path))[1:] == ["factor(x)9", "factor(x)10"]


def test_long_ids_stay_apart(file):
    path = file("y,id\n1,90071992547409921\n2,90071992547409922\n")
    assert len(estimates("y ~ factor(id)", path)) == 2


def test_a_dot_leaves_out_row_names_and_does_not_judge_what_is_removed(file):
    path = file(saved(with_cell("id", "?"), index=True))
    assert estimates("bwt ~ . - id", path) == EXPECTED


def test_errors_of_the_fit_name_the_line(file):
    path = file("Counts\n\ny,x\n1,1\n\n-2,2\n")
    assert "-2 in line 6" in failure("y ~ x", path, "--family", "poisson")


def test_an_option_may_name_a_column_with_spaces(file):
    path = file("y,Number of cases\n1,3\n5,1\n")
    weighted = estimates("y ~ 1", path, "--weights", "Number of cases")
    assert weighted == pytest.approx({"(Intercept)": 2})


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode()), "ascii"))
    assert estimates(FORMULA, "-") == EXPECTED


def test_the_call_names_the_file(file):
    assert "data = Births_2" in run("bwt ~ age", file(CLEAN, "Births (2).CSV")).out


def test_predictions_are_read_with_the_fitted_types(file):
    data = file("y,f,x\n1,01,0\n2,a,0\n4,b,0\n8,b,1\n")
    rows = as_json("y ~ f + x", data, "--predict", file("X;F\n0,5;01\n;01\n", "new.csv"))
    assert [row["fit"] for row in rows["predictions"]] == [pytest.approx(3), None]
    for content, cause in [("f,x\na,low\n", "'low' in line 2"), ("f,x\n\nc,1\n", "line 3")]:
        message = failure("y ~ f + x", data, "--predict", file(content, "new.csv"))
        assert "new.csv" in message and cause in message


def test_parquet(tmp_path):
    BIRTHS.rename(columns={"age": "Age"}).set_index("kg").to_parquet(tmp_path / "births.parquet")
    assert estimates(FORMULA, tmp_path / "births.parquet") == EXPECTED
    assert "Did you mean 'smoke'" in failure("bwt ~ smok", tmp_path / "births.parquet")


@pytest.mark.parametrize("name", ["births.parquet", "births.xlsx", "births.xls"])
def test_a_file_that_is_not_what_its_name_says(name, file):
    assert re.search("Parquet|Excel", failure(FORMULA, file(CLEAN, name)))


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    return path


def test_excel_finds_the_sheet_and_the_table(tmp_path):
    notes = pd.DataFrame({"About": ["age is in years"]})
    assert estimates(FORMULA, workbook(tmp_path / "a.xlsx", notes=notes, data=BIRTHS)) == EXPECTED


def test_excel_asks_which_of_two_sheets(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=with_cell("kg", "#DIV/0!"), new=BIRTHS)
    assert "--sheet" in failure(FORMULA, path)
    assert estimates(FORMULA, path, "--sheet", "new") == EXPECTED
    assert "'#DIV/0!' in row 7" in failure(FORMULA, path, "--sheet", "1")
    assert "'old', 'new'" in failure(FORMULA, path, "--sheet", "3")


@pytest.mark.parametrize(
    "name, module, extra", [("a.xlsx", "openpyxl", "excel"), ("a.pq", "pyarrow", "parquet")]
)
def test_a_missing_extra_says_what_to_install(name, module, extra, file, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in failure(FORMULA, file("", name))


def test_a_repeated_header_is_not_a_row_of_levels(file):
    joined = file("ill,Group\nno,a\nyes,a\nno,b\nyes,b\n" * 2)
    assert "line 6 repeats the header" in failure("ill ~ group", joined, "--family", "binomial")


def test_excel_rows_of_unequal_length_give_no_warning(tmp_path):
    assert as_json(FORMULA, workbook(tmp_path / "a.xlsx", data=BIRTHS))["warnings"] == []


def test_the_index_of_a_parquet_folder_is_a_column(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    dd.from_pandas(BIRTHS.set_index("kg"), npartitions=2).to_parquet(tmp_path)
    assert estimates(FORMULA, tmp_path) == EXPECTED


def test_levels_may_spell_the_names_of_their_columns(file):
    path = file("id,ill,smoker\n1,ill,smoker\n2,well,smoker\n3,ill,other\n4,well,other\n")
    assert as_json("ill ~ smoker", path, "--family", "binomial")["nobs"] == 4


def test_numbers_that_turn_to_text_far_down_are_not_levels(file, blocks):
    rows = [f"{n},{'1.50' if n < 300 else 'V45'}" for n in range(900)]
    path = file("\n".join(["y,code", *rows, "1,1.5"]))
    outcome = run("y ~ code", path)
    assert "factor(code)" in outcome.err or outcome.out.count("\ncode") == 2
    assert len(estimates("y ~ factor(code)", path)) == 3


CODES = "y,code\n1,042\n2,042\n4,42\n6,42\n9,57\n"


def test_leading_zeros_keep_codes_apart(file):
    result = as_json("y ~ 0 + factor(code)", file(CODES), "--predict", file("code\n042\n", "b.csv"))
    means = {row["term"]: row["estimate"] for row in result["coefficients"]}
    assert means == pytest.approx(
        {"factor(code)042": 1.5, "factor(code)42": 5, "factor(code)57": 9}
    )
    assert result["predictions"][0]["fit"] == pytest.approx(1.5)
    assert "'042'" in result["warnings"][0]
    assert "3 clusters" in run("y ~ 1", file(CODES), "--cluster", "code").out


def test_leading_zeros_count_where_the_model_reads_the_spelling(file):
    path = file("y,code\n1,042\n2,042\n9,157\n")
    for subset in ("code == '042'", "substr(code, 1, 1) == '0'"):
        assert estimates("y ~ 1", path, "--subset", subset) == pytest.approx({"(Intercept)": 1.5})
    assert read(path, "y ~ code").code.tolist() == [42, 42, 157]


def test_other_spellings_of_a_number_are_one_level(file):
    path = file("y,code\n1,1.1\n2,1.10\n4,2\n")
    assert len(estimates("y ~ factor(code)", path)) == 2
    assert "as.character(code)" in run("y ~ factor(code)", path).err
    assert len(estimates("y ~ as.character(code)", path)) == 3


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ 1", "x ~ g", "y ~ x + twice"])
@pytest.mark.parametrize("x", [[1, 2, 4, 8, 15, 30], [5, 5, 10, 20, 40, 80], [1, 2, 3, 4, 10, 20]])
def test_a_series_that_ends_in_its_sum_is_data(x, formula, file):
    frame = pd.DataFrame({"y": [3, 5, 4, 9, 12, 14], "x": x, "g": list("ababab")})
    assert as_json(formula, file(saved(frame.assign(twice=2 * frame.x))))["nobs"] == 6


@pytest.mark.parametrize(
    "last, is_total",
    [("All,24,30", True), (",9,30", True), ("All,4.8,30", True), ("f,9,30", False)],
)
def test_the_rest_of_the_row_tells_a_total_from_chance(last, is_total, file):
    path = file(f"id,y,x\na,3,7\nb,5,2\nc,4,9\nd,9,4\ne,3,8\n{last}\n")
    assert ("looks like a total" in run("y ~ x", path).err) == is_total


@pytest.mark.parametrize(
    "cell",
    ["family=big", "use family=poisson", "confint()", "with subset= a", "it's Use effect()."],
)
def test_messages_quote_cells_as_they_are(cell, file):
    data = file(f"y,x,f\n0,1,a\n1,2,a\n1,3,b\n0,{cell},b\n")
    assert repr(cell) in failure("y ~ x", data)
    assert repr(cell) in failure("y ~ f", data, "--predict", file(f"f\n{cell}\n", "new.csv"))


def test_warnings_list_levels_as_they_are(file):
    path = file("y,f\n0,a\n1,a\n1,b family=big\n1,b family=big\n")
    message = run("y ~ f", path, "--family", "binomial").err
    assert "fb family=big" in message and "--method firth" in message


def test_unused_columns_are_not_held(file, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2**16)
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 2**14)
    header = ",".join(f"x{number}" for number in range(200))
    path = file(f"{header}\n" + (",".join(["0.12345678"] * 200) + "\n") * 5000)
    tracemalloc.start()
    try:
        frame, peak = read(path, "x1 ~ x2"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(frame) == 5000 and peak < path.stat().st_size / 3
