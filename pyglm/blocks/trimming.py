"""What a pickled fit keeps of its data: only the rows, columns and `env` entries that it uses."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.blocks.source import quietly
from pyglm.design.selection import Selection
from pyglm.errors import DataError
from pyglm.frames import vectors
from pyglm.frames.tables import Table
from pyglm.frames.vectors import Vector
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.learned import Learned
from pyglm.rlang.scope import Scope, Trim, env_used
from pyglm.rlang.syntax import Call, Chain, Literal, Name, Node, PythonCall

_BY_LABEL = {"factor", "as.factor", "as.character", "droplevels", "interaction", "relevel", "I"}
_COMPARISONS = {"==", "!=", "%in%", "&", "|"}


class KeptRows(NamedTuple):
    """What is kept of one part of the data."""

    table: Table
    others: dict[str, Vector]
    """Values for each row that are not columns: from arguments and `env`."""
    computed: dict[str, Vector]
    """Variables that cannot be computed again from fewer rows."""
    trim: Trim


@dataclass(frozen=True, eq=False)
class Trimmer:
    """Cuts a scope down to what one sample uses."""

    selection: Selection
    variables: tuple[Node, ...]
    pads: bool
    """Whether incomplete rows keep their place and label. Their values are never kept."""

    @quietly
    def __call__(self, scope: Scope) -> Scope:
        try:
            kept = trimmed(scope, self)
        except DataError:  # The data has changed, and the fit is still worth keeping.
            if not scope.is_whole:
                raise
            kept = self.alike(Scope(Table(pd.DataFrame())), scope)
            kept.trim = Trim(has_all_rows=False)
        return kept

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.variables for name in node.names()))

    def alike(self, kept: Scope, scope: Scope) -> Scope:
        """Give `kept` all that the variables need besides rows."""
        env = env_used(scope.env, self.variables)
        kept.env = {name: value for name, value in env.items() if not scope.is_per_row(name)}
        kept.learned, kept.for_pickle = scope.learned.about(self.variables), self
        return kept

    def rows_of(self, part: Scope) -> KeptRows:
        part = part.forked()
        rows = self.selection.rows(part)
        everything = np.ones(part.rows, bool)
        used = everything if rows.used is None else rows.used
        chosen = everything if rows.chosen is None else rows.chosen
        positions = np.flatnonzero(chosen if self.pads else used)
        blank = ~used[positions]

        def cut(node: Node) -> Vector:
            vector = part.lookup(node) if isinstance(node, Name) else per_row(node, part)
            return _cut(vector, positions, blank)

        names = [name for name in self.names if name in part.given or part.is_per_row(name)]
        columns = [name for name in names if name not in part.given and name in part.learned.types]
        table = part.table.some(columns, positions, blank)
        others = {name: cut(syntax.name(name)) for name in names if name not in columns}
        across = [
            label for label, is_row_wise in part.learned.is_row_wise.items() if not is_row_wise
        ]
        computed = {n.label: cut(n) for n in self.variables if any(c in n.label for c in across)}
        missing = {n.label: per_row(n, part).missing() & chosen for n in self.selection.variables}
        # A row that lacks everything, as a blank one does, is charged to the response alone.
        is_partial = ~np.logical_and.reduce(list(missing.values()))
        gaps = [
            k for j, (k, gap) in enumerate(missing.items()) if (gap & (is_partial | (j == 0))).any()
        ]
        lost = 0 if self.pads else rows.incomplete
        trim = Trim(rows.used is None, frozenset(gaps), lost)
        return KeptRows(table, others, computed, trim)

    def finished(self, kept: Scope, scope: Scope, parts: Sequence[KeptRows]) -> Scope:
        """`kept`, which holds these parts, without the levels that only other rows have."""
        seen = {
            level
            for part in parts
            for name in part.table.names
            for level in part.table.vector(name).levels
        }
        others = [node for node in self.variables if not reads_labels_only(node)]
        kept.learned = without_other_levels(kept.learned, self.variables, seen)
        kept.learned.values = kept.learned.about(others).values
        for node in filter(reads_labels_only, self.variables):
            per_row(node, kept.forked())  # Learns its levels again, from the rows kept.
        trims = [part.trim for part in parts] + [scope.trim or Trim()]
        kept.trim = Trim(
            all(trim.has_all_rows for trim in trims),
            frozenset().union(*(trim.gaps for trim in trims)),
            sum(trim.incomplete for trim in trims),
            scope.hidden_constants() - set(self.names),
        )
        return kept


@singledispatch
def trimmed(scope: Scope, trimmer: Trimmer) -> Scope:
    """A scope whose rows are elsewhere registers its own way."""
    part = trimmer.rows_of(scope)
    kept = trimmer.alike(Scope(part.table), scope)
    kept.given, kept.cache = part.others, part.computed
    return trimmer.finished(kept, scope, [part]).frozen(trimmer)


def _cut(vector: Vector, positions: Any, blank: Any) -> Vector:
    data = vector.data[positions]
    if blank.any():
        is_exact = vector.is_coded or data.dtype.kind in "fO"
        data = data if is_exact else data.astype(np.float64)
        data[blank] = -1 if vector.is_coded else np.nan
    vector = vector._replace(data=data, per_row=True)
    if vector.kind != "text":
        return vector
    return vectors.on_levels(vector, vectors.used_levels(vector), extend=False)._replace(
        kind="text"
    )


def without_other_levels(learned: Learned, variables: Sequence[Node], seen: Set[str]) -> Learned:
    """Levels that are not `seen` or written in a variable go, unless their places matter."""
    if not learned.values and all(seen >= set(model.levels) for model in learned.types.values()):
        return learned
    others = [node for node in variables if not reads_labels_only(node)]
    bare = {node.name for node in variables if isinstance(node, Name)}
    needed, written = learned.about(others), " ".join(node.label for node in variables)
    if "interaction(" in written:  # Its labels join those of its factors, which may hold dots.
        pieces = [label.split(".") for label in seen]
        seen = {".".join(p[i:j]) for p in pieces for j in range(len(p) + 1) for i in range(j)}

    def kept(levels: Sequence[str]) -> tuple[str, ...]:
        return tuple(v for v in levels if v in seen or syntax.quoted(v) in written)

    learned = learned.copy()
    for name, model in learned.types.items():
        if name not in needed.types and (name in bare or not model.ordered):
            learned.types[name] = model._replace(levels=kept(model.levels))
    for key, value in learned.values.items():
        if key not in needed.values and isinstance(value, tuple):
            learned.values[key] = kept(value)
    return learned


def reads_labels_only(node: Node) -> bool:
    """Whether a variable is the same whatever unused levels its factors have."""
    if isinstance(node, Chain):
        return _COMPARISONS.issuperset(node.operators) and all(
            not any(operand.names()) or reads_labels_only(operand) for operand in node.operands
        )
    if isinstance(node, Literal):
        return isinstance(node.value, str)
    if isinstance(node, PythonCall):
        return False
    if isinstance(node, Call) and not (
        node.function in _BY_LABEL and set(node.keywords) <= {None, "ref"}
    ):
        return False
    return all(map(reads_labels_only, node.children))
