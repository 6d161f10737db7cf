"""Tables of coefficients and of tests, with their significance stars."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyglm.arrays import Floats
from pyglm.rformat.layout import float_columns, matrix_of_columns
from pyglm.rformat.numbers import format_floats, format_p_values
from pyglm.rformat.rounding import round_to, zap_small

LEGEND = "Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"  # noqa: RUF001

_STAR_LIMITS = (0.001, 0.01, 0.05, 0.1)
_STARS = ("***", "**", "*", ".", " ")

_STATISTICS = ("F", "F value", "F values", "Cp", "Chisq")


def stars(p_value: float) -> str:
    """R's significance code for a p-value.

    >>> [stars(p) for p in (0.0004, 0.03, 0.07, 0.5, float("nan"))]
    ['***', '*', '.', ' ', '']
    """
    return "" if math.isnan(p_value) else _STARS[bisect_left(_STAR_LIMITS, p_value)]


def coefficient_table(
    row_names: Iterable[object],
    column_names: Iterable[object],
    values: ArrayLike,
    digits: int = 4,
    aliased: ArrayLike | None = None,
    *,
    starred: bool = True,
) -> str:
    """Estimates, standard errors, statistics and p-values as R's summaries print them.

    Rows flagged in `aliased` show NA; any other missing number shows NaN. The columns before the
    last two, which may be more than two, share one format.

    >>> columns = ["Estimate", "Std. Error", "z value", "Pr(>|z|)"]
    >>> print(coefficient_table(["age"], columns, [[-0.051153, 0.031514, -1.6232, 0.10455]]))
        Estimate Std. Error z value Pr(>|z|)
    age -0.05115    0.03151  -1.623    0.105
    """
    names = list(column_names)
    table, shared = np.array(values, dtype=float).reshape(-1, len(names)), len(names) - 2
    absent = [] if aliased is None else np.flatnonzero(np.asarray(aliased)).tolist()
    table[absent] = np.nan
    estimates = _estimate_cells(table[:, :shared].ravel(), digits)
    columns = [
        *(estimates[k::shared] for k in range(shared)),
        _statistic_cells(table[:, -2], digits),
        format_p_values(table[:, -1], _test_digits(digits)),
    ]
    for row, column in np.argwhere(np.isnan(table)).tolist():
        columns[column][row] = "NaN"
    for row in absent:
        for cells in columns:
            cells[row] = "NA"
    return _starred(row_names, names, columns, table[:, -1].tolist() if starred else [])


def anova_table(
    row_names: Iterable[object], column_names: Iterable[object], values: ArrayLike, digits: int = 5
) -> str:
    """The table of R's `anova`, `drop1`, `add1` or `step`, with blanks for missing values.

    >>> nan = float("nan")
    >>> rows = [[nan, nan, 234.672, nan], [1, 2.76004, 231.912, 0.196646]]
    >>> print(anova_table(["NULL", "age"], ["Df", "Deviance", "Resid. Dev", "Pr(>Chi)"], rows))
         Df Deviance Resid. Dev Pr(>Chi)
    NULL                 234.67
    age   1     2.76     231.91   0.1966
    """
    names = list(map(str, column_names))
    numbers = float_columns(values, len(names))
    tested = bool(names) and names[-1].startswith(("Pr(", "P("))
    p_values = numbers.pop() if tested else []
    columns = [_anova_cells(*pair, digits) for pair in zip(names, numbers, strict=False)]
    if tested:
        columns.append(format_p_values(p_values, _test_digits(digits)))
    blanked = [["" if cell.endswith("NA") else cell for cell in cells] for cells in columns]
    return _starred(row_names, names, blanked, p_values)


def _anova_cells(name: str, values: list[float], digits: int) -> list[str]:
    """R picks a column's rounding by its name."""
    if name in _STATISTICS:
        return _statistic_cells(values, digits)
    shown = values if name.endswith("Df") else zap_small(values, digits).tolist()
    return format_floats(shown, digits)


def _test_digits(digits: int) -> int:
    return max(1, min(5, digits - 1))


def _estimate_cells(values: Floats, digits: int) -> list[str]:
    """Estimates and errors share the decimals that give the smallest of them `digits` digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    smallest = sizes.min() if sizes.size else 1.0
    decimals = max(1, digits - 1 - math.floor(math.log10(smallest)))
    return format_floats(round_to(values, decimals).tolist(), digits)


def _statistic_cells(values: ArrayLike, digits: int) -> list[str]:
    return format_floats(round_to(values, _test_digits(digits)).tolist(), digits)


def _starred(
    row_names: Iterable[object],
    names: Sequence[object],
    columns: list[list[str]],
    p_values: list[float],
) -> str:
    """The table, with stars and their legend if any p-value is below 0.1."""
    if not any(p < _STAR_LIMITS[-1] for p in p_values):
        return matrix_of_columns(row_names, names, columns)
    codes = list(map(stars, p_values))
    width = max(map(len, codes))
    marks = [code.ljust(width) for code in codes]
    return f"{matrix_of_columns(row_names, [*names, ''], [*columns, marks])}\n---\n{LEGEND}"
