"""The weighted cross-products of a design, X'WX."""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.linalg.factorization import rounding_scale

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
    is_plain: bool = False
    """Whether `columns` are all of the design's, in order."""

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

    def norms(self) -> Floats:
        """The scale on which a column's rounding error is judged."""
        return rounding_scale(*(np.sqrt(np.abs(self.squares(centred=c))) for c in (False, True)))

    def quadratic(self, vectors: Floats) -> Floats:
        """vectors' X'WX vectors, for coefficients of the design's own, uncentred columns."""
        vectors = self._on_centred(vectors)
        return vectors.T @ self.times(vectors, centred=True)

    def _on_centred(self, coefficients: Floats) -> Floats:
        """The coefficients of the centred columns that give the same linear predictor."""
        if self.centres is not None:
            coefficients = coefficients.copy()
            coefficients[0] += self.centres @ coefficients
        return coefficients

    def times(self, vectors: Floats, *, centred: bool = False) -> Floats:
        """X'WX @ vectors, for a vector or a matrix."""
        vectors = vectors if centred else self._on_centred(vectors)
        product = np.zeros_like(vectors)
        ordinary = vectors[self.columns]
        product[self.columns] = self.matrix @ ordinary
        if len(self.levels):
            by_level = vectors[self.levels]
            product[self.columns] += self.cross.T @ by_level
            product[self.levels] = self.cross @ ordinary + (self.diagonal * by_level.T).T
        if self.centres is not None and not centred:
            product += np.multiply.outer(self.centres, product[0])
        return product

    def full(self, *, centred: bool = False) -> Floats:
        """As one matrix over all the design's columns; 0 for those that are absent."""
        own = self if centred else self._uncentred()
        full = np.zeros((self.width, self.width))
        full[own.columns[:, None], own.columns] = own.matrix
        if len(own.levels):
            full[own.levels[:, None], own.columns] = own.cross
            full[own.columns[:, None], own.levels] = own.cross.T
            full[own.levels, own.levels] = own.diagonal
        return full
