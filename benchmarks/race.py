"""Interleaved rounds of one case, and the check that the contenders agree."""

import contextlib

import numpy as np
from contenders import TIME_LIMIT, CannotFinish, OutOfTime

ALLOWANCE = 3  # seconds; a contender gets no further round once it has used them
FAR_BEHIND = 2  # a peer this many times slower than the best peer gets one round


def race(contenders: dict, job: dict, rounds: int) -> dict[str, dict]:
    """Each contender's times, memory and distance from pyglm's numbers, or why it has none."""
    results = {}
    for name, contender in contenders.items():
        with _noting_failure(results, name):
            first = contender.first_call(job)
            # The first call finds its memory cold, so it counts only if it is too slow to repeat.
            seconds = first["seconds"] if first["seconds"] > ALLOWANCE else contender.seconds()
            results[name] = first | {"seconds": [seconds]}
    for _ in range(rounds - 1):
        for name in _worth_repeating(results):
            with _noting_failure(results, name):
                results[name]["seconds"].append(contenders[name].seconds())
    for contender in contenders.values():
        with contextlib.suppress(CannotFinish):  # its times stand
            contender.release()
    _measure_disagreement(results)
    return results


@contextlib.contextmanager
def _noting_failure(results, name):
    try:
        yield
    except OutOfTime:
        results[name] = {"seconds": [TIME_LIMIT], "cut_off": True}
    except CannotFinish as reason:
        results[name] = {"failure": str(reason)}


def _worth_repeating(results):
    times = {name: result["seconds"] for name, result in results.items() if "seconds" in result}
    best = min((min(times[name]) for name in times if name != "pyglm"), default=0)
    close = [name for name in times if name == "pyglm" or min(times[name]) <= FAR_BEHIND * best]
    return [name for name in close if sum(times[name]) < ALLOWANCE]


def _measure_disagreement(results):
    """Replace numbers by their largest gaps from pyglm's, relative to its largest."""
    reference = results["pyglm"].pop("numbers", [])
    for result in results.values():
        pairs = zip(result.pop("numbers", []), reference, strict=False)
        result["gaps"] = [_gap(np.array(a, float), np.array(b, float)) for a, b in pairs]


def _gap(values, reference):
    if not np.array_equal(np.isnan(values), np.isnan(reference)):
        return 1.0  # not even the same shape
    return float(np.nanmax(abs(values - reference)) / np.nanmax(abs(reference)))
