"""What a model's linear predictors say about its response. An outcome holds no rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.errors import one_of
from pyglm.families import Family
from pyglm.interface.parameters import Derivatives, Inputs


class Outcome(ABC):
    """Predictions, with their derivatives, of the kinds "link" and "response" and any others.

    A prediction has one column or, for classes, several. Each method returns a list with an entry
    for each column.
    """

    parts: Sequence[str] = ("",)
    """The names of the linear predictors, such as ("count", "zero")."""
    links: Sequence[str] = ("identity",)
    """The link of each linear predictor. Ratios are reported for "log" and "logit"."""
    extras: Sequence[str] = ()
    """The names of parameters that are the same for all rows, such as cut points."""
    classes: Sequence[str] = ()
    """If the response is a class, the "response" prediction has a probability for each."""
    family: Family | None = None
    """That of a GLM. Any other outcome is a `RowLikelihood`."""
    is_discrete = True
    """False if the likelihood is a density, whose AIC does not compare with a probability's."""
    is_ordered = False
    """Whether the classes have an order."""
    kinds: Sequence[str] = ("response", "link")
    """What `predict(type=)` accepts. The first is its default."""
    response_range: tuple[float, float] = (-math.inf, math.inf)
    """Intervals for the mean response stay within it."""

    @abstractmethod
    def mean(self, inputs: Inputs) -> Sequence[Floats]:
        """The mean response of each row, or its probability of each class."""

    @abstractmethod
    def mean_gradient(self, inputs: Inputs) -> Sequence[Derivatives]:
        """The derivatives of each column of `mean`."""

    def columns(self, kind: str) -> Sequence[str]:
        """The labels of a prediction's columns. There are none where it has just one."""
        if kind == "link":
            return self.parts if len(self.parts) > 1 else ()
        return self.classes if kind == "response" else ()

    def predict(self, kind: str, inputs: Inputs) -> Sequence[Floats]:
        """Override this and `gradient` to add a kind."""
        return inputs[: len(self.parts)] if kind == "link" else self.mean(inputs)

    def gradient(self, kind: str, inputs: Inputs) -> Sequence[Derivatives]:
        if kind != "link":
            return self.mean_gradient(inputs)
        units: list[list[float]] = np.eye(len(self.parts), len(inputs)).tolist()
        return units

    def require(self, kind: str) -> None:
        """Refuses a kind of prediction that this link or distribution does not have."""
        one_of("the type of prediction", kind, self.kinds)

    def link_of(self, mean: Floats, weights: Floats) -> Floats | None:
        """Observed means on the link scale, for plots. None if they have no place there."""
        return None

    def range_of(self, kind: str) -> tuple[float, float] | None:
        """The bounds of a kind of prediction, which its intervals respect."""
        return None if kind == "link" else (0, 1) if self.classes else self.response_range

    def interval_scale(self, kind: str) -> str:
        """The kind of prediction whose margins `interval` is given."""
        return kind

    def interval(
        self, kind: str, inputs: Inputs, values: Floats, margins: Floats
    ) -> tuple[Floats, Floats]:
        """From a symmetric margin, redone on the log or logit scale where values are bounded."""
        bounds = self.range_of(kind)
        if bounds == (0, 1):
            centre, margins = special.logit(values), margins / (values * (1 - values))
            return special.expit(centre - margins), special.expit(centre + margins)
        if bounds == (0, math.inf):
            return values * np.exp(-margins / values), values * np.exp(margins / values)
        return values - margins, values + margins
