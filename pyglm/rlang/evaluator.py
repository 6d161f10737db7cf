"""Evaluates an expression tree with the known functions and those of `env`."""

import math
from functools import partial

import numpy as np

from pyglm.errors import FormulaError, PyglmError
from pyglm.frames import vectors
from pyglm.frames.conversion import as_vector
from pyglm.frames.vectors import Vector
from pyglm.rlang import advice, functions, operators
from pyglm.rlang.arguments import FUNCTIONS, Arguments, NumbersNeeded
from pyglm.rlang.functions.dates import in_fitted_type, in_learned_unit
from pyglm.rlang.functions.groups import crossed
from pyglm.rlang.scope import Scope
from pyglm.rlang.strays import refuse_numbers_as_text
from pyglm.rlang.syntax import Blank, Call, Chain, Literal, Name, Node, Prefix, PythonCall

__all__ = ["evaluate", "functions", "per_row"]

_PACKAGES = ("", "base", "stats", "splines")


def evaluate(node: Node, scope: Scope, *, packed: bool = False) -> Vector:
    if isinstance(node, Name):
        return scope.lookup(node)
    if isinstance(node, Literal):
        return _constant(node.value)
    if isinstance(node, Prefix):
        return operators.unary(node.operator, evaluate(node.operand, scope), node)
    if isinstance(node, Chain):
        return _chain(node, scope)
    if isinstance(node, Blank):
        raise node.error("an argument is empty here: give it a value, or remove the comma")
    if isinstance(node, PythonCall):
        from pyglm.rlang.python import evaluate_python

        return evaluate_python(node, scope)
    assert isinstance(node, Call)
    return _call(node, scope) if packed else _call(node, scope).unpacked()


def _chain(node: Chain, scope: Scope, last_step: int | None = None) -> Vector:
    """With `last_step` it stops there, before a difference of times is given its unit."""
    first = node.operands[0]
    result = evaluate(first, scope)
    for step, (operator, operand) in enumerate(node.steps()):
        if operator == "%in%":
            scope.expect_constant(operand)
        left, right = result, evaluate(operand, scope)
        if operator == ":" and left.kind == right.kind == "factor":
            result = crossed(node, [left, right], ":", last_is_fastest=True)
            continue
        result = operators.binary(operator, left, right, (node, first, operand))
        if step == last_step:
            break
        if operators.subtracts_times(operator, left, right):
            key, in_part = f"unit of {node.label} {step}", partial(_chain, node, last_step=step)
            result = in_learned_unit(result, scope, key, in_part)
    return result


def per_row(node: Node, scope: Scope, *, packed: bool = False) -> Vector:
    """A variable of the model: one value, or one row of a matrix, for each row of the data.

    With `packed`, a long spline may be left as its argument, which is missing where it is.
    """
    vector = scope.cache.get(node.label)
    # R's function may have left a value under the same label, as scale(x) does.
    if vector is None or (isinstance(node, PythonCall) and node.key not in scope.learned.values):
        try:
            vector = evaluate(node, scope, packed=True)
        except NumbersNeeded as error:
            if error.is_text:
                refuse_numbers_as_text(error.node.label, partial(evaluate, error.node), scope)
            raise FormulaError(*error.args) from None
        except MemoryError:
            raise node.error("this does not fit in memory: ask for fewer columns") from None
        if not vector.per_row and (len(vector.data) != scope.rows or scope.is_new_data):
            raise node.error(
                f"{node.label} has {len(vector.data):,} value(s), but a variable needs one "
                "for each row of the data"
            )
        if vector.data.ndim == 2 and vector.data.shape[1] == 1:
            vector = vector._replace(data=vector.data[:, 0], columns=())
        scope.cache[node.label] = vector
    return vector if packed or not vector.basis else vector.unpacked()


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
        remedy = advice.instead_of(node.function, FUNCTIONS)
        raise node.error(f"there is no function named {node.function!r}. {remedy}")
    function = FUNCTIONS[name]
    arguments = Arguments(node, function, scope, evaluate)
    result = function.body(arguments)
    if not result.data.size and not (arguments.saw_rows and not function.summarizes):
        raise node.error(f"{node.label} gives no values")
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

    if not any(vector.per_row for vector in given):
        return result_for(slice(None))
    return in_fitted_type(scope.apply(node, result_for), scope, node.label)
