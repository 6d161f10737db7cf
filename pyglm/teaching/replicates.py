"""Fits many responses to one small design at once, by the iterates of `glm`.

Only plain cases are settled here: a clean convergence, or a separation that a direction proves.
"""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.families import Family
from pyglm.fitting.control import DEFAULT_CONTROL

_SMALL_MOVE = 0.01
"""A last step that moves no linear predictor this far changes no residual's sign at an edge."""


class Verdicts(NamedTuple):
    estimates: Floats
    """NaN unless the iteration converged cleanly."""
    separated: Bools


class Batch:
    """For a design of full rank and positive weights. It works in an orthonormal basis."""

    def __init__(
        self, family: Family, design: Floats, weights: Floats, trials: Floats, offset: Floats
    ) -> None:
        self.family, self.weights, self.trials, self.offset = family, weights, trials, offset
        self.basis, self.upper = np.linalg.qr(design)
        self._outer = (self.basis[:, :, None] * self.basis[:, None, :]).reshape(len(design), -1)

    def _grams(self, weights: Floats) -> Floats:
        return np.reshape(weights @ self._outer, (len(weights), *self.upper.shape))

    def _deviances(self, y: Floats, mu: Floats) -> Floats:
        return 2.0 * self.family.variance.half_deviance(y, mu) @ self.weights

    def _solved(self, weights: Floats, scores: Floats) -> Floats:
        grams = self._grams(weights)
        # A trace of ridge, so that one singular matrix cannot stop the others.
        ridge = 1e-15 * np.trace(grams, axis1=1, axis2=2) + 1e-300
        grams += ridge[:, None, None] * np.eye(len(self.upper))
        return np.linalg.solve(grams, (scores @ self.basis)[:, :, None])[:, :, 0]

    def _iterate(self, responses: Floats) -> tuple[Floats, Floats, Bools]:
        """The coefficients in the basis, the last step, and whether each converged cleanly."""
        family, count = self.family, len(responses)
        found, steps = np.zeros((2, count, len(self.upper)))
        converged, active, y = np.zeros(count, bool), np.arange(count), responses
        eta = family.link.apply(family.start(y, self.trials))
        mu = family.link.inverse(eta)
        before, (low, high) = self._deviances(y, mu), family.predictors
        for iteration in range(DEFAULT_CONTROL.maxit):
            weights, scores = family.working(eta, mu, y, self.weights)
            if not iteration:
                scores += weights * (eta - self.offset)
            steps[active] = step = self._solved(weights, scores)
            found[active] += step
            eta = found[active] @ self.basis.T + self.offset
            mu = family.link.inverse(eta)
            after = self._deviances(y, mu)
            margin = 1e-3 * np.abs(eta).max(axis=1)
            is_valid = (low + margin < eta.min(axis=1)) & (eta.max(axis=1) < high - margin)
            is_valid &= np.isfinite(after)
            stops = np.abs(after - before) < DEFAULT_CONTROL.epsilon * (np.abs(after) + 0.1)
            is_settled = np.vecdot(step, scores @ self.basis) < 1e-5 * after
            converged[active] = is_valid & stops & is_settled
            goes_on = is_valid & ~stops
            active, y, eta, mu, before = (v[goes_on] for v in (active, y, eta, mu, after))
            if not len(active):
                break
        return found, steps, converged

    def _proves_separation(self, responses: Floats, steps: Floats) -> Bools:
        """Whether the step, made to leave still what it barely moves, harms no row."""
        sides = sum(sign * (responses == edge) for edge, sign in self.family.unreachable_edges)
        gains = sides * (steps @ self.basis.T)
        is_still = gains <= 1e-4 * gains.max(axis=1, keepdims=True)
        sizes, vectors = np.linalg.eigh(self._grams(is_still.astype(float)))
        parts = np.vecdot(vectors.mT, steps[:, None, :]) * (sizes < 1e-13)
        moves = np.vecdot(vectors, parts[:, None, :]) @ self.basis.T
        unit = np.abs(moves).max(axis=1, keepdims=True)
        holds = np.where(sides == 0, -np.abs(moves), sides * moves) > -1e-11 * unit
        return np.asarray(holds.all(axis=1) & (unit[:, 0] > 0))

    def fit(self, responses: Floats) -> Verdicts:
        found, steps, is_clean = self._iterate(responses)
        eta, (low, high) = found @ self.basis.T + self.offset, self.family.unclamped
        is_hidden = ((eta < low) & (responses > 0)) | ((eta > high) & (responses < 1))
        is_clean &= ~is_hidden.any(axis=1)
        separated = np.zeros(len(responses), bool)
        if self.family.unreachable_edges:
            moves = np.abs(steps @ self.basis.T).max(axis=1)
            is_clean &= moves < _SMALL_MOVE
            suspects = ~is_clean & np.isfinite(moves)
            separated[suspects] = self._proves_separation(responses[suspects], steps[suspects])
        estimates = np.linalg.solve(self.upper, found.T).T
        return Verdicts(np.where(is_clean[:, None], estimates, np.nan), separated)
