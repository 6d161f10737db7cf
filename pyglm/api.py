"""The names that `import pyglm` offers."""

from pyglm.errors import (
    ConvergenceWarning,
    DataError,
    FitError,
    FormulaError,
    PyglmError,
    PyglmWarning,
    SeparationWarning,
)
from pyglm.families import (
    Family,
    Gamma,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    power,
    quasi,
    quasibinomial,
    quasipoisson,
    tweedie,
)
from pyglm.models.absorbed.fit import AbsorbedResult, feglm, feols, fepois
from pyglm.models.clogit.fit import MatchedResult, clogit
from pyglm.models.glm.fit import glm
from pyglm.models.glm.result import GLMResult
from pyglm.models.lm.fit import LinearResult, lm
from pyglm.models.multinom.fit import multinom
from pyglm.models.negbin.fit import glm_nb
from pyglm.models.polr.fit import OrdinalResult, polr
from pyglm.models.tweedie.profile import TweedieProfile, tweedie_profile
from pyglm.models.zeros.fit import TwoPartResult, hurdle, zeroinfl
from pyglm.optimize.control import glm_control
from pyglm.results.check_functions import cv_glm, dispersiontest, lrtest
from pyglm.results.generics import (
    AIC,
    BIC,
    add1,
    anova,
    coef,
    confint,
    deviance,
    drop1,
    fitted,
    logLik,
    nobs,
    predict,
    residuals,
    step,
    summary,
    update,
    vcov,
)
from pyglm.results.loading import load
from pyglm.results.means import delta_method, dose_p, emmeans, emtrends
from pyglm.results.model_matrix import model_matrix
from pyglm.results.paper_functions import (
    avg_comparisons,
    avg_predictions,
    avg_slopes,
    regression_table,
)
from pyglm.results.result import Result
from pyglm.results.side_by_side import compare

__all__ = [
    "AIC",
    "BIC",
    "AbsorbedResult",
    "ConvergenceWarning",
    "DataError",
    "Family",
    "FitError",
    "FormulaError",
    "GLMResult",
    "Gamma",
    "LinearResult",
    "MatchedResult",
    "OrdinalResult",
    "PyglmError",
    "PyglmWarning",
    "Result",
    "SeparationWarning",
    "TweedieProfile",
    "TwoPartResult",
    "add1",
    "anova",
    "avg_comparisons",
    "avg_predictions",
    "avg_slopes",
    "binomial",
    "clogit",
    "coef",
    "compare",
    "confint",
    "cv_glm",
    "delta_method",
    "deviance",
    "dispersiontest",
    "dose_p",
    "drop1",
    "emmeans",
    "emtrends",
    "feglm",
    "feols",
    "fepois",
    "fitted",
    "gaussian",
    "glm",
    "glm_control",
    "glm_nb",
    "hurdle",
    "inverse_gaussian",
    "lm",
    "load",
    "logLik",
    "lrtest",
    "model_matrix",
    "multinom",
    "negative_binomial",
    "nobs",
    "poisson",
    "polr",
    "power",
    "predict",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "regression_table",
    "residuals",
    "step",
    "summary",
    "tweedie",
    "tweedie_profile",
    "update",
    "vcov",
    "zeroinfl",
]
