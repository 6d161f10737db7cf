"""A source whose blocks are built, visited and let go in a task for each partition."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import DataError
from pyglm.linalg import one_blas_thread
from pyglm.sources.block import Block
from pyglm.sources.dask_partition import PartitionReader
from pyglm.sources.dask_passes import Parcel
from pyglm.sources.dask_rows import DaskRows, Projection
from pyglm.sources.layout import Layout
from pyglm.sources.recipe import Recipe
from pyglm.sources.source import MIXED_SOURCES, MemorySource, Source, add

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class _Builder:
    reader: PartitionReader
    recipe: Recipe

    def __call__(self, number: int | None, frame: pd.DataFrame) -> MemorySource:
        return self.recipe.build(self.reader.scope(frame, number))


@dataclass(frozen=True)
class _Total:
    """The sum over some partitions, of which any or all may be without rows."""

    rows: int
    value: Any = None

    def __add__(self, other: "_Total") -> "_Total":
        if self.rows and other.rows:
            return _Total(self.rows + other.rows, add(self.value, other.value))
        return self if self.rows else other


class DaskSource:
    """Each pass reads the columns anew, so memory holds only the partitions being visited."""

    is_local = False

    def __init__(
        self,
        build: Callable[..., MemorySource],
        projections: Sequence[Projection],
        layouts: tuple[Layout, ...],
    ) -> None:
        """`build` takes a partition's number and then that partition of each projection."""
        self._build, self._projections = build, projections
        self.layout, self.layouts = layouts[0], layouts
        self._rows: int | None = None

    @property
    def rows(self) -> int:
        """Any total counts them, so this is seldom a pass of its own."""
        return self.total(_rows_of) if self._rows is None else self._rows

    @rows.setter
    def rows(self, count: int) -> None:
        if self._rows not in (None, count):
            raise DataError(
                f"the Dask frame gave {self._rows:,} usable rows on one pass and {count:,} on "
                "another. It must give the same rows each time: persist() it, or fit again if its "
                "files have changed."
            )
        self._rows = count

    def exclusive(self) -> AbstractContextManager[None]:
        return one_blas_thread()

    def _run(self, job: Callable[..., Any]) -> Any:
        first, *others = self._projections
        return first.run(partial(job, self._build), beside=others)

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        total: _Total = self._run(partial(_total, visit, width))
        self.rows = total.rows
        if not total.rows:
            return self._build(None, *(p.empty for p in self._projections)).total(visit, width)
        return total.value  # type: ignore[no-any-return]

    def gather(self, visit: Callable[[Block], Floats], summarize: Callable[[Floats], T]) -> list[T]:
        summaries: list[T] = self._run(partial(_summaries, visit, summarize))
        return summaries

    def per_row(
        self,
        visit: Callable[[Block], Floats],
        columns: Sequence[str] | None = None,
        width: int = 0,
        fill: float = np.nan,
    ) -> Any:
        (projection,) = self._projections
        build = partial(self._build, None)  # Dask may merge partitions, so numbers would mislead.
        values = Parcel(lambda frame: build(frame).per_row(visit, columns, width, fill))
        return projection.frame.map_partitions(
            values, meta=values(projection.empty), enforce_metadata=False
        )

    def beside(self, other: Source, visit: Callable[[Block], Floats]) -> "DaskSource | None":
        if other is self:
            return DaskSource(
                partial(_with_own, self._build, visit), self._projections, self.layouts
            )
        if other.rows != self.rows:
            return None
        if not isinstance(other, DaskSource):
            raise DataError(MIXED_SOURCES)
        (mine,), (theirs,) = self._projections, other._projections
        if mine.partitions != theirs.partitions:
            raise DataError(_UNPAIRED)
        build = partial(_paired, self._build, other._build, visit)
        return DaskSource(build, (mine, theirs), self.layouts)


_UNPAIRED = (
    "the models were fitted to different rows, or to frames that are partitioned differently. "
    "Refit both to the same Dask frame, with the same rows missing: frame.dropna(subset=[...])."
)


def _rows_of(block: Block) -> int:
    return block.rows


def _total(
    visit: Callable[[Block], Any], width: int, build: Callable[..., MemorySource], *partition: Any
) -> _Total:
    source = build(*partition)
    return _Total(source.rows, source.total(visit, width) if source.rows else None)


def _summaries(
    visit: Callable[[Block], Floats],
    summarize: Callable[[Floats], T],
    build: Callable[..., MemorySource],
    *partition: Any,
) -> list[T]:
    source = build(*partition)
    return source.gather(visit, summarize) if source.rows else []


def _with_own(
    build: Callable[..., MemorySource], visit: Callable[[Block], Floats], *partition: Any
) -> MemorySource:
    source = build(*partition)
    paired = source.beside(source, visit)
    assert paired is not None
    return paired


def _paired(
    mine: Callable[..., MemorySource],
    theirs: Callable[..., MemorySource],
    visit: Callable[[Block], Floats],
    number: int | None,
    my_frame: pd.DataFrame,
    their_frame: pd.DataFrame,
) -> MemorySource:
    paired = mine(number, my_frame).beside(theirs(number, their_frame), visit)
    if paired is None:
        raise DataError(_UNPAIRED)
    return paired


def open_dask_source(rows: DaskRows, reader: PartitionReader, recipe: Recipe) -> DaskSource:
    recipe = replace(recipe, tuning=recipe.tuning._replace(threads=1))
    projection = rows.projection(reader, recipe.build)
    layouts = tuple(part.layout for part in (recipe, *recipe.parts))
    if recipe.centres and any(each.has_intercept and each.centres is None for each in layouts):
        layouts = projection.first(partial(_layouts_if_rows, _Builder(reader, recipe))) or layouts
    main, *parts = (
        replace(part, layout=layout, centres=False)
        for part, layout in zip((recipe, *recipe.parts), layouts, strict=True)
    )
    return DaskSource(_Builder(reader, replace(main, parts=tuple(parts))), (projection,), layouts)


def _layouts_if_rows(build: _Builder, number: int, frame: pd.DataFrame) -> list[tuple[Layout, ...]]:
    source = build(number, frame)
    return [source.layouts] if source.rows else []
