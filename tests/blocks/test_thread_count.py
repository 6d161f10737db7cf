"""The number of threads follows the cores, a container's CPU quota and OMP_NUM_THREADS."""

import os
import threading

import pytest

from pyglm.blocks.source import Tuning
from pyglm.linalg import default_threads, helpers, threads


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "20000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "50000"}, 2),
    ],
)
def test_a_containers_quota_limits_the_threads(tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert default_threads() == expected


@pytest.mark.parametrize(
    ("value", "expected"), [("3", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("many", 8)]
)
def test_omp_num_threads_limits_the_threads(monkeypatch, value, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert default_threads() == expected


def test_a_fits_own_setting_overrides_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    assert set(Tuning().map(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}
    all_three = threading.Barrier(3, timeout=60)
    assert sorted(Tuning(threads=3).map(lambda _: all_three.wait(), range(3))) == [0, 1, 2]


def test_the_first_error_is_that_of_the_first_item_whichever_fails_sooner():
    second_has_failed = threading.Event()

    def fail(item):
        if item == 0:
            second_has_failed.wait(60)
        second_has_failed.set()
        raise KeyError(item)

    with pytest.raises(KeyError, match="0"):
        list(Tuning(threads=2).map(fail, range(2)))


def test_work_may_share_out_further_work_and_leaves_no_thread_behind():
    tuning, before = Tuning(threads=2), threading.active_count()
    with tuning.exclusive():
        sums = list(tuning.map(lambda n: sum(tuning.map(abs, range(n))), range(20)))
    assert sums == [n * (n - 1) // 2 for n in range(20)]
    assert threading.active_count() == before


def test_the_caller_does_the_work_that_a_closed_pool_refuses():
    tuning = Tuning(threads=2)
    with tuning.exclusive():
        helpers._helpers.get().shutdown()
        assert list(tuning.map(abs, [-1, -2, -3])) == [1, 2, 3]
