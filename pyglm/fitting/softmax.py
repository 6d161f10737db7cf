"""The multinomial deviance as an objective, with Newton's method for its steps.

The unknowns are coefficients of an orthonormal basis of the design, with a row for each class but
the first. So however ill-conditioned the design is, the information matrix is not.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pyglm.arrays import Floats
from pyglm.fitting.least_squares import step_from
from pyglm.fitting.loop import Point, State, Step
from pyglm.linalg import Factorization
from pyglm.sources.block import Block, Gram
from pyglm.sources.source import Source

_RIDGES = (0.0, 1e-14, 1e-11, 1e-8, 1e-5)
"""Separation makes the information singular. These are shares of its largest entry."""


def shares(classes: int, block: Block) -> Floats:
    """The response, with a row for each class and a column for each row of the block."""
    if block.y.ndim == 2:
        return block.y.T
    return np.equal(block.y, np.arange(classes)[:, None]).astype(np.float64)


def with_baseline(predictors: Floats) -> Floats:
    """A row of zeros, for the first class, above those of the others."""
    padded = np.zeros((len(predictors) + 1, predictors.shape[1]))
    padded[1:] = predictors
    return padded


def softmax(predictors: Floats, block: Block) -> tuple[Floats, Floats]:
    """Every class's probabilities and their logarithms, from all but the first's predictors."""
    logs = with_baseline(predictors if block.offset is None else predictors + block.offset)
    logs -= np.maximum.reduce(logs)
    chances = np.exp(logs)
    totals = np.add.reduce(chances)
    chances /= totals
    logs -= np.log(totals)
    return chances, logs


def probabilities(coefficients: Floats, block: Block) -> Floats:
    """By class and row, from coefficients with a column for each class but the first."""
    return softmax(block.times(coefficients).T, block)[0]


def on_basis(basis: Floats, block: Block) -> Floats:
    """The design on the basis, with a column for each row of the block."""
    return np.ascontiguousarray(block.times(basis).T)


def information(design: Floats, chances: Floats, weights: Floats | None) -> Floats:
    """From `on_basis` and the probabilities of every class."""
    rank, rows = design.shape
    if weights is not None:
        design = design * np.sqrt(weights)
    scaled = (chances[1:, None] * design).reshape((len(chances) - 1) * rank, rows)
    matrix: Floats = -(scaled @ scaled.T)
    # Forming p(1 - p) row by row keeps the digits that a difference of sums would lose.
    own = scaled.reshape(len(chances) - 1, rank, rows) * (1 - chances[1:, None]) @ design.T
    for k in range(len(chances) - 1):
        part = slice(k * rank, (k + 1) * rank)
        matrix[part, part] = own[k]
    return matrix


def _misfit(predictors: Floats, block: Block) -> tuple[float, Floats, Floats]:
    """The deviance, the probabilities, and the weighted residuals of all classes but the first."""
    chances, logs = softmax(predictors, block)
    observed = shares(len(chances), block)
    residuals = observed[1:] - chances[1:]
    if block.weights is not None:
        logs *= block.weights
        residuals *= block.weights
    return -2.0 * float(np.vdot(observed, logs)), chances, residuals


def _dense_sums(basis: Floats, unknowns: Floats, block: Block) -> tuple[float, Floats, Floats]:
    design = on_basis(basis, block)
    deviance, chances, residuals = _misfit(unknowns @ design, block)
    return deviance, residuals @ design.T, information(design, chances, block.weights)


def _coded_sums(coefficients: Floats, block: Block) -> tuple[float, Floats, tuple[Gram, ...]]:
    """As `_dense_sums` on the design's own columns, with factors left as codes."""
    deviance, chances, residuals = _misfit(block.times(coefficients).T, block)
    weighted = chances * block.prior_weights()
    grams = tuple(
        block.gram(weighted[j] * (1 - chances[j] if j == k else chances[k]))
        for j, k in itertools.combinations_with_replacement(range(1, len(chances)), 2)
    )
    return deviance, np.array([block.sums(row) for row in residuals]), grams


class Softmax(NamedTuple):
    source: Source
    classes: int
    basis: Floats
    """Gives columns that are orthonormal under the prior weights."""
    uses_codes: bool

    @property
    def size(self) -> int:
        return (self.classes - 1) * len(self.basis.T)

    def by_class(self, unknowns: Floats) -> Floats:
        return unknowns.reshape(self.classes - 1, self.basis.shape[1])

    def coefficients(self, unknowns: Floats) -> Floats:
        """Of the design's own columns, with a column for each class but the first."""
        return self.basis @ self.by_class(unknowns).T

    def evaluate(self, point: Point, derivatives: bool) -> State:
        """Always with derivatives: those of the last point give the covariance."""
        if self.uses_codes:
            visit = partial(_coded_sums, self.coefficients(point.coefficients))
            deviance, score, grams = self.source.total(visit, self.classes)
            return State(deviance, None, (score @ self.basis).ravel(), self._assembled(grams))
        dense = partial(_dense_sums, self.basis, self.by_class(point.coefficients))
        deviance, score, matrix = self.source.total(dense, self.size + self.classes)
        return State(deviance, None, score.ravel(), matrix)

    def _assembled(self, grams: tuple[Gram, ...]) -> Floats:
        rank, others = self.basis.shape[1], self.classes - 1
        matrix = np.empty((others, rank, others, rank))
        pairs = itertools.combinations_with_replacement(range(others), 2)
        for (j, k), gram in zip(pairs, grams, strict=True):
            part = gram.assemble(self.source.layout).quadratic(self.basis)
            matrix[j, :, k] = matrix[k, :, j] = part if j == k else -part
        return matrix.reshape(self.size, self.size)

    def step(self, point: Point, state: State) -> Step | None:
        assert state.score is not None
        return newton_step(state.score, state.information)


def newton_step(score: Floats, matrix: Floats) -> Step | None:
    """Its factorization is not `is_well_conditioned` if the matrix needed a ridge."""
    size, root, ridge = len(score), matrix, 0.0
    if size:
        for ridge in _RIDGES:
            lifted = matrix + ridge * (matrix.max() or 1.0) * np.eye(size) if ridge else matrix
            upper, failure = lapack.dpotrf(lifted)
            if not failure:
                break
        else:
            return None
        root = lapack.dtrtri(upper, overwrite_c=True)[0]
    factorization = Factorization(root, None, np.ones(size, bool), root.diagonal(), None, not ridge)
    return step_from(factorization, score)
