"""What users call besides `glm`, each beside its R counterpart. To time another, add a row.

Both sides see `data`, `formula`, `new` and an untimed `fit`. Where both return numbers, the
first of them (column by column) are checked against each other.
"""

import importlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from model import Model

ON_LARGE = {"small": 2, "large": 4}
ON_MEDIUM = {"small": 2, "medium": 4}
GRID = {"(Intercept)": (-10, 0, 0.01), "hours": (-5, 5, 0.01)}


@dataclass
class Scope:
    data: pd.DataFrame
    model: Model
    new: pd.DataFrame | None
    fit: Any = None

    @property
    def pyglm(self):
        return importlib.import_module("pyglm")

    @property
    def teaching(self):
        return importlib.import_module("pyglm.teaching")


@dataclass(frozen=True)
class Feature:
    name: str
    pyglm: Callable[[Scope], Any]
    r: str | None = None
    targets: dict[str, float] = field(default_factory=ON_LARGE.copy)  # speed-up, by data set
    new_rows: int = 0
    numpy: Callable[[Scope], Any] | None = None  # a peer in place of R


def _influence(s):
    fit = s.fit
    return (fit.hatvalues(), fit.dfbetas(), fit.dffits(), fit.covratio(), fit.cooks_distance())[0]


def _plot_to_png(s):
    from matplotlib import pyplot

    s.fit.plot()
    figure = pyplot.gcf()
    figure.set_size_inches(9, 8)
    figure.savefig(io.BytesIO(), format="png", dpi=100)
    pyplot.close("all")


def _sampling_study(s):
    s.teaching.sampling_study(
        s.model.formula(), s.data, coefficients=[-5, 0.2], replicates=10_000, seed=1
    ).estimates.mean()


def _double_loop(s):
    x, y = s.data["hours"].to_numpy(), s.data["y"].to_numpy()
    intercepts, slopes = (np.linspace(low, high, 1001) for low, high, _ in GRID.values())
    surface = np.empty((1001, 1001))
    for i, intercept in enumerate(intercepts):
        for j, slope in enumerate(slopes):
            eta = intercept + slope * x
            surface[i, j] = np.sum(y * eta - np.log1p(np.exp(eta)))
    i, j = np.unravel_index(surface.argmax(), surface.shape)
    return intercepts[i], slopes[j]


_R_EFFECT = """
    before <- model.matrix(fit)
    after <- model.matrix(formula, transform(data, x0 = x0 + 1))
    p0 <- plogis(drop(before %*% coef(fit)))
    p1 <- plogis(drop(after %*% coef(fit)))
    link <- colMeans(after - before)
    response <- drop(crossprod(after, p1 * (1 - p1)) - crossprod(before, p0 * (1 - p0)))
    gradient <- rbind(link, response / nrow(data))
    se <- sqrt(rowSums((gradient %*% vcov(fit)) * gradient))
    table <- c(sum(link * coef(fit)), mean(p1 - p0)) + outer(se, qnorm(c(0.5, 0.025, 0.975)))
    rbind(table[1, ], exp(table[1, ]), table[2, ])
"""
_R_STUDY = """
    p <- plogis(-5 + 0.2 * data$hours)
    replicate(10000, {
      data$y <- rbinom(nrow(data), 1, p)
      coef(glm(y ~ hours, binomial, data))
    })
    NULL
"""
_R_SUMMARY = "capture.output(print(summary(fit), show.residuals = TRUE))"  # The same text.
_R_PLOT = "png(png_file, 900, 800); par(mfrow = c(2, 2)); plot(fit); dev.off(); NULL"
_R_PREDICT = "predict(fit, new, type = 'response')"


def _predict(s):
    return s.fit.predict(s.new, type="response")


FEATURES = [
    Feature("summary", lambda s: str(s.fit.summary()), _R_SUMMARY),
    Feature("predict-one", _predict, _R_PREDICT, {"small": 2}, new_rows=1),
    Feature("predict-million", _predict, _R_PREDICT, {"large": 4}, new_rows=1_000_000),
    Feature("confint", lambda s: s.fit.confint(), "suppressMessages(confint(fit))", ON_MEDIUM),
    Feature("anova", lambda s: s.fit.anova().table["Deviance"], "anova(fit)$Deviance", ON_MEDIUM),
    Feature("drop1", lambda s: s.fit.drop1().table["AIC"], "drop1(fit)$AIC", ON_MEDIUM),
    Feature("step", lambda s: s.fit.step().coefficients, "coef(step(fit, trace = 0))", ON_MEDIUM),
    Feature("influence", _influence, "influence.measures(fit)$infmat[, 'hat']"),
    Feature("HC3", lambda s: s.fit.vcov("HC3"), "sandwich::vcovHC(fit, 'HC3')"),
    Feature("cluster", lambda s: s.fit.vcov(cluster="id"), "sandwich::vcovCL(fit, data$id)"),
    Feature("effect", lambda s: s.fit.effect("x0"), _R_EFFECT),
    Feature(
        "firth",
        lambda s: s.pyglm.glm(s.model.formula(), s.data, "binomial", method="firth").coefficients,
        "coef(logistf::logistf(formula, data, pl = FALSE))",
    ),
    Feature(
        "glm_nb",
        lambda s: s.pyglm.glm_nb(s.model.formula("count"), s.data).coefficients,
        "coef(MASS::glm.nb(update(formula, count ~ .), data))",
    ),
    Feature(
        "multinom",
        lambda s: s.pyglm.multinom(s.model.formula("choice"), s.data).deviance,
        "deviance(nnet::multinom(update(formula, choice ~ .), data, trace = FALSE))",
    ),
    Feature("plot", _plot_to_png, _R_PLOT),
    Feature("sampling-study", _sampling_study, _R_STUDY, {"hours": 3}),
    Feature(
        "grid",
        lambda s: s.teaching.grid_search(s.model.formula(), s.data, grid=GRID).coefficients,
        targets={"hours": 20},
        numpy=_double_loop,
    ),
]
