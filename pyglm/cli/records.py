"""A fit and its tables as strict JSON, with every digit."""

import dataclasses
import json
import math
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

_STATISTICS = (
    *("nobs", "rank", "df_residual", "df_null", "deviance", "null_deviance", "dispersion"),
    *("log_lik", "aic", "bic", "theta", "theta_se", "iter", "converged"),
)


def as_json(fit: Any, sections: Mapping[str, Any], notes: Sequence[str], options: Namespace) -> str:
    is_glm = options.family != "multinomial"
    separation = fit.separation
    document = {
        "call": fit.call,
        "formula": fit.formula,
        "family": options.family,
        "link": fit.family.link.name if is_glm else "logit",
        "vcov": options.vcov or ("HC0" if options.cluster else None),
        "cluster": options.cluster,
        "level": options.level,
        "coefficients": _coefficients(fit, options).to_dict("records"),
        **{name: getattr(fit, name) for name in _STATISTICS if hasattr(fit, name)},
        **{key: _rows(key, table) for key, table in sections.items() if key != "summary"},
        "separation": separation and dataclasses.asdict(separation),
        "warnings": list(notes),
    }
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _coefficients(fit: Any, options: Namespace) -> Any:
    if options.family == "multinomial":
        return fit.tidy()
    return fit.tidy(vcov=options.vcov, cluster=options.cluster)


def _rows(key: str, table: Any) -> Any:
    frame = pd.DataFrame(table.table if key == "anova" else table)
    if key == "confint":
        frame = frame.set_axis(["lower", "upper"], axis="columns")
    if key != "predictions":
        frame = frame.reset_index(names="term")
    return frame.to_dict("records")


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity: both become null."""
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
