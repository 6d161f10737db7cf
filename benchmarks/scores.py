"""What a case's recorded results come to: medians, the peer to beat and the speed-up."""

from statistics import median

# Gaps from pyglm's numbers, relative to the largest of them. R's standard errors use the weights
# of the last iteration but one, which moves their third digit.
ESTIMATE_TOLERANCE, ERROR_TOLERANCE = 1e-3, 1e-2
SMALLEST_COLUMNS = 1e7  # bytes; below this the peak is mostly a fixed cost


def medians(case: dict) -> dict[str, float]:
    """Seconds for each contender that ran, fastest first."""
    times = {name: median(r["seconds"]) for name, r in case["results"].items() if "seconds" in r}
    return dict(sorted(times.items(), key=lambda item: item[1]))


def fastest_peer(case: dict) -> str | None:
    return next((name for name in medians(case) if name != "pyglm"), None)


def is_cut_off(case: dict, name: str | None) -> bool:
    return "cut_off" in case["results"].get(name, {})


def speed_up(case: dict) -> float | None:
    times, peer = medians(case), fastest_peer(case)
    if peer is None or "pyglm" not in times or is_cut_off(case, "pyglm"):
        return None
    return times[peer] / times["pyglm"]


def is_met(case: dict) -> bool:
    return case["target"] is None or (speed_up(case) or 0) >= case["target"]


def memory_ratio(case: dict) -> float | None:
    """pyglm's peak beyond the frame, over the columns used counted as float64."""
    peak, columns = case["results"]["pyglm"].get("peak_bytes"), case.get("column_bytes", 0)
    return peak / columns if peak is not None and columns >= SMALLEST_COLUMNS else None


def notes(case: dict) -> list[str]:
    """What happened to each contender that failed or disagreed."""
    compared = "estimates" if "column_bytes" in case else "results"  # of a fit, or of a feature
    limits = {
        compared: case.get("tolerance", ESTIMATE_TOLERANCE),
        "standard errors": ERROR_TOLERANCE,
    }
    found = []
    for name, result in case["results"].items():
        if "failure" in result:
            found.append(f"{name} failed: {result['failure']}")
        for (what, limit), gap in zip(limits.items(), result["gaps"], strict=False):
            if gap > limit:
                found.append(f"{name}'s {what} differ from pyglm's by {100 * gap:.2g}%")
    return found


def time_text(case: dict, name: str | None) -> str:
    """Milliseconds."""
    if name not in (times := medians(case)):
        return "none"
    return ("> " if is_cut_off(case, name) else "") + _rounded(1000 * times[name])


def speed_up_text(case: dict) -> str:
    if (ratio := speed_up(case)) is None:
        return "none"
    return ("> " if is_cut_off(case, fastest_peer(case)) else "") + _rounded(ratio) + "x"


def _rounded(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def one_line(case: dict) -> str:
    parts = [f"{name} {time_text(case, name)} ms" for name in medians(case)]
    if speed_up(case):
        parts.append(f"speed-up {speed_up_text(case)}")
    if not is_met(case):
        parts.append(f"MISSED {case['target']}x")
    if memory := memory_ratio(case):
        parts.append(f"memory {memory:.2f}x the columns")
    return "\n    ".join([", ".join(parts), *notes(case)])
