"""The whole formula of a model, which may have several right-hand sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pyglm.design.formula import Formula, Term, formula_text, parse_formula, split_at_bars
from pyglm.errors import FitError, FormulaError
from pyglm.rlang.reader import read, variables_in, with_variables
from pyglm.rlang.syntax import Node, is_python


@dataclass(frozen=True, eq=False)
class ModelFormula:
    """One right-hand side. A model with other syntax overrides `parse`, `text` and `updated`."""

    parts: tuple[Formula, ...]
    """The first has the response."""
    groups: tuple[Node, ...] = ()
    """Variables that the model needs for each row but that are in no design, such as strata."""

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        """A dot stands for those of `columns` that the response does not use."""
        return cls((parse_formula(text, columns),))

    @property
    def main(self) -> Formula:
        return self.parts[0]

    @property
    def text(self) -> str:
        return " | ".join([self.main.text, *(part.right.label for part in self.parts[1:])])

    @property
    def right(self) -> str:
        """The text after the tilde."""
        return self.text[len(self.main.text) - len(self.main.right.label) :]

    @property
    def predictors(self) -> list[Node]:
        """The variables that enter some term of some part."""
        return list({v.label: v for part in self.parts for v in part.predictors}.values())

    @property
    def variables(self) -> list[Node]:
        """Everything named on the right, removed terms and offsets included."""
        return [node for part in self.parts for node in part.variables] + list(self.groups)

    def further_designs(self, has_offset: bool) -> tuple[Formula, ...]:
        """Those besides the main one. `has_offset` says whether the fit was given `offset=`."""
        return self.parts[1:]

    def updated(self, change: str) -> Self:
        """R's `update`: a dot in `change` stands for that side of this formula."""
        return replace(self, parts=(self.main.updated(change),))

    def changed(self, change: object) -> Self:
        """`updated`, for what a user gives: text or a formulaic.Formula."""
        return self.updated(self._readable(formula_text(change)))

    def _readable(self, change: str) -> str:
        """Text may name the variables that the model has from formulaic, though it adds none."""
        return with_variables(change, filter(None, [self.main.response, *self.variables]))

    @property
    def is_r(self) -> bool:
        """False for a formulaic.Formula, whose variables only Python can evaluate."""
        variables = filter(None, [self.main.response, *self.variables])
        return not any(is_python(node) for variable in variables for node in variable.walk())

    def refuse_python(self, what: str) -> None:
        if not self.is_r:
            raise FitError(
                f"{what}() needs a formula in R's spelling, and this model has a "
                "formulaic.Formula, whose terms are Python code. Fit it with the formula as "
                "text, such as 'y ~ log(x) + factor(f)'."
            )

    def with_part(self, number: int, change: str) -> Self:
        """This formula with `update` applied to one part."""
        parts = list(self.parts)
        parts[number] = parts[number].updated(self._readable(change))
        return replace(self, parts=tuple(parts))

    def with_added(self, terms: Iterable["PartTerm"]) -> Self:
        formula, terms = self, list(terms)
        for part in {entry.part for entry in terms}:
            nodes = [entry.term.node for entry in terms if entry.part == part]
            change = " + ".join(["~ .", *(node.label for node in nodes)])
            formula = formula.with_part(part, with_variables(change, nodes))
        return formula


class TwoPartFormula(ModelFormula):
    """`y ~ x | z`. Without a bar there is one part, which serves both linear predictors."""

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        first, *others = _two_sides(text)
        main = parse_formula(first, columns)
        taken = set(main.response.names() if main.response else ())
        free = [name for name in columns if name not in taken]
        return cls((main, *(parse_formula(other, free) for other in others)))

    def further_designs(self, has_offset: bool) -> tuple[Formula, ...]:
        """`offset=` belongs to the first predictor alone, so the two cannot share a design."""
        return self.parts[1:] or (self.parts if has_offset else ())

    def updated(self, change: str) -> Self:
        """A change with no bar applies to both parts."""
        changes = _two_sides(change)
        first = self.main.updated(changes[0])
        if len(changes) == len(self.parts) == 1:
            return replace(self, parts=(first,))
        right = read(changes[-1]).children[-1].label
        change = with_variables(f"~ {right}", variables_in(change))
        second = replace(self.parts[-1], response=None).updated(change)
        return replace(self, parts=(first, second))


def _two_sides(text: str) -> list[str]:
    sides = split_at_bars(text)
    if len(sides) > 2:
        raise FormulaError("this model's formula has at most one bar, as in y ~ x | z.")
    return sides


@dataclass(frozen=True, eq=False)
class PartTerm:
    """A term of one part of a formula."""

    part: int
    term: Term
    label: str
    """As tables show it: with the part's name, where there are several."""

    @property
    def key(self) -> tuple[int, frozenset[str]]:
        """What identifies the term across formulas."""
        return self.part, self.term.members

    def is_within(self, other: "PartTerm") -> bool:
        """Whether `other` is an interaction that contains this term."""
        return self.part == other.part and self.term.members < other.term.members


def terms_of(formula: ModelFormula, part_names: Sequence[str]) -> list[PartTerm]:
    is_split = len(formula.parts) > 1
    return [
        PartTerm(number, term, f"{part_names[number]}_{term.label}" if is_split else term.label)
        for number, part in enumerate(formula.parts)
        for term in part.terms
    ]
