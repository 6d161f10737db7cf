"""Builds the blocks of a design from the rows of one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce, singledispatch
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyglm import limits
from pyglm.arrays import LONG_COLUMN, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.filling import Ingredients, fill, owned, with_design
from pyglm.blocks.layout import Layout
from pyglm.blocks.responses import Response, ResponseReader
from pyglm.blocks.sizing import MOST_MEMORY, MUCH_DATA, block_rows, within_memory
from pyglm.blocks.source import MemorySource, Source, Tuning, quietly
from pyglm.design.schema import ABSORB, Schema
from pyglm.design.selection import Rows, Selection, describe, refuse_unusable
from pyglm.errors import DataError
from pyglm.frames.vectors import Vector
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.strays import refuse_numbers_as_text
from pyglm.rlang.syntax import Node

_GLM_WORK = 16
"""About how many numbers a pass holds for each row, besides the design."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """Everything but the rows. It is small, and can be sent to wherever the rows are."""

    schema: Schema
    layout: Layout
    selection: Selection
    offsets: tuple[Node, ...] = ()
    response: ResponseReader | None = None
    weights: Node | None = None
    pads: bool = False
    tuning: Tuning = Tuning()  # noqa: RUF009
    centres: bool = False
    """Whether to centre the columns, on these rows, if the layout has no centres yet."""
    extra: Callable[[Scope, Rows], NDArray[Any]] | None = None
    parts: tuple["Recipe", ...] = ()
    """The designs of further linear predictors. Their rows and response are this recipe's."""
    packs: bool = False
    """Whether to keep only the variables, and write out each block when it is visited."""
    reads_extra: ClassVar[bool] = False
    """Whether `build` does more with the `extra` than attach it."""

    def sparing(self, scope: Scope, rows: int, work: int) -> "Recipe":
        """For many rows: in little more memory than their variables take."""
        parts = (self, *self.parts)
        columns = 1 + len({label for part in parts for label in part.schema.variables})
        stored: float = sum(part.layout.numbers_in_row for part in parts)
        packs = stored > MOST_MEMORY * columns and bool(self.parts or self._splines(scope))
        is_one_block = rows <= (self.tuning.block_rows or 0)
        if not (packs or work) or rows * columns < MUCH_DATA or is_one_block:
            return self
        if packs:
            work = max(work, _GLM_WORK) + int(stored)
            values = self._ingredients(scope, self.selection.rows(scope)).values.values()
            stored = sum(column.nbytes for column in values) / (8 * scope.rows)
        tuning = within_memory(self.tuning, self.layout, rows, columns, stored + 1, work)
        return replace(self, packs=packs, tuning=tuning)

    @quietly
    def build(self, scope: Scope) -> MemorySource:
        scope = scope.forked() if scope.for_pickle else scope  # A frozen one caches nothing.
        rows = self.selection.rows(scope)
        response = self.read_response(scope, rows)
        extra = self.extra(scope, rows) if self.extra else None
        y = owned(response.y) if self.response else response.y
        shared = (y, owned(response.weights), response.trials, extra)
        size = self.tuning.block_rows or block_rows(self.layout, rows.size)
        ingredients = self._ingredients(scope, rows)
        blocks = self._blocks(self, scope, rows, size, shared, ingredients)
        if self.parts:
            each = (self._blocks(p, scope, rows, size, shared, ingredients) for p in self.parts)
            others = zip(*each, strict=True)
            blocks = [b._replace(parts=parts) for b, parts in zip(blocks, others, strict=True)]
        kept = ingredients.kept() if self.packs else None
        return MemorySource(blocks, scope.table.index, rows, self.pads, self.tuning, kept)

    def read_response(self, scope: Scope, rows: Rows) -> Response:
        def row(among_used: int) -> str:
            return scope.table.row(rows.position(among_used))

        weights = _numbers(self.weights, scope, rows) if self.weights else None
        if weights is not None and weights.min(initial=0) < 0:
            first = int(np.argmax(weights < 0))
            raise DataError(
                f"the weight ({describe(self.weights)}) is negative, {weights[first]:g}, in "  # type: ignore[arg-type]
                f"{row(first)}. Weights must be 0 or more."
            )
        if self.response is None:
            return Response(np.zeros(rows.size), weights)
        values = self.response.variable.values(scope, rows.used)
        return self.response.read(values if rows.used is None else values[rows.used], weights, row)

    def _splines(self, scope: Scope) -> dict[str, Vector]:
        """The variables that are packed."""
        return {
            label: vector
            for part in (self, *self.parts)
            for label, variable in part.schema.variables.items()
            if len(variable.suffixes) > 1
            and (vector := per_row(variable.node, scope, packed=True)).basis
        }

    def _ingredients(self, scope: Scope, rows: Rows) -> Ingredients:
        splines, values = self._splines(scope) if scope.rows > LONG_COLUMN else {}, {}
        for part in (self, *self.parts):
            variables = part.schema.variables
            nodes = [variable.node for variable in variables.values()] + list(part.offsets)
            if not self.selection.covers(nodes):
                for node in nodes:
                    refuse_unusable(node, scope, rows.used)
            for label, variable in variables.items():
                is_packed = label in splines
                values[label] = (
                    splines[label].data if is_packed else variable.values(scope, rows.used)
                )
        bases = {label: vector.basis for label, vector in splines.items() if vector.basis}
        return Ingredients(values, bases, None if rows.used is None else np.flatnonzero(rows.used))

    def _blocks(
        self,
        part: "Recipe",
        scope: Scope,
        rows: Rows,
        size: int,
        shared: Sequence[Any],
        ingredients: Ingredients,
    ) -> list[Block]:
        """The blocks of one linear predictor, of `size` rows each."""
        offsets = [_numbers(node, scope, rows) for node in part.offsets]
        by_row: Sequence[Any] = (
            *shared[:2],
            owned(reduce(np.add, offsets)) if offsets else None,
            *shared[2:],
        )
        layout, width = part.layout, len(part.layout.dense_columns)
        first = min(size, rows.size)
        check_memory(layout.width, width, first if self.packs else rows.size)
        centres = self.centres and layout.centres is None and layout.has_intercept and rows.size
        sampled = slice(0, first, first // 32 + 1)
        if rows.size <= size and not self.packs:  # Centring afterwards spares a second filling.
            dense = np.empty((width, rows.size))
            only = with_design(
                Block(layout, dense, (), *by_row), dense, ingredients.at(slice(None))
            )
            if centres:
                layout, typical = _centred(layout, dense[:, sampled].copy())
                dense -= typical[:, None]
            return [Block(layout, *only[1:])]
        if centres:
            sample = np.empty((width, len(range(first)[sampled])))
            layout = _centred(layout, fill(sample, layout, ingredients.at(sampled)))[0]
        # One allocation gets huge pages.
        storage = np.empty(0 if self.packs else rows.size * width)

        def block(start: int) -> Block:
            here = slice(start, stop := min(start + size, rows.size))
            others: list[Any] = [None if column is None else column[here] for column in by_row]
            bare = Block(layout, np.empty((0, stop - start)), (), *others)
            if self.packs:
                return bare
            dense = storage[start * width : stop * width].reshape(width, stop - start)
            return with_design(bare, dense, ingredients.at(here))

        return list(self.tuning.map(block, range(0, rows.size, size)))


@singledispatch
def open_source(scope: Scope, recipe: Recipe) -> Source:
    """The rows of `scope` as a source. A scope whose rows are elsewhere registers its own way."""
    return recipe.build(scope)


def _numbers(node: Node, scope: Scope, rows: Rows) -> Floats:
    vector = per_row(node, scope)
    if vector.kind == "text" and scope.is_whole:
        refuse_numbers_as_text(describe(node), partial(per_row, node), scope)
    if vector.is_coded or vector.data.ndim == 2:
        raise DataError(f"a weight or an offset is one number a row, and {describe(node)} is not.")
    return vector.floats if rows.used is None else vector.floats[rows.used]


def check_memory(width: int, dense: int, rows: int) -> None:
    if problem := limits.shortfall(float(rows) * dense + 4.0 * width**2):
        raise DataError(
            f"a design of {rows:,} rows and {width:,} columns {problem}. "
            "Use fewer terms or levels, or for many rows a Dask frame."
            + (ABSORB if width > dense + 1_000 else "")
        )


def _centred(layout: Layout, sample: Floats) -> tuple[Layout, Floats]:
    """On typical values of some rows. Unlike a mean, a median keeps 0 and 1 exact."""
    sample.sort()
    typical = sample[:, sample.shape[1] // 2]
    typical[0] = 0.0
    centres = np.zeros(layout.width)
    centres[layout.dense_columns] = typical
    return Layout(
        layout.width, True, layout.pieces, layout.dense_columns, layout.groups, centres
    ), typical
