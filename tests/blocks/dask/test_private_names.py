"""A private name of pandas or Dask may be renamed in any release. Fits must go on working."""

import builtins
import importlib.util
import pickle

import dask.dataframe as dd
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import DataError, datasets, glm
from pyglm.frames import tables

DATA, FORMULA = datasets.load("birthwt"), "bwt ~ age + factor(race)"


@pytest.mark.parametrize("name", ["are_co_aligned", "Blockwise", "IO", "FromMap", "new_collection"])
def test_without_a_name_of_dask(name, monkeypatch):
    """The name is hidden from pyglm alone, since Dask would use its new one."""
    real = builtins.__import__

    def importing(module, globals=None, locals=None, fromlist=(), level=0):
        if name in (fromlist or ()) and globals["__name__"].startswith("pyglm"):
            raise ImportError(name)
        return real(module, globals, locals, fromlist, level)

    monkeypatch.setattr(builtins, "__import__", importing)
    for module in ("plans", "rows", "passes"):
        fresh(f"pyglm.blocks.dask.{module}")
    frame = dd.from_pandas(DATA, 2).clear_divisions()
    fit = glm(FORMULA, frame, weights="lwt")
    assert_allclose(fit.fitted_values.compute(), glm(FORMULA, DATA, weights="lwt").fitted_values)
    if name == "are_co_aligned":
        with pytest.raises(DataError, match="give its name"):
            fit.update(weights=frame.lwt)
    if name in ("FromMap", "new_collection"):
        with pytest.raises(DataError, match=r"save\(\)"):
            pickle.dumps(fit)


def fresh(name):
    """A module imported again, beside the one in use."""
    spec = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_without_the_name_of_pandas(monkeypatch):
    with monkeypatch.context() as hidden:
        hidden.delattr(pd.DataFrame, "_get_column_array")
        public = fresh("pyglm.frames.tables")._array_of
    frame = pd.concat([DATA] * 40, ignore_index=True).astype(
        {"race": "category", "age": "Int64", "smoke": str, "lwt": "M8[s]", "ht": object}
    )
    formula = "bwt ~ age + race + smoke + lwt + ht"
    expected = glm(formula, frame).coefficients
    monkeypatch.setattr(tables, "_array_of", public)
    assert_allclose(glm(formula, frame).update().coefficients, expected)
