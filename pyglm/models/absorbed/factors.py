"""Absorbed factors as integer codes, and the rows that say nothing about the slopes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.keys import group_vector
from pyglm.blocks.recipe import Recipe
from pyglm.blocks.sample import Sample, draw_sample
from pyglm.blocks.source import Tuning
from pyglm.blocks.tallies import tally
from pyglm.design.selection import Rows, Selection
from pyglm.errors import DataError
from pyglm.families import Family
from pyglm.frames.vectors import Vector, code_type, group_keys, narrow
from pyglm.models.absorbed.formula import AbsorbedFormula
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

_RUN = 2**16


@dataclass(eq=False)
class Factor:
    codes: Ints
    """Every code from 0 up occurs. Their type may be too narrow for arithmetic."""
    counts: Ints
    levels: tuple[Vector, ...]
    """For each variable that the factor combines, its value at each level."""

    @property
    def size(self) -> int:
        return len(self.counts)

    def indices(self) -> Ints:
        """The codes as a sparse array needs them. They stay so, lest they be held twice."""
        self.codes = shortened(self.codes, len(self.codes))
        return self.codes

    @cached_property
    def starts(self) -> Ints | None:
        """The first row of each level, if the rows are sorted by level, as a panel's often are."""
        is_sorted = all((c[1:] >= c[:-1]).all() for c in (self.codes[:1_000], self.codes))
        return np.cumsum(self.counts) - self.counts if is_sorted else None

    def sums(self, by_row: Floats) -> Floats:
        if self.starts is not None:
            return np.add.reduceat(by_row, self.starts)
        runs = runs_of(len(by_row), least=self.size)
        return reduce(np.add, (tally(self.codes[rows], by_row[rows], self.size) for rows in runs))

    def partial_sums(self, values: Floats, rows: slice) -> tuple[slice | Ints, Floats]:
        """Some levels, and what each row of `values` adds to them from these rows."""
        codes = self.codes[rows]
        if self.starts is not None:
            levels = slice(int(codes[0]), int(codes[-1]) + 1)
            return levels, np.add.reduceat(
                values, np.maximum(self.starts[levels] - rows.start, 0), 1
            )
        if self.size > len(codes):  # A table of all the levels would cost more than the rows do.
            return codes.astype(np.intp), values
        return slice(None), tally(codes, values, self.size)

    def is_within(self, other: "Factor") -> bool:
        """Whether each level of this factor occurs with just one level of the other."""
        partners = np.empty(self.size, other.codes.dtype)
        partners[self.codes] = other.codes
        return np.array_equal(_looked_up(partners, self.codes), other.codes)

    def take(self, rows: Bools) -> "Factor":
        codes, counts, present = _renumbered(self.codes[rows], self.size)
        return Factor(codes, counts, _at(self.levels, present))


def shortened(positions: Ints, most: int) -> Ints:
    """In the type that sparse arrays multiply quickest."""
    return positions.astype(np.int32 if most < 2**31 else np.intp, copy=False)


def runs_of(count: int, width: int = 1, least: int = 1) -> list[slice]:
    """Rows that are few enough for temporary arrays of `width` numbers a row."""
    step = max(_RUN // width, least, 2 * width)
    return [slice(start, start + step) for start in range(0, count, step)]


def joint_cells(first: Ints, second: Ints, shape: tuple[int, int]) -> Ints:
    """A number for each pair of codes, in which the second varies fastest."""
    cells = first.astype(code_type(shape[0] * shape[1]))
    cells *= shape[1]
    cells += second
    return cells


# NumPy widens all the codes that it counts or looks up, so these give it a run at a time.
def _counts(codes: Ints, size: int) -> Ints:
    runs = runs_of(len(codes), least=size)
    return sum((np.bincount(codes[r], minlength=size) for r in runs), np.zeros(size, np.intp))


def _looked_up(table: NDArray[Any], codes: Ints) -> NDArray[Any]:
    found = np.empty(len(codes), table.dtype)
    for rows in runs_of(len(codes)):
        found[rows] = table.take(codes[rows])
    return found


def _renumbered(cells: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    """Codes without gaps for numbers below `size`, their counts, and the number behind each."""
    if size > 4 * len(cells):
        codes, present = pd.factorize(cells, sort=True)
        return narrow(codes, len(present)), np.bincount(codes), present.astype(np.intp)
    counts = _counts(cells, size)
    present = np.flatnonzero(counts)
    if len(present) == size:
        return cells, counts, present
    numbers = narrow(np.cumsum(counts > 0) - 1, len(present))
    return _looked_up(numbers, cells), counts[present], present


def _at(levels: Sequence[Vector], places: Ints) -> tuple[Vector, ...]:
    return tuple(_own_labels(vector._replace(data=vector.data[places])) for vector in levels)


def _own_labels(vector: Vector) -> Vector:
    """Without the labels that only other rows have, which are not the model's to keep."""
    if not vector.is_coded:
        return vector
    codes, _, used = _renumbered(vector.data, len(vector.levels))
    if len(used) == len(vector.levels):
        return vector
    labels = tuple(vector.levels[code] for code in used.tolist())
    return vector._replace(data=codes.astype(np.intp), levels=labels)


def _whole_numbers(vector: Vector) -> tuple[Ints, int, int] | None:
    """The values less their lowest, that lowest, and a bound, if the values are whole."""
    data = vector.data
    is_float = data.dtype == np.float64 and vector.precision == "float64"
    if data.dtype.kind != "i" and not is_float:
        return None
    low, high = data.min().item(), data.max().item()
    if not (-(2**52) < low <= high < 2**52 if is_float else high - low < 2**62):
        return None
    cells = np.empty(len(data), code_type(size := int(high) - int(low) + 1))
    for rows in runs_of(len(data)):
        whole = data[rows].astype(np.int64, copy=False)
        if is_float and (whole != data[rows]).any():
            return None
        cells[rows] = whole - int(low) if low else whole
    return cells, int(low), size


def _coded(vector: Vector) -> Factor:
    data = vector.data
    if whole := _whole_numbers(vector):
        cells, low, size = whole
        codes, counts, present = _renumbered(cells, size)
        values = (present + low).astype(float if data.dtype.kind == "f" else np.intp, copy=False)
        return Factor(codes, counts, (_own_labels(vector._replace(data=values)),))
    codes, keys = pd.factorize(group_keys(vector))
    values = np.empty(len(keys), data.dtype)
    values[codes] = data
    return Factor(narrow(codes, len(keys)), np.bincount(codes), (vector._replace(data=values),))


def _combined(first: Factor, second: Factor) -> Factor:
    cells = joint_cells(first.codes, second.codes, (first.size, second.size))
    codes, counts, present = _renumbered(cells, first.size * second.size)
    own, other = np.divmod(present, second.size)
    return Factor(codes, counts, _at(first.levels, own) + _at(second.levels, other))


def read_factors(
    factors: Sequence[Sequence[Node]], scope: Scope, rows: Rows, tuning: Tuning
) -> list[Factor]:
    """Each is the combination of some variables, on the rows used."""
    nodes, each = {n.label: n for f in factors for n in f}, tuning.for_rows(rows.size).map
    vectors = [group_vector(node, scope, rows) for node in nodes.values()]
    coded = dict(zip(nodes, each(_coded, vectors), strict=True))
    return list(each(partial(reduce, _combined), [[coded[n.label] for n in f] for f in factors]))


class Dropped(NamedTuple):
    """How many rows were left out, by cause."""

    weightless: int = 0
    singletons: int = 0
    perfect: int = 0
    """In groups whose responses are all at an edge that only an infinite effect reaches."""


def _informative(
    factors: Sequence[Factor], family: Family, y: Floats, weights: Floats | None
) -> tuple[Bools, Dropped]:
    """Dropping one factor's groups can leave singletons in another, so this repeats."""
    kept = np.ones(len(y), bool) if weights is None else weights > 0
    inside = [y != edge for edge, _ in family.unreachable_edges]
    at_edges = [np.flatnonzero(~marks) for marks in inside]
    weightless, singletons, perfect = len(y) - int(np.count_nonzero(kept)), 0, 0
    # For each factor: the rows left in each level, and those off each edge.
    gone = np.flatnonzero(~kept)
    tallies = [
        np.array([f.counts, *(f.counts - _counts(f.codes[r], f.size) for r in at_edges)])
        for f in factors
    ]
    while True:
        for factor, own in zip(factors, tallies, strict=True):
            for counts, rows in zip(own, [gone, *(gone[m[gone]] for m in inside)], strict=True):
                np.subtract.at(counts, factor.codes[rows], 1)
        is_alone = _in_levels(factors, [t[0] == 1 for t in tallies], kept)
        is_perfect = _in_levels(factors, [(t[0] > 1) & ~t[1:].all(axis=0) for t in tallies], kept)
        if not len(gone := np.flatnonzero(is_alone | is_perfect)):
            return kept, Dropped(weightless, singletons, perfect)
        count = int(np.count_nonzero(is_perfect))
        kept[gone], singletons, perfect = False, singletons + len(gone) - count, perfect + count


def _in_levels(factors: Sequence[Factor], marks: Sequence[Bools], among: Bools) -> Bools:
    found = np.zeros(len(among), bool)
    for factor, marked in zip(factors, marks, strict=True):
        if marked.any():
            found |= _looked_up(marked, factor.codes)
    return found & among


@dataclass(frozen=True, eq=False, kw_only=True)
class _Informative(Selection):
    """The complete rows that also bear on the slopes."""

    formula: AbsorbedFormula
    family: Family
    recipe: Recipe

    def _rows(self, scope: Scope) -> Rows:
        rows = super()._rows(scope)
        factors = read_factors(self.formula.factors, scope, rows, self.recipe.tuning)
        y, weights, _ = self.recipe.read_response(scope, rows)
        return _among(rows, _informative(factors, self.family, y, weights)[0])


def _among(rows: Rows, kept: Bools) -> Rows:
    used = kept
    if rows.used is not None:
        used = rows.used.copy()
        used[rows.used] = kept
    size = int(np.count_nonzero(kept))
    return rows._replace(used=None if size == len(used) else used, size=size)


def informative_sample(
    draw: Callable[[], Sample], family: Family
) -> tuple[Sample, list[Factor], Dropped]:
    """Without singletons, perfectly fitted groups and rows of no weight, as in fixest.

    The whole sample is drawn here, so that its blocks can be freed before fewer are built.
    """
    sample = draw()
    formula, recipe, scope = sample.request.model_formula, sample.recipe, sample.scope.forked()
    assert isinstance(formula, AbsorbedFormula)
    rows = recipe.selection.rows(scope)
    factors = read_factors(formula.factors, scope, rows, recipe.tuning)
    kept, dropped = _informative(factors, family, *recipe.read_response(scope, rows)[:2])
    if not any(dropped):
        return sample, factors, dropped
    if not kept.any():
        raise DataError(
            f"no rows are left to fit: {dropped.singletons:,} are alone in a level of an absorbed "
            f"factor, {dropped.perfect:,} are in levels whose response never varies, and "
            f"{dropped.weightless:,} have no weight. Absorb factors that have fewer levels."
        )
    fields = {name: getattr(recipe.selection, name) for name in Selection.__dataclass_fields__}
    selection = _Informative(**fields, formula=formula, family=family, recipe=recipe)
    scope.selected[selection] = _among(rows, kept)
    request, incomplete = sample.request, sample.incomplete
    del sample
    factors = list(recipe.tuning.for_rows(rows.size).map(lambda f: f.take(kept), factors))
    return replace(draw_sample(scope, request, selection), incomplete=incomplete), factors, dropped
