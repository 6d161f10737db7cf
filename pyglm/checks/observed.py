"""Responses beside a model's linear predictors, on the fitted rows or on held-out ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.classes import class_shares
from pyglm.blocks.responses import Response
from pyglm.blocks.scopes import scope_of
from pyglm.blocks.source import Source, quietly
from pyglm.blocks.spec import column_or_expression
from pyglm.blocks.whole_rows import collected, not_in_memory, require_local
from pyglm.design.selection import Selection
from pyglm.errors import DataError, PyglmError, warn
from pyglm.frames.tables import is_dask
from pyglm.interface.model import Model
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Inputs
from pyglm.likelihood.rows import RowLikelihood
from pyglm.rlang import syntax

NewRows: TypeAlias = Callable[[Any, Any], Source]
"""From new data and its offset, the rows as `predict` would use them."""
WEIGHTS = syntax.name("(weights)")


def is_binary(outcome: Outcome) -> bool:
    family = outcome.family
    return family.is_binomial if family else len(outcome.classes) == 2


@dataclass(frozen=True, eq=False)
class Observed:
    """Rows with a response, a prediction and a positive weight."""

    outcome: Outcome
    y: Floats
    weights: Floats
    inputs: Inputs
    exposure: Floats
    """Under a log link, the exponential of the offset. Otherwise 1."""
    is_held_out: bool

    @cached_property
    def means(self) -> Floats:
        """Indexed by class and row, or for a response of numbers by 0 and row."""
        return np.array(self.outcome.mean(self.inputs))

    @cached_property
    def responses(self) -> Floats:
        """In the shape of `means`."""
        return responses_of(self.outcome, self.y)

    def deviances(self) -> Floats:
        """Each row's, before its weight. Outside the GLMs, minus twice its log likelihood."""
        if family := self.outcome.family:
            return 2 * family.exact_half_deviance(self.y, self.inputs[0], self.means[0])
        assert isinstance(self.outcome, RowLikelihood)
        return -2 * self.outcome.rows(self.y, self.inputs).log_lik

    def average(self, by_row: Floats) -> float:
        return float(by_row @ self.weights / self.weights.sum())


def responses_of(outcome: Outcome, y: Floats) -> Floats:
    return class_shares(y, len(outcome.classes)) if outcome.classes else y[None]


def linear_predictors(model: Model, block: Block) -> Floats:
    inputs = model.predictors.inputs(model.parameters.values, block)
    return np.column_stack(inputs[: len(model.predictors.spans)])


def inputs_from(model: Model, predictors: Floats) -> Inputs:
    return [*predictors.T, *model.parameters.values[model.predictors.first_extra :]]


def _has_exposure(model: Model) -> bool:
    return bool(model.spec.offsets) and model.outcome.links[0] == "log"


def _exposure(block: Block) -> Floats:
    assert block.offset is not None
    return np.exp(block.offset)


def _kept(
    model: Model, response: Response, predictors: Floats, exposure: Floats | None, is_new: bool
) -> Observed:
    ones = np.ones(len(response.y))
    weights = ones if response.weights is None else response.weights
    exposure = ones if exposure is None else exposure
    kept = (weights > 0) & (exposure > 0)
    if not kept.any():
        raise DataError("no row of newdata has a response, a prediction and a positive weight.")
    inputs = inputs_from(model, predictors[kept])
    return Observed(model.outcome, response.y[kept], weights[kept], inputs, exposure[kept], is_new)


@quietly
def fitted_rows(model: Model, purpose: str) -> Observed:
    source = model.source
    require_local(source, purpose)
    response = Response(collected(source, lambda b: b.y), collected(source, Block.prior_weights))
    exposure = collected(model.sample.source, _exposure) if _has_exposure(model) else None
    return _kept(
        model, response, collected(source, partial(linear_predictors, model)), exposure, False
    )


@quietly
def observed_rows(
    model: Model, purpose: str, new_rows: NewRows, newdata: Any, weights: Any, offset: Any
) -> Observed:
    """Those of `newdata` or, without any, those that were fitted."""
    model.outcome.require("response")
    if newdata is None:
        if weights is not None or offset is not None:
            raise PyglmError("weights= and offset= are for the rows of newdata: give that too.")
        return fitted_rows(model, purpose)
    if is_dask(newdata):
        raise not_in_memory(purpose)
    predictors = padded_predictors(new_rows(newdata, offset), model)
    response, has_response = _new_response(model, newdata, weights)
    has_prediction = ~np.isnan(predictors.sum(axis=1))
    usable = has_response & has_prediction
    if usable.any() and not usable.all():
        warn(
            f"{np.count_nonzero(~usable):,} of the {len(usable):,} rows of newdata have no "
            "response or no prediction, and are left out."
        )
    own = has_prediction[has_response]
    response = Response(
        response.y[own], None if response.weights is None else response.weights[own]
    )
    exposure = None
    if _has_exposure(model):
        exposure = model.spec.rows(newdata, offset).per_row(_exposure).to_numpy()[usable]
    return _kept(model, response, predictors[usable], exposure, True)


def padded_predictors(source: Source, model: Model) -> Floats:
    """The linear predictors of every row of new data, NaN where it is incomplete."""
    return np.asarray(source.per_row(partial(linear_predictors, model), model.outcome.parts))


def _new_response(model: Model, newdata: Any, weights: Any) -> tuple[Response, Bools]:
    """Coded as in fitting, and which rows have one."""
    sample, node = model.sample, model.sample.request.weights
    assert sample.recipe.response is not None
    own = sample.scope
    constants = {name: value for name, value in own.env.items() if not own.is_per_row(name)}
    scope = scope_of(newdata, is_kept=False).for_new_data(constants, own.learned)
    scope.new_level_remedy = "or leave the row out"
    if isinstance(weights, str):
        node = column_or_expression(weights, scope)
        scope.is_new_data = False  # The fit need not have read the columns that these name.
        Selection((node,)).rows(scope)
        scope.is_new_data = True
    elif weights is not None:
        values = scope.repeated(weights) if np.ndim(weights) == 0 else weights
        scope, node = scope.attach(WEIGHTS.name, values), WEIGHTS
    elif node and node.label == WEIGHTS.label:
        raise DataError(
            "the weights were given as an array, which says nothing about new rows. Pass theirs "
            "as weights=, or weights=1 to count each row once."
        )
    variables = sample.recipe.response.variable.node, *filter(None, [node])
    rows = Selection(variables).rows(scope)
    response = replace(sample.recipe, weights=node).read_response(scope, rows)
    if model.outcome.classes and response.y.min(initial=0) < 0:
        raise DataError("newdata has a class that had no weight in fitting. Leave its rows out.")
    return response, np.ones(scope.rows, bool) if rows.used is None else rows.used
