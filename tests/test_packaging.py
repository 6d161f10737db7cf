"""What a wheel would hold."""

import tomllib
from pathlib import Path

import pyglm

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


def test_every_package_is_listed():
    found = {".".join(p.parent.relative_to(ROOT).parts) for p in ROOT.glob("pyglm/**/__init__.py")}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == found | {"pyglm._datasets"}


def test_the_version_that_pickles_check_is_the_distributions():
    assert pyglm.__version__ == PROJECT["project"]["version"]
