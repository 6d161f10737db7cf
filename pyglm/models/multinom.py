"""The entry point `multinom`."""

from collections.abc import Mapping
from typing import Any

from pyglm.fitting.control import Control, as_control
from pyglm.fitting.multinomial import MultinomialModel
from pyglm.models.call import Call
from pyglm.models.multinom_result import MultinomialResult
from pyglm.sources.classes import class_response
from pyglm.sources.source import quietly


def multinom(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> MultinomialResult:
    """Fit a multinomial logit (softmax) model, as `nnet::multinom` does.

    The response is a factor, text, logical or numbers, whose first level is the baseline, or
    `cbind(a, b, c)` with a column of counts for each class. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> multinom("Species ~ Sepal.Width", datasets.load("iris")).coefficients.round(3)
                (Intercept)  Sepal.Width
    versicolor       18.858       -6.119
    virginica        12.997       -4.079
    """
    call = Call.of(
        "multinom",
        formula,
        data,
        env,
        weights=weights,
        subset=subset,
        na_action=na_action,
        contrasts=contrasts,
        control=control,
    )
    return _fit(call)


@quietly
def _fit(call: Call) -> MultinomialResult:
    control = as_control(call.arguments.get("control"))
    return MultinomialResult(MultinomialModel(call.sample(class_response), control), call, _fit)
