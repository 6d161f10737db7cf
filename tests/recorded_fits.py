"""The models that tests/recorded/fits.R recorded, and how to compare with what it wrote."""

import json
from functools import cache
from pathlib import Path

import numpy as np

import pyglm

RECORDED = json.loads((Path(__file__).parent / "recorded/fits.json").read_text("utf-8"))
MODELS = RECORDED["models"]


def models_with(answer):
    return [name for name, model in MODELS.items() if answer in model]


@cache
def fitted(name):
    model = MODELS[name]
    d = pyglm.datasets.load(model["data"])
    family = getattr(pyglm, model["family"].replace(".", "_"))
    if model["link"] != family().link.name:
        family = family(model["link"])
    return pyglm.glm(model["formula"], d, family, **dict(model["arguments"]))


def assert_close(got, recorded, rtol=1e-7):
    expected = np.array(recorded, dtype=float)
    np.testing.assert_allclose(np.asarray(got, dtype=float), expected, rtol=rtol, atol=1e-11)


def lines(printable):
    return [line.rstrip() for line in str(printable).strip("\n").splitlines()]
