"""The search of every point of a grid."""

import math
import numbers
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.source import Tuning, quietly
from pyglm.design.formula import FormulaLike
from pyglm.errors import (
    ConvergenceWarning,
    FitError,
    PyglmError,
    listing,
    one_of,
    short_traceback,
    warn,
)
from pyglm.families import FamilyLike, binomial
from pyglm.progress import progress
from pyglm.rformat import Frame, Series
from pyglm.teaching.estimate import Estimate
from pyglm.teaching.log_likelihood import LogLikelihood, likelihood

_MOST_WORK = 1e11
"""Points times rows: some minutes."""
_MOST_KEPT = 20_000_000
_CHUNK, _CHUNKS_A_ROUND = 2**15, 32


class _Axis(NamedTuple):
    low: float
    high: float
    step: float
    size: int
    decimals: int

    def at(self, places: Any) -> Floats:
        """The values at these places, with the user's decimals. The last step may be short."""
        values: Floats = self.low + self.step * np.asarray(places, float)
        if max(-self.low, self.high, 1) < 10.0 ** (15 - self.decimals):
            values = values.round(self.decimals) + 0.0
        return np.minimum(values, self.high)


def _axis(name: str, given: Any) -> _Axis:
    parts = (given, given, 1) if isinstance(given, numbers.Real) else given
    if not (
        isinstance(parts, tuple | list)
        and len(parts) == 3
        and all(isinstance(part, numbers.Real) and math.isfinite(part) for part in parts)
        and parts[0] <= parts[1]
        and parts[2] > 0
    ):
        raise PyglmError(
            f"the grid for {name} must be (lowest, highest, step), such as (-5, 5, 0.01), or one "
            f"number to hold it there, not {given!r}."
        )
    low, high, step = (Decimal(repr(float(part))) for part in parts)
    size = math.ceil((high - low) / step - Decimal("1e-9")) + 1
    decimals = max(0, *(-int(part.as_tuple().exponent) for part in (low, step)))
    return _Axis(float(low), float(high), float(step), size, decimals)


def _axes(grid: Any, names: list[str], rows: int) -> list[_Axis]:
    if not isinstance(grid, Mapping):
        raise PyglmError(f"grid must be a dict of (lowest, highest, step) for {listing(names)}.")
    for name in grid:
        one_of("a name in grid", name, names)
    if absent := [name for name in names if name not in grid]:
        raise PyglmError(f"grid also needs (lowest, highest, step) for {listing(absent)}.")
    axes = [_axis(name, grid[name]) for name in names]
    size = math.prod(axis.size for axis in axes)
    if size * max(rows, 20) > _MOST_WORK:
        count = f"{size:,}" if size < 1e18 else f"{Decimal(size):.2e}"
        raise PyglmError(
            f"the grid has {count} points, and with {rows:,} rows the most that can be searched is "
            f"{int(_MOST_WORK // max(rows, 20)):,}. Take larger steps and then search again near "
            "the best point, or use newton()."
        )
    return axes


def _points(axes: list[_Axis], numbered: Any) -> Floats:
    """A column for each point. The last coefficient varies fastest."""
    rows = []
    for axis in reversed(axes):
        numbered, places = np.divmod(numbered, axis.size)
        rows.append(axis.at(places))
    return np.array(rows[::-1])


def _heights(ll: LogLikelihood, axes: list[_Axis], chunks: range, start: int) -> Floats:
    return ll._at_each(_points(axes, np.arange(start, min(start + chunks.step, chunks.stop))))


def _search(ll: LogLikelihood, axes: list[_Axis]) -> tuple[Floats, Floats | None]:
    """The best point, and the height at every point if those are few enough to keep."""
    size, source = math.prod(axis.size for axis in axes), ll._source
    kept = np.empty(size) if size <= _MOST_KEPT else None
    best, height = 0, -math.inf
    chunks = range(0, size, int(np.clip(2**26 // source.rows, 256, _CHUNK)))
    # A source of many rows shares them among threads itself.
    tuning = Tuning(None if source.is_local and source.rows < 2**15 else 1)
    with progress(size, "points") as bar:
        for first in range(0, len(chunks), _CHUNKS_A_ROUND):
            starts = chunks[first : first + _CHUNKS_A_ROUND]
            results = tuning.map(partial(_heights, ll, axes, chunks), starts)
            for start, heights in zip(starts, results, strict=True):
                if heights.max() > height:
                    best, height = start + int(heights.argmax()), heights.max()
                if kept is not None:
                    kept[start : start + len(heights)] = heights
                bar.update(len(heights))
    if height == -math.inf:
        raise FitError(
            "at every point of the grid some row has a mean that the family cannot have. "
            "Move the grid towards the estimates of glm()."
        )
    return _points(axes, best), kept


class GridSearch(Estimate):
    """The best point of a grid, in `coefficients`, and its `log_lik`.

    >>> grid_search("low ~ 1", birthwt, grid={"(Intercept)": (-2, 2, 0.1)})
    Grid search over 41 points
    (Intercept)
           -0.8
    Log likelihood: -117.338
    """

    def __init__(self, ll: LogLikelihood, axes: list[_Axis]) -> None:
        best, self._heights = _search(ll, axes)
        self._axes, self._bounds = axes, np.array([(axis.low, axis.high) for axis in axes]).T
        size = math.prod(axis.size for axis in axes)
        super().__init__(ll, best, f"Grid search over {size:,} points")
        low, high = self._bounds
        on_edge = np.flatnonzero((low < high) & ((best == low) | (best == high)))
        if len(on_edge):
            places = listing([f"{ll.names[j]} = {best[j]:g}" for j in on_edge])
            advice = "" if self.separation else " The maximum may lie outside: widen the grid."
            warn(
                f"the best point is on the edge of the grid ({places}).{advice}", ConvergenceWarning
            )

    @property
    def surface(self) -> Any:
        """The log likelihood at every point: a column for each value of the last coefficient.

        The index holds the other coefficients. With only one coefficient, this is a Series.
        """
        if self._heights is None:
            raise PyglmError(
                f"the surface is kept only for grids of up to {_MOST_KEPT:,} points. "
                "Search a coarser grid for it; plot() works for any."
            )
        *leading, last = (
            pd.Index(axis.at(np.arange(axis.size)), name=name)
            for axis, name in zip(self._axes, self.likelihood.names, strict=True)
        )
        if not leading:
            return Series(self._heights, last, copy=True)
        index = leading[0] if len(leading) == 1 else pd.MultiIndex.from_product(leading)
        return Frame(self._heights.reshape(len(index), -1), index, last, copy=True)


@short_traceback
@quietly
def grid_search(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = binomial,
    *,
    grid: Mapping[str, Any],
    dispersion: float | None = None,
    **options: Any,
) -> GridSearch:
    """Try every point of a grid, and warn if the best is on its edge.

    `grid` gives each coefficient (lowest, highest, step), ends included, or one value to hold.

    >>> from pyglm import datasets
    >>> grid = {"(Intercept)": (-10, 0, 0.01), "hours": (-5, 5, 0.01)}
    >>> grid_search("A ~ hours", datasets.load("study_hours"), grid=grid).coefficients.tolist()
    [-5.71, 0.21]
    """
    ll = likelihood(formula, data, family, dispersion=dispersion, **options)
    return GridSearch(ll, _axes(grid, ll.names, ll._source.rows))
