"""Interleaved rounds of one case, and the check that the contenders agree."""

import contextlib

import numpy as np
from contenders import CannotFinish

COLD_SECONDS = 0.7  # a quicker first call may be mostly warming up, and is not counted
HOPELESS = 3  # a peer this many times slower than the best peer is not repeated
SECONDS_A_ROUND = 0.7  # a peer's share of time; a slower one gets fewer rounds


def race(contenders: dict, job: dict, repeats: int) -> dict[str, dict]:
    """Each contender's times, memory and distance from pyglm's numbers, or why it has none."""
    results = {name: {"seconds": []} for name in contenders}
    for name, contender in contenders.items():
        with _noting_failure(results, name):
            contender.prepare(job)
            first = contender.first_call()
            seconds = first.pop("seconds")
            if seconds < COLD_SECONDS:
                seconds = contender.seconds()
            results[name] = first | {"seconds": [seconds]}
    for _ in range(repeats - 1):
        for name in _worth_repeating(results, repeats):
            with _noting_failure(results, name):
                results[name]["seconds"].append(contenders[name].seconds())
    for contender in contenders.values():
        contender.release()
    _measure_disagreement(results)
    return results


@contextlib.contextmanager
def _noting_failure(results, name):
    try:
        yield
    except CannotFinish as reason:
        results[name] = {"failure": str(reason)}


def _worth_repeating(results, repeats):
    times = {name: result["seconds"] for name, result in results.items() if "seconds" in result}
    best = min((min(times[name]) for name in times if name != "pyglm"), default=0)
    return [name for name in times if name == "pyglm" or _earns_a_round(times[name], best, repeats)]


def _earns_a_round(seconds, best, repeats):
    quickest, spent = min(seconds), sum(seconds)
    is_cheap = spent < 0.05
    has_time_left = quickest <= HOPELESS * best and spent < SECONDS_A_ROUND * repeats
    # One slow call must not decide the median of the peer that pyglm is judged against.
    may_be_fastest = len(seconds) < 3 and quickest <= min(1.5 * best, SECONDS_A_ROUND * repeats)
    return is_cheap or has_time_left or may_be_fastest


def _measure_disagreement(results):
    """Replace numbers by their largest gaps from the first contender's, relative to its largest."""
    reference = None
    for result in results.values():
        vectors = [np.array(vector, float) for vector in result.pop("numbers", [])]
        if vectors and reference is None:
            reference = vectors
        elif vectors:
            result["gaps"] = [_gap(*pair) for pair in zip(vectors, reference, strict=False)]


def _gap(values, reference):
    if not np.array_equal(np.isnan(values), np.isnan(reference)):
        return 1.0  # not even the same shape
    return float(np.nanmax(abs(values - reference)) / np.nanmax(abs(reference)))
