"""The derivative of a variable, such as a spline of x, with respect to its column in each row.

A formula can call any function, so these are differences. Each row has its own step, which shrinks
until two estimates agree. That keeps them accurate at any scale and near a kink or a pole.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.errors import held_warnings, warn
from pyglm.inference.population import Partition
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate, per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Chain, Name, Node

RowWise: TypeAlias = Callable[[Floats], Floats]
"""From a value for each row to a matrix, with a column for each row."""

_FIRST_STEP, _SHRINK, _MOST_STEPS = 1e-3, 16, 14
_AGREEMENT, _WORST_AGREEMENT = 1e-6, 1e-3
_SIDES = (1, -1), (1, 0), (0, -1)
"""Central differences, and then one-sided ones for a row on the edge of the function's domain."""
_STEP_FUNCTIONS = frozenset(
    {"floor", "ceiling", "round", "signif", "trunc", "sign", "cut", "findInterval"}
    | {"as.integer", "as.logical", "as.Date", "months", "weekdays", "quarters", "format"}
)
_STEP_OPERATORS = frozenset({"%/%", "%%", "%in%", "<", "<=", ">", ">=", "==", "!="})


def is_step_function(node: Node) -> bool:
    """Whether it has jumps, which no derivative sees."""
    if isinstance(node, Call):
        return node.function in _STEP_FUNCTIONS
    return isinstance(node, Chain) and not _STEP_OPERATORS.isdisjoint(node.operators)


def with_derivative(node: Node, name: str, part: Partition) -> tuple[Scope, Bools]:
    """A scope in which a variable stands for its derivative, and the rows that have none."""
    scope, column = part.scope.forked(), evaluate(syntax.name(name), part.scope)
    vector = per_row(node, part.scope)
    positions = slice(None) if part.rows.used is None else part.rows.used
    x = column.floats[positions]
    is_known = np.isfinite(x)  # A variable such as ifelse(is.na(x), 0, x) can do without it.

    def values_at(moved: Floats) -> Floats:
        data = column.floats.copy()
        data[positions] = np.where(is_known, moved, x)
        changed = scope.with_columns({name: column._replace(data=data, precision="float64")})
        return np.atleast_2d(per_row(node, changed).floats[positions].T)

    slopes = np.full(vector.data.shape, float(isinstance(node, Name)))
    if not isinstance(node, Name) and is_known.any():
        token = held_warnings.set([])  # A step may pass a spline's boundary, which would warn.
        try:
            found = _derivative(values_at, np.where(is_known, x, x[is_known][0]))
        finally:
            held_warnings.reset(token)
        slopes[positions] = found.T if slopes.ndim == 2 else found[0]
    is_undefined = part.used(vector._replace(data=slopes).missing())
    if is_undefined.any():
        row = scope.table.row(part.rows.position(int(np.argmax(is_undefined))))
        warn(
            f"{node.label} has no finite slope in {row}, so the averages over that row are NaN. "
            f"Use avg_comparisons for {name}, or leave such rows out of newdata."
        )
        slopes[np.isnan(slopes)] = 0.0
    scope.cache[node.label] = vector._replace(data=slopes)
    return scope, is_undefined


def _derivative(function: RowWise, x: Floats) -> Floats:
    """NaN for the rows in which it is infinite or undefined."""
    size = np.abs(x)
    first_step = np.maximum(x.std() or np.maximum(size, 1.0), _FIRST_STEP * size) * _FIRST_STEP
    best: Floats | float = np.nan
    least = np.full(len(x), _WORST_AGREEMENT)
    for sides in _SIDES:
        step, first = first_step, None
        for _ in range(_MOST_STEPS):
            estimate, error = _extrapolated(function, x, step, sides)
            magnitude = np.abs(estimate).max(axis=0)
            # A derivative of zero, as of x^1.5 at 0, is judged against its first estimate.
            first = magnitude if first is None else np.where(np.isfinite(first), first, magnitude)
            relative = np.where(error <= 0, 0.0, error / np.maximum(magnitude, first))
            is_better = (relative < least) & (least > _AGREEMENT) & (step > 1e-14 * size)
            best, least = np.where(is_better, estimate, best), np.where(is_better, relative, least)
            if (least <= _AGREEMENT).all():
                return best
            # Poles are usually at zero, so go straight to a step that stays clear of it.
            step = np.minimum(step / _SHRINK, np.where(size > 0, _FIRST_STEP * size, np.inf))
    return np.asarray(best)


def _extrapolated(
    function: RowWise, x: Floats, step: Floats, sides: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Richardson's estimate from a step and its half, and their disagreement beyond rounding."""
    slopes = []
    for length in (step, step / 2):
        ahead, behind = x + sides[0] * length, x + sides[1] * length
        values = function(ahead)
        slopes.append((values - function(behind)) / (ahead - behind))
    change = slopes[1] - slopes[0]
    error = (np.abs(change) - 1e-15 * np.abs(values) / step).max(axis=0)
    return slopes[1] + change / (3 if all(sides) else 1), np.where(np.isinf(error), np.nan, error)
