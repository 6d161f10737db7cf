"""fixest's formula: the regressors, a bar, and the factors to absorb."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from pyglm.blocks.keys import grouping_terms
from pyglm.design.formula import parse_formula, split_at_bars
from pyglm.design.parts import ModelFormula
from pyglm.errors import FormulaError
from pyglm.rlang.reader import read
from pyglm.rlang.syntax import Call, Chain, Literal, Name, Node

_INSTRUMENTS = "instrumental variables are not supported. Write y ~ x | a + b, with one '~'"
_SLOPES = "varying slopes are not supported. With few levels, put factor(f):x before the bar"
_SEVERAL = "several models in one formula are not supported. Fit each with a call of its own"
_UNSUPPORTED = {
    "i": "i() is not supported. Write factor(f), factor(f):x or relevel(factor(f), ref = ...)",
    "sunab": "sunab() is not supported. Compute the cohort-by-period indicators as columns",
    **dict.fromkeys(("sw", "sw0", "csw", "csw0", "mvsw"), _SEVERAL),
}


@dataclass(frozen=True, eq=False)
class AbsorbedFormula(ModelFormula):
    """`y ~ x | a + b^c`. Its `groups` are a, b and c."""

    factors: tuple[tuple[Node, ...], ...] = ()
    """For each absorbed factor, the variables whose combination it is."""

    @classmethod
    def parse(cls, text: str, columns: Sequence[str]) -> Self:
        regressors, absorbed = _sides(text)
        factors = _factors(absorbed, ())
        taken = {name for factor in factors for node in factor for name in node.names()}
        main = parse_formula(regressors, [name for name in columns if name not in taken])
        return cls((main,))._with_factors(factors)

    def _with_factors(self, factors: Sequence[tuple[Node, ...]]) -> Self:
        """The effects hold an intercept, so factors among the regressors are coded as with one."""
        main = self.main
        if factors and not main.has_intercept:
            main = replace(main, has_intercept=True).with_terms(main.terms)
        groups = {node.label: node for factor in factors for node in factor}
        return type(self)((main,), tuple(groups.values()), tuple(factors))

    @property
    def factor_labels(self) -> list[str]:
        return ["^".join(node.label for node in factor) for factor in self.factors]

    @property
    def text(self) -> str:
        return " | ".join(filter(None, [self.main.text, " + ".join(self.factor_labels)]))

    def updated(self, change: str) -> Self:
        """A change with no bar keeps the absorbed factors. After a bar, a dot stands for them."""
        regressors, absorbed = _sides(change)
        factors = self.factors if absorbed is None else _factors(absorbed, self.factors)
        return replace(self, parts=(self.main.updated(regressors),))._with_factors(factors)


def _sides(text: str) -> tuple[str, Node | None]:
    """The formula before the bar, and what follows the bar."""
    if "[[" in text.partition("|")[2]:
        raise FormulaError(f"{_SLOPES}.")
    whole = read(text)
    if isinstance(whole, Chain) and whole.operators[0] == "~":
        response = whole.operands[0]
        if len(whole.operands) > 2:
            raise whole.operands[2].error(_INSTRUMENTS)
        if isinstance(response, Call) and response.function == "c":
            raise response.error(_SEVERAL)
    for node in whole.walk():
        if isinstance(node, Call) and node.function in _UNSUPPORTED:
            raise node.error(_UNSUPPORTED[node.function])
    regressors, *others = split_at_bars(text)
    if len(others) > 1:
        raise FormulaError("the formula has one bar, with the factors after it: y ~ x | a + b.")
    return regressors, whole.children[-1].children[-1] if others else None


def _factors(side: Node | None, old: Sequence[tuple[Node, ...]]) -> list[tuple[Node, ...]]:
    if side is None:
        return []
    is_sum = isinstance(side, Chain) and set(side.operators) <= {"+", "-"}
    summands = [("+", side)]
    if isinstance(side, Chain) and is_sum:
        summands = [("+", side.operands[0]), *side.steps()]
    factors: dict[frozenset[str], tuple[Node, ...]] = {}
    for sign, summand in summands:
        if isinstance(summand, Literal) and summand.value in (0, 1):
            continue
        is_dot = isinstance(summand, Name) and summand.name == "."
        for factor in old if is_dot and old else grouping_terms(summand):
            key = frozenset(node.label for node in factor)
            if sign == "+":
                factors.setdefault(key, tuple(map(_checked, factor)))
            elif factors.pop(key, None) is None:
                raise summand.error("this is not among the absorbed factors, so it cannot leave")
    return list(factors.values())


def _checked(node: Node) -> Node:
    if isinstance(node, Call) and node.function == "[":
        raise node.error(_SLOPES)
    if isinstance(node, Call) and node.function == "offset":
        raise node.error("an offset goes before the bar")
    if not node.names() or node.label == ".":
        raise node.error("after the bar, name each factor to absorb, as in y ~ x | a + b^c")
    return node
