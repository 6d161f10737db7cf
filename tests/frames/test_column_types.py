"""IDs, durations, time zones, float32, bands and numeric text keep their meaning in any storage."""

import datetime
import decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pyglm import DataError, FormulaError, glm, model_matrix, poisson

FIRST_ID = 15 * 10**17
GROUPS = np.arange(60) % 6
COUNTS = pd.DataFrame(
    {"y": np.random.default_rng(0).poisson(4 + GROUPS), "x": np.arange(60) % 7, "g": GROUPS}
)
COUNTS["y"] = COUNTS["y"].where(COUNTS.index > 0)
BY_GROUP = glm("y ~ factor(g)", COUNTS, poisson).coefficients.to_numpy()


def column(expression, data, **env):
    return model_matrix(f"~ I({expression})", data, env=env).iloc[:, 1].tolist()


def ids(first=FIRST_ID, kind=int):
    return [None, *(kind(first + int(group)) for group in GROUPS[1:])]


def with_ids(values):
    return COUNTS.assign(id=values)


def in_polars(values):
    return pl.DataFrame(COUNTS.to_dict("list")).with_columns(id=values)


def in_dask(frame):
    return dd.from_pandas(frame, npartitions=3)


ARROW_DECIMAL = pd.ArrowDtype(pa.decimal128(38, 0))
LONG_IDS = {
    "nullable": with_ids(pd.array(ids(), "Int64")),
    "unsigned": with_ids(pd.array(ids(), "UInt64")),
    "arrow": with_ids(pd.array(ids(), "int64[pyarrow]")),
    "objects": with_ids(pd.Series(ids(), dtype=object)),
    "decimals": with_ids(ids(kind=decimal.Decimal)),
    "arrow decimals": with_ids(pd.array(ids(kind=decimal.Decimal), ARROW_DECIMAL)),
    "polars": in_polars(pl.Series(ids())),
    "polars decimals": in_polars(pl.Series(ids()).cast(pl.Decimal(38, 0))),
    "lists": COUNTS.to_dict("list") | {"id": ids()},
    "lists with NaN": COUNTS.to_dict("list") | {"id": [np.nan, *ids()[1:]]},
    "masked": dict(COUNTS) | {"id": np.ma.array(GROUPS + FIRST_ID, mask=COUNTS.index == 0)},
    "polars in a dict": dict(COUNTS) | {"id": pl.Series(ids())},
    "dask": in_dask(with_ids(pd.array(ids(), "Int64"))),
}


@pytest.mark.parametrize("storage", LONG_IDS)
def test_long_ids_stay_apart_beside_a_missing_value(storage):
    data = LONG_IDS[storage]
    fit = glm("y ~ x", data, poisson)
    for cluster in ("id", "factor(id)", "interaction(id, x > 9)", "ifelse(is.na(id), 0, id)"):
        np.testing.assert_allclose(fit.vcov(cluster=cluster), fit.vcov(cluster="g"))
    fit = glm("y ~ factor(id)", data, poisson)
    np.testing.assert_allclose(fit.coefficients, BY_GROUP)
    assert fit.coefficients.index[1] == f"factor(id){FIRST_ID + 1}"
    for new in (FIRST_ID + 2, str(FIRST_ID + 2)):
        assert fit.predict({"id": [new, None]})[0] == pytest.approx(BY_GROUP[0] + BY_GROUP[2])
    for subset, rows in {
        f"id == {FIRST_ID + 1}": 10,
        f"id == '{FIRST_ID + 1}'": 10,
        f"id > {FIRST_ID}": 50,
        f"id %in% c(7, {FIRST_ID + 1}, {FIRST_ID + 2})": 20,
        "id %in% wanted": 10,
        "id %% 2 == 1": 30,
        f"id %/% 2 == {FIRST_ID // 2 + 1}": 20,
    }.items():
        assert glm("y ~ x", data, subset=subset, env={"wanted": [FIRST_ID + 3, 0.5]}).nobs == rows


@pytest.mark.parametrize(
    "cluster",
    [ids(), ids(10**30), ids(-FIRST_ID), pd.Series(ids(), dtype="Int64"), pl.Series(ids())],
)
def test_long_ids_given_as_clusters(cluster):
    fit = glm("y ~ x", COUNTS, poisson)
    np.testing.assert_allclose(fit.vcov(cluster=cluster), fit.vcov(cluster="g"))


def test_ids_agree_across_partitions_that_store_them_differently():
    values = [None, *(FIRST_ID + g if row > 19 and g < 3 else g for row, g in enumerate(GROUPS))][
        :60
    ]
    frame = with_ids(pd.array(values, "Int64"))
    frame["g"] = pd.factorize(frame["id"], sort=True)[0]
    fit = glm("y ~ factor(id)", in_dask(frame))
    np.testing.assert_allclose(fit.coefficients, glm("y ~ factor(g)", frame).coefficients)
    fit = glm("y ~ x", in_dask(frame))
    np.testing.assert_allclose(fit.vcov(cluster="id"), fit.vcov(cluster="g"))


def test_long_integers_with_a_gap_are_still_numbers():
    frame = with_ids(pd.array([None, *(COUNTS.x[1:] * 10**16)], "Int64"))
    np.testing.assert_allclose(
        glm("y ~ id", frame).fitted_values, glm("y ~ x", frame).fitted_values
    )


def test_ids_that_are_floats_already_are_refused():
    frame = with_ids(FIRST_ID + 100.0 * GROUPS)
    with pytest.raises(DataError, match="too few digits"):
        glm("y ~ x", frame).vcov(cluster="id")
    with pytest.raises(DataError, match="too few digits"):
        glm("y ~ factor(id)", frame)


def stays(*hours):
    came = pd.Series(pd.Timestamp("2024-01-01 09:30"), index=range(len(hours)))
    left = came + pd.to_timedelta(hours, "h")
    return pd.DataFrame({"y": np.arange(len(hours)) ** 2, "came": came, "left": left})


# R: came <- as.POSIXct("2024-01-01 09:30", "UTC"); left <- came + hours * 3600; left - came
@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        ((24, 36, None), [1, 1.5]),
        ((-2, 48), [-2, 48]),
        ((0.5, 48), [30, 2880]),
        ((0, 1), [0, 3600]),
    ],
)
@pytest.mark.parametrize("text", ["left - came", "difftime(left, came)", "stay"])
def test_a_duration_has_the_unit_that_r_picks(text, hours, expected):
    frame = stays(*hours).assign(stay=lambda d: d.left - d.came)
    for data in (frame, pl.from_pandas(frame), frame.convert_dtypes(dtype_backend="pyarrow")):
        assert column(text, data) == expected


@pytest.mark.parametrize("text", ["as.numeric(left - came)", "difftime(left, came)", "stay"])
@pytest.mark.parametrize("wrap", [pd.DataFrame, in_dask])
def test_the_unit_comes_from_all_rows_and_holds_for_new_ones(text, wrap):
    hours = np.array([48, 72, 96, 120, 2, 30])
    frame, new = (stays(*h).assign(stay=lambda d: d.left - d.came) for h in (hours, [48]))
    fit, expected = glm(f"y ~ {text}", wrap(frame)), glm("y ~ h", frame.assign(h=hours))
    np.testing.assert_allclose(fit.coefficients, expected.coefficients)
    np.testing.assert_allclose(fit.predict(new), expected.predict({"h": [48]}))


def test_durations_from_env_keep_their_unit_for_new_rows():
    hours = [48, 2, 30]
    env = {"stay": pd.to_timedelta(hours, "h"), "lasting": lambda h: pd.to_timedelta(h, "h")}
    data, new = {"y": [1, 2, 4], "h": hours}, {"h": [48], "stay": [datetime.timedelta(2)]}
    for term in ("stay", "lasting(h)"):
        fit = glm(f"y ~ {term}", data, env=env)
        assert fit.predict(new)[0] == pytest.approx(fit.fitted_values[0])


# R, with day <- as.Date(left) and the times of stays(2, 48).
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("difftime(left, came, units = 'min')", [120, 2880]),
        ("difftime(left, '2024-01-01', tz = 'UTC')", [11.5, 57.5]),
        ("as.numeric(left - came, units = 'days')", [1 / 12, 2]),
        ("as.numeric(abs(came - left) * 2, units = 'mins')", [240, 5760]),
        ("as.numeric(pmin(left, came + 10800) - came)", [2, 3]),
        ("as.numeric(left - came - mean(left - came), units = 'mins')", [-1380, 1380]),
        ("left - came > as.difftime(1, units = 'days')", [0, 1]),
        ("came + (left - came) == left", [1, 1]),
        ("(left - came) + as.difftime(1, units = 'days')", [93_600, 259_200]),
        ("day - as.Date('2024-01-01')", [0, 2]),
        ("factor(day - min(day)) == '2'", [0, 1]),
        ("difftime(day, as.Date('2024-01-01'))", [0, 172_800]),
        ("as.numeric(day - min(day), units = 'weeks')", [0, 2 / 7]),
        ("format(left) == '2024-01-01 11:30:00'", [1, 0]),
        ("format(day) == '2024-01-01'", [1, 0]),
        ("as.numeric(format(left, '%H'))", [11, 9]),
    ],
)
def test_arithmetic_on_times(text, expected):
    frame = stays(2, 48).assign(day=lambda d: d.left.dt.date)
    assert column(text, frame) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("weekdays(left - came)", "a duration"),
        ("difftime(left, came, units = 'years')", "one of auto, secs"),
        ("difftime(left, y)", "two dates or times"),
        ("as.numeric(left, units = 'days')", "of a duration"),
        ("zoned - came", "the other has none"),
    ],
)
def test_arithmetic_on_times_that_has_no_meaning(text, message):
    with pytest.raises(FormulaError, match=message):
        column(text, stays(2, 48).assign(zoned=lambda d: d.left.dt.tz_localize("UTC")))


def test_a_written_date_keeps_its_day():
    data = {"at": ["2024-01-01T23:30:00-05:00", "2024-01-03T00:30:00+09:00"]}
    assert column("as.Date(at) - as.Date('2024-01-01')", data) == [0, 2]
    with pytest.raises(FormulaError, match="has a time zone"):
        column("as.Date(at)", {"at": [*map(datetime.datetime.fromisoformat, data["at"])]})


@pytest.mark.parametrize(
    "wrap",
    [pd.DataFrame, pl.from_pandas, in_dask, lambda d: d.astype({"left": object})],
)
def test_times_with_and_without_a_zone_do_not_mix(wrap):
    naive = stays(1, 5, 9, 30)[["y", "left"]]
    zoned = naive.assign(left=naive.left.dt.tz_localize("Asia/Tokyo"))
    fit = glm("y ~ left", wrap(zoned))
    expected = glm("y ~ left", naive).fitted_values
    for new in (zoned.left.dt.tz_convert("UTC"), zoned.left.astype(str)):
        np.testing.assert_allclose(fit.predict({"left": new}), expected, atol=1e-6)
    for new in (naive.left, naive.left.astype(str)):
        with pytest.raises(DataError, match=r"had a time zone \(Asia/Tokyo\)"):
            fit.predict({"left": new})
    with pytest.raises(DataError, match="had no time zone"):
        glm("y ~ left", wrap(naive)).predict(zoned)


DOSES = pd.DataFrame({"y": [1, 3, 2, 5, 4, 8, 9, 7], "dose": [0.1, 0.3, 0.7, 0.9] * 2})


@pytest.mark.parametrize(
    "data",
    [
        *(DOSES.astype({"dose": kind}) for kind in ("float32", "Float32", "float[pyarrow]")),
        pl.from_pandas(DOSES).cast({"dose": pl.Float32}),
        {"y": list(DOSES.y), "dose": list(DOSES.dose.to_numpy("float32"))},
        in_dask(DOSES.astype({"dose": "float32"})),
    ],
)
@pytest.mark.parametrize(
    "term",
    [
        *("I(dose > 0.3)", "I(0.7 == dose)", "I(abs(-dose) <= 0.3)", "I(dose %in% c(0.1, 0.7))"),
        *("factor(dose)", "cut(dose, c(0, 0.3, 1))", "findInterval(dose, c(0.7, 0.9))"),
        "I(pmin(0.5, dose) == 0.3)",
        "cut(dose, quantile(dose, 0:2 / 2), include.lowest = TRUE)",
    ],
)
def test_a_float32_is_the_number_that_it_prints_as(data, term):
    fit, expected = glm(f"y ~ {term}", data), glm(f"y ~ {term}", DOSES)
    pd.testing.assert_series_equal(fit.coefficients, expected.coefficients)
    np.testing.assert_allclose(fit.predict(DOSES), expected.fitted_values)


def test_float32_categories_print_shortly():
    doses = {"dose": DOSES.dose.astype("float32").astype("category")}
    assert model_matrix("~ dose", doses).columns[1] == "dose0.3"


@pytest.mark.parametrize(
    "form", ["{}%", "{} %", "$1,2{:02}", "-€{}.50", "{},5 €", "USD {}", "1 0{:02}", "({})", "£{}"]
)
def test_amounts_and_percentages_are_numbers_stored_as_text(form):
    with pytest.raises(DataError, match=r"numbers stored as text.*Remove the signs"):
        model_matrix("~ v", {"v": [form.format(k) for k in range(25)]})


@pytest.mark.parametrize("form", ["{}A", "store {}", "{}-9", "({}, 99]"])
def test_labels_with_digits_are_categories(form):
    assert model_matrix("~ v", {"v": [form.format(k) for k in range(25)]}).shape == (25, 25)


@pytest.mark.parametrize(
    "make", [decimal.Decimal, lambda g: datetime.date(2024, 1, 1 + g), datetime.timedelta]
)
def test_objects_that_dask_turned_into_text_need_factor(make):
    frame = in_dask(COUNTS.assign(v=pd.Series([make(int(g)) for g in GROUPS], dtype=object)))
    with pytest.raises(DataError, match=r"v is text that holds only .* factor\(v\)"):
        glm("y ~ v", frame, poisson)
    np.testing.assert_allclose(glm("y ~ factor(v)", frame, poisson).coefficients, BY_GROUP)


def test_bands_are_compared_with_the_first(tmp_path):
    expected = glm("y ~ cut(x, c(-1, 1, 4, 10))", COUNTS).coefficients
    frame = COUNTS.assign(band=pd.cut(COUNTS.x, [-1, 1, 4, 10]))
    frame.assign(band=frame.band.cat.rename_categories(str)).to_parquet(path := tmp_path / "d")
    by_partition = in_dask(COUNTS)
    by_partition["band"] = by_partition.x.map_partitions(pd.cut, [-1, 1, 4, 10])
    in_arrow = pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)
    stored = [pd.read_parquet(path), dd.read_parquet(path)]
    for data in (frame, in_dask(frame), by_partition, in_arrow, *stored):
        np.testing.assert_allclose(glm("y ~ band", data).coefficients, expected)
    labelled = {"band": pd.qcut(COUNTS.x, 3, labels=["low", "mid", "high"])}
    assert model_matrix("~ band", labelled).columns[1] == "band.L"
