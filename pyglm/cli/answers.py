"""What the options ask of a fit."""

from argparse import Namespace
from typing import Any

from pyglm.errors import FitError, warn


def errors_asked(options: Namespace) -> dict[str, Any]:
    return {"vcov": options.vcov, "cluster": options.cluster}


def answers(fit: Any, options: Namespace) -> dict[str, Any]:
    """The summary and the tables that follow it, under their JSON keys."""
    robust = errors_asked(options)
    sections = {"summary": fit.summary(**robust)}
    for name in ("confint", "odds_ratios", "rate_ratios"):
        if getattr(options, name):
            sections[name] = getattr(fit, name)(options.level, **robust)
    if options.anova:
        sections["anova"] = fit.anova()
        if any(robust.values()):
            warn("--anova uses the model's own errors, not the robust ones.")
    return sections


def scale_of(fit: Any) -> str:
    """The response's, unless the model has no means, as a conditional likelihood has none."""
    try:
        fit._model.outcome.require("response")
    except FitError:
        return "link"
    return "response"


def save_plot(fit: Any, options: Namespace) -> None:
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    if options.curve:
        drawn = fit.plot_curve(
            options.curve, scale_of(fit), level=options.level, **errors_asked(options)
        )
    elif hasattr(fit, "plot"):
        drawn = fit.plot()
    else:
        drawn = fit.plot_coefficients(options.level, **errors_asked(options))
    try:
        drawn.figure.savefig(options.plot, dpi=150)
    finally:
        pyplot.close(drawn.figure)
