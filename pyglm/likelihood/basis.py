"""Coordinates in which each design's columns are orthonormal under the prior weights.

Newton's method works in them, so a badly conditioned design does not make its Hessian so.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.layout import Layout
from pyglm.interface.parameters import Derivatives, Predictors, SecondDerivatives, is_zero

_NARROW = 16


def block_diagonal(matrices: Sequence[Floats]) -> Floats:
    """SciPy's checks of its arguments would take a tenth of a small fit."""
    whole = np.zeros((sum(map(len, matrices)), sum(m.shape[1] for m in matrices)))
    row = column = 0
    for matrix in matrices:
        height, width = matrix.shape
        whole[row : row + height, column : column + width] = matrix
        row, column = row + height, column + width
    return whole


@dataclass(frozen=True, eq=False)
class DesignBasis:
    """Combinations of one design's columns, each with a weighted mean square of 1."""

    columns: Floats
    centres: Floats | None
    is_well_conditioned: bool

    @cached_property
    def _centred(self) -> Floats:
        """The same combinations, of the centred columns that blocks store."""
        columns = self.columns.copy()
        if self.centres is not None:
            columns[0] += self.centres @ self.columns
        return columns

    def applied(self, design: Block, products: int = 1) -> tuple[Block, Floats]:
        """A block, and the matrix that takes its centred sums to these coordinates."""
        # Writing the combinations out saves the digits of a badly conditioned design. It also
        # saves time where a narrow design with factors enters many cross-products.
        is_quicker = products > 3 and design.groups and design.layout.width <= _NARROW
        if self.is_well_conditioned and not is_quicker:
            return design, self._centred
        rank = self.columns.shape[1]
        layout = Layout(rank, False, (), np.arange(rank), ())
        dense = np.ascontiguousarray(design.times(self.columns).T)
        return Block(layout, dense, (), design.y, None, None), np.eye(rank)


@dataclass(frozen=True, eq=False)
class Basis:
    """A `DesignBasis` for each linear predictor, and the extra parameters that are free."""

    predictors: Predictors
    designs: Sequence[DesignBasis]
    extras: Floats
    """A unit column for each."""

    @cached_property
    def matrix(self) -> Floats:
        """Takes coordinates to parameters."""
        return block_diagonal([*(basis.columns for basis in self.designs), self.extras])

    @cached_property
    def size(self) -> int:
        return len(self.matrix.T)

    @cached_property
    def _places(self) -> list[slice]:
        """The coordinates of each input. An extra that is held has none."""
        widths = [basis.columns.shape[1] for basis in self.designs]
        return list(Predictors.of([*widths, *self.extras.any(axis=1).astype(int).tolist()]).spans)

    def sums(
        self, first: Derivatives, second: SecondDerivatives, block: Block
    ) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of a weighted sum over the rows, in these coordinates."""
        places, designs = self._places, self._applied(block)
        gradient, hessian = np.zeros(self.size), np.zeros((self.size, self.size))

        def weighted(by_row: Floats | float) -> Floats:
            if block.weights is None and getattr(by_row, "shape", ()) == (block.rows,):
                return by_row  # type: ignore[return-value]
            return block.prior_weights() * by_row

        def total(k: int, by_row: Floats | float) -> Floats:
            if k >= len(designs):
                return np.array([weighted(by_row).sum()])[: places[k].stop - places[k].start]
            design, matrix = designs[k]
            sums: Floats = design.sums(weighted(by_row), centred=True).dot(matrix)
            return sums

        for k, by_row in enumerate(first):
            if not is_zero(by_row):
                gradient[places[k]] = total(k, by_row)
        for (i, j), by_row in second.items():
            if j < len(designs):
                (left, to_left), (right, to_right) = designs[i], designs[j]
                products = left.cross(right, weighted(by_row), centred=True)
                piece: Floats = to_left.T.dot(products).dot(to_right)
            else:
                piece = total(i, by_row)[:, None]
            hessian[places[i], places[j]] = piece
            hessian[places[j], places[i]] = piece.T
        return gradient, hessian

    def _applied(self, block: Block) -> list[tuple[Block, Floats]]:
        """Neighbouring linear predictors that share a design and a basis share the work."""
        products = len(self.designs) * (len(self.designs) + 1) // 2
        applied: list[tuple[Block, Floats]] = []
        last: tuple[object, object] = None, None
        for basis, design in zip(self.designs, self.predictors.designs(block), strict=True):
            is_same = basis is last[0] and design is last[1]
            applied.append(applied[-1] if is_same else basis.applied(design, products))
            last = basis, design
        return applied
