"""How many rows a block has, and whether threads share the blocks."""

import itertools

from pyglm.blocks.layout import Layout
from pyglm.blocks.products import goes_by_row
from pyglm.blocks.source import Tuning

_BLOCK_NUMBERS = 2**19
_FEWEST_ROWS, _MOST_ROWS = 5_000, 2**16
_ONE_BLOCK = 2**13
MOST_MEMORY = 1.15
"""For what is stored and the work space of two threads, as a multiple of the columns used."""
_FEWEST_SHARED_ROWS, _FEWEST_SHARED_NUMBERS = 18_000, 200_000
"""Below both, threads lose more in taking turns with the interpreter than they gain."""
MUCH_DATA = 2**20
"""With fewer numbers than this, memory is not worth any time."""


def block_rows(layout: Layout, rows: int) -> int:
    """Enough rows to outweigh the cost of a call and of the tables of cells, in even blocks."""
    if rows <= _ONE_BLOCK:
        return _ONE_BLOCK
    cells = [group.coding.levels for group in layout.groups]
    tables = 2 * sum(a * b for a, b in itertools.combinations(cells, 2))
    width = max(len(layout.dense_columns), 1)
    by_width = _MOST_ROWS if goes_by_row(width) else _BLOCK_NUMBERS // width
    return _evened(rows, max(min(by_width, _MOST_ROWS), _FEWEST_ROWS, tables))


def _evened(rows: int, size: int) -> int:
    return size if rows <= size else -(-rows // (2 * -(-rows // (2 * size))))


def within_memory(
    tuning: Tuning, layout: Layout, rows: int, columns: int, stored: float, work: int
) -> Tuning:
    """From how many numbers a row has in the data, in the blocks, and in a pass over them."""
    room = max(MOST_MEMORY * columns - stored, (MOST_MEMORY - 1) * stored)
    size = int(room * rows / (2 * work))
    if tuning.block_rows or size >= block_rows(layout, rows):
        return tuning
    if size >= _FEWEST_SHARED_ROWS or size * len(layout.dense_columns) >= _FEWEST_SHARED_NUMBERS:
        return Tuning(tuning.threads, _evened(rows, size))
    return Tuning(tuning.threads or 1, max(2 * size, _ONE_BLOCK))
