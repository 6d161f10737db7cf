"""The inverse of X'WX, held in factored form."""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, row_dots

ALIAS_TOLERANCE = 1e-11
"""R's: a column is aliased when the earlier ones leave less than this share of its norm."""


class Factorization(NamedTuple):
    """The inverse is root @ root.T + diag(extra), over all the design's columns.

    Its rows and columns are zero where a column was left out or aliased.
    """

    root: Floats
    extra: Floats | None
    estimated: Bools
    pivots: Floats
    """Their product is the determinant of the inverse's square root."""
    null_space: Floats | None = None
    """For each aliased column in order, coefficients that give zero and are 1 on that column."""
    is_well_conditioned: bool = True

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.estimated))

    def solve(self, right: Floats) -> Floats:
        solution: Floats = self.root.dot(self.root.T.dot(right))
        return solution if self.extra is None else solution + (self.extra * right.T).T

    def inverse(self) -> Floats:
        inverse = self.root @ self.root.T
        if self.extra is not None:
            inverse[np.diag_indices_from(inverse)] += self.extra
        return inverse

    def inverse_diagonal(self) -> Floats:
        diagonal: Floats = row_dots(self.root, self.root)
        return diagonal if self.extra is None else diagonal + self.extra

    def standard_errors(self) -> Floats:
        """At unit dispersion. They are finite even where their squares are not."""
        if self.is_well_conditioned:
            return np.sqrt(self.inverse_diagonal())
        return column_norms(self.row_root().T)

    def full_root(self) -> Floats:
        """A matrix whose product with its own transpose is the inverse."""
        if self.extra is None:
            return self.root
        levels, ordinary = np.flatnonzero(self.extra), self.root.shape[1]
        root = np.zeros((len(self.root), ordinary + len(levels)))
        root[:, :ordinary] = self.root
        root[levels, ordinary + np.arange(len(levels))] = np.sqrt(self.extra[levels])
        return root

    def row_root(self) -> Floats:
        """Gives each row of the design the norm that `full_root` does, with far fewer columns.

        The columns that have an `extra` share no row, so one column serves them all.
        """
        if self.extra is None:
            return self.root
        return np.column_stack([self.root, np.sqrt(self.extra)])

    def whiten(self, rows: Floats) -> Floats:
        """rows @ full_root(), which is never written out."""
        if self.extra is None:
            return rows @ self.root
        return np.hstack([rows @ self.root, (rows * np.sqrt(self.extra))[:, self.extra > 0]])

    def log_determinant(self) -> float:
        """Of X'WX."""
        return -2.0 * float(np.log(np.abs(self.pivots)).sum())


def column_norms(matrix: Floats) -> Floats:
    """Without overflow."""
    norms: Floats = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return norms


def rounding_scale(norms: Floats, centred_norms: Floats) -> Floats:
    """A column of zeros is a constant once centred, and leaves that constant's rounding error."""
    scale: Floats = np.maximum(norms, 1e-2 * centred_norms)
    return scale


def uncentre(coefficients: Floats, centres: Floats | None) -> Floats:
    """Turn coefficients of centred columns into the design's own, in place."""
    if centres is not None:
        coefficients[0] -= centres.dot(coefficients)
    return coefficients
