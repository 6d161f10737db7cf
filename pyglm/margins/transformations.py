"""A transformed response, such as log(y + 1) or 2 * sqrt(y), and how to undo it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.rlang.learned import Learned
from pyglm.rlang.syntax import Call, Chain, Literal, Name, Node, Prefix

_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}
_INVERSES: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "identity": (np.positive, np.ones_like),
    "log": (np.exp, np.exp),
    "sqrt": (lambda v: np.maximum(v, 0) ** 2, lambda v: 2 * np.maximum(v, 0)),
    "exp": (lambda v: np.log(np.maximum(v, 0)), np.reciprocal),
    "qlogis": (special.expit, lambda v: special.expit(v) * special.expit(-v)),
    "qnorm": (special.ndtr, lambda v: np.exp(-v * v / 2) / math.sqrt(2 * math.pi)),
    "reciprocal": (np.reciprocal, lambda v: -1 / v**2),
    "asin sqrt": (lambda v: np.sin(np.clip(v, 0, math.pi / 2)) ** 2, lambda v: np.sin(2 * v)),
}
"""For each function, its inverse and the derivative of that."""


class Transformation(NamedTuple):
    """The response is `constant + multiple * function(inner + shift)`."""

    inner: Node
    function: str
    shift: float
    multiple: float
    constant: float
    ratio: tuple[str, float]
    """What a difference becomes if it becomes a ratio, and the base of its logarithm."""

    def _standardized(self, values: Floats) -> Floats:
        return (values - self.constant) / self.multiple

    def inverse(self, values: Floats) -> Floats:
        return _INVERSES[self.function][0](self._standardized(values)) - self.shift

    def derivative(self, values: Floats) -> Floats:
        return _INVERSES[self.function][1](self._standardized(values)) / self.multiple

    def interval(self, estimate: Floats, *ends: Floats) -> tuple[Floats, Floats]:
        """In rising order. An interval of a reciprocal that passes zero has no end on that side."""
        undone = [self.inverse(end) for end in ends]
        if self.function == "reciprocal":
            side, *signs = (np.sign(self._standardized(v)) for v in (estimate, *ends))
            undone = [
                np.where(s == side, v, side * np.inf) for s, v in zip(signs, undone, strict=True)
            ]
        return np.minimum(*undone), np.maximum(*undone)


def _bare(node: Node) -> Node:
    """Without brackets or I() around it."""
    if isinstance(node, Prefix) and node.operator == "(":
        return _bare(node.operand)
    return _bare(node.arguments[0]) if isinstance(node, Call) and node.function == "I" else node


def _number(node: Node) -> float | None:
    node = _bare(node)
    if isinstance(node, Prefix) and node.operator == "-" and (value := _number(node.operand)):
        return -value
    is_number = isinstance(node, Literal) and isinstance(node.value, float | int)
    return float(node.value) if is_number else None  # type: ignore[attr-defined]


def _split(
    node: Node, operators: tuple[str, str]
) -> tuple[Node, bool, list[tuple[float, bool]]] | None:
    """Of a sum or product, its one operand that is no number and then the numbers.

    Each comes with whether it is subtracted or divided by.
    """
    if not isinstance(node, Chain) or node.operators[0] not in operators:
        return None
    marks = [False, *(operator == operators[1] for operator in node.operators)]
    parts = [(o, _number(o), mark) for o, mark in zip(node.operands, marks, strict=True)]
    others = [(operand, mark) for operand, value, mark in parts if value is None]
    numbers = [(value, mark) for _, value, mark in parts if value is not None]
    return (*others[0], numbers) if len(others) == 1 else None


def _unshifted(node: Node) -> tuple[Node, float]:
    found = _split(_bare(node), ("+", "-"))
    if found is None or found[1]:
        return _bare(node), 0.0
    return _bare(found[0]), sum(-value if is_less else value for value, is_less in found[2])


def _call(node: Node) -> tuple[str, Node, float] | None:
    """A function that can be undone, its argument and, for a logarithm, its base."""
    if not isinstance(node, Call) or not node.arguments or node.keywords[0] not in (None, "x"):
        return None
    name, (inner, *more) = node.function.replace("logit", "qlogis"), node.arguments
    if name in _BASES:
        base = _number(more[0]) if more else _BASES[name]
        return ("log", inner, base) if base else None
    if name == "asin" and (root := _call(_bare(inner))) and root[0] == "sqrt":
        return "asin sqrt", root[1], math.e
    return (name, inner, math.e) if name in _INVERSES else None


def transformation_of(response: Node | None, learned: Learned) -> Transformation | None:
    """None for a plain response, a mere change of units, and what cannot be undone."""
    if response is None:
        return None
    node, multiple, constant, is_scaled = response, 1.0, 0.0, False
    while True:
        node, shift = _unshifted(node)
        constant += multiple * shift
        if isinstance(node, Prefix) and node.operator == "-":
            node, multiple = node.operand, -multiple
        elif (product := _split(node, ("*", "/"))) and all(value for value, _ in product[2]):
            node, is_divisor, factors = product
            multiple *= math.prod(1 / value if divides else value for value, divides in factors)
            if is_divisor:
                inner, shift = _unshifted(node)
                return Transformation(inner, "reciprocal", shift, multiple, constant, ("", math.e))
        elif _is_scale(node) and (found := learned.values.get(f"call {node.label} ")):
            centre, spread = (float(each[0]) for each in found)
            node, multiple, is_scaled = node.children[0], multiple / spread, True
            constant -= multiple * centre
        else:
            break
    call = _call(node)
    if call is None:
        is_undone = is_scaled and isinstance(node, Name)
        return (
            Transformation(node, "identity", 0.0, multiple, constant, ("", math.e))
            if is_undone
            else None
        )
    (function, argument, base), is_log1p = call, getattr(node, "function", "") == "log1p"
    inner, shift = _unshifted(argument)
    shift += is_log1p
    ratio = {"log": "ratios", "qlogis": "odds ratios"}.get(function, "")
    ratio *= multiple == 1 and not shift
    return Transformation(
        inner, function, shift, multiple / math.log(base), constant, (ratio, base)
    )


def _is_scale(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "scale" and node.keywords[0] in (None, "x")
