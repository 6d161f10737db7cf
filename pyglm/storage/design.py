"""The design of a linear predictor as fields of a file, with every coding written out."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from pyglm import limits
from pyglm.design.formula import Formula, Term
from pyglm.design.schema import Schema, TermColumns, Variable
from pyglm.rlang.contrasts import Coding
from pyglm.rlang.syntax import Blank, Node, Place
from pyglm.storage.fields import (
    COUNT,
    FLAG,
    TEXT,
    TEXTS,
    Field,
    array,
    listed,
    optional,
    record,
    require,
)
from pyglm.storage.values import CONTRAST, EXPRESSION, EXPRESSIONS


def _coding(**attributes: Any) -> Coding:
    coding = Coding(**attributes)
    count, indicated = len(coding.names), coding.indicated
    if indicated is None:
        is_whole = coding.matrix is not None and coding.matrix.shape == (coding.levels, count)
    else:
        is_whole = len(indicated) == count and bool(
            ((indicated >= 0) & (indicated < coding.levels)).all()
        )
    require(count and is_whole, "a coding does not match its levels")
    return coding


_CODING = record(
    _coding,
    {
        "levels": ("levels", COUNT),
        "suffixes": ("names", TEXTS),
        "indicated": ("indicated", optional(array(1, kinds="i"))),
        "matrix": ("matrix", optional(array(2))),
    },
)
_VARIABLE = record(
    Variable,
    {
        "expression": ("node", EXPRESSION),
        "levels": ("levels", optional(TEXTS)),
        "suffixes": ("suffixes", TEXTS),
        "contrast": ("contrast", optional(CONTRAST)),
    },
)
_TERM = record(
    SimpleNamespace,
    {"variables": ("labels", listed(TEXT)), "codings": ("codings", listed(optional(_CODING)))},
)


def _schema(
    response: Node | None,
    has_intercept: bool,
    variables: Sequence[Variable],
    terms: Sequence[Any],
    offsets: tuple[Node, ...],
) -> Schema:
    by_label, entries, width = {v.node.label: v for v in variables}, [], int(has_intercept)
    for term in terms:
        own = [by_label[label] for label in term.labels]
        pairs = list(zip(own, term.codings, strict=True))
        is_coded = all(len(v.levels or ()) == (c.levels if c else 0) for v, c in pairs)
        require(
            0 < len(own) <= limits.TERM_VARIABLES and is_coded,
            "a term does not match its variables",
        )
        count = math.prod(len(c.names if c else v.suffixes) for v, c in pairs)
        require(count and width + count <= limits.COLUMNS, "it has an impossible number of columns")
        columns = range(width, width := width + count)
        entries.append(TermColumns(Term(tuple(v.node for v in own)), term.codings, columns))
    nodes, model_terms = (*(v.node for v in variables), *offsets), tuple(e.term for e in entries)
    formula = Formula(response, Blank("", Place()), nodes, model_terms, offsets, has_intercept)
    return Schema(formula, by_label, tuple(entries), width)


_DESIGN = record(
    _schema,
    {
        "response": ("response", optional(EXPRESSION)),
        "intercept": ("has_intercept", FLAG),
        "variables": ("variables", listed(_VARIABLE)),
        "terms": ("terms", listed(_TERM)),
        "offsets": ("offsets", EXPRESSIONS),
    },
)


def _write_schema(schema: Schema) -> Any:
    terms = [
        SimpleNamespace(labels=[node.label for node in term.variables], codings=codings)
        for term, codings, _ in schema.terms
    ]
    formula = schema.formula
    return _DESIGN.write(
        SimpleNamespace(
            response=formula.response,
            has_intercept=formula.has_intercept,
            variables=schema.variables.values(),
            terms=terms,
            offsets=formula.offsets,
        )
    )


SCHEMA = Field(_write_schema, _DESIGN.read)
