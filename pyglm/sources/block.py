"""Some rows of a design with their response, and the products that fitting needs from them."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats, Ints
from pyglm.linalg import CrossProducts
from pyglm.sources import scratch
from pyglm.sources.layout import Layout

STRIP = 512
"""BLAS has quick kernels for small matrices, so narrow products are taken in strips of rows."""
_NARROW = 32
_FEWEST_ELIMINATED_LEVELS = 40


class Group(NamedTuple):
    codes: Ints
    values: Floats | None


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

    @property
    def rows(self) -> int:
        return len(self.y)

    def prior_weights(self) -> Floats:
        return np.ones(self.rows) if self.weights is None else self.weights

    def take(self, rows: slice | Bools) -> "Block":
        groups = tuple(Group(c[rows], None if v is None else v[rows]) for c, v in self.groups)
        others: list[Any] = [None if values is None else values[rows] for values in self[3:]]
        return Block(self.layout, self.dense[:, rows], groups, *others)

    def weighted(self) -> "Block":
        """Without the rows of zero weight: they take no part, so their means need not be valid."""
        return self if self.weights is None or self.weights.all() else self.take(self.weights > 0)

    def split(self, width: int) -> Iterator["Block"]:
        """Parts small enough to be expanded to `width` numbers a row."""
        step = max(2**16 // width, 1024, 2 * width) if width else self.rows
        if self.rows <= step:
            return iter([self])
        return (self.take(slice(start, start + step)) for start in range(0, self.rows, step))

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
        return np.concatenate([np.vecdot(rows, rows) for rows in parts])

    def columns(self, wanted: Ints, *, centred: bool = False) -> Floats:
        """Some columns of the design, written out."""
        choice = np.zeros((self.layout.width, len(wanted)))
        choice[wanted, np.arange(len(wanted))] = 1.0
        return self.times(choice, centred=centred)

    def sums(self, by_row: Floats) -> Floats:
        """X.T @ by_row."""
        layout = self.layout
        sums: Floats = self.dense.dot(by_row)
        if not layout.is_plain:
            dense, sums = sums, np.zeros(layout.width)
            sums[layout.dense_columns] = dense
            for (codes, values), group in zip(self.groups, layout.groups, strict=True):
                weights = by_row if values is None else by_row * values
                sums[group.columns] = group.collect(_count(codes, weights, group.coding.levels))
        if layout.centres is not None:
            sums += sums[0] * layout.centres
        return sums

    def gram(self, weights: Floats) -> "Gram":
        """The parts of X'WX, for weights that are not negative."""
        dense, is_wide = self.dense, len(self.dense) > _NARROW
        if dense.size > scratch.MOST and self.rows > 8 * len(dense) and not self.groups:
            halves = slice(self.rows // 2), slice(self.rows // 2, None)
            first, second = (self.take(half).gram(weights[half]) for half in halves)
            return Gram(first.dense + second.dense)
        scaled = scratch.borrow(dense)
        np.multiply(dense, np.sqrt(weights) if is_wide else weights, out=scaled)
        gram = Gram(scaled @ scaled.T if is_wide else _narrow_product(scaled, dense))
        if self.groups:
            weighted = np.multiply(dense, weights, out=scaled) if is_wide else scaled
            gram = Gram(gram.dense, *self._group_products(weights, weighted))
        scratch.give_back(scaled)
        return gram

    def _group_products(self, weights: Floats, weighted: Floats) -> list[tuple[Floats, ...]]:
        layout = self.layout
        groups = [
            (codes.astype(np.intp), values, group.coding.levels)
            for (codes, values), group in zip(self.groups, layout.groups, strict=True)
        ]
        with_dense, diagonals = list[Floats](), list[Floats]()
        for codes, values, cells in groups:
            table: Floats = np.empty((len(weighted), cells))
            for j in range(len(weighted)):
                table[j] = _count(codes, _scaled(weighted[j], values), cells)
            with_dense.append(table)
            is_counted = layout.has_intercept and values is None
            diagonals.append(
                table[0] if is_counted else _count(codes, _scaled(weights, values, values), cells)
            )
        pairs: list[Floats] = [
            _count(a * b_cells + b, _scaled(weights, u, v), a_cells * b_cells).reshape(a_cells, -1)
            for (a, u, a_cells), (b, v, b_cells) in itertools.combinations(groups, 2)
        ]
        return [tuple(with_dense), tuple(diagonals), tuple(pairs)]


def _count(codes: Ints, weights: Floats, cells: int) -> Floats:
    return np.bincount(codes, weights, cells)  # type: ignore[return-value]


def _scaled(values: Floats, *factors: Floats | None) -> Floats:
    for factor in factors:
        values = values if factor is None else values * factor
    return values


def _narrow_product(left: Floats, right: Floats) -> Floats:
    columns, rows = left.shape
    strips = rows // STRIP
    if strips < 4 or not columns:
        return np.asarray(left.dot(right.T))
    whole = strips * STRIP
    lefts = left[:, :whole].reshape(columns, strips, STRIP).transpose(1, 0, 2)
    rights = right[:, :whole].reshape(columns, strips, STRIP).transpose(1, 2, 0)
    product: Floats = np.add.reduce(lefts @ rights)
    return product if whole == rows else product + left[:, whole:] @ right[:, whole:].T


class Gram(NamedTuple):
    """Cross-products by dense column and by cell. They are added over blocks, then assembled."""

    dense: Floats
    with_dense: tuple[Floats, ...] = ()
    diagonals: tuple[Floats, ...] = ()
    pairs: tuple[Floats, ...] = ()

    def assemble(self, layout: Layout) -> CrossProducts:
        groups = layout.groups
        if not groups:
            return CrossProducts(layout.width, layout.dense_columns, self.dense, layout.centres)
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
