"""How far a fit can be trusted: influence, collinearity, calibration and discrimination."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from pyglm.errors import one_of
from pyglm.inference import classification, collinearity
from pyglm.inference.classification import HosmerLemeshow
from pyglm.inference.influence import influence_of
from pyglm.models.base import Estimates
from pyglm.plots.classification import draw_roc
from pyglm.rformat import Frame, Report, Tabular, format_number
from pyglm.sources.source import quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class ROC(Tabular):
    """The area under the curve, and in `table` its thresholds, specificities and sensitivities.

    >>> fit.roc().table.columns.tolist()
    ['threshold', 'specificity', 'sensitivity']
    """

    auc: float
    table: Frame

    def __str__(self) -> str:
        return f"Area under the curve: {format_number(self.auc, 4)}"

    def _report(self) -> Report:
        return Report(self.table, "ROC curve", [str(self)])

    @quietly
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Sensitivity against one minus specificity.

        >>> fit.roc().plot().get_ylabel()
        'Sensitivity'
        """
        return draw_roc(self.table, self.auc, ax)


class Diagnostics(Estimates):
    def hatvalues(self) -> Any:
        """Each row's leverage.

        >>> round(float(fit.hatvalues().sum()), 6)
        2.0
        """
        influence, source = influence_of(self._model)
        return source.per_row(influence.hatvalues, fill=0.0)

    def rstandard(self, type: str = "deviance") -> Any:
        """The "deviance" or "pearson" residuals, each over its standard error.

        >>> bool((fit.rstandard().abs() > fit.residuals().abs()).all())
        True
        """
        one_of("type", type, ["deviance", "pearson"])
        influence, source = influence_of(self._model)
        return source.per_row(partial(influence.rstandard, type))

    def rstudent(self) -> Any:
        """Roughly, the root of the fall in deviance when each row is deleted.

        >>> int((fit.rstudent().abs() > 2).sum())
        0
        """
        influence, source = influence_of(self._model)
        return source.per_row(influence.rstudent)

    def cooks_distance(self) -> Any:
        """How far deleting each row would move the estimates.

        >>> bool(fit.cooks_distance().max() < 1)
        True
        """
        influence, source = influence_of(self._model)
        return source.per_row(influence.cooks_distance)

    def dffits(self) -> Any:
        """How far deleting each row would move its own linear predictor, in standard errors.

        >>> len(fit.dffits())
        189
        """
        influence, source = influence_of(self._model)
        return source.per_row(influence.dffits)

    def covratio(self) -> Any:
        """The factor by which deleting each row would change the covariance's determinant.

        >>> round(float(fit.covratio().median()))
        1
        """
        influence, source = influence_of(self._model)
        return source.per_row(influence.covratio)

    def dfbeta(self) -> Any:
        """How much each row adds to each coefficient.

        >>> fit.dfbeta().shape
        (189, 2)
        """
        return self._changes(scaled=False)

    def dfbetas(self) -> Any:
        """`dfbeta()` in standard errors.

        >>> fit.dfbetas().columns.tolist()
        ['(Intercept)', 'age']
        """
        return self._changes(scaled=True)

    def _changes(self, *, scaled: bool) -> Any:
        influence, source = influence_of(self._model)
        names = [self._model.schema.names[j] for j in influence.estimated.tolist()]
        return source.per_row(partial(influence.dfbeta, scaled), names, len(names), 0.0)

    def vif(self) -> Frame:
        """The generalized variance inflation factor of each term, as `car::vif`.

        >>> fit.update(". ~ . + factor(race)").vif()["Df"].to_dict()
        {'age': 1, 'factor(race)': 2}
        """
        return collinearity.variance_inflation(self._model)

    def hosmer_lemeshow(self, g: int = 10) -> HosmerLemeshow:
        """The goodness-of-fit test on `g` groups by fitted probability; fewer where those tie.

        >>> fit.update(". ~ . + lwt").hosmer_lemeshow().table.shape
        (10, 4)
        """
        return classification.hosmer_lemeshow(self._model, g)

    def roc(self) -> ROC:
        """The ROC curve of the fitted probabilities.

        >>> round(fit.roc().auc, 2)
        0.55
        """
        return ROC(*classification.roc_curve(self._model))
