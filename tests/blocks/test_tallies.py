"""Sums by cell, with SciPy's private routine and without it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyglm.blocks import tallies

CODES = np.random.default_rng(1).integers(7, size=3_000).astype(np.int8)


@pytest.mark.parametrize("has_routine", [True, False])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32, bool])
def test_sums_are_those_of_the_indicators(monkeypatch, has_routine, order, dtype):
    if not has_routine:
        monkeypatch.setattr(tallies, "_sparse_product", lambda: None)
    rows = np.random.default_rng(2).poisson(1, (3, len(CODES))).astype(dtype, order)
    assert_allclose(tallies.tally(CODES, rows, 8), rows @ np.eye(8)[CODES])
    assert_allclose(
        tallies.tally(CODES, np.broadcast_to(2.0, len(CODES)), 7), 2 * np.bincount(CODES)
    )


def test_nothing_is_written_or_read_out_of_bounds():
    with pytest.raises(IndexError):
        tallies.tally(CODES, np.ones(len(CODES)), 6)
    with pytest.raises(IndexError):
        tallies.tally(CODES - 10, np.ones(len(CODES)), 7)
    with pytest.raises(ValueError, match="broadcast"):
        tallies.tally(CODES, np.ones(len(CODES) - 1), 7)
