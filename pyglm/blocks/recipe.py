"""Builds the blocks of a design from the rows of one table."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce, singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.blocks.block import Block, Group
from pyglm.blocks.layout import GroupLayout, Layout, Multiplier, Values
from pyglm.blocks.responses import Response, ResponseReader
from pyglm.blocks.source import MemorySource, Source, Tuning, quietly
from pyglm.design.schema import ABSORB, Schema
from pyglm.design.selection import Rows, Selection, describe, refuse_unusable
from pyglm.errors import DataError
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.strays import refuse_numbers_as_text
from pyglm.rlang.syntax import Node

_BLOCK_NUMBERS = 2**19
_FEWEST_ROWS = 8192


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

    @quietly
    def build(self, scope: Scope) -> MemorySource:
        scope = scope.forked() if scope.for_pickle else scope  # A frozen one caches nothing.
        rows = self.selection.rows(scope)
        response = self.read_response(scope, rows)
        extra = self.extra(scope, rows) if self.extra else None
        y = _owned(response.y) if self.response else response.y
        shared = (y, _owned(response.weights), response.trials, extra)
        size = self.tuning.block_rows or _block_rows(self.layout, rows.size)
        blocks = self._blocks(self, scope, rows, size, shared)
        if self.parts:
            others = zip(
                *(self._blocks(p, scope, rows, size, shared) for p in self.parts), strict=True
            )
            blocks = [b._replace(parts=parts) for b, parts in zip(blocks, others, strict=True)]
        return MemorySource(blocks, scope.table.index, rows, self.pads, self.tuning)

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

    def _blocks(
        self, part: "Recipe", scope: Scope, rows: Rows, size: int, shared: Sequence[Any]
    ) -> list[Block]:
        """The blocks of one linear predictor, of `size` rows each."""
        variables = part.schema.variables
        nodes = [*(variable.node for variable in variables.values()), *part.offsets]
        if not self.selection.covers(nodes):
            for node in nodes:
                refuse_unusable(node, scope, rows.used)
        offsets = [_numbers(node, scope, rows) for node in part.offsets]
        by_row = (*shared[:2], _owned(reduce(np.add, offsets)) if offsets else None, *shared[2:])
        values = {label: variable.values(scope, rows.used) for label, variable in variables.items()}
        layout, width = part.layout, len(part.layout.dense_columns)
        check_memory(layout.width, width, rows.size)
        positions = None if rows.used is None else np.flatnonzero(rows.used)
        storage = np.empty(rows.size * width)  # One allocation gets huge pages.

        def block(start: int) -> Block:
            stop = min(start + size, rows.size)
            here = slice(start, stop) if positions is None else positions[start:stop]
            own = {label: column[here] for label, column in values.items()}
            dense = storage[start * width : stop * width].reshape(width, stop - start)
            _fill(dense, layout, own)
            groups = tuple(_group(group, own) for group in layout.groups)
            others: list[Any] = [
                None if column is None else column[start:stop] for column in by_row
            ]
            return Block(layout, dense, groups, *others)

        first = block(0)
        if self.centres and layout.centres is None and layout.has_intercept and first.rows:
            layout = _centred(layout, first.dense)
            first = Block(layout, *first[1:])
        if rows.size <= size:
            return [first]
        return [first, *self.tuning.map(block, range(size, rows.size, size))]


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


def _block_rows(layout: Layout, rows: int) -> int:
    """Enough rows to outweigh the cost of a call and of the tables of cells, in even blocks."""
    if rows <= _FEWEST_ROWS:
        return _FEWEST_ROWS
    cells = [group.coding.levels for group in layout.groups]
    tables = 2 * sum(a * b for a, b in itertools.combinations(cells, 2))
    size = max(
        min(_BLOCK_NUMBERS // max(len(layout.dense_columns), 1), 2**16), _FEWEST_ROWS, tables
    )
    if rows <= size:
        return size
    blocks = 2 * -(-rows // (2 * size))
    return -(-rows // blocks)


def check_memory(width: int, dense: int, rows: int) -> None:
    if problem := limits.shortfall(float(rows) * dense + 4.0 * width**2):
        raise DataError(
            f"a design of {rows:,} rows and {width:,} columns {problem}. "
            "Use fewer terms or levels, or for many rows a Dask frame."
            + (ABSORB if width > dense + 1_000 else "")
        )


def _product(multipliers: Sequence[Multiplier], values: Values) -> NDArray[Any]:
    columns = [values[label] if j is None else values[label][:, j] for label, j in multipliers]
    product = columns[0]
    for column in columns[1:]:
        product = np.multiply(product, column, dtype=np.float64)
    return product


def _fill(dense: Floats, layout: Layout, values: Values) -> None:
    row = int(layout.has_intercept)
    dense[:row] = 1.0
    for piece in layout.pieces:
        here = slice(row, row := row + len(piece.columns))
        if not piece.factors:
            dense[here] = _product(piece.multipliers, values)
        elif piece.multipliers:
            np.multiply(piece.coded(values), _product(piece.multipliers, values), out=dense[here])
        else:
            dense[here] = piece.coded(values)
    if layout.centres is not None:
        dense -= layout.centres[layout.dense_columns, None]


def _group(layout: GroupLayout, values: Mapping[str, NDArray[Any]]) -> Group:
    labels = list(layout.factors)
    codes = values[labels.pop()].astype(np.min_scalar_type(-layout.coding.levels - 1), copy=False)
    for label in reversed(labels):
        codes = codes * layout.factors[label] + values[label].astype(codes.dtype, copy=False)
    if not layout.multipliers:
        return Group(_owned(codes), None)
    product = _product(layout.multipliers, values).astype(np.float64, copy=False)
    return Group(_owned(codes), _owned(product))


def _owned(values: Any) -> Any:
    """pandas and polars lend their memory read-only, and it may be an array of the caller's."""
    return values if values is None or values.flags.writeable else values.copy()


def _centred(layout: Layout, dense: Floats) -> Layout:
    """Centre `dense` in place on typical values. Unlike a mean, a median keeps 0 and 1 exact."""
    sample = dense[:, :: dense.shape[1] // 32 + 1].copy()
    sample.sort()
    typical = sample[:, sample.shape[1] // 2]
    typical[0] = 0.0
    dense -= typical[:, None]
    centres = np.zeros(layout.width)
    centres[layout.dense_columns] = typical
    return Layout(layout.width, True, layout.pieces, layout.dense_columns, layout.groups, centres)
