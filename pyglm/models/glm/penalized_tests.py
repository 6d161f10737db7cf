"""The tests of a Firth fit: likelihood ratios under the penalty of its whole design."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.inference.tables import AnovaTable
from pyglm.interface.model import Model
from pyglm.models.glm.tests import DevianceTests
from pyglm.progress import tracked


class PenalizedTests(DevianceTests):
    coefficient_note = "Chisq is the penalized likelihood ratio."

    def chosen(self, test: str | bool | None, others: Iterable[str] = ()) -> str:
        if test in ("Rao", "F", "Cp"):
            raise FitError(
                'a Firth fit has penalized likelihood-ratio tests only: use test="Chisq".'
            )
        return super().chosen(test, others)

    def coefficients(self, covariance: Covariance) -> tuple[list[str], Floats]:
        names, table = super().coefficients(covariance)
        if covariance.description:
            return names, table
        whole, estimated = self.model.refit, self.model.parameters.estimated
        for position in tracked(np.flatnonzero(estimated).tolist(), "penalized tests"):
            others = estimated & (np.arange(len(estimated)) != position)
            table[position, 2] = self.statistic(
                self.restricted(others, whole, "Chisq"), whole, "Chisq"
            )
        table[:, 3] = chi_squared_tail(table[:, 2], 1)
        return [*names[:2], "Chisq", "Pr(>Chisq)"], table

    @property
    def sequential_title(self) -> str:
        return super().sequential_title.replace("Deviance", "Penalized Deviance")

    def single_terms_title(self, way: int) -> str:
        return f"{super().single_terms_title(way)} (penalized deviance)"

    def selection_aic(self, k: float) -> float:
        return math.nan

    def require_additions(self) -> None:
        raise FitError(
            "terms cannot be added to a Firth fit, whose penalty would change. "
            "Fit the largest model and use drop1()."
        )

    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        raise FitError(
            "Firth fits have different penalties, so their deviances cannot be compared. "
            "Use drop1() or anova() on the larger fit alone."
        )
