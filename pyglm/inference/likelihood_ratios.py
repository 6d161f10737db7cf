"""Likelihood-ratio tests between fits, in the table that MASS and nnet print."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import one_of
from pyglm.inference.anova import falls
from pyglm.inference.comparison import is_nested, require_same_data, warn_unnested
from pyglm.inference.probabilities import chi_squared_tail
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import Frame, format_numbers
from pyglm.rformat.layout import matrix_of_columns
from pyglm.sources.sample import Sample

_P_VALUE = "Pr(Chi)"


class LikelihoodRatioTable(AnovaTable):
    """Prints as R's data frame of models, from the smallest to the largest."""

    def __init__(self, heading: str, columns: Mapping[str, Floats | list[str]]) -> None:
        """R pads some labels with blanks, which are printed but left out of `table`."""
        self.heading, self._labelled = heading, dict(columns)
        self._rows = [str(k + 1) for k in range(len(columns["Model"]))]

    @property
    def table(self) -> Frame:
        """The models and their numbers, under R's labels."""
        return Frame({name.strip(): v.copy() for name, v in self._labelled.items()}, self._rows)

    def __str__(self) -> str:
        cells = [_cells(name, values) for name, values in self._labelled.items()]
        return f"{self.heading}\n{matrix_of_columns(self._rows, self._labelled, cells)}"


def _cells(name: str, values: Floats | list[str]) -> list[str]:
    if isinstance(values, list):
        return values
    shown = 1 - (1 - values) if name == _P_VALUE else values  # R subtracts the lower tail from 1.
    return ["" if cell.endswith("NA") else cell for cell in format_numbers(shown)]


def wants_test(test: str | bool | None, default: bool = True) -> bool:
    """For fits that have no test but the likelihood ratio."""
    if test is None or isinstance(test, bool):
        return default if test is None else test
    return one_of("test", test, ["Chisq", "LRT", "none"]) != "none"


def likelihood_ratio_table(
    kind: str,
    samples: Sequence[Sample],
    columns: Mapping[str, Sequence[float]],
    misfits: Sequence[float],
    test: str | bool | None,
    df_label: str,
    laws: Sequence[object] | None = None,
) -> LikelihoodRatioTable:
    """`columns` describe the fits and include "Resid. df". A misfit is -2 log likelihood.

    Fits whose `laws` differ are not nested, whatever their columns.
    """
    is_tested = wants_test(test)
    require_same_data([sample.source for sample in samples])
    order = np.argsort(np.negative(columns["Resid. df"]), kind="stable")
    described = {name: np.array(values, dtype=float)[order] for name, values in columns.items()}
    df, statistic = falls(described["Resid. df"]), falls(np.array(misfits)[order])
    table: dict[str, Floats | list[str]] = {
        "Model": [samples[k].formula.right.label for k in order],
        **described,
        "Test": ["", *(f"{k} vs {k + 1}" for k in range(1, len(order)))],
        df_label: df,
        "LR stat.": statistic,
    }
    if is_tested:
        nested = [
            (laws is None or laws[a] == laws[b]) and is_nested(samples[a].source, samples[b].source)
            for a, b in pairwise(order)
        ]
        warn_unnested(nested)
        p_values = chi_squared_tail(np.maximum(statistic, 0.0), df)
        table[_P_VALUE] = np.where([True, *nested], p_values, np.nan)
    response = samples[0].formula.response
    assert response is not None
    heading = f"Likelihood ratio tests of {kind} Models\n\nResponse: {response.label}"
    return LikelihoodRatioTable(heading, table)
