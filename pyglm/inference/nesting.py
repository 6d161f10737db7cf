"""Whether two models can be tested against each other: they share their rows and are nested."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.parts import part_of
from pyglm.blocks.source import Source, quietly
from pyglm.errors import DataError, warn
from pyglm.interface.model import Model
from pyglm.interface.parameters import spread
from pyglm.optimize.least_squares import equally_weighted, regress


def _observed(block: Block) -> Floats:
    return np.column_stack([block.y, block.prior_weights()])


def _differences(block: Block) -> int:
    assert block.extra is not None
    mine = _observed(block)
    if mine.shape != block.extra.shape:
        return block.rows
    return int(np.count_nonzero((np.abs(mine - block.extra) > 1e-12 * np.abs(mine)).any(axis=1)))


def require_same_data(sources: Sequence[Source]) -> None:
    for number, (first, second) in enumerate(pairwise(sources), 1):
        counts = (
            f"model {number} uses {first.rows:,} rows and model {number + 1} uses {second.rows:,}"
        )
        paired = first.beside(second, _observed)
        if paired is None:
            raise DataError(
                f"the models were fitted to different rows: {counts}. Missing values are the "
                "usual cause. Refit both to the same rows, for example data.dropna(subset=[...])."
            )
        if differing := paired.total(_differences):
            raise DataError(
                f"the models have different responses or weights: {counts}, of which "
                f"{differing:,} differ. Refit both to the same response on the same rows, "
                "in the same order."
            )


def _probe(mixture: Floats, block: Block) -> Floats:
    offset = np.zeros(block.rows) if block.offset is None else block.offset
    return np.column_stack([block.times(mixture), offset])


def _residual(coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
    """Unit weights, and what `coefficients` leave of the other model's probe and offset."""
    assert block.extra is not None
    weights = np.sign(block.prior_weights())
    return weights, weights * (block.extra.sum(axis=1) - block.predictor(coefficients))


def _residual_and_size(coefficients: Floats, block: Block) -> Floats:
    assert block.extra is not None
    weights, residual = _residual(coefficients, block)
    return np.array([residual @ residual, weights @ np.square(block.extra).sum(axis=1)])


@quietly
def lies_in_span(smaller: Source, larger: Source) -> bool:
    """Whether the smaller's columns, and any difference in offsets, lie in the larger's span.

    A random mixture of an orthonormal basis lies there only if all of the basis does.
    """
    own = regress(smaller, np.ones(smaller.layout.width, bool), equally_weighted)
    if own is None:
        return False
    basis = own.factorization.full_root() * math.sqrt(smaller.rows)
    mixture = basis @ np.random.default_rng(0).uniform(1, 2, basis.shape[1])
    paired = larger.beside(smaller, partial(_probe, mixture))
    assert paired is not None
    coefficients = np.zeros(larger.layout.width)
    for _ in range(2):
        step = regress(paired, np.ones(len(coefficients), bool), partial(_residual, coefficients))
        if step is None:
            return False
        coefficients = coefficients + step.increment
        residual, size = paired.total(partial(_residual_and_size, coefficients))
        is_accurate = (
            own.factorization.is_well_conditioned and step.factorization.is_well_conditioned
        )
        if residual <= (1e-14 if is_accurate else 1e-9) * size:
            return True
    return False


def is_nested(smaller: Model, larger: Model) -> bool:
    if not larger.includes(smaller.assumptions):
        return False
    count = min(len(model.predictors.spans) for model in (smaller, larger))
    designs = [
        spread(range(len(model.sample.schemas)), len(model.predictors.spans))[:count]
        for model in (smaller, larger)
    ]
    return all(
        lies_in_span(part_of(smaller.source, own), part_of(larger.source, other))
        for own, other in set(zip(*designs, strict=True))
    )


def warn_unnested(nested: Sequence[bool]) -> None:
    """`nested` has an entry for each model and the next."""
    pairs = [f"{k} and {k + 1}" for k, is_so in enumerate(nested, 1) if not is_so]
    if pairs:
        warn(
            f"models {', '.join(pairs)} are not nested, so their difference in deviance has no "
            "p-value. Compare them by AIC, or each with a model that contains both."
        )
