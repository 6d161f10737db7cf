"""A learned design with no rows in it, which turns any frame into blocks."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyglm.blocks.layout import plan_layout
from pyglm.blocks.new_levels import LenientSelection
from pyglm.blocks.recipe import Recipe, open_source
from pyglm.blocks.scopes import scope_of
from pyglm.blocks.source import Source, Tuning, quietly
from pyglm.design.formula import Term
from pyglm.design.schema import Schema
from pyglm.design.selection import Selection, warn_of_failures
from pyglm.errors import DataError
from pyglm.frames.conversion import PLAIN_NUMBERS
from pyglm.rlang import syntax
from pyglm.rlang.learned import Learned
from pyglm.rlang.reader import read
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node

OFFSET = syntax.name("(offset)")
"""The variable that holds an offset given as an array."""
_MANY_ROWS = 10**6
"""What a Dask frame is taken to have, since counting its rows would cost a pass."""


@dataclass(frozen=True, eq=False)
class DesignSpec:
    schemas: tuple[Schema, ...]
    """The main schema, and then that of each further linear predictor."""
    offset: Node | None
    """What was given as `offset=`. Each schema's formula holds its own offset() terms."""
    learned: Learned
    env: Mapping[str, Any]
    """The constants and functions that the design uses."""
    tuning: Tuning = Tuning()  # noqa: RUF009

    @property
    def schema(self) -> Schema:
        return self.schemas[0]

    @property
    def offsets(self) -> tuple[Node, ...]:
        """All that are added to the main linear predictor."""
        return (*self.schema.formula.offsets, *filter(None, [self.offset]))

    @property
    def columns(self) -> list[str]:
        """The columns that new data must have."""
        nodes = [*_inputs(self.schemas), *filter(None, [self.offset])]
        names = dict.fromkeys(name for node in nodes for name in node.names())
        return [n for n in names if n in self.learned.types or self.learned.env_is_per_row.get(n)]

    def scope(self, data: object) -> Scope:
        """Other rows, under what was learned in fitting."""
        return scope_of(data, is_kept=False).for_new_data(self.env, self.learned)

    def rows(
        self,
        data: object,
        offset: object = None,
        *,
        terms: Sequence[Term] | None = None,
        weights: object = None,
        new_levels: str = "error",
    ) -> Source:
        """The design for other data, with a place for every row of it."""
        made = self.recipe(data, offset, terms=terms, weights=weights, new_levels=new_levels)
        return open_source(*made)

    @quietly
    def recipe(
        self,
        data: object,
        offset: object = None,
        *,
        terms: Sequence[Term] | None = None,
        weights: object = None,
        new_levels: str = "error",
    ) -> tuple[Scope, Recipe]:
        """What `rows` is built from.

        With `terms`, only their variables are read. The other terms' columns are then zero,
        and there is no offset.
        """
        scope, schemas = self.scope(data), self.schemas
        if terms is None:
            scope, given = self._with_offset(scope, offset)
        else:
            schemas, given = tuple(schema.restricted(terms) for schema in schemas), ()
        scope, weight = _with_weights(scope, weights)
        selection = Selection((*_inputs(schemas), *given, *weight), allows_infinite=True)
        if new_levels != "error":
            selection = LenientSelection(
                selection.variables,
                allows_infinite=True,
                factors={label: v for s in schemas for label, v in s.variables.items()},
                leaves_out=new_levels == "na",
            )
            selection.warn_of_rows(scope)
        if selection.rows(scope).incomplete:
            warn_of_failures([selection.failures(scope)], "Their predictions are NaN.")
        count = scope.rows if scope.is_whole else _MANY_ROWS
        layouts = [plan_layout(schema, count) for schema in schemas]
        pairs = zip(schemas[1:], layouts[1:], strict=True)
        recipe = Recipe(
            schemas[0],
            layouts[0],
            selection,
            (*schemas[0].formula.offsets, *given),
            weights=weight[0] if weight else None,
            pads=True,
            tuning=self.tuning,
            parts=tuple(Recipe(s, layout, selection, s.formula.offsets) for s, layout in pairs),
        )
        return scope, recipe

    def _with_offset(self, scope: Scope, offset: object) -> tuple[Scope, tuple[Node, ...]]:
        """An offset for new rows stands in for the fit's `offset=`, never for a formula's term."""
        if offset is None:
            if self.offset and self.offset.label == OFFSET.label:
                raise DataError(
                    "the offset was given as an array, which says nothing about new rows. Pass "
                    "theirs as predict(newdata, offset=...), or fit with an expression: "
                    "offset='log(time)'."
                )
            return scope, (self.offset,) if self.offset else ()
        if isinstance(offset, str):
            raise DataError("the offset of new rows is a number, or an array or a Series of them.")
        if self.schema.formula.offsets and not self.offset:
            raise DataError(
                f"the formula has {self.schema.formula.offsets[0].label}, which is computed from "
                "the new data, so offset= would count it twice. Leave offset= out, and put the "
                "values in the new data."
            )
        if isinstance(offset, numbers.Real):
            offset = scope.repeated(float(offset))
        return scope.attach(OFFSET.name, offset), (OFFSET,)


def column_or_expression(text: str, scope: Scope) -> Node:
    return syntax.name(text) if text in scope.table.positions else read(text)


def _with_weights(scope: Scope, weights: object) -> tuple[Scope, tuple[Node, ...]]:
    """The weights of new rows, from an expression, a number, or a value for each row."""
    if weights is None:
        return scope, ()
    if isinstance(weights, str):
        node = column_or_expression(weights, scope)
        # New data shows only the columns that have a type, and the design may not use these.
        for name in set(node.names()) & set(scope.table.names) - set(scope.env):
            scope.learned.types.setdefault(name, scope.column_type(name) or PLAIN_NUMBERS)
        return scope, (node,)
    if isinstance(weights, numbers.Real):
        weights = scope.repeated(float(weights))
    return scope.attach("(weights)", weights), (syntax.name("(weights)"),)


def _inputs(schemas: Sequence[Schema]) -> list[Node]:
    return [node for s in schemas for node in (*s.formula.predictors, *s.formula.offsets)]
