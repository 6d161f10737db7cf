"""Whatever reads the data again gets the rows that were fitted, or refuses."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import threadpoolctl
from numpy.testing import assert_allclose

from pyglm import DataError, anova, glm, poisson, quasipoisson
from pyglm.frames import tables
from pyglm.frames.fingerprints import fingerprint
from pyglm.linalg import one_blas_thread


@pytest.fixture(autouse=True)
def shared_as_in_pandas_3(monkeypatch):
    monkeypatch.setattr(tables, "_COPIED_CELLS_IN_PANDAS_2", tables.COPIED_CELLS)


def visits(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    others = {"g": rng.integers(0, 40, rows), "t": rng.uniform(1, 9, rows)}
    return pd.DataFrame({"y": rng.poisson(np.exp(1 + 0.4 * x)), "x": x, "z": z, **others})


def arrow(values):
    return pd.arrays.ArrowExtensionArray(pa.array(values))


def nullable(values):
    kind = pd.arrays.FloatingArray if values.dtype.kind == "f" else pd.arrays.IntegerArray
    return kind(values, np.zeros(len(values), bool))


def wrapped(wrap):
    return lambda arrays: pd.DataFrame({k: wrap(v) for k, v in arrays.items()}, copy=False)


def swap_two(values):
    places = [values.argmin(), values.argmax()]
    values[places] = values[places[::-1]]


@pytest.mark.parametrize("change", [swap_two, lambda v: np.negative(v, out=v)])
@pytest.mark.parametrize("wrap", [pl.DataFrame, *map(wrapped, [np.asarray, arrow, nullable])])
def test_a_column_that_was_overwritten_is_not_read_again(wrap, change):
    d = visits(15_000)
    uses = {
        "x": lambda fit: fit.effect("x"),
        "y": lambda fit: fit.update(),
        "z": lambda fit: fit.add1("~ . + z"),
        "g": lambda fit: fit.vcov(cluster="g"),
        "t": lambda fit: fit.augment(),
    }
    expected = glm("y ~ x", d, poisson).vcov("HC0")
    for name, use in uses.items():
        arrays = {k: v.to_numpy(copy=True) for k, v in d.items()}
        fit = glm("y ~ x", wrap(arrays), poisson)
        use(fit)
        change(arrays[name])
        assert_allclose(fit.vcov("HC0"), expected)
        with pytest.raises(DataError, match=f"column {name} .* overwritten after the fit"):
            use(fit)


@pytest.mark.parametrize(
    "kind", [float, int, bool, object, "Int64", "category", "string", "string[pyarrow]", "M8[s]"]
)
def test_an_edit_of_a_large_frame_changes_nothing_or_is_refused(kind):
    d = visits(15_000)
    d["w"] = (d.g % 2).astype(kind)
    fit, before = glm("y ~ x", d, poisson), d.copy()
    expected = fit.update(". ~ . + factor(w)").coefficients
    pd.testing.assert_frame_equal(d, before)
    d.loc[d.w == d.w[0], "w"] = d.w[(d.w != d.w[0]).idxmax()]
    d.index.name = "renamed"
    assert fit.fitted_values.index.name is None
    try:
        assert_allclose(fit.update(". ~ . + factor(w)").coefficients, expected)
    except DataError as error:
        assert pd.__version__.startswith("2.") and "overwritten after the fit" in str(error)


def test_a_small_arrow_frame_is_checked_too():
    arrays = {k: v.to_numpy(copy=True) for k, v in visits().items()}
    fit = glm("y ~ x", wrapped(arrow)(arrays), poisson)
    arrays["z"][7] = 0
    with pytest.raises(DataError, match="overwritten"):
        fit.add1("~ . + z")


@pytest.mark.parametrize(
    "values",
    [
        np.array([1.0, np.nan, 2.0]),
        np.array([True, True, False]),
        np.array(["a", None, "b"], object),
        pd.array(["a", None, "b"], "string[python]"),
        pd.array(["a", None, "b"], "string[pyarrow]"),
        pd.array([2**60, None, 2**60 + 1], "Int64"),
        pd.array([True, None, False], "boolean"),
        pd.Categorical(["a", None, "b"]),
        pd.date_range("2020", periods=3, tz="UTC").array.copy(),
        pd.period_range("2020", periods=3).array.copy(),
        pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3]),
    ],
)
def test_a_fingerprint_changes_with_one_value_of_any_type(values):
    before = fingerprint(values)
    assert fingerprint(values) == before
    values[0] = values[2]
    assert fingerprint(values) != before


@pytest.mark.parametrize("wrap", [pl.Series, lambda v: pd.Series(arrow(v), copy=False), arrow])
def test_arguments_and_env_are_copied(wrap):
    d = visits()
    w, o, v = (d[name].to_numpy(copy=True) for name in "tzg")
    fit = glm("y ~ x + v", d, poisson, weights=wrap(w), offset=wrap(o), env={"v": wrap(v)})
    w[:] = o[:] = v[:] = 1
    assert_allclose(fit.update().coefficients, fit.coefficients)


def test_discarded_models_do_not_grow_the_fit():
    fit = glm("y ~ x", visits(5000), poisson)

    def use(k):
        fit.update(f". ~ . + log(t + {k})")
        fit.add1(f"~ . + I(z * {k})")
        fit.vcov(cluster=f"I(g + {k})")

    use(1)
    tracemalloc.start()
    for k in range(2, 12):
        use(k)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 5 * 5000 * 8


@pytest.mark.parametrize("given", ["weights", "offset", "subset", "env"])
@pytest.mark.parametrize("wrap", [np.asarray, pd.Series])
def test_values_by_row_carry_over_only_to_the_same_rows(given, wrap):
    d = visits()
    values = wrap(d.t > 2 if given == "subset" else d.t)
    arguments = {given: {"v": values} if given == "env" else values}
    fit = glm("y ~ x + v" if given == "env" else "y ~ x", d, poisson, **arguments)
    assert_allclose(fit.update(data=d.assign(new=1)).coefficients, fit.coefficients)
    other = d.sample(frac=1, replace=True, random_state=1).reset_index(drop=True)
    with pytest.raises(DataError, match="Give update\\(\\) new ones"):
        fit.update(data=other)
    expected = glm(fit.formula, other, poisson, **arguments)
    assert_allclose(fit.update(data=other, **arguments).coefficients, expected.coefficients)


def test_a_series_follows_its_labels_to_some_of_the_rows():
    d = visits()
    some = glm("y ~ x", d, poisson, weights=d.t).update(data=d[::-2])
    assert_allclose(some.coefficients, glm("y ~ x", d[::-2], poisson, weights="t").coefficients)


def test_a_dask_series_carries_over_only_to_its_own_frame():
    frame = dd.from_pandas(visits(), 2)
    fit = glm("y ~ x", frame, poisson, weights=frame.t)
    assert_allclose(fit.update(data=frame.assign(new=1)).coefficients, fit.coefficients)
    with pytest.raises(DataError, match="new ones"):
        fit.update(data=dd.from_pandas(visits(seed=1), 2))


@pytest.mark.parametrize("other", [visits(seed=1), visits().assign(y=visits().y.to_numpy()[::-1])])
def test_rewritten_files_are_refused(tmp_path, other):
    visits().to_parquet(path := tmp_path / "rows.parquet")
    fit = glm("y ~ x", dd.read_parquet(path), quasipoisson)
    lazy = fit.residuals()
    visits()[::-1].to_parquet(path)
    assert len(lazy.compute()) == 400
    other.to_parquet(path)
    for use in fit.summary, fit.update, lazy.compute, lambda: fit.vcov(cluster="g"):
        with pytest.raises(DataError, match="than on an earlier pass"):
            str(use())


def test_a_frame_that_differs_on_each_pass_is_refused():
    rng, frame = np.random.default_rng(0), dd.from_pandas(visits(), 2)
    noisy = frame.map_partitions(lambda part: part.assign(x=rng.permutation(part.x)))
    with pytest.raises(DataError, match="persist"):
        glm("y ~ x", noisy, poisson)


def test_models_on_a_shuffled_frame_are_compared_row_by_row():
    d, rng = visits(), np.random.default_rng(0)
    frame = dd.from_pandas(d, 4)
    expected = anova(glm("y ~ x", d, poisson), glm("y ~ x + z", d, poisson), test="Rao").table
    for data in (
        frame.set_index("g"),
        frame.map_partitions(lambda p: p.sample(frac=1, random_state=rng)),
    ):
        small, large = glm("y ~ x", data, poisson), glm("y ~ x + z", data.assign(k=1), poisson)
        assert_allclose(anova(small, large, test="Rao").table, expected, rtol=1e-6)
        assert small.fitted_values.sum().compute() == pytest.approx(d.y.sum())


def blas_threads():
    return {p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"}


def test_overlapping_fits_leave_blas_and_the_callers_limits_alone():
    before, entered, left = blas_threads(), threading.Event(), threading.Event()

    def second():
        with one_blas_thread():
            entered.set()
            left.wait()

    with ThreadPoolExecutor(1) as pool:
        for first in one_blas_thread, lambda: threadpoolctl.threadpool_limits(1):
            entered.clear(), left.clear()
            with first():
                job = pool.submit(second)
                entered.wait()
            left.set()
            job.result()
            assert blas_threads() == before
        pool.submit(second).result()
        with threadpoolctl.threadpool_limits(1):
            assert blas_threads() == {1}
