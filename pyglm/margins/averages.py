"""Average predictions, comparisons and slopes on the response scale, after R's marginaleffects."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Bools, Floats
from pyglm.errors import DataError, PyglmError, listing, one_of, warn
from pyglm.frames.vectors import labels_of_numbers
from pyglm.inference.averaging import Averaged, Case, Slope, averages, has_response_changes
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.inference.differentiation import is_step_function
from pyglm.inference.population import Partition, Population
from pyglm.inference.settings import (
    Move,
    Setting,
    Unit,
    is_matrix,
    levels_of,
    moves_of,
    require_column,
    unit_of,
)
from pyglm.interface.model import Model
from pyglm.margins.table import EXP, MarginalTable, Undetermined
from pyglm.rlang.quantiles import quantiles

_COMPARED = ("term", "contrast")


class _Quantity(NamedTuple):
    """One case, or one against another, with its cells in the labelling columns."""

    labels: tuple[Any, ...]
    case: Case
    baseline: Case | None = None
    times: float = 1.0


class AverageEffects:
    """The averages of one model over one set of rows, weights and groups."""

    def __init__(
        self, model: Model, covariance: Covariance, level: float, by: Any, newdata: Any, wts: Any
    ) -> None:
        model.outcome.require("response")
        if not has_response_changes(model):
            model.require_whole_predictor("an average on the response scale")
        covariance.cutoff(level)  # A bad level is refused before the work.
        self._model, self._covariance, self._level = model, covariance, level
        self._population = Population(model, newdata, False if wts is None else wts)
        self._by, self._is_new, self._wts = _names("by", by), newdata is not None, wts

    def predictions(self, variables: Any) -> MarginalTable:
        self._model.require_whole_predictor("an average prediction")
        given = self._variables(variables) if variables is not None else {}
        levels = self._levels(given)
        values = [
            self._ordered(name, levels.get(name) or self._five_numbers(name))
            if own is None
            else _listed(name, own)
            for name, own in given.items()
        ]
        self._by = [name for name in self._by if name not in given]
        quantities = [
            _Quantity(cell, Setting(dict(zip(given, cell, strict=True))))
            for cell in itertools.product(*values)
        ]
        notes = [f"Every row is set to each value of {listing(list(given))} in turn."] * bool(given)
        return self._table("Average predictions", list(given), quantities, notes)

    def comparisons(self, variables: Any, comparison: str) -> MarginalTable:
        is_ratio = one_of("comparison", comparison, ("difference", "ratio")) == "ratio"
        if is_ratio:
            self._model.require_whole_predictor("a ratio of averages")
        given = self._variables(variables)
        levels, quantities = self._levels(given), []
        for name in sorted(given):
            step = unit_of(self._model.spec, name).size
            change = levels.get(name, step) if given[name] is None else given[name]
            quantities += self._compared(name, change, is_ratio)
        title = "Ratios of average predictions" if is_ratio else "Average differences"
        title += f" for {listing(list(given))}" * (len(given) == 1)
        notes = ["Tests are of a ratio of 1, and intervals are formed on the log scale."] * is_ratio
        return self._table(title, _COMPARED, quantities, notes, is_ratio)

    def slopes(self, variables: Any) -> MarginalTable:
        if isinstance(variables, Mapping):
            raise PyglmError("a slope has no step: name the variables, or use avg_comparisons().")
        given = self._variables(variables)
        levels, quantities = self._levels(given), []
        for name in sorted(given):
            if name in levels:
                quantities += self._compared(name, levels[name], False)
            else:
                self._warn_of_steps(name)
                unit = unit_of(self._model.spec, name)
                labels = name, f"dY/dX{unit.per}"
                quantities.append(_Quantity(labels, Slope(name), times=unit.size))
        title = "Average slopes" + f" for {listing(list(given))}" * (len(given) == 1)
        return self._table(title, _COMPARED, quantities, [])

    def _variables(self, variables: Any) -> dict[str, Any]:
        """Each column with what was asked of it, or None. The default is all that can move."""
        spec, scope = self._model.spec, self._population.scope
        groups = () if self._model.has_whole_predictor else self._model.formula.groups
        absorbed = [name for node in groups for name in node.names()]
        if variables is None:
            nodes = [n for s in spec.schemas for n in (*s.formula.predictors, *s.formula.offsets)]
            named = {name for node in nodes for name in node.names()} - set(absorbed)
            variables = [n for n in spec.columns if n in named and not is_matrix(scope, n)]
        if not isinstance(variables, Mapping):
            variables = dict.fromkeys(_names("variables", variables))
        if not variables:
            raise DataError("there is no variable to move: name a column that the model uses.")
        for name in variables:
            require_column(spec, scope, name, absorbed)
        return dict(variables)

    def _levels(self, given: Mapping[str, Any]) -> dict[str, list[Any]]:
        names = [name for name, own in given.items() if own is None]
        return levels_of(self._model.spec, self._population, names)

    def _ordered(self, name: str, values: list[Any]) -> list[Any]:
        """A factor keeps the order of its levels."""
        return values if self._population.scope.type_of(name).kind == "factor" else sorted(values)

    def _five_numbers(self, name: str) -> list[Any]:
        """Tukey's minimum, hinges, median and maximum, without repeats."""

        def gather(summarize: Callable[[Floats], Any]) -> list[Any]:
            return self._population.gather(partial(_of_values, name, summarize))

        if (last := sum(gather(len)) - 1) < 0:
            raise DataError(f"{name} has no values in these rows. Give some: {{{name!r}: [...]}}.")
        hinge = last // 2 / 2 / max(last, 1)
        found = quantiles(gather, np.array([0, hinge, 0.5, 1 - hinge, 1]))
        values, kind = (
            np.unique([float(f"{v:.13g}") for v in found]),
            self._population.scope.type_of(name),
        )
        return list(labels_of_numbers(kind, values) if kind.seconds else values.tolist())

    def _compared(self, name: str, change: Any, is_ratio: bool) -> list[_Quantity]:
        is_number = self._population.scope.type_of(name).kind == "number"
        change = _listed(name, change) if pd.api.types.is_list_like(change) else change
        moves, unit = moves_of(name, change, is_number, {}), unit_of(self._model.spec, name)
        quantities = (
            _Quantity((name, _contrast(m, unit, is_ratio)), m.after, m.before) for m in moves
        )
        return sorted(quantities, key=attrgetter("labels"))  # As marginaleffects sorts them.

    def _warn_of_steps(self, name: str) -> None:
        schemas = self._model.spec.schemas
        variables = [v for schema in schemas for v in schema.variables.values()]
        nodes = [*(v.node for v in variables), *(n for s in schemas for n in s.formula.offsets)]
        jumping = [v.node for v in variables if v.levels]
        jumping += [inner for node in nodes for inner in node.walk() if is_step_function(inner)]
        if steps := [node.label for node in jumping if name in node.names()]:
            warn(
                f"{steps[0]} changes in jumps, which the slope of {name} leaves out. Use "
                f"avg_comparisons() with a pair of values of {name}."
            )

    def _table(
        self,
        title: str,
        headings: Sequence[str],
        quantities: Sequence[_Quantity],
        notes: Sequence[str],
        is_ratio: bool = False,
    ) -> MarginalTable:
        model, by, undetermined = self._model, self._by, Undetermined.of(self._model)
        groups = self._population.groups(by) if by else [()]
        # A separated level's probability is too near 0 or 1 to move, but its link does.
        kinds = ["response", *["link"] * any(each is not None for each in undetermined)]
        cases = [case for q in quantities for case in (q.baseline, q.case) if case is not None]
        found = averages(model, self._population, cases, kinds, by, groups)
        estimand = Estimand.stacked([_estimand(found, q, "response", is_ratio) for q in quantities])
        classes = model.outcome.columns("response")
        shape = len(quantities), len(classes) or 1, len(groups)
        is_comparison = headings is _COMPARED
        # The class varies slowest. Within a term, the groups vary more slowly than the contrasts.
        quantity, column, group = np.indices(shape).reshape(3, -1)
        term = np.array([q.labels[0] for q in quantities])[quantity] if is_comparison else quantity
        order = np.lexsort((quantity, group, term, column))
        columns: list[tuple[str, list[Any]]] = [
            (heading, [quantities[k].labels[j] for k in quantity[order]])
            for j, heading in enumerate(headings)
        ]
        if classes:
            columns.insert(is_comparison, ("group", [classes[k] for k in column[order]]))
        columns += [(name, [groups[k][j] for k in group[order]]) for j, name in enumerate(by)]

        def depends_on(directions: Floats | None) -> Bools:
            if directions is None:
                return np.zeros(len(order), bool)
            links = [_estimand(found, q, "link").depends_on(directions) for q in quantities]
            moves = np.reshape(links, (len(quantities), -1, len(groups)))
            return np.asarray(moves[quantity, :, group].any(axis=1))

        is_aliased = depends_on(undetermined.aliased) | estimand.depends_on(undetermined.aliased)
        return MarginalTable(
            _told_apart(columns),
            Estimand(*(each[order] for each in estimand)),
            self._covariance,
            self._level,
            undetermined,
            marks=(is_aliased[order], (depends_on(undetermined.divergent) & ~is_aliased)[order]),
            back=EXP if is_ratio else None,
            title=title,
            notes=[self._scale_note(found), *notes, *model.response_notes],
            is_comparison=is_comparison,
        )

    def _scale_note(self, found: Averaged) -> str:
        note = f"On the response scale, averaged over {found.rows:,} row{'s' * (found.rows != 1)}"
        note += " of newdata" * self._is_new
        if self._wts is not None and self._wts is not False:
            note += f", weighted by {self._wts}" if isinstance(self._wts, str) else ", with weights"
        if self._is_new and found.incomplete:
            note += f" ({found.incomplete:,} with missing values left out)"
        return f"{note}."


def _estimand(found: Averaged, quantity: _Quantity, kind: str, is_ratio: bool = False) -> Estimand:
    """A ratio is on the log scale."""
    after = found.cases[quantity.case][kind]
    if quantity.baseline is None:
        return after.times(quantity.times)
    before = found.cases[quantity.baseline][kind]
    if not is_ratio:
        return after.less(before)
    if (after.values * before.values < 0).any():
        raise DataError(
            f"the average prediction changes sign with {quantity.labels[0]}, so a ratio means "
            'nothing. Use comparison="difference".'
        )
    logs = (Estimand.of(np.log(np.abs(v)), g / v[:, None]) for v, g, _ in (after, before))
    return Estimand.less(*logs)


def _contrast(move: Move, unit: Unit, is_ratio: bool) -> str:
    if move.ends:
        return ("mean({1}) / mean({0})" if is_ratio else "{1} - {0}").format(*move.ends)
    step = "+" * (move.after.by >= 0) + unit.spelled(move.after.by)
    return f"mean({step})" if is_ratio else step


def _of_values(name: str, summarize: Callable[[Floats], Any], part: Partition) -> Any:
    values = part.column(name).floats
    return summarize(values[~np.isnan(values)])


def _names(what: str, given: Any) -> list[str]:
    if given is None:
        return []
    names = list(given) if pd.api.types.is_list_like(given) else [given]
    if not all(isinstance(name, str) for name in names) or isinstance(given, Mapping | pd.Series):
        raise PyglmError(
            f"{what} takes the name of a column or a list of names, not values of its own. "
            "Store those as a column of the data."
        )
    return list(dict.fromkeys(names))


def _listed(name: str, values: Any) -> list[Any]:
    listed = list(values) if pd.api.types.is_list_like(values) else [values]
    if not listed or isinstance(values, Mapping):
        raise DataError(f"give {name} one or more values, not {values!r:.60}.")
    return listed


def _told_apart(columns: Iterable[tuple[str, list[Any]]]) -> dict[str, list[Any]]:
    """A column of the data may be called `term`, `contrast` or `group`."""
    named: dict[str, list[Any]] = {}
    for name, cells in columns:
        while name in named:
            name += "_"
        named[name] = cells
    return named
