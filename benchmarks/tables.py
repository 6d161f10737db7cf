"""A suite's results as Markdown."""

from statistics import geometric_mean, median

import scores
from tabulate import tabulate

GROWTH_LIMIT = 12
SMALLEST_PEAK = 1e6  # bytes; below this the resident size says little


def workloads(cases: dict) -> list[str]:
    return [_speed(cases), *_every_contender(cases), _memory(cases), _notes(cases)]


def shapes(cases: dict) -> list[str]:
    ratios = [scores.speed_up(case, scores.fastest_peer(case)) for case in cases.values()]
    blocks = [_speed(cases)]
    if all(ratios):
        mean = geometric_mean(ratios)
        blocks.append(f"Geometric mean: {mean:.2f}x (target 2x, {_verdict(mean >= 2)}).")
    return [*blocks, *_every_contender(cases), _notes(cases)]


def features(cases: dict) -> list[str]:
    return [_speed(cases), _notes(cases)]


startup = features


def growth(cases: dict) -> list[str]:
    rows = []
    for name in dict.fromkeys(name.split("/")[0] for name in cases):
        pair = [cases.get(f"{name}/{size}") for size in ("tenth", "full")]
        if all(case and scores.medians(case) for case in pair):
            rows.append([name, *_growth_cells(pair)])
    headers = ["Workload", "Rows", "Time (ms)", "Ratio", "Peak (MB)", "Ratio", "Target", "Result"]
    return [_table(rows, headers), _notes(cases)]


def machine(description: dict) -> list[str]:
    versions = ", ".join(f"{name} {number}" for name, number in description["versions"].items())
    lines = [f"- Processor: {description['processor']}, {description['cores']} cores"]
    lines += [f"- BLAS in {who}: {'; '.join(blas)}" for who, blas in description["blas"].items()]
    return ["\n".join([*lines, f"- Versions: {versions}"])]


def _speed(cases):
    headers = ["Case", "pyglm (ms)", "Peer", "Peer (ms)", "Speed-up", "Target", "Result"]
    rows = []
    for name, case in cases.items():
        fastest = scores.fastest_peer(case)
        judged = case.get("against", fastest)
        rows.append(_speed_row(name, case, judged, case.get("target")))
        if fastest not in (judged, None):
            rows.append(_speed_row(name, case, fastest, None))
    return _table(rows, headers)


def _speed_row(name, case, peer, target):
    ratio, results = scores.speed_up(case, peer), case["results"]
    peer = peer or next((each for each in results if each != "pyglm"), None)
    return [
        name,
        _time(results["pyglm"]),
        peer,
        _time(results[peer]) if peer in results else None,
        ratio and f"{ratio:.2f}x",
        target and f"{target}x",
        target and (_verdict(ratio >= target) if ratio else "not compared"),
    ]


def _every_contender(cases):
    names = dict.fromkeys(name for case in cases.values() for name in case["results"])
    rows = [
        [name, *(_time_and_peak(case["results"].get(name)) for case in cases.values())]
        for name in names
    ]
    caption = "Median milliseconds, and peak megabytes beyond the frame:"
    return [caption, _table(rows, ["Contender", *cases])]


def _memory(cases):
    rows = []
    for name, case in cases.items():
        ratio, target = scores.memory_ratio(case), case.get("memory_target")
        if ratio is not None and case["column_bytes"] > 10 * SMALLEST_PEAK:
            sizes = case["column_bytes"], case["results"]["pyglm"]["peak_bytes"]
            judged = [f"{target}x", _verdict(ratio <= target)] if target else [None, None]
            rows.append([name, *map(_megabytes, sizes), f"{ratio:.2f}x", *judged])
    headers = ["Workload", "Columns used (MB)", "pyglm's peak (MB)", "Ratio", "At most", "Result"]
    return _table(rows, headers)


def _growth_cells(pair):
    times = [scores.medians(case)["pyglm"] for case in pair]
    peaks = [max(case["results"]["pyglm"]["peak_bytes"], SMALLEST_PEAK) for case in pair]
    time_ratio, peak_ratio = times[1] / times[0], peaks[1] / peaks[0]
    return [
        " to ".join(f"{case['rows']:,}" for case in pair),
        " to ".join(map(scores.milliseconds, times)),
        f"{time_ratio:.1f}x",
        " to ".join(map(_megabytes, peaks)),
        f"{peak_ratio:.1f}x",
        f"at most {GROWTH_LIMIT}x",
        _verdict(max(time_ratio, peak_ratio) <= GROWTH_LIMIT),
    ]


def _notes(cases):
    lines = []
    for name, case in cases.items():
        grouped = {}
        for contender, note in scores.notes(case).items():
            grouped.setdefault(note, []).append(contender)
        lines += [f"- `{name}`, {', '.join(who)}: {note}" for note, who in grouped.items()]
    if any("glum: standard errors" in line for line in lines):
        lines.append("- glum always estimates a dispersion, and scales variances by n/(n - p).")
    return "\n".join(lines)


def _time(result):
    """The median, and the range over the rounds."""
    if "failure" in result:
        return result["failure"].partition(":")[0]
    seconds = result["seconds"]
    spread = f"{scores.milliseconds(min(seconds))} to {scores.milliseconds(max(seconds))}"
    return f"{scores.milliseconds(median(seconds))} ({spread if seconds[1:] else 'once'})"


def _time_and_peak(result):
    if result is None or "failure" in result:
        return result and _time(result)
    time = scores.milliseconds(median(result["seconds"]))
    return f"{time} / {_megabytes(result['peak_bytes'])}"


def _megabytes(size):
    return f"{size / 1e6:,.0f}"


def _verdict(met):
    return "met" if met else "**missed**"


def _table(rows, headers):
    return tabulate(rows, headers, "github", disable_numparse=True)
