"""Checking a fit: tests between models, predictions for held-out rows, resampling and plots."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from pyglm.blocks.source import Source, quietly
from pyglm.checks import classification, scores
from pyglm.checks.bootstrap import Bootstrap, bootstrap
from pyglm.checks.calibration import draw_calibration
from pyglm.checks.classification import HosmerLemeshow
from pyglm.checks.cross_validation import Cost, CrossValidation, cross_validate
from pyglm.checks.dispersion import DispersionTest, Trafo, dispersion_test
from pyglm.checks.lift import draw_lift
from pyglm.checks.likelihood_ratio import changed_model, likelihood_ratio, null_model
from pyglm.checks.observed import WEIGHTS, NewRows, Observed, is_binary, observed_rows
from pyglm.checks.resampling import QuickFits
from pyglm.checks.residual_plots import draw_binned, draw_rootogram, require_counts
from pyglm.checks.roc import ROC, roc_curve
from pyglm.checks.term_plots import draw_terms
from pyglm.errors import FitError, PyglmError, flag
from pyglm.inference.sandwich import Vcov
from pyglm.inference.tables import AnovaTable
from pyglm.interface.model import Model
from pyglm.results.estimates import Estimates
from pyglm.results.rows import PredictionRequest, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
        rows = self._observed("a lift chart", newdata, weights, offset)
        return draw_lift(rows, g, self._response_label, ax)

    @quietly
    def plot_binned(
        self,
        newdata: Any = None,
        g: int | None = None,
        *,
        weights: Any = None,
        offset: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Mean residuals in `g` bins by prediction, as `arm::binnedplot`.

        If the model is right, about 95% of them lie between the lines.
        """
        return draw_binned(self._observed("plot_binned()", newdata, weights, offset), g, ax)

    @quietly
    def plot_rootogram(
        self,
        newdata: Any = None,
        max: int | None = None,
        *,
        weights: Any = None,
        offset: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """How often each count up to `max` occurs, hung from how often the model expects it.

        A bar that reaches below zero is a count that the model expects too seldom.
        """
        require_counts(self._model.outcome, self._model.description)
        rows = self._observed("a rootogram", newdata, weights, offset)
        return draw_rootogram(rows, max, self._response_label, ax)

    @quietly
    def plot_terms(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        partial_resid: bool = False,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes | Figure":
        """Each term's part of the linear predictor, as `termplot`: a figure, or one panel's axes.

        Terms that are in an interaction are left out.
        """
        has_residuals, covariance = (
            flag("partial_resid", partial_resid),
            self._covariance(vcov, cluster),
        )
        return draw_terms(self._model, terms, has_residuals, covariance, level, ax)

    @property
    def _response_label(self) -> str:
        response = self._model.formula.main.response
        return response.label if response else ""

    def _quick_fits(self) -> QuickFits | None:
        return None

    def _of_resample(self, model: Model, dropped: Sequence[str] = ()) -> Self:
        """The result for a refit, in which the arrays of this fit have become columns."""
        arguments = {k: v for k, v in self._call.arguments.items() if k not in ("subset", *dropped)}
        for name in ("weights", "offset"):
            if not isinstance(arguments.get(name, ""), str):
                arguments[name] = f"({name})"
        if (weights := model.sample.request.weights) and weights.label == WEIGHTS.label:
            arguments["weights"] = WEIGHTS.name  # Frequencies that were drawn anew.
        call = replace(self._call, scope=model.sample.scope.branched(), arguments=arguments)
        return type(self)(self._type, call, model)

    def cv_glm(
        self, K: int | None = None, cost: Cost | None = None, seed: Any = None, *, folds: Any = None
    ) -> CrossValidation:
        """The prediction error in `K` random folds, or leaving out one row at a time.

        As in `boot::cv.glm`, `cost(y, predicted)` is by default the mean squared error, without
        weights. For classes both have a column for each. `folds` is a column or values that name
        the fold of each row. Matched sets stay whole, and the cases that the weights of `polr` and
        `multinom` count are split.

        >>> fit.cv_glm().delta.round(4).tolist()
        [0.2162, 0.2161]
        """

        def new_rows(model: Model) -> NewRows:
            return self._of_resample(model, ("vcov", "cluster"))._new_rows

        return cross_validate(self._model, self._quick_fits(), new_rows, K, cost, folds, seed)

    def bootstrap(
        self,
        R: int = 1000,
        statistic: Callable[[Self], Any] | None = None,
        cluster: Any = None,
        seed: Any = None,
    ) -> Bootstrap:
        """Refits to `R` resamples of the rows, of the matched sets, or of whole clusters.

        Whole weights of `polr` and `multinom` count cases, and it is those that are drawn.
        `statistic` takes a fit and returns numbers. By default they are the coefficients.

        >>> fit.bootstrap(seed=1).confint().round(2).loc["age"].tolist()
        [-0.11, 0.01]
        """
        if statistic is not None and not callable(statistic):
            raise PyglmError(
                "statistic must be a function of a fit, such as lambda fit: fit.coefficients."
            )

        def of_model(model: Model) -> Any:
            assert statistic is not None
            return statistic(self if model is self._model else self._of_resample(model))

        own = None if statistic is None else of_model
        return bootstrap(self._model, self._quick_fits(), R, own, cluster, seed)
