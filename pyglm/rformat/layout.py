"""Vectors and matrices of text, laid out and wrapped as R's `print` does."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from pyglm.rformat.numbers import format_floats

CONSOLE_WIDTH = 80

_ESCAPES = str.maketrans(
    {chr(code): f"\\{code:03o}" for code in (*range(32), 127)}
    | {chr(code): f"\\u{code:04x}" for code in (*range(128, 160), 0x2028, 0x2029)}
    | {char: "\\" + letter for char, letter in zip("\a\b\t\n\v\f\r\\", "abtnvfr\\", strict=True)}
)


def display_width(text: str) -> int:
    """The columns that `text` fills in a terminal.

    >>> display_width("age"), display_width("年齢")
    (3, 4)
    """
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def _aligned(texts: list[str], right: bool, gap: int = 0) -> list[str]:
    """The texts padded to one width, each after `gap` spaces, with control characters escaped."""
    joined = "".join(texts)
    if not joined.isprintable() or "\\" in joined:
        texts = [text.translate(_ESCAPES) for text in texts]
    if joined.isascii() and (right or not gap):
        width = gap + max(map(len, texts))
        return list(map(str.rjust if right else str.ljust, texts, repeat(width)))
    widths = list(map(display_width, texts))
    width, lead = max(widths), " " * gap
    pairs = zip(texts, widths, strict=True)
    if right:
        return [" " * (gap + width - used) + text for text, used in pairs]
    return [lead + text + " " * (width - used) for text, used in pairs]


def named_vector(names: Iterable[object], cells: Sequence[str], gap: int = 1) -> str:
    """Formatted cells under their names, in as many pairs of lines as they need.

    >>> named_vector(["(Intercept)", "age"], ["0.38458", "-0.05115"], gap=2).splitlines()
    ['(Intercept)          age  ', '    0.38458     -0.05115  ']
    """
    count = len(cells)
    if count == 0:
        return "character(0)"
    padded = [text + " " * gap for text in _aligned([*map(str, names), *cells], right=True)]
    per_line = max(1, CONSOLE_WIDTH // max(1, display_width(padded[0])))
    return "\n".join(
        "".join(row[start : start + per_line])
        for start in range(0, count, per_line)
        for row in (padded[:count], padded[count:])
    )


def matrix(
    row_names: Iterable[object],
    column_names: Iterable[object],
    cells: Sequence[Sequence[str]],
    *,
    gap: int = 1,
    right: bool = True,
) -> str:
    """Rows of formatted cells as a table; columns that do not fit go to further blocks.

    >>> print(matrix(["a", "b"], ["Df", "AIC"], [["1", "235.9"], ["12", "7.0"]]))
      Df   AIC
    a  1 235.9
    b 12   7.0
    """
    headings = list(column_names)
    columns = list(zip(*cells, strict=True)) if len(cells) else [()] * len(headings)
    return matrix_of_columns(row_names, headings, columns, gap=gap, right=right)


def matrix_of_columns(
    row_names: Iterable[object],
    column_names: Iterable[object],
    columns: Iterable[Sequence[str]],
    *,
    gap: int = 1,
    right: bool = True,
) -> str:
    """`matrix` for cells that come by column."""
    labels = _aligned(["", *map(str, row_names)], right=False)
    padded = [
        _aligned([str(name), *column], right, gap)
        for name, column in zip(column_names, columns, strict=True)
    ]
    return "\n".join(
        "\n".join(map("".join, zip(labels, *block, strict=True)))
        for block in _blocks(padded, CONSOLE_WIDTH - len(labels[0]))
    )


def _blocks(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    """Split the columns into groups narrower than `room`, each with at least one column."""
    start = used = 0
    for i, column in enumerate(columns):
        width = display_width(column[0])
        if i > start and used + width >= room:
            yield columns[start:i]
            start, used = i, 0
        used += width
    yield columns[start:]


def numeric_matrix(
    row_names: Iterable[object], column_names: Iterable[object], values: ArrayLike, digits: int = 7
) -> str:
    """A matrix of numbers as R prints it, each column in its own format.

    >>> print(numeric_matrix(["a", "b"], ["2.5 %", "97.5 %"], [[-1.25, 2], [0.5, 1e-9]]))
      2.5 % 97.5 %
    a -1.25  2e+00
    b  0.50  1e-09
    """
    headings = list(column_names)
    columns = [format_floats(column, digits) for column in float_columns(values, len(headings))]
    return matrix_of_columns(row_names, headings, columns)


def float_columns(values: ArrayLike, count: int) -> list[list[float]]:
    """The `count` columns of a matrix, which may have no rows, as lists."""
    array = np.asarray(values, dtype=float)
    return array.T.tolist() if array.size else [[] for _ in range(count)]
