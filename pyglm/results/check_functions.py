"""The function spellings of lmtest, AER and boot. Each calls the method of its name."""

from typing import Any

from pyglm.checks.cross_validation import CrossValidation
from pyglm.checks.dispersion import DispersionTest
from pyglm.errors import short_traceback
from pyglm.inference.tables import AnovaTable
from pyglm.results.generics import _part


@short_traceback
def lrtest(fit: Any, *others: Any) -> AnovaTable:
    """Likelihood-ratio tests between fits. See `fit.lrtest`."""
    table: AnovaTable = _part(fit, "lrtest")(*others)
    return table


@short_traceback
def dispersiontest(fit: Any, *args: Any, **kwargs: Any) -> DispersionTest:
    """The test of a Poisson fit's variance. See `fit.dispersiontest`."""
    test: DispersionTest = _part(fit, "dispersiontest")(*args, **kwargs)
    return test


@short_traceback
def cv_glm(fit: Any, *args: Any, **kwargs: Any) -> CrossValidation:
    """The prediction error by cross-validation. See `fit.cv_glm`."""
    result: CrossValidation = _part(fit, "cv_glm")(*args, **kwargs)
    return result
