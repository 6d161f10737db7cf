"""The normal equations of the effects, once those of the largest factor are eliminated."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyglm.arrays import Floats, spans_of
from pyglm.models.absorbed.dummies import Dummies
from pyglm.models.absorbed.multilevel import Multilevel, reciprocals
from pyglm.models.absorbed.tables import Matrix, entries_by_row, scaled_product

Operator: TypeAlias = Callable[[Floats], Floats]


class Form(NamedTuple):
    """One way to hold the equations, with a block for each factor and each pair of factors."""

    spans: Sequence[slice]
    own: Operator
    """Multiplies by all that is not in `blocks`."""
    blocks: Mapping[tuple[int, int], tuple[Matrix, Matrix]]
    """Each with its transpose."""
    preconditioners: Sequence[Operator]

    def times(self, effects: Floats) -> Floats:
        product, spans = self.own(effects), self.spans
        for (a, b), (block, transposed) in self.blocks.items():
            product[spans[a]] += block @ effects[spans[b]]
            product[spans[b]] += transposed @ effects[spans[a]]
        return product

    def preconditioned(self, residual: Floats) -> Floats:
        return _by_factor(self.preconditioners, self.spans, residual)


def _by_factor(operators: Sequence[Operator], spans: Sequence[slice], values: Floats) -> Floats:
    return np.concatenate([each(values[span]) for each, span in zip(operators, spans, strict=True)])


class Reduced:
    """For one set of weights. Several threads may use it at once."""

    def __init__(self, dummies: Dummies, weights: Floats) -> None:
        self._dummies, self._lock = dummies, threading.Lock()
        first, *others = dummies.order
        if any(table.holds_weights for table in dummies.tables.values()):
            weights = np.ascontiguousarray(weights)
        tables = {pair: table.weighted(weights) for pair, table in dummies.tables.items()}
        self.first = dummies.spans[first]
        places = [np.arange(dummies.spans[j].start, dummies.spans[j].stop) for j in others]
        self.rest = np.concatenate([np.empty(0, np.intp), *places])
        """Where the effects that remain are among all of them."""
        self._spans = spans_of(map(len, places))
        self._links = [(table := tables[first, j], table.T) for j in others]
        if others:  # The margins of a table cost less than a pass over the rows.
            totals = self._links[0][0] @ np.ones(self._spans[0].stop)
        else:
            totals = dummies.sums(weights)
        self.inverse, self._totals = reciprocals(totals), self.from_first(np.ones(len(totals)))
        """Of the weight in each level of the first factor."""
        self._blocks = {
            (a, b): (table := tables[others[a], others[b]], table.T)
            for a, b in combinations(range(len(others)), 2)
        }
        self._written: dict[tuple[int, int], Any] | None = None
        if all(t.nnz < dummies.rows / 2 for t, _ in self._links if not isinstance(t, np.ndarray)):
            self.write_out()

    @property
    def is_written_out(self) -> bool:
        return self._written is not None

    def to_first(self, effects: Floats) -> Floats:
        """The weighted mean of the other factors' effects, in each level of the first."""
        total = np.zeros(len(self.inverse))
        for (table, _), span in zip(self._links, self._spans, strict=True):
            total += table @ effects[span]
        return total * self.inverse

    def from_first(self, means: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(transposed @ means for _, transposed in self._links)])

    def _implied(self, effects: Floats) -> Floats:
        return self._totals * effects - self.from_first(self.to_first(effects))

    def _block(self, pair: tuple[int, int]) -> Multilevel | Matrix:
        left, right = (self._links[j][0] for j in pair)
        through_first = scaled_product(left, self.inverse, right)
        return Multilevel(through_first) if left is right else self._blocks[pair][0] - through_first

    def _is_sparse(self, table: Matrix) -> bool:
        most = 200 if isinstance(table, np.ndarray) else 12
        return bool(np.square(entries_by_row(table)).sum() <= most * self._dummies.rows)

    def write_out(self) -> None:
        """Forms whatever part of the equations is about as small as the data."""
        with self._lock:
            if self._written is None:
                pairs = [(a, a) for a, (t, _) in enumerate(self._links) if self._is_sparse(t)]
                pairs += self._blocks if len(pairs) == len(self._links) else ()
                blocks = self._dummies.each(self._block, pairs)
                self._written = dict(zip(pairs, blocks, strict=True))

    def form(self, *, is_written_out: bool) -> Form:
        """What is written out gives better preconditioners and, if it is all, quicker products."""
        written = (is_written_out and self._written) or {}
        scale, spans = reciprocals(self._totals), self._spans
        solvers = [
            written.get((a, a)) or partial(np.multiply, scale[s]) for a, s in enumerate(spans)
        ]
        if len(written) < len(spans) + len(self._blocks):
            return Form(spans, self._implied, self._blocks, solvers)
        own = partial(_by_factor, [written[a, a].graph.times for a in range(len(spans))], spans)
        return Form(spans, own, {k: (written[k], written[k].T) for k in self._blocks}, solvers)
