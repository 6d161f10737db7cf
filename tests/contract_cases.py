"""One case for each kind of model, and the data that all of them are fitted to."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import pyglm
from pyglm.extend import MODELS

EXAMPLE = Path(__file__).parents[1] / "examples/betareg.py"


def _import_example():
    """It is taken out of the registry again, so that other tests see only pyglm's own models."""
    spec = importlib.util.spec_from_file_location("betareg", EXAMPLE)
    module = sys.modules["betareg"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return MODELS.pop("betareg")


BETAREG = _import_example()
REGISTERED = {**MODELS, "betareg": BETAREG}


def _data(rows=240):
    """`z` is for adding to a model, `w` has weights, and `g` has 20 groups of 12 rows."""
    rng = np.random.default_rng(12)
    x, z, noise = rng.normal(size=(3, rows))
    f = pd.Categorical(rng.choice(["a", "b", "c"], rows))
    eta = 0.6 * x + 0.5 * z + 0.3 * f.codes
    grade = pd.cut(eta + rng.logistic(size=rows), [-99, -0.5, 1, 99], labels=["lo", "mid", "up"])
    count = rng.negative_binomial(3, 3 / (3 + np.exp(1 + eta / 2)))
    columns = {
        "x": x,
        "z": z,
        "f": f,
        "g": np.arange(rows) // 12,
        "w": rng.integers(1, 4, rows),
        "shift": rng.uniform(-0.3, 0.3, rows),
        "number": eta + noise,
        "amount": rng.gamma(3, np.exp(eta / 2) / 3),
        "event": (rng.random(rows) < expit(eta - 0.5)).astype(int),
        "count": count,
        "sparse": count * (rng.random(rows) < expit(0.8 + 0.5 * x)),
        "grade": grade,
        "share": rng.beta(8 * expit(eta), 8 * expit(-eta)),
    }
    return pd.DataFrame(columns, index=np.arange(rows) * 2 + 100)


DATA = _data()


@dataclass(frozen=True, eq=False)
class Case:
    model: str
    formula: str
    arguments: dict = field(default_factory=dict)
    refuses: frozenset = frozenset()
    """Exactly the uses and arguments that this model has no meaning for."""
    same_likelihood: Callable | None = None
    """From a fit, one with the likelihood that its scores come from, where that is another."""
    information: str = "observed"
    """What its covariance inverts."""
    undefined: frozenset = frozenset()
    """The uses that give NaN, as they do in R."""
    nobs: int = len(DATA)

    def fit(self, data=DATA, formula=None, **arguments):
        function = REGISTERED[self.model].function
        return function(formula or self.formula, data, **self.arguments, **arguments)

    @property
    @cache  # noqa: B019
    def fitted(self):
        return self.fit()


def _theta_held(fit):
    return pyglm.glm(fit.formula, DATA, pyglm.negative_binomial(fit.theta))


NO_LEVERAGES = frozenset({"vcov HC3"})
LIKELIHOOD = {"lrtest", "lrtest null", "pseudo_r2"}
CLASSES = NO_LEVERAGES | {"plot_binned", "plot_lift"}
PENALIZED = NO_LEVERAGES | {"vcov HC1", "vcov clustered", "add1", "step", "own summary as R's"}
PENALIZED |= LIKELIHOOD
AVERAGES = {"avg_predictions", "avg_comparisons", "avg_slopes"}
NO_MEAN = AVERAGES | {
    "score",
    "plot_binned",
    "plot_lift",
    "predict response",
    "predict interval",
    "plot_curve",
}
ABSORBED = NO_LEVERAGES | {"Dask", "predict se_fit", "predict interval"}
ABSORBED |= {"emmeans", "emmeans pairs", "emmeans response", "avg_predictions"}
TIGHT = {"control": {"epsilon": 1e-14}}
"""As in R, a GLM's scores have the weights of the step before the last, which must be close."""
CASES = {
    "logistic": Case("glm", "event ~ x + f", {"family": "binomial"}),
    "gamma": Case("glm", "amount ~ x + f", {"family": pyglm.Gamma("log")}, information="expected"),
    "tweedie": Case(
        "glm",
        "sparse ~ x + f",
        {"family": pyglm.tweedie(1.5, 0), **TIGHT},
        refuses=LIKELIHOOD | {"step"},
        undefined={"aic", "bic", "glance"},
        information="expected",
    ),
    "firth": Case(
        "glm",
        "event ~ x + f",
        {"family": "binomial", "method": "firth"},
        PENALIZED,
        information="expected",
    ),
    "lm": Case("lm", "number ~ x + f"),
    "glm_nb": Case("glm_nb", "count ~ x + f", same_likelihood=_theta_held, information="expected"),
    "multinom": Case("multinom", "grade ~ x + f", refuses=CLASSES | {"offset"}),
    "polr": Case("polr", "grade ~ x + f", refuses=CLASSES),
    "polr cloglog": Case("polr", "grade ~ x + f", {"method": "cloglog"}, CLASSES),
    "zeroinfl": Case("zeroinfl", "sparse ~ x + f", refuses=NO_LEVERAGES),
    "zeroinfl negbin": Case("zeroinfl", "sparse ~ x + f | x", {"dist": "negbin"}, NO_LEVERAGES),
    "hurdle": Case("hurdle", "sparse ~ x + f | x", refuses=NO_LEVERAGES),
    "hurdle negbin": Case("hurdle", "sparse ~ x + f", {"dist": "negbin"}, NO_LEVERAGES),
    "clogit": Case(
        "clogit",
        "event ~ x + f + strata(g)",
        refuses=NO_LEVERAGES | NO_MEAN | {"weights"},
        nobs=DATA.event.sum(),
    ),
    "feols": Case("feols", "number ~ x + f | g", refuses=ABSORBED),
    "fepois": Case("fepois", "count ~ x + f | g", refuses=ABSORBED | AVERAGES),
    "feglm": Case(
        "feglm",
        "amount ~ x + f | g",
        {"family": pyglm.Gamma("log"), **TIGHT},
        ABSORBED | AVERAGES,
        information="expected",
    ),
    "betareg": Case("betareg", "share ~ x + f", refuses=NO_LEVERAGES),
}
