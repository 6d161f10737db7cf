"""Evaluates an expression tree with the known functions and those of `env`."""

import math

import numpy as np

from pyglm.design import functions, operators, vectors
from pyglm.design.arguments import FUNCTIONS, Arguments
from pyglm.design.scope import Scope, as_vector
from pyglm.design.syntax import Call, Chain, Literal, Name, Node, Prefix
from pyglm.design.vectors import Vector
from pyglm.errors import PyglmError, suggestion

__all__ = ["evaluate", "functions", "per_row"]

_PACKAGES = ("", "base", "stats", "splines")


def evaluate(node: Node, scope: Scope) -> Vector:
    if isinstance(node, Name):
        return scope.lookup(node)
    if isinstance(node, Literal):
        return _constant(node.value)
    if isinstance(node, Prefix):
        return operators.unary(node.operator, evaluate(node.operand, scope), node)
    if isinstance(node, Chain):
        first = node.operands[0]
        result = evaluate(first, scope)
        for operator, operand in node.steps():
            right = evaluate(operand, scope)
            result = operators.binary(operator, result, right, (node, first, operand))
        return result
    assert isinstance(node, Call)
    return _call(node, scope)


def per_row(node: Node, scope: Scope) -> Vector:
    """A variable of the model: one value, or one row of a matrix, for each row of the data."""
    vector = scope.cache.get(node.label)
    if vector is None:
        vector = evaluate(node, scope)
        if not vector.per_row and (len(vector.data) != scope.rows or scope.is_new_data):
            raise node.error(
                f"{node.label} has {len(vector.data):,} value(s), but a variable needs one "
                "for each row of the data"
            )
        if vector.data.ndim == 2 and vector.data.shape[1] == 1:
            vector = vector._replace(data=vector.data[:, 0], columns=())
        scope.cache[node.label] = vector
    return vector


def _constant(value: float | int | str | bool | None) -> Vector:
    if value is None:
        return vectors.number(np.empty(0))
    if isinstance(value, str):
        return vectors.text([value])
    is_logical = isinstance(value, bool) or math.isnan(value)
    return vectors.logical(value) if is_logical else vectors.number(value)


def _call(node: Call, scope: Scope) -> Vector:
    if callable(scope.env.get(node.function)):
        return _call_users_function(node, scope)
    package, _, name = node.function.rpartition("::")
    if name not in FUNCTIONS or package not in _PACKAGES:
        near = suggestion(name.removeprefix("np."), FUNCTIONS)
        raise node.error(
            f"there is no function named {node.function!r}.{near} Pass your own in env=."
        )
    function = FUNCTIONS[name]
    arguments = Arguments(node, function, scope, evaluate)
    result = function.body(arguments)
    return result._replace(per_row=arguments.saw_rows and not function.summarizes)


def _call_users_function(node: Call, scope: Scope) -> Vector:
    function = scope.env[node.function]
    given = [evaluate(argument, scope) for argument in node.arguments]

    def result_for(rows: slice) -> Vector:
        cut = [v._replace(data=v.data[rows]) if v.per_row else v for v in given]
        pairs = list(zip(node.keywords, map(vectors.to_python, cut), strict=True))
        positional = [value for keyword, value in pairs if keyword is None]
        named = {keyword: value for keyword, value in pairs if keyword is not None}
        try:
            return as_vector(function(*positional, **named), node.label)
        except PyglmError:
            raise
        except Exception as error:
            raise node.error(f"{node.function}() raised {error!r}") from error

    result = result_for(slice(None))
    if not any(vector.per_row for vector in given):
        return result
    scope.check_by_row(node, result, result_for)
    if scope.learn(f"call {node.label}", lambda: len(result.data) == scope.rows):
        if len(result.data) != scope.rows:
            raise node.error(f"{node.function}() must give one value for each row")
        return result._replace(per_row=True)
    return scope.learn(f"call {node.label} value", lambda: result)
