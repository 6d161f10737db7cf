"""Files of format version 1, as first written, open for ever. The manual names all their fields."""

import json
import re

import pytest
from contract_cases import BETAREG, REGISTERED
from numpy.testing import assert_allclose
from stored_models import ENV, FOLDER, answers, new_rows

import pyglm
from pyglm.extend import MODELS

FILES = sorted(FOLDER.glob("*.pyglm"))


def description(path):
    return json.loads(path.read_bytes().split(b"\n")[1])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_file_gives_what_its_fit_gave(path, monkeypatch):
    monkeypatch.setitem(MODELS, "betareg", BETAREG)
    found = answers(pyglm.load(path, ENV), new_rows())
    expected = json.loads(path.with_suffix(".json").read_text())
    assert found.pop("summary") == expected.pop("summary")
    for name, numbers in expected.items():
        assert_allclose(found[name], numbers, rtol=1e-11)  # Other machines round otherwise.


def test_every_model_has_a_file():
    assert {description(path)["model"] for path in FILES} == set(REGISTERED)


def test_the_manual_has_every_field():
    names = set()
    for path in FILES:
        json.loads(json.dumps(description(path)), object_hook=names.update)
    page = (FOLDER.parents[2] / "docs/stored-format.md").read_text("utf-8")
    assert names - set(re.findall(r"`(\w+)`", page)) == set()
