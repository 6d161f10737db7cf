"""One weighted least-squares problem, solved by the quickest method that is accurate for it."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.fitting.loop import Step
from pyglm.linalg import CrossProducts, Factorization, Triangle, cholesky, dependent_columns
from pyglm.linalg.factorization import ALIAS_TOLERANCE
from pyglm.sources.block import Block, Gram
from pyglm.sources.source import Source

Working: TypeAlias = Callable[[Block], tuple[Floats, Floats]]
"""Gives each row's weight, and its weight times its residual."""

_MOST_INFLATION = 1e6
"""Cholesky loses a digit for each factor of ten in a variance inflation, so this keeps ten."""
_MOST_INFLATION_WHEN_HUGE = 1e10
_MOST_INFLATION_WHEN_DIVERGING = 1e14
"""The digits lost are those of the infinite coefficients, which have none to lose."""
_CHEAP_QR, _SLOW_QR, _HUGE_QR = 1e7, 2e9, 2e11


def solve(
    source: Source,
    free: Bools,
    working: Working,
    score: Floats,
    products: CrossProducts,
    tolerance: float = ALIAS_TOLERANCE,
    may_diverge: bool = False,
) -> Step | None:
    """The regression on the `free` columns, given its sums. None where those are not finite.

    A `tolerance` of 0 says that the columns are known to be independent. `may_diverge` says that
    they were well conditioned under earlier weights, which separation may be taking to zero.
    """
    products = products.select(free)
    cost = source.rows * len(products.columns) ** 2 + source.rows * len(products.levels) ** 2
    if factorization := cholesky(products, _MOST_INFLATION):
        return step_from(factorization, score)
    most_inflation = _MOST_INFLATION if cost < _HUGE_QR else _MOST_INFLATION_WHEN_HUGE
    if may_diverge and cost > _SLOW_QR:
        most_inflation = _MOST_INFLATION_WHEN_DIVERGING
    if most_inflation > _MOST_INFLATION:
        factorization = cholesky(products, most_inflation)
    may_be_aliased = factorization is None and tolerance and cost > _CHEAP_QR
    if may_be_aliased and np.isfinite(products.matrix).all():
        factorization = _without_aliased(source, free, working, products, most_inflation)
    if factorization is None:
        return _by_qr(source, free, working, tolerance)
    if most_inflation > _MOST_INFLATION:
        factorization = factorization._replace(is_well_conditioned=False)
    return step_from(factorization, score)


def step_from(factorization: Factorization, score: Floats) -> Step | None:
    increment = factorization.solve(score)
    decrement = float(increment.dot(score))
    return Step(increment, decrement, factorization) if decrement - decrement == 0 else None


def _sums(working: Working, block: Block) -> tuple[Floats, Gram]:
    weights, scores = working(block)
    return block.sums(scores), block.gram(weights)


def regress(source: Source, free: Bools, working: Working) -> Step | None:
    score, gram = source.total(partial(_sums, working))
    return solve(source, free, working, score, gram.assemble(source.layout))


def equally_weighted(block: Block) -> tuple[Floats, Floats]:
    """For a regression that shows only how the columns depend on each other."""
    return np.sign(block.prior_weights()), np.zeros(block.rows)


def _weighted_squares(working: Working, vectors: Floats, block: Block) -> Floats:
    return working(block)[0] @ np.square(block.times(vectors))


def _without_aliased(
    source: Source, free: Bools, working: Working, products: CrossProducts, most_inflation: float
) -> Factorization | None:
    """Exact dependence, as from an empty cell, can be confirmed far more cheaply than by QR."""
    if not products.squares(centred=True).any():
        width, every = len(free), np.eye(len(free))[:, free]
        return Factorization(np.empty((width, 0)), None, np.zeros(width, bool), np.empty(0), every)
    suspects, null_space = dependent_columns(products)
    independent = free.copy()
    independent[suspects] = False
    if not len(suspects) or independent[0] != free[0]:
        return None
    factorization = cholesky(products.select(independent), most_inflation)
    if factorization is None:
        return None
    squares = products.squares()[suspects]
    doubtful = null_space[:, squares > 0]
    if doubtful.size:
        left = source.total(partial(_weighted_squares, working, doubtful), doubtful.shape[1])
        if (left > ALIAS_TOLERANCE**2 * squares[squares > 0]).any():
            return None
    return factorization._replace(null_space=null_space)


def _triangle(working: Working, columns: Ints, centred: bool, block: Block) -> Triangle:
    weights, scores = working(block)
    roots = np.sqrt(weights)
    residuals = np.where(weights > 0, scores / roots, 0.0)
    design = block.columns(columns, centred=centred) * roots[:, None]
    return Triangle(np.column_stack([design, residuals]))


def _by_qr(source: Source, free: Bools, working: Working, tolerance: float) -> Step | None:
    columns = np.flatnonzero(free)
    centres = source.layout.centres if free[0] else None
    triangle = source.total(partial(_triangle, working, columns, centres is not None), len(columns))
    if not np.isfinite(triangle.upper).all():
        return None
    factorization, projection = triangle.solve(len(free), columns, centres, tolerance)
    return Step(factorization.root @ projection, float(projection @ projection), factorization)
