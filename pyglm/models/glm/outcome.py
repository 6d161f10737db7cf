"""A family as an outcome: the mean is the inverse link of one linear predictor."""

from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.families import Family
from pyglm.families.variances import Linear, Overdispersed, Proportion
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Derivatives, Inputs


class FamilyOutcome(Outcome):
    family: Family
    kinds: Sequence[str] = ("link", "response", "terms", "odds")

    def __init__(self, family: Family) -> None:
        self.family, self.links = family, (family.link.name,)
        self.response_range = family.variance.means
        self.is_discrete = isinstance(family.variance, Linear | Proportion | Overdispersed)

    def mean(self, inputs: Inputs) -> Sequence[Floats]:
        return [self.family.link.inverse(inputs[0])]

    def mean_gradient(self, inputs: Inputs) -> Sequence[Derivatives]:
        return [[self.family.link.slope(inputs[0], self.mean(inputs)[0])]]

    def require(self, kind: str) -> None:
        if kind == "odds" and self.links[0] != "logit":
            raise FitError(f"odds need the logit link, and this fit has {self.links[0]}.")

    def predict(self, kind: str, inputs: Inputs) -> Sequence[Floats]:
        return [np.exp(inputs[0])] if kind == "odds" else super().predict(kind, inputs)

    def gradient(self, kind: str, inputs: Inputs) -> Sequence[Derivatives]:
        return [[np.exp(inputs[0])]] if kind == "odds" else super().gradient(kind, inputs)

    def interval_scale(self, kind: str) -> str:
        return "link"

    def interval(
        self, kind: str, inputs: Inputs, values: Floats, margins: Floats
    ) -> tuple[Floats, Floats]:
        """Formed on the link scale. An end stops at the edge of the range, if the fit does."""
        eta = inputs[0]
        ends = np.array([eta - margins[0], eta + margins[0]])
        if kind == "response":
            low, high = self.family.predictors
            ends = np.where((low <= eta) & (eta <= high), ends.clip(low, high), ends)
        ends = self.predict(kind, [ends])[0]
        return np.minimum(*ends)[None], np.maximum(*ends)[None]

    def link_of(self, mean: Floats, weights: Floats) -> Floats | None:
        """A mean at the edge of its range moves inwards as R's start does, to stay finite."""
        eta = self.family.link.apply(mean)
        inside = self.family.link.apply(self.family.start(mean, weights))
        return np.where(np.isfinite(eta), eta, inside)
