"""What the command above an output asks for. It is read with pyglm's own reader, and never run."""

import re
from typing import Any

import numpy as np

from pyglm.blocks.scopes import scope_of
from pyglm.errors import FormulaError, PyglmError
from pyglm.frames.vectors import to_python
from pyglm.rlang.evaluator import evaluate
from pyglm.rlang.reader import read
from pyglm.rlang.syntax import Call, Literal, Node, Prefix

_ROBUST = re.compile(
    r"\b(?:vcov[A-Z]\w*|sandwich\b(?!::)|NeweyWest|hccm|white\.adjust *= *T|(?:cluster|vcov\.?) *=)"
)


class Unchecked(PyglmError):
    """The text does not say enough about an output to check it. The message says what to add."""


def calls_in(command: str) -> list[Call]:
    """The outermost first. `d$x` is read as `x`. A command that cannot be read has none."""
    try:
        root = read(re.sub(r"[\w.]+(?:\$|::)", "", command))
    except FormulaError:
        return []
    return [node for node in root.walk() if isinstance(node, Call)]


def argument(call: Call, name: str, position: int | None = None) -> Node | None:
    """By its name, which R lets one shorten, or else by its place among those with no name."""
    pairs = list(zip(call.keywords, call.arguments, strict=True))
    named = [node for key, node in pairs if key and name.startswith(key)]
    unnamed = [] if position is None else [node for key, node in pairs if not key][position:]
    return next(iter(named + unnamed), None)


def value_of(node: Node) -> Any:
    """Of an expression that names no data, such as `c(20, 30)`."""
    return np.atleast_1d(to_python(evaluate(node, scope_of({"": [0]}))))


def setting(call: Call, name: str, default: Any, position: int | None = None) -> Any:
    node = argument(call, name, position)
    return default if node is None else value_of(node).tolist()[0]


def is_robust(command: str) -> bool:
    return bool(_ROBUST.search(command))


def errors_in(command: str) -> dict[str, Any]:
    """`vcov=` and `cluster=` for the covariance that sandwich's or fixest's arguments ask for."""
    if not is_robust(command):
        return {}
    kind = cluster = None
    for call in calls_in(command):
        cluster = argument(call, "cluster", 1 if call.function == "vcovCL" else None) or cluster
        for node in filter(None, (argument(call, "type"), argument(call, "vcov."))):
            if isinstance(node, Literal) and re.match("HC|hetero", str(node.value)):
                kind = "HC0" if node.value == "HC" else node.value
            cluster = node if isinstance(node, Prefix) else cluster
    if cluster:
        return {"vcov": kind, "cluster": cluster.label}
    if re.search(r"\b(?:vcovHC|hccm|white)\b", command):
        return {"vcov": kind or "HC3"}
    if re.search(r"\bsandwich\b(?!::)", command) or (kind and "vcovCL" not in command):
        return {"vcov": kind or "HC0"}
    raise Unchecked(f"pass vcov= or cluster= to say which covariance {command} has")
