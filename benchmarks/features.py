"""What users call besides a large fit, each beside its R counterpart. To time another, add a row.

Both sides see `data`, `formula`, `new`, a scratch `file` and an untimed `fit`. Where both return
numbers, the first of them (column by column) are checked against each other.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd


@dataclass
class Scope:
    data: pd.DataFrame
    formula: str
    new: pd.DataFrame | None
    file: str
    fit: Any = None

    @property
    def pyglm(self):
        return import_module("pyglm")


@dataclass(frozen=True)
class Fitter:
    """One of pyglm's fitting functions, under its name in FITS, and the same fit in R."""

    family: str  # of the data
    r: str
    options: dict[str, str] = field(default_factory=dict)
    bar: str = ""  # added to the formula


FITS = {
    "glm": Fitter("binomial", "glm(formula, binomial, data)", {"family": "binomial"}),
    "lm": Fitter("gaussian", "lm(formula, data)"),
    "glm_nb": Fitter("negbin", "MASS::glm.nb(formula, data)"),
    "multinom": Fitter("multinomial", "nnet::multinom(formula, data, trace = FALSE)"),
    "polr": Fitter("ordinal", "MASS::polr(formula, data, Hess = TRUE)"),
    "zeroinfl": Fitter("zeros", "pscl::zeroinfl(formula, data)"),
    "hurdle": Fitter("zeros", "pscl::hurdle(formula, data)"),
    "clogit": Fitter("matched", "{library(survival); clogit(formula, data, method = 'breslow')}"),
    "feols": Fitter("gaussian", "fixest::feols(formula, data, nthreads = 0)", bar=" | id"),
}


def fit(name: str, scope: Scope):
    return getattr(scope.pyglm, name)(scope.formula, scope.data, **FITS[name].options)


@dataclass(frozen=True)
class Feature:
    name: str
    pyglm: Callable[[Scope], Any]
    r: str | None
    # The speed-up to reach on each size of data. None: fixed costs decide, so there is no target.
    targets: dict[str, float | None] = field(default_factory=lambda: {"small": 1, "large": 4})
    model: str = "glm"
    needs_fit: bool = True
    new_rows: int = 0
    set_up: Callable[[Scope], Any] | None = None  # off the clock
    r_set_up: str = "NULL"
    python_peers: dict[str, Callable[[Scope], Any]] = field(default_factory=dict)


ON_MEDIUM = {"small": 1, "medium": 4}
ON_LONG = {"small": 1, "long": 4}
GRID = {"(Intercept)": (-10, 0, 0.01), "hours": (-5, 5, 0.01)}


def _summary(s):
    return str(s.fit.summary())


def _predict(s):
    return s.fit.predict(s.new, type="response")


def _save(s):
    s.fit.save(s.file)


def _load(s):
    s.fit = s.pyglm.load(s.file)


def _reload(s):
    _save(s)
    _load(s)
    _predict(s)  # a served model has answered before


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


def _by_group(s):
    glm, groups = s.pyglm.glm, s.data.groupby("id")
    return groups.apply(lambda rows: glm(s.formula, rows, "binomial").coefficients)


def _sampling_study(s):
    import_module("pyglm.teaching").sampling_study(
        s.formula, s.data, coefficients=[-5, 0.2], replicates=10_000, seed=1
    ).estimates.mean()


def _grid_search(s):
    return import_module("pyglm.teaching").grid_search(s.formula, s.data, grid=GRID).coefficients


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


def _average(function, variable):
    def peer(s):
        return getattr(import_module("marginaleffects"), function)(s.fit, variable)["std_error"]

    return Feature(
        function,
        lambda s: getattr(s.fit, function)(variable).table["std_error"],
        f"marginaleffects::{function}(fit, variables = '{variable}', newdata = data)$std.error",
        {"small": 5, "large": 20},
        python_peers={"marginaleffects": peer},
    )


def _whole_fit(model, targets):
    def call(s):
        return fit(model, s).log_lik

    r = f"c(logLik({FITS[model].r}))"
    return Feature(model, call, r, targets, model, needs_fit=False)


def _methods(model):
    """R has no sequential `anova` of one `polr` or `zeroinfl` fit, so they time `drop1`."""
    tests = "drop1" if model in ("polr", "zeroinfl") else "anova"
    calls = {
        "summary": (_summary, "capture.output(summary(fit))"),
        "confint": (lambda s: s.fit.confint(), "as.matrix(suppressMessages(confint(fit)))"),
        tests: (lambda s: getattr(s.fit, tests)(), f"{tests}(fit)"),
    }
    if model == "feols":
        del calls[tests]
    return [Feature(f"{model}-{name}", *call, ON_LONG, model) for name, call in calls.items()]


_R_BOOT = """
    refit <- function(data, rows) coef(glm(formula, binomial, data[rows, ]))
    RhpcBLASctl::blas_set_num_threads(1)  # the processes have a core each
    found <- boot::boot(data, refit, 200, parallel = 'multicore', ncpus = cores)
    RhpcBLASctl::blas_set_num_threads(cores)
    found
"""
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
_R_GROUPS = "t(sapply(split(data, data$id), function(rows) coef(glm(formula, binomial, rows))))"
_R_PLOT = "png(file, 900, 800); par(mfrow = c(2, 2)); plot(fit); dev.off(); NULL"
_R_PREDICT = "predict(fit, new, type = 'response')"
_R_STUDY = """
    p <- plogis(-5 + 0.2 * data$hours)
    replicate(10000, {
      data$y <- rbinom(nrow(data), 1, p)
      coef(glm(y ~ hours, binomial, data))
    })
    NULL
"""
_R_SUMMARY = "capture.output(print(summary(fit), show.residuals = TRUE))"  # the same text
_R_SAVE = "saveRDS(fit, file, compress = FALSE)"

FEATURES = [
    Feature("groupby", _by_group, _R_GROUPS, {"groups": 2}, needs_fit=False),
    Feature("summary", _summary, _R_SUMMARY),
    Feature("predict-one", _predict, _R_PREDICT, {"small": 1}, new_rows=1),
    Feature("predict-million", _predict, _R_PREDICT, {"large": 4}, new_rows=1_000_000),
    Feature("confint", lambda s: s.fit.confint(), "suppressMessages(confint(fit))", ON_MEDIUM),
    Feature("anova", lambda s: s.fit.anova().table["Deviance"], "anova(fit)$Deviance", ON_MEDIUM),
    Feature("drop1", lambda s: s.fit.drop1().table["AIC"], "drop1(fit)$AIC", ON_MEDIUM),
    Feature("step", lambda s: s.fit.step().coefficients, "coef(step(fit, trace = 0))", ON_MEDIUM),
    Feature("influence", _influence, "influence.measures(fit)$infmat[, 'hat']"),
    Feature("HC3", lambda s: s.fit.vcov("HC3"), "sandwich::vcovHC(fit, 'HC3')"),
    Feature("cluster", lambda s: s.fit.vcov(cluster="id"), "sandwich::vcovCL(fit, data$id)"),
    Feature("plot", _plot_to_png, _R_PLOT, {"small": None, "large": 4}),
    Feature(
        "emmeans-pairs",
        lambda s: s.fit.emmeans("~ f0").pairs().table["p_value"],
        "summary(pairs(emmeans::emmeans(fit, ~ f0)))$p.value",
        {"small": 5, "large": 5},
    ),
    Feature("effect", lambda s: s.fit.effect("x0"), _R_EFFECT),
    _average("avg_comparisons", "f0"),
    _average("avg_slopes", "x0"),
    Feature(
        "regression_table",
        lambda s: str(s.fit.regression_table()),
        "broom::tidy(fit, conf.int = TRUE, exponentiate = TRUE)",  # gtsummary's numbers alone
        ON_LONG,
    ),
    Feature("bootstrap", lambda s: s.fit.bootstrap(200), _R_BOOT, {"small": 20, "medium": 20}),
    Feature(
        "cv_glm-leave-one-out",
        lambda s: s.pyglm.cv_glm(s.fit).delta,
        "boot::cv.glm(data, fit)$delta",
        {"small": 20},
    ),
    Feature(
        "cv_glm-10-fold",
        lambda s: s.pyglm.cv_glm(s.fit, K=10),
        "boot::cv.glm(data, fit, K = 10)",
        {"small": 20, "large": 20},
    ),
    Feature("save", _save, _R_SAVE),
    Feature("load", _load, "readRDS(file)", set_up=_save, r_set_up=_R_SAVE),
    Feature("predict-loaded", _predict, _R_PREDICT, {"small": 2}, new_rows=1, set_up=_reload),
    Feature(
        "firth",
        lambda s: s.pyglm.glm(s.formula, s.data, "binomial", method="firth").coefficients,
        "coef(logistf::logistf(formula, data, pl = FALSE))",
        needs_fit=False,
    ),
    Feature("sampling_study", _sampling_study, _R_STUDY, {"hours": 3}, needs_fit=False),
    Feature(
        "grid_search",
        _grid_search,
        None,
        {"hours": 20},
        needs_fit=False,
        python_peers={"numpy": _double_loop},
    ),
]

MODEL_FEATURES = [
    _whole_fit("glm_nb", {"small": 1, "large": 4}),
    _whole_fit("multinom", ON_MEDIUM),
    _whole_fit("hurdle", ON_LONG),
    *(
        feature
        for model in ("lm", "polr", "zeroinfl", "clogit", "feols")
        for feature in (_whole_fit(model, {"small": 1}), *_methods(model))
    ),
]
