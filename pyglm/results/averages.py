"""Average predictions, comparisons and slopes, as methods of a fit."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from pyglm.blocks.source import quietly
from pyglm.inference.sandwich import Vcov
from pyglm.margins.averages import AverageEffects
from pyglm.margins.table import MarginalTable
from pyglm.results.rows import Rows

Names: TypeAlias = str | Sequence[str] | None


class Averages(Rows):
    """Each averages over the fitted rows or over `newdata`."""

    @quietly
    def avg_predictions(
        self,
        variables: Names | Mapping[str, Any] = None,
        *,
        by: Names = None,
        newdata: Any = None,
        wts: Any = None,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalTable:
        """The average response, with every row set to each value of `variables` in turn.

        A factor takes its levels and a number its five-number summary, unless a dict gives values.
        `by` averages within groups, and `wts` is a column or values to weight the rows by.

        >>> fit.avg_predictions({"age": [20, 30]}).table["estimate"].round(3).tolist()
        [0.346, 0.24]
        """
        covariance = self._covariance(vcov, cluster)
        return AverageEffects(self._model, covariance, level, by, newdata, wts).predictions(
            variables
        )

    @quietly
    def avg_comparisons(
        self,
        variables: Names | Mapping[str, Any] = None,
        comparison: Literal["difference", "ratio"] = "difference",
        *,
        by: Names = None,
        newdata: Any = None,
        wts: Any = None,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalTable:
        """How the average response changes when one variable moves in every row.

        A 0/1 or logical column moves from 0 to 1, a factor from its first level, and other numbers
        by +1. A dict gives a step, `{"age": 10}`, or a pair to move between, `{"age": (20, 30)}`.
        `by` averages within groups, and `wts` is a column or values to weight the rows by.

        >>> fit.avg_comparisons({"age": (20, 30)}).table["estimate"].round(3).tolist()
        [-0.105]
        """
        effects = AverageEffects(
            self._model, self._covariance(vcov, cluster), level, by, newdata, wts
        )
        return effects.comparisons(variables, comparison)

    @quietly
    def avg_slopes(
        self,
        variables: Names = None,
        *,
        by: Names = None,
        newdata: Any = None,
        wts: Any = None,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> MarginalTable:
        """The average derivative of the response, through every term and offset of a variable.

        Factors and 0/1 columns are compared, and the other arguments read, as in `avg_comparisons`.

        >>> fit.avg_slopes("age").table["estimate"].round(4).tolist()
        [-0.0108]
        """
        covariance = self._covariance(vcov, cluster)
        return AverageEffects(self._model, covariance, level, by, newdata, wts).slopes(variables)
