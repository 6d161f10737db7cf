"""Fits on a real cluster of two worker processes, on the loopback address."""

import os
import sys
import threading

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from test_dask import ANSWERS, ROWS, UNEVEN, assert_same, assert_same_fit, cut
from test_dask_passes import Terminal, fit_uneven, progress_of

from pyglm import (
    DataError,
    PyglmWarning,
    SeparationWarning,
    binomial,
    glm,
    glm_nb,
    multinom,
    poisson,
)

FORMULA = "y ~ ns(x, knots = 0) + z + f"


@pytest.fixture(scope="module", autouse=True)
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": None}
    quiet = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses, **quiet) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def expected():
    return glm(FORMULA, ROWS, poisson)


@pytest.fixture(scope="module")
def fit(client):
    return glm(FORMULA, cut(ROWS, [20, 300]).persist(), poisson)


@pytest.mark.parametrize("places", [[], [300], UNEVEN, list(range(60, 600, 60))], ids=len)
def test_the_partitioning_does_not_matter(places, expected):
    assert_same_fit(glm(FORMULA, cut(ROWS, places), poisson), expected)


def test_parquet_files_give_the_same_bits_as_on_threads(tmp_path, client, expected):
    dd.from_pandas(ROWS, npartitions=10).to_parquet(tmp_path)
    on_cluster = glm(FORMULA, dd.read_parquet(tmp_path), poisson)
    assert_same_fit(on_cluster, expected)
    with dask.config.set(scheduler="threads"):
        on_threads = glm(FORMULA, dd.read_parquet(tmp_path), poisson)
    assert on_cluster.coefficients.equals(on_threads.coefficients)


@pytest.mark.parametrize("name", ["between", "HC3", "cluster", "effect", "band", "dfbetas"])
def test_answers(fit, expected, name):
    assert_same(ANSWERS[name](fit), ANSWERS[name](expected))


def test_other_models():
    frame = cut(ROWS, [300])
    assert_same_fit(glm_nb("y ~ x", frame), glm_nb("y ~ x", ROWS))
    assert_same(multinom("f ~ x", frame).coefficients, multinom("f ~ x", ROWS).coefficients)


def test_separation():
    rows = ROWS.assign(hit=ROWS["hit"] | (ROWS["k"] == 2))
    frame, formula = cut(rows, [300]), "hit ~ I(k == 2)"
    with pytest.warns(SeparationWarning):
        assert len(glm(formula, frame, binomial).separation.coefficients) == 1


def test_no_frame_or_model_is_sent_to_the_workers():
    frame = cut(ROWS, [300])
    env = {"double": lambda z: 2 * z, "frame": frame}
    fit = glm("y ~ double(z) + f", frame, poisson, env=env)
    # A lock cannot be pickled, so any task that captured its holder would fail.
    vars(fit._model)["lock"] = vars(fit._model.source)["lock"] = threading.Lock()
    vars(fit._model.sample.scope)["lock"] = threading.Lock()
    expected = glm("y ~ double(z) + f", ROWS, poisson, env=env)
    assert str(fit.summary()).split("\n")[3:] == str(expected.summary()).split("\n")[3:]
    for name in ("drop1", "cluster", "effect", "terms", "hatvalues"):
        assert_same(ANSWERS[name](fit), ANSWERS[name](expected))


def test_a_warning_on_the_workers_is_given_once_at_the_callers_line():
    with pytest.warns(PyglmWarning, match="lie outside 2 to 8") as caught:
        glm("y ~ bs(z, Boundary.knots = c(2, 8))", cut(ROWS, [300]), poisson)
    assert [w.filename for w in caught if w.category is PyglmWarning] == [__file__]


@pytest.mark.parametrize("screen", [Terminal(), None])
def test_an_error_on_a_worker_names_the_row(monkeypatch, screen):
    monkeypatch.setattr("sys.stderr", screen or sys.stderr)
    rows = ROWS.assign(y=np.where(ROWS.index == 805, -1, ROWS["y"]))
    with pytest.raises(DataError, match="y is -1 in the row with index 805 of partition 1"):
        glm("y ~ x", cut(rows, [300]), poisson)


def test_progress(monkeypatch):
    counts, shown = progress_of(fit_uneven, monkeypatch, 0.0, Terminal())
    assert "pyglm pass" in shown
    assert counts[0] == counts[-1] == 7


@pytest.mark.parametrize("screen", [Terminal(), None])
def test_the_fit_survives_the_loss_of_a_worker(client, tmp_path, monkeypatch, screen):
    monkeypatch.setattr("sys.stderr", screen or sys.stderr)
    log, rows = tmp_path / "readers", ROWS

    def read(number):
        """The worker that reads partition 5 for the second iteration dies, with its sums."""
        if number == 5:
            with log.open("a") as file:
                print(os.getpid(), file=file)
            if len(log.read_text().split()) == 5:
                os._exit(1)
        return rows.iloc[number::10]

    client.wait_for_workers(2)
    fit = glm("y ~ x + z", dd.from_map(read, range(10), meta=ROWS.iloc[:0]), poisson)
    readers = log.read_text().split()
    assert len(readers) == 3 + fit.iter + 1
    assert int(readers[4]) not in client.run(os.getpid).values()
    assert_same_fit(fit, glm("y ~ x + z", ROWS, poisson))
