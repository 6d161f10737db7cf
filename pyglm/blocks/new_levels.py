"""Rows of new data that have a level not seen in fitting, where the caller allows them."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

import numpy as np

from pyglm.arrays import Bools
from pyglm.design.schema import Variable
from pyglm.design.selection import Rows, Selection
from pyglm.errors import listing, warn
from pyglm.frames.vectors import Vector
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate, per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Node

NewLevels: TypeAlias = Literal["error", "na", "reference"]
NEW_LEVELS = ("error", "na", "reference")


@dataclass(frozen=True, eq=False, kw_only=True)
class LenientSelection(Selection):
    """Gives each new level the place of the reference level, or leaves its row out."""

    factors: dict[str, Variable]
    leaves_out: bool

    def _rows(self, scope: Scope) -> Rows:
        marks = self._marks(scope)
        rows = super()._rows(scope)
        if not (self.leaves_out and marks):
            return rows
        used = ~np.any(list(marks.values()), axis=0) & (True if rows.used is None else rows.used)
        size = int(np.count_nonzero(used))
        return Rows(used, None, size, scope.rows - size)

    def _marks(self, scope: Scope) -> dict[str, Bools]:
        """The rows with a new level, by variable. The scope keeps the variables as replaced."""
        key = self, "marks"
        if key not in scope.selected:
            found = {node.label: self._replace_in(node, scope) for node in self.variables}
            scope.selected[key] = {label: rows for label, rows in found.items() if rows.any()}
        marks: dict[str, Bools] = scope.selected[key]
        return marks

    def _replace_in(self, node: Node, scope: Scope) -> Bools:
        found: list[Bools] = []
        own, variable = scope.forked(), self.factors.get(node.label)
        own.on_new_levels = found.append
        if isinstance(node, Call) and node.function == "interaction":
            own = own.with_columns(_crossed_columns(node, own))
        crossed = len(found)
        vector = per_row(node, own)
        if variable and variable.levels and vector.is_coded:
            vector = own.within_levels(vector, variable.levels, node.label)
            for rows in found[crossed:]:
                vector = vector._replace(data=np.where(rows, _reference(variable), vector.data))
        scope.cache[node.label] = vector
        return reduce(np.logical_or, found, np.zeros(scope.rows, bool))

    def _counts(self, scope: Scope) -> tuple[int, list[str]]:
        marks = self._marks(scope)
        return int(np.count_nonzero(np.any(list(marks.values()), axis=0))), list(marks)

    def warn_of_rows(self, scope: Scope) -> None:
        """On a Dask frame, counting them costs a pass."""
        counts, labels = zip(*scope.gather(self._counts), strict=True)
        names = list(dict.fromkeys(label for own in labels for label in own))
        warn_of_new_levels(sum(counts), names, self.leaves_out)


def warn_of_new_levels(count: int, labels: list[str], are_left_out: bool) -> None:
    if count:
        fate = "Their predictions are NaN" if are_left_out else "They get the reference level"
        warn(f"{count:,} row(s) have a level of {listing(labels)} not seen in fitting. {fate}.")


def _reference(variable: Variable) -> int:
    """The level that treatment contrasts compare with, and otherwise the first."""
    if variable.contrast is None or variable.levels is None:
        return 0
    is_last = variable.contrast.name == "contr.SAS"
    return (len(variable.levels) if is_last else variable.contrast.base) - 1


def _crossed_columns(node: Call, scope: Scope) -> dict[str, Vector]:
    """In interaction(a, b), a new level of a becomes the first of a, and b stays as it is."""
    learned, columns = scope.learned.about([node]), {}
    for name, model in learned.types.items():
        column = syntax.name(name)
        known = [v for k, v in learned.values.items() if k.endswith(f" levels in {column.label}")]
        if levels := next(iter(known), model.levels):
            columns[name] = scope.within_levels(evaluate(column, scope), levels, name)
    return columns
