"""Which columns a model uses, and what it takes each to be."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal as OneOf
from typing import TypeAlias

from pyglm.blocks.spec import DesignSpec
from pyglm.design.parts import ModelFormula
from pyglm.errors import FormulaError
from pyglm.frames.vectors import Vector
from pyglm.rlang.reader import read
from pyglm.rlang.syntax import Call, Chain, Literal, Name, Node, Prefix

Role: TypeAlias = OneOf["any", "category", "code", "text", "number"]
"""A category is one that the user declared, whether it is written as numbers or as text. A code is
a category whose spelling the model looks at, so that 042 is never 42."""

ZERO_PADDED = re.compile(r"[-+]?0[0-9]")
_MAKE_CATEGORIES = ("factor", "as.factor", "ordered", "as.ordered", "interaction")
_READ_SPELLING = (
    *("as.character", "paste", "paste0", "substr", "substring", "nchar"),
    *("startsWith", "endsWith", "grepl", "sub", "gsub"),
)
_CONSTANTS = ("T", "F", "pi", ".")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))


def tidy(text: str) -> str:
    """Text without stray spaces, and with its accents composed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


@dataclass(frozen=True)
class Needs:
    """The expressions of a model. `fixed` holds roles that are settled beforehand."""

    formula: str
    expressions: Sequence[str] = ()
    cluster: str | None = None
    syntax: type[ModelFormula] = ModelFormula
    fixed: Mapping[str, Role] = field(default_factory=dict)
    keeps_all: bool = False
    """Whether every column is also wanted as it is written, to stand beside predictions."""

    @classmethod
    def to_predict(cls, formula: ModelFormula, spec: DesignSpec) -> "Needs":
        """What predicts under a fitted formula, with each column of the type it had in fitting."""
        entering = " + ".join(node.label for node in _entering(formula)) or "1"
        fixed = {name: _role_of(model) for name, model in spec.learned.types.items()}
        offset = [spec.offset.label] if spec.offset else []
        groups = " + ".join(node.label for node in formula.groups) or None
        return cls(f"~ {entering}", offset, groups, fixed=fixed, keeps_all=True)

    @cached_property
    def _by_row(self) -> list[str]:
        return [*self.expressions, *filter(None, [self.cluster])]

    @cached_property
    def names(self) -> set[str]:
        """What may be a column. An option may also be a column's name without backticks."""
        nodes = [read(self.formula), *_readable(self._by_row)]
        return {name for node in nodes for name in node.names()}.union(self._by_row)

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {tidy(name).casefold(): name for name in self.names.difference(_CONSTANTS)}

    def count_in(self, cells: Iterable[str]) -> int:
        """How many of the model's names are among some cells."""
        return len(self._by_folded.keys() & {cell.casefold() for cell in cells})

    def are_all_in(self, cells: Iterable[str]) -> bool:
        """Whether each of the formula's names is among some cells."""
        names = {tidy(name).casefold() for name in read(self.formula).names()}
        return names.intersection(self._by_folded) <= {cell.casefold() for cell in cells}

    def respelled(self, header: Sequence[str]) -> list[str]:
        """The header, in the model's spelling where only letter case or spaces differ."""
        spellings = [self._by_folded.get(tidy(name).casefold(), name) for name in header]
        return [
            name if name in self.names or spelling in header else spelling
            for name, spelling in zip(header, spellings, strict=True)
        ]

    @property
    def expects_names(self) -> bool:
        return bool(self._by_folded)

    @property
    def has_dot(self) -> bool:
        return "." in self.names

    def roles(self, header: Sequence[str]) -> dict[str, Role]:
        """The columns of a header that the model uses."""
        formula = self.syntax.parse(self.formula, [name for name in header if name])
        others = [*_readable(text for text in self._by_row if text not in header)]
        computed = [*filter(None, [formula.main.response]), *_entering(formula), *others]
        roles: dict[str, Role] = dict.fromkeys(_names_in(formula.variables), "text")
        roles |= dict.fromkeys([*_names_in(computed), *self._by_row], "any")
        nodes = [node for root in computed for node in root.walk()]
        clusters = [self.cluster] if self.cluster else []
        groups = [*_readable(clusters), *formula.groups]
        declared = [name for node in nodes for name in _declared(node)]
        declared += [name for node in groups for name in _combined(node)]
        role: Role = "code" if any(map(_is_padded_text, nodes)) else "category"
        roles |= dict.fromkeys([*declared, *clusters], role)
        spelled = [n for n in nodes if isinstance(n, Call) and n.function in _READ_SPELLING]
        roles |= {name: "code" for node in spelled for name in _arguments(node)}
        for name, fixed in self.fixed.items():
            # A category of numbers is read as one, so that long IDs keep every digit.
            if name in roles and (fixed != "number" or roles[name] == "any"):
                roles[name] = fixed
        return {name: roles[name] for name in header if name and name in roles}


def _role_of(model: Vector) -> Role:
    if model.is_coded:
        return "text"
    return "any" if model.kind == "logical" or model.seconds else "number"


def _entering(formula: ModelFormula) -> list[Node]:
    offsets = [node for part in formula.parts for node in part.offsets]
    return [*formula.predictors, *offsets, *formula.groups]


def _names_in(nodes: Iterable[Node]) -> list[str]:
    return [name for node in nodes for name in node.names()]


def _readable(texts: Iterable[str]) -> Iterator[Node]:
    for text in texts:
        with contextlib.suppress(FormulaError):  # The fit reports it, if it is no column's name.
            yield read(text)


def _declared(node: Node) -> list[str]:
    """The columns that a node turns into a factor, or compares with text."""
    is_factor = isinstance(node, Call) and node.function in _MAKE_CATEGORIES
    if is_factor or (isinstance(node, Chain) and any(map(_is_text, node.operands))):
        return _arguments(node)
    return []


def _arguments(node: Node) -> list[str]:
    return [child.name for child in node.children if isinstance(child, Name)]


def _combined(node: Node) -> list[str]:
    """The columns whose values name groups, as in `a`, `~a + b`, `a:b` and `a^b`."""
    is_combination = isinstance(node, Chain) and {*node.operators} <= {":", "^", "+"}
    if is_combination or (isinstance(node, Prefix) and node.operator in "~("):
        return [name for child in node.children for name in _combined(child)]
    return [node.name] if isinstance(node, Name) else []


def _is_padded_text(node: Node) -> bool:
    text = node.value if isinstance(node, Literal) else None
    return isinstance(text, str) and ZERO_PADDED.match(text) is not None


def _is_text(node: Node) -> bool:
    if isinstance(node, Call) and node.function == "c":
        return any(map(_is_text, node.arguments))
    return isinstance(node, Literal) and isinstance(node.value, str)
