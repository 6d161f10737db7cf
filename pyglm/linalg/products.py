"""The weighted cross-products of a design, X'WX."""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints

NO_COLUMNS = np.empty(0, np.intp)
_NOTHING = np.empty(0)


class CrossProducts(NamedTuple):
    """`columns` and `levels` are positions in the design.

    `levels` are the columns of its largest factor. They share no row, so their own products are
    just `diagonal`. With `centres`, the first column is all ones and the others are centred.
    """

    width: int
    columns: Ints
    matrix: Floats
    centres: Floats | None = None
    levels: Ints = NO_COLUMNS
    cross: Floats = _NOTHING
    diagonal: Floats = _NOTHING

    def select(self, wanted: Bools) -> "CrossProducts":
        if np.count_nonzero(wanted) == self.width:
            return self
        # Only a model with the intercept can absorb the centres.
        whole = self if wanted[0] else self._uncentred()
        kept = wanted[self.columns].nonzero()[0]
        matrix = whole.matrix.take(kept, 0).take(kept, 1)
        selected = CrossProducts(self.width, self.columns[kept], matrix, whole.centres)
        if not len(self.levels):
            return selected
        kept_levels = wanted[self.levels]
        return selected._replace(
            levels=self.levels[kept_levels],
            cross=whole.cross[kept_levels][:, kept],
            diagonal=self.diagonal[kept_levels],
        )

    def _uncentred(self) -> "CrossProducts":
        if self.centres is None:
            return self
        centres = self.centres[self.columns]
        matrix = self.matrix + self.matrix[:, :1] * centres
        matrix += centres[:, None] * matrix[0]
        cross = self.cross + self.cross[:, :1] * centres if len(self.levels) else self.cross
        return self._replace(matrix=matrix, cross=cross, centres=None)

    def squares(self, *, centred: bool = False) -> Floats:
        """The squared norm of each column of the design; 0 for those that are absent."""
        squares = np.zeros(self.width)
        squares[self.columns] = (self if centred else self._uncentred()).matrix.diagonal()
        squares[self.levels] = self.diagonal
        return squares

    def quadratic(self, vectors: Floats) -> Floats:
        """vectors' X'WX vectors, for coefficients of the design's own, uncentred columns."""
        if self.centres is not None:
            vectors = vectors.copy()
            vectors[0] += self.centres @ vectors
        columns, matrix = self.in_order()
        return vectors[columns].T @ matrix @ vectors[columns]

    def full(self, *, centred: bool = False) -> Floats:
        """As one matrix over all the design's columns; 0 for those that are absent."""
        own = self if centred else self._uncentred()
        full = np.zeros((self.width, self.width))
        full[np.ix_(own.columns, own.columns)] = own.matrix
        if len(own.levels):
            full[np.ix_(own.levels, own.columns)] = own.cross
            full[np.ix_(own.columns, own.levels)] = own.cross.T
            full[own.levels, own.levels] = own.diagonal
        return full

    def in_order(self) -> tuple[Ints, Floats]:
        """The columns in the design's order, and their full matrix."""
        matrix = self.matrix
        if len(self.levels):
            matrix = np.block([[matrix, self.cross.T], [self.cross, np.diag(self.diagonal)]])
        columns = np.concatenate([self.columns, self.levels])
        order = np.argsort(columns)
        return columns[order], matrix[np.ix_(order, order)]
