"""The R code that fits the same model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pyglm.blocks.sample import Sample
from pyglm.blocks.trimming import reads_labels_only
from pyglm.design.selection import Selection
from pyglm.errors import PyglmError
from pyglm.export.r_arithmetic import conversions
from pyglm.export.r_columns import may_be_missing, r_vector, typed_column
from pyglm.frames.collation import sort_key
from pyglm.frames.conversion import as_vector
from pyglm.frames.vectors import Vector, label_of, used_levels
from pyglm.frames.vectors import text as text_vector
from pyglm.interface.call import Call
from pyglm.rformat import wrap_call
from pyglm.rlang import syntax
from pyglm.rlang.contrasts import coding
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.functions.elementwise import R_NAMES
from pyglm.rlang.reader import read
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Chain, Literal, Name, Node, Prefix

_MOST_VALUES = 2_000
_LINE = 100
_LIBRARY_OF = {
    "bs": "splines",
    "ns": "splines",
    "negative.binomial": "MASS",
    "tweedie": "statmod",
}
_TAKES_LEVELS = frozenset(
    {"factor", "ordered", "as.factor", "as.ordered", "droplevels", "addNA", "levels"}
    | {"relevel", "interaction", "C"}
)
_FROM_LABELS = frozenset({"as.character", "tolower", "toupper", "trimws"})
_MAKES_TEXT = _FROM_LABELS | {"ifelse"}
_READS_LABELS = _FROM_LABELS | {"is.na", "complete.cases"}


class RCall(NamedTuple):
    """The call that fits a model in R. Arguments are R code, and empty ones are left out."""

    package: str
    function: str
    formula: str
    arguments: dict[str, str]
    takes_contrasts: bool = True
    """Whether the function has that argument. If not, the columns are given their contrasts."""

    def with_offset_as_term(self) -> "RCall":
        """For a function that has no `offset` argument."""
        others = dict(self.arguments)
        if not (offset := others.pop("offset", "")):
            return self
        return self._replace(formula=f"{self.formula} + offset({offset})", arguments=others)


def r_code(
    call: Call, sample: Sample, data: str | None, package: str, adapted: Callable[[RCall], RCall]
) -> str:
    """`data` is the frame's name in R. `adapted` adds what is particular to the model."""
    call.formula.refuse_python("to_r")
    if data is not None and not (isinstance(data, str) and data):
        raise PyglmError(f"data is the name of the frame in R, not a {type(data).__name__}.")
    frame = call.names["data"] if data is None else syntax.as_name(data)
    request, scope = sample.request, sample.scope
    rows = {"weights": request.weights, "subset": _subset(sample), "offset": request.offset}
    given = {name: node for name, node in rows.items() if node}
    nodes = [*request.selection().variables, *given.values()]
    common = {
        "data": frame,
        **{name: node.label for name, node in given.items()},
        "na.action": call.spelled("na_action"),
        "contrasts": _contrast_list(contrasts := _contrasts(sample)),
    }
    package, function, formula, arguments, takes_contrasts = adapted(
        RCall(package, call.function, call.formula.text, common)
    )
    if not takes_contrasts:
        arguments = {**arguments, "contrasts": ""}
    listed = "".join(f", {name} = {text}" for name, text in arguments.items() if text)
    called = [arguments.get("family", "").partition("(")[0], *_functions(nodes, scope)]
    libraries = dict.fromkeys(filter(None, [package, *map(_LIBRARY_OF.get, called)]))
    statements = [
        *(f"library({name})" for name in libraries),
        *(f"{name} <- {R_NAMES[name]}" for name in dict.fromkeys(called) if name in R_NAMES),
        *_collation(sample, nodes),
        *_definitions(nodes, sample, frame),
        *(() if takes_contrasts else _contrast_assignments(contrasts, frame, function)),
        f"{function}({formula}{listed})",
    ]
    return "\n".join(
        wrap_call(text).replace(" \n", "\n") if len(text) > _LINE else text for text in statements
    )


def _subset(sample: Sample) -> Node | None:
    """The user's subset, without the rows that `step` left out for variables not in the model."""
    own, subset = sample.request.selection(), sample.request.subset
    held = {v.label: v for v in sample.recipe.selection.variables if not own.covers([v])}
    gaps = [node for node in held.values() if may_be_missing(node, sample.scope)]
    if not gaps:
        return subset
    complete = syntax.call("complete.cases", [None] * len(gaps), gaps, syntax.Place())
    # With NA in place of FALSE, R too counts the row as deleted due to missingness.
    usable = syntax.joined("|", [complete, read("NA")])
    return (
        syntax.joined("&", [syntax.prefix("(", n) for n in (subset, usable)]) if subset else usable
    )


def _functions(nodes: Sequence[Node], scope: Scope) -> list[str]:
    names = [n.function for node in nodes for n in node.walk() if isinstance(n, syntax.Call)]
    for name in names:
        if callable(scope.env.get(name)):
            raise PyglmError(
                f"{name}() is a Python function, which cannot be written in R. "
                "Put its values in a column of the data, and fit again."
            )
    return names


def _contrasts(sample: Sample) -> dict[Node, str]:
    entries = {}
    for label, variable in sample.variables.items():
        node, levels, _, contrast = variable
        if levels is None or contrast is None:
            continue
        # R forgets what C() chose for a factor once it drops an unused level.
        vector = per_row(node, sample.scope)
        is_forgotten = vector.contrast is not None and vector.levels != levels
        if label not in sample.request.contrasts and not is_forgotten:
            continue
        text = syntax.quoted(contrast.name)
        if contrast.matrix is not None or is_forgotten:
            coded = coding(contrast, levels, label)
            text = r_vector(Vector("number", coded.dense(), columns=coded.names))
        entries[node] = text
    return entries


def _contrast_list(contrasts: dict[Node, str]) -> str:
    entries = [
        f"{node.label if isinstance(node, Name) else syntax.as_name(node.label)} = {text}"
        for node, text in contrasts.items()
    ]
    return f"list({', '.join(entries)})" if entries else ""


def _contrast_assignments(contrasts: dict[Node, str], frame: str, function: str) -> Iterator[str]:
    for node, text in contrasts.items():
        if not isinstance(node, Name):
            raise PyglmError(
                f"R's {function}() takes contrasts only from a column, and {node.label} is not "
                "one. Put it in a column of the data, and fit again."
            )
        yield f"contrasts({frame}${node.label}) <- {text}"


def iteration_arguments(call: Call, sample: Sample) -> dict[str, str]:
    """`start` and `control`, for the functions that take them as `glm` does."""
    start = call.start(sample.schema.names)
    return {
        "start": "" if start is None else r_vector(Vector("number", start)),
        "control": call.spelled("control"),
    }


def _text_uses(nodes: Sequence[Node], sample: Sample) -> set[str]:
    """The names that must stay text if they are: as factors, R would compute on their codes."""
    as_levels = {n.name for n in sample.request.selection().variables if isinstance(n, Name)}
    as_text, named = set(), set()
    for parent in (inner for node in nodes for inner in node.walk()):
        names = {child.name for child in parent.children if isinstance(child, Name)}
        named |= names
        function = getattr(parent, "function", "")
        is_equality = isinstance(parent, Chain) and {*parent.operators} <= {"==", "!=", "%in%"}
        if function in _TAKES_LEVELS:
            as_levels |= names
        elif not is_equality and function not in _READS_LABELS:
            as_text |= names
    return as_text | (named - as_levels)


def _collation(sample: Sample, nodes: Sequence[Node]) -> Iterator[str]:
    """A check for each set of levels that R itself has to sort, if its locale matters."""
    response, as_text = sample.recipe.response, _text_uses(nodes, sample)
    for variable in [*sample.variables.values(), *([response.variable] if response else [])]:
        levels, node = sorted(variable.levels or (), key=sort_key), variable.node
        sorts_text = _MAKES_TEXT.intersection(_functions([node], sample.scope)) or (
            as_text.intersection(node.names()) and getattr(node, "function", "") != "cut"
        )
        if sorts_text and levels != sorted(levels):
            yield "# These levels keep their order only in an English locale."
            yield f"stopifnot(!is.unsorted({r_vector(text_vector(levels))}))"


def _definitions(nodes: Sequence[Node], sample: Sample, frame: str) -> Iterator[str]:
    """Statements that give the columns their types and define the other names in the call."""
    scope, as_text = sample.scope, _text_uses(nodes, sample)
    names = list(dict.fromkeys(name for node in nodes for name in node.names()))
    columns = [name for name in names if name in scope.table.positions and name not in scope.given]
    if any(syntax.as_name(name) != name for name in columns):
        yield "# Read the data with check.names = FALSE, which keeps the names of its columns."
    for name in names:
        if name in columns:
            shown = _shown_levels(name, nodes, sample)
            yield from typed_column(name, frame, scope, stays_text=name in as_text, shown=shown)
        elif name in scope.given or (name in scope.env and not callable(scope.env[name])):
            if syntax.as_name(name) == frame:
                raise PyglmError(f"{name} names the data and a value in env. Use to_r(data=...).")
            yield f"{syntax.as_name(name)} <- {_value(name, scope)}"
    yield from conversions(nodes, columns, frame, scope)


def _shown_levels(name: str, nodes: Sequence[Node], sample: Sample) -> set[str] | None:
    """Those of the rows used and those that the call names. None if the others matter too."""
    column, subset = syntax.name(name), sample.request.subset
    if not per_row(column, sample.scope).is_coded:
        return None
    readers = [node for node in nodes if name in node.names()]
    for node in readers:
        if node is subset and any(_equates(name, inner) for inner in node.walk()):
            return None  # Where the level is missing, R would count the row as incomplete.
        if not all(map(reads_labels_only, _parts_that_read(name, node))):
            return None
    found = sample.scope.gather(partial(_levels_used, column, sample.request.selection()))
    literals = (n for node in readers for n in node.walk() if isinstance(n, Literal))
    return {label_of(literal.value) for literal in literals}.union(*found)


def _equates(name: str, node: Node) -> bool:
    return isinstance(node, Chain) and "==" in node.operators and name in node.names()


def _parts_that_read(name: str, node: Node) -> list[Node]:
    """Of conditions that are joined by & or |, those on this column."""
    is_joined = isinstance(node, Chain) and {*node.operators} <= {"&", "|"}
    if not (is_joined or (isinstance(node, Prefix) and node.operator == "(")):
        return [node]
    readers = (child for child in node.children if name in child.names())
    return [part for child in readers for part in _parts_that_read(name, child)]


def _levels_used(column: Node, selection: Selection, part: Scope) -> list[str]:
    part = part.forked()
    vector, used = per_row(column, part), selection.rows(part).used
    return used_levels(vector if used is None else vector._replace(data=vector.data[used]))


def _value(name: str, scope: Scope) -> str:
    is_argument = name in scope.given
    is_by_row = is_argument or scope.is_per_row(name)
    vector = None
    if not is_by_row:
        vector = as_vector(scope.env[name], name)
    elif scope.rows:  # A scope whose rows are on Dask has none here.
        scope.require_all_rows(f"writing {name.strip('()')} out in R")
        vector = per_row(syntax.name(name), scope)
    if vector is None or vector.data.size > _MOST_VALUES:
        raise PyglmError(
            f"{name.strip('()')} was given as an array, and is too long to write out in R. "
            "Put it in a column of the data, and fit again with that column's name."
        )
    return r_vector(vector)
