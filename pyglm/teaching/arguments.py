"""The arguments that the teaching functions share."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from pyglm.design.formula import FormulaLike
from pyglm.errors import PyglmError, one_of
from pyglm.families import Family
from pyglm.interface.call import Call

_OF_GLM = ("weights", "offset", "subset", "contrasts", "env")


def call_of(function: str, formula: FormulaLike, data: Any, options: Mapping[str, Any]) -> Call:
    for name in options:
        one_of(f"a further argument of {function}", name, _OF_GLM)
    arguments = dict(options)
    return Call.of(function, formula, data, arguments.pop("env", None), **arguments)


def positive(what: str, value: object) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not 0 < float(value) < math.inf
    ):
        raise PyglmError(f"{what} must be a positive number, not {value!r}.")
    return float(value)


def checked_dispersion(family: Family, dispersion: object) -> float:
    value = positive("dispersion", dispersion)
    if value != 1 and family.distribution and not family.distribution.has_scale:
        raise PyglmError(f"the {family.name} family has no dispersion to set: leave it out.")
    return value
