"""A formula applied to the rows that it can use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

from numpy.typing import NDArray

from pyglm.arrays import LONG_COLUMN
from pyglm.blocks.layout import Layout, plan_layout
from pyglm.blocks.recipe import Recipe, check_memory, open_source
from pyglm.blocks.responses import ResponseReader
from pyglm.blocks.scopes import scope_of
from pyglm.blocks.source import Source, Tuning, quietly
from pyglm.blocks.spec import OFFSET, DesignSpec, column_or_expression
from pyglm.blocks.trimming import Trimmer, without_other_levels
from pyglm.design.formula import Formula
from pyglm.design.parts import ModelFormula
from pyglm.design.schema import ABSORB, LevelSurvey, Schema, Variable, learn_schema
from pyglm.design.selection import Failure, Rows, Selection, describe, warn_of_failures
from pyglm.errors import DataError, listing, warn
from pyglm.frames.vectors import Contrast, used_levels
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope, env_used
from pyglm.rlang.syntax import Node

__all__ = ["OFFSET", "Request", "Sample", "column_or_expression", "draw_sample", "scope_of"]

_SLOW_COLUMNS = 1_500


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of a fit that say which rows and columns it has."""

    model_formula: ModelFormula
    learn_response: Callable[[Node, Scope, LevelSurvey], ResponseReader] | None = None
    weights: Node | None = None
    offset: Node | None = None
    subset: Node | None = None
    na_action: str = "omit"
    contrasts: Mapping[str, Contrast] = field(default_factory=dict)
    tuning: Tuning = Tuning()  # noqa: RUF009
    extra: Callable[[Scope, Rows], NDArray[Any]] | None = None
    """Gives the blocks their `extra`."""
    work: int = 0

    @property
    def formula(self) -> Formula:
        return self.model_formula.main

    @property
    def parts(self) -> tuple[Formula, ...]:
        """The right-hand sides of further designs, such as that of a model's zero part."""
        return self.model_formula.further_designs(self.offset is not None)

    @property
    def groups(self) -> tuple[Node, ...]:
        return self.model_formula.groups

    @property
    def offsets(self) -> tuple[Node, ...]:
        return (*self.formula.offsets, self.offset) if self.offset else self.formula.offsets

    def selection(self) -> Selection:
        variables = (
            self.formula.response,
            *self.model_formula.variables,
            self.weights,
            self.offset,
        )
        return Selection(tuple(filter(None, variables)), self.subset, self.na_action == "fail")


@dataclass(frozen=True, eq=False)
class Sample:
    scope: Scope
    request: Request
    recipe: Recipe
    source: Source
    incomplete: int
    """How many rows were left out for missing values."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "spec"}

    @property
    def schema(self) -> Schema:
        return self.recipe.schema

    @property
    def formula(self) -> Formula:
        return self.request.formula

    @property
    def schemas(self) -> tuple[Schema, ...]:
        """The main schema, and then that of each further linear predictor."""
        return (self.schema, *(part.schema for part in self.recipe.parts))

    @property
    def variables(self) -> dict[str, Variable]:
        """The predictors of all the designs, by label."""
        return {label: v for schema in self.schemas for label, v in schema.variables.items()}

    @cached_property
    def spec(self) -> DesignSpec:
        request, scope = self.request, self.scope
        formulas = (request.formula, *request.parts)
        inputs = [node for formula in formulas for node in (*formula.predictors, *formula.offsets)]
        nodes = [*inputs, *request.offsets, *request.groups]
        env = {k: v for k, v in env_used(scope.env, nodes).items() if not scope.is_per_row(k)}
        seen = {
            level for s in self.schemas for v in s.variables.values() for level in v.levels or ()
        }
        learned = without_other_levels(scope.learned.about(nodes), nodes, seen)
        return DesignSpec(self.schemas, request.offset, learned, env, request.tuning)

    def with_formula(self, formula: ModelFormula) -> "Sample":
        """Other terms on exactly these rows."""
        request = replace(self.request, model_formula=formula)
        return draw_sample(self.scope.branched(), request, self.recipe.selection)

    def complete_for(self, formula: ModelFormula) -> "Sample":
        """This sample without the rows that lack a variable of this formula."""
        old, added = self.recipe.selection, formula.variables
        if old.covers(added):
            return self
        selection = replace(old, variables=(*old.variables, *added))
        scope = self.scope.branched()
        if _count_rows(scope, selection) == self.source.rows:
            return self
        return draw_sample(scope, self.request, selection)


class _Census(NamedTuple):
    """All that a sample needs to know of one part of the data, found in one pass."""

    used: int
    incomplete: int
    levels: dict[str, list[str]]
    failures: dict[str, Failure]


def _census(selection: Selection, coded: Sequence[Node], is_new: bool, part: Scope) -> _Census:
    rows = selection.rows(part)
    levels = {node.label: used_levels(per_row(node, part), rows.used) for node in coded}
    return _Census(rows.size, rows.incomplete, levels, selection.failures(part) if is_new else {})


@quietly
def _count_rows(scope: Scope, selection: Selection) -> int:
    selection.rows(scope)
    return sum(part.used for part in scope.gather(partial(_census, selection, (), False)))


@quietly
def draw_sample(scope: Scope, request: Request, selection: Selection | None = None) -> Sample:
    is_new, scope = selection is None, scope.forked()
    formula, selection = request.formula, selection or request.selection()
    selection.rows(scope)  # Evaluating each variable here learns what it needs from all rows.
    others = (node for part in request.parts for node in part.predictors)
    variables = filter(None, (formula.response, *formula.predictors, *others))
    coded = [node for node in variables if per_row(node, scope, packed=True).is_coded]
    parts = scope.gather(partial(_census, selection, coded, is_new))
    count, incomplete = sum(p.used for p in parts), sum(p.incomplete for p in parts)
    if incomplete:
        warn_of_failures([part.failures for part in parts], "Those rows are left out.")
    if not count:
        raise DataError(f"no rows are left to fit: {_why_empty(scope, selection, incomplete)}.")

    def survey(node: Node) -> Iterable[str]:
        is_counted = node.label in parts[0].levels
        counted = parts if is_counted else scope.gather(partial(_census, selection, [node], False))
        found = [part.levels[node.label] for part in counted]
        return found[0] if len(found) == 1 else dict.fromkeys(chain.from_iterable(found))

    response = None
    if request.learn_response and formula.response:
        response = request.learn_response(formula.response, scope, survey)

    def design(formula: Formula) -> tuple[Schema, Layout]:
        schema = learn_schema(formula, scope, survey, request.contrasts)
        _refuse_identifiers(schema, count)
        check_memory(schema.width, 0, count)
        if is_new and schema.width > _SLOW_COLUMNS:
            _warn_of_large_factors(schema)
        return schema, plan_layout(schema, count)

    recipe = Recipe(
        *design(formula),
        selection,
        request.offsets,
        response,
        request.weights,
        pads=request.na_action == "exclude",
        tuning=request.tuning,
        centres=response is not None,
        extra=request.extra,
        parts=tuple(Recipe(*design(part), selection, part.offsets) for part in request.parts),
    )
    if count > LONG_COLUMN and scope.is_whole:
        recipe = recipe.sparing(scope, count, request.work)
    used = (
        *selection.variables,
        *filter(None, [selection.subset, response.variable.node if response else None]),
        *(
            ()
            if is_new
            else (node for each in (formula, *request.parts) for node in each.variables)
        ),
    )
    trimmer = Trimmer(selection, used, recipe.pads)
    # A scope in memory is frozen after its blocks are built, which use what it has computed.
    source = open_source(scope, recipe) if scope.is_whole else None
    kept, lost = scope.frozen(trimmer), scope.trim.incomplete if scope.trim else 0
    return Sample(kept, request, recipe, source or open_source(kept, recipe), incomplete + lost)


def _why_empty(scope: Scope, selection: Selection, incomplete: int) -> str:
    if not incomplete:
        if selection.subset:
            return f"none satisfies {describe(selection.subset)}. Widen the subset"
        return "the data is empty"

    def missing(part: Scope) -> list[int]:
        return [int(per_row(node, part).missing().sum()) for node in selection.variables]

    counts = map(sum, zip(*scope.gather(missing), strict=True))
    worst = sorted(zip(counts, map(describe, selection.variables), strict=True), reverse=True)
    named = listing([f"{label} in {count:,}" for count, label in worst if count]) or "the subset"
    return f"all {incomplete:,} have missing values ({named}). Fill them in, or drop the variable"


def _warn_of_large_factors(schema: Schema) -> None:
    """A fit eliminates the largest factor, and takes time as the cube of the other columns."""
    sizes = {term.label: len(columns) for term, codings, columns in schema.terms if all(codings)}
    if sum(sizes.values()) - max(sizes.values(), default=0) >= _SLOW_COLUMNS:
        large = [label for label, size in sizes.items() if size >= 100] or list(sizes)
        warn(f"{listing(large)} make {sum(sizes.values()):,} columns, so this fit is slow.{ABSORB}")


def _refuse_identifiers(schema: Schema, rows: int) -> None:
    for label, variable in schema.variables.items():
        if variable.levels and len(variable.levels) == rows > 2_000:
            raise DataError(
                f"{label} has {rows:,} levels, one for each row, so it looks like an ID. "
                "Leave it out of the formula."
            )
