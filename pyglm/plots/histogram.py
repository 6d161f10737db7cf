"""The estimates of one coefficient over many samples."""

from typing import TYPE_CHECKING

import numpy as np

from pyglm.arrays import Floats
from pyglm.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_histogram(ax: "Axes", estimates: Floats, true: float, name: str) -> None:
    bins = int(np.clip(np.sqrt(len(estimates)), 5, 40))
    ax.hist(estimates, bins, color=canvas.SKY, edgecolor="white", linewidth=0.3)
    mean = float(estimates.mean())
    entries = [
        (ax.axvline(mean, color=canvas.VERMILION), f"mean {mean:.3g}"),
        (ax.axvline(true, color=canvas.BLACK, linestyle="--", linewidth=1.2), f"truth {true:.3g}"),
    ]
    canvas.label(ax, f"Estimate of {canvas.short(name)}", "Samples")
    canvas.legend(ax, entries)
