"""One picture of pyglm's speed-up over the fastest peer."""

from pathlib import Path

import scores
from matplotlib.figure import Figure

AT_LEAST_TWICE, LESS = "#0072B2", "#E69F00"  # Okabe and Ito's blue and orange
TITLES = {"workloads": "Workloads", "shapes": "Other shapes of data"}


def draw(results: dict[str, dict], path: Path) -> None:
    panels = {title: _bars(results[suite]) for suite, title in TITLES.items() if suite in results}
    panels = {title: bars for title, bars in panels.items() if bars}
    if not panels:
        return
    heights = [len(bars) for bars in panels.values()]
    figure = Figure(figsize=(8, 1.5 + 0.3 * sum(heights)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for ax, (title, bars) in zip(axes, panels.items(), strict=True):
        _panel(ax, title, bars)
    axes[-1].set_xlim(0, 1.4 * max(2, *(bar[1] for bars in panels.values() for bar in bars)))
    axes[-1].set_xlabel("Fastest peer's time / pyglm's time (solid line: level; dashed: twice)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def _bars(cases):
    peers = {name: scores.fastest_peer(case) for name, case in cases.items()}
    bars = [(name, scores.speed_up(cases[name], peer), peer) for name, peer in peers.items()]
    return [bar for bar in bars if bar[1]]


def _panel(ax, title, bars):
    names, ratios, _ = zip(*bars, strict=True)
    colours = [AT_LEAST_TWICE if ratio >= 2 else LESS for ratio in ratios]
    labels = [f"{ratio:.2f}x {peer}" for _, ratio, peer in bars]
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.bar_label(ax.barh(names, ratios, 0.7, color=colours), labels, padding=4, bbox=backing)
    ax.axvline(1, color="0.25", linewidth=0.8)
    ax.axvline(2, color="0.25", linewidth=0.8, linestyle="--")
    ax.set_ylim(len(bars) - 0.4, -0.6)
    ax.set_title(title, loc="left", fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)
