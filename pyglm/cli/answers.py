"""What the options ask of a fit."""

from argparse import Namespace
from typing import Any

import pandas as pd

from pyglm.cli.reading import Needs
from pyglm.errors import FitError, warn
from pyglm.frames.vectors import label_of
from pyglm.rformat import Frame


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


def _scale(fit: Any) -> str:
    """The response's, unless the model has no means, as a conditional likelihood has none."""
    try:
        fit._model.outcome.require("response")
    except FitError:
        return "link"
    return "response"


def _predicted(fit: Any, rows: pd.DataFrame, options: Namespace) -> tuple[str, pd.DataFrame]:
    """With a title, in which the level is left to fill in."""
    if fit._model.outcome.classes:
        probabilities = fit.predict(rows, type="probs").rename(columns="P({})".format)
        likeliest = {"class": fit.predict(rows, type="class")}
        return "Predicted probabilities", probabilities.assign(**likeliest)
    scale = _scale(fit)
    title = "Predicted means" if scale == "response" else "Linear predictors"
    asked = {"interval": "confidence", "level": options.level, **errors_asked(options)}
    try:
        ends = fit.predict(rows, scale, **asked)[["fit", "lower", "upper"]]
    except FitError:  # Absorbed effects have no covariance.
        return f"{title} (this model gives no intervals)", fit.predict(rows, scale).to_frame("fit")
    return title + " with {}% intervals", ends


def predictions(fit: Any, rows: pd.DataFrame, needs: Needs, options: Namespace) -> Frame:
    """The columns that the model uses, beside what it predicts. Rows count from 1, as in R."""
    title, predicted = _predicted(fit, rows, options)
    shown = rows[list(needs.roles(list(rows.columns)))]
    clashes = {name: f"{name} (data)" for name in shown.columns.intersection(predicted.columns)}
    table = pd.concat([shown.rename(columns=clashes), predicted], axis="columns")
    for name, column in table.items():
        if not pd.api.types.is_numeric_dtype(column):
            table[name] = column.astype(object).map(label_of, na_action="ignore")
    numbered = Frame(table.set_axis(pd.RangeIndex(1, len(table) + 1)))
    numbered.attrs["title"] = title
    return numbered


def save_plot(fit: Any, options: Namespace) -> None:
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    if options.curve:
        drawn = fit.plot_curve(
            options.curve, _scale(fit), level=options.level, **errors_asked(options)
        )
    elif hasattr(fit, "plot"):
        drawn = fit.plot()
    else:
        drawn = fit.plot_coefficients(options.level, **errors_asked(options))
    try:
        drawn.figure.savefig(options.plot, dpi=150)
    finally:
        pyplot.close(drawn.figure)
