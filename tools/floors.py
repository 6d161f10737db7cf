"""Prints pip constraints that hold each library at its floor in pyproject.toml."""

import re
import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
TOOLS = ("pytest", "pytest-xdist", "hypothesis", "nbclient", "ipykernel")

extras = {name: own for name, own in PROJECT["optional-dependencies"].items() if name != "lint"}
for requirements in [PROJECT["dependencies"], *extras.values()]:
    for name, floor in re.findall(r"([\w-]+)(?:\[\S+\])?>=([\d.]+)", " ".join(requirements)):
        if name not in TOOLS:
            print(f"{name}=={floor}")
