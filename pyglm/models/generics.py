"""R's function spellings. Each passes its arguments to the method or attribute of that meaning."""

import math
from numbers import Real
from typing import Any

from pyglm.errors import PyglmError, warn
from pyglm.models.immutable import Immutable
from pyglm.models.multinom_summary import MultinomialSummary
from pyglm.models.summary import Summary
from pyglm.rformat import Frame


def _part(fit: object, name: str) -> Any:
    if not isinstance(fit, Immutable):
        raise PyglmError(f"{name} needs a fit from glm(), not a {type(fit).__name__}.")
    if not hasattr(type(fit), name):
        raise PyglmError(f"a {type(fit).__name__} has no {name}.")
    return getattr(fit, name)


def summary(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """R's `summary(fit)`.

    >>> summary(fit).iter
    4
    """
    return _part(fit, "summary")(*args, **kwargs)


def coef(fit: Any) -> Any:
    """The estimates of a fit, or the table of a summary.

    >>> round(float(coef(fit)["age"]), 5)
    -0.05115
    >>> coef(summary(fit)).columns.tolist()
    ['Estimate', 'Std. Error', 'z value', 'Pr(>|z|)']
    """
    if isinstance(fit, Summary | MultinomialSummary):
        return fit.coefficients
    return _part(fit, "coefficients")


def vcov(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """The covariance of the estimates.

    >>> vcov(fit).shape
    (2, 2)
    """
    return _part(fit, "vcov")(*args, **kwargs)


def confint(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Profile-likelihood intervals. As in R, the names of coefficients may come before the level.

    >>> confint(fit, "age", 0.9).index.tolist()
    ['age']
    >>> confint(fit).columns.tolist()
    ['2.5 %', '97.5 %']
    """
    if args and not isinstance(args[0], Real):
        return _part(fit, "confint")(*args[1:], parm=args[0], **kwargs)
    return _part(fit, "confint")(*args, **kwargs)


def predict(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Predictions.

    >>> predict(fit, {"age": [20]}, type="response").round(3).tolist()
    [0.346]
    """
    return _part(fit, "predict")(*args, **kwargs)


def fitted(fit: Any) -> Any:
    """The fitted means.

    >>> len(fitted(fit))
    189
    """
    return _part(fit, "fitted_values")


def residuals(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals.

    >>> len(residuals(fit, "pearson"))
    189
    """
    return _part(fit, "residuals")(*args, **kwargs)


def deviance(fit: Any) -> Any:
    """The residual deviance.

    >>> round(deviance(fit), 2)
    231.91
    """
    return _part(fit, "deviance")


def logLik(fit: Any) -> Any:
    """The log likelihood.

    >>> round(logLik(fit), 2)
    -115.96
    """
    return _part(fit, "log_lik")


def nobs(fit: Any) -> Any:
    """How many rows were used.

    >>> nobs(fit)
    189
    """
    return _part(fit, "nobs")


def anova(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Analysis of deviance of one fit, or between several.

    >>> anova(fit, fit.update(". ~ . + smoke")).table["Resid. Df"].tolist()
    [187.0, 186.0]
    """
    return _part(fit, "anova")(*args, **kwargs)


def drop1(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Single term deletions.

    >>> drop1(fit).table.index.tolist()
    ['<none>', 'age']
    """
    return _part(fit, "drop1")(*args, **kwargs)


def add1(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Single term additions.

    >>> add1(fit, "~ . + smoke").table.index.tolist()
    ['<none>', 'smoke']
    """
    return _part(fit, "add1")(*args, **kwargs)


def step(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Stepwise selection by AIC.

    >>> step(fit).formula
    'low ~ age'
    """
    return _part(fit, "step")(*args, **kwargs)


def update(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """A new fit with some arguments changed.

    >>> update(fit, ". ~ . - age").formula
    'low ~ 1'
    """
    return _part(fit, "update")(*args, **kwargs)


def _criteria(name: str, fits: tuple[Any, ...]) -> Any:
    values = [_part(fit, name.lower()) for fit in fits]
    if len(fits) == 1:
        return values[0]
    if len({fit.nobs for fit in fits}) > 1:
        warn(
            f"the models were fitted to different numbers of rows, so their {name}s do not compare."
        )
    df = [
        round((fit.aic + 2 * fit.log_lik) / 2) if math.isfinite(fit.aic) else math.nan
        for fit in fits
    ]
    return Frame({"df": df, name: values}, [fit.formula for fit in fits])


def AIC(fit: Any, *others: Any) -> Any:
    """Akaike's criterion; for several fits, a frame.

    >>> round(AIC(fit), 2)
    235.91
    """
    return _criteria("AIC", (fit, *others))


def BIC(fit: Any, *others: Any) -> Any:
    """Schwarz's criterion; for several fits, a frame.

    >>> round(BIC(fit), 1)
    242.4
    """
    return _criteria("BIC", (fit, *others))
