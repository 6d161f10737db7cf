"""Finds the cell that keeps a column of numbers stored as text."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pyglm.design import vectors
from pyglm.design.scope import Scope
from pyglm.design.vectors import Vector
from pyglm.errors import DataError

_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*\Z")


def share_of_numbers(labels: Sequence[str]) -> float:
    """How many of the labels look like numbers, decimal commas included."""
    sample = labels[:: len(labels) // 2_000 + 1]
    return sum(bool(_NUMBER.match(label)) for label in sample) / max(len(sample), 1)


def _first_suspect(values: Callable[[Scope], Vector], part: Scope) -> tuple[bool, str, str] | None:
    """Whether some cell is not a number, and that cell (or else any) with its row."""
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
    else:
        remedy = "Correct that cell or mark it as missing, and convert the column"
    raise DataError(
        f"{label} looks like numbers stored as text: it holds {cell!r} in {row}. "
        f"{remedy}.{otherwise}"
    ) from None
