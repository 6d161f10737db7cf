"""R's function spellings. Each passes its arguments to the method or attribute of that meaning."""

import math
from numbers import Real
from typing import Any

from pyglm.errors import PyglmError, caller, short_traceback, warn
from pyglm.results.result import Result
from pyglm.results.summary import Summary
from pyglm.rformat import Frame


def _part(fit: object, name: str) -> Any:
    if not isinstance(fit, Result):
        raise PyglmError(f"{name} needs a fitted model, not a {type(fit).__name__}.")
    return getattr(fit, name)


@short_traceback
def summary(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """R's `summary(fit)`."""
    return _part(fit, "summary")(*args, **kwargs)


@short_traceback
def coef(fit: Any) -> Any:
    """The estimates of a fit, or the table of a summary."""
    if isinstance(fit, Summary):
        return fit.coefficients
    return _part(fit, "coefficients")


@short_traceback
def vcov(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """The covariance of the estimates."""
    return _part(fit, "vcov")(*args, **kwargs)


@short_traceback
def confint(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Confidence intervals. As in R, the names of coefficients may come before the level."""
    if args and not isinstance(args[0], Real):
        return _part(fit, "confint")(*args[1:], parm=args[0], **kwargs)
    return _part(fit, "confint")(*args, **kwargs)


@short_traceback
def predict(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Predictions."""
    return _part(fit, "predict")(*args, **kwargs)


@short_traceback
def fitted(fit: Any) -> Any:
    """The fitted means."""
    return _part(fit, "fitted_values")


@short_traceback
def residuals(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals."""
    return _part(fit, "residuals")(*args, **kwargs)


@short_traceback
def deviance(fit: Any) -> float:
    """The residual deviance."""
    return float(_part(fit, "deviance"))


@short_traceback
def logLik(fit: Any) -> float:
    """The log likelihood."""
    return float(_part(fit, "log_lik"))


@short_traceback
def nobs(fit: Any) -> Any:
    """How many rows were used."""
    return _part(fit, "nobs")


@short_traceback
def anova(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Analysis of deviance of one fit, or between several."""
    return _part(fit, "anova")(*args, **kwargs)


@short_traceback
def drop1(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Single term deletions."""
    return _part(fit, "drop1")(*args, **kwargs)


@short_traceback
def add1(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Single term additions."""
    return _part(fit, "add1")(*args, **kwargs)


@short_traceback
def step(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """Stepwise selection by AIC."""
    return _part(fit, "step")(*args, **kwargs)


@short_traceback
def update(fit: Any, *args: Any, **kwargs: Any) -> Any:
    """A new fit with some arguments changed."""
    return _part(fit, "update")(*args, **kwargs)


def _row_names(fits: tuple[Any, ...]) -> list[str]:
    """As in R, the caller's variables. A fit with none, or given twice, is numbered."""
    frame = caller()[0]
    variables = [*frame.f_locals.items(), *frame.f_globals.items()]
    names: list[str] = []
    for number, fit in enumerate(fits, 1):
        own = (n for n, held in variables if held is fit and n[0] != "_" and n not in names)
        names.append(next(own, f"model {number}"))
    return names


def _criteria(name: str, fits: tuple[Any, ...]) -> Any:
    values = [_part(fit, name.lower()) for fit in fits]
    if len(fits) == 1:
        return values[0]
    if len({fit.nobs for fit in fits}) > 1:
        warn(
            f"the models were fitted to different numbers of rows, so their {name}s do not compare."
        )
    df = [fit._model.parameter_count if math.isfinite(fit.aic) else math.nan for fit in fits]
    rows = _row_names(fits)
    table = Frame({"df": df, name: values}, rows)
    for row, fit in zip(rows, fits, strict=True):
        table = table.with_note(f"{row}: {fit.formula}; {fit._model.description}")
    return table


@short_traceback
def AIC(fit: Any, *others: Any) -> Any:
    """Akaike's criterion; for several fits, a frame."""
    return _criteria("AIC", (fit, *others))


@short_traceback
def BIC(fit: Any, *others: Any) -> Any:
    """Schwarz's criterion; for several fits, a frame."""
    return _criteria("BIC", (fit, *others))
