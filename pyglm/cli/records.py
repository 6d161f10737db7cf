"""A fit and its tables as strict JSON, with every digit."""

import dataclasses
import inspect
import json
import math
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyglm.cli.answers import errors_asked
from pyglm.cli.fitting import own_arguments
from pyglm.storage.family import FAMILY


def as_json(fit: Any, sections: Mapping[str, Any], notes: Sequence[str], options: Namespace) -> str:
    model, separation = fit._model, fit.separation
    saved = fit._stored.covariance if fit._stored else options
    document = {
        "call": fit.call,
        "formula": fit.formula,
        "model": fit._type.name,
        "family": options.family or _family(fit),
        "link": model.outcome.links[0],
        "vcov": saved.vcov or (model.cluster_type if saved.cluster else None),
        "cluster": saved.cluster,
        "level": options.level,
        "coefficients": fit.tidy(**errors_asked(options)).to_dict("records"),
        **_statistics(fit),
        **{key: _rows(key, table) for key, table in sections.items() if key != "summary"},
        "separation": separation and dataclasses.asdict(separation),
        "warnings": list(notes),
    }
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _family(fit: Any) -> str | None:
    """As --family names it, for a model that has that option."""
    has_option = "family" in own_arguments(fit._type.name)
    return FAMILY.write(fit.family)["name"] if has_option else None


def _statistics(fit: Any) -> dict[str, Any]:
    """Every property of the fit that is declared to be one number or one logical value."""
    return {
        name: getattr(fit, name)
        for name, member in inspect.getmembers(type(fit))
        if isinstance(member, property) and member.fget and not name.startswith("_")
        if inspect.get_annotations(member.fget).get("return") in (int, float, float | None, bool)
    }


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
