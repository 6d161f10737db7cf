"""A block's products, taken from factor codes, equal those of the design written out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyglm import glm

ROWS = 3000
FORMULAS = [
    "y ~ x + z",
    "y ~ x + small + big",
    "y ~ 0 + big + z:small",
    "y ~ z * big + ordered(small)",
    "y ~ x + wide + small",
    "y ~ x + several",
]


@pytest.fixture(scope="module")
def designs():
    rng = np.random.default_rng(1)
    data = {name: rng.normal(5, 1, ROWS) for name in "xyz"}
    data |= {"small": rng.choice(list("abcdef"), ROWS), "big": rng.integers(0, 600, ROWS) % 120}
    frame = pd.DataFrame(data).astype({"big": "category"})
    env = {"wide": rng.normal(size=(ROWS, 40)), "several": rng.normal(size=(ROWS, 24))}
    blocks = [glm(formula, frame, env=env)._model.source.blocks[0] for formula in FORMULAS]
    return [(block, block.columns(np.arange(block.layout.width))) for block in blocks]


def written_out(block, matrix, centred):
    return matrix - block.layout.centres if centred and block.layout.has_intercept else matrix


@pytest.mark.parametrize("centred", [False, True])
def test_signed_products(designs, centred):
    rng = np.random.default_rng(2)
    weights, by_row = rng.normal(size=ROWS), rng.normal(size=(ROWS, 3))
    for block, matrix in designs:
        x = written_out(block, matrix, centred)
        assert_allclose(block.signed_gram(weights, centred), x.T * weights @ x, atol=1e-9)
        assert_allclose(block.sums(by_row, centred), x.T @ by_row, atol=1e-9)
        for other, other_matrix in designs:
            z = written_out(other, other_matrix, centred)
            assert_allclose(block.cross(other, weights, centred), x.T * weights @ z, atol=1e-9)


def test_parts_follow_the_rows(designs):
    (first, _), (second, matrix) = designs[:2]
    weights = np.arange(ROWS) % 3.0
    block = first._replace(weights=weights, parts=(second,)).weighted()
    totals = sum(piece.parts[0].sums(piece.weights) for piece in block.split(100))
    assert_allclose(totals, weights @ matrix)
