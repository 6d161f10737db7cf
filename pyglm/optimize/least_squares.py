"""One weighted least-squares problem, solved by the quickest method that is accurate for it."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block, Gram
from pyglm.blocks.source import Source
from pyglm.linalg import CrossProducts, Factorization, cholesky, last_dependent, regular_part
from pyglm.linalg.factorization import ALIAS_TOLERANCE
from pyglm.optimize.collinear import Residuals, solve_collinear
from pyglm.optimize.loop import Step

Working: TypeAlias = Callable[[Block], tuple[Floats, Floats]]
"""Gives each row's weight, and its weight times its residual."""

MOST_INFLATION = 1e6
"""Cholesky loses a digit for each factor of ten in a variance inflation, so this keeps ten."""
_MOST_INFLATION_WHEN_HUGE = 1e10
_MOST_INFLATION_WHEN_DIVERGING = 1e14
"""Only the coefficients that are going to infinity lose digits, and theirs mean nothing."""
_CHEAP_QR, _SLOW_QR, _HUGE_QR = 1e7, 2e9, 2e11
"""In rows times the square of the columns that go through QR."""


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
    if factorization := cholesky(products, MOST_INFLATION):
        return step_from(factorization, score)

    def on(columns: Bools) -> Step | None:
        return solve(source, columns, working, score, products, tolerance, may_diverge)

    whole_qr = partial(_by_qr, source, free, working, tolerance)
    if _qr_cost(source, free) <= _CHEAP_QR or not np.isfinite(products.matrix).all():
        return whole_qr()
    if tolerance and (empty := free & _empty_cells(source, products)).any():
        step = on(free & ~empty)
        return step and _with_null_space(step, with_empty(step.factorization, free, empty))
    regular = regular_part(products, MOST_INFLATION)
    collinear = free & ~regular.estimated if regular else free
    if factorization := _rough_cholesky(products, _qr_cost(source, collinear), may_diverge):
        return step_from(factorization, score)
    if regular is None or not collinear.any():
        return whole_qr()
    found = solve_collinear(source, working, products, regular, collinear, tolerance)
    if not isinstance(found, np.ndarray):
        return found or whole_qr()
    aliased = last_dependent(found, products.norms())
    if aliased is None:
        return whole_qr()
    independent = free.copy()
    independent[aliased] = False
    step = on(independent)
    if step is None or step.factorization.null_space is not None:
        return whole_qr()
    return _with_null_space(step, np.linalg.solve(found[aliased].T, found.T).T)


def _qr_cost(source: Source, columns: Bools) -> int:
    return source.rows * int(np.count_nonzero(columns)) ** 2


def _rough_cholesky(products: CrossProducts, cost: int, may_diverge: bool) -> Factorization | None:
    """Gives up some digits where QR would take too long."""
    if may_diverge and cost > _SLOW_QR:
        factorization = cholesky(products, _MOST_INFLATION_WHEN_DIVERGING)
    elif cost > _HUGE_QR:
        factorization = cholesky(products, _MOST_INFLATION_WHEN_HUGE)
    else:
        return None
    return factorization and factorization._replace(is_well_conditioned=False)


def _empty_cells(source: Source, products: CrossProducts) -> Bools:
    """The columns of factors that are zero on every row with weight."""
    empty: Bools = products.squares(centred=True) == 0
    empty[source.layout.dense_columns] = False
    return empty


def with_empty(factorization: Factorization, free: Bools, empty: Bools) -> Floats:
    """The null space of the `free` columns, from a factorization that left out the `empty` ones."""
    aliased = np.flatnonzero(free & ~factorization.estimated)
    null_space = np.zeros((len(free), len(aliased)))
    null_space[aliased, np.arange(len(aliased))] = 1.0
    if factorization.null_space is not None:
        null_space[:, ~empty[aliased]] = factorization.null_space
    return null_space


def _with_null_space(step: Step, null_space: Floats) -> Step:
    return step._replace(factorization=step.factorization._replace(null_space=null_space))


def step_from(factorization: Factorization, score: Floats) -> Step | None:
    increment = factorization.solve(score)
    decrement = float(increment.dot(score))
    return Step(increment, decrement, factorization) if decrement - decrement == 0 else None


def normal_equations(working: Working, block: Block) -> tuple[Floats, Gram]:
    weights, scores = working(block)
    return block.sums(scores), block.gram(weights)


def regress(source: Source, free: Bools, working: Working) -> Step | None:
    score, gram = source.total(partial(normal_equations, working))
    return solve(source, free, working, score, gram.assemble(source.layout))


def regress_occupied(source: Source, free: Bools, working: Working) -> tuple[Step | None, Bools]:
    """The regression without the columns of empty cells, and which those are.

    There may be thousands, and a null vector for each would fill the memory.
    """
    score, gram = source.total(partial(normal_equations, working))
    products = gram.assemble(source.layout)
    empty = free & _empty_cells(source, products)
    return solve(source, free & ~empty, working, score, products), empty


def equally_weighted(block: Block) -> tuple[Floats, Floats]:
    """For a regression that shows only how the columns depend on each other."""
    return np.sign(block.prior_weights()), np.zeros(block.rows)


def _by_qr(source: Source, free: Bools, working: Working, tolerance: float) -> Step | None:
    columns = np.flatnonzero(free)
    centres = source.layout.centres if free[0] else None
    vectors = np.zeros((len(free), len(columns) + 1))
    vectors[columns, np.arange(len(columns))] = 1.0
    triangle = source.total(Residuals(working, vectors, centres is not None).triangle, len(columns))
    if not np.isfinite(triangle.upper).all():
        return None
    factorization, projection = triangle.solve(len(free), columns, centres, tolerance)
    return Step(factorization.root @ projection, float(projection @ projection), factorization)
