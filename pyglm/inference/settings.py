"""The fitted rows with some columns changed, as effects and averages need them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyglm.blocks.recipe import open_source
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import Source
from pyglm.design.selection import Selection
from pyglm.errors import DataError, listing, suggestion
from pyglm.frames.conversion import as_vector, conformed
from pyglm.frames.vectors import Vector
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate
from pyglm.rlang.scope import Scope


def require_variable(sample: Sample, name: str) -> None:
    known = sample.spec.columns
    if name not in known:
        raise DataError(
            f"{name!r} is not a variable of the model.{suggestion(str(name), known)} "
            f"Name one of its columns: {listing(known) or 'it has none'}."
        )
    if evaluate(syntax.name(name), sample.scope.forked()).data.ndim == 2:
        raise DataError(f"{name} is a matrix. To move one of its columns, enter each on its own.")


@dataclass(frozen=True)
class Setting:
    """Some columns held at one value each, and then one column shifted."""

    values: Mapping[str, Any]
    shifted: str = ""
    by: float = 0.0

    def __call__(self, scope: Scope) -> Scope:
        columns = {name: _held(scope, name, value) for name, value in self.values.items()}
        if self.shifted:
            column = columns.get(self.shifted) or evaluate(syntax.name(self.shifted), scope)
            columns[self.shifted] = column._replace(data=column.floats + self.by)
        return scope.with_columns(columns)

    def applied(self, sample: Sample) -> Source:
        return open_source(sample.scope, replace(sample.recipe, change=self))


def _held(scope: Scope, name: str, value: Any) -> Vector:
    given = as_vector(value, name)
    if given.data.size != 1 or not given.is_clean():
        raise DataError(f"{name} must be held at one value that is not missing, not {value!r}.")
    vector = conformed(given, scope.type_of(name), name)
    return vector._replace(data=np.repeat(vector.data, scope.rows))


def _holds_only_0_and_1(name: str, selection: Selection, part: Scope) -> bool:
    values, used = evaluate(syntax.name(name), part).floats, selection.rows(part).used
    values = values if used is None else values[used]
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def is_indicator(sample: Sample, name: str) -> bool:
    """Whether a column of numbers holds nothing but 0 and 1 in the fitted rows."""
    return all(sample.scope.gather(partial(_holds_only_0_and_1, name, sample.recipe.selection)))
