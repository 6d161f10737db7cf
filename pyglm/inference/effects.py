"""What moving one variable does to the linear predictor and the mean, through all its terms."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.errors import DataError, FitError, SeparationWarning, warn
from pyglm.inference.averaging import averages, has_response_changes
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand
from pyglm.inference.population import Population
from pyglm.inference.settings import (
    Move,
    Setting,
    Unit,
    levels_of,
    moves_of,
    require_variable,
    unit_of,
)
from pyglm.interface.model import Model
from pyglm.rformat import Frame, labels

RATIOS = {"logit": "odds ratio", "log": "ratio of means"}
"""What the exponential of a change in the linear predictor is, by link."""


def _move(
    model: Model, population: Population, name: str, delta: Any, at: Mapping[str, Any]
) -> Move:
    """By default from the first of two values to the second, or else up by one."""
    is_number = population.scope.type_of(name).kind == "number"
    if delta is None or (not is_number and isinstance(delta, numbers.Real) and delta == 1):
        delta = levels_of(model.spec, population, [name]).get(name, unit_of(model.spec, name).size)
    move, *others = moves_of(name, delta, is_number, at)
    if others:
        raise DataError(
            f"{name} has several values, so say which two to move between: "
            f"delta={tuple(delta[:2])!r}. avg_comparisons() compares them all."
        )
    return move


@quietly
def effect(
    model: Model,
    name: str,
    delta: Any,
    at: Mapping[str, Any] | None,
    level: float,
    covariance: Covariance,
    weighted: bool,
) -> Frame:
    outcome, kinds = model.outcome, ["link", *["response"] * has_response_changes(model)]
    if at is not None and not isinstance(at, Mapping):
        raise DataError(f"at must be a dict such as {{'lwt': 120}}, not a {type(at).__name__}.")
    for column in (name, *(at := at or {})):
        require_variable(model.sample, column)
    population = Population(model, weights=weighted)
    move = _move(model, population, name, delta, at)
    before, after = averages(model, population, [move.before, move.after], kinds).cases.values()
    link, *responses = (after[kind].less(before[kind]) for kind in kinds)
    _require_determined(model, link)
    links = link.intervals(covariance, level)
    parts = outcome.columns("link") or [""]
    rows = {("link", part): ends for part, ends in zip(parts, links, strict=True)}
    ratios: dict[str, str] = {}
    for part, link_name, ends in zip(parts, outcome.links, links, strict=True):
        if link_name in RATIOS:
            rows["ratio", part], ratios[part] = np.exp(ends), RATIOS[link_name]
    for response in responses:
        columns, means = outcome.columns("response") or [""], response.intervals(covariance, level)
        rows |= {("response", column): ends for column, ends in zip(columns, means, strict=True)}
    note = " ".join(
        [_note(move, unit_of(model.spec, name), at, weighted, ratios), *model.response_notes]
    )
    return _table(rows, bool(outcome.classes)).with_note(note)


def _table(rows: Mapping[tuple[str, str], Floats], is_by_class: bool) -> Frame:
    index: pd.Index = labels(f"{scale} {part}".strip() for scale, part in rows)
    if is_by_class:
        index = pd.MultiIndex.from_tuples(list(rows))
    return Frame(np.array(list(rows.values())), index, labels(["estimate", "lower", "upper"]))


def _note(
    move: Move, unit: Unit, at: Mapping[str, Any], weighted: bool, ratios: Mapping[str, str]
) -> str:
    held = str(Setting(at))
    step = unit.spelled(move.after.by) if unit.name else f"{move.after.by:g}"
    change = "from {} to {}".format(*move.ends) if move.ends else f"raised by {step}"
    note = f"Effect of {move.name} {change}{f' at {held}' if held else ''}, averaged over the rows"
    note += " by their weights." if weighted else "."
    named = list(ratios.values())[:1]
    if len(set(ratios.values())) > 1:
        named = [f"{name} for the {part} part" for part, name in ratios.items()]
    return f"{note} The ratio is the {', and the '.join(named)}." if named else note


def _require_determined(model: Model, link: Estimand) -> None:
    if link.depends_on(model.bread.null_space).any():
        raise FitError(
            "this effect depends on an aliased coefficient, such as that of an empty cell, so the "
            "data does not determine it. Drop the aliased term, or choose other values with at=."
        )
    if link.depends_on(model.divergent_directions).any():
        warn(
            "this effect rests on a coefficient with no finite estimate (see the fit's "
            "separation), so its ratio and its intervals mean nothing.",
            SeparationWarning,
        )
