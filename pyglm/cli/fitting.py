"""From the options to the call that fits the model."""

from argparse import Namespace
from typing import Any

import pyglm
from pyglm.families.constructors import FAMILIES
from pyglm.interface.call import Named


def fit_model(data: Named, options: Namespace) -> Any:
    arguments = _given(options, "weights", "offset", "subset")
    if options.maxit is not None:
        arguments["control"] = pyglm.glm_control(maxit=options.maxit)
    if options.family == "multinomial":
        return pyglm.multinom(options.formula, data, **arguments)
    if options.family == "negative_binomial" and options.theta is None:
        return pyglm.glm_nb(options.formula, data, **arguments, **_given(options, "link"))
    make, details = FAMILIES[options.family], _given(options, "link", "variance", "theta")
    family = make(**details) if details else make  # Uncalled, it prints as R's bare `binomial`.
    return pyglm.glm(options.formula, data, family, **arguments, **_given(options, "method"))


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}
