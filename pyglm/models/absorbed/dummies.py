"""The design with a column for each level of each absorbed factor, which is never written out."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np

from pyglm.arrays import Floats, spans_of
from pyglm.models.absorbed.factors import Factor
from pyglm.models.absorbed.strips import Strips
from pyglm.models.absorbed.tables import Table

T = TypeVar("T")
U = TypeVar("U")


class Dummies:
    def __init__(self, factors: Sequence[Factor], strips: Strips) -> None:
        self.factors, self.strips, self.rows = factors, strips, strips.rows
        sizes = [factor.size for factor in factors]
        self.spans, self.size = spans_of(sizes), sum(sizes)
        self.order = sorted(range(len(factors)), key=lambda j: -sizes[j])
        pairs = list(combinations(self.order, 2))
        tables = self.each(lambda pair: Table(factors[pair[0]], factors[pair[1]]), pairs)
        self.tables = dict(zip(pairs, tables, strict=True))

    def each(self, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """As `map`, on the threads that so many rows are worth."""
        return list(self.strips.tuning.map(function, items))

    def adder(self, effects: Floats) -> Callable[[Floats, slice], Floats]:
        """Adds to values, in place, the effects of their rows. Both may be several variables'."""
        pairs = zip(self.factors, self.spans, strict=True)
        needed = [
            (f.codes, np.ascontiguousarray(effects[..., s]))
            for f, s in pairs
            if effects[..., s].any()
        ]

        def add_to(values: Floats, rows: slice) -> Floats:
            for codes, own in needed:
                values += own.take(codes[rows], axis=-1)
            return values

        return add_to

    def times(self, effects: Floats) -> Floats:
        values, add_to = np.zeros(self.rows), self.adder(effects)
        list(self.strips.map(lambda strip: add_to(values[strip.rows], strip.rows)))
        return values

    def sums(self, by_row: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(factor.sums(by_row) for factor in self.factors)])
