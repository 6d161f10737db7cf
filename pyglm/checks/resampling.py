"""Refits of a model to its own rows, with each row taken any number of times."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.keys import read_clusters, row_keys
from pyglm.blocks.recipe import check_memory
from pyglm.blocks.sample import Request, draw_sample
from pyglm.blocks.whole_rows import collected, require_local
from pyglm.checks.observed import WEIGHTS
from pyglm.design.selection import Rows
from pyglm.errors import DataError, held_warnings
from pyglm.frames.reading import as_table
from pyglm.frames.tables import MatrixTable, Table
from pyglm.frames.vectors import to_python
from pyglm.interface.model import Model
from pyglm.progress import tracked
from pyglm.rlang import syntax
from pyglm.rlang.scope import Scope


class QuickFits(Protocol):
    """A model's shortcut to many refits, by weighting its design in place of copying rows."""

    @property
    def size(self) -> int:
        """How many to ask for at a time."""

    def __call__(self, counts: NDArray[Any]) -> Floats:
        """Parameters for each row of `counts`. They are NaN where a fit needs the long way."""

    def means(self, parameters: Floats) -> Floats:
        """The predictions for all rows, from each row of `parameters`."""


@contextmanager
def unwarned() -> Iterator[None]:
    """What goes wrong in refits is counted, and not repeated for each of them."""
    token = held_warnings.set([])
    try:
        yield
    finally:
        held_warnings.reset(token)


def batches(count: int, quick: QuickFits | None, what: str) -> Iterator[Ints]:
    """The numbers below `count`, a few at a time and with a progress bar."""
    size = quick.size if quick else 1
    for start in tracked(range(0, count, size), what):
        yield np.arange(start, min(start + size, count))


def as_columns(table: Table, names: Collection[str]) -> dict[str, Any]:
    """As data that can be read again. A pandas frame could not hold a matrix as one column."""
    matrices = {
        n for n in names if isinstance(table, MatrixTable) and table.vector(n).data.ndim == 2
    }
    return {
        n: to_python(table.vector(n)) if n in matrices else table.column(n).array for n in names
    }


def _given_keys(keys: Ints, scope: Scope, rows: Rows) -> NDArray[np.uint64]:
    return (keys if rows.used is None else keys[rows.used]).astype(np.uint64)


class Resampler:
    """Rows are numbered among those that the model used."""

    def __init__(self, model: Model, purpose: str, keeps_all_columns: bool = False) -> None:
        require_local(model.source, purpose)
        self.model, self._sample, self._keeps_all = model, model.sample, keeps_all_columns
        self.rows = model.sample.recipe.selection.rows(model.sample.scope.forked())
        used = self.rows.used
        self._positions = np.arange(self.rows.size) if used is None else np.flatnonzero(used)

    @cached_property
    def sets(self) -> Ints | None:
        """The set of each row, if the likelihood ties rows together, as matching does."""
        keys = self._sample.request.extra
        return keys and pd.factorize(keys(self._sample.scope.forked(), self.rows))[0]

    @cached_property
    def cases(self) -> Ints | None:
        """How many cases each row stands for, if the data is a table of frequencies."""
        if not self.model.weights_count_cases:
            return None
        weights = collected(self.model.source, Block.prior_weights)
        return weights.astype(np.intp) if weights.max() > 1 and not (weights % 1).any() else None

    def units(self, groups: Any, what: str) -> Ints:
        """For each row, the number of its group or else of its set, or else its own."""
        sets = self.sets
        if groups is None:
            return np.arange(self.rows.size) if sets is None else sets
        scope, ways = read_clusters(self._sample, groups, what)
        if len(ways) > 1:
            raise DataError(f"{what}= takes one grouping here. For a combination, write a:b.")
        units: Ints = pd.factorize(row_keys(ways[0], scope, self.rows))[0]
        if not units.any():
            raise DataError(f"{what}= needs at least two groups, and the rows used have one.")
        if sets is not None and len(np.unique(sets * len(units) + units)) > sets.max() + 1:
            raise DataError(f"{what}= splits a matched set. Each group must hold whole sets.")
        return units

    @cached_property
    def _columns(self) -> tuple[Table, list[str]]:
        """Whatever was given as an array becomes a column, so that it follows its rows."""
        scope, table = self._sample.scope, self._sample.scope.table
        nodes = replace(self._sample.request, subset=None).selection().variables
        used = {name: None for node in nodes for name in node.names()}
        names = [name for name in table.positions if self._keeps_all or name in used]
        outside = {*scope.env_by_row(), *scope.given}.intersection(used).difference(names)
        if not outside:
            return table, names
        arrays = {name: to_python(scope.forked().lookup(syntax.name(name))) for name in outside}
        return as_table(as_columns(table, names) | arrays), [*names, *outside]

    def table(self, rows: Ints) -> Table:
        table, names = self._columns
        return table.some(names, self._positions[rows], np.zeros(len(rows), bool))

    @cached_property
    def constants(self) -> dict[str, Any]:
        scope = self._sample.scope
        by_row = scope.env_by_row()
        return {name: value for name, value in scope.env.items() if name not in by_row}

    def refit(self, counts: Ints, *, keeps_bases: bool) -> Model:
        """With `keeps_bases`, knots and centres stay, so that coefficients keep their meaning."""
        rows, request = np.repeat(np.arange(len(counts)), counts), self._sample.request
        if self.sets is not None:  # Each copy of a set is a set of its own.
            copies = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
            keys = self.sets[rows] + copies * len(counts)
            request = replace(request, extra=partial(_given_keys, keys))
        return self._fit(self.table(rows), request, keeps_bases)

    def reweighted(self, cases: Ints) -> Model:
        """A refit with other frequencies. They replace the column of weights, if there is one."""
        table, request = self.table(np.arange(len(cases))), self._sample.request
        node = request.weights if isinstance(request.weights, syntax.Name) else WEIGHTS
        columns = as_columns(table, table.positions) | {node.name: cases}
        return self._fit(as_table(columns), replace(request, weights=node), keeps_bases=True)

    def one_row_a_case(self, cases: Ints) -> Model:
        """The same fit, to the table of frequencies written out."""
        width = self._sample.schema.width
        check_memory(width, width, int(cases.sum()))
        table = self.table(np.repeat(np.arange(len(cases)), cases))
        return self._fit(table, replace(self._sample.request, weights=None), keeps_bases=True)

    def _fit(self, table: Table, request: Request, keeps_bases: bool) -> Model:
        scope = Scope(table, self.constants)
        if keeps_bases:
            scope.learned = self._sample.scope.learned.copy()
        return self.model.on(draw_sample(scope, replace(request, subset=None)))
