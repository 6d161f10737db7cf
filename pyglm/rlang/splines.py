"""A B-spline or natural spline basis on given knots."""

import math
from functools import cached_property

import numpy as np

from pyglm.arrays import Floats, highest, lowest
from pyglm.linalg import one_blas_thread

_MANY_ROWS = 4096
_MOST_POWERS = 2**18
_FEW_PIECES = 32


class Spline:
    """Beyond the ends, a B-spline continues its polynomial and a natural spline is straight."""

    def __init__(
        self, ends: Floats, knots: Floats, degree: int, intercept: bool, is_natural: bool
    ) -> None:
        from scipy.interpolate import BSpline

        sequence = np.concatenate([[ends[0]] * (degree + 1), knots, [ends[1]] * (degree + 1)])
        chosen = np.eye(len(knots) + degree + 1)[:, (0 if intercept else 1) :]
        if is_natural:  # The combinations of B-splines that have no curvature at either end.
            curvature = BSpline(sequence, chosen, degree)(ends, 2)
            chosen = chosen @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
        self.ends, self.width = ends, chosen.shape[1]
        self._spline = BSpline(sequence, chosen, degree)
        self._breaks, self._degree, self._is_natural = np.unique(sequence), degree, is_natural
        is_moderate = degree <= 3 and len(knots) < _FEW_PIECES and 1e-50 < ends[1] - ends[0] < 1e50
        self._is_simple = is_moderate and ends[1] not in knots

    def __call__(self, x: Floats) -> Floats:
        if len(x) > _MANY_ROWS and self._is_simple:
            with one_blas_thread():
                return self._by_pieces(x)
        inside = np.clip(x, *self.ends) if self._is_natural else x
        basis: Floats = self._spline(inside)
        outside = np.flatnonzero(np.abs(x - inside) > 0)
        if len(outside):
            basis[outside] += (x - inside)[outside, None] * self._spline(inside[outside], 1)
        return basis

    @cached_property
    def _polynomials(self) -> tuple[Floats, Floats, Floats]:
        """The edges of the pieces, a point in each, and each column's Taylor series about it.

        The first and last pieces lie beyond the ends.
        """
        anchors = np.concatenate([self._breaks[:1], self._breaks])
        edges = np.concatenate([[-np.inf], self._breaks, [np.inf]])
        edges[-2] = np.nextafter(edges[-2], np.inf)
        orders = range(self._degree + 1)
        taylor = np.array([self._spline(anchors, k) / math.factorial(k) for k in orders])
        if self._is_natural:
            taylor[2:, [0, -1]] = 0.0
        return edges, anchors, taylor.T

    def _by_pieces(self, x: Floats) -> Floats:
        """Each piece's polynomial, applied by a product to powers that are 0 in other pieces."""
        edges, anchors, taylor = self._polynomials
        is_inside = self.ends[0] <= lowest(x) and highest(x) <= self.ends[1]
        if is_inside:
            edges, anchors, taylor = edges[1:-1], anchors[1:-1], taylor[:, 1:-1]
        coefficients = taylor.reshape(self.width, -1)
        is_used = coefficients != 0  # A B-spline is zero in all but a few pieces.
        firsts, lasts = is_used.argmax(axis=1).tolist(), is_used[:, ::-1].argmax(axis=1).tolist()
        spans = [slice(first, -last or None) for first, last in zip(firsts, lasts, strict=True)]
        size = -(-len(x) // max(2, len(x) * coefficients.shape[1] // _MOST_POWERS))
        basis, powers = np.empty((self.width, len(x))), np.empty((*taylor.shape[1:], size))
        flat = powers.reshape(-1, size)
        for start in range(0, len(x), size):
            rows = slice(min(start, len(x) - size), start + size)
            reached = x[rows] >= edges[:, None]
            powers[:, 0] = reached[:-1] > reached[1:]
            distance = x[rows] - anchors @ powers[:, 0]
            for k in range(self._degree):
                np.multiply(powers[:, k], distance, out=powers[:, k + 1])
            for column, own, span in zip(basis, coefficients, spans, strict=True):
                np.dot(own[span], flat[span], out=column[rows])
        if not is_inside:
            basis[:, np.isnan(x)] = np.nan
        return basis.T
