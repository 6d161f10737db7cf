"""A column as its distinct cells, so that each spelling is judged once."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.cli.reading.needs import tidy
from pyglm.errors import DataError

Cell = str | float
"""Text, or a number that the file's reader has settled."""


class Cells:
    """`values` are the distinct cells that are not missing, in order of first appearance."""

    def __init__(
        self,
        name: str,
        column: "pd.Series[Any]",
        missing: Collection[str],
        place: Callable[[int], str],
    ) -> None:
        self.name, self._place = name, place
        codes, distinct = pd.factorize(column.to_numpy())
        tidied = [tidy(cell) if isinstance(cell, str) else cell for cell in distinct.tolist()]
        self.absent: set[Cell] = {*missing, *_spelled_numbers(missing)}
        kept = [None if cell in self.absent else cell for cell in tidied]
        merged, values = pd.factorize(np.array(kept, dtype=object))
        self.codes = np.append(merged, -1)[codes]
        self.values: list[Cell] = values.tolist()

    @property
    def texts(self) -> list[str]:
        return [cell for cell in self.values if isinstance(cell, str)]

    def mostly(self, test: Callable[[Cell], object]) -> bool:
        """Whether at least half the rows that have a value pass a test."""
        passed = np.array([bool(test(cell)) for cell in self.values], dtype=bool)
        rows = passed[self.codes[self.codes >= 0]]
        return bool(2 * rows.sum() >= len(rows))

    def by_row(self, values: Iterable[object], dtype: type = float) -> NDArray[Any]:
        """A value for each row from one for each distinct cell, with NaN where it is missing."""
        return np.take(np.array([*values, np.nan], dtype=dtype), self.codes)

    def about(self, cell: Cell) -> str:
        """The opening of a message: the first place where a cell stands."""
        row = int(np.argmax(self.codes == self.values.index(cell)))
        return f"{self.name} holds {cell!r:.60} in {self._place(row)}"

    def error(self, cell: Cell, rest: str) -> DataError:
        return DataError(f"{self.about(cell)}, {rest}")


def _spelled_numbers(missing: Iterable[str]) -> list[float]:
    """With `--na -99`, the number -99 is missing too."""
    numbers: list[float] = pd.to_numeric(pd.Series([*missing]), errors="coerce").dropna().tolist()
    return numbers
