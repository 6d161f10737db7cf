"""R's `model.matrix`, for a formula with no fit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pyglm.blocks.matrices import design_matrix
from pyglm.design.formula import FormulaLike
from pyglm.errors import short_traceback
from pyglm.interface.call import Call


@short_traceback
def model_matrix(
    formula: FormulaLike,
    data: Any,
    *,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """R's design matrix, with R's column names, on the complete rows.

    >>> model_matrix("~ f + I(x^2)", {"f": ["a", "b"], "x": [2, 3]})
       (Intercept)   fb  I(x^2)
    0          1.0  0.0     4.0
    1          1.0  1.0     9.0
    """
    sample = Call.of("model.matrix", formula, data, env, contrasts=contrasts).sample(None)
    return design_matrix(sample.source, sample.schema)
