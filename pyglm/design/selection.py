"""Which rows a model uses, and whether their values can be used."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyglm import limits
from pyglm.arrays import Bools
from pyglm.errors import DataError, listing, warn
from pyglm.rlang.arguments import FUNCTIONS
from pyglm.rlang.evaluator import evaluate, per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Name, Node


class Rows(NamedTuple):
    """Masks over the rows of one table. None stands for all of them."""

    used: Bools | None
    chosen: Bools | None
    """The rows within the subset, complete or not."""
    size: int
    incomplete: int

    def position(self, among_used: int) -> int:
        return among_used if self.used is None else int(np.flatnonzero(self.used)[among_used])


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows within `subset` on which none of `variables` is missing."""

    variables: tuple[Node, ...]
    subset: Node | None = None
    refuses_missing: bool = False
    allows_infinite: bool = False

    @property
    def _nodes(self) -> tuple[Node, ...]:
        return (*self.variables, self.subset) if self.subset else self.variables

    def failures(self, scope: Scope) -> dict[str, "Failure"]:
        """The calls, such as log(x) where x < 0, that cost a row although they had a value."""
        found = {}
        rows = self.rows(scope)
        for variable in self._nodes if rows.incomplete else ():
            calls = [node for node in variable.walk() if _can_fail(node)]
            for node in calls if calls and not per_row(variable, scope).is_clean() else ():
                lost = per_row(variable, scope).missing() & _failed(node, scope)
                if (lost := lost if rows.chosen is None else lost & rows.chosen).any():
                    first = scope.table.row(int(np.argmax(lost)))
                    found[node.label] = Failure(int(lost.sum()), first)
        return found

    def covers(self, variables: Iterable[Node]) -> bool:
        """Whether these variables are known to be complete on the rows used."""
        return {node.label for node in self.variables}.issuperset([v.label for v in variables])

    def rows(self, scope: Scope) -> Rows:
        rows: Rows = scope.selected.get(self) or self._rows(scope)
        scope.selected[self] = rows
        return rows

    def _rows(self, scope: Scope) -> Rows:
        if scope.trim and not scope.trim.gaps <= {node.label for node in self.variables}:
            scope.require_all_rows(f"a model without {listing(sorted(scope.trim.gaps))}")
        scope.expect(self._nodes)
        rows, computed = scope.rows, sum([not isinstance(node, Name) for node in self.variables])
        if problem := limits.shortfall(rows * computed):
            raise DataError(f"computing {computed:,} variables {problem}. Use fewer terms.")
        chosen, undecided = self._chosen(scope)
        unclean = [node for node in self.variables if not _is_clean(node, scope)]
        used = None if chosen is None else chosen & ~undecided
        for node in unclean:
            missing = per_row(node, scope, packed=True).missing()
            if self.refuses_missing:
                _refuse(
                    node, scope, missing, used, "missing", 'Fill it in, or use na_action="omit"'
                )
            used = ~missing if used is None else used & ~missing
        if not self.allows_infinite:
            for node in unclean:
                _refuse_infinite(node, scope, used)
        count = rows if used is None else int(np.count_nonzero(used))
        available = rows if chosen is None else int(np.count_nonzero(chosen))
        return Rows(None if count == rows else used, chosen, count, available - count)

    def _chosen(self, scope: Scope) -> tuple[Bools | None, Bools]:
        """As in R, a row whose condition is missing counts as chosen but incomplete."""
        if self.subset is None:
            return None, _NONE
        condition = per_row(self.subset, scope)
        if condition.kind != "logical" or condition.data.ndim != 1:
            raise DataError(
                f"subset must be true or false for each row, and {self.subset.label} is not. "
                "Write a condition such as 'age > 17'."
            )
        undecided = condition.missing()
        if self.refuses_missing:
            _refuse(self.subset, scope, undecided, None, "missing", "Add & !is.na(...)")
        return condition.data != 0, undecided


_NONE = np.zeros(0, bool)


def _is_clean(node: Node, scope: Scope) -> bool:
    vector = per_row(node, scope, packed=True)
    if isinstance(node, Name) and scope.table.is_finite(node.name) and node.name not in scope.given:
        return True
    return vector.is_clean()


class Failure(NamedTuple):
    rows: int
    first: str


def _can_fail(node: Node) -> bool:
    known = FUNCTIONS.get(node.function.rpartition("::")[2]) if isinstance(node, Call) else None
    return known is not None and known.can_fail


def _failed(call: Node, scope: Scope) -> Bools:
    result = evaluate(call, scope)
    failed = result.missing() if result.per_row else np.zeros(scope.rows, bool)
    for argument in (evaluate(node, scope) for node in call.children):
        failed &= ~argument.missing() if argument.per_row else True
    return failed


def warn_of_failures(parts: Sequence[Mapping[str, Failure]], consequence: str) -> None:
    for label in dict.fromkeys(label for part in parts for label in part):
        found = [part[label] for part in parts if label in part]
        warn(
            f"NaNs produced: {label} is undefined in {sum(rows for rows, _ in found):,} row(s), "
            f"first in {found[0].first}. {consequence}"
        )


def _refuse(
    node: Node, scope: Scope, bad: Bools, among: Bools | None, what: str, remedy: str
) -> None:
    bad = bad if among is None else bad & among
    if bad.any():
        others = f" and {bad.sum() - 1:,} more" if bad.sum() > 1 else ""
        place = scope.table.row(int(np.argmax(bad)))
        raise DataError(f"{describe(node)} is {what} in {place}{others}. {remedy}.")


def describe(node: Node) -> str:
    """A variable as messages name it. Arguments given as arrays have labels like `(weights)`."""
    return (
        node.label[2:-2]
        if node.label.startswith("`(") and node.label.endswith(")`")
        else node.label
    )


def _refuse_infinite(node: Node, scope: Scope, used: Bools | None) -> None:
    vector = per_row(node, scope, packed=True)
    if vector.kind == "number":
        infinite: Bools = np.isinf(vector.floats)
        infinite = infinite if infinite.ndim == 1 else np.asarray(infinite.any(axis=1))
        remedy = "Correct the value, or leave such rows out with subset="
        _refuse(node, scope, infinite, used, "infinite (Inf)", remedy)


FIXED_ROWS_REMEDY = "The rows are fixed here, so fit to rows on which it is present (see subset=)"


def refuse_unusable(node: Node, scope: Scope, used: Bools | None) -> None:
    """For a variable that must do without dropping any more rows."""
    if not per_row(node, scope).is_clean():
        _refuse(node, scope, per_row(node, scope).missing(), used, "missing", FIXED_ROWS_REMEDY)
        _refuse_infinite(node, scope, used)
