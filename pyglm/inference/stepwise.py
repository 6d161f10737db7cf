"""Stepwise selection by AIC, on rows that stay fixed."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyglm.design.formula import Formula, Term
from pyglm.errors import FitError, PyglmError, one_of
from pyglm.fitting.model import Model
from pyglm.inference import single_terms
from pyglm.inference.single_terms import Columns, M, TermScope, scope_formula, selection_aic
from pyglm.inference.tables import AnovaTable
from pyglm.rformat import format_number, round_to, wrap_formula


@dataclass(frozen=True)
class _Search:
    lower: Sequence[Term]
    upper: Formula
    direction: str
    k: float
    test: str | None
    trace: bool

    def best_move(self, model: Model) -> str | None:
        """Such as "- age", or None where no move lowers the AIC."""
        formula = model.schema.formula
        drops = single_terms.droppable(formula, self.lower) if self.direction != "forward" else []
        adds = single_terms.addable(formula, self.upper) if self.direction != "backward" else []
        tables: list[Columns] = []
        if drops:
            tables.append(single_terms.deletions(model, drops, self.test, self.k))
            if len(aliased := np.flatnonzero(tables[0]["Df"] == 0)):
                return f"- {drops[aliased[-1] - 1].node.label}"
        if adds:
            tables.append(single_terms.additions(model, adds, self.test, self.k))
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
        if order[0] == 0:
            return None
        sign, term = moves[order[0] - 1]
        return f"{sign} {term.node.label}"

    def announce(self, what: str, model: Model) -> float:
        aic = selection_aic(model, self.k)
        if self.trace:
            formula = wrap_formula(model.schema.formula.text).replace("\n", " \n")
            print(f"{what}:  AIC={format_number(float(round_to(aic, 2)))}\n{formula}\n")
        return aic


def _bounds(
    formula: Formula, scope: TermScope | Mapping[str, TermScope] | None
) -> tuple[Sequence[Term], Formula]:
    if not isinstance(scope, Mapping):
        return (), formula if scope is None else scope_formula(formula, scope)
    for key in scope:
        one_of("a key of scope", key, ["lower", "upper"])
    lower = scope_formula(formula, scope.get("lower", "~ 1")).terms
    single_terms.require_present(formula, lower)
    return lower, scope_formula(formula, scope.get("upper", "~ ."))


def step(
    model: M,
    scope: TermScope | Mapping[str, TermScope] | None,
    direction: str | None,
    k: float,
    trace: bool,
    test: str | None,
    steps: int,
) -> M:
    direction = direction or ("backward" if scope is None else "both")
    one_of("direction", direction, ["both", "backward", "forward"])
    single_terms.require_penalty(k)
    if not isinstance(steps, numbers.Integral) or steps < 0:
        raise PyglmError(f"steps is the most moves to make, a whole number, not {steps!r}.")
    if model.is_penalized or not math.isfinite(model.log_lik):
        raise FitError(
            "step() compares AICs, and this fit has none that is finite and comparable "
            "(quasi families and Firth fits do not). Select with drop1(test=...) instead."
        )
    lower, upper = _bounds(model.schema.formula, scope)
    if direction != "backward":
        model = single_terms.on_complete_rows(model, upper)
    search = _Search(lower, upper, direction, k, test, trace)
    aic = search.announce("Start", model)
    for _ in range(steps):
        move = search.best_move(model)
        if move is None:
            break
        formula = model.schema.formula.updated(f"~ . {move}")
        model, before = model.fit_sample(model.sample.with_formula(formula)), aic
        aic = search.announce("\nStep", model)
        if aic >= before + 1e-7:
            break
    return model
