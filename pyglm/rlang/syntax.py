"""The tree of an R expression. Every node knows its label, spelled as R deparses it."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyglm import limits
from pyglm.errors import FormulaError

_SYNTACTIC = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*\Z")
_RESERVED = frozenset(
    {"if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
    | {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}
    | {"NA_real_", "NA_integer_", "NA_character_", "NA_complex_"}
)
_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%"})
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}


class Place(NamedTuple):
    text: str = ""
    position: int = 0


def quoted(text: str, quote: str = '"') -> str:
    """`text` as an R string, or as a backticked name."""
    return quote + text.translate(str.maketrans({**_ESCAPES, quote: "\\" + quote})) + quote


def as_name(name: str) -> str:
    """`name` as it must be written in R code."""
    # Python counts ² and ½ (category "No") as word characters, and R does not.
    has_symbol = not name.isascii() and "No" in map(unicodedata.category, name)
    is_plain = _SYNTACTIC.match(name) and name not in _RESERVED and not has_symbol
    return name if is_plain else quoted(name, "`")


@dataclass(frozen=True, eq=False)
class Node:
    label: str
    place: Place

    @property
    def children(self) -> Sequence["Node"]:
        return ()

    @property
    def depth(self) -> int:
        return self._depth if self.children else 0

    @cached_property
    def _depth(self) -> int:
        return 1 + max(child.depth for child in self.children)

    def with_children(self, children: Sequence["Node"]) -> "Node":
        return self

    def error(self, message: str) -> FormulaError:
        return FormulaError(message, *self.place)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    def names(self) -> list[str]:
        """The columns and values that the expression mentions, in order."""
        return list(dict.fromkeys(node.name for node in self.walk() if isinstance(node, Name)))

    def rewritten(self, change: Callable[["Node"], "Node | None"]) -> "Node":
        """A copy with `change(node)` in place of each node for which that is not None."""
        return change(self) or self.with_children([c.rewritten(change) for c in self.children])


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: float | int | str | bool | None


@dataclass(frozen=True, eq=False)
class Blank(Node):
    """An argument that is left empty, as in `x[, 1]`."""


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str

    def names(self) -> list[str]:
        return [self.name]


@dataclass(frozen=True, eq=False)
class Prefix(Node):
    """A sign, a negation, a one-sided `~`, or brackets (the operator "(")."""

    operator: str
    operand: Node

    @property
    def children(self) -> Sequence[Node]:
        return (self.operand,)

    def with_children(self, children: Sequence[Node]) -> Node:
        return prefix(self.operator, children[0], self.place)


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operators of one precedence, applied left to right. Flat, so long sums do not recurse."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> Sequence[Node]:
        return self.operands

    def with_children(self, children: Sequence[Node]) -> Node:
        return chain(children, self.operators)

    def steps(self) -> Iterator[tuple[str, Node]]:
        return zip(self.operators, self.operands[1:], strict=True)


@dataclass(frozen=True, eq=False)
class Call(Node):
    """As in R, `x[i, j]` is a call of the function "[" with the arguments x, i and j."""

    function: str
    keywords: tuple[str | None, ...]
    arguments: tuple[Node, ...]

    @property
    def children(self) -> Sequence[Node]:
        return self.arguments

    def with_children(self, children: Sequence[Node]) -> Node:
        return call(self.function, self.keywords, children, self.place)

    @property
    def title(self) -> str:
        """As messages name the function."""
        return f"{self.function}()"


@dataclass(frozen=True, eq=False)
class PythonName(Name):
    """A column in a formulaic.Formula, which is coded as formulaic codes it."""


@dataclass(frozen=True, eq=False)
class PythonCall(Call):
    """An expression of a formulaic.Formula. Only such an object makes one: text never does.

    Its arguments are the names in it that may be columns. `function` is R's name for what it
    does, or empty.
    """

    code: str
    identifiers: tuple[str, ...]
    """Every name in it, which `env` may supply."""

    @property
    def title(self) -> str:
        return self.label

    @property
    def key(self) -> str:
        """Of what is learned about it."""
        return f"python {self.label} state"

    def with_children(self, children: Sequence[Node]) -> Node:
        return self


def is_python(node: Node) -> bool:
    return isinstance(node, PythonName | PythonCall)


def too_deep(place: Place) -> FormulaError:
    return FormulaError(
        f"the formula is nested more than {limits.NESTING} levels deep: "
        "compute the inner part as a column",
        *place,
    )


def _check_size(children: Sequence[Node], most: int = limits.LABEL_CHARACTERS) -> None:
    """Every new node is checked, as dots and `update` can grow a tree far beyond its text."""
    size = 0
    for child in children:
        size += len(child.label)
        if child.depth >= limits.NESTING:
            raise too_deep(child.place)
        if size > most:
            raise child.error(
                f"written out, this is longer than the limit of {most:,} characters: "
                "use fewer terms, or compute a part as a column"
            )


def name(text: str, place: Place | None = None) -> Name:
    return Name(as_name(text), place or Place(), text)


def prefix(operator: str, operand: Node, place: Place | None = None) -> Prefix:
    _check_size([operand])
    label = f"({operand.label})" if operator == "(" else operator + operand.label
    return Prefix(label, place or operand.place, operator, operand)


def chain(operands: Sequence[Node], operators: Sequence[str]) -> Node:
    if not operators:
        return operands[0]
    _check_size(operands)
    parts = [operands[0].label]
    for operator, operand in zip(operators, operands[1:], strict=True):
        parts += [operator if operator in _UNSPACED else f" {operator} ", operand.label]
    return Chain("".join(parts), operands[0].place, tuple(operands), tuple(operators))


def joined(operator: str, operands: Sequence[Node]) -> Node:
    return chain(operands, [operator] * (len(operands) - 1))


def call(
    function: str, keywords: Sequence[str | None], arguments: Sequence[Node], place: Place
) -> Call:
    _check_size(arguments, limits.FORMULA_CHARACTERS)
    listed = [
        argument.label if keyword is None else f"{as_name(keyword)} = {argument.label}"
        for keyword, argument in zip(keywords, arguments, strict=True)
    ]
    if function == "[" and listed:
        label = f"{listed[0]}[{', '.join(listed[1:])}]"
    else:
        label = f"{'::'.join(map(as_name, function.split('::')))}({', '.join(listed)})"
    return Call(label, place, function, tuple(keywords), tuple(arguments))
