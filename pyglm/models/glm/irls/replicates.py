"""Fits one small design to many responses or sets of weights at once.

An ordinary fit to a few hundred rows spends its time in Python and not in arithmetic. Here each
NumPy call serves every replicate. Only a fit that converges without trouble is accepted. The caller
gives the others to the ordinary fitter, which halves steps, drops aliased columns and searches for
separation, unless the last step has already shown one.
"""

from typing import NamedTuple

import numpy as np

from pyglm.arrays import Bools, Floats, Ints, row_dots
from pyglm.families import Family
from pyglm.models.glm.irls.separation import sides_of
from pyglm.optimize.control import DEFAULT_CONTROL, Control

_LARGEST_DESIGN = 2**22
"""Rows times squared columns, which is twice the size of the table of products."""
_NUMBERS_A_BATCH = 2**17
_SMALL_MOVE = 0.01
"""Under separation each step moves some linear predictor by much more than this."""
_WORST_CONDITION = 1e8


class ReplicateFits(NamedTuple):
    """A row of `coefficients` for each replicate. It is NaN unless the replicate `converged`."""

    coefficients: Floats
    converged: Bools
    separated: Bools
    """Whether the last step was a separating direction. Other replicates may have one too."""


def can_batch(family: Family, rows: int, columns: int) -> bool:
    """Whether to use `Replicates`. On a plateau of the deviance, IRLS can stop at no maximum."""
    return 0 < columns <= rows <= _LARGEST_DESIGN // columns**2 and not family.has_plateau


def batch_size(rows: int, columns: int) -> int:
    """How many replicates to fit in one call, so that its arrays stay in the cache."""
    return max(_NUMBERS_A_BATCH // max(rows, columns**2), 1)


class Replicates:
    """IRLS with the iterates of `glm`, for a dense design of full rank."""

    def __init__(
        self,
        family: Family,
        design: Floats,
        offset: Floats | float = 0.0,
        control: Control = DEFAULT_CONTROL,
    ) -> None:
        self._family, self._offset, self._control = family, offset, control
        # In an orthonormal basis the cross-products are as well conditioned as the weights allow.
        self._basis, self._upper = np.linalg.qr(design)
        columns, (first, second) = (
            np.ascontiguousarray(self._basis.T),
            np.tril_indices(design.shape[1]),
        )
        self._products = np.empty((len(first), len(design)))
        for j, start in enumerate(np.flatnonzero(second == 0)):
            np.multiply(columns[: j + 1], columns[j], out=self._products[start : start + j + 1])
        self._places = np.empty(self._upper.shape, np.intp)
        """Which row of the products serves each entry of a symmetric matrix."""
        self._places[first, second] = self._places[second, first] = np.arange(len(first))

    @np.errstate(all="ignore")
    def fit(
        self,
        responses: Floats,
        weights: Floats,
        start: Floats | None = None,
        trials: Floats | None = None,
    ) -> ReplicateFits:
        """`responses` and `weights` have a row for each replicate, or are one vector for all.

        A weight of 0 leaves a row out. Without `start` the first means are R's, which for a
        binomial response depend on `trials`, by default the weights.
        """
        family, control = self._family, self._control
        y, weights = np.broadcast_arrays(np.atleast_2d(responses), weights)
        found = np.zeros((len(y), len(self._upper)))
        if start is None:
            eta = family.link.apply(family.start(y, weights if trials is None else trials))
        else:
            found += self._upper @ start
            eta = self._predictors(found)
        converged, separated = np.zeros((2, len(y)), bool)
        active: Ints = np.arange(len(y))
        mu = family.link.inverse(eta)
        before = self._deviances(y, mu, weights)
        for iteration in range(control.maxit):
            working, scores = family.working(eta, mu, y, weights)
            if start is None and not iteration:
                scores += working * (eta - self._offset)
            information, score = self._information(working), scores @ self._basis
            step = np.linalg.solve(information, score[:, :, None])[:, :, 0]
            found[active] += step
            eta = self._predictors(found[active])
            mu = family.link.inverse(eta)
            after = self._deviances(y, mu, weights)
            is_valid = self._is_inside(eta) & np.isfinite(after)
            stops = is_valid & (np.abs(after - before) < control.epsilon * (np.abs(after) + 0.1))
            is_last = iteration == control.maxit - 1
            is_small = row_dots(step, score) < 1e-5 * after
            if (ends := stops & is_small).any():
                last = y[ends], eta[ends], step[ends], information[ends]
                converged[active[ends]] = self._is_regular(*last)
            if (failed := is_valid & ~converged[active] & (stops | is_last)).any():
                separated[active[failed]] = self._separates(step, y, weights)[failed]
            before = after
            if not (goes_on := is_valid & ~stops).all():
                active = active[goes_on]
                y, weights, eta, mu, before = (v[goes_on] for v in (y, weights, eta, mu, after))
            if not len(active):
                break
        coefficients = np.linalg.solve(self._upper, found.T).T
        coefficients[~converged] = np.nan
        return ReplicateFits(coefficients, converged, separated)

    def _predictors(self, found: Floats) -> Floats:
        eta: Floats = found @ self._basis.T + self._offset
        return eta

    def _deviances(self, y: Floats, mu: Floats, weights: Floats) -> Floats:
        deviances: Floats = 2.0 * row_dots(self._family.variance.half_deviance(y, mu), weights)
        return deviances

    def _information(self, weights: Floats) -> Floats:
        matrices: Floats = (weights @ self._products.T)[:, self._places]
        # A tiny ridge, so that one singular matrix cannot stop the other replicates.
        ridge = 1e-15 * np.trace(matrices, axis1=1, axis2=2) + 1e-300
        matrices += ridge[:, None, None] * np.eye(len(self._upper))
        return matrices

    def _is_inside(self, eta: Floats) -> Bools:
        """Whether every linear predictor is well inside the range that the link allows."""
        low, high = self._family.predictors
        least, most = eta.min(axis=1), eta.max(axis=1)
        margin = 1e-3 * np.maximum(-least, most)
        return np.asarray((low + margin < least) & (most < high - margin))

    def _separates(self, step: Floats, y: Floats, weights: Floats) -> Bools:
        """Whether the step moves rows toward their edge, and all others only by rounding error."""
        moves, sides = (step @ self._basis.T) * (weights > 0), sides_of(self._family, y, weights)
        gains = np.where(sides == 0, -np.abs(moves), sides * moves)
        most = gains.max(axis=1)
        return np.asarray((most > _SMALL_MOVE) & (gains.min(axis=1) > -1e-11 * most))

    def _is_regular(self, y: Floats, eta: Floats, step: Floats, information: Floats) -> Bools:
        """Whether fits that met R's test have full rank and ended at a finite maximum."""
        eigenvalues = np.linalg.eigvalsh(information)
        is_regular: Bools = eigenvalues[:, -1] < _WORST_CONDITION * eigenvalues[:, 0]
        low, high = self._family.unclamped
        is_regular &= ~(((eta < low) & (y > 0)) | ((eta > high) & (y < 1))).any(axis=1)
        if self._family.unreachable_edges:
            is_regular &= np.abs(step @ self._basis.T).max(axis=1) < _SMALL_MOVE
        return is_regular
