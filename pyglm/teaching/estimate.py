"""What a grid search and an ascent have in common: an estimate, its predictions and its plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.blocks.whole_rows import require_local
from pyglm.errors import PyglmError, SeparationWarning, listing, one_of, warn
from pyglm.plots import canvas, surface
from pyglm.plots.sweep import Sweep
from pyglm.rformat import Report, Series, Tabular, format_number, format_numbers, named_vector
from pyglm.teaching.log_likelihood import LogLikelihood

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STANDARD_ERRORS_SHOWN = 3.0
_MESH_WORK = 3e8


class Estimate(Tabular):
    """Coefficients found by a search, with their `likelihood`, `log_lik` and `separation`."""

    _steps: Floats | None = None
    _bounds: Floats | None = None
    """The lowest and the highest value of each coefficient that was searched."""

    def __init__(self, likelihood: LogLikelihood, values: Floats, heading: str) -> None:
        self.likelihood, self.log_lik = likelihood, likelihood(values)
        self._values, self._heading = values, heading
        self._maximum = likelihood._maximum
        self.separation = self._maximum.separation
        if self.separation:
            warn(
                "the data is separated, so the likelihood has no maximum. The values found for "
                f"{listing(self.separation.coefficients)} show only where the search stopped. "
                'glm(method="firth") gives finite estimates.',
                SeparationWarning,
            )

    @property
    def coefficients(self) -> Series:
        """The best coefficients found."""
        return Series(self._values, self.likelihood.names, copy=True)

    def _notes(self) -> list[str]:
        separated = ["The data is separated: there is no finite estimate."] * bool(self.separation)
        return [f"Log likelihood: {format_number(self.log_lik, 7)}", *separated]

    def __str__(self) -> str:
        table = named_vector(self.likelihood.names, format_numbers(self.coefficients, 7), gap=2)
        return "\n".join([self._heading, table, *self._notes()])

    def _report(self) -> Report:
        return Report(self.coefficients.to_frame("estimate"), self._heading, self._notes())

    @quietly
    def predict(self, newdata: Any = None, type: str = "link", *, offset: Any = None) -> Any:
        """A prediction for each row, of type "link", "response" or "odds"."""
        one_of("type", type, ["link", "response", "odds"])
        return self._maximum.predict(self._values, newdata, type, offset)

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
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The data, the estimated curve and the `true` one: a fit's `plot_curve` with no band."""
        require_local(self._maximum.source, "a plot of the data and the curve")
        truth = None if true is None else self.likelihood._read(true, "true")
        sweep = Sweep(self._maximum.sample, variable, by, at, limits)
        return self._maximum.draw_curve(self._values, sweep, scale, truth, ax)

    @quietly
    def plot(
        self,
        kind: str | None = None,
        *,
        true: Any = None,
        over: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes | Figure":
        """The log likelihood, with the estimate, any path and the `true` coefficients marked.

        `kind` is "surface" or "contour"; by default a figure has both. `over` names the one or two
        coefficients that vary, by default the first two. The others stay at their estimates.
        """
        require_local(self._maximum.source, "a plot of the likelihood")
        if kind is not None:
            one_of("kind", kind, ["surface", "contour"])
        elif ax is not None:
            kind = "surface" if getattr(ax, "name", "") == "3d" else "contour"
        truth = None if true is None else self.likelihood._read(true, "true")
        shown = self._shown(over)
        near = self._neighbourhood(truth)
        whole = near if self._bounds is None else self._bounds
        if len(shown) == 1:
            return surface.draw_profile(self._landscape(shown, whole, truth, 400), ax)
        if kind == "contour":
            return surface.draw_contours(self._landscape(shown, near, truth, 200), ax)
        if kind == "surface":
            return surface.draw_surface(self._landscape(shown, whole, truth, 50), ax)
        figure = canvas.new_figure(10.5, 4.4)
        figure.set_layout_engine("constrained", wspace=0.12)
        self.plot(true=true, over=over, ax=figure.add_subplot(1, 2, 1, projection="3d"))
        self.plot(true=true, over=over, ax=figure.add_subplot(1, 2, 2))
        return figure

    def _shown(self, over: str | Sequence[str] | None) -> list[int]:
        names = self.likelihood.names
        varies = self.coefficients.notna().to_numpy()
        if self._bounds is not None:
            varies = varies & (self._bounds[0] < self._bounds[1])
        free = [name for name, is_free in zip(names, varies, strict=True) if is_free]
        wanted = free[:2] if over is None else list(np.ravel(over).tolist())
        if len(set(wanted)) != len(wanted) or len(wanted) not in (1, 2):
            raise PyglmError(f"over must name one or two coefficients that vary, not {wanted!r}.")
        return [names.index(one_of("over", name, free)) for name in wanted]

    def _neighbourhood(self, truth: Floats | None) -> Floats:
        """The range of each coefficient that shows the peak, the truth and the path."""
        reach = np.sqrt(self._maximum.factorization.inverse_diagonal() * self.likelihood.dispersion)
        reach *= _STANDARD_ERRORS_SHOWN
        if self.separation:
            reach = np.minimum(reach, np.abs(self._values) / 2 + 1e-3)
        box = np.array([self._values - reach, self._values + reach])
        if self._bounds is not None:
            box = box.clip(*self._bounds)
        marks = np.vstack([m for m in (self._values, truth, self._steps) if m is not None])
        margin = 0.05 * np.ptp(np.vstack([box, marks]), axis=0)
        corners = np.vstack([box, marks - margin, marks + margin])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def _landscape(
        self, shown: list[int], box: Floats, truth: Floats | None, most: int
    ) -> surface.Landscape:
        def heights(places: Floats) -> Floats:
            coefficients = np.repeat(self._values[:, None], len(places), axis=1)
            coefficients[shown] = places.T
            return self.likelihood._at_each(coefficients)

        def mark(coefficients: Floats) -> Floats:
            places = np.atleast_2d(coefficients)[:, shown]
            return np.column_stack([places, heights(places)])

        affordable = (_MESH_WORK / self._maximum.source.rows) ** (1 / len(shown))
        axes: list[Floats] = [
            np.linspace(box[0, j], box[1, j], int(np.clip(affordable, 25, most))) for j in shown
        ]
        mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        names = self.likelihood.names
        return surface.Landscape(
            [names[j] for j in shown],
            axes,
            heights(mesh.reshape(-1, len(shown))).reshape(mesh.shape[:-1]),
            mark(self._values),
            None if truth is None else mark(truth),
            None if self._steps is None else mark(self._steps),
            "Other coefficients at their estimates" if len(names) > len(shown) else "",
        )
