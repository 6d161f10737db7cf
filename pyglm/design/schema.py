"""The columns of a design, learned once from the data and then applied to any rows."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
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
from pyglm.rlang.syntax import Node, is_python

INTERCEPT = "(Intercept)"
ABSORB = (
    " To control for factors with many levels, absorb them with feglm(), fepois() or feols(), "
    "as in y ~ x | a + b."
)
_LOGICAL_LEVELS = ("FALSE", "TRUE")
_FORMULAICS = Contrast("formulaic")
_ALL_LEVELS = ("(all)",)
"""Names the column of ones that codes a factor in columns that it does not enter."""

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
    """One for each term, except that formulaic gives a:b several if a and b are not terms."""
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
                if not coding or coding.matrix is None or coding.names != _ALL_LEVELS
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
        return _restricted(self, frozenset(term.members for term in terms))


@lru_cache(maxsize=16)
def _restricted(schema: Schema, wanted: frozenset[frozenset[str]]) -> Schema:
    """An average asks for the same terms in each case, and a layout is kept for each schema."""
    kept = tuple(entry for entry in schema.terms if entry.term.members in wanted)
    own = tuple(dict.fromkeys(entry.term for entry in kept))
    formula = replace(schema.formula, terms=own, offsets=())
    variables = {node.label: schema.variables[node.label] for node in formula.predictors}
    return Schema(formula, variables, kept, schema.width)


def learn_schema(
    formula: Formula, scope: Scope, survey: LevelSurvey, requests: Mapping[str, Contrast]
) -> Schema:
    variables = {
        node.label: _variable(node, scope, survey, requests.get(node.label))
        for node in formula.predictors
    }
    if any(map(is_python, formula.predictors)):
        return _schema(formula, variables, _formulaic_codings(formula, variables, scope))
    if any(v.contrast and v.contrast.matrix is not None for v in variables.values()):
        return _schema(formula, variables, _r_codings(formula, variables))
    return _recent_schema(formula, *variables.values())  # type: ignore[arg-type]


@lru_cache(maxsize=16)
def _recent_schema(formula: Formula, *learned: Variable) -> Schema:
    """A loop over groups or resamples asks for the same columns each time."""
    variables = {variable.node.label: variable for variable in learned}
    return _schema(formula, variables, _r_codings(formula, variables))


def _schema(formula: Formula, variables: Mapping[str, Variable], coded: "_Codings") -> Schema:
    terms, width = [], int(formula.has_intercept)
    for term, codings in coded:
        count = 1
        for node, coding in zip(term.variables, codings, strict=True):
            count *= len(coding.names if coding else variables[node.label].suffixes)
        if width + count > limits.COLUMNS:
            raise DataError(
                f"with {term.label} the design has {width + count:,} columns, and the limit is "
                f"{limits.COLUMNS:,}. Use fewer terms, or merge levels."
                + (ABSORB if any(codings) else "")
            )
        terms.append(TermColumns(term, tuple(codings), range(width, width + count)))
        width += count
    return Schema(formula, variables, tuple(terms), width)


_Codings: TypeAlias = Iterator[tuple[Term, list[Coding | None]]]


def _r_codings(formula: Formula, variables: Mapping[str, Variable]) -> _Codings:
    for term, in_full in zip(formula.terms, _coded_in_full(formula, variables), strict=True):
        yield term, [_coding(variables[n.label], n.label in in_full) for n in term.variables]


def _formulaic_codings(
    formula: Formula, variables: Mapping[str, Variable], scope: Scope
) -> _Codings:
    from pyglm.design.translation import codings_of
    from pyglm.rlang.python import python_coding, spans_intercept

    def coding(variable: Variable, in_full: bool | None) -> Coding | None:
        if variable.levels and in_full is None:
            ones = np.ones((len(variable.levels), 1))
            return Coding(len(ones), _ALL_LEVELS, matrix=ones)
        if variable.levels and variable.contrast is _FORMULAICS:
            return python_coding(variable.node, scope, variable.levels, bool(in_full))
        return _coding(variable, bool(in_full))

    factors = {k for k, v in variables.items() if v.levels and spans_intercept(v.node, scope)}
    labels = [[node.label for node in term.variables] for term in formula.terms]
    found = codings_of(labels, factors, formula.has_intercept)
    for term, runs in zip(formula.terms, found, strict=True):
        for run in runs:
            yield term, [coding(variables[n.label], run.get(n.label)) for n in term.variables]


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
    vector = per_row(node, scope, packed=True)
    if vector.kind == "logical" and vector.data.ndim == 2:
        raise DataError(f"{node.label} is a logical matrix: make it numbers, as in I(1 * ...).")
    if vector.basis or vector.data.ndim == 2:
        width = vector.basis.width if vector.basis else vector.data.shape[1]
        numbered = tuple(str(j + 1) for j in range(width))
        return Variable(node, None, vector.columns or numbered)
    if vector.kind == "number" or (vector.kind == "logical" and is_python(node)):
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
    default = _FORMULAICS if is_python(node) else contrasts.default(vector.ordered)
    return Variable(node, levels, (), request or vector.contrast or default)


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
        return tuple(sorted(used, key=None if is_python(node) else sort_key))
    present = set(used)
    return tuple(level for level in vector.levels if level in present)
