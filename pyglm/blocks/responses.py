"""Turns the left side of a formula into numbers, and refuses those that a family cannot have."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pyglm.arrays import Bools, Floats, highest, lowest
from pyglm.design.schema import LevelSurvey, Variable, levels_used
from pyglm.errors import DataError, listing
from pyglm.families import Family
from pyglm.frames.vectors import parsed
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.strays import refuse_numbers_as_text, share_of_numbers
from pyglm.rlang.syntax import Node


class Response(NamedTuple):
    y: Floats
    weights: Floats | None
    trials: Floats | None = None


class ResponseReader(Protocol):
    @property
    def variable(self) -> Variable: ...

    @property
    def success(self) -> str | None:
        """The level that counts as a success, where spelling alone has decided that."""

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        """From the variable's values on the rows used. `row` names one of them in messages."""


class FamilyResponse(NamedTuple):
    variable: Variable
    family: Family
    success: str | None = None

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        y = (values if self.variable.levels is None else values > 0).astype(np.float64, copy=False)
        if y.ndim == 2:
            return self._counts(y, weights, row)
        if self.family.is_binomial and weights is not None:
            y = np.where(weights > 0, y, 0.0)  # 0 successes of 0 trials, as in R.
        low, high = self.family.variance.means
        if low > -math.inf and y.size:
            admits_zero = self.family.variance.admits_zero
            least = lowest(y)
            if least < 0 or (least == 0 and not admits_zero) or (high == 1 and highest(y) > 1):
                self._refuse(y, (y > high) | (y < 0 if admits_zero else y <= 0), row, admits_zero)
        return Response(y, weights)

    def _refuse(self, y: Floats, bad: Bools, row: Callable[[int], str], admits_zero: bool) -> None:
        if self.family.variance.means[1] == 1:
            need = "values from 0 to 1. Recode it as 0 and 1, or use cbind(successes, failures)"
        else:
            need = "values of 0 or more" if admits_zero else "positive values"
            need += ". Correct it, leave such rows out with subset=, or choose another family"
        first = int(np.argmax(bad))
        raise DataError(
            f"the response {self.variable.node.label} is {y[first]:.15g} in {row(first)}, "
            f"but the {self.family.name} family needs {need}."
        )

    def _counts(
        self, counts: Floats, weights: Floats | None, row: Callable[[int], str]
    ) -> Response:
        if counts.min(initial=0) < 0:
            first = int(np.argmax((counts < 0).any(axis=1)))
            raise DataError(
                f"the response {self.variable.node.label} has the count {counts[first].min():g} "
                f"in {row(first)}. Successes and failures must both be 0 or more."
            )
        trials = counts[:, 0] + counts[:, 1]
        y = counts[:, 0] / np.where(trials > 0, trials, 1.0)
        return Response(y, trials) if weights is None else Response(y, weights * trials, trials)


def family_response(
    family: Family, node: Node, scope: Scope, survey: LevelSurvey
) -> FamilyResponse:
    vector = per_row(node, scope)
    if vector.data.ndim == 2:
        if not family.is_binomial or vector.data.shape[1] != 2:
            raise DataError(
                f"the response {node.label} has {vector.data.shape[1]} columns. Fit one at a "
                "time, or for glm()'s binomial families give cbind(successes, failures)."
            )
        return FamilyResponse(Variable(node, None, ("1", "2")), family)
    if not vector.is_coded:
        return FamilyResponse(Variable(node, None), family)
    levels = tuple(survey(node))
    is_suspect = not family.is_binomial or len(levels) > 2
    if vector.kind == "text" and is_suspect and share_of_numbers(levels) > 0.5:
        refuse_numbers_as_text(node.label, partial(per_row, node), scope)
    levels = levels_used(node, scope, survey)
    if not family.is_binomial:
        stray = next((level for level in levels if math.isnan(parsed(level))), levels[0])
        raise DataError(
            f"the response {node.label} is text or a factor (it holds {stray!r}), but the "
            f"{family.name} family needs numbers. Convert it, or use glm() with family=binomial, "
            "multinom() or polr()."
        )
    if vector.kind == "text" and len(levels) > 2:
        raise DataError(
            f"the response {node.label} is text with {len(levels)} values "
            f"({listing([repr(level) for level in levels])}), but the binomial family needs two. "
            f"Correct them, choose a success as in {node.label} == {levels[-1]!r}, "
            "or use multinom()."
        )
    if len(levels) == 1 and vector.kind == "text":
        raise DataError(
            f"the response {node.label} is {levels[0]!r} in every row used, which could be success "
            f"or failure. Say which, as in {node.label} == {levels[0]!r}."
        )
    if len(levels) == 1:
        levels = vector.levels  # Dropping the unused first level would turn successes to failures.
    return FamilyResponse(
        Variable(node, levels), family, levels[1] if vector.kind == "text" else None
    )


class CountResponse(NamedTuple):
    variable: Variable
    success: None = None

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        counts = np.rint(values, dtype=np.float64)
        is_fraction = np.abs(values - counts) > 1e-8  # Less is the rounding of arithmetic.
        if (is_bad := is_fraction | (counts < 0)).any():
            first = int(np.argmax(is_bad))
            remedy = (
                "Correct it, or leave such rows out with subset="
                if values[first] < 0
                else "For a rate, give the count and add offset(log(exposure)). For an amount, "
                "use glm() with family=tweedie(1.5, 0)"
            )
            raise DataError(
                f"the response {self.variable.node.label} is {values[first]:.15g} in {row(first)}, "
                f"but this model needs counts: whole numbers of 0 or more. {remedy}."
            )
        return Response(counts, weights)


def count_response(node: Node, scope: Scope, survey: LevelSurvey) -> CountResponse:
    vector = per_row(node, scope)
    if vector.kind == "text" and share_of_numbers(tuple(survey(node))) > 0.5:
        refuse_numbers_as_text(node.label, partial(per_row, node), scope)
    if vector.is_coded or vector.data.ndim == 2:
        found = "is text or a factor" if vector.is_coded else "has several columns"
        raise DataError(
            f"the response {node.label} {found}, but this model needs one column of counts. "
            "Convert it, or for classes use multinom() or polr()."
        )
    return CountResponse(Variable(node, None))
