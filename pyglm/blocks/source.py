"""What fitting and inference may ask of the rows, wherever the rows are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property, reduce, wraps
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm import limits
from pyglm.arrays import LONG_COLUMN, Floats, Ints, highest, lowest, spans_of
from pyglm.blocks.block import Block
from pyglm.blocks.filling import Ingredients
from pyglm.blocks.layout import Layout
from pyglm.design.selection import Rows
from pyglm.errors import DataError
from pyglm.frames.tables import labels_at
from pyglm.linalg import default_threads, in_order, keeping_helpers, one_blas_thread
from pyglm.rformat import Frame, labels

T = TypeVar("T")
U = TypeVar("U")
P = ParamSpec("P")
_is_quiet = ContextVar("is_quiet", default=False)
MIXED_SOURCES = (
    "one model was fitted in memory and another on a Dask frame, so their rows cannot be paired. "
    "Refit both to the same frame."
)


def quietly(function: Callable[P, T]) -> Callable[P, T]:
    """Overflow and 0/0 are expected on the way, and results are checked instead."""

    @wraps(function)
    def quiet(*args: P.args, **kwargs: P.kwargs) -> T:
        if _is_quiet.get():
            return function(*args, **kwargs)
        token = _is_quiet.set(True)
        try:
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)
        finally:
            _is_quiet.reset(token)

    return quiet


class Source(Protocol):
    layout: Layout
    layouts: tuple[Layout, ...]
    """The main layout, and then that of each further linear predictor."""
    rows: int
    is_local: bool
    """Whether a value for each row may be brought into this process."""

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        """The results for all blocks, combined by `add` in a fixed order.

        `width` is how many numbers a row `visit` writes out, if that is many.
        """

    def gather(self, visit: Callable[[Block], Floats], summarize: Callable[[Floats], T]) -> list[T]:
        """For each part of the data, a small summary of a value for each of its rows."""

    def per_row(
        self,
        visit: Callable[[Block], Floats],
        columns: Sequence[str] | None = None,
        width: int = 0,
        fill: float = np.nan,
    ) -> Any:
        """A Series, or with `columns` a frame, under the data's index. Lazy on Dask."""

    def exclusive(self) -> AbstractContextManager[None]:
        """A context for several passes in a row."""

    def beside(self, other: "Source", visit: Callable[[Block], Floats]) -> "Source | None":
        """These blocks, with `visit`'s values on the other's as `extra`. None if rows differ."""


def add(a: Any, b: Any) -> Any:
    """Tuples add item by item, None stays None, and anything else adds by `+`."""
    if isinstance(a, tuple):
        sums = map(add, a, b)
        return type(a)(*sums) if hasattr(a, "_fields") else tuple(sums)
    return None if a is None else a + b


class Extent:
    """The lowest and highest of some values. Adding two gives the extent of both."""

    __slots__ = ("high", "low")

    def __init__(self, values: Floats) -> None:
        self.low, self.high = lowest(values), highest(values)

    def __add__(self, other: "Extent") -> "Extent":
        both = Extent(np.array([self.low, other.low]))
        both.high = float(np.maximum(self.high, other.high))
        return both


class Tuning(NamedTuple):
    threads: int | None = None
    block_rows: int | None = None

    def map(self, function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
        """Results in order, so that nothing depends on the number of threads."""
        if len(items) < 2:
            return map(function, items)
        return in_order(quietly(function), items, self.threads or default_threads())

    def for_rows(self, rows: int) -> "Tuning":
        """Work on whole columns is shared out only if they are long."""
        return self if rows > LONG_COLUMN else self._replace(threads=1)

    def exclusive(self) -> AbstractContextManager[None]:
        """A context for several calls of `map` in a row."""
        return keeping_helpers(self.threads or default_threads())


class MemorySource:
    """Blocks in memory, visited by a thread on each core."""

    is_local = True

    def __init__(
        self,
        blocks: Sequence[Block],
        index: pd.Index,
        rows: Rows,
        pads: bool,
        tuning: Tuning,
        ingredients: Ingredients | None = None,
    ) -> None:
        """There is always a block, though it may be empty. `pads` gives incomplete rows a place.

        Given `ingredients`, the blocks lack their designs, which are written for each visit.
        """
        self._stored, self._ingredients = blocks, ingredients
        self._kept: dict[int, Block] | None = None
        self.layout, self.rows = blocks[0].layout, rows.size
        self.layouts = (self.layout, *[part.layout for part in blocks[0].parts])
        self._index, self._masks, self._pads, self._tuning = index, rows, pads, tuning
        is_single = len(blocks) == 1 and not ingredients
        self._is_small = is_single and self.rows * self.layout.width < 50_000

    @cached_property
    def _spans(self) -> tuple[slice, ...]:
        return spans_of(block.rows for block in self._stored)

    def _block(self, number: int) -> Block:
        block, ingredients, kept = self._stored[number], self._ingredients, self._kept
        if ingredients is None:
            return block
        kept = {} if kept is None else kept
        if number not in kept:
            kept[number] = ingredients.written(block, self._spans[number])
        return kept[number]

    @property
    def blocks(self) -> list[Block]:
        """All at once. `total` needs less memory."""
        return list(map(self._block, range(len(self._stored))))

    def _can_unpack(self) -> bool:
        if self._ingredients is None:
            return False
        width = sum(len(layout.dense_columns) for layout in self.layouts)
        return not limits.shortfall(4.0 * self.rows * width)

    @contextmanager
    def keeping_designs(self) -> Iterator[None]:
        """Meanwhile each block that is visited is written only once, if there is room for all."""
        if self._kept is not None or not self._can_unpack():
            yield
            return
        self._kept = {}
        try:
            yield
        finally:
            self._kept = None

    def unpacked(self) -> "MemorySource":
        """With every block written out, if there is room for them all."""
        if not self._can_unpack():
            return self
        return self.without_design().with_blocks(self.total(lambda block: [block]))

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the labels of the rows that no result shows."""
        used, chosen, size, incomplete = self._masks
        shown = chosen if self._pads else used
        index = self._index if shown is None else labels_at(self._index, shown)
        if used is not None and shown is not None:
            used = used[shown] if self._pads else None
        rows = Rows(used, None, size, incomplete)
        return MemorySource, (
            self._stored,
            index,
            rows,
            self._pads,
            self._tuning,
            self._ingredients,
        )

    def exclusive(self) -> AbstractContextManager[None]:
        return nullcontext() if self._is_small else self._tuning.exclusive()

    @quietly
    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        if self._is_small:
            return visit(self._stored[0])

        def of_block(number: int) -> Any:
            return reduce(add, map(visit, self._block(number).split(width)))

        with one_blas_thread():
            result: T = reduce(add, self._tuning.map(of_block, range(len(self._stored))))
        return result

    def _values(self, visit: Callable[[Block], Floats], width: int = 0) -> Floats:
        parts = self.total(lambda block: [visit(block)], width)
        return np.concatenate(parts)

    def gather(self, visit: Callable[[Block], Floats], summarize: Callable[[Floats], T]) -> list[T]:
        return [summarize(self._values(visit))]

    def beside(self, other: Source, visit: Callable[[Block], Floats]) -> "MemorySource | None":
        if not isinstance(other, MemorySource):
            raise DataError(MIXED_SOURCES)
        if other.rows != self.rows:
            return None
        mine, theirs = self._masks.used, other._masks.used
        has_other_mask = (
            mine is not None and theirs is not None and not np.array_equal(mine, theirs)
        )
        if has_other_mask and self._index.equals(other._index):
            return None
        return self.with_extra(other._values(visit))

    def with_extra(self, values: NDArray[Any]) -> "MemorySource":
        pairs = zip(self._stored, self._by_block(values), strict=True)
        return self.with_blocks([block._replace(extra=own) for block, own in pairs])

    def _by_block(self, values: Floats) -> list[Floats]:
        return [values[span] for span in self._spans]

    def with_blocks(self, blocks: Sequence[Block]) -> "MemorySource":
        return MemorySource(
            blocks, self._index, self._masks, self._pads, self._tuning, self._ingredients
        )

    def without_design(self) -> "MemorySource":
        if not self._ingredients:
            return self
        return MemorySource(self._stored, self._index, self._masks, self._pads, self._tuning)

    def with_offset(self, added: Floats) -> "MemorySource":
        """These blocks, with a further value for each row in their offset."""
        pairs = zip(self._stored, self._by_block(added), strict=True)
        return self.with_blocks(
            [b._replace(offset=v if b.offset is None else v + b.offset) for b, v in pairs]
        )

    def with_weights(self, weights: Floats) -> "MemorySource":
        pairs = zip(self._stored, self._by_block(weights), strict=True)
        return self.with_blocks([block._replace(weights=own) for block, own in pairs])

    def responses(self) -> Block:
        """One block with the response, weights, offset and trials of all rows, and no design."""
        columns = zip(*((b.y, b.weights, b.offset, b.trials) for b in self._stored), strict=True)
        whole: list[Any] = [None if c[0] is None else np.concatenate(c) for c in columns]
        return Block(self.layout, np.empty((0, self.rows)), (), *whole)

    def written_out(self, wanted: Ints) -> Floats:
        """Some columns of the design, one to a row of the result."""
        columns = np.empty((len(wanted), self.rows))
        for block, span in zip(self.blocks, self._spans, strict=True):
            columns[:, span] = block.columns(wanted).T
        return columns

    def per_row(
        self,
        visit: Callable[[Block], Floats],
        columns: Sequence[str] | None = None,
        width: int = 0,
        fill: float = np.nan,
    ) -> Any:
        values, index = self._values(visit, width), self._index
        used, chosen = self._masks.used, self._masks.chosen
        if used is not None and not self._pads:
            index = index[used]
        elif used is not None:
            index, used = (index, used) if chosen is None else (index[chosen], used[chosen])
            complete, values = values, np.full((len(index), *values.shape[1:]), fill)
            values[used] = complete
        if columns is None:
            return pd.Series(values, index.view(), copy=False)
        return Frame(values, index.view(), labels(columns), copy=False)


def total_of_responses(source: Source, visit: Callable[[Block], T]) -> T:
    """As `total`, where `visit` reads no column of a design, so that none need be written."""
    return (source.without_design() if isinstance(source, MemorySource) else source).total(visit)


@contextmanager
def refitting(source: Source) -> Iterator[None]:
    """A context for several fits in a row, whose many passes are worth more than memory."""
    keeping = source.keeping_designs() if isinstance(source, MemorySource) else nullcontext()
    with source.exclusive(), keeping:
        yield
