"""The cumulative link likelihood: a class is seen when a latent value lies between two cuts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.classes import class_response, class_shares, refuse_measurement
from pyglm.blocks.recipe import open_source
from pyglm.blocks.responses import Response
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly
from pyglm.design.schema import LevelSurvey, Variable
from pyglm.errors import DataError, listing
from pyglm.interface.model import Fault, Refit
from pyglm.interface.parameters import Derivatives, Inputs
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.rows import Average, OnDemand, RowLikelihood, RowTerms
from pyglm.models.polr.latent import LATENT
from pyglm.optimize.control import Control
from pyglm.results.classes import CLASS_KINDS
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

_FAR = 1e150
"""Stands in for an infinite predictor, which puts all the probability in one class."""


def _all_cuts(inputs: Inputs) -> Floats:
    return np.array([-np.inf, *inputs[1:], np.inf])


class Cumulative(RowLikelihood):
    """The inputs are the linear predictor and then the cut points."""

    kinds = CLASS_KINDS
    is_ordered = True

    def __init__(self, classes: Sequence[str], method: str) -> None:
        self.classes, self.method, self.links = classes, method, [LATENT[method].link]
        self.extras = [f"{below}|{above}" for below, above in pairwise(classes)]
        self.intercept_shift = [1.0] * len(self.extras)
        self.description = f"ordinal, {self.links[0]} link"

    @quietly
    def mean(self, inputs: Inputs) -> Sequence[Floats]:
        eta, interval = np.clip(inputs[0], -_FAR, _FAR), LATENT[self.method].interval
        cuts = _all_cuts(inputs)
        return [np.exp(interval(cuts, k, eta).log) for k in range(len(self.classes))]

    @quietly
    def mean_gradient(self, inputs: Inputs) -> Sequence[Derivatives]:
        density = LATENT[self.method].density
        densities: list[Floats | float] = [0.0, *(density(c - inputs[0]) for c in inputs[1:]), 0.0]
        gradients: list[Derivatives] = []
        for k, (lower, upper) in enumerate(pairwise(densities)):
            by_cut = {k: -lower, k + 1: upper}
            gradients.append([lower - upper, *(by_cut.get(j, 0.0) for j in range(1, len(inputs)))])
        return gradients

    def predict(self, kind: str, inputs: Inputs) -> Sequence[Floats]:
        """The latent scale has no origin of its own, so it is measured from the mean cut point."""
        return [inputs[0] - np.mean(inputs[1:])] if kind == "link" else self.mean(inputs)

    def gradient(self, kind: str, inputs: Inputs) -> Sequence[Derivatives]:
        cuts = len(self.extras)
        return [[1.0, *[-1 / cuts] * cuts]] if kind == "link" else self.mean_gradient(inputs)

    def start(self, average: Average) -> Sequence[float]:
        shares = np.maximum(average(partial(class_shares, classes=len(self.classes))), 1e-12)
        return [0.0, *LATENT[self.method].quantile(np.cumsum(shares)[:-1] / shares.sum())]

    def rows(self, y: Floats, inputs: Inputs) -> RowTerms:
        own = LATENT[self.method].interval(_all_cuts(inputs), y.astype(np.intp), inputs[0])
        seen = class_shares(y, len(self.classes))
        by_lower, by_upper = -own.lower_twice - own.both, -own.upper_twice - own.both

        def at_cut(k: int, as_upper: Floats, as_lower: Floats) -> Floats:
            by_row: Floats = seen[k - 1] * as_upper + seen[k] * as_lower
            return by_row

        score: list[Floats] = [-own.lower - own.upper]
        hessian: dict[tuple[int, int], Callable[[], Floats]] = {
            (0, 0): lambda: -by_lower - by_upper
        }
        for k in range(1, len(seen)):
            score.append(at_cut(k, own.upper, own.lower))
            hessian[0, k] = partial(at_cut, k, by_upper, by_lower)
            hessian[k, k] = partial(at_cut, k, own.upper_twice, own.lower_twice)
            if k > 1:
                hessian[k - 1, k] = partial(np.multiply, seen[k - 1], own.both)
        return RowTerms(own.log, score, OnDemand(hessian))

    def margins(self, y: Floats) -> Floats:
        """How far the predictor is below the class's upper cut, and above its lower cut."""
        seen = class_shares(y, len(self.classes))
        below, above = seen[:-1], seen[1:]
        return np.array([[-below.sum(axis=0), *below], [above.sum(axis=0), *-above]])


class OrderedResponse(NamedTuple):
    """A block's `y` holds the number of each row's class, or -1 for a level that is left out."""

    variable: Variable
    kept: tuple[bool, ...]
    success: str | None = None

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        numbers = np.where(self.kept, np.cumsum(self.kept) - 1.0, -1.0)
        return Response(numbers[values], weights)  # type: ignore[index]


def ordered_response(node: Node, scope: Scope, survey: LevelSurvey) -> OrderedResponse:
    vector, label = per_row(node, scope), node.label
    if vector.data.ndim == 2:
        raise DataError(
            f"the response {label} has several columns, and polr needs one class a row. "
            "Give each class a row of its own, with its count as weights=."
        )
    variable, classes, *_ = class_response(node, scope, survey)
    if vector.kind == "text" and len(classes) > 2:
        raise DataError(
            f"the response {label} is text ({listing([repr(c) for c in classes])}), which does not "
            f"say how its classes are ordered. List them from the lowest, as in factor({label}, "
            "c('low', 'middle', 'high')), or make it an ordered Categorical. If they have no "
            "order, use multinom()."
        )
    return OrderedResponse(variable, (True,) * len(classes))


def _class_weights(count: int, block: Block) -> Floats:
    return np.asarray(np.bincount(block.y.astype(np.intp), block.weights, count), float)


class CumulativeModel(LikelihoodModel):
    """As in MASS, weights count cases, so their sum is the sample size."""

    outcome: Cumulative
    weights_count_cases = True

    def __init__(self, sample: Sample, method: str, control: Control) -> None:
        response = sample.recipe.response
        assert isinstance(response, OrderedResponse)
        levels = np.array(response.variable.levels, object)
        refuse_measurement(len(levels), sample.source.rows)
        kept = np.ones(len(levels), bool)
        if sample.request.weights:
            kept = sample.source.total(partial(_class_weights, len(levels))) > 0
        classes, self.weightless = tuple(levels[kept]), list(levels[~kept])
        if 0 < len(classes) < 3:
            raise DataError(
                f"polr needs three or more classes, and in the rows used the response has "
                f"{listing([repr(c) for c in classes])}. For two, use glm(family=binomial)."
            )
        if self.weightless:
            recipe = replace(sample.recipe, response=response._replace(kept=tuple(kept)))
            sample = replace(sample, recipe=recipe, source=open_source(sample.scope, recipe))
        super().__init__(sample, Cumulative(classes, method), control)
        self.cases = round(self.total_weight) if self.total_weight % 1 == 0 else self.total_weight
        self.df_residual = self.cases - self.parameters.rank  # type: ignore[assignment]

    def on(self, sample: Sample) -> Self:
        return type(self)(sample, self.outcome.method, self.control)

    @quietly
    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        """A cut point that is held must not pass its neighbours, so they move with it."""
        cuts = slice(self.predictors.first_extra, None)
        shifted = previous.copy()
        shifted[cuts] += (start - previous)[cuts][~free[cuts]].sum()
        return super().profiled(free, start, shifted)

    @property
    def bic(self) -> float:
        return self.deviance + math.log(self.cases) * self.parameter_count

    @property
    def faults(self) -> list[Fault]:
        if not self.weightless:
            return super().faults
        names = listing([repr(level) for level in self.weightless])
        return [Fault(f"No row of class {names} has any weight: it is left out."), *super().faults]
