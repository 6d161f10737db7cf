"""Passes over the rows, a strip at a time, so that little is held for every row."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pyglm.arrays import Floats, spans_of
from pyglm.blocks.block import Block
from pyglm.blocks.source import Tuning, add
from pyglm.blocks.tallies import Tally
from pyglm.models.absorbed.factors import Factor

T = TypeVar("T")


class Strip(NamedTuple):
    block: Block
    rows: slice
    """Where the block's rows are among all of them."""


class Strips:
    """Each method's `width` is how many numbers a row `visit` writes out, if that is many."""

    def __init__(self, blocks: Sequence[Block], tuning: Tuning) -> None:
        self.blocks, self.rows = blocks, sum(block.rows for block in blocks)
        self.tuning = tuning.for_rows(self.rows)

    def map(self, visit: Callable[[Strip], T], width: int = 0) -> Iterator[T]:
        parts = [part for block in self.blocks for part in block.split(width)]
        spans = spans_of(part.rows for part in parts)
        return self.tuning.map(visit, list(map(Strip, parts, spans)))

    def total(self, visit: Callable[[Strip], T], width: int = 0) -> T:
        total: T = reduce(add, self.map(visit, width))
        return total

    def collected(self, visit: Callable[[Strip], Any], dtype: type = float) -> Any:
        """A value for each row."""
        values: Any = np.empty(self.rows, dtype)
        self.total(lambda strip: values.__setitem__(strip.rows, visit(strip)))
        return values

    def sums(
        self, factors: Sequence[Factor], visit: Callable[[Strip], tuple[Floats, T]], width: int
    ) -> tuple[Floats, T]:
        """`visit` gives `width` variables to sum in each level, and anything else to add up."""

        def of_strip(strip: Strip) -> tuple[list[Any], T]:
            values, other = visit(strip)
            return [factor.partial_sums(values, strip.rows) for factor in factors], other

        spans, total = spans_of(factor.size for factor in factors), None
        sums = np.zeros((width, spans[-1].stop if spans else 0))
        for parts, other in self.map(of_strip, width):
            total = other if total is None else add(total, other)
            for span, (levels, part) in zip(spans, parts, strict=True):
                if isinstance(levels, slice):
                    sums[:, span][:, levels] += part
                else:
                    tally = Tally(levels, span.stop - span.start)
                    for own, values in zip(sums[:, span], part, strict=True):
                        tally.add(own, values)
        return sums, total  # type: ignore[return-value]
