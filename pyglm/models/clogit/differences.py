"""The design as differences within sets, in which whatever is constant in a set cancels."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Floats, Ints, row_dots
from pyglm.blocks.block import Block, Group
from pyglm.blocks.layout import Layout
from pyglm.blocks.source import Source, Tuning, add
from pyglm.models.clogit.sets import TABLE_NUMBERS, Sets, Table
from pyglm.rlang.contrasts import Coding

T = TypeVar("T")
_KEPT_NUMBERS = 2**20
_ROUNDING = 1e-13
"""A column that varies within sets by less than this share of its size is constant there."""


def _flat(layout: Layout) -> Layout:
    """Every column but the intercept as a dense one, in the order in which they are stored."""
    columns = np.concatenate([layout.dense_columns, *(group.columns for group in layout.groups)])
    return Layout(layout.width, False, (), columns[1:], ())


def _columns(coding: Coding, group: Group, rows: Ints) -> NDArray[Any]:
    """Indexed by column, member and set. Dummies are quickest as bytes."""
    codes, matrix = group.codes.take(rows), coding.matrix
    columns: NDArray[Any]
    if matrix is None:
        assert coding.indicated is not None
        columns = np.equal.outer(coding.indicated, codes).view(np.int8)
    else:
        signs = np.sign(matrix).astype(np.int8, order="C")
        columns = (signs if (signs == matrix).all() else matrix).take(codes, 0).transpose(2, 0, 1)
    return columns if group.values is None else columns * group.values.take(rows)


def _subtract(values: Floats, origin: Floats, centres: Floats | float = 0.0) -> None:
    """In place. Where only rounding error would be left of a column, nothing is."""
    values -= origin
    squares = row_dots(origin, origin)[:, 0] / origin.shape[2] + centres * centres
    flat = values.reshape(len(values), math.prod(values.shape[1:]))
    values[row_dots(flat, flat) < _ROUNDING**2 * flat.shape[1] * squares] = 0.0


def _differences(block: Block, layout: Layout, table: Table) -> Block:
    """Each row less the mean of its set's chosen rows, which `y` marks.

    `extra` marks the padding, which is rows of zeros. Where each set has one chosen row, that
    would be zeros too, and is left out.
    """
    every, counts, signs = table.rows.astype(np.intp), table.counts, table.signs
    is_single = counts.max() == 1
    shown = slice(int(is_single), None)
    first, rows, is_padding = every[:1], every[shown], table.is_padding[shown]
    whole, dense = block.layout, block.dense[1:]
    design, end = np.empty((whole.width - 1, *rows.shape)), len(dense)
    dense.take(rows, 1, design[:end], "clip")  # Unless it may clip, `take` fills a copy first.
    centres = 0.0 if whole.centres is None else whole.centres[whole.dense_columns[1:]]
    _subtract(design[:end], dense.take(first, 1), centres)
    for group, codes in zip(whole.groups, block.groups, strict=True):
        columns = _columns(group.coding, codes, every)
        own = design[end : (end := end + len(columns))]
        if columns.dtype == np.int8:
            own[:] = columns[:, shown] - columns[:, :1]
        else:
            own[:] = columns[:, shown]
            _subtract(own, columns[:, :1])
    y = np.zeros(rows.shape) if is_single else 1.0 * (np.arange(len(rows))[:, None] < counts)

    def finished(values: Floats) -> Floats:
        if not is_single:
            values -= np.einsum("jms,ms->js", values, y / counts)[:, None] * ~is_padding
        if signs.min() < 0:
            values *= 1.0 * signs
        return values.reshape(len(values), rows.size)

    offset = block.offset
    if offset is not None:
        offset = finished(offset[None, rows] - offset[first])[0]
    return Block(layout, finished(design), (), y.ravel(), None, offset, extra=is_padding)


class _Sum:
    """A total over tables, of which a partition may have none."""

    def __init__(self, values: list[Any]) -> None:
        self.values = [reduce(add, values)] if values else []

    def __add__(self, other: "_Sum") -> "_Sum":
        return _Sum(self.values + other.values)


def _over_tables(
    visit: Callable[[Block], Any], tables: list[Table] | None, tuning: Tuning, block: Block
) -> _Sum:
    tables, layout = tables or list(Sets.of(block).tables(block.layout.width)), _flat(block.layout)
    sums = tuning.map(lambda table: _Sum([visit(_differences(block, layout, table))]), tables)
    return reduce(add, sums, _Sum([]))


class Differences:
    """As much of a `Source` as fitting needs, from one that has a block for each part of the data.

    Unless the data is small, each pass writes out a table at a time, so the design is held once.
    """

    def __init__(self, source: Source, tables: list[Table] | None, tuning: Tuning) -> None:
        """Give the `tables` of a source in memory."""
        self._source, self._tables = source, tables
        self._tuning = tuning if tables else Tuning(threads=1)
        self.layout, self.rows = _flat(source.layout), source.rows
        self.exclusive = source.exclusive
        self._kept: list[Block] = []
        if tables and self.rows * self.layout.width <= _KEPT_NUMBERS:
            self._kept = self.total(lambda block: [block])

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        """A visit may overwrite the block's design. Splitting a block would split its sets."""
        if self._kept:
            own = self._tuning.map(lambda b: visit(b._replace(dense=b.dense.copy())), self._kept)
            return reduce(add, own)
        each = partial(_over_tables, visit, self._tables, self._tuning)
        return self._source.total(each).values[0]  # type: ignore[no-any-return]


def _pairs(block: Block) -> Iterator[Floats]:
    assert block.extra is not None
    is_member, width = ~block.extra, len(block.dense)
    if not block.y[0]:
        yield -block.dense[:, is_member.ravel()]
        return
    is_case = block.y.reshape(is_member.shape) > 0
    dense, is_control = block.dense.reshape(width, *is_case.shape), is_member & ~is_case
    (members, sets), step = np.nonzero(is_case), TABLE_NUMBERS // (len(is_case) * width) + 1
    for start in range(0, len(sets), step):
        member, own = members[start : start + step], sets[start : start + step]
        yield (dense[:, None, member, own] - dense[:, :, own])[:, is_control[:, own]]


def _over_pairs(visit: Callable[[Block], Any], block: Block) -> Any:
    blocks = (Block(block.layout, x, (), np.ones(x.shape[1]), None, None) for x in _pairs(block))
    return reduce(add, map(visit, blocks))


class Pairs(NamedTuple):
    """As much of a `Source` as the test for separation needs: each case less each control."""

    differences: Differences
    rows: int

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        return self.differences.total(partial(_over_pairs, visit))  # type: ignore[no-any-return]
