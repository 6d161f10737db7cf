"""A formula whose strata() terms name the matched sets, and enter no design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, TypeGuard

from pyglm.design.formula import Formula, parse_formula
from pyglm.design.parts import ModelFormula
from pyglm.rlang.reader import read
from pyglm.rlang.syntax import Call, Node


def _is_strata(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in ("strata", "survival::strata")


class MatchedFormula(ModelFormula):
    """The design always has an intercept, which cancels in each set but decides the contrasts."""

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        written = filter(_is_strata, parse_formula(text, ()).variables)
        taken = {name for node in written for name in node.names()}
        return cls._of(parse_formula(text, [name for name in columns if name not in taken]))

    @classmethod
    def _of(cls, whole: Formula) -> Self:
        groups, terms = dict[str, Node](), []
        for term in whole.terms:
            strata = next(filter(_is_strata, term.variables), None)
            if strata is None:
                terms.append(term)
            elif len(term.variables) > 1:
                raise strata.error("strata() cannot be in an interaction: write x:factor(group)")
            elif not strata.arguments or any(strata.keywords):
                raise strata.error("strata() takes the variables that name a set, with no options")
            else:
                groups |= {node.label: node for node in strata.arguments}
        if not groups:
            raise whole.right.error("clogit needs the matched sets, as in case ~ x + strata(set)")
        variables = tuple(node for node in whole.variables if not _is_strata(node))
        main = replace(whole, variables=variables, terms=tuple(terms), has_intercept=True)
        return cls((replace(main, right=main.with_terms(terms).right),), tuple(groups.values()))

    @property
    def strata(self) -> str:
        return f"strata({', '.join(node.label for node in self.groups)})"

    @property
    def text(self) -> str:
        if self.main.right.label == "1":
            return self.main.text.removesuffix("1") + self.strata
        return f"{self.main.text} + {self.strata}"

    def updated(self, change: str) -> Self:
        """The strata stay as they are, unless `change` names some."""
        main = self.main.updated(change)
        if any(map(_is_strata, read(change).walk())):
            return self._of(parse_formula(self.text, ()).updated(change))
        return replace(self, parts=(replace(main, has_intercept=True).with_terms(main.terms),))
