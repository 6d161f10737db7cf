"""Gives the examples in docstrings the lecture's fit, and keeps plots off the screen."""

import os
import sys

import pytest

from pyglm import binomial, datasets, glm, multinom

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session", autouse=True)
def _lecture_fit(doctest_namespace):
    birthwt = datasets.load("birthwt")
    doctest_namespace.update(birthwt=birthwt, fit=glm("low ~ age", birthwt, family=binomial))
    doctest_namespace["multinom_fit"] = multinom("Species ~ Sepal.Width", datasets.load("iris"))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
