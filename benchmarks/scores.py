"""What a case's recorded results come to: medians, the peer to beat and the speed-up."""

from statistics import median

# Gaps from pyglm's numbers, relative to the largest of them. R's standard errors use the weights
# of the last iteration but one, which moves their third digit.
TOLERANCES = {"estimates": 1e-3, "standard errors": 1e-2}


def medians(case: dict) -> dict[str, float]:
    """Seconds for each contender that finished, fastest first."""
    times = {name: median(r["seconds"]) for name, r in case["results"].items() if "seconds" in r}
    return dict(sorted(times.items(), key=lambda item: item[1]))


def fastest_peer(case: dict) -> str | None:
    return next((name for name in medians(case) if name != "pyglm"), None)


def speed_up(case: dict, peer: str | None) -> float | None:
    times = medians(case)
    return times[peer] / times["pyglm"] if {"pyglm", peer} <= times.keys() else None


def memory_ratio(case: dict) -> float | None:
    """pyglm's peak beyond the frame, over the columns used counted as float64."""
    peak = case["results"]["pyglm"].get("peak_bytes")
    return peak / case["column_bytes"] if peak is not None and "column_bytes" in case else None


def notes(case: dict) -> dict[str, str]:
    """For each contender that failed or disagreed, what happened."""
    found = {name: r.get("failure") or _disagreement(r) for name, r in case["results"].items()}
    return {name: note for name, note in found.items() if note}


def _disagreement(result):
    gaps = zip(TOLERANCES.items(), result.get("gaps", ()), strict=False)
    return ", ".join(f"{what} differ by {gap:.1%}" for (what, most), gap in gaps if gap > most)


def milliseconds(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def one_line(case: dict) -> str:
    parts = [f"{name} {milliseconds(seconds)} ms" for name, seconds in medians(case).items()]
    if ratio := speed_up(case, fastest_peer(case)):
        parts.append(f"speed-up {ratio:.2f}x")
    if memory := memory_ratio(case):
        parts.append(f"memory {memory:.2f}x the columns")
    return ", ".join(parts) + "".join(f"\n    {who}: {note}" for who, note in notes(case).items())
