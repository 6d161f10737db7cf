"""Some rows of a design with their response, and the products that fitting needs from them."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats, Ints, highest, lowest, row_dots
from pyglm.blocks import scratch
from pyglm.blocks.layout import Layout
from pyglm.blocks.products import row_products, tally, weighted_squares
from pyglm.linalg import CrossProducts

_FEW_NUMBERS = 2**13
_FEWEST_ELIMINATED_LEVELS = 40


class Group(NamedTuple):
    codes: Ints
    values: Floats | None

    def totals(self, by_row: Floats, cells: int) -> Floats:
        """The sum in each cell of `values` times a vector, or times each column of a matrix."""
        return tally(self.codes, _scaled(by_row.T, self.values), cells).T

    def table(self, other: "Group", weights: Floats, cells: int, other_cells: int) -> Floats:
        """The weighted cross-tabulation of two groups, for a vector or each row of a matrix."""
        both = np.multiply(self.codes, other_cells, dtype=np.intp)
        both += other.codes
        by_row = _scaled(weights, self.values, other.values)
        counts = tally(both, by_row, cells * other_cells)
        return counts.reshape(*weights.shape[:-1], cells, other_cells)


class Block(NamedTuple):
    layout: Layout
    dense: Floats
    """One column of the design to a row of this array."""
    groups: tuple[Group, ...]
    y: Floats
    weights: Floats | None
    offset: Floats | None
    trials: Floats | None = None
    extra: NDArray[Any] | None = None
    """Anything else that one computation needs for each row, such as its cluster."""
    parts: tuple["Block", ...] = ()
    """The designs of further linear predictors, over the same rows."""

    @property
    def rows(self) -> int:
        return len(self.y)

    def prior_weights(self) -> Floats:
        return np.ones(self.rows) if self.weights is None else self.weights

    def take(self, rows: slice | Bools) -> "Block":
        groups = tuple(Group(c[rows], None if v is None else v[rows]) for c, v in self.groups)
        others: list[Any] = [None if values is None else values[rows] for values in self[3:-1]]
        others.append(tuple(part.take(rows) for part in self.parts))
        return Block(self.layout, self.dense[:, rows], groups, *others)

    def weighted(self) -> "Block":
        """Without the rows of zero weight: they take no part, so their means need not be valid."""
        return self if self.weights is None or self.weights.all() else self.take(self.weights > 0)

    def split(self, width: int) -> Iterator["Block"]:
        """Parts small enough to be expanded to `width` numbers a row."""
        step = max(2**18 // width, 1024, 2 * width, self.layout.width) if width else self.rows
        if self.rows <= step:
            return iter([self])
        return (self.take(slice(start, start + step)) for start in range(0, self.rows, step))

    def with_long_codes(self) -> "Block":
        """For several products in a row, each of which would otherwise convert the codes."""
        if not self.groups:
            return self
        groups = tuple(Group(c.astype(np.intp, copy=False), values) for c, values in self.groups)
        return Block(self.layout, self.dense, groups, *self[3:])

    def narrowed(self, layout: Layout, dense: Ints, groups: list[int]) -> "Block":
        is_leading = not len(dense) or dense[-1] == len(dense) - 1
        columns = self.dense[: len(dense)] if is_leading else self.dense[dense]
        return Block(layout, columns, tuple(self.groups[g] for g in groups), *self[3:])

    def times(self, coefficients: Floats, *, centred: bool = False) -> Floats:
        """X @ coefficients, for a vector or a matrix."""
        layout = self.layout
        dense = coefficients.copy() if layout.is_plain else coefficients[layout.dense_columns]
        if layout.centres is not None and not centred:
            dense[0] += layout.centres.dot(coefficients)
        product: Floats = self.dense.T.dot(dense)
        if not self.groups:
            return product
        for (codes, values), group in zip(self.groups, layout.groups, strict=True):
            part = group.spread(coefficients).take(codes, axis=0)
            product += part if values is None else (part.T * values).T
        return product

    def predictor(self, coefficients: Floats) -> Floats:
        eta = self.times(coefficients)
        if self.offset is not None:
            eta += self.offset
        return eta

    def squared_norms(self, root: Floats) -> Floats:
        """Of the rows of X @ root, which is never written out whole."""
        parts = (part.times(root) for part in self.split(root.shape[1]))
        return np.concatenate([row_dots(rows, rows) for rows in parts])

    def columns(self, wanted: Ints, *, centred: bool = False) -> Floats:
        """Some columns of the design, written out."""
        choice = np.zeros((self.layout.width, len(wanted)))
        choice[wanted, np.arange(len(wanted))] = 1.0
        return self.times(choice, centred=centred)

    def sums(self, by_row: Floats, centred: bool = False) -> Floats:
        """X.T @ by_row, for a vector or a matrix."""
        layout = self.layout
        sums: Floats = self.dense.dot(by_row)
        if not layout.is_plain:
            dense, sums = sums, np.zeros((layout.width, *by_row.shape[1:]))
            sums[layout.dense_columns] = dense
            for rows, group in zip(self.groups, layout.groups, strict=True):
                sums[group.columns] = group.collect(rows.totals(by_row, group.coding.levels))
        if layout.centres is not None and not centred:
            sums += (layout.centres if sums.ndim == 1 else layout.centres[:, None]) * sums[0]
        return sums

    def gram(self, weights: Floats, *, rough: bool = False) -> "Gram":
        """The parts of X'WX. If `rough`, those of the dense columns may be in single precision."""
        dense = self.dense
        if dense.size <= _FEW_NUMBERS and not self.groups:
            return Gram((dense * weights).dot(dense.T))
        if self.rows and weights[0] == weights[-1] and lowest(weights) == highest(weights):
            parts = self._group_products(np.ones(self.rows), dense) if self.groups else []
            scaled = (tuple(weights[0] * table for table in tables) for tables in parts)
            return Gram(weights[0] * weighted_squares(dense, None, rough=rough), *scaled)
        if not self.groups:
            return Gram(weighted_squares(dense, weights, rough=rough))
        weighted = np.multiply(dense, weights, out=scratch.borrow(dense))
        squares = weighted_squares(dense, weights, weighted, rough=rough)
        gram = Gram(squares, *self._group_products(weights, weighted))
        scratch.give_back(weighted)
        return gram

    def signed_gram(self, weights: Floats, centred: bool = False) -> Floats:
        """X'WX as one matrix, for weights of either sign."""
        gram = self.gram(weights)
        if centred and self.layout.is_plain:
            return gram.dense
        return gram.assemble(self.layout).full(centred=centred)

    def cross(self, other: "Block", weights: Floats, centred: bool = False) -> Floats:
        """X'WZ, where Z is another design over the same rows, for weights of either sign."""
        if other is self:
            return self.signed_gram(weights, centred)
        left, right = self.layout, other.layout
        product = np.zeros((left.width, right.width))
        weighted = np.multiply(self.dense, weights, out=scratch.borrow(self.dense))
        dense = row_products(weighted, other.dense)
        product[np.ix_(left.dense_columns, right.dense_columns)] = dense
        for z, group in zip(other.groups, right.groups, strict=True):
            by_cell = z.totals(weighted.T, group.coding.levels)
            product[np.ix_(left.dense_columns, group.columns)] = group.collect(by_cell).T
        scratch.give_back(weighted)
        for x, own in zip(self.groups, left.groups, strict=True):
            by_cell = x.totals((other.dense * weights).T, own.coding.levels)
            product[np.ix_(own.columns, right.dense_columns)] = own.collect(by_cell)
            for z, group in zip(other.groups, right.groups, strict=True):
                table = x.table(z, weights, own.coding.levels, group.coding.levels)
                product[np.ix_(own.columns, group.columns)] = own.collect(group.collect(table.T).T)
        if left.centres is not None and not centred:
            product += left.centres[:, None] * product[0]
        if right.centres is not None and not centred:
            product += product[:, :1] * right.centres
        return product

    def _group_products(self, weights: Floats, weighted: Floats) -> list[tuple[Floats, ...]]:
        layout = self.layout
        sizes = [group.coding.levels for group in layout.groups]
        groups = list(zip(self.with_long_codes().groups, sizes, strict=True))
        known: dict[int, Floats] = {}
        pairs = []
        for (f, (a, a_cells)), (g, (b, b_cells)) in itertools.combinations(enumerate(groups), 2):
            are_plain = layout.has_intercept and a.values is None and b.values is None
            if are_plain and not {f, g} & known.keys() and 3 * a_cells * b_cells < self.rows:
                # The margins of one small table serve both groups.
                tables = a.table(b, weighted, a_cells, b_cells)
                known[f], known[g] = tables @ np.ones(b_cells), np.ones(a_cells) @ tables
                pairs.append(tables[0].copy())
            else:
                pairs.append(a.table(b, weights, a_cells, b_cells))
        with_dense = [
            known[g] if g in known else group.totals(weighted.T, cells).T
            for g, (group, cells) in enumerate(groups)
        ]
        diagonals = [
            table[0]
            if layout.has_intercept and group.values is None
            else group.totals(_scaled(weights, group.values), cells)
            for (group, cells), table in zip(groups, with_dense, strict=True)
        ]
        return [tuple(with_dense), tuple(diagonals), tuple(pairs)]


def _scaled(values: Floats, *factors: Floats | None) -> Floats:
    for factor in factors:
        values = values if factor is None else values * factor
    return values


class Gram(NamedTuple):
    """Cross-products by dense column and by cell. They are added over blocks, then assembled."""

    dense: Floats
    with_dense: tuple[Floats, ...] = ()
    diagonals: tuple[Floats, ...] = ()
    pairs: tuple[Floats, ...] = ()

    def assemble(self, layout: Layout) -> CrossProducts:
        groups = layout.groups
        if not groups:
            whole = layout.width, layout.dense_columns, self.dense, layout.centres
            return CrossProducts(*whole, is_plain=layout.is_plain)
        pairs = dict(zip(itertools.combinations(range(len(groups)), 2), self.pairs, strict=True))
        # For each group, its products with everything before it.
        strips = [
            group.collect(
                np.vstack(
                    [self.with_dense[g], *(groups[f].collect(pairs[f, g]) for f in range(g))]
                ).T
            )
            for g, group in enumerate(groups)
        ]
        last = groups[-1]
        eliminates = last.coding.matrix is None and len(last.columns) >= _FEWEST_ELIMINATED_LEVELS
        ordinary = groups[: len(groups) - eliminates]
        columns = np.concatenate([layout.dense_columns, *(group.columns for group in ordinary)])
        matrix = np.empty((len(columns), len(columns)))
        start = len(self.dense)
        matrix[:start, :start] = self.dense
        for group, strip, diagonal in zip(ordinary, strips, self.diagonals, strict=False):
            own = slice(start, start + len(group.columns))
            matrix[own, :start], matrix[:start, own] = strip, strip.T
            coding = group.coding.matrix
            matrix[own, own] = (
                np.diag(group.collect(diagonal)) if coding is None else coding.T * diagonal @ coding
            )
            start = own.stop
        products = CrossProducts(layout.width, columns, matrix, layout.centres)
        if not eliminates:
            return products
        diagonal = last.collect(self.diagonals[-1])
        return products._replace(levels=last.columns, cross=strips[-1], diagonal=diagonal)
