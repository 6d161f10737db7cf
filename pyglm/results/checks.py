"""Checking a fit: tests between models, predictions for held-out rows, resampling and plots."""

from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from pyglm.blocks.source import Source, quietly
from pyglm.checks import classification, scores
from pyglm.checks.calibration import draw_calibration
from pyglm.checks.classification import HosmerLemeshow
from pyglm.checks.dispersion import DispersionTest, Trafo, dispersion_test
from pyglm.checks.lift import draw_lift
from pyglm.checks.likelihood_ratio import changed_model, likelihood_ratio, null_model
from pyglm.checks.observed import Observed, is_binary, observed_rows
from pyglm.checks.roc import ROC, roc_curve
from pyglm.errors import FitError, PyglmError
from pyglm.inference.tables import AnovaTable
from pyglm.results.estimates import Estimates
from pyglm.results.rows import PredictionRequest, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Checks(Rows):
    """`newdata` is held-out rows with their response, read with the fitted levels and knots.

    Its `weights` and `offset` are computed as the fit's were, unless they are given.
    """

    def _new_rows(self, newdata: Any, offset: Any) -> Source:
        return self._rows_to_predict(PredictionRequest(newdata, offset, "link", None, "none", 0.95))

    def _observed(
        self, purpose: str, newdata: Any = None, weights: Any = None, offset: Any = None
    ) -> Observed:
        return observed_rows(self._model, purpose, self._new_rows, newdata, weights, offset)

    def _binary(self, purpose: str, newdata: Any, weights: Any, offset: Any) -> Observed:
        model = self._model
        model.outcome.require("response")
        if not is_binary(model.outcome):
            raise FitError(
                f"{purpose} needs a binomial fit, and this one is {model.description}. Use score()."
            )
        return self._observed(purpose, newdata, weights, offset)

    @quietly
    def lrtest(self, *others: Estimates | str) -> AnovaTable:
        """Likelihood-ratio tests of each model against the one before, as `lmtest::lrtest`.

        Each of `others` is a fit, a formula that updates the model before, or a term to drop from
        it. Without any, this fit is tested against the one with no terms.

        >>> fit.lrtest(". ~ . + smoke").table.iloc[1].round(3).tolist()
        [3.0, -113.638, 1.0, 4.636, 0.031]
        """
        each = [self._tests]
        for other in others:
            if isinstance(other, str):
                each[-1].require_likelihood()
                each.append(type(each[-1])(changed_model(each[-1].model, other)))
            elif isinstance(other, Estimates):
                each.append(other._tests)
            else:
                raise PyglmError(
                    "lrtest compares a fit with other fits, formulas or the names of terms, "
                    f"not with a {type(other).__name__}."
                )
        return likelihood_ratio(each if others else [*each, type(each[0])(null_model(self._model))])

    def dispersiontest(
        self, trafo: Trafo = None, alternative: Literal["greater", "two.sided", "less"] = "greater"
    ) -> DispersionTest:
        """Whether a Poisson fit's variance is its mean, as `AER::dispersiontest`.

        The other variance is dispersion * mu or, with a `trafo`, mu + alpha * trafo(mu).
        A number is a power: 2 gives the negative binomial's variance.
        """
        return dispersion_test(self._model, trafo, alternative)

    def pseudo_r2(self) -> "pd.Series[float]":
        """McFadden's, Cox and Snell's, Nagelkerke's and, for a binary response, Tjur's.

        >>> fit.pseudo_r2().round(3).to_dict()
        {'mcfadden': 0.012, 'cox_snell': 0.014, 'nagelkerke': 0.02, 'tjur': 0.014}
        """
        return scores.pseudo_r2(self._tests)

    def score(
        self, newdata: Any = None, *, weights: Any = None, offset: Any = None
    ) -> "pd.Series[float]":
        """The `mean_deviance` and, where they apply, the `brier` score, the `auc` and the `gini`.

        For a binary response `gini` is 2 * auc - 1. For counts and amounts it is that of the
        Lorenz curve, with the rows in the order of their predicted rates.
        """
        return scores.score(self._observed("score()", newdata, weights, offset))

    def roc(
        self, newdata: Any = None, level: float = 0.95, *, weights: Any = None, offset: Any = None
    ) -> ROC:
        """The ROC curve of a binomial fit, and the area under it with DeLong's interval."""
        return roc_curve(self._binary("an ROC curve", newdata, weights, offset), level)

    @quietly
    def hosmer_lemeshow(
        self, g: int = 10, *, newdata: Any = None, weights: Any = None, offset: Any = None
    ) -> HosmerLemeshow:
        """The goodness-of-fit test on `g` groups by probability; fewer where those tie.

        It has g - 2 degrees of freedom on the fitted rows, and g on held-out ones.
        """
        rows = self._binary("the Hosmer-Lemeshow test", newdata, weights, offset)
        return classification.hosmer_lemeshow(rows, g)

    @quietly
    def plot_calibration(
        self,
        g: int = 10,
        level: float = 0.95,
        *,
        newdata: Any = None,
        weights: Any = None,
        offset: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Observed against predicted probabilities, in the `g` groups of `hosmer_lemeshow()`."""
        rows = self._binary("a calibration plot", newdata, weights, offset)
        return draw_calibration(rows, g, level, ax)

    @quietly
    def plot_lift(
        self,
        newdata: Any = None,
        g: int = 10,
        *,
        weights: Any = None,
        offset: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Observed and predicted means in `g` groups of equal weight, from the lowest prediction.

        Under a log link an offset is the log of an exposure, and the means are rates.
        """
        rows, response = (
            self._observed("a lift chart", newdata, weights, offset),
            self._model.formula.main.response,
        )
        return draw_lift(rows, g, response.label if response else "", ax)
