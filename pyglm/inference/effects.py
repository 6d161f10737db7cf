"""What moving one variable does to the linear predictor and the mean, through all its terms."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly
from pyglm.errors import DataError, FitError, SeparationWarning, warn
from pyglm.frames.vectors import label_of
from pyglm.inference.covariance import Covariance
from pyglm.inference.delta import Estimand, average_prediction
from pyglm.inference.settings import Setting, is_indicator, require_variable
from pyglm.interface.model import Model
from pyglm.rformat import Frame, labels
from pyglm.rlang import syntax

RATIOS = {"logit": "odds ratio", "log": "ratio of means"}
"""What the exponential of a change in the linear predictor is, by link."""


def _default_change(sample: Sample, name: str) -> Any:
    """From the first of two values to the second, or else up by one."""
    kind = sample.scope.type_of(name).kind
    if kind == "number":
        return (0, 1) if is_indicator(sample, name) else 1
    if kind == "logical":
        return "FALSE", "TRUE"
    variables = sample.variables.values()
    own = [v.levels for v in variables if v.node.label == syntax.as_name(name)]
    own += [v.levels for v in variables if set(v.node.names()) == {name}]
    levels = next(filter(None, own), ())
    if len(levels) == 2:
        return levels
    example = tuple(levels[:2]) or ("a", "b")
    raise DataError(f"{name} has levels, so say which two to move between: delta={example!r}.")


def _settings(
    sample: Sample, name: str, delta: Any, at: Mapping[str, Any]
) -> tuple[list[Setting], str]:
    """Before and after the change, and the change in words."""
    is_number = sample.scope.type_of(name).kind == "number"
    if delta is None or (not is_number and isinstance(delta, numbers.Real) and delta == 1):
        delta = _default_change(sample, name)
    if isinstance(delta, tuple | list) and len(delta) == 2:
        words = f"{name} from {label_of(delta[0])} to {label_of(delta[1])}"
        return [Setting({**at, name: value}) for value in delta], words
    if not isinstance(delta, numbers.Real) or not np.isfinite(float(delta)) or not is_number:
        what = "a number, or a pair" if is_number else f"a pair of the levels of {name}"
        raise DataError(f"delta must be {what} (from, to), not {delta!r}.")
    return [Setting(at), Setting(at, name, float(delta))], f"{name} raised by {float(delta):g}"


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
    sample, outcome = model.sample, model.outcome
    if at is not None and not isinstance(at, Mapping):
        raise DataError(f"at must be a dict such as {{'lwt': 120}}, not a {type(at).__name__}.")
    for column in (name, *(at := at or {})):
        require_variable(sample, column)
    settings, change = _settings(sample, name, delta, at)
    before, after = (
        [average_prediction(model, source, kind, weighted) for kind in ("link", "response")]
        for source in (setting.applied(sample) for setting in settings)
    )
    link, response = map(Estimand.less, after, before)
    _require_determined(model, link)
    links = link.intervals(covariance, level)
    parts = outcome.columns("link") or [""]
    rows = {("link", part): ends for part, ends in zip(parts, links, strict=True)}
    ratios: dict[str, None] = {}
    for part, link_name, ends in zip(parts, outcome.links, links, strict=True):
        if link_name in RATIOS:
            rows["ratio", part], ratios[RATIOS[link_name]] = np.exp(ends), None
    columns = outcome.columns("response") or [""]
    means = response.intervals(covariance, level)
    rows |= {("response", column): ends for column, ends in zip(columns, means, strict=True)}
    note = " ".join([_note(change, at, weighted, list(ratios)), *model.response_notes])
    return _table(rows, bool(outcome.classes)).with_note(note)


def _table(rows: Mapping[tuple[str, str], Floats], is_by_class: bool) -> Frame:
    index: pd.Index = labels(f"{scale} {part}".strip() for scale, part in rows)
    if is_by_class:
        index = pd.MultiIndex.from_tuples(list(rows))
    return Frame(np.array(list(rows.values())), index, labels(["estimate", "lower", "upper"]))


def _note(change: str, at: Mapping[str, Any], weighted: bool, ratios: Sequence[str]) -> str:
    held = ", ".join(f"{name} = {label_of(value)}" for name, value in at.items())
    note = f"Effect of {change}{f' at {held}' if held else ''}, averaged over the rows"
    note += " by their weights." if weighted else "."
    return f"{note} The ratio is the {' or the '.join(ratios)}." if ratios else note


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
