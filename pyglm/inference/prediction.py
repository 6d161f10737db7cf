"""Predictions for each row, with their standard errors and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import SeparationWarning, warn
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import rows_depending_on
from pyglm.interface.model import Model
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Predictors

_MEASURES = ("fit", "se_fit", "lower", "upper")


@dataclass(frozen=True)
class Prediction:
    """A function of a block, with the errors if it has a covariance and the ends if a cut-off."""

    outcome: Outcome
    predictors: Predictors
    values: Floats
    kind: str
    covariance: Covariance | None = None
    cutoff: float | None = None
    noise: float = 0.0
    """For a prediction interval, the variance of a new response whose weight is 1."""

    @classmethod
    def of(
        cls,
        model: Model,
        kind: str,
        covariance: Covariance | None = None,
        level: float | None = None,
    ) -> "Prediction":
        model.outcome.require(kind)
        cutoff = covariance.cutoff(level) if covariance and level is not None else None
        return cls(
            model.outcome, model.predictors, model.parameters.values, kind, covariance, cutoff
        )

    @property
    def labels(self) -> Sequence[Any] | None:
        """None for a single column. With both errors and several columns, pairs."""
        columns = self.outcome.columns(self.kind)
        if self.covariance is None:
            return columns or None
        measures = _MEASURES[: 2 if self.cutoff is None else 4]
        return [(m, column) for m in measures for column in columns] if columns else measures

    def __call__(self, block: Block) -> Floats:
        if self.covariance is None:
            fit = self.outcome.predict(self.kind, self.predictors.inputs(self.values, block))
            return np.transpose(fit) if self.outcome.columns(self.kind) else fit[0]
        parts = block.split(self.covariance.row_width)
        return np.concatenate([self._with_errors(self.covariance, part) for part in parts], 1).T

    def _with_errors(self, covariance: Covariance, block: Block) -> Floats:
        outcome, inputs = self.outcome, self.predictors.inputs(self.values, block)
        fit = np.asarray(outcome.predict(self.kind, inputs))

        def errors_of(kind: str) -> Floats:
            along = [
                partial(self.predictors.along, d, block=block)
                for d in outcome.gradient(kind, inputs)
            ]
            return np.sqrt([covariance.row_variances(times) for times in along])

        errors, scale = errors_of(self.kind), outcome.interval_scale(self.kind)
        if self.cutoff is None:
            return np.concatenate([fit, errors])
        spread = errors if scale == self.kind else errors_of(scale)
        if self.noise:
            spread = np.sqrt(np.square(spread) + self.noise / block.prior_weights())
        margins = self.cutoff * spread
        return np.vstack([fit, errors, *outcome.interval(self.kind, inputs, fit, margins)])

    def on(self, source: Source) -> Any:
        """A Series or a frame, which is lazy on Dask."""
        labels = self.labels
        return source.per_row(self, labels, len(labels) if labels and len(labels) > 4 else 0)


def undetermined_rows(model: Model, directions: Floats) -> "partial[Bools]":
    """A function of a block, which marks the rows whose prediction moves along `directions`."""
    about = model.outcome, model.predictors, model.parameters.values
    return partial(rows_depending_on, *about, directions)


def _count(model: Model, directions: Floats | None, source: Source) -> int:
    if directions is None:
        return 0
    marked = undetermined_rows(model, directions)
    return source.total(lambda block: int(np.count_nonzero(marked(block))), directions.shape[1])


def warn_of_undetermined(model: Model, source: Source, is_new: bool) -> None:
    """Of predictions that rest on an aliased coefficient, or on one with no finite estimate."""
    if is_new and (count := _count(model, model.bread.null_space, source)):
        warn(
            f"{count:,} row(s) of the new data need a coefficient that is aliased (NA), such as "
            "that of an empty cell. Their predictions take it as 0, which is arbitrary."
        )
    if count := _count(model, model.divergent_directions, source):
        warn(
            f"the predictions for {count:,} row(s) rest on a coefficient with no finite estimate "
            "(see the fit's separation). They show only where the iteration stopped, and their "
            "errors mean nothing. Merge the levels concerned, or leave such rows out.",
            SeparationWarning,
        )
