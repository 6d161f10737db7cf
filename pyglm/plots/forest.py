"""Estimates with their intervals, one above another."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyglm.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMES = 100


def draw_forest(
    table: pd.DataFrame,
    missing: Mapping[str, str],
    what: str,
    as_ratios: bool,
    ax: "Axes | None",
    rows: str = "Coefficient",
    marks_no_effect: bool = True,
) -> "Axes":
    """`table` holds the estimates and their two ends. `missing` says why some are not drawn."""
    count = len(table)
    ax = canvas.panel(ax, 6.0, 1.2 + 0.28 * min(count, _MOST_NAMES))
    values = table.to_numpy(float)
    estimates, lower, upper = (np.exp(values) if as_ratios else values).T
    places = np.arange(count)
    if marks_no_effect:
        ax.axvline(float(as_ratios), **canvas.GUIDE)
    ax.hlines(places, lower, upper, color=canvas.BLUE)
    ax.plot(estimates, places, "s", color=canvas.BLUE, markersize=5)
    for place, name in enumerate(table.index):
        if name in missing:
            style = {"va": "center", "color": canvas.VERMILION, "fontsize": "small"}
            ax.text(0.02, place, missing[name], style, transform=ax.get_yaxis_transform())
    step = (count - 1) // _MOST_NAMES + 1
    ax.set_yticks(places[::step], [canvas.plain(canvas.short(n)) for n in table.index[::step]])
    ax.set_ylim(count - 0.4, -0.6)
    if as_ratios:
        _ratio_axis(ax)
    canvas.label(ax, what, rows)
    return ax


def _ratio_axis(ax: "Axes") -> None:
    from matplotlib import ticker

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high / low < 5:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif high / low < 1e3:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())
