"""Quick refits of a GLM to resamples of its rows, for the bootstrap and cross-validation.

Taking a row twice gives the same estimates as doubling its weight, so no row is copied.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.source import MemorySource
from pyglm.blocks.whole_rows import collected
from pyglm.errors import PyglmError
from pyglm.families import Family
from pyglm.models.glm.irls.replicates import Replicates, batch_size, can_batch
from pyglm.models.glm.model import GLM, likelihood_of
from pyglm.optimize.loop import Point

_MOST_BATCHED_ROWS = 5_000
_MOST_STEPS = 12
_LEAST_FALL = 10.0
"""Steps that shrink by less than this, in squared length, call for a new curvature."""
_CLOSE = 1e-8
"""The squared length of a last step, in standard errors. The next would be far shorter still."""
_MOST_COLUMNS = 300
_WITNESSES = 30
"""For each column, the rows among which a resample must have full rank."""


def quick_fits(model: GLM) -> "Batched | FromEstimate | None":
    source, rank = model.source, model.parameters.rank
    is_regular = model.is_plain_irls and model.converged and not model.separation
    if not (is_regular and rank and isinstance(source, MemorySource)) or model.family.has_plateau:
        return None
    if source.rows <= _MOST_BATCHED_ROWS and can_batch(model.family, source.rows, rank):
        return Batched(model, source)
    return FromEstimate(model, source)


class Batched:
    """For few rows, where the time goes on calls and not on arithmetic."""

    def __init__(self, model: GLM, source: MemorySource) -> None:
        self._model, self._source, self._rows = model, source, source.responses()
        self._estimated = np.flatnonzero(model.parameters.estimated)
        self._offset = 0.0 if self._rows.offset is None else self._rows.offset
        self.size = batch_size(source.rows, len(self._estimated))

    @cached_property
    def _design(self) -> Floats:
        return self._source.written_out(self._estimated)

    @cached_property
    def _replicates(self) -> Replicates:
        model = self._model
        return Replicates(model.likelihood.family, self._design.T, self._offset, model.control)

    def __call__(self, counts: NDArray[Any]) -> Floats:
        model, weights = self._model, self._rows.prior_weights()
        start = model.parameters.values[self._estimated] if model.may_start_anywhere else None
        fits = self._replicates.fit(self._rows.y, counts * weights, start, weights)
        parameters = np.zeros((len(counts), model.predictors.size))
        parameters[:, self._estimated] = fits.coefficients
        return parameters

    def means(self, parameters: Floats) -> Floats:
        eta = parameters[:, self._estimated] @ self._design + self._offset
        return np.where(np.isnan(eta[:, :1]), np.nan, self._model.family.link.inverse(eta))


def _unweighted_scores(family: Family, values: Floats, block: Block) -> Floats:
    eta = block.predictor(values)
    return family.working(eta, family.link.inverse(eta), block.y, None)[1]


def _score(family: Family, values: Floats | None, block: Block) -> Floats:
    """Without `values`, at those whose unweighted scores are the block's `extra`."""
    by_row: Any = block.extra if values is None else _unweighted_scores(family, values, block)
    return block.sums(by_row * block.prior_weights())


def _has_full_rank(design: Floats) -> bool:
    sizes = np.linalg.eigvalsh(design.T @ design)
    return bool(sizes[0] > 1e-8 * sizes[-1])


class FromEstimate:
    """For many rows, where a resample has nearly the estimate and the curvature of them all."""

    def __init__(self, model: GLM, source: MemorySource) -> None:
        self._model, self._rows, self._family = model, source, model.likelihood.family
        self.size = max(2**19 // source.rows, 1)

    @cached_property
    def _source(self) -> MemorySource:
        """With each row's score at the estimate, from which every first step is taken."""
        scores = partial(_unweighted_scores, self._family, self._model.parameters.values)
        return self._rows.unpacked().with_extra(collected(self._rows, scores))

    @cached_property
    def _weights(self) -> Floats:
        return collected(self._source, Block.prior_weights)

    @cached_property
    def _witnesses(self) -> tuple[Ints, Floats] | None:
        """Some rows, chosen by leverage so that rare levels are among them, and their design.

        None where scores alone would not serve. They do not show a mean that is out of range.
        """
        model, width = self._model, self._source.layout.width
        is_free = np.isinf(self._family.predictors).all() and not model.solution.rows.is_clamped
        is_long = width <= min(self._source.rows / (5 * _WITNESSES), _MOST_COLUMNS)
        if not (is_free and is_long and model.dispersion > 0):
            return None
        totals = np.cumsum(collected(self._source, model.leverages))
        marks = np.linspace(0, totals[-1], _WITNESSES * model.parameters.rank + 2)[1:-1]
        is_chosen = np.zeros(self._source.rows, bool)
        is_chosen[np.searchsorted(totals, marks)] = True
        root, chosen = model.bread.full_root(), self._source.with_weights(1.0 * is_chosen)
        return np.flatnonzero(is_chosen), collected(chosen, lambda b: b.weighted().times(root))

    def _by_scores_alone(self, source: MemorySource, share: float) -> Floats | None:
        """Steps with the curvature of the whole fit, which spares all cross-products."""
        model, values, before = self._model, self._model.parameters.values, np.inf
        scale = model.totals.weight / model.nobs  # Tiny weights would inflate the standard errors.
        unit = min(scale, 1.0) if model.has_known_dispersion else model.dispersion
        for taken in range(_MOST_STEPS):
            score = source.total(partial(_score, self._family, values if taken else None))
            step = model.bread.solve(score) / share
            values, length = values + step, float(step @ score)
            if not length * _LEAST_FALL < before:
                break
            if (before := length) <= _CLOSE * unit:
                return values
        return None

    def _by_irls(self, source: MemorySource) -> Floats | None:
        model, parameters = self._model, self._model.parameters
        try:
            likelihood = likelihood_of(source, model.family, model.control)
            solution = likelihood.maximize(parameters.estimated, Point(parameters.values))
        except PyglmError:
            return None
        is_regular = solution.run.converged and solution.is_checked and not solution.divergence
        return solution.coefficients if is_regular and solution.rank == parameters.rank else None

    def _refit(self, witnesses: tuple[Ints, Floats] | None, counts: NDArray[Any]) -> Floats:
        weights = counts * self._weights
        source, found = self._source.with_weights(weights), None
        if witnesses and _has_full_rank(witnesses[1][weights[witnesses[0]] > 0]):
            found = self._by_scores_alone(source, float(weights.sum() / self._model.totals.weight))
        found = self._by_irls(source) if found is None else found
        return np.full(source.layout.width, np.nan) if found is None else found

    def __call__(self, counts: NDArray[Any]) -> Floats:
        with self._source.exclusive():
            refit = partial(self._refit, self._witnesses)
            return np.array(list(self._model.sample.request.tuning.map(refit, list(counts))))

    def means(self, parameters: Floats) -> Floats:
        rows = self._model.solution.rows
        visits = (rows._replace(coefficients=values).means for values in parameters)
        means = np.array([collected(self._source, visit) for visit in visits])
        return np.where(np.isnan(parameters[:, :1]), np.nan, means)
