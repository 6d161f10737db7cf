"""Reads R expressions into trees. The text is never executed."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Self

from pyglm import limits
from pyglm.errors import FormulaError
from pyglm.rformat import as_character
from pyglm.rlang import syntax
from pyglm.rlang.syntax import Blank, Literal, Node, Place, PythonCall

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
      | (?P<name>(?:[^\W\d]|\.)[\w.]*(?:::[^\W\d][\w.]*)?)
      | (?P<backticked>`(?:[^`\\]|\\.)+`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<operator>%[^%\s]*%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~<>!&|(),=\[\]])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_BINDING = {
    "~": 1,
    **dict.fromkeys(["|", "||"], 2),
    **dict.fromkeys(["&", "&&"], 3),
    **dict.fromkeys(["<", ">", "<=", ">=", "==", "!="], 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%in%", "%%", "%/%"], 8),
    ":": 9,
    "^": 11,
}
_COMPARISON = _BINDING["<"]
_PREFIX_BINDING = {"~": 1, "!": 4, "+": 10, "-": 10}
_CONSTANTS: dict[str, float | bool | None] = {
    "TRUE": True,
    "FALSE": False,
    "NULL": None,
    "Inf": math.inf,
    "NaN": math.nan,
    **dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NA_character_"], math.nan),
}
_STRAY = {
    "$": "'$' is not needed: write the column's name alone",
    "{": "put arithmetic in I(), as in I(x^2), and backticks around a name with braces",
    "`": "this backtick is never closed, or encloses nothing",
    **dict.fromkeys("'\"", "this quote is never closed"),
}


class Prepared(str):
    """Text in which some labels stand for variables that a formulaic.Formula has supplied."""

    variables: dict[str, Node]

    def __new__(cls, text: str, variables: Iterable[Node]) -> Self:
        prepared = super().__new__(cls, text)
        prepared.variables = {node.label: node for node in variables if syntax.is_python(node)}
        return prepared

    # A cache must never answer for plain text with what it learned from this.
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


def variables_in(text: str) -> list[Node]:
    return list(text.variables.values()) if isinstance(text, Prepared) else []


def with_variables(text: str, variables: Iterable[Node]) -> str:
    """`text`, in which the labels of any of formulaic's `variables` can also be read."""
    known = [node for variable in variables for node in variable.walk() if syntax.is_python(node)]
    return Prepared(text, [*known, *variables_in(text)]) if known else text


class _Token(NamedTuple):
    kind: str
    text: str
    place: Place

    def error(self, message: str) -> FormulaError:
        return FormulaError(message, *self.place)

    def unexpected(self, wanted: str) -> FormulaError:
        found = "the end" if self.kind == "end" else repr(self.text[:40])
        return self.error(f"expected {wanted} but found {found}")


def _tokens(text: str) -> list[_Token]:
    calls = [node.label for node in variables_in(text) if isinstance(node, PythonCall)]
    tokens, position, text = [], 0, str(text)
    while position < len(text):
        if calls and (found := [label for label in calls if text.startswith(label, position)]):
            tokens.append(_Token("python", found[0], Place(text, position)))
            position += len(found[0])
            continue
        match = _TOKEN.match(text, position)
        if not match:
            stray = text[position]
            advice = f"unexpected {stray!r}: put backticks around a name that contains it"
            raise FormulaError(_STRAY.get(stray, advice), text, position)
        if match.lastgroup != "space":
            spelled = "^" if match[0] == "**" else match[0]
            tokens.append(_Token(str(match.lastgroup), spelled, Place(text, position)))
        position = match.end()
    return [*tokens, _Token("end", "", Place(text, position))]


def _unquoted(text: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        code = match[1]
        simple = {"n": "\n", "t": "\t", "r": "\r"}
        return chr(int(code[1:], 16)) if len(code) == 5 else simple.get(code, code)

    return _ESCAPE.sub(unescaped, text[1:-1])


def _number(token: _Token) -> Literal:
    value = float(token.text.removesuffix("L"))
    if token.text.endswith("L") and value.is_integer() and value < 2**31:
        return Literal(str(int(value)), token.place, int(value))
    label, digits = as_character(value), token.text.lstrip("0")
    if token.text.isdecimal() and 1e15 <= value < 1e300:  # An ID keeps every digit.
        return Literal(label if Decimal(label) == int(digits) else digits, token.place, int(digits))
    return Literal(label, token.place, value)


class _Reader:
    def __init__(self, text: str) -> None:
        self._pending = _tokens(text)[::-1]
        self._known = {node.label: node for node in variables_in(text)}

    @property
    def ahead(self) -> _Token:
        return self._pending[-1]

    def _accept(self, text: str) -> bool:
        found = self.ahead.text == text
        if found:
            self._pending.pop()
        return found

    def expression(self, above: int, depth: int) -> Node:
        """The longest expression whose operators all bind tighter than `above`."""
        if depth > limits.NESTING:
            raise syntax.too_deep(self.ahead.place)
        left = self._operand(depth)
        while self._accept("["):
            if self.ahead.text == "[":
                raise self.ahead.error("'[[' is not needed: write the column's name alone")
            keywords, indices = self._arguments("]", depth)
            left = syntax.call("[", [None, *keywords], [left, *indices], left.place)
        while (binding := _BINDING.get(self.ahead.text, 0)) > above:
            operands, operators = [left], list[str]()
            while _BINDING.get(self.ahead.text) == binding:
                if operators and binding == _COMPARISON:
                    raise self.ahead.error("comparisons do not chain: write a < x & x < b")
                operators.append(self._pending.pop().text)
                groups_right = operators[-1] == "^"
                operands.append(self.expression(binding - groups_right, depth + 1))
            left = syntax.chain(operands, operators)
        return left

    def _operand(self, depth: int) -> Node:
        token = self._pending.pop()
        if token.kind == "python":
            return self._known[token.text]
        if token.kind == "number":
            return _number(token)
        if token.kind == "string":
            text = _unquoted(token.text)
            return Literal(syntax.quoted(text), token.place, text)
        if token.text in _CONSTANTS:
            return Literal(token.text.partition("_")[0], token.place, _CONSTANTS[token.text])
        if token.kind in ("name", "backticked"):
            name = token.text if token.kind == "name" else _unquoted(token.text)
            if self._accept("("):
                return syntax.call(name, *self._arguments(")", depth), token.place)
            node = syntax.name(name, token.place)
            return self._known.get(node.label, node)
        if token.text == "(":
            inner = self.expression(0, depth + 1)
            if not self._accept(")"):
                raise self.ahead.unexpected("an operator or ')'")
            return syntax.prefix("(", inner, token.place)
        if token.text in _PREFIX_BINDING:
            operand = self.expression(_PREFIX_BINDING[token.text], depth + 1)
            return syntax.prefix(token.text, operand, token.place)
        if token.text == "[":
            raise token.error("R lists values with c(), as in c(1, 2)")
        raise token.unexpected("a name, a number or '('")

    def _arguments(self, closing: str, depth: int) -> tuple[list[str | None], list[Node]]:
        keywords: list[str | None] = []
        arguments: list[Node] = []
        while not self._accept(closing):
            if arguments and not self._accept(","):
                raise self.ahead.unexpected(f"an operator, ',' or '{closing}'")
            keywords.append(self._keyword())
            if self.ahead.text in (",", closing):
                arguments.append(Blank("", self.ahead.place))
            else:
                arguments.append(self.expression(0, depth + 1))
        return keywords, arguments

    def _keyword(self) -> str | None:
        token = self.ahead
        if token.kind not in ("name", "backticked", "string") or self._pending[-2].text != "=":
            return None
        del self._pending[-2:]
        return token.text if token.kind == "name" else _unquoted(token.text)


@lru_cache(maxsize=256)
def read(text: str) -> Node:
    """The tree of one R expression."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise FormulaError(
            f"the formula is {len(text):,} characters long and the limit is "
            f"{limits.FORMULA_CHARACTERS:,}: write '.' for all other columns"
        )
    if broken := _SURROGATE.search(text):
        raise FormulaError("this is not a character: check the encoding", text, broken.start())
    reader = _Reader(text)
    node = reader.expression(0, 0)
    rest = reader.ahead
    if rest.text == "=":
        raise rest.error("unexpected '=': a formula uses '~', and a comparison uses '=='")
    if rest.kind in ("name", "number"):
        raise rest.error(
            f"expected an operator before {rest.text[:40]!r}: join terms with '+', "
            "and put backticks around a name with spaces"
        )
    if rest.kind != "end":
        raise rest.unexpected("an operator or the end")
    return node
