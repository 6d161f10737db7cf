"""A B-spline or natural spline basis on given knots."""

import math

import numpy as np

from pyglm.arrays import Floats
from pyglm.linalg import one_blas_thread

_CHUNK = 4096
_FEW_PIECES = 16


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

    def __call__(self, x: Floats) -> Floats:
        is_simple = self._degree <= 3 and len(self._breaks) < _FEW_PIECES
        if len(x) > _CHUNK and is_simple and 1e-50 < self.ends[1] - self.ends[0] < 1e50:
            with one_blas_thread():
                return self._by_pieces(x)
        inside = np.clip(x, *self.ends) if self._is_natural else x
        basis: Floats = self._spline(inside)
        outside = np.flatnonzero(np.abs(x - inside) > 0)
        if len(outside):
            basis[outside] += (x - inside)[outside, None] * self._spline(inside[outside], 1)
        return basis

    def _by_pieces(self, x: Floats) -> Floats:
        """Each piece's polynomial, applied by one matrix product to powers that are 0 elsewhere."""
        anchors = np.concatenate([self._breaks[:1], self._breaks])
        orders = range(self._degree + 1)
        taylor = np.array([self._spline(anchors, k) / math.factorial(k) for k in orders])
        if self._is_natural:
            taylor[2:, [0, -1]] = 0.0
        coefficients = taylor.reshape(-1, self.width).T.copy()
        basis = np.empty((self.width, len(x)))
        powers = np.empty((len(orders), len(anchors), _CHUNK))
        edges = np.concatenate([[-np.inf], self._breaks, [np.inf]])[:, None]
        for start in range(0, len(x), _CHUNK):
            rows = slice(min(start, len(x) - _CHUNK), start + _CHUNK)
            reached = x[rows] >= edges
            np.greater(reached[:-1], reached[1:], out=powers[0])
            distance = x[rows] - anchors @ powers[0]
            for k in orders[1:]:
                np.multiply(powers[k - 1], distance, out=powers[k])
            np.matmul(coefficients, powers.reshape(-1, _CHUNK), out=basis[:, rows])
        return basis.T
