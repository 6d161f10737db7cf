"""The numbers and notes of a regression table, after gtsummary's `tbl_regression`."""

import math
import numbers
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import FitError, PyglmError, listing, suggestion
from pyglm.frames.vectors import label_of
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import f_tail
from pyglm.inference.sandwich import Vcov
from pyglm.inference.settings import is_relevelled
from pyglm.inference.tests import wald_of
from pyglm.interface.model import Model
from pyglm.progress import tracked
from pyglm.results.analysis import Analysis
from pyglm.results.regression_rows import (
    Row,
    against_references,
    alone,
    columns_of,
    counts_of,
    is_binary,
    rows_of,
)
from pyglm.results.regression_table import RegressionTable
from pyglm.results.summary import covariance_notes
from pyglm.rlang.syntax import Node

_MEASURES = {
    "OR": "odds ratio",
    "RR": "risk ratio",
    "IRR": "incidence rate ratio",
    "Ratio": "ratio of means",
    "Beta": "coefficient on the scale of the linear predictor",
}
_CURVE = "curve"


class _Choices(NamedTuple):
    per: Mapping[str, float]
    level: float
    vcov: Vcov
    cluster: Any


def regression_table(
    fit: Analysis, crude: bool, per: Any, labels: Any, level: float, vcov: Vcov, cluster: Any
) -> RegressionTable:
    if not fit._model.terms:
        raise FitError("this model has no variables to tabulate. Use summary().")
    choices = _Choices(_units(fit._model, per), level, vcov, cluster)
    labels = _by_variable("labels", labels, fit._model)
    model = against_references(fit._model)
    if not isinstance(vcov, str | None) and (crude or model is not fit._model):
        raise PyglmError(
            "a covariance matrix is for this fit's own coefficients, and the table needs other "
            "fits: crude ones, or one with treatment contrasts. Name a type, as in vcov='HC1'."
        )
    fit = type(fit)(fit._type, fit._call, model)
    rows, covariance = list(rows_of(model)), fit._covariance(vcov, cluster)
    parts = model.outcome.parts
    measures = [_measure(model, link) for link in model.outcome.links]
    is_mixed = len(set(measures)) > 1
    parts = [f"{p} ({m})" for p, m in zip(parts, measures, strict=True)] if is_mixed else parts
    columns: dict[str, Any] = {"part": [parts[r.predictor] for r in rows]} if len(parts) > 1 else {}
    columns["variable"] = [
        " * ".join(_name(node, labels, choices.per) for node in row.term.variables) for row in rows
    ]
    columns["level"] = [" * ".join(filter(None, row.cell)) for row in rows]
    table = pd.DataFrame(columns | counts_of(model, rows))
    if crude:
        table = table.join(_crude(fit, rows, choices).add_prefix("crude_"))
    table = table.join(_estimates(fit, rows, choices, covariance))
    notes = _notes(model, rows, measures, covariance, labels, crude)
    return RegressionTable(table, "Estimate" if is_mixed else measures[0], level, notes)


def _measure(model: Model, link: str) -> str:
    if link != "log":
        return "OR" if link == "logit" else "Beta"
    return "RR" if is_binary(model) else "IRR" if model.outcome.is_discrete else "Ratio"


def _estimates(
    fit: Analysis, rows: Sequence[Row], choices: _Choices, covariance: Covariance
) -> pd.DataFrame:
    """The intervals are those of `confint()`, and the p-values those of `summary()`."""
    model, parameters = fit._model, fit._model.parameters
    divergent = set(model.separation.coefficients if model.separation else ())

    def remark(row: Row) -> str:
        if not row.positions:
            return "reference"
        if not parameters.estimated[list(row.positions)].any():
            return "not estimable"
        if any(parameters.names[j] in divergent for j in row.positions):
            return "no finite estimate"
        return _CURVE if len(row.positions) > 1 else ""

    remarks, values = list(map(remark, rows)), np.full((len(rows), 4), np.nan)
    plain = [k for k, text in enumerate(remarks) if not text]
    positions = [rows[k].positions[0] for k in plain]
    values[plain, 0] = parameters.values[positions]
    values[plain, 1:3] = fit._interval_ends(positions, choices.level, None, covariance)
    values[plain, 3] = fit._tests.coefficients(covariance)[1][positions, 3]
    for own, row, text in zip(values, rows, remarks, strict=True):
        own[:3] *= math.prod(choices.per.get(label, 1) for label in row.term.members)
        if _measure(model, model.outcome.links[row.predictor]) != "Beta":
            own[:3] = np.exp(own[:3])
        if text == _CURVE:
            own[3] = _joint_p_value(model, covariance, row.positions)
    frame = pd.DataFrame(values, columns=["estimate", "lower", "upper", "p_value"])
    return frame.assign(remark=remarks)


def _joint_p_value(model: Model, covariance: Covariance, positions: Sequence[int]) -> Floats:
    statistic, df = wald_of(model, covariance, np.isin(np.arange(model.predictors.size), positions))
    return f_tail(np.array(statistic / df), df, covariance.df)


def _crude(fit: Analysis, rows: Sequence[Row], choices: _Choices) -> pd.DataFrame:
    """An interaction has no crude estimate."""
    places, frames = {row.key: place for place, row in enumerate(rows)}, []
    singles = dict.fromkeys(columns_of(row.term) for row in rows if len(row.cell) == 1)
    for columns in tracked(list(singles), "crude fits"):
        model = against_references(alone(fit._model, columns))
        crude, own = type(fit)(fit._type, fit._call, model), list(rows_of(model))
        frame = _estimates(crude, own, choices, crude._covariance(choices.vcov, choices.cluster))
        if not (model.converged or model.separation):
            frame = frame.assign(
                estimate=np.nan, lower=np.nan, upper=np.nan, p_value=np.nan, remark="not converged"
            )
        frames.append(frame.set_axis([places[row.key] for row in own]))
    if not frames:
        raise FitError(
            "crude estimates are for main effects, and this model has only interactions."
        )
    return pd.concat(frames).reindex(range(len(rows))).fillna({"remark": ""})


def _plain_name(node: Node) -> str:
    """factor(race) is known to a reader as race."""
    return node.names()[0] if is_relevelled(node) else node.label


def _name(node: Node, labels: Mapping[str, Any], per: Mapping[str, float]) -> str:
    unit = f" (per {label_of(per[node.label])})" if node.label in per else ""
    return f"{labels.get(node.label, _plain_name(node))}{unit}"


def _by_variable(what: str, given: Any, model: Model) -> dict[str, Any]:
    """A dict by column or by the variable as it is written, now by the variable's label."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise PyglmError(f"{what} must be a dict with a variable for each key, not {given!r:.60}.")
    nodes = model.formula.predictors
    known = {_plain_name(node): node.label for node in nodes} | {n.label: n.label for n in nodes}
    if what == "labels":  # A curve in one column may be renamed by that column, but not rescaled.
        uses = Counter(name for node in nodes for name in node.names())
        known = {name: n.label for n in nodes for name in n.names() if uses[name] == 1} | known
    for key in given:
        if key not in known:
            raise PyglmError(
                f"{what} names {key!r}, which is not a variable of the table."
                f"{suggestion(str(key), known)} It has {listing(list(map(_plain_name, nodes)))}."
            )
    return {known[key]: value for key, value in given.items()}


def _units(model: Model, per: Any) -> dict[str, float]:
    units = _by_variable("per", per, model)
    for label, unit in units.items():
        variable = model.sample.variables[label]
        if variable.levels or len(variable.suffixes) > 1:
            raise PyglmError(f"per is for a number with one coefficient, and {label} is not one.")
        if not isinstance(unit, numbers.Real) or not 0 < float(unit) < math.inf:
            raise PyglmError(f"per needs a positive number for {label}, not {unit!r:.60}.")
    return units


def _notes(
    model: Model,
    rows: Sequence[Row],
    measures: Sequence[str],
    covariance: Covariance,
    labels: Mapping[str, Any],
    crude: bool,
) -> list[str]:
    is_wald = covariance.description or model.interval_method == "wald"
    terms = "; ".join(f"{measure} = {_MEASURES[measure]}" for measure in dict.fromkeys(measures))
    wald = "Wald" if math.isinf(covariance.df) else "t"
    notes = [f"{terms}; CI = {wald if is_wald else 'profile-likelihood'} confidence interval."]
    outcome = model.outcome
    if outcome.classes and set(outcome.parts) <= set(outcome.classes):
        notes.append(
            f"The odds are of {listing(outcome.parts)}, each against {outcome.classes[0]}."
        )
    elif outcome.classes:
        notes.append(f"Larger estimates mean higher classes, towards {outcome.classes[-1]}.")
    if crude:
        kept = listing([node.label for node in (*model.spec.offsets, *model.formula.groups)])
        company = f"with only {kept} beside it" if kept else "alone"
        notes.append(f"A crude estimate is of that variable {company}, on the same rows.")
    notes += _cautions(model, rows, labels)
    return [*notes, *covariance_notes(covariance), *model.notes]


def _cautions(model: Model, rows: Sequence[Row], labels: Mapping[str, Any]) -> Iterator[str]:
    """Where a row does not mean what a reader would take it to."""
    singles = {(row.predictor, row.term.label): row.term for row in rows if len(row.cell) == 1}
    crossed = {
        _name(node, labels, {}): None
        for row in rows
        for node in row.term.variables
        if len(row.cell) > 1 and (row.predictor, node.label) in singles
    }
    if crossed:
        yield (
            f"The rows of {listing(list(crossed))} hold where what they interact with is at 0 or "
            "its reference. Rows with * say how they change from there."
        )
    uses = Counter((k, name) for (k, _), term in singles.items() for name in columns_of(term))
    if shared := {name for (_, name), count in uses.items() if count > 1} & {*model.spec.columns}:
        yield f"Rows that share {listing(sorted(shared))} move together: none can be read alone."
    if any(len(row.positions) > 1 for row in rows):
        yield "A curve has no single estimate. Its p is a Wald test of all its coefficients."
    if not all(model.parameters.estimated[j] for row in rows for j in row.positions):
        yield "What is not estimable is aliased: other rows, or the intercept, include its effect."
