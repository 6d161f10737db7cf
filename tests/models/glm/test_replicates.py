"""Many fits at once give what one `glm` after another gives."""

import numpy as np
import pandas as pd
import pytest

from pyglm import Gamma, binomial, gaussian, glm, negative_binomial, poisson, tweedie
from pyglm.models.glm.irls.replicates import Replicates

RNG = np.random.default_rng(1)
X, OFFSET = RNG.uniform(0, 1, (2, 60))
DESIGN = np.column_stack([np.ones(60), X])
COUNTS = RNG.poisson(2 + 3 * X, (5, 60)).astype(float)
RESAMPLES = RNG.multinomial(60, np.full(60, 1 / 60), 5).astype(float)


@pytest.mark.parametrize("has_start", [False, True])
@pytest.mark.parametrize("varied", ["responses", "weights", "both"])
@pytest.mark.parametrize(
    ("family", "responses"),
    [
        (gaussian(), COUNTS),
        (binomial("probit"), 1.0 * (COUNTS > 3)),
        (poisson("sqrt"), COUNTS),
        (Gamma("log"), COUNTS + 1),
        (negative_binomial(2), COUNTS),
        (tweedie(1.5, 0), COUNTS),
    ],
)
def test_each_replicate_is_the_ordinary_fit(family, responses, varied, has_start):
    y = responses[0] if varied == "weights" else responses
    weights = RESAMPLES[0] if varied == "responses" else RESAMPLES
    first = glm("y ~ x", {"y": responses[0], "x": X}, family, offset=OFFSET)
    start = first.coefficients.to_numpy() if has_start else None
    fits = Replicates(family, DESIGN, OFFSET).fit(y, weights, start)
    assert fits.converged.all()
    for found, *columns in zip(fits.coefficients, *np.broadcast_arrays(y, weights), strict=True):
        data = pd.DataFrame({"y": columns[0], "w": columns[1], "x": X, "o": OFFSET})
        fit = glm("y ~ x", data, family, weights="w", offset="o", start=start)
        np.testing.assert_allclose(found, fit.coefficients, rtol=1e-8)


def test_troubled_replicates_are_left_to_the_ordinary_fitter():
    group = np.repeat([0.0, 1.0], 3)
    mixed, separated = [0, 1, 1, 0, 0, 1], [0, 1, 1, 1, 1, 1]
    weights = np.array([np.ones(6), np.ones(6), 1 - group, np.zeros(6)])
    batch = Replicates(binomial(), np.column_stack([np.ones(6), group]))
    fits = batch.fit(np.array([mixed, separated, mixed, mixed], float), weights)
    assert fits.converged.tolist() == [True, False, False, False]
    np.testing.assert_allclose(fits.coefficients[0], np.log([2, 1 / 4]))
    assert np.isnan(fits.coefficients[1:]).all()


def test_a_replicate_is_marked_separated_only_if_its_classes_do_not_overlap():
    x = np.array([0.0, 1, 1, 2, 3, 3, 4, 5])
    y = (np.arange(1, 255)[:, None] >> np.arange(8) & 1).astype(float)
    fits = Replicates(binomial(), np.column_stack([np.ones(8), x])).fit(y, np.ones(8))
    gaps = np.array(
        [max(x[r == 1].min() - x[r == 0].max(), x[r == 0].min() - x[r == 1].max()) for r in y]
    )
    assert fits.separated[gaps > 0].all()
    assert not fits.separated[gaps < 0].any()
