"""Tests of the regressors' terms. Every fit in a table keeps the absorbed effects."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyglm.blocks.whole_rows import collected
from pyglm.errors import FitError
from pyglm.interface.model import Model
from pyglm.models.absorbed.model import AbsorbedModel
from pyglm.models.absorbed.projection import Projection
from pyglm.models.absorbed.steps import EXACT
from pyglm.models.glm.tests import DevianceTests


class AbsorbedTests(DevianceTests):
    model: AbsorbedModel
    names: Sequence[str] = ("Chisq", "F")

    def chosen(self, test: str | bool | None, others: Iterable[str] = ()) -> str:
        if test == "Rao":
            raise FitError('absorbed effects have no score test here. Use test="Chisq".')
        return super().chosen(test, others)

    def selection_aic(self, k: float) -> float:
        return -2 * self.model.log_lik + k * self.model.parameter_count

    def is_nested(self, smaller: Model, larger: Model) -> bool:
        """Whether the larger fits exactly a random linear predictor of the smaller."""
        assert isinstance(smaller, AbsorbedModel) and isinstance(larger, AbsorbedModel)
        if smaller.assumptions != larger.assumptions:
            return False
        own, rng = smaller.regressors, np.random.default_rng(0)
        sizes = np.abs(own.columns).max(axis=1)
        slopes = rng.uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1.0)
        probe = own.times(np.concatenate([slopes, rng.normal(size=own.dummies.size)]))
        for model, sign in ((smaller, 1), (larger, -1)):
            zeros = np.zeros(model.schema.width)
            probe += sign * collected(model.sample.source, lambda b, z=zeros: b.predictor(z))  # type: ignore[misc]
        other, ones = larger.regressors.afresh(), np.ones(len(probe))
        projection = Projection(other.dummies, ones)
        step = other.fit(projection, other.factorized(projection, EXACT), probe)
        return bool(
            np.abs(probe - other.times(step.increment)).max() < 1e-6 * np.abs(probe).max() + 1e-12
        )
