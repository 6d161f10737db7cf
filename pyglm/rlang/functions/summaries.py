"""Summaries of a whole column. Each is computed once, and new data gets the fitted value."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, r_function
from pyglm.rlang.quantiles import Gather, quantiles


def mean(gather: Gather) -> float:
    count, total = np.sum(gather(lambda x: (x.size, x.sum())), axis=0)
    return float(total / count)


def mean_square(gather: Gather, centre: float) -> float:
    count, total = np.sum(gather(lambda x: (x.size, np.square(x - centre).sum())), axis=0)
    return float(total / max(count - 1, 1))


def extremes(gather: Gather) -> Floats:
    ends = np.array(gather(lambda x: (x.min(initial=np.inf), x.max(initial=-np.inf))))
    return np.array([ends[:, 0].min(), ends[:, 1].max()])


def _median_deviation(gather: Gather) -> Floats:
    half = np.array([0.5])
    centre = quantiles(gather, half)
    return 1.4826 * quantiles(lambda summarize: gather(lambda x: summarize(abs(x - centre))), half)


_SUMMARIES: dict[str, Callable[[Gather], Any]] = {
    "mean": mean,
    "var": lambda gather: mean_square(gather, mean(gather)),
    "sd": lambda gather: math.sqrt(mean_square(gather, mean(gather))),
    "sum": lambda gather: np.sum(gather(np.sum)),
    "min": lambda gather: extremes(gather)[0],
    "max": lambda gather: extremes(gather)[1],
    "range": extremes,
    "median": lambda gather: quantiles(gather, np.array([0.5])),
    "mad": _median_deviation,
    "IQR": lambda gather: np.diff(quantiles(gather, np.array([0.25, 0.75]))),
}


def _summarized(call: Arguments, summary: Callable[[Gather], Any]) -> Vector:
    def learn() -> Any:
        counts = call.gather(call["x"], lambda x: (len(x.data), int(x.missing().sum())))
        rows, missing = np.sum(counts, axis=0)
        if missing == rows:
            raise call.error("x", "something with values, not empty or all missing")
        if missing and not call.flag("na.rm"):
            raise call.node.error(
                f"{call['x'].label} has missing values, so {call.node.label} is missing too: "
                "add na.rm = TRUE"
            )
        return summary(partial(call.gather_numbers, call["x"]))

    result = vectors.number(call.learn(learn))
    return result if call.name in ("var", "sd", "IQR", "mad") else result.like(call.value("x"))


@r_function(" ".join(_SUMMARIES), "x ... na.rm", summarizes=True)
def _summary(call: Arguments) -> Vector:
    if call.name == "var" and call.value("x").data.shape[1:] not in ((), (1,)):
        raise call.error("x", "one column, not a matrix")
    if call.rest:
        advice = f": for each row, use p{call.name}()" if call.name in ("min", "max") else ""
        raise call.rest[0][1].error(f"{call.name}() takes one column{advice}")
    return _summarized(call, _SUMMARIES[call.name])


@r_function("quantile", "x probs na.rm names", summarizes=True)
def _quantile(call: Arguments) -> Vector:
    probabilities = call.constants("probs") if "probs" in call else np.linspace(0, 1, 5)
    if not probabilities.size or (np.abs(probabilities - 0.5) > 0.5 + 1e-14).any():
        raise call.error("probs", "between 0 and 1")
    return _summarized(call, partial(quantiles, probabilities=probabilities.clip(0, 1)))


@r_function("length", "x", summarizes=True)
def _length(call: Arguments) -> Vector:
    return vectors.number(call.learn(lambda: sum(call.gather(call["x"], lambda x: x.data.size))))
