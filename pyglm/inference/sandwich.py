"""The covariance that `vcov=` and `cluster=` choose: the model's, a robust one or a matrix."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.arrays import Floats
from pyglm.blocks.block import Block, Gram
from pyglm.blocks.source import quietly
from pyglm.errors import FitError, PyglmError, listing, one_of
from pyglm.inference.clusters import clustered_meats, described
from pyglm.inference.covariance import Covariance
from pyglm.interface.model import ByRow, Model
from pyglm.interface.parameters import Derivatives, Predictors
from pyglm.linalg import Factorization

Vcov: TypeAlias = (
    Literal["HC0", "HC1", "HC2", "HC3", "HC4", "iid", "hetero"] | pd.DataFrame | NDArray[Any] | None
)
"""fixest's names, "iid" and "hetero", are for models with absorbed effects."""
_TYPES = ("HC0", "HC1", "HC2", "HC3", "HC4")
_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": -0.5, "HC3": -1.0}
"""Of the correction for a cluster's leverage."""


@quietly
def covariance_of(model: Model, vcov: Vcov = None, cluster: object = None) -> Covariance:
    """The robust ones are those of R's sandwich package."""
    if vcov is None and cluster is None:
        return Covariance(model.bread, model.dispersion, df=model.wald_df(math.inf))
    if vcov is not None and np.ndim(vcov):
        if cluster is not None:
            raise PyglmError("a covariance given as a matrix cannot be clustered. Give only one.")
        return _given(model, vcov)
    kind = one_of("the type of covariance", model.cluster_type if vcov is None else vcov, _TYPES)
    if kind not in ("HC0", "HC1") and model.leverages is None:
        raise FitError(f"{kind} needs leverages, which this model lacks. Use HC0 or HC1.")
    nobs, count = model.nobs, math.inf
    if cluster is None:
        meat, description = _meat(model, kind), f"robust ({kind})"
    else:
        power = _POWERS[one_of("with cluster=, the type of covariance", kind, _POWERS)]
        ways = clustered_meats(model, cluster, power)
        factors = [1.0 if power else way.clusters / (way.clusters - 1) for way in ways]
        meat = np.sum([w.sign * f * w.meat for w, f in zip(ways, factors, strict=True)], axis=0)
        description = described(cluster, ways, kind)
        nobs, count = nobs - 1, min(way.clusters for way in ways)
    if kind == "HC1":
        meat = meat * nobs / np.float64(model.nobs - model.parameters.rank)
    return Covariance(model.bread, meat, description, count, model.wald_df(count))


def _given(model: Model, vcov: Any) -> Covariance:
    """From a frame labelled as `vcov()` is, or a matrix in its order, aliased rows or not."""
    parameters = model.parameters
    shown = np.arange(len(parameters.names))[parameters.tabulated]
    kept = shown[parameters.estimated[shown]]
    names = [parameters.names[j] for j in kept]
    if isinstance(vcov, pd.DataFrame) and vcov.index.inferred_type == "string":
        if absent := [name for name in names if name not in vcov.index or name not in vcov]:
            raise PyglmError(f"the covariance has no row and column for {listing(absent)}.")
        vcov = vcov if list(vcov.index) == list(vcov) == names else vcov.loc[names, names]
    try:
        matrix = np.array(vcov, float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape == (len(shown), len(shown)):
        matrix = matrix[np.ix_(parameters.estimated[shown], parameters.estimated[shown])]
    is_valid = matrix.shape == (len(kept), len(kept)) and np.isfinite(matrix).all()
    if is_valid:
        scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
        is_valid = (np.abs(matrix - matrix.T) <= 1e-6 * scale).all() and (
            matrix.diagonal() >= 0
        ).all()
    if not is_valid:
        raise PyglmError(
            f"vcov must be a type such as 'HC1', or a finite, symmetric {len(kept)} by "
            f"{len(kept)} covariance matrix of {listing(names)}."
        )
    sizes = np.where(matrix.diagonal() > 0, np.sqrt(matrix.diagonal()), 1.0)
    root = np.zeros((len(parameters.names), len(kept)))
    root[kept, np.arange(len(kept))] = sizes
    bread = Factorization(root, None, parameters.estimated, sizes)
    meat = matrix / np.outer(sizes, sizes)
    return Covariance(bread, meat, "from the covariance given", df=model.wald_df(math.inf))


def _inflation(leverages: ByRow, kind: str, mean_leverage: float, block: Block) -> Floats:
    hat = leverages(block)
    if (hat == 1).any():
        raise FitError(
            f"{kind} is not defined here, because a row has leverage 1: it alone determines a "
            "coefficient. Use HC0 or HC1, or merge the level that it stands in."
        )
    power = np.minimum(hat / mean_leverage, 4) if kind == "HC4" else 1 + (kind == "HC3")
    return (1 - hat) ** -power


def _gram(scores: Callable[[Block], Derivatives], inflation: ByRow, block: Block) -> Gram:
    return block.gram(np.square(scores(block)[0]) * inflation(block))


def _whitened_products(
    predictors: Predictors,
    scores: Callable[[Block], Derivatives],
    inflation: ByRow,
    bread: Factorization,
    block: Block,
) -> tuple[Floats, ...]:
    """With an eliminated factor, also the products with its levels and their own diagonal."""
    by_row, inflated = scores(block), inflation(block)
    rows = predictors.along(by_row, bread.root, block)
    corner = (rows.T * inflated) @ rows
    if bread.extra is None:
        return (corner,)
    levels, weights = bread.extra > 0, by_row[0] * inflated
    cross = block.sums(rows * weights[:, None])[levels] * np.sqrt(bread.extra[levels, None])
    return corner, cross, block.sums(weights * by_row[0] * block.times(bread.extra))[levels]


def _no_inflation(block: Block) -> Floats:
    return np.ones(1)


def _meat(model: Model, kind: str) -> Floats:
    """The cross-products of the scores, in the coordinates that make the bread the identity."""
    bread, scores, source = model.bread, model.scores(), model.source
    inflation: ByRow = _no_inflation
    if kind not in ("HC0", "HC1"):
        assert model.leverages is not None
        inflation = partial(_inflation, model.leverages, kind, model.parameters.rank / model.nobs)
    if (
        model.predictors.size == source.layout.width
        and bread.is_well_conditioned
        and bread.extra is None
    ):
        products = source.total(partial(_gram, scores, inflation)).assemble(source.layout)
        return products.quadratic(bread.root)
    visit = partial(_whitened_products, model.predictors, scores, inflation, bread)
    corner, *by_level = source.total(visit, bread.root.shape[1])
    if not by_level:
        return corner
    cross, diagonal = by_level
    return np.block([[corner, cross.T], [cross, np.diag(diagonal)]])
