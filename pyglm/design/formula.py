"""A model formula: its response, variables, terms and offsets."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, TypeAlias

from pyglm import limits
from pyglm.design.algebra import Algebra, is_bar, is_offset, is_operation
from pyglm.errors import FormulaError, warn
from pyglm.rlang import syntax
from pyglm.rlang.reader import read, variables_in, with_variables
from pyglm.rlang.syntax import Call, Chain, Literal, Name, Node, Place, Prefix

if TYPE_CHECKING:
    import formulaic

    FormulaLike: TypeAlias = str | formulaic.Formula
else:
    FormulaLike = str | object  # formulaic is slow to import.


@dataclass(frozen=True, eq=False)
class Term:
    variables: tuple[Node, ...]

    @cached_property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.variables)

    @property
    def node(self) -> Node:
        """The term as it must be written in a formula."""
        return syntax.joined(":", [_guarded(variable) for variable in self.variables])

    @cached_property
    def members(self) -> frozenset[str]:
        """What identifies a term across formulas, which may order its variables differently."""
        return frozenset(variable.label for variable in self.variables)


@dataclass(frozen=True, eq=False)
class Formula:
    response: Node | None
    right: Node
    variables: tuple[Node, ...]
    """Everything named on the right, removed terms and offsets included."""
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    has_intercept: bool
    repeats_response: bool = False

    @property
    def text(self) -> str:
        return _written(self.response, self.right)

    @cached_property
    def predictors(self) -> tuple[Node, ...]:
        """The variables that enter some term."""
        return tuple({v.label: v for term in self.terms for v in term.variables}.values())

    def with_terms(self, terms: Iterable[Term]) -> "Formula":
        """The same response, offsets and intercept with other terms, written out as a sum."""
        one = Literal("1", Place(), 1.0)
        summands = [*(term.node for term in terms), *self.offsets] or [one]
        operators = ["+"] * (len(summands) - 1)
        if not self.has_intercept:
            summands, operators = [*summands, one], [*operators, "-"]
        return _expanded(self.response, syntax.chain(summands, operators))

    def updated(self, change: str) -> "Formula":
        """R's `update`: a dot in `change` stands for that side of this formula."""
        left, right = _sides(change)
        old = self.response
        response = _replace_dots(left, old) if left and old else left or old
        merged = _expanded(response, _replace_dots(right, self.right))
        return _announced(merged).with_terms(merged.terms)


def _written(response: Node | None, right: Node) -> str:
    return (f"{response.label} ~ " if response else "~") + right.label


def _guarded(node: Node) -> Node:
    """`node` in brackets, if a neighbouring operator could otherwise take it apart."""
    is_open = isinstance(node, Chain) or (isinstance(node, Prefix) and node.operator != "(")
    return syntax.prefix("(", node) if is_open else node


def _is_dot(node: Node) -> bool:
    return isinstance(node, Name) and node.name == "."


def _enclosed(root: Node) -> set[Node]:
    """The nodes that anything can replace without new brackets."""
    found = {root}
    for node in root.walk():
        is_call = isinstance(node, Call) and node.function != "["
        if is_call or (isinstance(node, Prefix) and node.operator == "("):
            found.update(node.children)
    return found


def _replace_dots(node: Node, by: Node) -> Node:
    if sum(map(_is_dot, node.walk())) * len(by.label) > limits.LABEL_CHARACTERS // 4:
        raise node.error("with its dots written out, this formula is longer than the limit")
    bare, guarded = _enclosed(node), _guarded(by)
    return node.rewritten(lambda n: (by if n in bare else guarded) if _is_dot(n) else None)


def is_formulaic(value: object) -> bool:
    """Whether `value` is a formulaic.Formula, found without importing formulaic."""
    return any(
        (kind.__module__, kind.__name__) == ("formulaic.formula", "Formula")
        for kind in type(value).__mro__
    )


def formula_text(formula: object) -> str:
    if isinstance(formula, str):
        return formula
    if not is_formulaic(formula):
        raise FormulaError(
            "the formula must be text such as 'y ~ x', or a formulaic.Formula, not a "
            f"{type(formula).__name__}. The order is glm(formula, data, family)."
        )
    from pyglm.design.translation import translated

    return translated(formula)


def _sides(text: str) -> tuple[Node | None, Node]:
    node = read(text)
    if isinstance(node, Prefix) and node.operator == "~":
        return None, node.operand
    if not isinstance(node, Chain) or node.operators[0] != "~":
        raise node.error("a formula needs a '~' between the response and the terms, as in y ~ x")
    if len(node.operands) > 2:
        raise node.operands[2].error("a formula has only one '~'")
    return node.operands[0], node.operands[1]


def _expanded(response: Node | None, right: Node) -> Formula:
    algebra = Algebra(response)
    sets = list(algebra.expand(right))
    nodes = algebra.variables
    offsets = {number for number, node in enumerate(nodes) if is_offset(node)}
    if repeats_response := response is not None and frozenset({0}) in sets:
        sets.remove(frozenset({0}))
    kept = sorted((numbers for numbers in sets if offsets.isdisjoint(numbers)), key=len)
    terms = [Term(tuple(nodes[number] for number in sorted(numbers))) for numbers in kept]
    if any(map(syntax.is_python, nodes)):  # formulaic keeps the order in which a:b is written.
        crossings = (n for n in right.walk() if isinstance(n, Chain) and {*n.operators} == {":"})
        distinct = (Term(tuple({n.label: n for n in c.operands}.values())) for c in crossings)
        written = {term.members: term for term in distinct}
        terms = [written.get(term.members, term) for term in terms]
    return Formula(
        response,
        right,
        tuple(nodes[1:] if response else nodes),
        tuple(terms),
        tuple(nodes[n] for n in sorted(offsets) if frozenset({n}) not in algebra.removed),
        algebra.has_intercept,
        repeats_response,
    )


def _announced(formula: Formula) -> Formula:
    """Warn here, because the expansion is cached and would warn only the first time."""
    if formula.response and formula.repeats_response:
        label = formula.response.label
        warn(f"the response {label} is also on the right of '~', and is left out there.")
    return formula


@lru_cache(maxsize=256)
def _parsed(text: str, columns: tuple[str, ...]) -> Formula:
    response, right = _sides(text)
    if not columns:
        return _expanded(response, right)
    taken = set(response.names() if response else ())
    dots = itertools.count(1)
    # R also writes no brackets around a dot that begins a sum.
    sums = [n for n in right.walk() if isinstance(n, Chain) and n.operators[0] == "+"]
    bare = _enclosed(right).union(node.operands[0] for node in sums)

    def spelled_out(node: Node) -> Node | None:
        if not _is_dot(node):
            return None if is_operation(node) else node
        if next(dots) * len(columns) > 5 * limits.TERMS:
            raise node.error(f"the dots stand for too many terms (the limit is {limits.TERMS:,})")
        others = [syntax.name(column, node.place) for column in columns if column not in taken]
        total = syntax.joined("+", others) if others else Literal("NULL", node.place, None)
        return total if node in bare else _guarded(total)

    return _expanded(response, right.rewritten(spelled_out))


def parse_formula(text: str, columns: Sequence[str]) -> Formula:
    """Read a formula. A dot stands for those of `columns` that the response does not use."""
    _sides(text)
    return _announced(_parsed(text, tuple(columns) if "." in text else ()))


def split_at_bars(text: str) -> list[str]:
    """The parts of a formula such as "y ~ x | z": ["y ~ x", "~z"].

    A bar in brackets, in a call, in the response or between comparisons separates nothing.
    """
    response, right = _sides(text)
    if not is_bar(right) or "||" in right.operators:
        return [text]
    first, *others = right.operands
    parts = [_written(response, first), *(_written(None, part) for part in others)]
    return [with_variables(part, variables_in(text)) for part in parts]
