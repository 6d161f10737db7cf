"""The columns of a design, learned once from the data and then applied to any rows."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm import limits
from pyglm.arrays import Bools
from pyglm.design.formula import Formula, Term
from pyglm.errors import DataError
from pyglm.frames.collation import sort_key
from pyglm.frames.vectors import Contrast
from pyglm.rformat import labels as index_of
from pyglm.rlang import contrasts
from pyglm.rlang.contrasts import Coding
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.strays import (
    refuse_numbers_as_text,
    refuse_values_turned_to_text,
    share_of_numbers,
)
from pyglm.rlang.syntax import Node

INTERCEPT = "(Intercept)"
ABSORB = (
    " To control for factors with many levels, absorb them with feglm(), fepois() or feols(), "
    "as in y ~ x | a + b."
)
_LOGICAL_LEVELS = ("FALSE", "TRUE")

LevelSurvey: TypeAlias = Callable[[Node], Iterable[str]]
"""Gives the levels of a variable that occur in the rows used."""


class Variable(NamedTuple):
    node: Node
    levels: tuple[str, ...] | None
    """None for numbers."""
    suffixes: tuple[str, ...] = ("",)
    contrast: Contrast | None = None

    def values(self, scope: Scope, used: Bools | None) -> NDArray[Any]:
        """Numbers, or codes into `levels`. Only the entries of the rows used have meaning."""
        vector = per_row(self.node, scope)
        if self.levels is None:
            width = vector.data.shape[1] if vector.data.ndim == 2 else 1
            if vector.is_coded or width != len(self.suffixes):
                raise DataError(f"{self.node.label} is not of the kind that it was in fitting.")
            return vector.floats if vector.data.dtype == object else vector.data
        if vector.kind == "logical" and self.levels == _LOGICAL_LEVELS:
            return (vector.data > 0).view(np.int8)
        if vector.levels == self.levels:
            return vector.data
        return scope.within_levels(vector, self.levels, self.node.label, used).data


class TermColumns(NamedTuple):
    term: Term
    codings: tuple[Coding | None, ...]
    """For each of the term's variables; None for numbers."""
    columns: range


@dataclass(frozen=True, eq=False)
class Schema:
    formula: Formula
    variables: Mapping[str, Variable]
    terms: tuple[TermColumns, ...]
    width: int

    @cached_property
    def names(self) -> list[str]:
        names = [INTERCEPT] if self.formula.has_intercept else []
        for term, codings, _ in self.terms:
            parts = [
                [
                    node.label + s
                    for s in (coding.names if coding else self.variables[node.label].suffixes)
                ]
                for node, coding in zip(term.variables, codings, strict=True)
            ]
            if len(parts) == 1:
                names += parts[0]
            else:
                names += [":".join(cell[::-1]) for cell in itertools.product(*parts[::-1])]
        return names

    @property
    def index(self) -> pd.Index:
        """The names, for results."""
        return index_of(self.names)

    def restricted(self, terms: Iterable[Term]) -> "Schema":
        """Some of the terms, with their columns where they were, and no offsets."""
        wanted = {term.members for term in terms}
        kept = tuple(entry for entry in self.terms if entry.term.members in wanted)
        formula = replace(self.formula, terms=tuple(entry.term for entry in kept), offsets=())
        variables = {node.label: self.variables[node.label] for node in formula.predictors}
        return Schema(formula, variables, kept, self.width)


def learn_schema(
    formula: Formula, scope: Scope, survey: LevelSurvey, requests: Mapping[str, Contrast]
) -> Schema:
    variables = {
        node.label: _variable(node, scope, survey, requests.get(node.label))
        for node in formula.predictors
    }
    terms, width = [], int(formula.has_intercept)
    for term, in_full in zip(formula.terms, _coded_in_full(formula, variables), strict=True):
        codings, count = [], 1
        for node in term.variables:
            variable = variables[node.label]
            codings.append(coding := _coding(variable, node.label in in_full))
            count *= len(coding.names if coding else variable.suffixes)
        if width + count > limits.COLUMNS:
            raise DataError(
                f"with {term.label} the design has {width + count:,} columns, and the limit is "
                f"{limits.COLUMNS:,}. Use fewer terms, or merge levels."
                + (ABSORB if any(codings) else "")
            )
        terms.append(TermColumns(term, tuple(codings), range(width, width + count)))
        width += count
    return Schema(formula, variables, tuple(terms), width)


def _coding(variable: Variable, in_full: bool) -> Coding | None:
    if variable.levels is None or variable.contrast is None:
        return None
    if in_full:
        return contrasts.dummies(variable.levels)
    return contrasts.coding(variable.contrast, variable.levels, variable.node.label)


def _coded_in_full(formula: Formula, variables: Mapping[str, Variable]) -> list[set[str]]:
    """For each term, the factors that get a column for every level instead of contrasts."""
    factors = {label for label, variable in variables.items() if variable.levels is not None}
    result: list[set[str]] = []
    needs_stand_in = not formula.has_intercept
    containing: dict[str, set[int]] = defaultdict(set)
    for number, term in enumerate(formula.terms):
        in_full = set()
        for factor in factors & term.members if len(term.members) > 1 else ():
            if not set.intersection(*(containing[other] for other in term.members - {factor})):
                in_full.add(factor)
        if needs_stand_in and factors & term.members:
            in_full.add(next(node.label for node in term.variables if node.label in factors))
            needs_stand_in = False
        result.append(in_full)
        for label in term.members:
            containing[label].add(number)
    return result


def _variable(node: Node, scope: Scope, survey: LevelSurvey, request: Contrast | None) -> Variable:
    vector = per_row(node, scope)
    if vector.kind == "logical" and vector.data.ndim == 2:
        raise DataError(f"{node.label} is a logical matrix: make it numbers, as in I(1 * ...).")
    if vector.data.ndim == 2:
        numbered = tuple(str(j + 1) for j in range(vector.data.shape[1]))
        return Variable(node, None, vector.columns or numbered)
    if vector.kind == "number":
        if request is not None:
            raise DataError(f"contrasts apply to factors, and {node.label} holds numbers.")
        return Variable(node, None)
    levels = _LOGICAL_LEVELS if vector.kind == "logical" else levels_used(node, scope, survey)
    if vector.kind == "text" and not scope.is_whole:
        refuse_values_turned_to_text(node, levels)
    if len(levels) < 2:
        raise DataError(
            f"{node.label} has only one level, {levels[0]!r}, in the rows used, and a factor "
            "needs two. Remove it from the formula."
        )
    return Variable(
        node, levels, (), request or vector.contrast or contrasts.default(vector.ordered)
    )


def levels_used(node: Node, scope: Scope, survey: LevelSurvey) -> tuple[str, ...]:
    """A factor's levels in their own order, or text's in R's, without those that do not occur."""
    vector, used = per_row(node, scope), list(survey(node))
    if vector.kind == "text" and len(used) > 20 and share_of_numbers(used) >= 0.9:
        otherwise = (
            f" If its {len(used):,} values really are categories, write factor({node.label})."
        )
        refuse_numbers_as_text(node.label, partial(per_row, node), scope, otherwise)
    if len(used) > limits.COLUMNS:
        raise DataError(
            f"{node.label} has {len(used):,} levels, and a design is limited to "
            f"{limits.COLUMNS:,} columns. If it is an ID, leave it out of the formula.{ABSORB}"
        )
    if vector.kind == "text":
        return tuple(sorted(used, key=sort_key))
    present = set(used)
    return tuple(level for level in vector.levels if level in present)
