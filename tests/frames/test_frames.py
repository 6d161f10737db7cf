"""However a frame stores its values, the fit is that of the clean frame."""

import datetime
import decimal
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pyglm import DataError, binomial, glm, model_matrix, poisson

ROWS = 60
FORMULA = "y ~ x + k:m + I(k * m - 200) + I(-k^2) + s + f + b + day + time"


def clean_frame(rows=ROWS):
    random = np.random.default_rng(0)
    days = pd.to_timedelta(random.integers(0, 400, rows), "D")
    seconds = pd.to_timedelta(random.integers(0, 10**7, rows), "s")
    return pd.DataFrame(
        {
            "y": random.poisson(3, rows).astype(float),
            "x": random.integers(-20, 20, rows) / 4,
            "k": random.integers(0, 120, rows).astype(float),
            "m": random.integers(0, 120, rows).astype(float),
            "s": random.choice(["p", "Q", "r"], rows),
            "f": pd.Categorical(random.choice(["lo", "hi"], rows), ["lo", "hi"]),
            "b": random.random(rows) < 0.5,
            "day": pd.Timestamp("2020-01-01") + days,
            "time": pd.Timestamp("2020-01-01") + seconds,
        }
    )


CLEAN = clean_frame()
FIT = glm(FORMULA, CLEAN, poisson)


def arrow(kind):
    return lambda column: pd.Series(pa.array(column).cast(kind), dtype=pd.ArrowDtype(kind))


def objects(convert):
    return lambda column: pd.Series([convert(value) for value in column], dtype=object)


def assert_same(fit, expected=FIT):
    pd.testing.assert_series_equal(fit.coefficients, expected.coefficients, rtol=1e-7)


STORAGE = [
    *[("km", kind) for kind in ("int8", "uint8", "uint64", "Int8", "UInt16", "float16", ">i4")],
    *[("km", kind) for kind in ("uint8[pyarrow]", pd.SparseDtype(int), objects(int))],
    *[("yx", kind) for kind in ("float32", "Float32", "Float64", "double[pyarrow]", object, ">f8")],
    ("yx", pd.SparseDtype(float, 0.0)),
    ("yx", objects(decimal.Decimal)),
    ("yx", objects(lambda value: int(value) if value.is_integer() else np.float32(value))),
    ("yx", arrow(pa.decimal128(10, 2))),
    *[("s", kind) for kind in (object, "string[python]", "string[pyarrow]", objects(np.str_))],
    *[("s", arrow(kind)) for kind in (pa.string(), pa.large_string(), pa.string_view())],
    ("s", pd.SparseDtype(object)),
    ("f", arrow(pa.dictionary(pa.int8(), pa.string()))),
    ("f", pd.CategoricalDtype(["none", "lo", "mid", "hi"])),
    *[("b", kind) for kind in ("boolean", "bool[pyarrow]", object, pd.SparseDtype(bool))],
    *[(["day", "time"], f"datetime64[{unit}]") for unit in ("s", "ns")],
    (["day", "time"], arrow(pa.timestamp("ms"))),
    (["day", "time"], objects(pd.Timestamp.to_pydatetime)),
    *[(["day"], arrow(kind)) for kind in (pa.date32(), pa.date64())],
    (["day"], objects(pd.Timestamp.date)),
]


def stored(names, kind):
    convert = kind if callable(kind) and kind is not object else lambda column: column.astype(kind)
    return CLEAN.assign(**{name: convert(CLEAN[name]) for name in names})


@pytest.mark.parametrize(("names", "kind"), STORAGE)
def test_storage_changes_neither_fit_nor_prediction(names, kind):
    frame = stored(names, kind)
    fit = glm(FORMULA, frame, poisson)
    assert_same(fit)
    np.testing.assert_allclose(fit.predict(CLEAN), FIT.linear_predictors, rtol=1e-7)
    np.testing.assert_allclose(FIT.predict(frame[:1]), FIT.linear_predictors[:1], rtol=1e-7)


@pytest.mark.parametrize(("names", "kind"), STORAGE)
def test_a_missing_value_drops_its_row_however_it_is_stored(names, kind):
    frame, name = stored(names, kind), names[0]
    if getattr(frame[name].dtype, "byteorder", "") == ">":  # pandas cannot reindex these
        frame[name] = frame[name].astype(float)
    if "string_view" in str(frame[name].dtype):
        frame[name] = arrow(pa.string_view())(CLEAN[name].where(CLEAN.index != 3))
    elif str(kind).startswith("Sparse[bool"):  # pandas 3.0.0 cannot reindex these
        frame[name] = CLEAN[name].where(CLEAN.index != 3).astype(pd.SparseDtype(object, False))
    else:
        frame[name] = frame[name].drop(3).reindex(frame.index)
    assert_same(glm(FORMULA, frame, poisson), glm(FORMULA, CLEAN.drop(3), poisson))


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pa.record_batch,
        lambda frame: pa.concat_tables([pa.table(frame[:9]), pa.table(frame[9:])]),
    ],
)
def test_arrow_tables(convert):
    plain = CLEAN.reset_index(drop=True)
    fit = glm(FORMULA, convert(plain), poisson)
    assert_same(fit)
    assert_same(pickle.loads(pickle.dumps(fit)).update())
    np.testing.assert_allclose(FIT.predict(convert(plain)), FIT.linear_predictors, rtol=1e-7)
    holed = plain.mask(np.eye(*plain.shape, dtype=bool))
    assert_same(glm(FORMULA, convert(holed), poisson), glm(FORMULA, CLEAN[9:], poisson))


def test_records_that_lack_a_key_have_a_missing_value():
    records = CLEAN.to_dict("records")
    np.testing.assert_allclose(FIT.predict(records), FIT.linear_predictors, rtol=1e-7)
    for record, name in zip(records, CLEAN, strict=False):
        del record[name]
    assert FIT.predict(records).isna().tolist() == [False] + [True] * 8 + [False] * (ROWS - 9)
    fit = glm(FORMULA, records, poisson)
    assert fit.deviance == pytest.approx(glm(FORMULA, CLEAN[9:], poisson).deviance)
    records[20]["x"] = 1e3
    assert fit.update().deviance == fit.deviance


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "list of records is empty"),
        ([{"x": 1}, [2]], "item 1 is a list"),
        ([{"x": 1}, {"x": [2, 3]}], r"holds \[2, 3\], a list"),
        ([{"z": 1}], "no column 'x'"),
        ([{}], "no column 'x'"),
    ],
)
def test_records_that_cannot_be_read(records, message):
    with pytest.raises(DataError, match=message):
        glm("y ~ x", CLEAN).predict(records)


def polars_frame(**types):
    frame = pl.DataFrame({name: column.to_numpy() for name, column in CLEAN.items()})
    return frame.cast({"f": pl.Enum(["lo", "mid", "hi"]), "day": pl.Date} | types)


@pytest.mark.parametrize(
    "types",
    [
        {},
        {"k": pl.UInt8, "m": pl.Int8, "x": pl.Float32, "y": pl.Int128},
        {"x": pl.Decimal(10, 2), "s": pl.Categorical, "time": pl.Datetime("ms")},
    ],
)
def test_polars(types):
    frame = polars_frame(**types)
    assert_same(glm(FORMULA, frame, poisson))
    np.testing.assert_allclose(FIT.predict(frame), FIT.linear_predictors, rtol=1e-7)
    blanked = frame.with_columns(
        pl.when(pl.int_range(pl.len()) != row).then(pl.col(name)).alias(name)
        for row, name in enumerate(frame.columns)
    )
    assert_same(glm(FORMULA, blanked, poisson), glm(FORMULA, CLEAN[frame.width :], poisson))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_polars_text_with_a_level_that_comes_late(kind):
    frame = pl.DataFrame({"s": ["b", None, "c"] * 10_000 + ["a"]}).cast(kind)
    assert model_matrix("~ s - 1", frame).sum().to_dict() == {"sa": 1, "sb": 10_000, "sc": 10_000}


def test_polars_needs_no_pyarrow():
    script = """
import sys
class NoPyarrow:  # pandas 3.0.0 trips over the shorter sys.modules["pyarrow"] = None
    def find_spec(name, *_):
        if name == "pyarrow":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, NoPyarrow)
import datetime, polars as pl, pyglm
frame = pl.DataFrame({
    "s": ["a", "b", "a", None], "b": [True, None, False, True], "k": [1, 2, 3, None],
    "day": [datetime.date(1970, 1, 3)] * 4, "e": pl.Series(list("uvvu"), dtype=pl.Enum(["v", "u"]))
})
print(pyglm.model_matrix("~ b + k + day + e + I(s == 'a')", frame).to_numpy(int).tolist())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == "[[1, 1, 1, 2, 1, 1], [1, 0, 3, 2, 0, 1]]\n", printed.stderr


def test_dicts_of_lists_arrays_and_masked_arrays():
    text = "y ~ x + k + s + b + day"
    assert_same(
        glm(text, {name: column.tolist() for name, column in CLEAN.items()}), glm(text, CLEAN)
    )
    columns = {name: column.to_numpy() for name, column in CLEAN.items()}
    masked = np.ma.array(columns["k"].astype(int), mask=CLEAN.index == 3)
    assert_same(glm(text, columns | {"k": masked}), glm(text, CLEAN.drop(3)))
    assert_same(glm(text, CLEAN, weights=masked), glm(text, CLEAN.drop(3), weights="k"))
    assert_same(glm(text, columns | {"x": pl.Series(columns["x"])}), glm(text, CLEAN))


def test_dates_count_days_and_times_count_seconds():
    frame = {
        "day": [datetime.date(1970, 1, 11), datetime.date(9999, 12, 31)],
        "time": [datetime.datetime(1970, 1, 1, 0, 1), datetime.datetime(1970, 1, 2)],
        "span": [datetime.timedelta(2), datetime.timedelta(3)],
    }
    matrix = model_matrix("~ 0 + day + time + span + factor(day)", frame)
    assert matrix.iloc[:, :3].to_numpy().tolist() == [[10, 60, 2], [2_932_896, 86_400, 3]]
    assert matrix.columns[-1] == "factor(day)9999-12-31"


def test_a_time_at_midnight_in_new_data_still_counts_seconds():
    fit = glm("y ~ time", CLEAN)
    expected = fit.coefficients @ [1, 86_400]
    assert fit.predict({"time": [datetime.date(1970, 1, 2)]})[0] == pytest.approx(expected)


def test_periods_and_intervals_are_factors_in_their_own_order():
    bins = pd.cut([11, 1, 3], [0, 2, 10, 20])
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2021-01", "2020-12", "2020-02"], freq="M"),
            "bin": bins,
            "interval": pd.arrays.IntervalArray(bins),
        }
    )
    assert model_matrix("~ month + bin + interval", frame).columns.tolist()[1:] == [
        *("month2020-12", "month2021-01", "bin(2, 10]", "bin(10, 20]"),
        *("interval(2, 10]", "interval(10, 20]"),
    ]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7] * ROWS),
        pd.Index(np.random.default_rng(0).permutation(ROWS)),
        pd.Index([np.nan, "a", 1] * (ROWS // 3)),
        pd.MultiIndex.from_product([range(ROWS // 2), ["a", "b"]]),
        pd.date_range("2020", periods=ROWS),
    ],
)
def test_results_carry_any_index(index):
    frame = CLEAN.assign(x=CLEAN.x.where(CLEAN.index != 3)).set_axis(index)
    fit = glm(FORMULA, frame, poisson, weights=frame.m + 1)
    assert_same(fit, glm(FORMULA, CLEAN.drop(3), poisson, weights="m + 1"))
    assert fit.residuals().index.equals(index.delete(3))
    assert fit.predict(frame).index.equals(index)
    assert fit.predict(frame).isna().tolist() == [row == 3 for row in range(ROWS)]


def test_names_that_are_not_text():
    expected = glm("y ~ x + k", CLEAN).coefficients.to_numpy()
    frame = CLEAN[["y", "x", "k"]]
    for names, formula in [
        ([0, "x", 2.5], "`0` ~ x + `2.5`"),
        ([0, 1, 2], "`0` ~ ."),
        (pd.MultiIndex.from_tuples([("y", ""), ("a", "x"), ("a", 2)]), "y ~ a.x + a.2"),
    ]:
        np.testing.assert_allclose(
            glm(formula, frame.set_axis(names, axis=1)).coefficients, expected
        )


@pytest.mark.parametrize(("name", "text"), [("weights", "k"), ("offset", "x"), ("subset", "b")])
@pytest.mark.parametrize("wrap", [pd.Series, pd.DataFrame])
def test_a_series_is_aligned_by_index(name, text, wrap):
    shuffled = wrap(CLEAN[text].sample(frac=1, random_state=0))
    assert_same(glm("y ~ m", CLEAN, **{name: shuffled}), glm("y ~ m", CLEAN, **{name: text}))


def test_one_new_row_as_a_frame_a_dict_of_lists_or_a_dict_of_values():
    row = CLEAN.iloc[5]
    for new in (row.to_frame().T, row.to_dict(), {k: [v] for k, v in row.items()}):
        assert FIT.predict(new).item() == pytest.approx(FIT.linear_predictors[5])
    assert FIT.predict(CLEAN[:0]).empty
    assert FIT.predict(row.to_dict() | {"s": None, "x": None}).isna().all()


def test_a_list_in_env_is_not_taken_for_a_column_of_the_same_length():
    matrix = model_matrix("~ I(k %in% kept)", {"k": [1, 2, 3]}, env={"kept": [3, 1, 7]})
    assert matrix.iloc[:, 1].tolist() == [1, 0, 1]


def test_a_variable_in_env_acts_as_a_column():
    fit = glm("y ~ x + I(x^2)", CLEAN[["y"]], env={"x": CLEAN.x[::-1]})
    assert_same(fit, glm("y ~ x + I(x^2)", CLEAN))
    np.testing.assert_allclose(fit.predict(CLEAN[:2]), fit.fitted_values[:2])


def test_mixed_objects_are_text():
    names = model_matrix("~ 0 + v", {"v": [True, 1, "a", 1.0, None]}).columns.tolist()
    assert names == ["v1", "va", "vTRUE"]


def test_large_spline_bases_equal_small_ones():
    x = np.round(np.random.default_rng(0).normal(size=9_000), 2)
    frame = pd.DataFrame({"y": np.sin(x), "x": x})
    for term in ("bs(x, 7)", "bs(x, degree = 1, knots = 0)", "ns(x, 4, Boundary.knots = c(-1, 1))"):
        fit = glm(f"y ~ {term}", frame)
        in_parts = pd.concat([fit.predict(frame[k : k + 3_000]) for k in (0, 3_000, 6_000)])
        np.testing.assert_allclose(fit.fitted_values, in_parts, atol=1e-12)


def answers(fit):
    return [
        fit.y,
        fit.prior_weights,
        fit.residuals(),
        fit.hatvalues(),
        fit.predict(),
        fit.coefficients,
        fit.standard_errors,
        fit.vcov("HC0"),
    ]


def assert_same_answers(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12)


def test_the_callers_frame_is_not_changed():
    frame = CLEAN.assign(x=CLEAN.x.where(CLEAN.index != 3))
    before = frame.copy()
    answers(glm(FORMULA, frame, poisson, weights="k + 1", offset="m / 100").update(". ~ . - s"))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("rows", [ROWS, 30_000])
@pytest.mark.parametrize("wrap", [dict, lambda d: pd.DataFrame(d, copy=False), pl.DataFrame])
def test_overwriting_the_arrays_behind_a_frame_does_not_change_the_fit(wrap, rows):
    frame = clean_frame(rows)
    arrays = {name: frame[name].to_numpy(copy=True) + 1 for name in "yxkm"}
    formula, arguments = "y ~ x:factor(m %% 5) + offset(x)", {"weights": "k"}
    expected = glm(formula, pd.DataFrame(arrays), **arguments)
    fit = glm(formula, wrap(arrays), **arguments)
    for array in arrays.values():
        array[:] = 1.0
    assert_same_answers(answers(fit), answers(expected))
    is_copied = wrap is not pl.DataFrame and pd.__version__.startswith("2.")
    if rows == ROWS or wrap is dict or is_copied:
        assert_same(fit.update(". ~ . + m"), expected.update(". ~ . + m"))
    else:
        with pytest.raises(DataError, match="overwritten after the fit"):
            fit.update(". ~ . + m")


@pytest.mark.parametrize("rows", [ROWS, 30_000])
def test_later_changes_to_the_inputs_do_not_reach_the_fit(rows):
    def fitted():
        frame, weights, env = clean_frame(rows), np.arange(1.0, rows + 1), {"ends": [-9, 0, 9]}
        return (
            glm("b ~ cut(x, ends)", frame, binomial, weights=weights, env=env),
            frame,
            weights,
            env,
        )

    expected = fitted()[0]
    fit, frame, weights, env = fitted()
    frame.loc[:, ["x", "k"]] = 0.0
    frame.index = frame.index[::-1]
    del frame["b"]
    weights[:], env["ends"][1] = 1.0, 2
    assert_same_answers(answers(fit), answers(expected))
    assert_same(fit.update(". ~ . + k"), expected.update(". ~ . + k"))
    assert fit.y.index.equals(expected.y.index)


def test_changing_an_answer_does_not_change_the_fit():
    fit = glm("y ~ x + s", CLEAN, poisson, weights="k + 1")
    expected = [answer.copy() for answer in answers(fit)]
    for answer in answers(fit):
        answer.iloc[:] = 0.0
        answer.index.name = "changed"
    assert_same_answers(answers(fit), expected)
    assert {answer.index.name for answer in answers(fit)} == {None}
