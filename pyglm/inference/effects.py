"""What moving one variable does to the linear predictor and the mean, through all its terms."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.design import syntax
from pyglm.design.conversion import as_vector, conformed
from pyglm.design.evaluator import evaluate
from pyglm.design.scope import Scope
from pyglm.design.vectors import Vector
from pyglm.errors import DataError, FitError, listing, suggestion
from pyglm.fitting.model import Model
from pyglm.fitting.solution import RowValues
from pyglm.inference.probabilities import normal_cutoff
from pyglm.inference.sandwich import Covariance
from pyglm.rformat import Frame, labels
from pyglm.sources.block import Block
from pyglm.sources.recipe import open_source
from pyglm.sources.sample import Sample
from pyglm.sources.source import quietly


def variables_of(sample: Sample) -> list[str]:
    """The columns of the data that predictions depend on."""
    nodes = (*sample.formula.predictors, *sample.request.offsets)
    names = dict.fromkeys(name for node in nodes for name in node.names())
    return [name for name in names if name in sample.scope.table.positions]


def require_variable(sample: Sample, name: str) -> None:
    known = variables_of(sample)
    if name not in known:
        raise DataError(
            f"{name!r} is not a variable of the model.{suggestion(str(name), known)} "
            f"Name one of its columns: {listing(known) or 'it has none'}."
        )


@dataclass(frozen=True)
class _Setting:
    """Some columns held at one value each, and then one column shifted."""

    values: Mapping[str, Any]
    shifted: str = ""
    by: float = 0.0

    def __call__(self, scope: Scope) -> Scope:
        columns = {name: _held(scope, name, value) for name, value in self.values.items()}
        if self.shifted:
            column = columns.get(self.shifted) or evaluate(syntax.name(self.shifted), scope)
            columns[self.shifted] = column._replace(data=column.floats + self.by)
        return scope.with_columns(columns)


def _held(scope: Scope, name: str, value: Any) -> Vector:
    given = as_vector(value, name)
    if given.data.size != 1 or not given.is_clean():
        raise DataError(f"{name} must be held at one value that is not missing, not {value!r}.")
    vector = conformed(given, scope.type_of(name), name)
    return vector._replace(data=np.repeat(vector.data, scope.rows))


def _settings(sample: Sample, name: str, delta: Any, at: Mapping[str, Any]) -> list[_Setting]:
    if isinstance(delta, tuple | list) and len(delta) == 2:
        return [_Setting({**at, name: value}) for value in delta]
    kind = sample.scope.type_of(name).kind
    if not isinstance(delta, numbers.Real) or not np.isfinite(float(delta)):
        raise DataError(f"delta must be a number, or a pair (from, to), not {delta!r}.")
    if kind == "number":
        return [_Setting(at), _Setting(at, name, float(delta))]
    variable = sample.schema.variables.get(syntax.as_name(name))
    levels = ("FALSE", "TRUE") if kind == "logical" else (variable and variable.levels) or ()
    if len(levels) == 2 and delta == 1:
        return _settings(sample, name, levels, at)
    example = tuple(levels[:2]) or ("a", "b")
    raise DataError(f"{name} has levels, so say which two to move between: delta={example!r}.")


def _sums(rows: RowValues, weighted: bool, block: Block) -> tuple[float, Floats, Floats]:
    """The weight, the totals on the link and response scales, and their gradients."""
    block = block.weighted()
    weights = block.prior_weights() if weighted else np.ones(block.rows)
    eta = rows.predictors(block)
    mu = rows.family.link.inverse(eta)
    gradients = [block.sums(weights), block.sums(weights * rows.family.link.slope(eta, mu))]
    return float(weights.sum()), np.array([weights @ eta, weights @ mu]), np.array(gradients)


@quietly
def effect(
    model: Model,
    name: str,
    delta: Any,
    at: Mapping[str, Any] | None,
    level: float,
    covariance: Covariance,
    weighted: bool,
) -> Frame:
    sample, cutoff = model.sample, normal_cutoff(level)
    if at is not None and not isinstance(at, Mapping):
        raise DataError(f"at must be a dict such as {{'lwt': 120}}, not a {type(at).__name__}.")
    for column in (name, *(at or {})):
        require_variable(sample, column)
    visit = partial(_sums, model.solution.rows, weighted)
    (weight, before, slopes_before), (_, after, slopes_after) = (
        open_source(sample.scope, replace(sample.recipe, change=setting)).total(visit)
        for setting in _settings(sample, name, delta, at or {})
    )
    estimates, gradients = (after - before) / weight, (slopes_after - slopes_before) / weight
    _require_estimable(model, gradients[0], np.abs(slopes_after[0]) / weight)
    errors = covariance.errors(gradients)
    link, response = estimates[:, None] + np.outer(errors, [0.0, -cutoff, cutoff])
    rows = {"link": link, "ratio": np.exp(link), "response": response}
    if model.family.link.name not in ("logit", "log"):
        del rows["ratio"]
    return Frame(
        np.array(list(rows.values())), labels(rows), labels(["estimate", "lower", "upper"])
    )


def _require_estimable(model: Model, gradient: Floats, sizes: Floats) -> None:
    null_space = model.solution.factorization.null_space
    if (
        null_space is not None
        and (np.abs(gradient @ null_space) > 1e-7 * sizes @ np.abs(null_space) + 1e-10).any()
    ):
        raise FitError(
            "this effect depends on an aliased coefficient, such as that of an empty cell, so the "
            "data does not determine it. Drop the aliased term, or choose other values with at=."
        )
