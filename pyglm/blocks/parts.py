"""The design of one linear predictor, as a source of its own."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.layout import Layout
from pyglm.blocks.source import Source

T = TypeVar("T")


def part_of(source: Source, number: int) -> Source:
    """Number 0 is the main design."""
    return _Part(source, number) if number else source


def _on_part(number: int, visit: Callable[[Block], T], block: Block) -> T:
    part = block.parts[number - 1]
    return visit(part._replace(y=block.y, weights=block.weights, extra=block.extra))


class _Part:
    def __init__(self, whole: Source, number: int) -> None:
        self._whole, self._number = whole, number
        self.layout, self.rows, self.is_local = whole.layouts[number], whole.rows, whole.is_local
        self.layouts: tuple[Layout, ...] = (self.layout,)

    def _own(self, visit: Callable[[Block], T]) -> Callable[[Block], T]:
        return partial(_on_part, self._number, visit)

    def total(self, visit: Callable[[Block], T], width: int = 0) -> T:
        return self._whole.total(self._own(visit), width)

    def gather(self, visit: Callable[[Block], Floats], summarize: Callable[[Floats], T]) -> list[T]:
        return self._whole.gather(self._own(visit), summarize)

    def per_row(
        self,
        visit: Callable[[Block], Floats],
        columns: Sequence[str] | None = None,
        width: int = 0,
        fill: float = np.nan,
    ) -> Any:
        return self._whole.per_row(self._own(visit), columns, width, fill)

    def exclusive(self) -> AbstractContextManager[None]:
        return self._whole.exclusive()

    def beside(self, other: Source, visit: Callable[[Block], Floats]) -> Source | None:
        if isinstance(other, _Part):
            visit, other = other._own(visit), other._whole
        paired = self._whole.beside(other, visit)
        return None if paired is None else _Part(paired, self._number)
