"""Matches the arguments of a call to a known function, as R does, and checks their kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pyglm import limits
from pyglm.arrays import Floats
from pyglm.errors import FormulaError
from pyglm.frames.vectors import Vector, as_text
from pyglm.rlang import advice
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Blank, Call, Literal, Node

T = TypeVar("T")
Evaluator: TypeAlias = Callable[[Node, Scope], Vector]


@dataclass(frozen=True)
class Function:
    parameters: tuple[str, ...]
    """R's names for them, in order. "..." takes any number of further arguments."""
    body: Callable[["Arguments"], Vector]
    summarizes: bool = False
    """Whether the result is a constant, even where an argument follows the rows."""
    can_fail: bool = False
    """Whether a value outside its domain comes out missing, which deserves a warning."""


FUNCTIONS: dict[str, Function] = {}
Body: TypeAlias = Callable[["Arguments"], Vector]


def r_function(
    names: str, parameters: str, *, summarizes: bool = False, can_fail: bool = False
) -> Callable[[Body], Body]:
    """Make a function known to formulas under each of the space-separated `names`."""

    def register(body: Body) -> Body:
        function = Function(tuple(parameters.split()), body, summarizes, can_fail)
        FUNCTIONS.update(dict.fromkeys(names.split(), function))
        return body

    return register


class NumbersNeeded(FormulaError):
    """Text was given for numbers. The evaluator catches this, to name the cell at fault."""

    node: Node
    is_text: bool


def numbers_of(vector: Vector, node: Node) -> Floats:
    if vector.is_coded:
        kind = "text" if vector.kind == "text" else "a factor"
        example = f" (it holds {vector.levels[0]!r})" if vector.levels else ""
        error = NumbersNeeded(
            f"{node.label} is {kind}{example}, and numbers are needed here: "
            "convert it, in the data or with as.numeric()",
            *node.place,
        )
        error.node, error.is_text = node, vector.kind == "text" and vector.per_row
        raise error
    return vector.floats


class Arguments:
    def __init__(self, node: Call, function: Function, scope: Scope, evaluate: Evaluator) -> None:
        self.node, self.scope, self._evaluate = node, scope, evaluate
        self.name = node.function.rpartition("::")[2]
        self.named: dict[str, Node] = {}
        self.rest: list[tuple[str | None, Node]] = []
        self.saw_rows = False
        self._values: dict[Node, Vector] = {}
        self._held = 0
        self._match(function.parameters)

    def _match(self, parameters: tuple[str, ...]) -> None:
        leading = parameters[: parameters.index("...")] if "..." in parameters else parameters
        unmatched = []
        for keyword, argument in zip(self.node.keywords, self.node.arguments, strict=True):
            abbreviated = [p for p in parameters if keyword and p.startswith(keyword)]
            if keyword not in parameters and len(abbreviated) == 1 and self.name != "cbind":
                keyword = abbreviated[0]
            if keyword in self.named:
                raise argument.error(f"{self.name}() got {keyword} twice")
            if keyword is not None and keyword in parameters:
                self.named[keyword] = argument
            elif keyword is None or self.name in ("c", "cbind"):
                unmatched.append((keyword, argument))
            else:
                raise argument.error(
                    f"{self.name}() has no argument {keyword!r}; it takes "
                    f"{', '.join(parameters)}.{advice.if_misspelled(keyword, parameters)}"
                )
        free = [parameter for parameter in leading if parameter not in self.named]
        self.named.update(zip(free, (argument for _, argument in unmatched), strict=False))
        self.named = {p: node for p, node in self.named.items() if not isinstance(node, Blank)}
        self.rest = unmatched[len(free) :]
        if self.rest and "..." not in parameters:
            raise self.rest[0][1].error(f"{self.name}() takes only {', '.join(parameters)}")

    def __contains__(self, parameter: str) -> bool:
        node = self.named.get(parameter)
        return node is not None and not (isinstance(node, Literal) and node.value is None)

    def __getitem__(self, parameter: str) -> Node:
        if parameter not in self:
            raise self.node.error(f"{self.name}() needs its argument {parameter}")
        return self.named[parameter]

    def error(self, parameter: str, wanted: str) -> FormulaError:
        node = self.named.get(parameter, self.node)
        return node.error(f"in {self.name}(), {parameter} must be {wanted}")

    def _once(self, node: Node) -> Vector:
        """Evaluating an argument twice would take time exponential in the depth of nesting."""
        if node not in self._values:
            vector = self._values[node] = self._evaluate(node, self.scope)
            self._held += 0 if vector.per_row else vector.data.size
            if self._held > 2 * limits.SEQUENCE and len(self._values) > 1:
                raise node.error(f"{self.name}() is limited to {limits.SEQUENCE:,} values")
        return self._values[node]

    def evaluate(self, node: Node) -> Vector:
        vector = self._once(node)
        self.saw_rows |= vector.per_row
        return vector

    def value(self, parameter: str) -> Vector:
        return self.evaluate(self[parameter])

    def numbers(self, parameter: str) -> Floats:
        return numbers_of(self.value(parameter), self[parameter])

    def single(self, parameter: str) -> Vector:
        """An argument that may not be a matrix."""
        vector = self.value(parameter)
        if vector.data.ndim == 2 and vector.data.shape[1] != 1:
            raise self.error(parameter, "one column, not a matrix")
        return vector._replace(data=vector.data.ravel(), columns=())

    def others(self) -> list[tuple[Node, Vector]]:
        """The arguments that "..." takes. There must be at least one."""
        if not self.rest:
            raise self.node.error(f"{self.name}() needs at least one argument")
        return [(node, self.evaluate(node)) for _, node in self.rest]

    def constant(self, parameter: str) -> Vector:
        node = self[parameter]
        self.scope.expect_constant(node)
        vector = self._once(node)
        if vector.per_row:
            raise self.error(parameter, "a constant, not a column")
        return vector._replace(data=vector.data.ravel())

    def constants(self, parameter: str) -> Floats:
        values = numbers_of(self.constant(parameter), self[parameter])
        if np.isnan(values).any() or not values.size:
            raise self.error(parameter, "one or more numbers, none of them missing")
        return values

    def labels(self, parameter: str) -> list[str]:
        vector = as_text(self.constant(parameter))
        return [vector.levels[code] for code in vector.data if code >= 0]

    def word(self, parameter: str, default: str | None = None) -> str:
        words = self.labels(parameter) if parameter in self or default is None else [default]
        if len(words) != 1:
            raise self.error(parameter, "one piece of text")
        return words[0]

    def scalar(self, parameter: str, default: float | None = None) -> float:
        if default is not None and parameter not in self:
            return default
        values = self.constants(parameter)
        if values.size != 1:
            raise self.error(parameter, "one number")
        return float(values[0])

    def flag(self, parameter: str, default: bool = False) -> bool:
        return bool(self.scalar(parameter, default))

    def whole(self, parameter: str, low: int, high: int, default: int | None = None) -> int:
        value = self.scalar(parameter, default)
        if not low <= value <= high or value != int(value):
            raise self.error(parameter, f"a whole number from {low:,} to the limit of {high:,}")
        return int(value)

    def learn(self, procedure: Callable[[], T], part: str = "") -> T:
        """What this call needs from all the rows, found on first use and kept for new data.

        It is stored with the model, so it must be plain data and hold no rows. `part` tells apart
        the things that one call learns: begin it with a fixed word, never with a column's name.
        """
        return self.scope.learn(f"call {self.node.label} {part}", procedure)

    def gather(self, node: Node, summarize: Callable[[Vector], T]) -> list[T]:
        """A small summary of an argument for each part of the data."""
        return self.gather_together([node], summarize)

    def gather_together(self, nodes: Sequence[Node], summarize: Callable[..., T]) -> list[T]:
        given, evaluate = [self._once(node) for node in nodes], self._evaluate
        if self.scope.is_whole or not any(vector.per_row for vector in given):
            return [summarize(*given)]
        return self.scope.gather(lambda part: summarize(*(evaluate(n, part) for n in nodes)))

    def as_in_fitting(self, node: Node, factor: Vector) -> Vector:
        """`factor` with exactly its levels in fitting, for uses that depend on their order."""
        levels = self.learn(lambda: factor.levels, f"levels of {node.label}")
        return self.scope.within_levels(factor, levels, node.label)

    def gather_numbers(self, node: Node, summarize: Callable[[Floats], Any]) -> list[Any]:
        """As `gather`, over the values that are not missing."""
        numbers_of(self._once(node), node)

        def of_present(vector: Vector) -> Any:
            values = vector.floats.ravel()
            return summarize(values if vector.is_clean() else values[~np.isnan(values)])

        return self.gather(node, of_present)

    def require_finite(self, node: Node) -> None:
        """Refuse to learn from a column that is empty or has infinite values."""
        found = self.gather_numbers(node, lambda x: (x.size, int(np.isinf(x).sum())))
        present, infinite = np.sum(found, axis=0)
        if infinite or not present:
            problem = "infinite values: remove those rows" if infinite else "no values"
            raise node.error(f"{self.name}() cannot use {node.label}, which has {problem}")
