"""Average predictions and slopes, with their gradients, for all settings and groups in one pass.

The rows' own design is used as it is. Only the terms of a column that moves are built again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.block import Block, Group
from pyglm.blocks.layout import GroupLayout, Layout, plan_layout
from pyglm.blocks.recipe import Recipe
from pyglm.blocks.source import Tuning, add, quietly
from pyglm.blocks.spec import DesignSpec
from pyglm.design.selection import FIXED_ROWS_REMEDY, Rows, Selection
from pyglm.errors import DataError
from pyglm.inference.delta import Estimand
from pyglm.inference.differentiation import with_derivative
from pyglm.inference.population import Key, Partition, Population
from pyglm.inference.settings import Setting
from pyglm.interface.model import Model
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Derivatives, Inputs, Predictors, is_zero, spread
from pyglm.linalg import one_blas_thread
from pyglm.progress import tracked
from pyglm.rlang.contrasts import Coding
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node


class Slope(NamedTuple):
    """The derivative of a prediction with respect to a column."""

    name: str


Case = Setting | Slope
_FEW_ROWS = 1_000


class Averaged(NamedTuple):
    """For each case and kind of prediction, an average for each column and, within it, group."""

    cases: dict[Case, dict[str, Estimand]]
    rows: int
    incomplete: int


def has_response_changes(model: Model) -> bool:
    """Whether the model says how the mean changes. Under the identity link, its level cancels."""
    outcome = model.outcome
    return "response" in outcome.kinds and (
        model.has_whole_predictor or set(outcome.links) == {"identity"}
    )


@quietly
def averages(
    model: Model,
    population: Population,
    cases: Sequence[Case],
    kinds: Sequence[str],
    by: Sequence[str] = (),
    groups: Sequence[Key] = ((),),
) -> Averaged:
    """`groups` are the combinations of the columns `by`, as `Population.groups` gives them."""
    cases, places = list(dict.fromkeys(cases)), {key: place for place, key in enumerate(groups)}
    about = model.spec, model.outcome, model.predictors, model.parameters.values
    totals = population.gather(partial(_Averager(*about, kinds).totals, cases, by, places))
    rows, incomplete, weights, sums = reduce(add, totals)
    if not rows:
        raise DataError(
            "there is nothing to average: no row is complete and has a positive weight."
        )

    def average(total: Floats) -> Estimand:
        table = (total / weights[:, None]).reshape(-1, total.shape[-1])
        table[np.isnan(table[:, 0])] = np.nan
        return Estimand.of(table[:, 0], table[:, 1:])

    results = [dict(zip(kinds, map(average, own), strict=True)) for own in sums]
    return Averaged(dict(zip(cases, results, strict=True)), rows, incomplete)


@dataclass(frozen=True, eq=False)
class _FixedRows(Selection):
    """The same rows whatever the columns are changed to."""

    fixed: Rows = Rows(None, None, 0, 0)  # noqa: RUF009

    def rows(self, scope: Scope) -> Rows:
        return self.fixed


class _Terms(NamedTuple):
    """Some terms and offsets of the design, over a whole partition."""

    own: Bools
    """Marks their parameters."""
    block: Block


class _Summer(NamedTuple):
    """Weighted sums over the rows of one block, with a row of the result for each group."""

    predictors: Predictors
    block: Block
    here: slice
    """The block's place in its partition."""
    weights: Floats
    groups: Block | None
    """A design with an indicator for each group, unless all rows are one group."""

    def total(self, values: Floats | float) -> Floats:
        weighted = self.weights * values
        return self.groups.sums(weighted) if self.groups else weighted.sum(keepdims=True)

    def gradient(self, derivatives: Derivatives, terms: _Terms | None = None) -> Floats:
        """Through the block's own design, or through these terms alone."""
        predictors, block = self.predictors, terms.block.take(self.here) if terms else self.block
        if self.groups is None:
            gradient = predictors.gradient(derivatives, self.weights, block)[None]
        else:
            gradient = np.zeros((self.groups.layout.width, predictors.size))
            designs = predictors.designs(block)
            for k, by_row in enumerate(derivatives):
                if k >= len(designs):
                    gradient[:, predictors.first_extra + k - len(designs)] = self.total(by_row)
                elif not is_zero(by_row):
                    gradient[:, predictors.spans[k]] = self.groups.cross(
                        designs[k], self.weights * by_row
                    )
        return gradient * terms.own if terms else gradient


def _indicators(codes: Ints, count: int) -> Block:
    every = np.arange(count)
    layout = Layout(
        count, False, (), every[:0], (GroupLayout((), {}, Coding(count, (), every), every),)
    )
    return Block(
        layout, np.empty((0, len(codes))), (Group(codes, None),), np.zeros(len(codes)), None, None
    )


@dataclass(frozen=True, eq=False)
class _Averager:
    """Its sums are indexed by column of the prediction and group: a value, then its gradient."""

    spec: DesignSpec
    outcome: Outcome
    predictors: Predictors
    values: Floats
    kinds: Sequence[str]

    def totals(
        self, cases: Sequence[Case], by: Sequence[str], places: Mapping[Key, int], part: Partition
    ) -> tuple[int, int, Floats, tuple[tuple[Floats, ...], ...]]:
        summers, sums = list(self._summers(by, places, part)), []
        with one_blas_thread() if part.rows.size > _FEW_ROWS else nullcontext():
            for case in tracked(cases, "averages") if part.scope.is_whole else cases:
                visit = (
                    self._slope(case.name, part)
                    if isinstance(case, Slope)
                    else self._setting(case, part)
                )
                sums.append(reduce(add, map(visit, summers)))
        weights = reduce(add, (summer.total(1.0) for summer in summers))
        return part.rows.size, part.rows.incomplete, weights, tuple(sums)

    def _summers(
        self, by: Sequence[str], places: Mapping[Key, int], part: Partition
    ) -> Iterator[_Summer]:
        if by:
            codes, keys = part.groups(by)
            codes = np.array([places[key] for key in keys], np.intp)[codes]
        start = 0
        for block in part.blocks:
            here = slice(start, start := start + block.rows)
            groups = _indicators(codes[here], len(places)) if by else None
            yield _Summer(self.predictors, block, here, part.weights[here], groups)

    def _offsets(self) -> list[Sequence[Node]]:
        return [self.spec.offsets, *(schema.formula.offsets for schema in self.spec.schemas[1:])]

    def _terms(self, is_wanted: Callable[[Node], bool], scope: Scope, rows: Rows) -> _Terms:
        """The terms and offsets that have a wanted variable, with their values from `scope`."""
        selection, recipes = _FixedRows((), fixed=rows), []
        for whole, offsets in zip(self.spec.schemas, self._offsets(), strict=True):
            schema = whole.restricted(
                t for t in whole.formula.terms if any(map(is_wanted, t.variables))
            )
            layout = plan_layout(schema, rows.size)
            recipes.append(Recipe(schema, layout, selection, tuple(filter(is_wanted, offsets))))
        own, spans = np.zeros(self.predictors.size, bool), self.predictors.spans
        for recipe, span in zip(spread(recipes, len(spans)), spans, strict=True):
            for _, _, columns in recipe.schema.terms:
                own[span][columns.start : columns.stop] = True
        main = replace(recipes[0], parts=tuple(recipes[1:]), tuning=Tuning(1, rows.size))
        return _Terms(own, main.build(scope).blocks[0])

    def _inputs(self, terms: _Terms, here: slice) -> Inputs:
        """What these terms and offsets add to each input."""
        return self.predictors.inputs(self.values * terms.own, terms.block.take(here))

    def _setting(
        self, setting: Setting, part: Partition
    ) -> Callable[[_Summer], tuple[Floats, ...]]:
        scope = setting(part.scope)
        try:
            moved = self._terms(setting.moves, scope, part.rows)
        except DataError as error:
            raise DataError(f"with {setting}, {_with_remedy(error, setting)}") from None
        offsets = {node for own in self._offsets() for node in own if setting.moves(node)}
        replaced = self._terms(offsets.__contains__, part.scope, part.rows) if offsets else None

        def sums(summer: _Summer) -> tuple[Floats, ...]:
            inputs = self.predictors.inputs(self.values * ~moved.own, summer.block)
            if replaced:
                inputs = list(map(np.subtract, inputs, self._inputs(replaced, summer.here)))
            inputs = list(map(np.add, inputs, self._inputs(moved, summer.here)))

            def of_column(values: Floats, derivatives: Derivatives) -> Floats:
                gradient = summer.gradient(derivatives) * ~moved.own + summer.gradient(
                    derivatives, moved
                )
                return np.column_stack([summer.total(values), gradient])

            predict, gradient = self.outcome.predict, self.outcome.gradient
            return tuple(
                np.array(list(map(of_column, predict(kind, inputs), gradient(kind, inputs))))
                for kind in self.kinds
            )

        return sums

    def _slope(self, name: str, part: Partition) -> Callable[[_Summer], tuple[Floats, ...]]:
        """By the product rule, each variable that has the column gives way to its derivative."""
        variables = (v for schema in self.spec.schemas for v in schema.variables.values())
        nodes = [v.node for v in variables if v.levels is None]
        nodes += [node for own in self._offsets() for node in own]
        derived, undefined = [], np.zeros(part.rows.size)
        for node in {n.label: n for n in nodes if name in n.names()}.values():
            scope, is_undefined = with_derivative(node, name, part)
            derived.append(self._terms(partial(_is_same, node), scope, part.rows))
            undefined[is_undefined] = np.nan

        def sums(summer: _Summer) -> tuple[Floats, ...]:
            inputs = self.predictors.inputs(self.values, summer.block)
            rates: Inputs = [0.0 * each for each in inputs]
            for terms in derived:
                rates = list(map(np.add, rates, self._inputs(terms, summer.here)))

            def of_column(slope: Floats, derivatives: Derivatives, changes: Derivatives) -> Floats:
                gradient = summer.gradient(changes) + sum(
                    summer.gradient(derivatives, t) for t in derived
                )
                return np.column_stack([summer.total(slope + undefined[summer.here]), gradient])

            return tuple(
                np.array(list(map(of_column, *self._along(kind, inputs, rates))))
                for kind in self.kinds
            )

        return sums

    def _along(
        self, kind: str, inputs: Inputs, rates: Inputs
    ) -> tuple[list[Floats], Sequence[Derivatives], list[Derivatives]]:
        """As the inputs move at these rates: the predictions' slopes, gradients, and their change.

        The change is a central difference, over a small share of the distance in which an input
        or a prediction would double.
        """
        count, gradient = len(self.predictors.spans), self.outcome.gradient(kind, inputs)
        slopes = [reduce(np.add, map(np.multiply, column, rates[:count])) for column in gradient]
        sizes = [np.maximum(np.abs(each), 1.0) for each in inputs[:count]]
        pairs = zip(
            [*sizes, *self.outcome.predict(kind, inputs)], [*rates[:count], *slopes], strict=True
        )
        distances = [np.abs(size / rate) for size, rate in pairs]
        step = 1e-5 * reduce(np.minimum, (np.where(d > 0, d, np.inf) for d in distances))
        step[np.isinf(step)] = 1.0

        def moved(by: Floats) -> Sequence[Derivatives]:
            shifted = [inputs[k] + by * rates[k] for k in range(count)]
            return self.outcome.gradient(kind, [*shifted, *inputs[count:]])

        changes: list[Derivatives] = [
            [(a - b) / (2 * step) for a, b in zip(ahead, behind, strict=True)]
            for ahead, behind in zip(moved(step), moved(-step), strict=True)
        ]
        return slopes, gradient, changes


def _with_remedy(error: DataError, setting: Setting) -> str:
    """The rows were usable before they were moved, so the move is at fault and not the data."""
    problem, is_missing, _ = str(error).partition(FIXED_ROWS_REMEDY)
    if not is_missing:
        return problem
    if setting.shifted:
        return (
            f"{problem}The step leaves the range in which it is defined: move {setting.shifted} "
            "between a pair of values (from, to) within that range."
        )
    return f"{problem}Choose values at which it is defined."


def _is_same(node: Node, other: Node) -> bool:
    return node.label == other.label
