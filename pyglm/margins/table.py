"""The table that marginal means, contrasts and average effects are returned in."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Bools, Floats
from pyglm.blocks.source import quietly
from pyglm.errors import SeparationWarning, warn
from pyglm.frames.vectors import label_of
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.inference.probabilities import two_sided
from pyglm.interface.model import Model
from pyglm.plots import canvas
from pyglm.plots.forest import draw_forest
from pyglm.rformat import Frame, Report, Tabular, display_width, format_number, labels
from pyglm.rformat.cells import text_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = ("estimate", "std_error", "df", "statistic", "p_value", "lower", "upper")
_PRINTED_ROWS = 200


class BackTransform(NamedTuple):
    """From the scale of the tests and intervals to the scale that is shown."""

    inverse: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]
    interval: Callable[[Floats, Floats], tuple[Floats, Floats]] | None = None
    """From an estimate and its margin, where `inverse` is not increasing everywhere."""


EXP = BackTransform(np.exp, np.exp)


class Undetermined(NamedTuple):
    """The directions in which the data does not fix the parameters."""

    aliased: Floats | None = None
    divergent: Floats | None = None

    @classmethod
    def of(cls, model: Model) -> "Undetermined":
        return cls(model.bread.null_space, model.divergent_directions)

    def marks(self, estimand: Estimand) -> tuple[Bools, Bools]:
        """The values that cannot be estimated, and those that have no finite estimate."""
        return estimand.depends_on(self.aliased), estimand.depends_on(self.divergent)


class MarginalTable(Tabular):
    """Estimates with their errors, tests and intervals. `table` has the numbers.

    Each test is of zero, before any back-transformation. The table holds none of the data's rows.
    """

    @quietly
    def __init__(
        self,
        columns: Mapping[str, Sequence[Any]],
        estimand: Estimand,
        covariance: Covariance,
        level: float,
        undetermined: Undetermined,
        *,
        back: BackTransform | None = None,
        title: str = "",
        notes: Sequence[str] = (),
        is_comparison: bool = False,
        marks: tuple[Bools, Bools] | None = None,
    ) -> None:
        """`columns` label the rows. A plot of comparisons marks the value of no difference.

        `marks` stands in for `undetermined.marks(estimand)`, where another scale is a better judge.
        """
        self._columns, self._estimand, self._covariance = dict(columns), estimand, covariance
        self._level, self._undetermined, self._back = level, undetermined, back
        self._title, self._notes, self._is_comparison = title, list(notes), is_comparison
        is_aliased, is_divergent = marks or undetermined.marks(estimand)
        self._is_aliased, self._is_divergent = is_aliased, is_divergent & ~is_aliased
        self._values = self._measures()
        if self._is_divergent.any():
            warn(self._separation_note(), SeparationWarning)

    def _inference(self, statistic: Floats) -> tuple[Floats, Floats | float]:
        """The p-values, and how many standard errors the intervals reach on each side."""
        return two_sided(statistic, self._covariance.df), self._covariance.cutoff(self._level)

    def _measures(self) -> Floats:
        estimate = np.where(self._is_aliased, np.nan, self._estimand.values)
        error = np.where(self._is_aliased, np.nan, self._covariance.errors(self._estimand.gradient))
        df = np.where(self._is_aliased, np.nan, self._covariance.df)
        statistic = np.where(error > 0, estimate / error, np.nan)
        p_value, reach = self._inference(statistic)
        ends = estimate - reach * error, estimate + reach * error
        if back := self._back:
            ends = back.inverse(ends[0]), back.inverse(ends[1])
            ends = back.interval(estimate, reach * error) if back.interval else ends
            estimate, error = back.inverse(estimate), error * np.abs(back.derivative(estimate))
        return np.column_stack([estimate, error, df, statistic, p_value, *ends])

    @property
    def table(self) -> Frame:
        """The labelling columns, then the estimates, their errors, tests and intervals."""
        named = {_apart(name): list(values) for name, values in self._columns.items()}
        return Frame(named | dict(zip(MEASURES, self._values.T, strict=True)), copy=True)

    def _separation_note(self) -> str:
        return (
            f"{np.count_nonzero(self._is_divergent):,} of these estimates rest on a coefficient "
            "with no finite estimate (see the fit's separation), so their errors, tests and "
            "intervals mean nothing."
        )

    def _all_notes(self) -> list[str]:
        notes = [*self._notes, f"Intervals are at the {canvas.percent(self._level)} level."]
        if description := self._covariance.description:
            notes.append(f"Standard errors: {description}.")
        if self._is_aliased.any():
            notes.append("A blank row cannot be estimated: it needs an aliased coefficient.")
        return [*notes, self._separation_note()] if self._is_divergent.any() else notes

    def _label_texts(self) -> dict[str, list[str]]:
        return {_apart(name): list(map(_text, cells)) for name, cells in self._columns.items()}

    @property
    def _has_stars(self) -> bool:
        return self._is_comparison

    def _report(self) -> Report:
        frame = self.table.assign(**self._label_texts())
        if math.isinf(self._covariance.df):
            frame = frame.drop(columns="df")
        return Report(frame, self._title, [" ".join(self._all_notes())])

    def __str__(self) -> str:
        return console_text(self._report())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each estimate with its interval, one above another."""
        texts = self._label_texts()
        varying = {name: cells for name, cells in texts.items() if len(set(cells)) > 1} or texts
        names = [", ".join(filter(None, row)) for row in zip(*varying.values(), strict=True)]
        names = names or [""] * len(self._values)
        missing = {names[k]: "not estimable" for k in np.flatnonzero(self._is_aliased)}
        missing |= {names[k]: "no finite estimate" for k in np.flatnonzero(self._is_divergent)}
        ends = np.where(self._is_divergent[:, None], np.nan, self._values[:, [0, -2, -1]])
        as_ratios = self._is_comparison and self._back is EXP
        frame = pd.DataFrame(np.log(ends) if as_ratios else ends, labels(names))
        caption = f"{self._title or 'Estimate'}, with {canvas.percent(self._level)} intervals"
        guide = self._is_comparison
        return draw_forest(
            frame, missing, textwrap.fill(caption, 65), as_ratios, ax, ", ".join(varying), guide
        )


def console_text(report: Report) -> str:
    """A title, a table with no row names, and notes."""
    columns = []
    for heading, cells, is_numeric in text_columns(report.frame.head(_PRINTED_ROWS)):
        texts = [_printable(text) for text in (heading, *cells)]
        width = max(map(display_width, texts))
        blanks = [" " * (width - display_width(text)) for text in texts]
        pairs = zip(blanks, texts, strict=True)
        columns.append([pad + text if is_numeric else text + pad for pad, text in pairs])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if (hidden := len(report.frame) - _PRINTED_ROWS) > 0:
        lines.append(f"... and {hidden:,} more rows, which are in .table")
    title, *notes = (textwrap.fill(_printable(t), 80) for t in (report.title, *report.notes))
    return "\n\n".join(filter(None, [title, "\n".join(lines), "\n".join(notes)]))


def _apart(name: str) -> str:
    """A variable may share its name with a measure, as a column called `df` would."""
    return f"{name}_" if name in MEASURES else name


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return format_number(value, 7) if isinstance(value, float) else label_of(value)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
