"""Quick refits of a GLM to resamples of its rows, for the bootstrap and cross-validation."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Floats
from pyglm.blocks.source import MemorySource
from pyglm.models.glm.irls.replicates import Replicates, batch_size, can_batch
from pyglm.models.glm.model import GLM


class Reweighting:
    """Taking a row twice gives the same estimates as doubling its weight."""

    def __init__(self, model: GLM, source: MemorySource) -> None:
        self._model, self._source, self._rows = model, source, source.responses()
        self._estimated = np.flatnonzero(model.parameters.estimated)
        self._offset = 0.0 if self._rows.offset is None else self._rows.offset
        self.size = batch_size(source.rows, len(self._estimated))

    @classmethod
    def of(cls, model: GLM) -> "Reweighting | None":
        source = model.source
        if model.is_plain_irls and isinstance(source, MemorySource):
            fits = can_batch(model.family, source.rows, model.parameters.rank)
            return cls(model, source) if fits and model.converged and not model.separation else None
        return None

    @cached_property
    def _design(self) -> Floats:
        return self._source.written_out(self._estimated, centred=False)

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
