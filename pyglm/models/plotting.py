"""The pictures of a fit. None calls `show()`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pyglm.errors import PyglmError, one_of
from pyglm.inference.probabilities import normal_cutoff
from pyglm.models.base import Estimates
from pyglm.models.call import starting_values
from pyglm.plots import canvas
from pyglm.plots.classification import draw_calibration
from pyglm.plots.curve import Scale, draw_curve
from pyglm.plots.forest import draw_forest
from pyglm.plots.panels import diagnostic_panels
from pyglm.plots.sweep import Sweep
from pyglm.sources.source import quietly
from pyglm.sources.whole_rows import require_local

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pyglm.models.analysis import Analysis

_RATIOS = {"logit": "Odds ratio", "log": "Ratio of means"}


class Plotting(Estimates):
    @quietly
    def plot(
        self, which: int | Sequence[int] = (1, 2, 3, 5), *, ax: "Axes | None" = None
    ) -> "Axes | Figure":
        """R's diagnostic panels, numbered 1 to 6: a figure, or for one panel its axes.

        >>> fit.plot(which=4).get_title()
        "Cook's distance"
        """
        return diagnostic_panels(self._model, which, ax)

    @quietly
    def plot_curve(
        self,
        variable: str | None = None,
        scale: str = "response",
        *,
        by: str | None = None,
        true: Any = None,
        at: Mapping[str, Any] | None = None,
        limits: Any = None,
        level: float | None = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The data, the fitted curve and its band, on the "response", "odds" or "link" scale.

        `by` draws a curve for each value of another column, and `true` adds the curve of those
        coefficients. The other columns are held as in `at`, or else at their median or commonest
        level. `limits` is the range of the x axis, and `level=None` leaves out the band.

        >>> fit.plot_curve("age", scale="odds").get_ylabel()
        'Odds of low'
        """
        model = self._model
        require_local(model.source, "a plot of the data and the curve")
        if level is not None:
            normal_cutoff(level)
        truth = None if true is None else starting_values(true, model.schema.names, "true")
        sweep = Sweep(model.sample, variable, by, at, limits)
        return draw_curve(model, sweep, Scale(model.family, scale), truth, level, ax)

    @quietly
    def plot_coefficients(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        parm: str | Sequence[str] | None = None,
        exponentiate: bool | None = None,
        vcov: str | None = None,
        cluster: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """A forest plot of `confint()`, for `parm` or else all but the intercept.

        Under the logit and log links it shows ratios, unless `exponentiate` is False.

        >>> fit.plot_coefficients().get_xlabel()
        'Odds ratio, with 95% interval'
        """
        schema, link = self._model.schema, self.family.link.name
        if exponentiate not in (None, True, False):
            raise PyglmError(f"exponentiate must be True or False, not {exponentiate!r}.")
        if parm is None:
            parm = schema.names[schema.formula.has_intercept :] or schema.names
        wanted = [one_of("parm", name, schema.names) for name in np.ravel(parm).tolist()]
        if not wanted:
            raise PyglmError("a forest plot needs at least one coefficient.")
        estimates = self.coefficients.to_dict()
        missing = {name: "aliased" for name in wanted if np.isnan(estimates[name])}
        if separation := self.separation:
            missing |= dict.fromkeys(separation.coefficients, "no finite estimate")
        finite = [name for name in dict.fromkeys(wanted) if name not in missing]
        confint = cast("Analysis", self).confint
        table = confint(level, method, parm=finite, vcov=vcov, cluster=cluster)
        table.insert(0, "estimate", [estimates[name] for name in finite])
        as_ratios = link in _RATIOS if exponentiate is None else exponentiate
        what = _RATIOS.get(link, "exp(estimate)") if as_ratios else "Estimate"
        caption = f"{what}, with {canvas.percent(level)} interval"
        return draw_forest(table.reindex(wanted), missing, caption, as_ratios, ax)

    @quietly
    def plot_calibration(
        self, g: int = 10, level: float = 0.95, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Observed against fitted probabilities, in the `g` groups of `hosmer_lemeshow()`.

        >>> fit.plot_calibration().get_ylabel()
        'Observed proportion'
        """
        return draw_calibration(self._model, g, level, ax)
