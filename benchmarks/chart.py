"""One picture of pyglm's speed-up over the fastest peer on each workload."""

from pathlib import Path

import scores
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

MET, MISSED = "#0072B2", "#E69F00"  # Okabe and Ito's blue and orange
TARGET = {"marker": "|", "markersize": 13, "markeredgewidth": 1.5, "color": "black", "ls": ""}
TICKS = [0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 200]


def draw(fits: dict[str, dict], path: Path) -> None:
    fits = {name: case for name, case in fits.items() if scores.speed_up(case)}
    if not fits:
        return
    ratios = [scores.speed_up(case) for case in fits.values()]
    targets = [case["target"] for case in fits.values()]
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(fits)), layout="constrained")
    ax = figure.subplots()
    colours = [MET if scores.is_met(case) else MISSED for case in fits.values()]
    ax.barh(list(fits), [ratio - 1 for ratio in ratios], 0.65, left=1, color=colours)
    ax.plot(targets, range(len(fits)), **TARGET)
    for row, case in enumerate(fits.values()):
        label = f"{scores.speed_up_text(case)} {scores.fastest_peer(case)}"
        end = max(ratios[row], targets[row])
        ax.annotate(label, (end, row), (6, 0), textcoords="offset points", va="center")
    ax.axvline(1, color="0.4", linewidth=0.8)
    ax.set_xscale("log")
    ax.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    ax.minorticks_off()
    ax.set(xlim=(0.8 * min(1, *ratios), 3 * max(*ratios, *targets)), ylim=(len(fits) - 0.4, -0.6))
    ax.set_xlabel("Fastest peer's time / pyglm's time")
    ax.spines[["top", "right"]].set_visible(False)
    keys = [Line2D([], [], color=colour, linewidth=8) for colour in (MET, MISSED)]
    labels = ["target met", "target missed", "target"]
    ax.legend([*keys, Line2D([], [], **TARGET)], labels, loc="upper right", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
