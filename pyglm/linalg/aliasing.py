"""Which columns R would drop, given a basis of the design's null space."""

import numpy as np

from pyglm.arrays import Floats, Ints

_NEGLIGIBLE = 1e-10
"""An entry of a null vector below this share of the largest is rounding error."""


def last_dependent(null_space: Floats, norms: Floats) -> Ints | None:
    """The columns in the span of earlier ones, in order. None if rounding error hides one.

    Gaussian elimination from the last row up makes each null vector end at a different column.
    `norms` are those of the design's columns, and put the entries on one scale.
    """
    vectors = null_space.T * np.where(norms > 0, norms, 1.0)
    vectors /= np.abs(vectors).max(axis=1, keepdims=True)
    ends, aliased = _last_entries(vectors), []
    for _ in range(len(vectors)):
        column = ends.max()
        if column < 0:
            return None
        tied = np.flatnonzero(ends == column)
        pivot = tied[np.abs(vectors[tied, column]).argmax()]
        others = tied[tied != pivot]
        multiples = vectors[others, column] / vectors[pivot, column]
        vectors[others] -= np.outer(multiples, vectors[pivot])
        ends[others], ends[pivot] = _last_entries(vectors[others, :column]), -1
        aliased.append(column)
    return np.array(aliased[::-1])


def _last_entries(vectors: Floats) -> Ints:
    """The position of each row's last entry that is not negligible, or -1."""
    positions = np.where(np.abs(vectors) > _NEGLIGIBLE, np.arange(vectors.shape[1]), -1)
    last: Ints = positions.max(axis=1, initial=-1)
    return last
