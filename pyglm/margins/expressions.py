"""Functions of the coefficients, with errors by the delta method."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.design.schema import INTERCEPT
from pyglm.errors import DataError, FitError, PyglmError, listing, one_of, suggestion
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.interface.model import Model
from pyglm.interface.parameters import Parameters
from pyglm.margins.table import MarginalTable, Undetermined
from pyglm.rlang.reader import read
from pyglm.rlang.syntax import Call, Chain, Literal, Name, Node, Prefix, name

_Function = Callable[[Any], Any]


def _normal_density(x: Any) -> Any:
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


_FUNCTIONS: dict[str, tuple[_Function, _Function]] = {
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, lambda x: 1 / x),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "log2": (np.log2, lambda x: 1 / (x * math.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * math.log(10))),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, np.sign),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: 1 / np.cos(x) ** 2),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "tanh": (np.tanh, lambda x: 1 / np.cosh(x) ** 2),
    "plogis": (special.expit, lambda x: special.expit(x) * special.expit(-x)),
    "qlogis": (special.logit, lambda x: 1 / (x * (1 - x))),
    "pnorm": (special.ndtr, _normal_density),
    "qnorm": (special.ndtri, lambda x: 1 / _normal_density(special.ndtri(x))),
    "dnorm": (_normal_density, lambda x: -x * _normal_density(x)),
}
"""Each with its derivative."""


class _Differentiator:
    """Gives an expression's value and its exact gradient in the parameters."""

    def __init__(self, parameters: Parameters) -> None:
        shown = range(len(parameters.names))[parameters.tabulated]
        self.positions = {parameters.names[j]: j for j in shown}
        self._values = parameters.masked(parameters.values)

    def __call__(self, node: Node) -> tuple[Any, Floats]:
        gradient: Floats = np.zeros(len(self._values))
        if (position := self._position(node)) is not None:
            gradient[position] = 1.0
            return self._values[position], gradient
        if isinstance(node, Literal) and isinstance(node.value, float | int):
            return np.float64(node.value), gradient
        if isinstance(node, Name) and node.name == "pi":
            return np.float64(math.pi), gradient
        if isinstance(node, Prefix) and node.operator in ("(", "+", "-"):
            value, gradient = self(node.operand)
            return (-value, -gradient) if node.operator == "-" else (value, gradient)
        if isinstance(node, Chain) and {*node.operators} <= {*"+-*/^"}:
            result = self(node.operands[0])
            for operator, operand in node.steps():
                result = _combined(operator, *result, *self(operand))
            return result
        if isinstance(node, Call):
            if node.function not in _FUNCTIONS or len(node.arguments) != 1:
                raise node.error(f"use a function of one argument: {', '.join(_FUNCTIONS)}")
            function, derivative = _FUNCTIONS[node.function]
            value, gradient = self(node.arguments[0])
            return function(value), _times(derivative(value), gradient)
        near = suggestion(node.label.strip("`"), self.positions)
        raise node.error(
            f"{node.label} is not a coefficient.{near} The coefficients are "
            f"{listing(list(self.positions))}; put a name with other signs in backticks."
        )

    def _position(self, node: Node) -> int | None:
        """A name such as a:b or log(x) needs no backticks where it can mean nothing else."""
        if isinstance(node, Name):
            spellings = [node.name, node.label, *[INTERCEPT] * (node.name == "Intercept")]
            return next((self.positions[s] for s in spellings if s in self.positions), None)
        is_function = isinstance(node, Call) and node.function in _FUNCTIONS
        if isinstance(node, Literal) or (is_function and {*node.names()} <= {*self.positions}):
            return None
        return self.positions.get(node.label)


def _times(factor: Any, gradient: Floats) -> Floats:
    """Zeros stay zero, even where the factor is not finite."""
    return np.where(gradient == 0, 0.0, factor * gradient)


def _combined(operator: str, a: Any, da: Floats, b: Any, db: Floats) -> tuple[Any, Floats]:
    if operator in "+-":
        return (a + b, da + db) if operator == "+" else (a - b, da - db)
    if operator == "*":
        return a * b, _times(b, da) + _times(a, db)
    if operator == "/":
        return a / b, _times(1 / b, da) - _times(a / b**2, db)
    return a**b, _times(b * a ** (b - 1), da) + _times(a**b * np.log(a), db)


def _table(
    model: Model,
    columns: dict[str, Any],
    rows: Any,
    covariance: Covariance,
    level: float,
    title: str,
) -> MarginalTable:
    """As in car and MASS, the intervals use the normal distribution."""
    values, gradient = map(np.array, zip(*rows, strict=True))
    aliased = np.flatnonzero(~model.parameters.estimated)
    is_aliased = (gradient[:, aliased] != 0).any(axis=1)
    for row in np.flatnonzero(~is_aliased & ~np.isfinite(values + gradient.sum(axis=1))):
        label = next(iter(columns.values()))[row]
        raise FitError(f"{label} has no finite value and derivative at the estimates.")
    gradient[is_aliased] = ~model.parameters.estimated
    directions = (np.arange(gradient.shape[1])[:, None] == aliased).astype(float)
    undetermined = Undetermined(directions, model.divergent_directions)
    notes = ["Each test is of zero."]
    estimand, normal = Estimand.of(values, gradient), replace(covariance, df=math.inf)
    return MarginalTable(columns, estimand, normal, level, undetermined, title=title, notes=notes)


@quietly
def delta_method(
    model: Model, expressions: str | Sequence[str], covariance: Covariance, level: float
) -> MarginalTable:
    texts = list(expressions) if isinstance(expressions, list | tuple) else [expressions]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise PyglmError(f"give an R expression in text, such as 'a / b', not {expressions!r:.60}.")
    differentiate = _Differentiator(model.parameters)
    rows = [differentiate(read(str(text))) for text in texts]
    title = "Functions of the coefficients"
    return _table(model, {"expression": texts}, rows, covariance, level, title)


@quietly
def effective_doses(
    model: Model, names: Sequence[str] | None, p: Any, covariance: Covariance, level: float
) -> MarginalTable:
    outcome, differentiate = model.outcome, _Differentiator(model.parameters)
    names = list(differentiate.positions)[:2] if names is None else names
    if not isinstance(names, list | tuple) or len(names) != 2:
        raise PyglmError("cf must name an intercept and a slope, as in ['(Intercept)', 'dose'].")
    known = differentiate.positions
    intercept, slope = (differentiate(name(one_of("a coefficient", n, known))) for n in names)
    try:
        means = np.array(p, float).ravel()
    except (TypeError, ValueError):
        means = np.empty(0)
    low, high = outcome.response_range
    if not means.size or not ((low < means) & (means < high)).all():
        raise DataError(
            f"p must be one or more numbers between {low:g} and {high:g}, not {p!r:.60}."
        )
    targets = None if outcome.columns("link") else outcome.link_of(means, np.ones(len(means)))
    if targets is None:
        raise FitError("dose_p needs one mean with a link, as a glm has. Use delta_method().")
    rows = [_combined("/", eta - intercept[0], -intercept[1], *slope) for eta in targets]
    title = f"The value of {names[1]} at which the response is p"
    return _table(model, {"p": means.tolist()}, rows, covariance, level, title)
