"""Analysis of deviance between models, which must share their rows and be nested."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import DataError, FitError, warn
from pyglm.fitting.least_squares import equally_weighted, regress
from pyglm.fitting.model import Model
from pyglm.inference.anova import default_test, falls, significance_columns
from pyglm.inference.submodels import rao, whole
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import wrap_formula
from pyglm.sources.block import Block
from pyglm.sources.source import Source, quietly


def _observed(block: Block) -> Floats:
    return np.column_stack([block.y, block.prior_weights()])


def _differences(block: Block) -> int:
    assert block.extra is not None
    mine = _observed(block)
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


def _misfit(coefficients: Floats, block: Block) -> tuple[Floats, Floats]:
    """Unit weights, and what `coefficients` leave of the other model's probe and offset."""
    assert block.extra is not None
    weights = np.sign(block.prior_weights())
    return weights, weights * (block.extra.sum(axis=1) - block.predictor(coefficients))


def _misfit_and_size(coefficients: Floats, block: Block) -> Floats:
    assert block.extra is not None
    weights, misfit = _misfit(coefficients, block)
    return np.array([misfit @ misfit, weights @ np.square(block.extra).sum(axis=1)])


@quietly
def is_nested(smaller: Source, larger: Source) -> bool:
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
        step = regress(paired, np.ones(len(coefficients), bool), partial(_misfit, coefficients))
        if step is None:
            return False
        coefficients = coefficients + step.increment
        misfit, size = paired.total(partial(_misfit_and_size, coefficients))
        is_accurate = (
            own.factorization.is_well_conditioned and step.factorization.is_well_conditioned
        )
        if misfit <= (1e-14 if is_accurate else 1e-9) * size:
            return True
    return False


def _rao(first: Model, second: Model) -> float:
    smaller, larger = _by_size(first, second)
    statistic = rao(whole(smaller), whole(larger))
    return statistic if smaller is first else -statistic


def _by_size(first: Model, second: Model) -> tuple[Model, Model]:
    return (first, second) if first.df_residual >= second.df_residual else (second, first)


def _are_nested(first: Model, second: Model) -> bool:
    smaller, larger = _by_size(first, second)
    a, b = smaller.family, larger.family
    is_same_law = a.link == b.link and a.variance.name == b.variance.name
    is_same_law &= getattr(a.variance, "theta", 0) == getattr(b.variance, "theta", 0)
    return is_same_law and is_nested(smaller.source, larger.source)


def warn_unnested(nested: Sequence[bool]) -> None:
    """`nested` has an entry for each model and the next."""
    pairs = [f"{k} and {k + 1}" for k, is_so in enumerate(nested, 1) if not is_so]
    if pairs:
        warn(
            f"models {', '.join(pairs)} are not nested, so their difference in deviance has no "
            "p-value. Compare them by AIC, or each with a model that contains both."
        )


def compare_models(models: Sequence[Model], test: str | bool | None) -> AnovaTable:
    if any(model.is_penalized for model in models):
        raise FitError(
            "Firth fits have different penalties, so their deviances cannot be compared. "
            "Use drop1() or anova() on the larger fit alone."
        )
    require_same_data([model.source for model in models])
    largest = min(models, key=lambda model: model.df_residual)
    test = default_test(largest, test)
    residual_df = np.array([model.df_residual for model in models], dtype=float)
    deviances = np.array([model.deviance for model in models])
    columns = {
        "Resid. Df": residual_df,
        "Resid. Dev": deviances,
        "Df": falls(residual_df),
        "Deviance": falls(deviances),
    }
    if test == "Rao":
        columns["Rao"] = np.array([np.nan, *(_rao(*pair) for pair in pairwise(models))])
    tests = significance_columns(columns, test, largest)
    if test not in ("none", "Cp"):
        nested = [_are_nested(*pair) for pair in pairwise(models)]
        warn_unnested(nested)
        tests = {name: np.where([True, *nested], column, np.nan) for name, column in tests.items()}
    numbers = [str(k + 1) for k in range(len(models))]
    listed = "\n".join(
        f"Model {number:>{len(numbers[-1])}}: {wrap_formula(model.schema.formula.text)}"
        for number, model in zip(numbers, models, strict=True)
    )
    return AnovaTable(f"Analysis of Deviance Table\n\n{listed}", numbers, columns | tests)
