"""The scale that marginal means are formed on, and the way back to that of the response."""

import math
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.interface.outcome import Outcome
from pyglm.margins.table import EXP, BackTransform
from pyglm.margins.transformations import Transformation
from pyglm.rlang.syntax import Name, Node


class Scale(NamedTuple):
    name: str
    """As in "on the log scale". Empty for the response as it was measured."""
    back: BackTransform | None = None
    ratio: str = ""
    """What a difference becomes when it is taken back, if it becomes a ratio."""
    log_base: float = math.e
    result: str = "response"
    """The scale that `back` leads to."""


class _Back(NamedTuple):
    """Undoes the link, and then any transformation of the response."""

    outcome: Outcome
    extras: Floats
    transformation: Transformation | None

    def _mean(self, eta: Floats) -> Floats:
        return self.outcome.mean([eta, *self.extras])[0]

    def _slope(self, eta: Floats) -> Floats:
        return np.asarray(self.outcome.mean_gradient([eta, *self.extras])[0][0])

    def _undone(self, mean: Floats) -> Floats:
        return self.transformation.inverse(mean) if self.transformation else mean

    def inverse(self, eta: Floats) -> Floats:
        return self._undone(self._mean(eta))

    def derivative(self, eta: Floats) -> Floats:
        outer = self.transformation.derivative(self._mean(eta)) if self.transformation else 1.0
        return self._slope(eta) * outer

    def interval(self, eta: Floats, margin: Floats) -> tuple[Floats, Floats]:
        """The outcome knows where its link ends, as the inverse link does at zero."""
        if self.outcome.interval_scale("response") != "link":
            margin = margin * np.abs(self._slope(eta))
        inputs, mean = [eta, *self.extras], self._mean(eta)
        lower, upper = self.outcome.interval("response", inputs, mean[None], margin[None])
        if self.transformation is None:
            return lower[0], upper[0]
        return self.transformation.interval(mean, lower[0], upper[0])


def link_scale(
    outcome: Outcome, extras: Floats, response: Node | None, transformation: Transformation | None
) -> Scale:
    """Of a model with one linear predictor."""
    if outcome.is_ordered:
        return Scale("latent")
    link = outcome.links[0]
    ratio = {"log": "ratios", "logit": "odds ratios"}.get(link, "")
    if "response" not in outcome.kinds:  # With no mean, only relative odds or rates remain.
        return Scale(link, EXP if ratio else None, ratio, result=f"exp({link})")
    undo = _Back(outcome, extras, transformation)
    back = BackTransform(undo.inverse, undo.derivative, undo.interval)
    if response is None or transformation is None:
        if link != "identity":
            return Scale(link, back, ratio)
        return Scale(response.label if response and not isinstance(response, Name) else "")
    if link != "identity":
        return Scale(f"{link} of {response.label}", back)
    return Scale(response.label, back, *transformation.ratio)
