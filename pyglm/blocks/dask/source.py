"""A source whose blocks are built, visited and let go in a task for each partition."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.dask.partition import PartitionReader
from pyglm.blocks.dask.rows import DaskRows, Projection
from pyglm.blocks.layout import Layout
from pyglm.blocks.recipe import Recipe, open_source
from pyglm.blocks.source import MIXED_SOURCES, MemorySource, Source, add
from pyglm.errors import DataError
from pyglm.linalg import one_blas_thread
from pyglm.rlang.scope import Scope

T = TypeVar("T")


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
        """`build` takes the scope of a partition of each projection."""
        self._build, self._projections = build, projections
        self.layout, self.layouts = layouts[0], layouts
        self._rows: int | None = None
        self.origin: tuple[Scope, Recipe] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Opened again from the scope, which pickles only what the fit uses."""
        return open_source, self.origin, {"_rows": self._rows}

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

    def _run(self, job: Callable[..., Any], inspect: Callable[[Any], object] | None = None) -> Any:
        first, *others = self._projections
        return first.run(partial(job, self._build), next(iter(others), None), inspect=inspect)

    def _count(self, total: _Total) -> None:
        self.rows = total.rows

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        total: _Total = self._run(partial(_total, visit, width), self._count)
        if not total.rows:
            return self._build(*(p.reader.scope(p.empty) for p in self._projections)).total(
                visit, width
            )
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
        (projection,), build = self._projections, self._build
        return projection.lazily(lambda scope: build(scope).per_row(visit, columns, width, fill))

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
    my_part: Scope,
    their_part: Scope,
) -> MemorySource:
    paired = mine(my_part).beside(theirs(their_part), visit)
    if paired is None:
        raise DataError(_UNPAIRED)
    return paired


def open_dask_source(
    scope: Scope, rows: DaskRows, reader: PartitionReader, recipe: Recipe
) -> DaskSource:
    recipe = replace(recipe, tuning=recipe.tuning._replace(threads=1))
    projection = rows.projection(reader, recipe.build)
    layouts = tuple(part.layout for part in (recipe, *recipe.parts))
    if recipe.centres and any(each.has_intercept and each.centres is None for each in layouts):
        layouts = projection.first(partial(_layouts_if_rows, recipe)) or layouts
    main, *parts = (
        replace(part, layout=layout, centres=False)
        for part, layout in zip((recipe, *recipe.parts), layouts, strict=True)
    )
    recipe = replace(main, parts=tuple(parts))
    source = DaskSource(recipe.build, (projection,), layouts)
    source.origin = scope, recipe
    return source


def _layouts_if_rows(recipe: Recipe, part: Scope) -> list[tuple[Layout, ...]]:
    source = recipe.build(part)
    return [source.layouts] if source.rows else []
