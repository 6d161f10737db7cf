"""The rows of a regression table: what each coefficient stands for, and the counts behind it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.sample import draw_sample
from pyglm.blocks.source import add
from pyglm.design.formula import Term
from pyglm.design.schema import Schema, TermColumns, Variable
from pyglm.frames.vectors import Contrast
from pyglm.inference.population import Partition, Population
from pyglm.interface.model import Model
from pyglm.interface.parameters import spread
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.syntax import Node


class Row(NamedTuple):
    predictor: int
    term: Term
    cell: tuple[str, ...]
    """For each variable of the term, its level or column. Empty text for a number."""
    positions: tuple[int, ...]
    """Its parameters: none for a reference, and several for a curve."""
    code: int | None = None
    """The level of a factor's own row."""

    @property
    def key(self) -> tuple[int, frozenset[str], tuple[str, ...]]:
        """What identifies the row in another model."""
        return self.predictor, self.term.members, self.cell


def rows_of(model: Model) -> Iterator[Row]:
    spans = model.predictors.spans
    for k, schema in enumerate(spread(model.spec.schemas, len(spans))):
        for entry in schema.terms:
            yield from _term_rows(k, schema, entry, spans[k].start)


def _term_rows(predictor: int, schema: Schema, entry: TermColumns, start: int) -> list[Row]:
    term, codings, columns = entry
    positions = [start + column for column in columns]
    variables = [schema.variables[node.label] for node in term.variables]
    if any(len(variable.suffixes) > 1 for variable in variables):
        return [Row(predictor, term, ("",) * len(variables), tuple(positions))]
    names: list[Sequence[str]] = []
    for variable, coding in zip(variables, codings, strict=True):
        if coding and coding.indicated is not None and variable.levels:
            if len(variables) == 1:
                own = dict(zip(coding.indicated.tolist(), positions, strict=True))
                return [
                    Row(predictor, term, (level,), (own[code],) if code in own else (), code)
                    for code, level in enumerate(variable.levels)
                ]
            names.append([variable.levels[code] for code in coding.indicated])
        else:
            names.append(coding.names if coding else [""])
    cells = (cell[::-1] for cell in itertools.product(*names[::-1]))
    return [Row(predictor, term, cell, (j,)) for cell, j in zip(cells, positions, strict=True)]


def against_references(model: Model) -> Model:
    """The same model, fitted again if its coefficients are not levels against a reference."""
    request, recoded, reduced, formula = model.sample.request, set(), set(), model.formula
    for number, schema in enumerate(model.spec.schemas):
        for term, codings, _ in schema.terms:
            for node, coding in zip(term.variables, codings, strict=True):
                if coding and len(coding.names) < coding.levels - 1:
                    reduced.add(node.label)  # A linear trend alone, say, is another model.
                elif coding and coding.indicated is None:
                    recoded.add(node.label)
                elif coding and len(coding.names) == coding.levels and len(codings) == 1:
                    parts = list(formula.parts)
                    own = min(number, len(parts) - 1)
                    parts[own] = replace(parts[own], has_intercept=True)
                    formula = replace(formula, parts=tuple(parts))
                    recoded.add(node.label)
    if not (recoded := recoded - reduced):
        return model
    contrasts = {**request.contrasts, **dict.fromkeys(recoded, Contrast("contr.treatment"))}
    request = replace(request, model_formula=formula, contrasts=contrasts)
    scope, selection = model.sample.scope.branched(), model.sample.recipe.selection
    return model.on(draw_sample(scope, request, selection))


def alone(model: Model, columns: frozenset[str]) -> Model:
    """The model with just the main effects of these columns, and its offsets, on the same rows."""
    formula = model.formula
    parts = tuple(
        part.with_terms(t for t in part.terms if len(t.variables) == 1 and columns_of(t) == columns)
        for part in formula.parts
    )
    return model.on(model.sample.with_formula(replace(formula, parts=parts)))


def columns_of(term: Term) -> frozenset[str]:
    return frozenset(name for node in term.variables for name in node.names())


def is_binary(model: Model) -> bool:
    outcome = model.outcome
    is_share = outcome.response_range == (0, 1) or list(outcome.links) == ["logit"]
    return outcome.is_discrete and is_share and not outcome.classes


def counts_of(model: Model, rows: Sequence[Row]) -> dict[str, list[float]]:
    """For a level those of its own rows, for a number those of all, and none for an interaction."""
    outcome, names = model.outcome, ["n"]
    if is_binary(model):
        names = ["events", "n"]
    elif outcome.links[0] == "log" and outcome.is_discrete and model.spec.offsets:
        names = ["events", "exposure", "n"]
    factors = {k: v for k, v in model.sample.variables.items() if v.levels}
    is_weighted = is_binary(model) or bool(outcome.classes)
    found = Population(model, weights=True).gather(
        partial(_sums, names, is_weighted, factors, model.spec.offsets)
    )
    whole, *by_level = reduce(add, found)
    tables = dict(zip(factors, by_level, strict=True))

    def of_row(row: Row) -> Sequence[float]:
        if row.code is not None:
            return list(tables[row.term.label][:, row.code])
        return list(whole) if len(row.cell) == 1 else [math.nan] * len(names)

    return {
        name: list(own)
        for name, own in zip(names, zip(*map(of_row, rows), strict=True), strict=True)
    }


def _sums(
    names: Sequence[str],
    is_weighted: bool,
    factors: Mapping[str, Variable],
    offsets: Sequence[Node],
    part: Partition,
) -> tuple[Floats, ...]:
    """Weights count trials or cases if `is_weighted`, and otherwise N counts rows."""
    by_row = {"n": part.weights if is_weighted else np.ones(part.rows.size)}
    if "events" in names:
        by_row["events"] = part.weights * np.concatenate([block.y for block in part.blocks])
    if "exposure" in names:
        logs = sum(part.used(per_row(node, part.scope).floats) for node in offsets)
        by_row["exposure"] = part.weights * np.exp(logs)
    sums = [np.array([by_row[name].sum() for name in names])]
    for variable in factors.values():
        codes, count = (
            part.used(variable.values(part.scope, part.rows.used)),
            len(variable.levels or ()),
        )
        sums.append(np.array([np.bincount(codes, by_row[name], count) for name in names], float))
    return tuple(sums)
