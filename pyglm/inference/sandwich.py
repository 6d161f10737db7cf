"""Robust covariances, as in R's sandwich package."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from pyglm.arrays import Floats
from pyglm.errors import FitError, one_of
from pyglm.fitting.model import Model
from pyglm.fitting.solution import RowValues
from pyglm.inference.clusters import clustered_meat
from pyglm.inference.influence import leverages
from pyglm.linalg import Factorization
from pyglm.linalg.qr import upper_triangle
from pyglm.sources.block import Block, Gram
from pyglm.sources.source import quietly

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


class Covariance(NamedTuple):
    """Held in factors: the matrix itself squares the design's condition number."""

    bread: Factorization
    meat: Floats | float
    """In the coordinates that make the bread the identity. The model's own is its dispersion."""
    description: str = ""
    """Empty for the model's own."""
    clusters: float = math.inf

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
        rows = self.bread.full_root() if combinations is None else self.bread.whiten(combinations)
        errors: Floats = np.sqrt(np.maximum(np.vecdot(np.dot(rows, self.meat), rows), 0.0))
        return errors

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
        solve = partial(solve_triangular, triangle, trans="T", check_finite=False)
        distances = solve(gaps)
        if not isinstance(self.meat, np.ndarray):
            return float(distances @ distances / self.meat) if self.meat > 0 else math.nan
        basis = solve(rows)
        sizes, axes = np.linalg.eigh(np.nan_to_num(basis @ self.meat @ basis.T, posinf=0, neginf=0))
        is_regular = sizes[0] > 1e-13 * sizes[-1]
        return float(np.square(distances @ axes) @ (1 / sizes)) if is_regular else math.nan


@quietly
def covariance(model: Model, kind: str | None = None, cluster: object = None) -> Covariance:
    if kind is None and cluster is None:
        return Covariance(model.solution.factorization, model.dispersion)
    if model.is_penalized:
        raise FitError("robust errors are not defined for a Firth fit. Use its profile intervals.")
    nobs, count = model.totals.nobs, math.inf
    if cluster is None:
        kind = one_of("the type of covariance", kind, _LEVERAGE_POWERS)
        meat, description = _meat(model, _LEVERAGE_POWERS[kind]), f"robust ({kind})"
    else:
        kind = one_of("with cluster=, the type of covariance", kind or "HC0", ["HC0", "HC1"])
        meat, count = clustered_meat(model, cluster)
        by = f" by {cluster}" if isinstance(cluster, str) else ""
        description, nobs = f"clustered{by} ({count:,} clusters, {kind})", nobs - 1
    if kind == "HC1":
        meat = meat * nobs / np.float64(model.df_residual)
    return Covariance(model.solution.factorization, meat, description, count)


def _squared_scores(rows: RowValues, root: Floats, power: int, block: Block) -> Floats:
    weights, scores = rows.working(block)
    squares = np.square(scores)
    if not power:
        return squares
    hat = leverages(weights, root, block)
    if (hat == 1).any():
        raise FitError(
            f"HC{power + 1} is not defined here, because a row has leverage 1: it alone "
            "determines a coefficient. Use HC0 or HC1, or merge the level that it stands in."
        )
    return squares / (1 - hat) ** power


def _meat(model: Model, power: int) -> Floats:
    """The cross-products of the scores, in the coordinates that make the bread the identity."""
    root = model.solution.factorization.full_root()
    row_root = model.solution.factorization.row_root()
    squares = partial(_squared_scores, model.solution.rows, row_root, power)

    def gram(block: Block) -> Gram:
        return block.gram(squares(block))

    def whitened_gram(block: Block) -> Floats:
        rows = block.times(root)
        return (rows.T * squares(block)) @ rows

    if model.solution.factorization.is_well_conditioned:
        return model.source.total(gram).assemble(model.source.layout).quadratic(root)
    return model.source.total(whitened_gram, root.shape[1])
