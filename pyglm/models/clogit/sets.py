"""The rows of a block as tables, indexed by member and set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Ints
from pyglm.blocks.block import Block

TABLE_NUMBERS = 3 * 2**18
"""Smaller tables take less memory, but two threads then spend their time waiting on each other."""


class Table(NamedTuple):
    """Each set starts with its chosen members: the cases or, if they are fewer, the controls.

    Choosing the controls by -eta is the same as choosing the cases by eta, and takes less work.
    """

    rows: Ints
    is_padding: Bools
    """Where a smaller set repeats its first row."""
    counts: Ints
    """How many are chosen."""
    signs: Ints
    """-1 where those are the controls."""


class Sets(NamedTuple):
    order: Ints
    """The rows of a block, set by set, with the cases of each first."""
    starts: Ints
    sizes: Ints
    cases: Ints

    @classmethod
    def of(cls, block: Block) -> "Sets":
        assert block.extra is not None
        is_case = block.y > 0
        order = np.lexsort((~is_case, block.extra))
        keys = block.extra[order]
        edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [block.rows > 0]]))
        cases = np.add.reduceat(is_case[order], edges[:-1], dtype=np.intp)
        order = order.astype(np.min_scalar_type(-block.rows))
        return cls(order, edges[:-1], edges[1:] - edges[:-1], cases)

    def tables(self, width: int) -> Iterator[Table]:
        """Of the sets that have both a case and a control. Those of about one size share one.

        Each is small enough to be expanded to `width` numbers a row.
        """
        order, starts, sizes, cases = self
        fewer = np.minimum(cases, sizes - cases)
        bits = np.log2(np.maximum(np.arange(sizes.max(initial=0) + 1), 1))
        shapes = (64 * np.ceil(3 * bits).astype(int))[sizes] + np.ceil(bits).astype(int)[fewer]
        for shape in np.flatnonzero(np.bincount(shapes[fewer > 0])):
            sets = np.flatnonzero((shapes == shape) & (fewer > 0))
            size, most = int(sizes[sets].max()), int(fewer[sets].max())
            # Each table costs a product of square matrices, which its rows must outweigh.
            step = max(TABLE_NUMBERS // (width + 8), 2 * width) // size
            if most > 1:  # The recursion holds a number for each count of cases.
                step = TABLE_NUMBERS * 2 // ((size + width) * most)
            members, parts = np.arange(size)[:, None], -(-len(sets) // (step + 1))
            for own in np.array_split(sets, min(parts + parts % 2 * (parts > 1), len(sets))):
                swapped, is_padding = fewer[own] < cases[own], members >= sizes[own]
                signs = 1 - 2 * swapped.astype(np.int8)
                places = starts[own] + swapped * (sizes[own] - 1) + members * (signs * ~is_padding)
                yield Table(order[places], is_padding, fewer[own].astype(order.dtype), signs)
