"""Keeps out of a file whatever a fit knows that amounts to its rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pyglm.blocks.spec import DesignSpec
from pyglm.errors import FitError
from pyglm.frames.conversion import as_vector
from pyglm.frames.vectors import Vector
from pyglm.interface.model import Model
from pyglm.margins.reference import Counts, Reference, columns_of, term_nodes
from pyglm.rlang.learned import Learned
from pyglm.rlang.scope import env_used
from pyglm.rlang.syntax import Call, Node

_FEW_VALUES = 20
_ROWS_PER_CELL = 5
_MOST_CELLS = 2_048


def _width(spec: DesignSpec) -> int:
    return sum(schema.width for schema in spec.schemas)


def _longest(model: Model, are_raw: bool = False) -> float:
    """The most values in a list: about one for each coefficient, or one for every other row."""
    half = model.nobs / 2
    return max(_width(model.spec) + 2, 10, min(half, _FEW_VALUES) if are_raw else half)


def _inputs(spec: DesignSpec) -> list[Node]:
    return [*(node for nodes in term_nodes(spec) for node in nodes), *filter(None, [spec.offset])]


def groups_needed(model: Model) -> tuple[Node, ...]:
    """Absorbed factors enter a prediction, and strata do not."""
    return () if model.has_whole_predictor else model.formula.groups


def _evaluated(nodes: Iterable[Node]) -> Iterator[Node]:
    """Once length(unique(id)) is learned, what is inside it is never looked at again."""
    for node in nodes:
        yield node
        if not (isinstance(node, Call) and node.function == "length"):
            yield from _evaluated(node.children)


def _size(value: Any) -> int:
    if isinstance(value, Vector):
        return max(len(value.data), len(value.levels))
    if isinstance(value, tuple):
        return max([len(value), *map(_size, value)])
    return int(np.size(value))


def learned_without_rows(model: Model) -> Learned:
    """What predictions need of what was learned. If that is close to a column, it is refused."""
    inputs = _inputs(model.spec)
    nodes = [*inputs, *groups_needed(model)]
    learned = model.spec.learned.about(nodes)
    needed = {node.label for node in _evaluated(nodes)}
    unused = {node.label for root in nodes for node in root.walk()} - needed
    prefixes = tuple(f"call {label} " for label in unused)
    learned.values = {k: v for k, v in learned.values.items() if not k.startswith(prefixes)}
    read = {name for node in _evaluated(nodes) if not node.children for name in node.names()}
    learned.types = {k: v if k in read else v._replace(levels=()) for k, v in learned.types.items()}
    for node in inputs:
        own = learned.about([node])
        for value in (*own.values.values(), *own.types.values(), *own.summaries.values()):
            are_raw = isinstance(value, Vector) and bool(value.data.size)
            if _size(value) > _longest(model, are_raw):
                raise FitError(
                    f"{node.label} needs {_size(value):,} values from the data to predict, which "
                    "is too close to its rows to be stored. Compute it as a column, and fit again."
                )
    return learned


def split_env(model: Model) -> tuple[dict[str, Vector], list[str], list[str]]:
    """The constants to store, and the names of the functions and long values to ask for."""
    env = env_used(model.spec.env, [*_inputs(model.spec), *groups_needed(model)])
    values = {name: as_vector(value, name) for name, value in env.items() if not callable(value)}
    kept = {name: value for name, value in values.items() if _size(value) <= _longest(model)}
    return kept, [n for n in env if n not in values], [n for n in values if n not in kept]


def reference_without_rows(model: Model, reference: Reference) -> Reference:
    """Without the values behind cut(income) and the like, or counts that single rows out."""
    spec, values = model.spec, dict(reference.values)
    most = dict.fromkeys(values, max(2, min(_FEW_VALUES, model.nobs // _ROWS_PER_CELL)))
    for variable in (v for schema in spec.schemas for v in schema.variables.values()):
        for name in columns_of([variable.node], values):
            most[name] = max(most[name], len(variable.levels or ()))
    values = {name: held if len(held) <= most[name] else [] for name, held in values.items()}

    def is_summary(counts: Counts) -> bool:
        occupied, width = np.count_nonzero(counts.weights), _width(spec) + 1
        is_small = counts.weights.size <= max(_MOST_CELLS, 4 * width)
        return bool(is_small and occupied <= max(width, model.nobs / _ROWS_PER_CELL))

    tables = {}
    for counts in reference.counts:
        joint = _margin(counts, [name for name in counts.columns if values[name]])
        by_term = (_margin(joint, columns_of(nodes, joint.columns)) for nodes in term_nodes(spec))
        for table in [joint] if is_summary(joint) else filter(is_summary, by_term):
            tables[table.columns] = table
    return reference._replace(values=values, counts=[t for t in tables.values() if t.columns])


def _margin(counts: Counts, columns: Sequence[str]) -> Counts:
    others = tuple(axis for axis, name in enumerate(counts.columns) if name not in columns)
    return Counts(tuple(columns), np.asarray(counts.weights.sum(axis=others)))
