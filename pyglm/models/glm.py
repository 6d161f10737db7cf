"""The entry points: `glm` and `model_matrix`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.design import limits
from pyglm.errors import DataError, one_of
from pyglm.families import FamilyLike, as_family, gaussian
from pyglm.fitting.control import Control, as_control
from pyglm.fitting.firth import FirthModel
from pyglm.fitting.model import Model
from pyglm.models.call import Call
from pyglm.models.result import GLMResult
from pyglm.sources.block import Block
from pyglm.sources.responses import family_response
from pyglm.sources.source import quietly

_GAUSSIAN = replace(gaussian())
"""An object of its own, so that `Call:` can show the family only where it was given."""
_METHODS = {"irls": Model, "firth": FirthModel}


def glm(
    formula: str,
    data: Any,
    family: FamilyLike = _GAUSSIAN,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    start: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    method: str = "irls",
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> GLMResult:
    """Fit a generalized linear model, as R's `glm` does.

    `data` is a pandas, polars or Dask frame, or a dict of columns. `weights`, `offset` and
    `subset` are each an R expression over its columns, an array, or a Series aligned by index.
    `na_action` is "omit", "exclude" (per-row results keep a place for incomplete rows) or "fail".
    `contrasts` maps a factor to the name of a contrast or to a matrix. `method="firth"` keeps
    estimates finite under separation. `env` holds values and functions that the formula may name.

    >>> from pyglm import binomial, datasets
    >>> birthwt = datasets.load("birthwt")
    >>> glm("low ~ age", birthwt, family=binomial).coefficients.round(5).to_dict()
    {'(Intercept)': 0.38458, 'age': -0.05115}
    """
    call = Call.of(
        "glm",
        formula,
        data,
        env,
        family=None if family is _GAUSSIAN else family,
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        start=start,
        contrasts=contrasts,
        method=method,
        control=control,
    )
    return _fit(call)


@quietly
def _fit(call: Call) -> GLMResult:
    arguments = call.arguments
    family = as_family(arguments.get("family", gaussian))
    estimator = _METHODS[one_of("method", arguments.get("method", "irls"), _METHODS)]
    control = as_control(arguments.get("control"))
    sample = call.sample(partial(family_response, family))
    start = call.start(sample.schema.names)
    return GLMResult(estimator(sample, family, control, start), call, _fit)


def _written_out(block: Block) -> Floats:
    return block.columns(np.arange(block.layout.width))


def model_matrix(
    formula: str,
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
    source, names = sample.source, sample.schema.names
    if source.is_local and (problem := limits.shortfall(2.0 * source.rows * len(names))):
        raise DataError(f"this matrix {problem}. glm() itself never writes it out.")
    matrix: pd.DataFrame = source.per_row(_written_out, names, len(names))
    return matrix
