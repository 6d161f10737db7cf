"""Some rows of a design with their response, and the products that fitting needs from them."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats, Ints, highest, lowest, row_dots
from pyglm.blocks.layout import Layout
from pyglm.blocks.products import weighted_products
from pyglm.blocks.tallies import Tally
from pyglm.linalg import CrossProducts

_FEW_NUMBERS = 2**13
_FEWEST_ELIMINATED_LEVELS = 40


class Group(NamedTuple):
    codes: Ints
    values: Floats | None

    def tally(self, cells: int) -> Tally:
        """Sums by cell, each term times its row's entry in `values`."""
        return Tally(self.codes, cells, self.values)

    def crossed(self, other: "Group", other_cells: int) -> "Group":
        """The cells of two groups' cross-tabulation, where the other's vary fastest."""
        both = np.multiply(self.codes, other_cells, dtype=np.intp)
        both += other.codes
        return Group(
            both, other.values if self.values is None else _scaled(self.values, other.values)
        )

    def table(self, other: "Group", weights: Floats, cells: int, other_cells: int) -> Floats:
        """The weighted cross-tabulation of two groups."""
        counts = self.crossed(other, other_cells).tally(cells * other_cells)(weights)
        return counts.reshape(cells, other_cells)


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
                sums[group.columns] = group.collect(rows.tally(group.coding.levels)(by_row.T).T)
        if layout.centres is not None and not centred:
            sums += (layout.centres if sums.ndim == 1 else layout.centres[:, None]) * sums[0]
        return sums

    def gram(self, weights: Floats, *, rough: bool = False) -> "Gram":
        """The parts of X'WX. If `rough`, those of the dense columns may be in single precision."""
        dense = self.dense
        if dense.size <= _FEW_NUMBERS and not self.groups:
            return Gram((dense * weights).dot(dense.T))
        if self.rows and weights[0] == weights[-1] and lowest(weights) == highest(weights):
            squares, *parts = self._gram(None, rough)
            scaled = (tuple(weights[0] * table for table in tables) for tables in parts)
            return Gram(weights[0] * squares, *scaled)
        return self._gram(weights, rough)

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
        dense, *tables = weighted_products(self.dense, weights, other.dense, other._tallies())
        product[left.dense_columns[:, None], right.dense_columns] = dense
        for by_cell, group in zip(tables, right.groups, strict=True):
            product[left.dense_columns[:, None], group.columns] = group.collect(by_cell.T).T
        for x, own in zip(self.groups, left.groups, strict=True):
            tally = x.tally(own.coding.levels)
            _, by_cell = weighted_products(other.dense, weights, self.dense[:0], [tally])
            product[own.columns[:, None], right.dense_columns] = own.collect(by_cell.T)
            for z, group in zip(other.groups, right.groups, strict=True):
                table = x.table(z, weights, own.coding.levels, group.coding.levels)
                product[own.columns[:, None], group.columns] = own.collect(group.collect(table.T).T)
        if left.centres is not None and not centred:
            product += left.centres[:, None] * product[0]
        if right.centres is not None and not centred:
            product += product[:, :1] * right.centres
        return product

    def _tallies(self) -> list[Tally]:
        pairs = zip(self.groups, self.layout.groups, strict=True)
        return [rows.tally(group.coding.levels) for rows, group in pairs]

    def _gram(self, weights: Floats | None, rough: bool) -> "Gram":
        if not self.groups:
            return Gram(weighted_products(self.dense, weights, self.dense, rough=rough)[0])
        layout, groups = self.layout, self.with_long_codes().groups
        cells = [group.coding.levels for group in layout.groups]
        pairs = list(itertools.combinations(range(len(groups)), 2))
        is_plain = [layout.has_intercept and group.values is None for group in groups]
        joint = _paired(cells, is_plain, self.rows)
        alone = [g for g in range(len(groups)) if not any(g in pair for pair in joint)]
        tallies = [
            groups[f].crossed(groups[g], cells[g]).tally(cells[f] * cells[g]) for f, g in joint
        ]
        tallies += [groups[g].tally(cells[g]) for g in alone]
        squares, *tables = weighted_products(self.dense, weights, self.dense, tallies, rough=rough)
        with_dense, crossed = dict(zip(alone, tables[len(joint) :], strict=True)), {}
        for (f, g), table in zip(joint, tables, strict=False):
            both = table.reshape(-1, cells[f], cells[g])
            with_dense[f], with_dense[g] = both @ np.ones(cells[g]), np.ones(cells[f]) @ both
            crossed[f, g] = both[0].copy()
        weights = np.ones(self.rows) if weights is None else weights
        return Gram(
            squares,
            tuple(with_dense[g] for g in range(len(groups))),
            tuple(
                with_dense[g][0]
                if is_plain[g]
                else group.tally(cells[g])(_scaled(weights, group.values))
                for g, group in enumerate(groups)
            ),
            tuple(
                crossed[f, g]
                if (f, g) in crossed
                else groups[f].table(groups[g], weights, cells[f], cells[g])
                for f, g in pairs
            ),
        )


def _paired(cells: list[int], is_plain: list[bool], rows: int) -> list[tuple[int, int]]:
    """Pairs of groups whose joint table is so small that its margins serve them both."""
    pairs, free = [], {g for g, plain in enumerate(is_plain) if plain}
    for f, g in itertools.combinations(sorted(free), 2):
        if {f, g} <= free and 3 * cells[f] * cells[g] < rows:
            pairs.append((f, g))
            free -= {f, g}
    return pairs


def _scaled(values: Floats, factor: Floats | None) -> Floats:
    return values if factor is None else values * factor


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
