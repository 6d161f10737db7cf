"""R code names no level that only the rows left out have, unless its position matters."""

import pickle

import pandas as pd
import pytest

from pyglm import lm

DATA = pd.DataFrame({"y": [1.0, 3, 2, 5, 4, 7, 9], "f": [*"acacac", "b hidden"], "z": range(7)})


@pytest.mark.parametrize("kind", ["str", "category"])
@pytest.mark.parametrize("term", ["f", "factor(f)", "relevel(factor(f), 'c')", "f:z"])
@pytest.mark.parametrize("subset", ["z < 6", "z >= 0 & f %in% c('a', 'c')"])
def test_a_level_of_excluded_rows_is_not_shown(kind, term, subset):
    fit = lm(f"y ~ {term}", DATA.astype({"f": kind}), subset=subset)
    assert 'levels = c("a", "c")' in fit.to_r("d")
    assert pickle.loads(pickle.dumps(fit)).to_r("d") == fit.to_r("d")


def test_a_level_stays_where_the_codes_count_it():
    fit = lm("y ~ as.numeric(f)", DATA.astype({"f": "category"}), subset="z < 6")
    assert 'levels = c("a", "b hidden", "c")' in fit.to_r("d")
