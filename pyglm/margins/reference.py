"""All that marginal means need to know of the data, gathered once. It holds no rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyglm import limits
from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.source import quietly
from pyglm.blocks.spec import DesignSpec
from pyglm.design.selection import Selection
from pyglm.frames import vectors
from pyglm.frames.collation import sort_key
from pyglm.frames.vectors import Vector
from pyglm.interface.model import Model
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate, per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Node

Value: TypeAlias = Any
"""A level (None for a missing one), True or False, a number, or a matrix's column means."""
_MAKES_LEVELS = frozenset({"factor", "as.factor", "ordered", "as.ordered", "as.character"})


class Counts(NamedTuple):
    """The total weight of the rows in each combination of the values of some columns."""

    columns: tuple[str, ...]
    weights: Floats
    """With an axis for each column."""


class Reference(NamedTuple):
    values: dict[str, list[Value]]
    """Where each column is held: its levels, its two values, or its mean. Empty if too many."""
    factors: list[str]
    """The columns that have levels, or that the formula turns into levels."""
    ranges: dict[str, float]
    """The width of each column of numbers, which sets the step of a trend."""
    counts: list[Counts]
    """One table of all the columns with several values or, if that is large, one for each term."""
    offset: float
    """The mean of what was given as `offset=`."""
    df: float


def columns_of(nodes: Iterable[Node], known: Iterable[str]) -> list[str]:
    """Those of the `known` columns that these expressions read, in the order of `known`."""
    names = {name for node in nodes for name in node.names()}
    return [name for name in known if name in names]


def term_nodes(spec: DesignSpec) -> list[Sequence[Node]]:
    """The variables of each term and offset of the formula."""
    terms = [entry.term.variables for schema in spec.schemas for entry in schema.terms]
    return [*terms, *([node] for schema in spec.schemas for node in schema.formula.offsets)]


@quietly
def gather_reference(model: Model) -> Reference:
    sample, spec = model.sample, model.spec
    terms, selection, coerced = term_nodes(spec), sample.recipe.selection, _coerced(spec)
    names = columns_of((node for nodes in terms for node in nodes), spec.columns)
    parts = sample.scope.gather(partial(_survey, names, coerced, spec.offset, selection))
    surveys = {name: [part[0][name] for part in parts] for name in names}
    values = {name: _values(surveys[name], name, name in coerced, spec) for name in names}
    factors = [name for name in names if name in coerced or surveys[name][0].kind != "number"]
    ranges = {
        name: max(s.high for s in found) - min(s.low for s in found)
        for name, found in surveys.items()
        if name not in factors and np.ndim(found[0].total) == 0
    }
    varying = {name: held for name, held in values.items() if len(held) > 1}
    groups = [tuple(varying)]
    if math.prod(map(len, varying.values())) > limits.GRID_CELLS:
        groups = list(dict.fromkeys(tuple(columns_of(nodes, varying)) for nodes in terms))
        groups = [g for g in groups if math.prod(len(varying[n]) for n in g) <= limits.GRID_CELLS]
    reader = sample.recipe.response
    trials = reader.variable.node if reader and len(reader.variable.suffixes) > 1 else None
    weights = list(filter(None, [sample.request.weights, trials]))
    tables = sample.scope.gather(partial(_count, varying, groups, weights, selection))
    counts = [Counts(g, np.sum([part[k] for part in tables], axis=0)) for k, g in enumerate(groups)]
    offset = sum(part[1] for part in parts) / sample.source.rows
    return Reference(values, factors, ranges, counts, offset, model.means_df())


def _coerced(spec: DesignSpec) -> set[str]:
    """The columns inside factor(), cut() and the like. A comparison such as x > 1 is not one."""
    variables = [variable for schema in spec.schemas for variable in schema.variables.values()]
    nodes = [v.node for v in variables if v.levels not in (None, ("FALSE", "TRUE"))]
    calls = (node for v in variables for node in v.node.walk() if isinstance(node, Call))
    nodes += [call for call in calls if call.function in _MAKES_LEVELS]
    return {name for node in nodes for name in node.names()}


class _Survey(NamedTuple):
    """One column in one part of the data."""

    kind: str
    distinct: list[Value] | None
    """None where there are too many to keep."""
    total: Any = 0.0
    rows: int = 0
    low: float = math.inf
    high: float = -math.inf


def _used(node: Node, part: Scope, used: Bools | None) -> Vector:
    vector = evaluate(node, part) if isinstance(node, syntax.Name) else per_row(node, part)
    return vector if used is None else vector._replace(data=vector.data[used])


def _survey(
    names: Sequence[str], coerced: set[str], offset: Node | None, selection: Selection, part: Scope
) -> tuple[dict[str, _Survey], float]:
    part = part.forked()
    used = selection.rows(part).used
    surveys = {n: _survey_column(_used(syntax.name(n), part, used), n in coerced) for n in names}
    return surveys, float(_used(offset, part, used).floats.sum()) if offset else 0.0


def _survey_column(vector: Vector, is_coerced: bool) -> _Survey:
    if vector.is_coded:
        missing = [] if vector.is_clean() else [None]
        return _Survey(vector.kind, [*vectors.used_levels(vector), *missing])
    data = vector.floats if vector.is_clean() else vector.floats[~vector.missing()]
    if data.ndim == 2:
        return _Survey("number", None, data.sum(axis=0), len(data))
    low, high = float(data.min(initial=math.inf)), float(data.max(initial=-math.inf))
    distinct = None
    if is_coerced:
        distinct = vectors.distinct_values(vector)[: limits.GRID_VALUES + 1].tolist()
    elif all(((rows == low) | (rows == high)).all() for rows in (data[:100], data)):
        is_whole = vector.data.dtype.kind in "iu"
        distinct = [int(end) if is_whole else end for end in (low, high) if len(data)]
    return _Survey(vector.kind, distinct, float(data.sum()), len(data), low, high)


def _values(parts: Sequence[_Survey], name: str, is_coerced: bool, spec: DesignSpec) -> list[Value]:
    kind, found = parts[0].kind, {value for part in parts for value in part.distinct or ()}
    if kind == "logical":
        return sorted(map(bool, found))
    if kind != "number":
        learned = spec.learned.types.get(name)
        order = learned.levels if learned and kind == "factor" else ()
        first = [level for level in order or parts[0].distinct or () if kind == "factor"]
        rest = sorted(found - {None, *first}, key=sort_key)
        return [level for level in dict.fromkeys([*first, *rest, None]) if level in found]
    is_complete = all(part.distinct is not None for part in parts)
    if is_complete and (is_coerced or len(found) <= 2):
        return sorted(found) if len(found) <= limits.GRID_VALUES else []
    mean = sum(part.total for part in parts) / np.float64(sum(part.rows for part in parts))
    return [mean.tolist()]


def _codes(vector: Vector, values: Sequence[Value]) -> Ints:
    if not vector.is_coded:
        return np.minimum(np.searchsorted(values, vector.data), len(values) - 1)
    return vector.by_level(vectors.positions_in(vector.levels, values), len(values) - 1)


def _count(
    values: Mapping[str, Sequence[Value]],
    groups: Sequence[tuple[str, ...]],
    weights: Sequence[Node],
    selection: Selection,
    part: Scope,
) -> list[Floats]:
    """A row weighs its prior weight times its number of trials, as in emmeans."""
    part = part.forked()
    used, _, rows, _ = selection.rows(part)
    codes = {n: _codes(_used(syntax.name(n), part, used), held) for n, held in values.items()}
    by_row = np.ones(rows)
    for node in weights:
        factor = _used(node, part, used).floats
        by_row *= factor.sum(axis=1) if factor.ndim == 2 else factor
    tables = []
    for group in groups:
        shape, cells = [len(values[name]) for name in group], np.zeros(rows, np.intp)
        for name, size in zip(group, shape, strict=True):
            cells = cells * size + codes[name]
        tables.append(np.bincount(cells, by_row, math.prod(shape)).reshape(shape).astype(float))
    return tables
