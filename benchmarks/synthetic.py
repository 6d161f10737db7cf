"""Seeded data: the seven workloads, other shapes of data, and frames for the features."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from model import Model
from scipy.special import expit, ndtr


@dataclass(frozen=True)
class Recipe:
    rows: int
    numeric: int
    levels: tuple[int, ...]
    family: str
    options: dict = field(default_factory=dict)  # further fields of the Model


WORKLOADS = {
    "small": Recipe(200, 3, (3,), "binomial"),
    "medium": Recipe(20_000, 8, (5, 12), "binomial"),
    "tall": Recipe(1_000_000, 20, (), "binomial"),
    "wide": Recipe(100_000, 200, (), "binomial"),
    "factors": Recipe(1_000_000, 5, (8, 20, 50, 200), "poisson"),
    "levels": Recipe(500_000, 5, (10, 2000), "poisson"),
    "gamma": Recipe(1_000_000, 10, (6, 15), "gamma"),
}

_CROSSED = [("f0", "f1"), ("x0", "f0"), ("x1", "x2")]
SHAPES = {
    "text": Recipe(200_000, 6, (5, 12), "binomial", {"text": True}),
    "interactions": Recipe(200_000, 5, (4, 6), "poisson", {"interactions": _CROSSED}),
    "splines": Recipe(200_000, 5, (5,), "binomial", {"splines": ["x0", "x1"]}),
    "weights": Recipe(200_000, 8, (7,), "poisson", {"weights": "w"}),
    "missing": Recipe(200_000, 8, (7,), "binomial", {"missing": True}),
    "probit": Recipe(200_000, 8, (7,), "binomial", {"link": "probit"}),
    "cbind": Recipe(200_000, 8, (7,), "binomial", {"cbind": True, "weights": "w"}),
    "polars": Recipe(200_000, 6, (5, 12), "binomial", {"polars": True}),
    "5-thousand": Recipe(5_000, 6, (4, 9), "binomial"),
    "10-million": Recipe(10_000_000, 4, (3,), "binomial"),
}

FEATURE_DATA = {
    "small": WORKLOADS["small"],
    "medium": WORKLOADS["medium"],
    "large": replace(WORKLOADS["medium"], rows=100_000),
}


def generate(recipe: Recipe, scale: float = 1) -> tuple[pd.DataFrame, Model]:
    """Draw a frame, and describe the model to fit to it."""
    rng = np.random.default_rng(2006)
    rows = round(recipe.rows * scale)
    numbers, number_effect = _correlated_numbers(rng, rows, recipe.numeric)
    factors, factor_effect = _uneven_factors(rng, rows, recipe.levels)
    offset = "log_exposure" if recipe.family == "poisson" else None
    model = Model(list(numbers), list(factors), recipe.family, offset=offset, **recipe.options)
    frame = pd.DataFrame(numbers | factors | _response(rng, number_effect + factor_effect, model))
    if model.text:
        frame = frame.astype(dict.fromkeys(factors, "str"))
    if model.missing:
        for name in ("x0", "x1", "f0"):
            frame[name] = frame[name].mask(rng.random(rows) < 0.03)
    return frame, model


def for_features(name: str) -> tuple[pd.DataFrame, Model]:
    """A binomial frame, with clusters (`id`), overdispersed `count` and a four-way `choice`."""
    if name == "hours":
        frame = pd.DataFrame({"hours": np.arange(6.0, 41, 2), "y": 0.0})
        frame.loc[[5, 10, 13, 14, 15, 16, 17], "y"] = 1.0  # D. B. Rowe's study hours
        return frame, Model(["hours"], [], "binomial")
    frame, model = generate(FEATURE_DATA[name])
    rng, rows = np.random.default_rng(149), len(frame)
    signal = ((frame["x0"] - frame["x0"].mean()) / frame["x0"].std()).to_numpy()
    utility = np.outer(signal, [0, 0.5, -0.5, 0.2]) + rng.gumbel(size=(rows, 4))
    return frame.assign(
        id=rng.integers(rows // 10, size=rows).astype(float),
        count=rng.poisson(rng.gamma(2, np.exp(1 + 0.4 * signal) / 2)).astype(float),
        choice=pd.Categorical.from_codes(utility.argmax(axis=1), list("abcd")),
    ), model


def _correlated_numbers(rng, rows, count):
    """Columns that share one normal component, each on its own scale and far from zero."""
    standard = rng.standard_normal((count, rows)) + rng.standard_normal(rows) / 2
    slopes = rng.normal(0, 0.6 / count**0.5, count)
    columns = standard * rng.uniform(0.5, 20, (count, 1)) + rng.uniform(-50, 50, (count, 1))
    return {f"x{j}": column for j, column in enumerate(columns)}, slopes @ standard


def _uneven_factors(rng, rows, levels):
    columns, effect = {}, 0
    for j, count in enumerate(levels):
        shares = rng.gamma(8, size=count)  # normalised, these are Dirichlet(8)
        codes = rng.choice(count, size=rows, p=shares / shares.sum())
        columns[f"f{j}"] = pd.Categorical.from_codes(codes, [f"L{k:04}" for k in range(count)])
        effect += rng.normal(0, 0.25, count).take(codes)
    return columns, effect


def _response(rng, effect, model):
    weights = {model.weights: rng.integers(1, 10, len(effect))} if model.weights else {}
    if model.family == "gamma":
        columns = {"y": np.exp(3 + effect) * rng.gamma(2, 1 / 2, len(effect))}
    elif model.family == "poisson":
        exposure = rng.uniform(0.2, 2, len(effect))
        counts = rng.poisson(exposure * np.exp(effect - 0.7))
        columns = {"y": counts, model.offset: np.log(exposure)}
    else:
        trials = weights[model.weights] if model.cbind else 1
        successes = rng.binomial(trials, (ndtr if model.link == "probit" else expit)(effect - 0.5))
        columns = {"y": successes / trials}
        if model.cbind:
            columns |= {"successes": successes, "failures": trials - successes}
    return {name: values.astype(float) for name, values in (columns | weights).items()}
