"""What the options ask of a fit."""

from argparse import Namespace
from typing import Any

import pandas as pd

from pyglm.cli.reading import Needs
from pyglm.errors import warn
from pyglm.frames.vectors import label_of
from pyglm.rformat import Frame


def answers(fit: Any, options: Namespace) -> dict[str, Any]:
    """The summary and the tables that follow it, under their JSON keys."""
    is_robust = options.vcov or options.cluster
    robust = {"vcov": options.vcov, "cluster": options.cluster} if is_robust else {}
    sections = {"summary": fit.summary(**robust)}
    for name in ("confint", "odds_ratios", "rate_ratios"):
        if getattr(options, name):
            sections[name] = getattr(fit, name)(options.level, **robust)
    if options.anova:
        sections["anova"] = fit.anova()
    if is_robust and (options.anova or options.predict or options.curve):
        warn("--anova, --predict and --curve use the model's own errors, not the robust ones.")
    return sections


def predictions(fit: Any, rows: pd.DataFrame, needs: Needs, options: Namespace) -> Frame:
    """The columns that the model uses, beside what it predicts. Rows count from 1, as in R."""
    if options.family == "multinomial":
        chances = fit.predict(rows, type="probs").rename(columns="P({})".format)
        predicted = chances.assign(**{"class": fit.predict(rows, type="class")})
    else:
        interval = fit.predict(rows, "response", interval="confidence", level=options.level)
        predicted = interval[["fit", "lower", "upper"]]
    shown = rows[list(needs.roles(list(rows.columns)))]
    clashes = {name: f"{name} (data)" for name in shown.columns.intersection(predicted.columns)}
    table = pd.concat([shown.rename(columns=clashes), predicted], axis="columns")
    for name, column in table.items():
        if not pd.api.types.is_numeric_dtype(column):
            table[name] = column.astype(object).map(label_of, na_action="ignore")
    return Frame(table.set_axis(pd.RangeIndex(1, len(table) + 1)))


def save_plot(fit: Any, options: Namespace) -> None:
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    drawn = fit.plot_curve(options.curve, level=options.level) if options.curve else fit.plot()
    try:
        drawn.figure.savefig(options.plot, dpi=150)
    finally:
        pyplot.close(drawn.figure)
