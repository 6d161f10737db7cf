"""Draw the chart, and write the results between <!-- NAME --> and <!-- /NAME --> in the page."""

import argparse
import json
from pathlib import Path

import chart
import scores
from provision import HERE
from run import RESULTS
from tabulate import tabulate

MOST_MEMORY = 1.2  # times the columns used
MOST_GROWTH = {"time": 15, "memory": 12}
FEATURE_PARTS = {"features": "", "models": "", "shell": "shell: ", "dask": "Dask: "}
SMALL_SIZES = ("small", "hours")
CHART = "![Speed-up over the fastest peer on each workload, and its target](images/speed.png)"


def fill(page: str, marker: str, blocks: list[str]) -> str:
    opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    start, end = page.index(opening), page.index(closing)
    return page[:start] + "\n\n".join([opening, *filter(None, blocks), ""]) + page[end:]


def table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True) if rows else ""


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _marked(text, met):
    return text if met else f"**{text}**"


def _part(cases, part):
    return {name.partition("/")[2]: cases[name] for name in cases if name.startswith(f"{part}/")}


def _speed_cells(case):
    """pyglm's time, the fastest peer's, the speed-up and its target."""
    times = [scores.time_text(case, name) for name in ("pyglm", scores.fastest_peer(case))]
    speed_up = _marked(scores.speed_up_text(case), scores.is_met(case))
    return [*times, speed_up + (f" ({case['target']})" if case["target"] else "")]


def _fits_table(fits):
    rows = []
    for name, case in fits.items():
        own, best, speed_up = _speed_cells(case)
        peer, memory = scores.fastest_peer(case), scores.memory_ratio(case)
        others = [other for other in scores.medians(case) if other not in ("pyglm", peer)]
        behind = "; ".join(f"{other} {scores.time_text(case, other)}" for other in others[:2])
        memory = _marked(f"{memory:.2f}x", memory <= MOST_MEMORY) if memory else ""
        rows.append([name, f"{case['rows']:,}", own, f"{peer} {best}", speed_up, memory, behind])
    headers = ["Workload", "Rows", "pyglm", "Fastest peer", "Speed-up (target)", "Memory", "Next"]
    return table(rows, headers)


def _growth(cases):
    """For each workload and measure, its value on the grown data over that on the base."""
    ratios = {}
    for name in ("gravity", "workers"):
        pair = [cases.get(f"growth/{name}/{size}") for size in ("grown", "base")]
        if all(case and "peak_bytes" in case["results"]["pyglm"] for case in pair):
            times = [scores.medians(case)["pyglm"] for case in pair]
            peaks = [case["results"]["pyglm"]["peak_bytes"] for case in pair]
            ratios |= {(name, "time"): times[0] / times[1], (name, "memory"): peaks[0] / peaks[1]}
    return ratios


def _growth_text(cases):
    phrases = {}
    for (name, what), ratio in _growth(cases).items():
        marked = _marked(f"{ratio:.1f}x", ratio <= MOST_GROWTH[what])
        phrases.setdefault(name, []).append(f"{marked} the {what} (at most {MOST_GROWTH[what]})")
    clauses = [f"`{name}` takes {' and '.join(found)}" for name, found in phrases.items()]
    return f"At ten times the rows and levels, {'; '.join(clauses)}." if clauses else ""


def _features_table(cases):
    rows = {}
    for part, prefix in FEATURE_PARTS.items():
        for name, case in _part(cases, part).items():
            feature, size = name.split("/")
            row = rows.setdefault(prefix + feature, [""] * 7)
            own, peer, speed_up = _speed_cells(case)
            if (fastest := scores.fastest_peer(case)) not in ("R", None):
                peer += f" ({fastest})"
            if size in SMALL_SIZES:
                row[:3] = own, peer, speed_up
            else:
                row[3:] = f"{case['rows']:,}", own, peer, speed_up
    columns = ["pyglm", "R", "Speed-up (target)"]
    headers = ["Feature", "Small: pyglm", *columns[1:], "Large: rows", *columns]
    return table([[name, *row] for name, row in rows.items()], headers)


def _misses(cases):
    """Worst first, by the share of the target that was reached."""
    slow = [name for name, case in cases.items() if not scores.is_met(case)]
    slow.sort(key=lambda name: (scores.speed_up(cases[name]) or 0) / cases[name]["target"])
    memory = {name: scores.memory_ratio(case) or 0 for name, case in _part(cases, "fits").items()}
    found = {
        "Speed-up, worst first": [
            f"`{name}` {scores.speed_up_text(cases[name])} of {cases[name]['target']}x"
            for name in slow
        ],
        f"Memory over {MOST_MEMORY}x the columns": [
            f"`{name}` {ratio:.2f}x" for name, ratio in memory.items() if ratio > MOST_MEMORY
        ],
        "Growth": [
            f"`{name}` {ratio:.1f}x the {what}"
            for (name, what), ratio in _growth(cases).items()
            if ratio > MOST_GROWTH[what]
        ],
    }
    lines = [f"- {kind}: {', '.join(items)}." for kind, items in found.items() if items]
    lines += [f"- `{name}`: {note}." for name in cases for note in scores.notes(cases[name])]
    return "\n".join(lines) or "Every target is met."


def _machine(machine):
    blas = [f"BLAS in {where}: {', '.join(found)}." for where, found in machine["blas"].items()]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"{machine['processor']}, {machine['cores']} cores. {' '.join(blas)}\n{versions}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS, metavar="FILE")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs/performance.md")
    options = parser.parse_args()
    if not options.results.exists():
        parser.error(f"there is no {options.results}; run run.py first")
    saved = json.loads(options.results.read_text())
    cases, page = saved["cases"], options.page.read_text()
    fits = _part(cases, "fits")
    sections = {
        "fits": [CHART if fits else "", _fits_table(fits), _growth_text(cases)],
        "features": [_features_table(cases)],
        "misses": [_misses(cases)],
        "machine": [_machine(saved["machine"])],
    }
    for marker, blocks in sections.items():
        page = fill(page, marker, blocks)
    options.page.write_text(page)
    chart.draw(fits, options.page.parent / "images/speed.png")


if __name__ == "__main__":
    main()
