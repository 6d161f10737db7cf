"""What a fit means: effects, its table for a paper, and pictures. No plot calls `show()`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyglm.blocks.source import quietly
from pyglm.blocks.whole_rows import require_local
from pyglm.errors import PyglmError, flag
from pyglm.inference import effects
from pyglm.inference.sandwich import Vcov
from pyglm.interface.call import starting_values
from pyglm.interface.model import IntervalMethod
from pyglm.plots import canvas
from pyglm.plots.curve import draw_curve
from pyglm.plots.forest import draw_forest
from pyglm.plots.sweep import Sweep
from pyglm.results.regression import regression_table
from pyglm.results.regression_table import RegressionTable
from pyglm.results.rows import Rows
from pyglm.rformat import Frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Meaning(Rows):
    def effect(
        self,
        variable: str,
        delta: Any = None,
        at: Mapping[str, Any] | None = None,
        *,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
        weighted: bool = False,
    ) -> Frame:
        """What raising a column by `delta`, or moving it between a pair of values, does.

        By default a 0/1 column or a pair of levels moves from the first to the second, and other
        numbers rise by 1, or times by a day.

        The rows are the change on the `link` scale, its exponential (`ratio`,
        for logit and log links), and the change in the `response`. Columns not held by `at` keep
        each row's own value, and the changes are averaged: by the fit's weights if `weighted`.

        >>> fit.effect("age", at={"age": 25})["estimate"].round(3).to_dict()
        {'link': -0.051, 'ratio': 0.95, 'response': -0.01}
        """
        covariance, weighted = self._covariance(vcov, cluster), flag("weighted", weighted)
        return effects.effect(self._model, variable, delta, at, level, covariance, weighted)

    @quietly
    def regression_table(
        self,
        crude: bool = False,
        per: Mapping[str, float] | None = None,
        labels: Mapping[str, str] | None = None,
        *,
        level: float = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> RegressionTable:
        """The table for a paper: ratios or coefficients by variable, with references and counts.

        `crude` adds each variable's unadjusted estimate, `per` gives a number another unit, and
        `labels` renames variables. Levels are against the reference whatever the contrasts.

        >>> fit.regression_table(per={"age": 10})
        Variable      Events  N    OR (95% CI)        p
        age (per 10)  59      189  0.60 (0.32, 1.09)  0.10
        ...
        """
        return regression_table(self, flag("crude", crude), per, labels, level, vcov, cluster)

    @quietly
    def plot_curve(
        self,
        variable: str | None = None,
        scale: Literal["response", "odds", "link"] = "response",
        *,
        by: str | None = None,
        true: Any = None,
        at: Mapping[str, Any] | None = None,
        limits: Any = None,
        level: float | None = 0.95,
        vcov: Vcov = None,
        cluster: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The data, the fitted curve and its band.

        `by` draws a curve for each value of another column, and `true` adds the curve of those
        coefficients. The other columns are held as in `at`, or else at their median or commonest
        level. `limits` is the range of the x axis, and `level=None` leaves out the band.
        """
        model = self._model
        require_local(model.source, "a plot of the data and the curve")
        truth = None if true is None else starting_values(true, model.parameters.names, "true")
        sweep = Sweep(model.sample, variable, by, at, limits)
        return draw_curve(model, sweep, scale, truth, self._covariance(vcov, cluster), level, ax)

    @quietly
    def plot_coefficients(
        self,
        level: float = 0.95,
        method: IntervalMethod | None = None,
        *,
        parm: str | Sequence[str] | None = None,
        exponentiate: bool | None = None,
        vcov: Vcov = None,
        cluster: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """A forest plot of `confint()`, for `parm` or else all but the intercepts.

        Under the logit and log links it shows ratios, unless `exponentiate` is False.
        """
        model, parameters = self._model, self._model.parameters
        positions = list(dict.fromkeys(self._positions(parm)))
        if parm is None:
            is_slope = model.parameters_of(model.terms)
            positions = [j for j in positions if is_slope[j]] or positions
        if not positions:
            raise PyglmError("a forest plot needs at least one coefficient.")
        names = [parameters.names[j] for j in positions]
        missing = {parameters.names[j]: "aliased" for j in positions if not parameters.estimated[j]}
        if separation := self.separation:
            missing |= dict.fromkeys(separation.coefficients, "no finite estimate")
        drawn = np.array([name not in missing for name in names])
        finite = np.array(positions)[drawn].tolist()
        ends = self._interval_ends(finite, level, method, self._covariance(vcov, cluster))
        table = np.full((len(names), 3), np.nan)
        table[drawn] = np.column_stack([parameters.values[finite], ends])
        ratios = {effects.RATIOS.get(link) for link in model.outcome.links}
        as_ratios = (
            None not in ratios if exponentiate is None else flag("exponentiate", exponentiate)
        )
        what = "Estimate"
        if as_ratios:
            what = (len(ratios) == 1 and (ratios.pop() or "").capitalize()) or "exp(estimate)"
        caption = f"{what}, with {canvas.percent(level)} interval"
        return draw_forest(pd.DataFrame(table, names), missing, caption, as_ratios, ax)
