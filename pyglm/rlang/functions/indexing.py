"""`x[, j]` for the columns of a matrix, and `x[i]` for some values of a constant."""

from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Ints
from pyglm.errors import listing
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, r_function
from pyglm.rlang.syntax import Literal


def _positions(call: Arguments, parameter: str, count: int, names: Sequence[str] = ()) -> Ints:
    """The positions, from 0, that an index chooses among `count` by R's rules."""
    everything = np.arange(count)
    if parameter not in call:
        return everything
    node, whole = call[parameter], call["x"].label
    call.scope.expect_constant(node)
    index = call.value(parameter)
    if index.per_row or index.missing().any():
        raise node.error("an index must be a constant without NA: use ifelse(), or subset=")
    if index.kind == "text":
        wanted = call.labels(parameter)
        if unknown := [name for name in wanted if name not in names]:
            has = f"its names are {listing(names)}" if names else "it has no names, so count from 1"
            raise node.error(f"{whole} has nothing named {unknown[0]!r}: {has}")
        return np.array([names.index(name) for name in wanted])
    values = call.constants(parameter)
    if index.kind == "logical":
        if len(values) not in (1, count):
            raise node.error(f"give one TRUE or FALSE for each of the {count} in {whole}")
        return np.flatnonzero(np.broadcast_to(values, count))
    if not np.isin(values * np.sign(values[0]), everything + 1).all():
        raise node.error(
            f"an index of {whole} counts from 1 to {count}, or from -1 to -{count} to leave out"
        )
    chosen = np.abs(values).astype(np.intp) - 1
    return chosen if values[0] > 0 else np.delete(everything, chosen)


@r_function("[", "x i j drop")
def _index(call: Arguments) -> Vector:
    has_two_indices = sum(keyword != "drop" for keyword in call.node.keywords) == 3
    first = call.named.get("i")
    if not has_two_indices and isinstance(first, Literal) and isinstance(first.value, str):
        raise call.node.error("write a column's name alone, or a matrix's column as x[, \"name\"]")
    x = call.value("x")
    if x.per_row and (first or not has_two_indices):
        raise call.node.error(
            "rows cannot be indexed: choose them with subset=. A matrix's first column is x[, 1]"
        )
    if not has_two_indices:
        values = x.data.ravel("F")
        return x._replace(data=values[_positions(call, "i", len(values))], columns=())
    matrix = x.data if x.data.ndim == 2 else x.data[:, None]
    if first:
        matrix = matrix[_positions(call, "i", len(matrix))]
    chosen = _positions(call, "j", matrix.shape[1], x.columns)
    if not len(chosen):
        raise call.node.error(f"{call.node.label} leaves no columns")
    if len(chosen) == 1 and (call.flag("drop", True) or x.data.ndim == 1):
        return x._replace(data=matrix[:, chosen[0]], columns=())
    if x.is_coded:
        raise call.node.error(f"{call['x'].label} is not a matrix of numbers")
    names = tuple(x.columns[j] for j in chosen) if x.columns else ()
    return x._replace(data=matrix[:, chosen], columns=names)
