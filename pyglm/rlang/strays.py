"""Refuses text that was probably meant as numbers or dates, and names a cell of it."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pyglm.errors import DataError
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call, Name, Node

_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*\Z")
_DECORATION = re.compile(
    r"[%‰$¢£¤¥\u20a0-\u20c0]|\b(?:US|[ACR]|NZ|HK)\$|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR"
    r"|(?<=\d)['\u2019_\s](?=\d{3}(?!\d))|^\s*\((?=[^()]*\)\s*$)|\)\s*$|\u2212"
)
"""Percent and currency signs, marks between thousands, and brackets or a dash for a minus."""
_DATE_OR_DURATION = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.+Z-]*)?|-?\d+ days?,? \+?\d+:\d\d:\d\d(\.\d+)?"
    r"|\d+:\d\d:\d\d(\.\d+)?"
)


def _looks_like_number(label: str) -> bool:
    return bool(_NUMBER.match(_DECORATION.sub("", label)))


def share_of_numbers(labels: Sequence[str]) -> float:
    """The share of the labels that look like numbers, such as 1.5, 1,5, 12% or $1,200."""
    sample = labels[:: len(labels) // 2_000 + 1]
    return sum(map(_looks_like_number, sample)) / max(len(sample), 1)


def _first_suspect(values: Callable[[Scope], Vector], part: Scope) -> tuple[bool, str, str] | None:
    """The cell to name: one that is not a number (True), or else the first (False), and its row."""
    vector = values(part)
    labels = vectors.used_levels(vector) if vector.is_coded else []
    if not share_of_numbers(labels):
        return None
    stray = next((label for label in labels if math.isnan(vectors.parsed(label))), None)
    label = labels[0] if stray is None else stray
    row = int(np.argmax(vector.data == vector.levels.index(label)))
    return stray is not None, label, part.table.row(row)


def refuse_numbers_as_text(
    label: str, values: Callable[[Scope], Vector], scope: Scope, otherwise: str = ""
) -> None:
    """Raise an error that names the cell, unless the text holds no numbers at all."""
    suspects = [found for found in scope.gather(partial(_first_suspect, values)) if found]
    if not suspects:
        return
    is_stray, cell, row = max(suspects, key=lambda suspect: suspect[0])
    if not is_stray:
        remedy = f"Convert the column, or write as.numeric({label})"
    elif _NUMBER.match(cell):
        remedy = "That looks like a decimal comma or a thousands mark: read the file with "
        remedy += 'decimal="," or thousands=","'
    elif _looks_like_number(cell):
        remedy = "Remove the signs and marks around the digits, and convert the column"
    else:
        remedy = "Correct that cell or mark it as missing, and convert the column"
    raise DataError(
        f"{label} looks like numbers stored as text: it holds {cell!r} in {row}. "
        f"{remedy}.{otherwise}"
    ) from None


def refuse_values_turned_to_text(node: Node, labels: Sequence[str]) -> None:
    """For a text column of a Dask frame, which may have held decimals or dates in pandas."""
    while isinstance(node, Call) and node.function == "I":
        node = node.arguments[0]
    if not isinstance(node, Name):
        return
    if not any(math.isnan(vectors.parsed(label)) for label in labels if label != "NaN"):
        contents, remedy = "numbers", '.astype("float64")'
    elif all(map(_DATE_OR_DURATION.fullmatch, labels)):
        contents, remedy = "dates or durations", "dd.to_datetime() or dd.to_timedelta()"
    else:
        return
    raise DataError(
        f"{node.label} is text that holds only {contents}, such as {labels[0]!r}. Dask turns "
        f"columns of Python objects, such as decimals and dates, into text. Convert it with "
        f"{remedy}, or if these are categories, write factor({node.label})."
    )
