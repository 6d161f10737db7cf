"""A formulaic.Formula as R's formula, whose variables stay Python's. Imported when one is given."""

import ast
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Factor, Term
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from pyglm.errors import FormulaError
from pyglm.rlang import syntax
from pyglm.rlang.reader import Prepared
from pyglm.rlang.syntax import Node, Place, PythonCall, PythonName

_OWN_FUNCTIONS = ("offset", "strata")
"""These mean something to the model, and formulaic has neither."""
_AS_IN_R = {
    "C": "C",
    **{name: name for name in ("log", "log2", "log10")},
    **{f"np.{name}": name for name in ("log", "log2", "log10", "log1p", "sqrt")},
}
"""Of one column, these are named as R's: marginal means undo them, or look for their levels."""


def translated(formula: Any) -> Prepared:
    left, right = getattr(formula, "lhs", None), getattr(formula, "rhs", formula)
    parts = getattr(right, "root", right) if not isinstance(right, SimpleFormula) else right
    parts = parts if isinstance(parts, tuple) else (parts,)
    sides = parts if left is None else (left, *parts)
    if not all(isinstance(side, SimpleFormula) for side in sides):
        raise FormulaError(
            "a formulaic.Formula must have the shape y ~ x, or y ~ x | z for a model with two "
            "parts. Named parts, stages and bars on the left are not supported."
        )
    variables: dict[str, Node] = {}

    def written(term: Any) -> str:
        nodes = [_variable(factor) for factor in term.factors]
        variables.update((n.label, n) for node in nodes for n in node.walk())
        return ":".join(node.label for node in nodes)

    def sum_of(part: Any) -> str:
        terms = [written(term) for term in part if term != "1"]
        return " + ".join(terms or ["1"]) if "1" in part else " + ".join(["0", *terms])

    responses = [written(term) for term in left or ()]
    response = f"cbind({', '.join(responses)})" if len(responses) > 1 else "".join(responses)
    return Prepared(f"{response} ~ {' | '.join(map(sum_of, parts))}", variables.values())


def _name(name: str) -> PythonName:
    return PythonName(syntax.as_name(name), Place(), name)


def _variable(factor: Any) -> Node:
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return _name(factor.expr)
    if factor.eval_method is Factor.EvalMethod.LITERAL:
        raise FormulaError(f"a term cannot be scaled by {factor.expr}: write I({factor.expr} * x).")
    aliases: dict[str, str] = {}
    tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval").body
    return _expression(tree, factor.expr, aliases)


def _expression(tree: ast.expr, code: str, aliases: Mapping[str, str]) -> Node:
    if isinstance(tree, ast.Name):
        return _name(aliases.get(tree.id, tree.id))
    called = ast.unparse(tree.func) if isinstance(tree, ast.Call) else ""
    arguments = tree.args if isinstance(tree, ast.Call) else []
    if called in _OWN_FUNCTIONS:
        inner = [_expression(a, _code(a, aliases), aliases) for a in arguments]
        return syntax.call(called, [None] * len(inner), inner, Place())
    values, functions = _names(tree)
    is_of_column = bool(arguments) and isinstance(arguments[0], ast.Name)
    is_simple = is_of_column and (called == "C" or len(arguments) == 1)
    label = code if called.replace(".", "").isidentifier() else f"{{{code}}}"
    names = tuple(_name(aliases.get(name, name)) for name in values)
    function = _AS_IN_R.get(called, "") if is_simple else ""
    return PythonCall(label, Place(), function, (None,) * len(names), names, code, functions)


def _code(tree: ast.expr, aliases: Mapping[str, str]) -> str:
    """A part of an expression as it was written, with its backticks."""
    copy = ast.parse(ast.unparse(tree), mode="eval")
    for node in ast.walk(copy):
        if isinstance(node, ast.Name) and aliases.get(node.id, node.id) != node.id:
            node.id = f"`{aliases[node.id]}`"
    return ast.unparse(copy)


def _names(tree: ast.expr) -> tuple[list[str], tuple[str, ...]]:
    """The names that may be columns, from left to right, and those of functions and modules."""
    nodes = list(ast.walk(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    heads = [call.func for call in calls] + [
        node.value
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("np", "contr")
    ]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    values = [(node.col_offset, node.id) for node in names if node not in heads]
    values += [
        (call.col_offset, str(argument.value))
        for call in calls
        for argument in call.args
        if ast.unparse(call.func) == "Q" and isinstance(argument, ast.Constant)
    ]
    codings = {name for name, value in TRANSFORMS.items() if isinstance(value, type)}
    return (
        list(dict.fromkeys(name for _, name in sorted(values) if name not in codings)),
        tuple(node.id for node in names),
    )


def codings_of(
    terms: Sequence[Sequence[str]], factors: Collection[str], has_intercept: bool
) -> list[list[dict[str, bool]]]:
    """For each term, its runs of columns: the variables in each, and whether they are in full.

    formulaic's rule is not R's, so formulaic is asked, on a frame of stand-ins.
    """
    labels = list(dict.fromkeys(label for term in terms for label in term))
    keys = {label: f"v{j}" for j, label in enumerate(labels)}
    two_levels, numbers = pd.Categorical([0, 1]), np.zeros(2)
    frame = pd.DataFrame({keys[k]: two_levels if k in factors else numbers for k in labels})
    own = [Term([Factor(keys[label]) for label in term]) for term in terms]
    intercept = [Term([Factor("1", eval_method="literal")])] * has_intercept
    matrix: Any = SimpleFormula(intercept + own).get_model_matrix(frame)
    return [
        [
            {labels[int(entry.factor.expr[1:])]: not entry.reduced for entry in run.factors}
            for run in term.scoped_terms
        ]
        for term in matrix.model_spec.structure[has_intercept:]
    ]
