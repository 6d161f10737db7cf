"""The covariance of a model's parameters, held in factors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from pyglm.arrays import Floats, row_dots
from pyglm.blocks.source import quietly
from pyglm.inference.probabilities import cutoff
from pyglm.linalg import Factorization
from pyglm.linalg.qr import upper_triangle


@dataclass(frozen=True, eq=False)
class Covariance:
    """Held in factors: the matrix itself squares the design's condition number."""

    bread: Factorization
    meat: Floats | float
    """In the coordinates that make the bread the identity. The model's own is its dispersion."""
    description: str = ""
    """Empty for the model's own."""
    clusters: float = math.inf
    df: float = math.inf
    """Of the t distribution for intervals and tests. Infinite for the normal distribution."""

    @quietly
    def matrix(self) -> Floats:
        """Zero where aliased."""
        if not isinstance(self.meat, np.ndarray):
            return self.bread.inverse() * self.meat
        root = self.bread.full_root()
        return root @ self.meat @ root.T

    @quietly
    def errors(self, combinations: Floats | None = None) -> Floats:
        """Of the coefficients, or of a combination of them in each row."""
        if combinations is None and not isinstance(self.meat, np.ndarray):
            return self.bread.standard_errors() * math.sqrt(self.meat)
        rows = self.bread.full_root() if combinations is None else self.bread.whiten(combinations)
        variances: Floats = row_dots(np.dot(rows, self.meat), rows)
        # A two-way clustered variance can be negative, and then there is no standard error.
        return np.sqrt(
            np.where(
                variances < -1e-10 * np.abs(variances).max(initial=0), np.nan, np.abs(variances)
            )
        )

    def cutoff(self, level: float) -> float:
        """How many standard errors an interval reaches on each side."""
        return cutoff(level, self.df)

    @cached_property
    def _row_root(self) -> Floats:
        return self.bread.full_root() if self.description else self.bread.row_root()

    @property
    def row_width(self) -> int:
        """How many numbers a row `row_variances` writes out."""
        return len(self._row_root.T)

    def row_variances(self, times: Callable[[Floats], Floats]) -> Floats:
        """Of a value for each row. `times` multiplies the rows' gradients by a matrix."""
        rows = times(self._row_root)
        variances: Floats = row_dots(np.dot(rows, self.meat), rows)
        return np.maximum(variances, 0.0)

    @quietly
    def wald(self, combinations: Floats, gaps: Floats) -> float:
        """The statistic for independent combinations. NaN where their covariance is singular."""
        if not len(gaps):
            return 0.0
        rows = self.bread.whiten(combinations)
        triangle = upper_triangle(rows.T)
        # The clusters' scores sum to zero, but only to within the fit's tolerance.
        if len(gaps) >= self.clusters or not triangle.diagonal().all():
            return math.nan
        distances = lapack.dtrtrs(triangle, gaps, trans=1)[0]
        if not isinstance(self.meat, np.ndarray):
            return float(distances @ distances / self.meat) if self.meat > 0 else math.nan
        basis = lapack.dtrtrs(triangle, rows, trans=1)[0]
        sizes, axes = np.linalg.eigh(np.nan_to_num(basis @ self.meat @ basis.T, posinf=0, neginf=0))
        is_regular = sizes[0] > 1e-13 * sizes[-1]
        return float(np.square(distances @ axes) @ (1 / sizes)) if is_regular else math.nan
