"""The delta method, and the rule for what the data can estimate.

Effects, marginal means and hypotheses are all values with a gradient, and all end here.
"""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.inference.covariance import Covariance
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Predictors


def _is_moved(moves: Floats, sizes: Floats) -> Bools:
    """Whether any change in a row of `moves` is more than the rounding error of its terms."""
    return np.asarray((np.abs(moves) > 1e-6 * sizes + 1e-9).any(axis=1))


class Estimand(NamedTuple):
    """Some functions of the parameters, with a row of `gradient` for each."""

    values: Floats
    gradient: Floats
    sizes: Floats
    """The gradient before any of its terms cancelled, which shows what is only rounding."""

    @classmethod
    def of(cls, values: Floats, gradient: Floats) -> "Estimand":
        return cls(values, gradient, np.abs(gradient))

    @classmethod
    def stacked(cls, estimands: "list[Estimand]") -> "Estimand":
        return cls(*map(np.concatenate, zip(*estimands, strict=True)))

    def combined(self, weights: Floats) -> "Estimand":
        """A weighted sum of the values for each row of `weights`."""
        return Estimand(
            weights @ self.values, weights @ self.gradient, np.abs(weights) @ self.sizes
        )

    def less(self, other: "Estimand") -> "Estimand":
        return Estimand(
            self.values - other.values, self.gradient - other.gradient, self.sizes + other.sizes
        )

    def times(self, factor: float) -> "Estimand":
        return Estimand(self.values * factor, self.gradient * factor, self.sizes * abs(factor))

    def depends_on(self, directions: Floats | None) -> Bools:
        """The values that change as the parameters move along these columns.

        With the null space of the design, these are the values that cannot be estimated.
        """
        if directions is None:
            return np.zeros(len(self.values), bool)
        return _is_moved(self.gradient @ directions, self.sizes @ np.abs(directions))

    def intervals(self, covariance: Covariance, level: float) -> Floats:
        """A row for each value: the estimate and the two ends."""
        reach = covariance.cutoff(level)
        return self.values[:, None] + np.outer(covariance.errors(self.gradient), [0, -reach, reach])


def rows_depending_on(
    outcome: Outcome, predictors: Predictors, values: Floats, directions: Floats, block: Block
) -> Bools:
    """As `Estimand.depends_on`, for the linear predictors of each row."""
    sizes, designs = np.abs(directions), predictors.designs(block)
    size = sizes[predictors.first_extra :].sum(axis=0)
    for design, span in zip(designs, predictors.spans, strict=True):
        size = size + np.abs(design.dense).T @ sizes[span][design.layout.dense_columns]
        size += sizes[span].max(axis=0, initial=0) * bool(design.groups)
    moved = np.zeros(block.rows, bool)
    for derivatives in outcome.gradient("link", predictors.inputs(values, block)):
        moved |= _is_moved(predictors.along(derivatives, directions, block), size)
    return moved
