"""Reads a response of classes: one for each row, or a matrix of counts with a column for each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.responses import Response
from pyglm.design.schema import LevelSurvey, Variable, levels_used
from pyglm.errors import DataError
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

_MOST_RARE_CLASSES = 20


class ClassResponse(NamedTuple):
    """A block's `y` holds the codes of the classes or, for counts, their shares in each row."""

    variable: Variable
    classes: tuple[str, ...]
    ordered: bool = False
    success: str | None = None

    def refuse_measurement(self, rows: int) -> None:
        refuse_measurement(len(self.variable.levels or ()), rows)

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        y = values.astype(np.float64)
        if y.ndim == 1:
            return Response(y, weights)
        if y.min(initial=0) < 0:
            first = int(np.argmax((y < 0).any(axis=1)))
            raise DataError(
                f"the response {self.variable.node.label} has the count {y[first].min():g} in "
                f"{row(first)}. Counts must be 0 or more."
            )
        totals = y.sum(axis=1)
        y /= np.where(totals > 0, totals, 1.0)[:, None]
        return Response(y, totals) if weights is None else Response(y, weights * totals, totals)


def refuse_measurement(classes: int, rows: int) -> None:
    if classes > max(_MOST_RARE_CLASSES, rows / 2):
        raise DataError(
            f"the response has {classes:,} different values in {rows:,} rows, so it looks like "
            "a measurement or an ID. Use glm(), or group it with cut()."
        )


def class_response(node: Node, scope: Scope, survey: LevelSurvey) -> ClassResponse:
    vector, label = per_row(node, scope), node.label
    if vector.data.ndim == 2:
        names = vector.columns or ("",) * vector.data.shape[1]
        classes = tuple(name or str(k + 1) for k, name in enumerate(names))
        response = ClassResponse(Variable(node, None, classes), classes)
    else:
        node = node if vector.is_coded else syntax.call("factor", [None], [node], node.place)
        classes = levels_used(node, scope, survey)
        response = ClassResponse(Variable(node, classes), classes, vector.ordered)
    if len(set(classes)) < max(len(classes), 2):
        raise DataError(
            f"the response {label} needs two or more distinct classes in the rows used, and has "
            f"{', '.join(map(repr, classes))}. Check the subset and the missing values."
        )
    return response


def class_shares(y: Floats, classes: int) -> Floats:
    """A response of classes or of counts by class, as shares indexed by class and row."""
    return y.T if y.ndim == 2 else np.equal(y, np.arange(classes)[:, None]).astype(np.float64)
