"""Weighted cross-tabulations of two factors, each in the form that is quickest to multiply."""

import copy
from typing import Any, TypeAlias

import numpy as np
import scipy  # It loads its sparse arrays on first use.

from pyglm.arrays import Floats
from pyglm.blocks.tallies import Tally
from pyglm.models.absorbed.factors import Factor, joint_cells, runs_of, shortened

Matrix: TypeAlias = Any
"""A NumPy or a sparse array."""


class Table:
    """Finds its form once, since only the weights change between the steps of a fit."""

    def __init__(self, first: Factor, second: Factor) -> None:
        rows, self._shape = len(first.codes), (first.size, second.size)
        self._factors, self._is_dense = (first, second), first.size * second.size <= 2 * rows
        self._pattern: Matrix = None
        if self._is_dense:
            return
        if _has_many_repeats(first, second):
            is_new = np.ones(rows, bool)
            is_new[1:] = (first.codes[1:] != first.codes[:-1]) | (
                second.codes[1:] != second.codes[:-1]
            )
            self._runs = np.flatnonzero(is_new) if 2 * np.count_nonzero(is_new) < rows else None
            """Where each run of rows in one cell starts, unless most runs are of one row."""
            self._places: Any = tuple(
                f.indices() if self._runs is None else shortened(f.codes.take(self._runs), rows)
                for f in (first, second)
            )
        elif first.starts is not None:
            ends = shortened(np.append(first.starts, rows), rows)
            self._pattern = scipy.sparse.csr_array(
                (np.broadcast_to(0.0, rows), second.indices(), ends), self._shape
            )
        else:
            places = first.indices(), second.indices()
            self._pattern = scipy.sparse.coo_array(
                (np.broadcast_to(0.0, rows), places), self._shape
            )

    @property
    def holds_weights(self) -> bool:
        return self._pattern is not None

    def weighted(self, weights: Floats) -> Matrix:
        if self._is_dense:
            (first, second), totals = self._factors, np.zeros(self._shape[0] * self._shape[1])
            for rows in runs_of(len(weights)):  # The longer side is contiguous.
                cells = joint_cells(second.codes[rows], first.codes[rows], self._shape[::-1])
                Tally(cells, len(totals)).add(totals, weights[rows])
            return totals.reshape(self._shape, order="F")
        if self._pattern is None:
            sums = weights if self._runs is None else np.add.reduceat(weights, self._runs)
            table: Matrix = scipy.sparse.csr_array((sums, self._places), self._shape)
            # The ends of very short rows cost more to guess than their entries do to multiply.
            return table.tocoo(copy=False) if table.nnz < 4 * self._shape[0] else table
        table = copy.copy(self._pattern)  # An entry for each row: adding them up would save little.
        table.data = weights
        return table


def _has_many_repeats(first: Factor, second: Factor) -> bool:
    """Whether most rows share their cell, judged on a few levels of the first factor."""
    rows = np.flatnonzero(first.codes <= first.size // 100)
    cells = np.sort(joint_cells(first.codes[rows], second.codes[rows], (first.size, second.size)))
    return bool(2 * np.count_nonzero(np.diff(cells)) < len(cells))


def entries_by_row(table: Matrix) -> Floats:
    """At most how many entries each row of a table has."""
    if isinstance(table, np.ndarray):
        return np.full(len(table), float(table.shape[1]))
    counts = (
        np.diff(table.indptr)
        if table.format == "csr"
        else np.bincount(table.row, None, table.shape[0])
    )
    return counts.astype(float)


def scaled_product(left: Matrix, scale: Floats, right: Matrix) -> Matrix:
    """left' diag(scale) right."""
    if isinstance(left, np.ndarray):
        return sum((left[r].T * scale[r]) @ right[r] for r in runs_of(len(left), left.shape[1]))
    scaled = scipy.sparse.coo_array(left.T)
    scaled.data = scaled.data * scale.take(scaled.col)
    if isinstance(right, np.ndarray):
        return np.transpose([scaled @ column for column in right.T])
    return scaled.tocsr() @ right
