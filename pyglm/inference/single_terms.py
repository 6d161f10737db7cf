"""`drop1` and `add1`: what each term is worth, one at a time."""

import math
import numbers
from collections.abc import Sequence
from typing import TypeAlias, Union

from pyglm.blocks.source import quietly, refitting
from pyglm.design.formula import FormulaLike, is_formulaic
from pyglm.design.parts import ModelFormula, PartTerm, terms_of
from pyglm.errors import FormulaError, PyglmError, suggestion, warn
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Columns, Tests
from pyglm.interface.model import Model
from pyglm.progress import tracked
from pyglm.rformat import wrap_formula

TermScope: TypeAlias = Union["FormulaLike", Sequence[str]]


def droppable(model: Model, kept: Sequence[PartTerm] = ()) -> list[PartTerm]:
    """The terms that no other term contains."""
    protected, terms = {entry.key for entry in kept}, model.terms
    interactions = [entry for entry in terms if len(entry.term.members) > 1]
    return [
        entry
        for entry in terms
        if entry.key not in protected and not any(map(entry.is_within, interactions))
    ]


def addable(model: Model, upper: Sequence[PartTerm]) -> list[PartTerm]:
    """The absent terms of `upper` that contain no other absent term."""
    present = {entry.key for entry in model.terms}
    absent = [entry for entry in upper if entry.key not in present]
    return [entry for entry in absent if not any(other.is_within(entry) for other in absent)]


def scope_terms(model: Model, scope: TermScope) -> list[PartTerm]:
    """From "~ . + x", "x + z", a list of terms, or the labels of a table's rows."""
    if is_formulaic(scope):
        return _terms_after(model, scope)
    texts = [scope] if isinstance(scope, str) else scope
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise FormulaError("a scope is a formula such as '~ . + x', or a list of terms.")
    labelled = {entry.label: entry for entry in model.terms}
    if len(model.formula.parts) > 1 and all(text in labelled for text in texts):
        return [labelled[text] for text in texts]
    text = " + ".join(texts) or "1"
    return _terms_after(model, text if "~" in text else f"~ {text}")


def _terms_after(model: Model, change: object) -> list[PartTerm]:
    formula = model.formula.changed(change)
    if len(formula.parts) != len(model.formula.parts):
        raise FormulaError(
            "the scope has a bar and the model has none, so its parts cannot differ. "
            "Fit the model with a bar, as in y ~ x | x."
        )
    return terms_of(formula, model.outcome.parts)


def without(model: Model, entry: PartTerm) -> ModelFormula:
    return model.formula.with_part(entry.part, f"~ . - {entry.term.node.label}")


def present_terms(model: Model, scope: TermScope) -> list[PartTerm]:
    """The scope's terms, each of which must be in some part of the model."""
    terms, own = scope_terms(model, scope), model.terms
    members, keys = {entry.term.members for entry in own}, {entry.key for entry in own}
    for entry in terms:
        if entry.term.members not in members:
            label, text = entry.term.label, model.formula.text
            near = suggestion(label, [known.label for known in own])
            raise FormulaError(f"{label} is not a term of the model {text}.{near}")
    return [entry for entry in terms if entry.key in keys]


def require_penalty(k: float) -> None:
    if not isinstance(k, numbers.Real) or not 0 <= k < math.inf:
        raise PyglmError(f"k is the penalty for each coefficient, a number such as 2, not {k!r}.")


def on_complete_rows(tests: Tests, upper: ModelFormula) -> Tests:
    """The model on the rows that every candidate can use."""
    tests.require_additions()
    model = tests.model
    sample = model.sample.complete_for(upper)
    if sample is model.sample:
        return tests
    warn(
        f"variables in the scope have missing values, so every model uses the "
        f"{sample.source.rows:,} of {model.source.rows:,} rows that are complete."
    )
    return type(tests)(model.on(sample))


@quietly
def deletions(tests: Tests, terms: Sequence[PartTerm], test: str, k: float) -> Columns:
    model, whole = tests.model, tests.model.refit
    fits = (
        tests.restricted(~model.parameters_of([entry]), whole, test)
        for entry in tracked(terms, "drop1")
    )
    with refitting(model.source):
        return tests.single_terms(fits, -1, test, k)


@quietly
def additions(tests: Tests, terms: Sequence[PartTerm], test: str, k: float) -> Columns:
    """Each larger model gets its own design, because a term can recode the others."""
    model = tests.model
    fits = (
        tests.extended(model.sample.with_formula(model.formula.with_added([entry])))
        for entry in tracked(terms, "add1")
    )
    with model.source.exclusive():
        return tests.single_terms(fits, 1, test, k)


def _table(tests: Tests, way: int, terms: Sequence[PartTerm], columns: Columns) -> AnovaTable:
    formula = wrap_formula(tests.model.formula.text)
    heading = f"{tests.single_terms_title(way)}\n\nModel:\n{formula}"
    return AnovaTable(heading, ["<none>", *(entry.label for entry in terms)], columns)


def drop1(tests: Tests, scope: TermScope | None, test: str | None, k: float) -> AnovaTable:
    require_penalty(k)
    terms = droppable(tests.model) if scope is None else present_terms(tests.model, scope)
    test = tests.chosen("none" if test is None else test)
    return _table(tests, -1, terms, deletions(tests, terms, test, k))


def add1(tests: Tests, scope: TermScope, test: str | None, k: float) -> AnovaTable:
    require_penalty(k)
    terms = addable(tests.model, scope_terms(tests.model, scope))
    if not terms:
        raise FormulaError("the scope has no term that the model lacks. Write it as '~ . + x'.")
    test = tests.chosen("none" if test is None else test)
    tests = on_complete_rows(tests, tests.model.formula.with_added(terms))
    return _table(tests, 1, terms, additions(tests, terms, test, k))
