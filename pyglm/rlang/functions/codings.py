"""Functions that choose a factor's contrasts."""

from collections.abc import Sequence

from pyglm import limits
from pyglm.frames.vectors import Contrast, Vector
from pyglm.rlang import contrasts
from pyglm.rlang.arguments import Arguments, r_function
from pyglm.rlang.functions.factors import as_factor
from pyglm.rlang.syntax import Name


@r_function(" ".join(contrasts.NAMES), "n base")
def _contrast_matrix(call: Arguments) -> Vector:
    levels: Sequence[str] = call.labels("n")
    if len(levels) < 2:
        levels = [str(k + 1) for k in range(call.whole("n", 2, limits.BASIS_COLUMNS))]
    if len(levels) > limits.BASIS_COLUMNS:
        raise call.error("n", f"no more than the limit of {limits.BASIS_COLUMNS:,} levels")
    request = Contrast(call.name, call.whole("base", 1, len(levels), 1))
    coding = contrasts.coding(request, levels, call.node.label)
    return Vector("number", coding.dense(), columns=coding.names)


@r_function("C", "object contr how.many base")
def _with_contrast(call: Arguments) -> Vector:
    factor = as_factor(call, call["object"])
    request = contrasts.default(factor.ordered)
    if "contr" in call:
        node = call["contr"]
        if isinstance(node, Name) and node.name not in call.scope.env:
            request = contrasts.named(node.name, node)
        elif (given := call.evaluate(node)).is_coded:
            request = contrasts.named(call.word("contr", ""), node)
        else:
            if given.per_row:
                raise call.error("contr", "a contrast's name or a matrix, not a column")
            request = Contrast(matrix=given.floats, columns=given.columns)
    how_many = call.whole("how.many", 1, limits.COLUMNS) if "how.many" in call else None
    base = call.whole("base", 1, limits.COLUMNS, 1)
    return factor._replace(contrast=request._replace(base=base, how_many=how_many))
