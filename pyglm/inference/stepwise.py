"""Stepwise selection by AIC, on rows that stay fixed."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pyglm.design.parts import PartTerm
from pyglm.errors import FitError, PyglmError, one_of
from pyglm.inference import single_terms
from pyglm.inference.single_terms import TermScope, present_terms, scope_terms, without
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Columns, Tests
from pyglm.interface.model import Model
from pyglm.rformat import format_number, round_to, wrap_formula

StepScope: TypeAlias = TermScope | Mapping[str, TermScope] | None


@dataclass(frozen=True)
class _Search:
    lower: Sequence[PartTerm]
    upper: Sequence[PartTerm]
    direction: str
    k: float
    test: str
    trace: bool

    def best_move(self, tests: Tests) -> tuple[str, PartTerm] | None:
        """A sign and a term, or None where no move lowers the AIC."""
        model = tests.model
        drops = single_terms.droppable(model, self.lower) if self.direction != "forward" else []
        adds = single_terms.addable(model, self.upper) if self.direction != "backward" else []
        tables: list[Columns] = []
        if drops:
            tables.append(single_terms.deletions(tests, drops, self.test, self.k))
            if len(aliased := np.flatnonzero(tables[0]["Df"] == 0)):
                return "-", drops[aliased[-1] - 1]
        if adds:
            tables.append(single_terms.additions(tests, adds, self.test, self.k))
        if not tables:
            return None
        moves = [("-", term) for term in drops] + [("+", term) for term in adds]
        columns = {
            name: np.concatenate([column, *(table[name][1:] for table in tables[1:])])
            for name, column in tables[0].items()
        }
        order = [
            row for row in np.argsort(columns["AIC"], kind="stable") if columns["Df"][row] != 0
        ]
        if self.trace:
            labels = ["<none>", *(f"{sign} {term.label}" for sign, term in moves)]
            shown = {name: column[order] for name, column in columns.items()}
            print(AnovaTable("", [labels[row] for row in order], shown))
        return moves[order[0] - 1] if order[0] else None

    def announce(self, what: str, tests: Tests) -> float:
        aic = tests.selection_aic(self.k)
        if self.trace:
            formula = wrap_formula(tests.model.formula.text).replace("\n", " \n")
            print(f"{what}:  AIC={format_number(float(round_to(aic, 2)))}\n{formula}\n")
        return aic


def _bounds(model: Model, scope: StepScope) -> tuple[list[PartTerm], list[PartTerm]]:
    if not isinstance(scope, Mapping):
        return [], model.terms if scope is None else scope_terms(model, scope)
    for key in scope:
        one_of("a key of scope", key, ["lower", "upper"])
    lower = present_terms(model, scope.get("lower", "~ 1"))
    return lower, scope_terms(model, scope.get("upper", "~ ."))


def step(
    tests: Tests,
    scope: StepScope,
    direction: str | None,
    k: float,
    trace: bool,
    test: str | None,
    steps: int,
) -> Model:
    if direction is None:
        direction = "backward" if scope is None else "both"
    one_of("direction", direction, ["both", "backward", "forward"])
    single_terms.require_penalty(k)
    if not isinstance(steps, numbers.Integral) or steps < 0:
        raise PyglmError(f"steps is the most moves to make, a whole number, not {steps!r}.")
    if not math.isfinite(tests.selection_aic(k)):
        raise FitError(
            "step() compares AICs, and this fit has none that is finite and comparable (nor has "
            "any quasi, Tweedie, Firth or perfect fit). Select with drop1(test=...) instead."
        )
    lower, upper = _bounds(tests.model, scope)
    if direction != "backward":
        tests = single_terms.on_complete_rows(tests, tests.model.formula.with_added(upper))
    search = _Search(
        lower, upper, direction, k, tests.chosen("none" if test is None else test), trace
    )
    aic = search.announce("Start", tests)
    for _ in range(steps):
        if (move := search.best_move(tests)) is None:
            break
        model, (sign, entry) = tests.model, move
        formula = model.formula.with_added([entry]) if sign == "+" else without(model, entry)
        tests, before = type(tests)(model.on(model.sample.with_formula(formula))), aic
        aic = search.announce("\nStep", tests)
        if aic >= before + 1e-7:
            break
    return tests.model
