"""R's algebra of model terms: `+ - * : / ^ %in%` over sets of variables."""

from collections.abc import Iterable
from typing import TypeAlias, TypeGuard

from pyglm import limits
from pyglm.rlang import advice
from pyglm.rlang.syntax import Call, Chain, Literal, Node, Prefix

TermSet: TypeAlias = dict[frozenset[int], None]
"""Terms in order of appearance, each the set of its variables' numbers."""

_OPERATORS = frozenset({"+", "-", "*", ":", "/", "^", "%in%"})
_CONDITIONS = frozenset({"<", ">", "<=", ">=", "==", "!=", "%in%", "&", "&&"})
_TESTS = frozenset({"is.na", "is.nan", "is.finite", "is.infinite", "grepl", "xor", "as.logical"})


def is_operation(node: Node) -> bool:
    """Whether `node` combines terms, rather than being one variable."""
    if isinstance(node, Chain):
        return not _OPERATORS.isdisjoint(node.operators)
    return isinstance(node, Prefix) and node.operator in "(+-"


def is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("offset", "stats::offset")


def _is_condition(node: Node) -> bool:
    """Whether `node` is written as something that is true or false."""
    if isinstance(node, Prefix):
        return node.operator == "!" or (node.operator == "(" and _is_condition(node.operand))
    if isinstance(node, Chain) and node.operators[0] in ("|", "||"):
        return all(map(_is_condition, node.operands))
    if isinstance(node, Chain):
        return node.operators[-1] in _CONDITIONS
    return isinstance(node, Call) and node.function in _TESTS


def is_bar(node: Node) -> TypeGuard[Chain]:
    """Whether `node` is a bar that separates parts of a model, not an "or" between conditions."""
    return isinstance(node, Chain) and node.operators[0] in ("|", "||") and not _is_condition(node)


class Algebra:
    """Expands one right-hand side, numbering variables by first appearance."""

    def __init__(self, response: Node | None) -> None:
        self.variables: list[Node] = [response] if response else []
        self.has_intercept = True
        self.removed: set[frozenset[int]] = set()
        self._numbers = {node.label: 0 for node in self.variables}
        self._pairs = 0

    def expand(self, node: Node, adding: bool = True) -> TermSet:
        if isinstance(node, Literal):
            return self._constant(node, adding)
        if is_bar(node):
            raise node.error(advice.RANDOM_EFFECT if "||" in node.operators else advice.BAR)
        if isinstance(node, Prefix) and is_operation(node):
            if is_bar(node.operand):
                raise node.operand.error(advice.RANDOM_EFFECT)
            inner = self.expand(node.operand, adding != (node.operator == "-"))
            return {} if node.operator == "-" else inner
        if isinstance(node, Chain) and is_operation(node):
            terms = self.expand(node.operands[0], adding)
            for operator, operand in node.steps():
                terms = self._apply(terms, operator, operand, adding)
                _check_count(terms, operand)
            return terms
        return {frozenset({self._number(node)}): None}

    def _constant(self, node: Literal, adding: bool) -> TermSet:
        if isinstance(node.value, str):
            raise node.error("a name in quotes is text: write a column's name bare or in backticks")
        if node.value not in (0, 1, None):
            raise node.error("the only numbers that are terms are 0 and 1: put arithmetic in I()")
        if node.value is not None:
            self.has_intercept = bool(node.value) == adding
        return {}

    def _number(self, node: Node) -> int:
        if "~" in (getattr(node, "operator", None), *getattr(node, "operators", ())):
            raise node.error("a formula has only one '~'")
        if node.label not in self._numbers:
            self._numbers[node.label] = len(self.variables)
            self.variables.append(node)
        return self._numbers[node.label]

    def _apply(self, left: TermSet, operator: str, operand: Node, adding: bool) -> TermSet:
        if operator == "^":
            return self._power(left, operand)
        if operator not in _OPERATORS:
            raise operand.error(f"{operator} is arithmetic: put it inside I()")
        right = self.expand(operand, adding != (operator == "-"))
        if operator == "+":
            left.update(right)
            self.removed.difference_update(right)
            return left
        if operator == "-":
            for term in right.keys() & left.keys():
                del left[term]
                self.removed.add(term)
            return left
        if operator == ":":
            return self._products(left, right, operand)
        if operator == "%in%":
            return self._products(left, [frozenset().union(*right)], operand)
        if not left:  # R's `*` and `/` give nothing when their left side is empty.
            return left
        self._pairs += len(left)
        _check_count(left, operand, self._pairs)
        if operator == "*":
            return left | right | self._products(left, right, operand)
        return left | self._products(right, [frozenset().union(*left)], operand)

    def _power(self, base: TermSet, exponent: Node) -> TermSet:
        value = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(value, int | float) or not 1 <= value < float("inf"):
            raise exponent.error(
                "'^' crosses terms and takes a whole number of 1 or more: "
                "for a power of a number, write I(x^2)"
            )
        terms = base
        for _ in range(int(value) - 1):
            before, terms = terms, self._products(base, terms, exponent)
            if list(terms) == list(before):
                break
        return terms

    def _products(
        self, left: Iterable[frozenset[int]], right: Iterable[frozenset[int]], place: Node
    ) -> TermSet:
        products: TermSet = {}
        others = list(right)
        _check_order(others, place)
        for term in left:
            products.update(dict.fromkeys(map(term.union, others)))
            self._pairs += len(others) * (1 + len(term) // 8)
            _check_count(products, place, self._pairs)
        _check_order(products, place)
        return products


def _check_order(terms: Iterable[frozenset[int]], place: Node) -> None:
    if max(map(len, terms), default=0) > limits.TERM_VARIABLES:
        raise place.error(
            f"a term crosses more than the limit of {limits.TERM_VARIABLES} variables: cross fewer"
        )


def _check_count(terms: TermSet, place: Node, pairs: int = 0) -> None:
    if len(terms) > limits.TERMS or pairs > limits.TERM_PAIRS:
        raise place.error(
            f"the formula expands to too many terms (the limit is {limits.TERMS:,}): "
            "cross fewer variables, or to a lower order"
        )
