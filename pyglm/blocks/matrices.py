"""A design and its variables written out, as R's `model.matrix` and `model.frame` give them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pyglm import limits
from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import Source, quietly
from pyglm.blocks.spec import DesignSpec
from pyglm.blocks.whole_rows import not_in_memory
from pyglm.design.schema import Schema
from pyglm.errors import DataError
from pyglm.frames import vectors
from pyglm.rformat import Frame
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Name, Node


def _written_out(block: Block) -> Floats:
    return block.columns(np.arange(block.layout.width))


def design_matrix(source: Source, schema: Schema) -> pd.DataFrame:
    if source.is_local and (problem := limits.shortfall(2.0 * source.rows * schema.width)):
        raise DataError(f"this matrix {problem}. A fit never writes it out.")
    matrix: pd.DataFrame = source.per_row(_written_out, schema.names, schema.width)
    return matrix


def variables_frame(sample: Sample) -> pd.DataFrame:
    """With the response first, and then R's `(weights)` and `(offset)` columns."""
    request = sample.request
    formula = request.model_formula
    nodes = [
        formula.main.response,
        *(n for p in formula.parts for n in p.variables),
        *formula.groups,
    ]
    named = _named(filter(None, nodes))
    named |= {k: n for k, n in (("(weights)", request.weights), ("(offset)", request.offset)) if n}
    scope = sample.scope.forked()
    used = sample.recipe.selection.rows(scope).used
    return _frame(named, scope, used, sample.schemas)


def new_variables_frame(spec: DesignSpec, data: object) -> pd.DataFrame:
    formulas = [schema.formula for schema in spec.schemas]
    nodes = [node for formula in formulas for node in (*formula.predictors, *formula.offsets)]
    return _frame(_named(nodes), spec.scope(data), None, spec.schemas)


def _named(nodes: Iterable[Node]) -> dict[str, Node]:
    return {node.name if isinstance(node, Name) else node.label: node for node in nodes}


@quietly
def _frame(
    named: dict[str, Node], scope: Scope, used: Bools | None, schemas: Iterable[Schema]
) -> Frame:
    """A matrix variable, such as a spline basis, has a column for each of its own."""
    if not scope.is_whole:
        raise not_in_memory("model_frame()")
    levels = {label: v.levels for schema in schemas for label, v in schema.variables.items()}
    columns: dict[str, Any] = {}
    for name, node in named.items():
        vector = per_row(node, scope)
        if vector.is_coded and (fitted := levels.get(node.label)):
            vector = scope.within_levels(vector, fitted, name, used)
        vector = vector if used is None else vector._replace(data=vector.data[used])
        if vector.data.ndim == 1:
            columns[name] = vectors.to_python(vector._replace(per_row=True))
            continue
        for j, values in enumerate(vector.data.T):
            columns[f"{name}{vector.columns[j] if vector.columns else j + 1}"] = values
    index = scope.table.index if used is None else scope.table.index[used]
    return Frame(pd.DataFrame(columns, pd.RangeIndex(len(index)), copy=True).set_axis(index))
