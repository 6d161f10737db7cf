"""The covariance of the slopes, with fixest's small-sample corrections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyglm.arrays import Floats, spans_of
from pyglm.blocks.keys import read_clusters
from pyglm.blocks.source import MemorySource, quietly
from pyglm.design.selection import describe
from pyglm.errors import FitError, PyglmError, one_of
from pyglm.inference.clusters import ClusteredMeat, crossings, described, require_several
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov, covariance_of
from pyglm.models.absorbed.factors import Factor, read_factors
from pyglm.models.absorbed.model import AbsorbedModel
from pyglm.models.absorbed.strips import Strip, Strips

_TYPES = ("iid", "hetero", "HC0", "HC1")


@dataclass(frozen=True, eq=False)
class LabelledCovariance(Covariance):
    label: str = "IID"
    """As fixest prints it."""


@quietly
def slope_covariance(model: AbsorbedModel, vcov: Vcov = None, cluster: object = None) -> Covariance:
    """The type "hetero" is "HC1" with the effects counted. "HC0" corrects for no parameters."""
    if vcov is not None and np.ndim(vcov):
        return covariance_of(model, vcov, cluster)
    if vcov in ("HC2", "HC3", "HC4"):
        raise FitError(
            f"{vcov} needs leverages, which absorbed effects make too costly. Use 'hetero', or "
            "glm() with the factors as terms."
        )
    if isinstance(vcov, str) and (vcov.startswith("~") or vcov in ("cluster", "twoway")):
        raise PyglmError("name the clusters in cluster=, as in cluster='firm + year'.")
    default = "iid" if cluster is None else "HC1"
    kind = one_of("the type of covariance", default if vcov is None else vcov, _TYPES)
    if cluster is not None:
        if kind == "iid":
            raise PyglmError("clustered errors are not 'iid'. Give cluster= alone.")
        return _clustered(model, cluster, is_corrected=kind != "HC0")
    df = model.wald_df(math.inf)
    if kind == "iid":
        return LabelledCovariance(model.bread, model.plain_variance, df=df)
    meat, label = _score_sums(model, [])[1], "Heteroskedasticity-robust"
    meat *= 1.0 if kind == "HC0" else _ratio(model.nobs, model.df_residual)
    label += " (HC0)" * (kind == "HC0")
    return LabelledCovariance(model.bread, meat, f"robust ({kind})", df=df, label=label)


def _ratio(count: int, df: int) -> float:
    return count / df if df > 0 else math.nan


def _root(model: AbsorbedModel) -> Floats:
    return model.bread.root[model.parameters.tabulated]


def _score_sums(model: AbsorbedModel, groupings: Sequence[Factor]) -> tuple[Floats, Floats]:
    """The scores' sums by level, or with no groupings their cross-products.

    They are in the coordinates that make the bread the identity.
    """
    source, by_row, root = model.source, model.scores(), _root(model)
    assert isinstance(source, MemorySource)

    def visit(strip: Strip) -> tuple[Floats, Floats]:
        scores = root.T @ within(strip)
        scores *= by_row(strip.block)[0]
        return scores, np.empty(0) if groupings else scores @ scores.T

    with source.exclusive():
        within, strips = (
            model.projected.within(),
            Strips(source.blocks, model.sample.request.tuning),
        )
        return strips.sums(groupings, visit, root.shape[1])


def _clustered(model: AbsorbedModel, cluster: object, is_corrected: bool) -> Covariance:
    """Effects that are nested in a cluster cost no degrees of freedom."""
    scope, ways = read_clusters(model.sample, cluster)
    rows = model.sample.recipe.selection.rows(model.sample.scope)
    variables, orders = zip(*crossings(ways), strict=True)
    groupings = read_factors(variables, scope, rows, model.sample.request.tuning)
    by_level, meats = _score_sums(model, groupings)[0], []
    spans = spans_of(grouping.size for grouping in groupings)
    for grouping, span, order in zip(groupings, spans, orders, strict=True):
        require_several(grouping.size)
        sums = by_level[:, span]
        meats.append(ClusteredMeat(sums @ sums.T, grouping.size, order))
    count = min(meat.clusters for meat in meats)
    meat = np.sum([way.sign * way.meat for way in meats], axis=0) * count / (count - 1)
    if len(ways) > 1:
        meat = _without_negative_variances(
            meat, _root(model)[model.parameters.estimated[model.parameters.tabulated]]
        )
    if is_corrected:
        nested = [f for f in model.dummies.factors if any(map(f.is_within, groupings[: len(ways)]))]
        meat *= _ratio(model.nobs - 1, model.df_residual + sum(f.size - 1 for f in nested))
    description = described(cluster, meats, "" if is_corrected else "HC0")
    names = " & ".join("^".join(map(describe, way)) for way in ways)
    label = f"Clustered ({names}){'' if is_corrected else ' (HC0)'}"
    return LabelledCovariance(model.bread, meat, description, count, model.wald_df(count), label)


def _without_negative_variances(meat: Floats, root: Floats) -> Floats:
    """Sets the negative eigenvalues of the slopes' covariance to zero, as fixest does."""
    if np.linalg.eigvalsh(meat).min(initial=0) >= 0:
        return meat
    values, axes = np.linalg.eigh(root @ meat @ root.T)
    half = np.linalg.solve(root, axes * np.sqrt(np.maximum(values, 0.0)))
    return half @ half.T
