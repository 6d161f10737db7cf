"""Estimated marginal means and trends, as R's emmeans gives them."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyglm import limits
from pyglm.arrays import Bools, Floats
from pyglm.blocks.source import quietly
from pyglm.blocks.spec import DesignSpec
from pyglm.errors import DataError, PyglmError, listing, one_of, warn
from pyglm.frames.vectors import label_of
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.inference.settings import unit_of
from pyglm.interface.model import Model
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Predictors, spread
from pyglm.margins.contrasts import MarginalMeans
from pyglm.margins.grid import Grid
from pyglm.margins.reference import Reference, columns_of
from pyglm.margins.scales import Scale, link_scale
from pyglm.margins.table import Undetermined
from pyglm.margins.transformations import transformation_of
from pyglm.rformat import format_number
from pyglm.rlang.reader import read
from pyglm.rlang.syntax import Chain, Literal, Name, Node, Prefix

Specs = str | Sequence[str]
_TREND_STEP = 0.001
"""Of the variable's range, as in emtrends."""


class Request(NamedTuple):
    """The arguments that `emmeans` and `emtrends` share."""

    specs: Specs
    by: Specs | None
    at: Mapping[str, Any] | None
    weights: str
    mode: str | None
    level: float


def _names(node: Node) -> list[str]:
    if isinstance(node, Chain) and {*node.operators} <= {"*", "+", ":"}:
        return [name for operand in node.operands for name in _names(operand)]
    if isinstance(node, Prefix) and node.operator == "(":
        return _names(node.operand)
    if isinstance(node, Literal) and node.value == 1:
        return []
    if isinstance(node, Chain | Prefix) or len(node.names()) != 1:
        raise node.error("expected the names of columns, as in '~ a * b | c'")
    return node.names()


def _read_specs(specs: Specs, known: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The columns to compare, and those after the bar."""
    if isinstance(specs, list | tuple) and all(isinstance(name, str) for name in specs):
        return list(specs), []
    if not isinstance(specs, str):
        raise PyglmError(f"name the variables in text such as '~ a | b', not {specs!r:.60}.")
    if specs in known:
        return [specs], []
    node = read(specs)
    if isinstance(node, Chain) and "~" in node.operators:
        raise node.error("leave out the left side, and call .pairs() or .contrast() on the result")
    node = node.operand if isinstance(node, Prefix) and node.operator == "~" else node
    if isinstance(node, Chain) and node.operators == ("|",):
        return _names(node.operands[0]), _names(node.operands[1])
    return _names(node), []


def _kind(outcome: Outcome, mode: str | None) -> str:
    """The prediction to average: the linear predictor if there is one, else the response."""
    if mode is None:
        is_linear = len(outcome.parts) == 1 and (outcome.is_ordered or not outcome.classes)
        return "link" if is_linear else "response"
    parts = [part for part in outcome.parts if part in outcome.kinds]
    one_of("mode", mode, ["prob"] if outcome.classes else ["response", *parts])
    return "response" if mode == "prob" else mode


@dataclass(frozen=True)
class _Averager:
    """Averages a prediction over all the columns of a grid but the `kept` ones."""

    spec: DesignSpec
    outcome: Outcome
    predictors: Predictors
    values: Floats
    kind: str
    kept: list[str]
    nests: Mapping[str, Sequence[str]]

    def __call__(self, grid: Grid, offset: float, replaces_offset: bool) -> Estimand:
        """With several columns of prediction, such as classes, those vary slowest."""
        others = self._written_out(grid)
        names, schemas = [*self.kept, *others], self.spec.schemas
        designs, spans = self._designs(grid, names), self.predictors.spans
        offsets = [grid.offset(schema, names) for schema in schemas[1:]]
        main = offset + (0.0 if replaces_offset else grid.offset(schemas[0], names))
        pairs = zip(designs, spans, spread([main, *offsets], len(spans)), strict=True)
        extras = self.values[self.predictors.first_extra :]
        inputs = [*(design @ self.values[span] + shift for design, span, shift in pairs), *extras]
        weights = self._weights(grid, others)

        def average(by_cell: Floats) -> Floats:
            return np.asarray(np.einsum("or,orj->rj", weights, by_cell.reshape(*weights.shape, -1)))

        estimands, ones = [], np.ones((grid.size(names), 1))
        factors = [*designs, *[ones] * len(extras)]
        gradients = self.outcome.gradient(self.kind, inputs)
        for column, slopes in zip(self.outcome.predict(self.kind, inputs), gradients, strict=True):
            blocks = [np.reshape(d, (-1, 1)) * x for d, x in zip(slopes, factors, strict=True)]
            gradient = np.hstack([average(block) for block in blocks])
            estimands.append(Estimand.of(average(column)[:, 0], gradient))
        return Estimand.stacked(estimands)

    def diverges(self, grid: Grid, directions: Floats | None) -> Bools | None:
        """The means that rest on separation, judged by their cells: their own slopes vanish."""
        if directions is None or self.kind == "link":
            return None
        others = self._written_out(grid)
        designs = self._designs(grid, [*self.kept, *others])
        moved: Bools = np.zeros(len(designs[0]), bool)
        for design, span in zip(designs, self.predictors.spans, strict=True):
            moved |= Estimand.of(design.sum(axis=1), design).depends_on(directions[span])
        weights = self._weights(grid, others)
        moved = (weights * moved.reshape(weights.shape)).sum(axis=0) > 0
        return np.tile(moved, len(self.outcome.columns(self.kind)) or 1)

    def _written_out(self, grid: Grid) -> list[str]:
        """The averaged columns whose every combination is needed."""
        nested = {name for inner, outers in self.nests.items() for name in (inner, *outers)}
        others = [name for name in grid.values if name not in self.kept]
        return [name for name in others if self.kind != "link" or name in nested]

    def _weights(self, grid: Grid, others: Sequence[str]) -> Floats:
        """A row for each combination of `others`, and a column for each mean."""
        if self.nests:
            return grid.nested_weights(self.kept, others, self.nests)
        return np.broadcast_to(
            grid.weights(others)[:, None], (grid.size(others), grid.size(self.kept))
        )

    def _designs(self, grid: Grid, names: Sequence[str]) -> list[Floats]:
        self._check_size(grid.size(names))
        designs = [grid.design(schema, names) for schema in self.spec.schemas]
        return spread(designs, len(self.predictors.spans))

    def _check_size(self, cells: int) -> None:
        problem = limits.shortfall(4.0 * cells * self.predictors.size)
        if cells > limits.GRID_CELLS:
            problem = f"the limit is {limits.GRID_CELLS:,}"
        if problem:
            why = "" if self.kind == "link" else " These means are not linear, so all are needed."
            raise DataError(
                f"the grid has {cells:,} cells, and {problem}.{why} "
                "Choose fewer values with at=, or use avg_predictions()."
            )


class _Plan:
    """A request, checked against a model."""

    def __init__(self, model: Model, reference: Reference, request: Request) -> None:
        spec, outcome, self.model, self.request = model.spec, model.outcome, model, request
        weights = one_of("weights", request.weights, ["equal", "proportional"])
        grid = self.grid = Grid(spec, reference, request.at, weights == "proportional")
        kind, self.response = _kind(outcome, request.mode), spec.schema.formula.response
        self.classes, self.df = list(outcome.columns(kind)), reference.df
        names = self.response.names() if self.response else []
        self.class_name = (names[0] if len(names) == 1 else "class") if self.classes else None
        compared, by = _read_specs(request.specs, grid.values)
        if request.by is not None:
            by += [name for side in _read_specs(request.by, grid.values) for name in side]
        self.by = list(dict.fromkeys(by))
        self.compared = [name for name in dict.fromkeys(compared) if name not in by]
        kept = [name for name in (*self.compared, *self.by) if name != self.class_name]
        for name in kept:
            grid.require(name)
        if self.class_name and self.class_name not in (*self.compared, *self.by):
            example = f"~ {self.class_name} | {' * '.join(kept)}".removesuffix(" | ")
            raise DataError(
                f"the probabilities of the classes always average 1/{len(self.classes)}. "
                f"Name the response too, as in {example!r}."
            )
        values = model.parameters.values
        # Nested factors alias some coefficients, so without any there is no need to look.
        nests = grid.nests() if weights == "equal" and model.bread.null_space is not None else {}
        self.average = _Averager(spec, outcome, model.predictors, values, kind, kept, nests)
        self.scale, self.measured = Scale(""), self.response
        """What the means are of, once any transformation that can be is undone."""
        if kind == "link":
            extras = values[model.predictors.first_extra :]
            learned = model.sample.scope.learned if model.has_rows else spec.learned
            transformation = transformation_of(self.response, learned)
            self.scale = link_scale(outcome, extras, self.response, transformation)
            if transformation and self.scale.back and self.scale.result == "response":
                self.measured = transformation.inner

    def kept_scale_notes(self) -> list[str]:
        """For type="response", where a function of one column is not undone."""
        node = self.measured
        if node is None or isinstance(node, Name) or self.model.outcome.is_discrete:
            return []
        if len(names := set(node.names())) != 1:
            return []
        note = (
            f'type="response" does not undo {node.label}, so these means stay on that scale '
            f"and are not means of {names.pop()}."
        )
        if self.scale.back is None:
            warn(note)
        return [note]

    def notes(self, replaces_offset: bool = False) -> list[str]:
        others = [name for name in self.grid.values if name not in self.average.kept]
        if replaces_offset:
            schemas = self.model.spec.schemas
            nodes = [v.node for s in schemas for v in s.variables.values()]
            others = columns_of(
                [*nodes, *(n for s in schemas[1:] for n in s.formula.offsets)], others
            )
        held = [
            f"{name} = {'its column means' if isinstance(value, list) else _short(value)}"
            for name in others
            for value in self.grid.shown(name)
            if self.grid.size([name]) == 1
        ]
        averaged = [name for name in others if self.grid.size([name]) > 1]
        notes = [f"Averaged over {listing(averaged)}, with {self.request.weights} weights."]
        nests = [
            f"{inner} is nested in {listing(outers)}."
            for inner, outers in self.average.nests.items()
        ]
        return notes * bool(averaged) + nests + [f"Held at {listing(held)}."] * bool(held)

    def table(
        self,
        estimand: Estimand,
        covariance: Covariance,
        scale: Scale,
        is_back: bool,
        what: str,
        notes: Sequence[str],
    ) -> MarginalMeans:
        """Puts the classes where the specs name them."""
        names, kept = [*self.compared, *self.by], self.average.kept
        levels = {n: self.classes if n == self.class_name else self.grid.shown(n) for n in names}
        diverges = self.average.diverges(self.grid, self.model.divergent_directions)
        if self.class_name:
            cells = np.arange(len(estimand.values)).reshape([*self.grid.shape(kept), -1], order="F")
            order = np.moveaxis(cells, -1, names.index(self.class_name)).ravel(order="F")
            estimand = Estimand(*(part[order] for part in estimand))
            diverges = None if diverges is None else diverges[order]
        return MarginalMeans(
            {name: levels[name] for name in self.compared},
            {name: levels[name] for name in self.by},
            estimand,
            replace(covariance, df=min(covariance.df, self.df)),
            self.request.level,
            Undetermined.of(self.model),
            scale,
            is_back,
            what,
            notes,
            diverges,
        )

    @property
    def subject(self) -> str:
        """What is averaged, in words."""
        response = self.response
        label = response.label if response else "the response"
        if self.classes:
            return f"the probability of each class of {label}"
        if self.average.kind not in ("link", "response"):
            return f"the {self.average.kind} part of {label}"
        return label if self.measured is None else self.measured.label


def _short(value: Any) -> str:
    return format_number(value, 4) if isinstance(value, float) else label_of(value)


@quietly
def marginal_means(
    model: Model,
    reference: Reference,
    covariance: Covariance,
    request: Request,
    type: str,
    offset: float | None,
) -> MarginalMeans:
    """Reads nothing of the model that depends on its rows."""
    model.require_whole_predictor("emmeans()")
    is_back = one_of("type", type, ["link", "response"]) == "response"
    is_number = isinstance(offset, numbers.Real) and not isinstance(offset, bool)
    if offset is not None and not (is_number and math.isfinite(offset)):
        raise PyglmError(f"offset must be one finite number, such as 0, not {offset!r:.60}.")
    plan = _Plan(model, reference, request)
    notes = [*plan.notes(offset is not None), *model.response_notes]
    if is_back and model.outcome.is_ordered and not plan.classes:
        notes.append("For the probability of each class, use mode='prob'.")
    notes += plan.kept_scale_notes() if is_back else []
    shift = reference.offset if offset is None else float(offset)
    if offset is not None:
        notes.append(f"The offset is {_short(shift)}.")
    elif model.spec.offset:
        notes.append(f"The offset is at its mean, {_short(shift)}.")
    estimand = plan.average(plan.grid, shift, offset is not None)
    what = f"marginal means of {plan.subject}"
    return plan.table(estimand, covariance, plan.scale, is_back, what, notes)


@quietly
def marginal_trends(
    model: Model,
    reference: Reference,
    covariance: Covariance,
    request: Request,
    variable: str,
    step: float | None,
) -> MarginalMeans:
    plan = _Plan(model, reference, request)
    if not isinstance(variable, str):
        raise PyglmError(f"var must be the name of one column, not {variable!r:.60}.")
    plan.grid.require(variable)
    if plan.average.kind != "link":
        model.require_whole_predictor("A trend of the response")
    if variable not in reference.ranges:
        raise DataError(
            f"{variable} has no slope in this model. Compare its levels with emmeans()."
        )
    step = _TREND_STEP * (reference.ranges[variable] or 1.0) if step is None else step
    if not isinstance(step, numbers.Real) or not 0 < abs(step) < math.inf:
        raise PyglmError(f"delta_var must be a finite number other than 0, not {step!r:.60}.")
    # On the link scale the offset is no part of a trend, even if it holds the variable.
    before, after = (
        plan.average(grid, reference.offset, plan.average.kind == "link")
        for grid in (plan.grid, plan.grid.shifted(variable, step))
    )
    change = after.less(before)
    unit = unit_of(model.spec, variable)
    estimand = change.times(unit.size / step)
    what = f"slopes of {plan.subject} in {variable}{unit.per}"
    return plan.table(estimand, covariance, Scale(plan.scale.name), False, what, plan.notes())
