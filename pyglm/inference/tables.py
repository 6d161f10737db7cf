"""The result of an analysis of deviance."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyglm.arrays import Floats
from pyglm.rformat import Frame, Report, Tabular, anova_table, format_numbers, labels
from pyglm.rformat.layout import matrix_of_columns


class AnovaTable(Tabular):
    """Prints as R's tables of tests do. `table` has the numbers.

    >>> from pyglm import glm, binomial, datasets
    >>> fit = glm("low ~ age", datasets.load("birthwt"), family=binomial)
    >>> fit.anova().table["Resid. Dev"].round(2).tolist()
    [234.67, 231.91]
    """

    def __init__(self, heading: str, rows: Sequence[str], columns: Mapping[str, ArrayLike]) -> None:
        self.heading = heading
        self._rows, self._columns = list(rows), list(columns)
        self._values = np.array(list(columns.values()), dtype=float).T

    @property
    def table(self) -> Frame:
        """The numbers, under R's labels.

        >>> fit.drop1().table.columns.tolist()
        ['Df', 'Deviance', 'AIC']
        """
        return Frame(self._values, labels(self._rows), labels(self._columns), copy=True)

    def __str__(self) -> str:
        body = anova_table(self._rows, self._columns, self._values)
        return f"{self.heading}\n{body}" if self.heading else body

    def _report(self) -> Report:
        title, *notes = filter(None, self.heading.replace("\n    ", "").splitlines() or [" "])
        return Report(self.table, title, notes)


class LikelihoodRatioTable(AnovaTable):
    """Prints as the data frame of models that MASS and nnet give."""

    def __init__(
        self, heading: str, columns: Mapping[str, Floats | list[str]], notes: Sequence[str] = ()
    ) -> None:
        """R pads some labels with blanks, which are printed but left out of `table`."""
        self.heading, self._labelled, self._notes = heading, dict(columns), notes
        self._rows = [str(k + 1) for k in range(len(columns["Model"]))]

    @property
    def table(self) -> Frame:
        """The models and their numbers, under R's labels."""
        return Frame({name.strip(): v.copy() for name, v in self._labelled.items()}, self._rows)

    def __str__(self) -> str:
        cells = [_cells(name, values) for name, values in self._labelled.items()]
        body = matrix_of_columns(self._rows, self._labelled, cells)
        return "\n".join([self.heading, body, *self._notes])

    def _report(self) -> Report:
        report = super()._report()
        return Report(report.frame, report.title, [*report.notes, *self._notes])


def _cells(name: str, values: Floats | list[str]) -> list[str]:
    if isinstance(values, list):
        return values
    shown = 1 - (1 - values) if name == "Pr(Chi)" else values  # R subtracts the lower tail from 1.
    return ["" if cell.endswith("NA") else cell for cell in format_numbers(shown)]
