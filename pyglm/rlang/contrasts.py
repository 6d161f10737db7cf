"""How a factor's levels become columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyglm import limits
from pyglm.arrays import Floats, Ints
from pyglm.errors import DataError, FormulaError, PyglmError
from pyglm.frames.conversion import as_vector
from pyglm.frames.vectors import Contrast
from pyglm.rlang.syntax import Node

NAMES = ("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS")
_TREATMENT, _POLYNOMIAL = Contrast("contr.treatment"), Contrast("contr.poly")


class Coding(NamedTuple):
    """A matrix with a row for each level, or just the level that each column indicates."""

    levels: int
    names: tuple[str, ...]
    indicated: Ints | None = None
    matrix: Floats | None = None

    def columns(self, codes: Ints) -> Floats:
        """The coded columns, one to a row of the result."""
        if self.matrix is not None:
            return self.matrix.T.take(codes, axis=1)
        assert self.indicated is not None
        indicators: Floats = (self.indicated[:, None] == codes).astype(np.float64)
        return indicators

    def dense(self) -> Floats:
        return self.columns(np.arange(self.levels)).T


def default(ordered: bool) -> Contrast:
    return _POLYNOMIAL if ordered else _TREATMENT


def named(name: str, node: Node | None = None) -> Contrast:
    for known in NAMES:
        if name.replace("_", ".") in (known, known.removeprefix("contr.")):
            return Contrast(known)
    message = f"there is no contrast named {name!r}: use {', '.join(NAMES)} or a matrix"
    raise node.error(message) if node else FormulaError(message)


def requested(value: object, label: str) -> Contrast:
    """One entry of glm's `contrasts` argument."""
    if isinstance(value, str):
        return named(value)
    given = as_vector(
        np.array(value, dtype=object) if isinstance(value, list) else value, f"contrasts[{label!r}]"
    )
    if given.is_coded:
        raise PyglmError(f"the contrasts for {label} must be a name or a matrix of numbers.")
    how_many = given.data.shape[1] if given.data.ndim == 2 else None  # R fills out only a vector.
    return Contrast(how_many=how_many, matrix=given.floats, columns=given.columns)


def dummies(levels: Sequence[str]) -> Coding:
    return Coding(len(levels), tuple(levels), np.arange(len(levels)))


def coding(request: Contrast, levels: Sequence[str], label: str) -> Coding:
    count = len(levels)
    if request.name in ("contr.treatment", "contr.SAS"):
        base = count if request.name == "contr.SAS" else request.base
        if base > count:
            raise DataError(f"{label} has {count} levels, so base cannot be {base}.")
        kept = [*range(base - 1), *range(base, count)][: request.how_many]
        return Coding(count, tuple(levels[k] for k in kept), np.array(kept))
    names = [str(k) for k in range(1, count)]
    if request.name == "contr.poly":
        matrix = _polynomial(count, label)
        names = [".L", ".Q", ".C", *(f"^{k}" for k in range(4, count))]
    elif request.matrix is None:
        matrix = _from_formulaic(request.name, count, label)
    else:
        matrix = _completed(request.matrix, count, label)
        names = [*request.columns, *[""] * count] if request.columns else names
    matrix = matrix[:, : request.how_many]
    return Coding(count, tuple(names[: matrix.shape[1]]), matrix=matrix)


def _from_formulaic(name: str, count: int, label: str) -> Floats:
    if problem := limits.shortfall(4.0 * count * count):
        raise DataError(f"{name} for {label} {problem}. Use contr.treatment.")
    from formulaic.transforms.contrasts import HelmertContrasts, SumContrasts

    kind = SumContrasts if name == "contr.sum" else HelmertContrasts
    return np.asarray(kind().get_coding_matrix(list(range(count))), dtype=float)


def _polynomial(count: int, label: str) -> Floats:
    if count > limits.ORDERED_LEVELS:
        raise DataError(
            f"{label} is ordered and has {count:,} levels; polynomial contrasts are limited to "
            f"{limits.ORDERED_LEVELS}. Use as.numeric(), or factor(..., ordered = FALSE)."
        )
    scores = np.arange(count) - (count - 1) / 2
    basis = np.full((count, count), count**-0.5)
    for k in range(1, count):
        column = scores * basis[:, k - 1]
        for _ in range(2):  # A recurrence alone loses orthogonality at high degrees.
            column -= basis[:, :k] @ (column @ basis[:, :k])
        basis[:, k] = column / np.linalg.norm(column)
    return basis[:, 1:]


def _completed(given: Floats, count: int, label: str) -> Floats:
    """A user's matrix, filled out as in R with contrasts orthogonal to those given."""
    matrix = given.reshape(len(given), -1)[:, : count - 1] if given.size else given
    if len(matrix) != count or not np.isfinite(matrix).all():
        raise DataError(
            f"the contrast matrix for {label} needs a row of finite numbers for each of "
            f"its {count} levels in use, and has {len(matrix)} row(s)."
        )
    if problem := limits.shortfall(4.0 * count * count):
        raise DataError(f"a contrast matrix for {label} {problem}. Use contr.treatment.")
    spanned = np.column_stack([np.ones(count), matrix])
    if spanned.shape[1] < count and np.linalg.matrix_rank(spanned) < spanned.shape[1]:
        raise DataError(f"the contrasts for {label} are not independent: leave one out.")
    return np.hstack([matrix, np.linalg.qr(spanned, mode="complete").Q[:, spanned.shape[1] :]])
