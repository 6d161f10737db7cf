"""Plots of many rows, and of rare outcomes."""

import numpy as np
import pytest
from matplotlib import pyplot

from pyglm import binomial, glm, lm, poisson


@pytest.fixture(autouse=True)
def closed_afterwards():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("rows", [2_000, 20_000])
def test_an_outlier_is_the_boldest_mark(rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    y[0] = 12
    ax = lm("y ~ x", {"x": x, "y": y}).plot(1)
    marks = [line for line in ax.lines if line.get_marker() == "o"]
    *crowd, apart = sorted(marks, key=lambda line: line.get_ydata().max())
    assert len(apart.get_ydata()) < 100
    assert all(apart.get_alpha() > 1.5 * line.get_alpha() for line in crowd)
    assert all(apart.get_markersize() > line.get_markersize() for line in crowd)


@pytest.mark.parametrize(("family", "response"), [(binomial, "y"), (poisson, "y"), (binomial, "z")])
def test_the_axis_fits_a_rare_outcome_and_every_row_is_drawn(family, response):
    y = np.arange(2_000) % 101 == 0
    data = {"g": ["a", "b"] * 1_000, "y": 1 * y, "z": 1 - y}
    fit = glm(f"{response} ~ g", data, family)
    ax = fit.plot_curve()
    low, high = ax.get_ylim()
    ends = fit.predict(type="response", interval="confidence").to_numpy()[:, -2:]
    assert low < ends.min() < ends.max() < high < low + 0.05
    assert sum(len(line.get_xdata()) for line in ax.lines if line.get_marker() == "|") == 2_000
    assert "Ticks" in ax.get_title()
