"""The tests of a Firth fit: likelihood ratios under the penalty of its whole design."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.interface.model import Model, Refit
from pyglm.models.glm.tests import DevianceTests
from pyglm.progress import tracked


class PenalizedTests(DevianceTests):
    coefficient_note = "Chisq is the penalized likelihood ratio."
    comparison_title = "Analysis of Penalized Deviance Table"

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

    def require_likelihood(self) -> None:
        raise FitError(
            "a Firth fit maximizes a penalized likelihood, and each model has its own penalty. "
            "Use anova() for a test, or score() for a measure of fit."
        )

    def compared(self, models: Sequence[Model]) -> list[Refit]:
        """Each fit has a penalty of its own, so all are refitted under the largest one's."""
        largest, fits = self.model, []
        for model in models:
            keys = {entry.key for entry in model.terms}
            free = ~largest.parameters_of(entry for entry in largest.terms if entry.key not in keys)
            fit = self.restricted(free, largest.refit, "Chisq")
            is_same = fit.rank == model.parameters.rank and _offsets(model) == _offsets(largest)
            is_part = keys <= {entry.key for entry in largest.terms}
            if not (is_same and is_part and self.is_nested(model, largest)):
                raise FitError(
                    "Firth fits are compared under the penalty of the largest, so each of the "
                    f"others must be that fit with some terms left out, and {model.formula.text} "
                    "is not. Fit a model with the terms of all, and compare each with that."
                )
            fits.append(fit)
        return fits


def _offsets(model: Model) -> set[str]:
    return {node.label for node in model.spec.offsets}
