"""What a Dask fit reads, how often, and what it shows meanwhile."""

import io
import pickle
import re
import shutil
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from test_dask import ROWS, assert_same_fit, cut, make_rows

from pyglm import anova, glm, poisson
from pyglm.blocks.dask import progress as dask_progress

FILES = 6


@pytest.fixture
def folder(tmp_path):
    rows = ROWS.assign(g=ROWS["k"].astype(str).astype("category"))
    rows["h"] = pd.Categorical(np.where(rows["hit"], "yes", "no"), ["yes", "no"])
    for number in range(FILES):
        rows.iloc[number::FILES].to_parquet(tmp_path / f"{number}.parquet", index=False)
    return tmp_path


@pytest.fixture
def reads(monkeypatch):
    """The columns that each call asks of the Parquet reader."""
    asked, read = [], pq.ParquetFile.read

    def recording(self, columns=None, **options):
        asked.append(set(columns))
        return read(self, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "read", recording)
    return asked


def test_one_pass_an_iteration_over_only_the_columns_used(folder, reads):
    fit = glm("y ~ x + f + g + h", dd.read_parquet(folder), poisson, weights="w")
    # Types; then rows and levels, the centres, the response, the start, and each iteration.
    used = {"y", "x", "f", "g", "h", "w"}
    assert reads == [{"g", "h"}] * FILES + [used] * (FILES + 1 + FILES * (2 + fit.iter))
    reads.clear()
    smaller = fit.update("y ~ x")
    assert reads == [{"y", "x", "w"}] * (1 + FILES * (3 + smaller.iter))


def test_a_summary_of_a_column_reads_that_column_alone(folder, reads):
    glm("y ~ x + I(z - mean(z))", dd.read_parquet(folder), poisson)
    assert reads[0] == {"z"}
    assert set(map(frozenset, reads)) == {frozenset("z"), frozenset("xyz")}


def test_results_by_row_read_nothing_until_they_are_computed(folder, reads):
    frame = dd.read_parquet(folder)
    fit = glm("y ~ x + f", frame, poisson)
    reads.clear()
    predicted, _ = fit.predict(frame, type="response"), fit.residuals()
    assert reads == []
    assert predicted.sum().compute() == pytest.approx(ROWS.dropna()["y"].sum())
    assert reads == [{"x", "f"}] * FILES


@pytest.mark.parametrize("filesystem", ["fsspec", "arrow"])
def test_files_pair_up_whichever_columns_are_read(folder, filesystem):
    def answers(data):
        data = data.astype({"y": float, "z": float})  # Below a step, Dask may merge the files.
        small, large = glm("y ~ 1", data, poisson), glm("y ~ z + f + g + w + id", data, poisson)
        scored = data.assign(small=small.predict(data), large=large.predict(data))
        return anova(small, large).table, scored

    table, scored = answers(dd.read_parquet(folder, filesystem=filesystem))
    expected_table, expected = answers(pd.read_parquet(folder))
    np.testing.assert_allclose(table, expected_table, rtol=1e-8)
    # The Arrow reader may list the files in any order.
    ours, theirs = (
        rows.sort_values("z")[["small", "large"]] for rows in (scored.compute(), expected)
    )
    np.testing.assert_allclose(ours, theirs)


def test_a_pickled_fit_works_and_holds_no_rows(tmp_path):
    rows = make_rows(20_000)
    dd.from_pandas(rows, npartitions=2).to_parquet(tmp_path / "rows")
    fit = glm("y ~ x + f", dd.read_parquet(tmp_path / "rows"), poisson)
    pickled = pickle.dumps(fit)
    assert len(pickled) < 8 * len(rows) / 2
    assert_same_fit(pickle.loads(pickled).update(". ~ . + z"), glm("y ~ x + f + z", rows, poisson))
    shutil.rmtree(tmp_path / "rows")
    pd.testing.assert_series_equal(pickle.loads(pickled).predict(ROWS), fit.predict(ROWS))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def progress_of(action, monkeypatch, patience, screen):
    """The state of each bar when it closes, and all that was written."""
    from tqdm import tqdm

    counts, leave = [], tqdm.__exit__
    monkeypatch.setattr(tqdm, "__exit__", lambda bar, *e: counts.append(bar.n) or leave(bar, *e))
    monkeypatch.setattr(dask_progress, "PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", screen)
    action()
    return counts, screen.getvalue()


def fit_uneven():
    return glm("y ~ x", cut(ROWS), poisson)


def test_progress_shows_in_a_terminal(monkeypatch):
    counts, shown = progress_of(fit_uneven, monkeypatch, 0.0, Terminal())
    assert re.search(r"pyglm pass 1: .* 0/7", shown)
    assert counts[0] == counts[-1] == 7


def test_progress_shows_in_a_notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    assert "pyglm pass" in progress_of(fit_uneven, monkeypatch, 0.0, io.StringIO())[1]


@pytest.mark.parametrize(("patience", "screen"), [(1e6, Terminal), (0.0, io.StringIO)])
def test_short_fits_and_pipes_get_no_progress(monkeypatch, patience, screen):
    assert progress_of(fit_uneven, monkeypatch, patience, screen())[1] == ""
