"""Writes the columns of a design from the values of its variables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Floats, Ints
from pyglm.blocks.block import Block, Group
from pyglm.blocks.layout import GroupLayout, Layout, Multiplier, Values
from pyglm.frames.vectors import narrow

_LONG_ROW = 2**13
"""A longer column is centred as it is copied. Shorter ones are quicker all together."""


class Ingredients(NamedTuple):
    """The variables of some designs, each as one value a row where it can be."""

    values: Values
    bases: Mapping[str, Callable[[Floats], Floats]]
    """For the variables that are a spline of their entry in `values`."""
    positions: Ints | None = None
    """Of the rows used. None stands for all."""

    def at(self, rows: slice) -> Values:
        taken = rows if self.positions is None else self.positions[rows]
        own = {label: column[taken] for label, column in self.values.items()}
        for label, basis in self.bases.items():
            own[label] = basis(own[label])
        return own

    def kept(self) -> "Ingredients":
        """Only the rows used, in memory that the caller cannot write to."""
        used = self.positions
        values = {k: owned(v) if used is None else v[used] for k, v in self.values.items()}
        return Ingredients(values, self.bases)

    def written(self, bare: Block, rows: slice) -> Block:
        """A block that lacks its designs, with them."""
        values = self.at(rows)

        def filled(block: Block) -> Block:
            dense = np.empty((len(block.layout.dense_columns), block.rows))
            return with_design(block, dense, values)

        return filled(bare)._replace(parts=tuple(map(filled, bare.parts)))


def with_design(bare: Block, space: Floats, values: Values) -> Block:
    layout = bare.layout
    groups = tuple(_group(group, values) for group in layout.groups)
    return Block(layout, fill(space, layout, values), groups, *bare[3:])


def fill(dense: Floats, layout: Layout, values: Values) -> Floats:
    row = int(layout.has_intercept)
    dense[:row] = 1.0
    centres = None if layout.centres is None else layout.centres[layout.dense_columns, None]
    is_short = dense.shape[1] < _LONG_ROW
    for piece in layout.pieces:
        here = slice(row, row + len(piece.columns)) if piece.factors else row
        row += len(piece.columns)
        columns = piece.coded(values) if piece.factors else _product(piece.multipliers, values)
        if piece.factors and piece.multipliers:
            columns = np.multiply(columns, _product(piece.multipliers, values), out=dense[here])
        if centres is None or is_short:
            dense[here] = columns
        else:
            np.subtract(columns, centres[here], out=dense[here])
    if centres is not None and is_short:
        dense -= centres
    return dense


def _product(multipliers: Sequence[Multiplier], values: Values) -> NDArray[Any]:
    product = None
    for label, j in multipliers:
        column = values[label] if j is None else values[label][:, j]
        product = column if product is None else np.multiply(product, column, dtype=np.float64)
    assert product is not None
    return product


def _group(layout: GroupLayout, values: Values) -> Group:
    labels = list(layout.factors)
    codes = narrow(values[labels.pop()], layout.coding.levels)
    for label in reversed(labels):
        codes = codes * layout.factors[label] + values[label].astype(codes.dtype, copy=False)
    if not layout.multipliers:
        return Group(owned(codes), None)
    product = _product(layout.multipliers, values).astype(np.float64, copy=False)
    return Group(owned(codes), owned(product))


def owned(values: Any) -> Any:
    """pandas and polars lend their memory read-only, and it may be an array of the caller's."""
    return values if values is None or values.flags.writeable else values.copy()
