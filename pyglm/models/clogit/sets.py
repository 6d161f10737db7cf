"""Rows rearranged so that the sets of a block form a table, indexed by member and set."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.layout import Layout
from pyglm.blocks.recipe import check_memory
from pyglm.blocks.source import Source, Tuning, add

T = TypeVar("T")
_BLOCK_NUMBERS = 2**19
_ROUNDING = 1e-13
"""A column that varies within sets by less than this share of its size is constant there."""


def count_sets(block: Block) -> tuple[Ints, Ints, Ints, Ints]:
    """The rows in order of their set, and each set's start in that order, size and cases."""
    assert block.extra is not None
    order = np.argsort(block.extra, kind="stable")
    keys = block.extra[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: block.rows])
    cases = np.add.reduceat(block.y[order], starts).astype(np.intp)
    return order, starts, np.diff(starts, append=block.rows), cases


def tables(block: Block) -> Iterator[Ints]:
    """Tables of row numbers for the sets that have both a case and a control.

    Sets of about the same size share a table, where -1 pads the smaller ones.
    """
    order, starts, sizes, cases = count_sets(block)
    fewer = np.minimum(cases, sizes - cases)
    shapes = np.ceil(np.log2(sizes) * 3) * 64 + np.ceil(np.log2(np.maximum(fewer, 1)))
    for shape in np.unique(shapes[fewer > 0]):
        sets = np.flatnonzero((shapes == shape) & (fewer > 0))
        members = np.arange(sizes[sets].max())[:, None]
        step = _BLOCK_NUMBERS // max(len(members) * block.layout.width, 1) + 1
        if (most := fewer[sets].max()) > 1:  # The recursion holds a number for each count of cases.
            step = _BLOCK_NUMBERS * 4 // ((len(members) + block.layout.width) * most) + 1
        for own in np.split(sets, range(step, len(sets), step)):
            rows = order.take(starts[own] + members, mode="clip")
            yield np.where(members < sizes[own], rows, -1)


def outnumbered(y: Floats, table: Ints) -> tuple[Bools, Bools]:
    """Marks the cases or, in the sets where those are the majority, the controls; and those sets.

    Choosing the controls by -eta is the same as choosing the cases by eta, and takes less work.
    """
    is_case, is_member = y[table] > 0, table >= 0
    swapped = 2 * (is_case & is_member).sum(axis=0) > is_member.sum(axis=0)
    return (is_case != swapped) & is_member, swapped


def _design(block: Block, rows: Ints) -> Floats:
    layout = block.layout
    design = np.empty((layout.width, len(rows)))
    design[layout.dense_columns] = block.dense.take(rows, axis=1)
    for (codes, values), group in zip(block.groups, layout.groups, strict=True):
        units = 1.0 * (np.arange(layout.width)[:, None] == group.columns)
        coded = group.spread(units).T.take(codes[rows], axis=1)
        design[group.columns] = coded if values is None else coded * values[rows]
    return design


def arranged(block: Block, table: Ints) -> Block:
    """Each row less the mean of its set's cases, so that what is constant in a set cancels.

    Padding is a row of zeros, and `extra` is the table itself. Where every set has one case, its
    row would be zeros too, and is left out.
    """
    chosen, swapped = outnumbered(block.y, table)
    places, counts = (chosen.argmax(axis=0), np.arange(table.shape[1])), chosen.sum(axis=0)
    first = table[places]
    if counts.max() == 1:
        table = table.copy()
        table[places] = table[0]
        table, chosen = table[1:], np.zeros_like(chosen[1:])
    rows = np.where(table < 0, first, table)

    def differences(values: Floats, origin: Floats) -> Floats:
        values = values.reshape(-1, *table.shape)
        values -= origin.reshape(len(values), 1, -1)
        if counts.max() > 1:
            values -= (values * chosen).sum(axis=1, keepdims=True) / counts * (table >= 0)
        if swapped.any():
            values *= np.where(swapped, -1.0, 1.0)
        return values.reshape(len(values), -1)

    origin, width = _design(block, first), block.layout.width
    dense, offset = differences(_design(block, rows.ravel()), origin), block.offset
    centres = 0.0 if block.layout.centres is None else block.layout.centres
    sizes = np.abs(origin).max(axis=1) + np.abs(centres)
    dense[np.maximum(dense.max(axis=1), -dense.min(axis=1)) < _ROUNDING * sizes] = 0.0
    if offset is not None:
        offset = differences(offset[rows], offset[first])[0]
    return Block(_plain(width), dense, (), 1.0 * chosen.ravel(), None, offset, extra=table)


def _plain(width: int) -> Layout:
    return Layout(width, False, (), np.arange(width), ())


def _arranged_blocks(block: Block) -> Iterator[Block]:
    return map(partial(arranged, block), tables(block))


def case_control_pairs(block: Block) -> Iterator[Block]:
    """Of an arranged block: a row for each case less each control of its set."""
    assert block.extra is not None
    table, width = block.extra, block.layout.width
    if not block.y.any():
        pairs = -block.dense[:, table.ravel() >= 0]
        yield Block(block.layout, pairs, (), np.ones(pairs.shape[1]), None, None)
        return
    is_case, dense = block.y.reshape(table.shape) > 0, block.dense.reshape(width, *table.shape)
    is_control, (members, sets) = ~is_case & (table >= 0), np.nonzero(is_case)
    step = _BLOCK_NUMBERS // (len(table) * width) + 1
    for start in range(0, len(sets), step):
        member, own = members[start : start + step], sets[start : start + step]
        pairs = (dense[:, None, member, own] - dense[:, :, own])[:, is_control[:, own]]
        yield Block(block.layout, pairs, (), np.ones(pairs.shape[1]), None, None)


class _Sum:
    """A total over blocks, of which a partition may have none."""

    def __init__(self, values: list[Any]) -> None:
        self.values = [reduce(add, values)] if values else []

    def __add__(self, other: "_Sum") -> "_Sum":
        return _Sum(self.values + other.values)


def _visit_each(
    derive: Callable[[Block], Iterator[Block]], visit: Callable[[Block], Any], block: Block
) -> _Sum:
    return reduce(add, (_Sum([visit(derived)]) for derived in derive(block)), _Sum([]))


class Derived:
    """As much of a `Source` as fitting needs: totals over blocks made from another's blocks."""

    def __init__(self, source: Any, derive: Callable[[Block], Iterator[Block]]) -> None:
        self._source, self._derive = source, derive
        self.layout, self.rows = _plain(source.layout.width), source.rows
        self.exclusive = source.exclusive

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        """The blocks are small already, and splitting one would split its sets."""
        return self._source.total(partial(_visit_each, self._derive, visit)).values[0]  # type: ignore[no-any-return]


class _Kept(Derived):
    """Blocks that are arranged once, since they are in memory."""

    def __init__(self, source: Source, tuning: Tuning) -> None:
        super().__init__(source, _arranged_blocks)
        check_memory(self.layout.width, self.layout.width, self.rows)
        (whole,) = source.total(lambda block: [block])
        self._tuning = tuning
        self._blocks = list(tuning.map(partial(arranged, whole), list(tables(whole))))

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        return reduce(add, self._tuning.map(visit, self._blocks))


def by_set(source: Source, tuning: Tuning) -> Any:
    """The arranged blocks of a source that has one block for each part of the data."""
    return _Kept(source, tuning) if source.is_local else Derived(source, _arranged_blocks)
