"""Weighted least squares on the absorbed factors alone, in memory for rows plus levels.

The factor with the most levels is eliminated exactly. Conjugate gradients solve for the others,
on the sparse tables of weights between factors.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.models.absorbed.factors import Factor
from pyglm.models.absorbed.multilevel import Multilevel, reciprocals
from pyglm.models.absorbed.tables import Matrix, Table, entries_by_row, scaled_product

_MOST_ITERATIONS = 10_000
_STRIP = 2**15
_PATIENCE = 12
"""A solve that needs more iterations than this is worth a better preconditioner."""
_ROUNDING = 1e-26
"""The share of a sum of squares that is only rounding error."""
_STAGNATION = 1e-15
"""Below this share, an iteration that is getting worse has met rounding error and would drift."""


class Dummies:
    """The design with a column for each level of each factor, which is never written out."""

    def __init__(self, factors: Sequence[Factor], rows: int) -> None:
        self.factors, self.rows = factors, rows
        ends = [0, *accumulate(factor.size for factor in factors)]
        self.spans, self.size = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self.order = sorted(range(len(factors)), key=lambda j: -factors[j].size)
        self.strips = [slice(start, start + _STRIP) for start in range(0, rows, _STRIP)]
        """Work on one strip of rows at a time stays in the processor's cache."""
        pairs = combinations(self.order, 2)
        self.tables = {(i, j): Table(factors[i], factors[j]) for i, j in pairs}

    def add_to(self, values: Floats, effects: Floats) -> Floats:
        """Adds each row's effects to `values`, in place."""
        each = [(f.codes, effects[span]) for f, span in zip(self.factors, self.spans, strict=True)]
        each = [(codes, own) for codes, own in each if own.any()]
        for rows in self.strips:
            for codes, own in each:
                values[rows] += own.take(codes[rows])
        return values

    def times(self, effects: Floats) -> Floats:
        return self.add_to(np.zeros(self.rows), effects)

    def sums(self, by_row: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(factor.sums(by_row) for factor in self.factors)])


class Projected(NamedTuple):
    effects: Floats
    explained: float
    """The weighted sum of squares that they account for."""
    remainder: Floats
    """The weighted sum of the residuals in each level, which is zero if the effects are exact."""


class Projection:
    """The normal equations of the effects under one set of weights."""

    def __init__(self, dummies: Dummies, weights: Floats) -> None:
        self._dummies, self.weights = dummies, weights
        if not dummies.factors:
            return
        first, *self._others = dummies.order
        tables = {pair: table.weighted(weights) for pair, table in dummies.tables.items()}
        self._first = dummies.spans[first]
        ends = [0, *accumulate(dummies.factors[j].size for j in self._others)]
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self._links = [(table := tables[first, j], table.T) for j in self._others]
        if self._links:  # The margins of a table cost less than a pass over the rows.
            totals = self._links[0][0] @ np.ones(self._spans[0].stop)
        else:
            totals = dummies.sums(weights)
        self._inverse, self._totals = reciprocals(totals), self._from_first(np.ones(len(totals)))
        self._blocks = {
            (a, b): (table := tables[self._others[a], self._others[b]], table.T)
            for a, b in combinations(range(len(self._others)), 2)
        }
        self._own: Sequence[Callable[[Floats], Floats]] = []
        """Once the reduced system is written out, its diagonal blocks. `_blocks` has the others."""
        scale = reciprocals(self._totals)
        self._preconditioners: list[Callable[[Floats], Floats]] = [
            partial(np.multiply, scale[span]) for span in self._spans
        ]
        self._is_improved = False
        if all(t.nnz < dummies.rows / 2 for t, _ in self._links if not isinstance(t, np.ndarray)):
            self._improve()

    def _rest(self, by_level: Floats) -> Floats:
        """The entries of the factors that are not eliminated."""
        return np.concatenate(
            [np.empty(0), *(by_level[self._dummies.spans[j]] for j in self._others)]
        )

    def _through_first(self, a: int, b: int) -> Matrix:
        """How the first factor links the levels of two others."""
        return scaled_product(self._links[a][0], self._inverse, self._links[b][0])

    def _improve(self) -> None:
        """Writes out whatever part of the reduced system is about as small as the data."""
        self._is_improved, own = True, []
        for a, (table, _) in enumerate(self._links):
            most = 200 if isinstance(table, np.ndarray) else 12
            if np.square(entries_by_row(table)).sum() <= most * self._dummies.rows:
                self._preconditioners[a] = multilevel = Multilevel(self._through_first(a, a))
                own.append(multilevel.graph.times)
        if len(own) == len(self._links):
            self._own = own
            for pair, (table, _) in self._blocks.items():
                self._blocks[pair] = (reduced := table - self._through_first(*pair)), reduced.T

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
        if self._own:
            pairs = zip(self._own, self._spans, strict=True)
            product = np.concatenate([times(effects[span]) for times, span in pairs])
        else:
            product = self._totals * effects - self._from_first(self._to_first(effects))
        for (a, b), (block, transposed) in self._blocks.items():
            product[self._spans[a]] += block @ effects[self._spans[b]]
            product[self._spans[b]] += transposed @ effects[self._spans[a]]
        return product

    def _preconditioned(self, residual: Floats) -> Floats:
        pairs = zip(self._preconditioners, self._spans, strict=True)
        return np.concatenate([solve(residual[span]) for solve, span in pairs])

    def solve(
        self, weighted: Floats, squares: float, tolerance: float, forcing: float = 0.0
    ) -> Projected:
        """Fits the effects to a variable, given times the weights and with its sum of squares.

        What the effects could still explain is at most about `tolerance` of what they leave, or
        `forcing` of what they have explained.
        """
        if not math.isfinite(squares):
            raise FitError("a variable has values too large to fit. Rescale it.")
        sums = self._dummies.sums(weighted)
        effects, remainder = np.zeros((2, len(sums)))
        if not len(sums):
            return Projected(effects, 0.0, remainder)
        means = sums[self._first] * self._inverse
        if self._others:
            explained = float(means @ sums[self._first])
            residual = self._rest(sums) - self._from_first(means)

            def is_enough(size: float, further: float, is_falling: bool) -> bool:
                done, floor = explained + further, _ROUNDING if is_falling else _STAGNATION
                shares = tolerance**2 * (squares - done), forcing**2 * done, floor * squares
                return size <= max(shares)

            rest = self._iterated(residual, is_enough)
            means -= self._to_first(rest)
            for j, span in zip(self._others, self._spans, strict=True):
                own = self._dummies.spans[j]
                effects[own], remainder[own] = rest[span], residual[span]
        effects[self._first] = means
        return Projected(effects, float(effects @ sums), remainder)

    def _iterated(
        self, residual: Floats, is_enough: Callable[[float, float, bool], bool]
    ) -> Floats:
        """Conjugate gradients, which update `residual` in place.

        `is_enough` is given the sum of squares yet to be explained, that explained so far, and
        whether the former is still near its lowest.
        """
        explained, least = 0.0, math.inf
        solution, direction, previous = np.zeros(len(residual)), np.zeros(len(residual)), math.inf
        for iteration in range(_MOST_ITERATIONS):
            if iteration == _PATIENCE and not self._is_improved:
                self._improve()
                previous = least = math.inf
            gradient = self._preconditioned(residual)
            size = float(gradient @ residual)
            if is_enough(size, explained, size < 30 * least):
                return solution
            direction = gradient + size / previous * direction
            product = self._times(direction)
            if not (curvature := float(direction @ product)) > 0:
                break
            solution += size / curvature * direction
            residual -= size / curvature * product
            explained += size * size / curvature
            previous, least = size, min(least, size)
        raise FitError(
            "the absorbed effects did not converge, so there is no fit. Their levels are too "
            "weakly linked, or the weights too uneven. Absorb fewer factors, or merge levels."
        )
