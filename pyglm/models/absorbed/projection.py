"""Weighted least squares on the absorbed factors alone, in memory for rows plus levels.

The factor with the most levels is eliminated exactly. Conjugate gradients solve for the others,
on the sparse tables of weights between factors.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, combinations, combinations_with_replacement, pairwise

import numpy as np
from scipy import sparse

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.models.absorbed.factors import Factor
from pyglm.models.absorbed.multilevel import Multilevel, reciprocals
from pyglm.models.absorbed.tables import Matrix, Table, entries_by_row, scaled_product

_MOST_ITERATIONS = 10_000
_PATIENCE = 12
"""A solve that needs more iterations than this is worth a better preconditioner."""
_ROUNDING = 1e-26
"""The share of a sum of squares that is only rounding error."""


class Dummies:
    """The design with a column for each level of each factor, which is never written out."""

    def __init__(self, factors: Sequence[Factor], rows: int) -> None:
        self.factors, self.rows = factors, rows
        ends = [0, *accumulate(factor.size for factor in factors)]
        self.spans, self.size = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self.order = sorted(range(len(factors)), key=lambda j: -factors[j].size)
        pairs = combinations(self.order, 2)
        self.tables = {(i, j): Table(factors[i], factors[j]) for i, j in pairs}

    def add_to(self, values: Floats, effects: Floats) -> Floats:
        """Adds each row's effects to `values`, in place."""
        for factor, span in zip(self.factors, self.spans, strict=True):
            values += effects[span].take(factor.codes)
        return values

    def times(self, effects: Floats) -> Floats:
        return self.add_to(np.zeros(self.rows), effects)

    def sums(self, by_row: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(factor.sums(by_row) for factor in self.factors)])


class Projection:
    """The normal equations of the effects under one set of weights."""

    def __init__(self, dummies: Dummies, weights: Floats) -> None:
        self._dummies = dummies
        if not dummies.factors:
            return
        first, *self._others = dummies.order
        tables = {pair: table.weighted(weights) for pair, table in dummies.tables.items()}
        totals = dummies.sums(weights)
        self._first, self._inverse = dummies.spans[first], reciprocals(totals[dummies.spans[first]])
        ends = [0, *accumulate(dummies.factors[j].size for j in self._others)]
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self._totals = self._rest(totals)
        self._links = [(table := tables[first, j], table.T) for j in self._others]
        self._blocks = {
            (a, b): (table := tables[self._others[a], self._others[b]], table.T)
            for a, b in combinations(range(len(self._others)), 2)
        }
        self._reduced: dict[tuple[int, int], tuple[Matrix, Matrix]] | None = None
        scale = reciprocals(self._totals)
        self._preconditioners: list[Callable[[Floats], Floats]] = [
            partial(np.multiply, scale[span]) for span in self._spans
        ]
        self._is_improved = False
        if all(t.nnz < dummies.rows / 2 for t, _ in self._links if sparse.issparse(t)):
            self._improve()

    def _rest(self, by_level: Floats) -> Floats:
        """The entries of the factors that are not eliminated."""
        return np.concatenate(
            [np.empty(0), *(by_level[self._dummies.spans[j]] for j in self._others)]
        )

    def _reduced_block(self, a: int, b: int) -> Matrix:
        """Of the system that is left when the first factor is eliminated."""
        through = scaled_product(self._links[a][0], self._inverse, self._links[b][0])
        if a != b:
            return self._blocks[a, b][0] - through
        return sparse.diags_array(self._totals[self._spans[a]]) - through

    def _improve(self) -> None:
        """Writes out whatever part of the reduced system is about as small as the data."""
        self._is_improved, own = True, {}
        for a, (table, _) in enumerate(self._links):
            is_dense = isinstance(table, np.ndarray)
            if (
                np.square(entries_by_row(table)).sum()
                <= (200 if is_dense else 12) * self._dummies.rows
            ):
                own[a] = self._reduced_block(a, a)
                self._preconditioners[a] = Multilevel(own[a])
        if len(own) == len(self._links):
            self._reduced = {
                (a, b): (block := own[a] if a == b else self._reduced_block(a, b), block.T)
                for a, b in combinations_with_replacement(own, 2)
            }

    def _to_first(self, effects: Floats) -> Floats:
        """The weighted mean of the other factors' effects, in each level of the first."""
        total = np.zeros(len(self._inverse))
        for (table, _), span in zip(self._links, self._spans, strict=True):
            total += table @ effects[span]
        return total * self._inverse

    def _from_first(self, means: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(transposed @ means for _, transposed in self._links)])

    def _times(self, effects: Floats) -> Floats:
        """The reduced system times some effects."""
        if self._reduced:
            product, blocks = np.zeros(len(effects)), self._reduced
        else:
            product = self._totals * effects - self._from_first(self._to_first(effects))
            blocks = self._blocks
        for (a, b), (block, transposed) in blocks.items():
            product[self._spans[a]] += block @ effects[self._spans[b]]
            if a != b:
                product[self._spans[b]] += transposed @ effects[self._spans[a]]
        return product

    def _preconditioned(self, residual: Floats) -> Floats:
        pairs = zip(self._preconditioners, self._spans, strict=True)
        return np.concatenate([solve(residual[span]) for solve, span in pairs])

    def solve(self, weighted: Floats, squares: float, tolerance: float) -> Floats:
        """The effects that best fit a variable, given times the weights, with its sum of squares.

        What the effects could still explain is at most about `tolerance` of what they leave.
        """
        effects = self._dummies.sums(weighted)
        if not len(effects):
            return effects
        means = effects[self._first] * self._inverse
        if self._others:
            left = squares - means @ effects[self._first]
            residual = self._rest(effects) - self._from_first(means)
            rest = self._iterated(residual, left, tolerance**2, _ROUNDING * squares)
            means -= self._to_first(rest)
            for j, span in zip(self._others, self._spans, strict=True):
                effects[self._dummies.spans[j]] = rest[span]
        effects[self._first] = means
        return effects

    def _iterated(self, residual: Floats, left: float, share: float, floor: float) -> Floats:
        """Conjugate gradients. `left` is the sum of squares that is not yet explained."""
        solution, direction, previous = np.zeros(len(residual)), np.zeros(len(residual)), math.inf
        for iteration in range(_MOST_ITERATIONS):
            if iteration == _PATIENCE and not self._is_improved:
                self._improve()
                previous = math.inf
            gradient = self._preconditioned(residual)
            size = float(gradient @ residual)
            if size <= max(share * left, floor):
                return solution
            direction = gradient + size / previous * direction
            product = self._times(direction)
            if not (curvature := float(direction @ product)) > 0:
                break
            solution += size / curvature * direction
            residual -= size / curvature * product
            left, previous = left - size * size / curvature, size
        raise FitError(
            "the absorbed effects did not converge, so there is no fit. Their levels are too "
            "weakly linked, or the weights too uneven. Absorb fewer factors, or merge levels."
        )
