"""The quick way to a Series gives what pandas' own does."""

import pickle
from importlib import import_module

import numpy as np
import pytest
from pandas.testing import assert_series_equal

from pyglm.rformat import Series

labels = import_module("pyglm.rformat.labels")


@pytest.mark.parametrize("names", [[], ["a"], ["a", "b", "a"]])
@pytest.mark.parametrize("is_quick", [True, False])
def test_a_labelled_series_is_an_ordinary_one(monkeypatch, names, is_quick):
    if not is_quick:
        monkeypatch.setattr(labels, "_MANAGER", None)
    values = np.arange(len(names), dtype=float)
    found, expected = (
        labels.labelled(Series, values.copy(), names),
        Series(values, labels.labels(names)),
    )
    for series in (found, expected):
        series.iloc[:1] = 7.0
    for change in (
        lambda s: s,
        lambda s: (2 * s).rename("x"),
        lambda s: pickle.loads(pickle.dumps(s)),
    ):
        assert_series_equal(change(found), change(expected))
        assert repr(change(found)) == repr(change(expected))
