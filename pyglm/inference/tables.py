"""The result of an analysis of deviance."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyglm.rformat import Frame, Report, Tabular, anova_table, labels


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
