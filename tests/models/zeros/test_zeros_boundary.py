"""A count model without inflation lies on the boundary of the one with it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pyglm import PyglmError, glm, glm_nb, lrtest, zeroinfl

_RNG = np.random.default_rng(1)
DATA = pd.DataFrame({"x": _RNG.normal(size=300)})
DATA["y"] = _RNG.negative_binomial(4, 0.5, 300) * (_RNG.random(300) > 0.2)
POISSON, NEGBIN = glm("y ~ x", DATA, family="poisson"), glm_nb("y ~ x", DATA)
ZIP, ZINB = (zeroinfl("y ~ x | 1", DATA, dist) for dist in ("poisson", "negbin"))


@pytest.mark.parametrize(("smaller", "larger"), [(POISSON, ZIP), (NEGBIN, ZINB), (ZIP, ZINB)])
def test_one_parameter_on_its_boundary_halves_the_p_value(smaller, larger):
    plain = stats.chi2.sf(2 * (larger.log_lik - smaller.log_lik), 1)
    table = lrtest(smaller, larger)
    assert "p-value is too large" in str(table)
    assert table.table["Pr(>Chisq)"].iloc[1] == pytest.approx(plain, abs=0, rel=1e-6)
    halved = smaller.anova(larger).table["Pr(Chi)"].iloc[1]
    assert halved == pytest.approx(plain / 2, abs=0, rel=1e-6)


@pytest.mark.parametrize("larger", [ZIP.update(". ~ x | x"), ZINB])
def test_several_parameters_at_the_boundary_leave_a_rough_guide(larger):
    for table in (lrtest(POISSON, larger), POISSON.anova(larger)):
        assert "boundary" in str(table)
        assert "rough guide" in str(table)


def test_other_counts_are_not_nested():
    with pytest.warns(UserWarning, match="not nested"):
        lrtest(POISSON, ZIP.update(". ~ I(x^2) | 1"))


def test_none_is_no_distribution():
    with pytest.raises(PyglmError, match="dist"):
        zeroinfl("y ~ x", DATA, dist=None)
