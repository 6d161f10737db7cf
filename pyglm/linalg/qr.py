"""Least squares by blockwise QR, for designs whose cross-products lose too many digits."""

import numpy as np
from scipy.linalg import solve_triangular

from pyglm.arrays import Floats, Ints
from pyglm.linalg.factorization import (
    ALIAS_TOLERANCE,
    Factorization,
    column_norms,
    rounding_scale,
    uncentre,
)


def upper_triangle(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"))


class Triangle:
    """The R of a QR decomposition of [X, y]. Adding two gives that of their rows together."""

    def __init__(self, rows: Floats) -> None:
        self.upper = upper_triangle(rows)

    def __add__(self, other: "Triangle") -> "Triangle":
        return Triangle(np.vstack([self.upper, other.upper]))

    def solve(
        self,
        width: int,
        columns: Ints,
        centres: Floats | None,
        tolerance: float = ALIAS_TOLERANCE,
        norms: Floats | None = None,
    ) -> tuple[Factorization, Floats]:
        """The factorization of `columns`, and y projected on them: root @ that is the solution.

        A column is aliased if the earlier ones leave less than `tolerance` of its norm. Give
        `norms` where the rows were residuals, and so have lost part of it already.
        """
        upper = self.upper.copy()
        if norms is None:
            centred = upper[:, :-1]
            design = centred if centres is None else centred + upper[:, :1] * centres[columns]
            norms = rounding_scale(column_norms(design), column_norms(centred))
        floor = tolerance * norms
        kept = np.ones(len(columns) + 1, bool)
        while True:
            places = np.flatnonzero(kept[:-1])
            pivots = np.zeros(len(places))
            pivots[: len(upper)] = np.abs(upper[:, places].diagonal())
            failing = np.flatnonzero(pivots <= floor[places])
            if not len(failing):
                break
            if not tolerance and len(upper) >= len(places):
                upper[failing, failing] = np.spacing(column_norms(upper[:, failing]))
                break
            # Whatever the accepted columns already explain goes at once, the first failure too.
            rank, later = failing[0], places[failing[0] :]
            kept[later] = column_norms(upper[rank:, later]) > floor[later]
            kept[later[0]] = False
            rest = np.append(later[kept[later]], len(columns))
            tail = upper_triangle(upper[rank:, rest])
            upper[rank:, np.append(later, len(columns))] = 0.0
            upper[rank : rank + len(tail), rest] = tail
        return _factored(upper[: len(places)], width, columns, places, centres)


def _factored(
    upper: Floats, width: int, columns: Ints, places: Ints, centres: Floats | None
) -> tuple[Factorization, Floats]:
    rank, aliased = len(places), np.setdiff1d(np.arange(len(columns)), places)
    right = np.hstack([np.eye(rank), -upper[:, aliased]])
    solved = np.zeros((width, len(columns)))
    if rank:
        solved[columns[places]] = solve_triangular(upper[:, places], right, check_finite=False)
    solved[columns[aliased], np.arange(rank, len(columns))] = 1.0
    estimated = np.zeros(width, bool)
    estimated[columns[places]] = True
    root, null_space = np.hsplit(uncentre(solved, centres if rank else None), [rank])
    pivots = 1 / upper[:, places].diagonal()
    null = null_space if len(aliased) else None
    return Factorization(root, None, estimated, pivots, null, False), upper[:, -1]
