"""The design with a column for each level of each absorbed factor, which is never written out."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np

from pyglm.arrays import Floats, spans_of
from pyglm.blocks.source import Tuning
from pyglm.models.absorbed.factors import Factor
from pyglm.models.absorbed.tables import Table

T = TypeVar("T")
U = TypeVar("U")
_STRIP = 2**17


class Dummies:
    def __init__(self, factors: Sequence[Factor], rows: int, tuning: Tuning) -> None:
        self.factors, self.rows, self._tuning = factors, rows, tuning.for_rows(rows)
        sizes = [factor.size for factor in factors]
        self.spans, self.size = spans_of(sizes), sum(sizes)
        self.order = sorted(range(len(factors)), key=lambda j: -sizes[j])
        step = -(-rows // -(-rows // _STRIP))
        self._strips = [slice(start, start + step) for start in range(0, rows, step)]
        pairs = list(combinations(self.order, 2))
        tables = self.each(lambda pair: Table(factors[pair[0]], factors[pair[1]]), pairs)
        self.tables = dict(zip(pairs, tables, strict=True))

    def each(self, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """As `map`, on the threads that so many rows are worth."""
        return list(self._tuning.map(function, items))

    def by_strip(self, visit: Callable[[slice], T]) -> list[T]:
        """Work on one strip of rows at a time stays in the processor's cache."""
        return self.each(visit, self._strips)

    def add_to(self, values: Floats, effects: Floats, rows: slice) -> Floats:
        """Adds to `values`, in place, the effects of these rows."""
        for factor, span in zip(self.factors, self.spans, strict=True):
            if effects[span.start] or effects[span].any():
                values += effects[span].take(factor.codes[rows])
        return values

    def times(self, effects: Floats) -> Floats:
        values = np.zeros(self.rows)
        self.by_strip(lambda rows: self.add_to(values[rows], effects, rows))
        return values

    def sums(self, by_row: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(factor.sums(by_row) for factor in self.factors)])
