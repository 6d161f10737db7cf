"""What a wheel would hold."""

import ast
import graphlib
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


def test_no_modules_import_each_other_in_a_circle():
    """`pyglm` itself is left out: it loads its names on first use."""
    root, graph = Path(__file__).parents[1], {}
    modules = {
        ".".join(p.relative_to(root).with_suffix("").parts): p for p in root.glob("pyglm/**/*.py")
    }
    modules = {name.removesuffix(".__init__"): path for name, path in modules.items()}
    for name, path in modules.items():
        graph[name] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                inner = f"{node.module}.{alias.name}"
                graph[name].add(inner if inner in modules else node.module)
    del graph["pyglm"]
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= graph.keys()
