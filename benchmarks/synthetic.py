"""Seeded data for the workloads and the features."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from model import Model
from scipy.special import expit

SEED = 2006
SET_SIZE = 5  # one case and four controls


@dataclass(frozen=True)
class Recipe:
    rows: int
    numeric: int
    levels: tuple[int, ...]
    family: str
    options: dict = field(default_factory=dict)  # further fields of the Model


RECIPES = {
    "small": Recipe(200, 3, (3,), "binomial"),
    "medium": Recipe(20_000, 8, (5, 12), "binomial"),
    "tall": Recipe(1_000_000, 20, (), "binomial"),
    "wide": Recipe(100_000, 200, (), "binomial"),
    "factors": Recipe(1_000_000, 5, (8, 20, 50, 200), "poisson", {"offset": "log_exposure"}),
    "levels": Recipe(500_000, 5, (10, 2000), "poisson", {"offset": "log_exposure"}),
    "splines": Recipe(200_000, 5, (5,), "binomial", {"splines": ["x0", "x1"]}),
    "gamma": Recipe(1_000_000, 10, (6, 15), "gamma"),
    "linear": Recipe(1_000_000, 10, (6, 15), "gaussian"),
    "tweedie": Recipe(1_000_000, 10, (6, 15), "tweedie"),
    "ordinal": Recipe(200_000, 10, (6, 15), "ordinal"),
    "matched": Recipe(200_000, 10, (6, 15), "matched"),
    "zeros": Recipe(200_000, 10, (6, 15), "zeros", {"zero_terms": ["x0", "x1", "x2", "f0"]}),
}
SIZES = {
    "small": RECIPES["small"],
    "long": replace(RECIPES["small"], rows=20_000),
    "medium": RECIPES["medium"],
    "large": replace(RECIPES["medium"], rows=100_000),
    "groups": replace(RECIPES["small"], rows=1_000_000),
}


def workload(name: str, scale: float = 1) -> tuple[pd.DataFrame, Model]:
    panels = {"gravity": _gravity, "workers": _workers}
    if name in panels:
        return panels[name](np.random.default_rng(SEED), scale)
    return generate(RECIPES[name], scale)


def generate(recipe: Recipe, scale: float = 1) -> tuple[pd.DataFrame, Model]:
    """Draw a frame, and describe the model to fit to it."""
    rng = np.random.default_rng(SEED)
    rows = max(round(recipe.rows * scale / SET_SIZE) * SET_SIZE, min(recipe.rows, 200))
    numbers, number_effect = _correlated_numbers(rng, rows, recipe.numeric)
    factors, factor_effect = _uneven_factors(rng, rows, recipe.levels)
    response = _response(rng, recipe.family, number_effect + factor_effect, numbers)
    model = Model(list(numbers), list(factors), recipe.family, **recipe.options)
    return pd.DataFrame(numbers | factors | response), model


def for_features(size: str, family: str, scale: float = 1) -> tuple[pd.DataFrame, Model]:
    """A frame of that size, with an `id` for every 10 rows, or every 100 in `groups`."""
    if size == "hours":
        frame = pd.DataFrame({"hours": np.arange(6.0, 41, 2), "y": 0.0})
        frame.loc[[5, 10, 13, 14, 15, 16, 17], "y"] = 1.0  # D. B. Rowe's study hours
        return frame, Model(["hours"], [], "binomial")
    frame, model = generate(replace(SIZES[size], family=family), scale)
    ids = np.arange(len(frame)) // (100 if size == "groups" else 10)
    return frame.assign(id=np.random.default_rng(SEED).permutation(ids)), model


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


def _response(rng, family, effect, numbers):
    rows, others = len(effect), {}
    match family:
        case "binomial":
            y = rng.binomial(1, expit(effect - 0.5))
        case "gaussian":
            y = rng.normal(effect)
        case "gamma":
            y = np.exp(3 + effect) * rng.gamma(2, 1 / 2, rows)
        case "poisson":
            exposure = rng.uniform(0.2, 2, rows)
            y = rng.poisson(exposure * np.exp(effect - 0.7))
            others["log_exposure"] = np.log(exposure)
        case "tweedie":  # a Poisson number of gamma claims
            root = np.exp(effect / 2)
            y = 50 * root * rng.gamma(2 * rng.poisson(0.4 * root))
        case "negbin" | "zeros":
            y = rng.negative_binomial(2, expit(-effect))
            if family == "zeros":
                contrast = numbers["x0"] / numbers["x0"].std() - numbers["x1"] / numbers["x1"].std()
                y *= rng.binomial(1, expit(1 - (contrast - contrast.mean()) / 2))
        case "matched":
            cases = rng.gumbel(effect).reshape(-1, SET_SIZE).argmax(axis=1)
            y = np.eye(SET_SIZE)[cases].ravel()
            others["set"] = np.repeat(np.arange(len(cases)), SET_SIZE)
        case "ordinal":
            grades = np.digitize(rng.logistic(effect), [-1.5, -0.4, 0.5, 1.8])
            return {"y": pd.Categorical.from_codes(grades, list("abcde"), ordered=True)}
        case "multinomial":
            choices = rng.gumbel(np.outer(effect, [0, 1, -1, 0.4])).argmax(axis=1)
            return {"y": pd.Categorical.from_codes(choices, list("abcd"))}
    return {"y": y.astype(float)} | others


def _gravity(rng, scale):
    """Trade among 150 countries over 20 years. Pairs that trade more sign a deal sooner."""
    countries, years = round(150 * scale**0.5), 20
    shape = (countries, countries, years)
    affinity = rng.normal(size=(countries, countries, 1))
    deal = np.arange(years) > rng.uniform(0, 50, affinity.shape) - 4 * affinity
    tariff = rng.gamma(2, 0.05, shape) * np.where(deal, 0.3, 1)
    walks = rng.normal(0, 0.15, (2, countries, years)).cumsum(axis=2)
    supply, demand = walks + rng.normal(size=(2, countries, 1))
    mean = np.exp(1 + 0.3 * deal - 2 * tariff + affinity + supply[:, None] + demand)
    columns = {"y": rng.negative_binomial(4, 4 / (4 + mean)), "deal": deal, "tariff": tariff}
    frame = pd.DataFrame({name: cube.ravel().astype(float) for name, cube in columns.items()})
    frame["exporter"], frame["importer"], frame["year"] = np.unravel_index(frame.index, shape)
    absorbed = ["exporter^year", "importer^year", "exporter^importer"]
    return frame, Model(["deal", "tariff"], [], "poisson", absorbed=absorbed)


def _workers(rng, scale):
    """100,000 workers over 10 years. Few move, most to a nearby firm, so links are weak."""
    shape, firms = (round(100_000 * scale), 10), round(10_000 * scale)
    jumps = rng.binomial(1, 0.08, shape) * np.rint(30 * rng.standard_t(2, shape)).astype(int)
    jumps[:, 0] = rng.integers(firms, size=shape[0])
    firm = jumps.cumsum(axis=1).ravel() % firms
    worker, year = np.unravel_index(np.arange(len(firm)), shape)
    ability, premium = rng.normal(size=shape[0])[worker], rng.normal(size=firms)[firm]
    x0, x1 = rng.normal(0.3 * premium), rng.normal(0.3 * premium)
    y = rng.normal(x0 / 2 - x1 / 5 + ability + premium + year / 50)
    effects = {"worker": worker, "firm": firm, "year": year}
    frame = pd.DataFrame({"y": y, "x0": x0, "x1": x1} | effects)
    return frame, Model(["x0", "x1"], [], "gaussian", absorbed=list(effects))
