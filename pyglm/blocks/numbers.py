"""Reads a response that is one number for each row, and refuses those that a model cannot have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.responses import Response
from pyglm.design.schema import LevelSurvey, Variable
from pyglm.errors import DataError
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node


class NumberResponse(NamedTuple):
    variable: Variable
    is_valid: Callable[[Floats], Bools]
    need: str
    success: str | None = None

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        y = values.astype(np.float64, copy=False)
        if not (is_valid := self.is_valid(y)).all():
            first = int(np.argmin(is_valid))
            raise DataError(
                f"the response {self.variable.node.label} is {y[first]:.15g} in {row(first)}, but "
                f"this model needs {self.need}. Correct it, or leave such rows out with subset=."
            )
        return Response(y, weights)


class Numbers(NamedTuple):
    """For `Call.sample`. `need` completes "this model needs", as in "positive values".

    `is_valid` is pickled with the fit, so it cannot be a lambda.
    """

    is_valid: Callable[[Floats], Bools]
    need: str

    def __call__(self, node: Node, scope: Scope, survey: LevelSurvey) -> NumberResponse:
        vector = per_row(node, scope)
        if vector.is_coded or vector.data.ndim == 2:
            found = "is text or a factor" if vector.is_coded else "has several columns"
            raise DataError(
                f"the response {node.label} {found}, but this model needs one column of "
                f"{self.need}."
            )
        return NumberResponse(Variable(node, None), self.is_valid, self.need)
