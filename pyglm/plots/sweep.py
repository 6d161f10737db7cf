"""New rows along one variable, by the values of another, with the rest held still."""

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.sample import OFFSET, Sample
from pyglm.errors import DataError, PyglmError, listing
from pyglm.frames import vectors
from pyglm.frames.conversion import as_vector, conformed
from pyglm.frames.vectors import DAY, Vector
from pyglm.inference.settings import require_variable
from pyglm.plots import canvas
from pyglm.rlang import syntax
from pyglm.rlang.evaluator import evaluate, per_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 200
_FEW_VALUES = 6
_MOST_TICKS = 30


class Column:
    """One variable on the rows used, as numbers or as codes of its levels."""

    def __init__(self, sample: Sample, name: str) -> None:
        self.name, self._vector = name, evaluate(syntax.name(name), sample.scope)
        used = sample.recipe.selection.rows(sample.scope).used
        self.data = self._vector.floats if used is None else self._vector.floats[used]
        counts = [
            len(variable.levels)
            for variable in sample.variables.values()
            if variable.levels and name in variable.node.names()
        ]
        self.is_discrete = self._vector.kind != "number" or (
            bool(counts) and len(self._distinct()) <= max(counts)
        )
        variable = sample.variables.get(syntax.as_name(name))
        self._order = variable.levels if variable and self._vector.is_coded else None
        self.is_date = bool(self._vector.seconds)

    def _distinct(self) -> Floats:
        return np.sort(pd.unique(self.data[~np.isnan(self.data)]))

    def values(self) -> Floats:
        """Those that occur, in the model's order."""
        if self._order:
            return vectors.positions_in(self._order, self._vector.levels).astype(float)
        return self._distinct()

    def typical(self) -> float:
        """The commonest level, or the median."""
        if self.is_discrete:
            values, counts = np.unique(self.data, return_counts=True)
            return float(values[counts.argmax()])
        return float(np.nanquantile(self.data, 0.5, method="nearest"))

    def read(self, given: Any) -> Floats:
        """The user's value or values, in the terms of `data`."""
        vector = as_vector(given, self.name)
        if not vector.data.size or vector.data.ndim != 1 or not vector.is_clean():
            raise DataError(f"{self.name} needs values that are not missing, not {given!r}.")
        model = self._vector._replace(kind="factor") if self._vector.is_coded else self._vector
        values = conformed(vector, model, self.name).floats
        if self.is_discrete and not np.isin(values, self.values()).all():
            known = listing(self.labels(self.values()))
            raise DataError(f"{given!r} is not among the values of {self.name}: {known}.")
        return values

    def as_vector(self, values: Floats) -> Vector:
        data = values.astype(np.intp) if self._vector.is_coded else values
        return self._vector._replace(data=data, per_row=True)

    def written(self, values: Floats) -> Any:
        """As a column of new data."""
        return vectors.to_python(self.as_vector(values))

    def labels(self, values: Floats) -> list[str]:
        if self._vector.is_coded:
            return [canvas.short(self._vector.levels[int(code)]) for code in values]
        if self.is_discrete or self.is_date:
            return vectors.labels_of_numbers(self._vector, values)
        return [f"{value:.5g}" for value in values]

    def on_axis(self, values: Floats) -> Floats:
        """Levels stand at 0, 1, ..., and matplotlib counts dates in days."""
        if self.is_discrete:
            return pd.Index(self.values()).get_indexer(pd.Index(values)).astype(float)
        return values * self._vector.seconds / DAY if self.is_date else values


def swept_variables(sample: Sample) -> list[str]:
    """The columns that enter some term, and not only an offset."""
    in_terms = {name for node in sample.request.model_formula.predictors for name in node.names()}
    return [name for name in sample.spec.columns if name in in_terms]


class Sweep:
    """A run of rows along `x` for each of `groups`. `source` has those that can be predicted."""

    def __init__(
        self,
        sample: Sample,
        variable: str | None,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        limits: Any = None,
    ) -> None:
        if at is not None and not isinstance(at, Mapping):
            raise DataError(f"at must be a dict such as {{'lwt': 120}}, not a {type(at).__name__}.")
        at, variable = at or {}, _only_variable(sample) if variable is None else variable
        for name in (variable, *([] if by is None else [by]), *at):
            require_variable(sample, name)
        if variable == by or variable in at:
            raise PyglmError(f"{variable} is on the x axis, so leave it out of by= and at=.")
        self.column, self.by = Column(sample, variable), None if by is None else Column(sample, by)
        along = _along(self.column, limits)
        self.x = self.column.on_axis(along)
        self.groups = _groups(self.by, at) if self.by else np.zeros(1)
        others = [Column(sample, name) for name in _inputs(sample) if name not in (variable, by)]
        self.held = [(column, _held_value(column, at)) for column in others]
        count = len(along) * len(self.groups)
        values = {column: value.repeat(count) for column, value in self.held}
        values[self.column] = np.tile(along, len(self.groups))
        if self.by:
            values[self.by] = self.groups.repeat(len(along))
        self._is_known = _can_predict(sample, {c.name: c.written(v) for c, v in values.items()})
        if not self._is_known.any():
            raise DataError(
                f"the model has no prediction along {variable} here: a term is undefined, or has "
                "a level that was not seen in fitting. Change limits= or at=."
            )
        rows = {c.name: c.written(v[self._is_known]) for c, v in values.items()}
        offset = rows.pop(OFFSET.name, None)
        self.source = sample.spec.rows(rows, offset)

    def curves(self, values: Floats) -> Floats:
        """Columns over the rows of `source`, by column, group and x. Gaps are NaN."""
        columns = np.atleast_2d(values.T)
        padded = np.full((len(columns), len(self._is_known)), np.nan)
        padded[:, self._is_known] = columns
        return padded.reshape(len(columns), len(self.groups), -1)

    def offset_shifts(self, sample: Sample) -> Floats | None:
        """For each fitted row, the curve's offset less its own. None if the curve holds none."""
        names = {name for node in sample.request.offsets for name in node.names()}
        held = [(column, value) for column, value in self.held if column.name in names]
        if not held:
            return None
        scope, used = sample.scope, sample.recipe.selection.rows(sample.scope).used
        still = scope.with_columns({c.name: c.as_vector(v.repeat(scope.rows)) for c, v in held})
        shifts = [
            per_row(n, still).floats - per_row(n, scope).floats for n in sample.request.offsets
        ]
        total: Floats = np.sum(shifts, axis=0)[slice(None) if used is None else used]
        return total if total.any() else None

    def group_names(self) -> list[str]:
        return self.by.labels(self.groups) if self.by else []

    def group_of_rows(self) -> Ints:
        """The group of each row used, or -1. A number joins the nearest."""
        if self.by is None:
            return np.zeros(len(self.column.data), np.intp)
        gaps = np.abs(self.by.data[:, None] - self.groups)
        return np.where(self.by.is_discrete & gaps.all(axis=1), -1, gaps.argmin(axis=1))

    def label(self, ax: "Axes", y: str, note: str = "") -> None:
        held = [f"{canvas.short(c.name)} = {c.labels(value)[0]}" for c, value in self.held]
        title = textwrap.fill(f"at {listing(held, 6)}" if held else "", 60)
        canvas.label(ax, canvas.short(self.column.name), y, f"{note}\n{title}".strip())
        if self.column.is_discrete:
            step = len(self.x) // _MOST_TICKS + 1
            names = self.column.labels(self.column.values())[::step]
            slant: dict[str, Any] = (
                {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 45 else {}
            )
            ax.set_xticks(self.x[::step], [canvas.plain(name) for name in names], **slant)
            ax.set_xlim(-0.5, len(self.x) - 0.5)
            return
        margin = 0.03 * (self.x[-1] - self.x[0]) or 0.5
        ax.set_xlim(self.x[0] - margin, self.x[-1] + margin)
        if self.column.is_date:
            ax.xaxis_date()
            ax.tick_params("x", labelrotation=30)


def _can_predict(sample: Sample, rows: Mapping[str, Any]) -> Bools:
    """Not where a term is undefined, or has a level with no data, as an empty bin of `cut` is."""
    scope = sample.spec.scope(rows)
    is_known = np.ones(scope.rows, bool)
    for variable in sample.variables.values():
        vector = per_row(variable.node, scope)
        is_known &= ~vector.missing()
        if levels := variable.levels:
            is_known &= vectors.on_levels(vector, levels, extend=True).data < len(levels)
    for offset in (node for schema in sample.schemas for node in schema.formula.offsets):
        is_known &= ~per_row(offset, scope).missing()
    return is_known


def _only_variable(sample: Sample) -> str:
    names = swept_variables(sample)
    if len(names) != 1:
        raise PyglmError(
            f"name the variable for the x axis, one of {listing(names)}."
            if names
            else "a curve needs a variable for its x axis, and this model has none."
        )
    return names[0]


def _inputs(sample: Sample) -> list[str]:
    """Everything with a value for each row that a prediction needs, from `env` too."""
    has_array = any(node.label == OFFSET.label for node in sample.request.offsets)
    return [*sample.spec.columns, *[OFFSET.name] * has_array]


def _along(column: Column, limits: Any) -> Floats:
    if column.is_discrete:
        if limits is not None:
            raise PyglmError(f"{column.name} has levels, so it takes no limits.")
        return column.values()
    finite = column.data[np.isfinite(column.data)]
    if limits is None:
        return np.linspace(finite.min(), finite.max(), _STEPS)
    ends = column.read(limits)
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise PyglmError(f"limits must be a pair (lowest, highest), not {limits!r}.")
    return np.linspace(ends[0], ends[1], _STEPS)


def _groups(by: Column, at: Mapping[str, Any]) -> Floats:
    groups = by.read(at[by.name]) if by.name in at else by.values()
    if by.name not in at and not by.is_discrete and len(groups) > _FEW_VALUES:
        return np.unique(np.nanquantile(by.data, [0.1, 0.5, 0.9], method="nearest"))
    if len(groups) > len(canvas.COLOURS):
        raise PyglmError(
            f"{by.name} has {len(groups):,} values, and {len(canvas.COLOURS)} curves are the most "
            f"that can be told apart. Choose some with at={{{by.name!r}: [...]}}."
        )
    return groups


def _held_value(column: Column, at: Mapping[str, Any]) -> Floats:
    value = column.read(at[column.name]) if column.name in at else np.array([column.typical()])
    if len(value) != 1:
        raise PyglmError(
            f"at holds {column.name} at one value. For several, add by={column.name!r}."
        )
    return value
