"""Exact quantiles of values that come in parts, of which only small summaries can be gathered."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pyglm.arrays import Floats, Ints

Gather: TypeAlias = Callable[[Callable[[Floats], Any]], list[Any]]
_SKETCH = 2_000


def quantiles(gather: Gather, probabilities: Floats) -> Floats:
    """R's default quantiles (type 7)."""

    def sketch(values: Floats) -> tuple[Floats, Ints, Floats]:
        ordered = np.sort(values)
        marks = min(len(values), _SKETCH)
        ranks = np.arange(marks) * (len(values) - 1) // max(marks - 1, 1)
        # The answer itself, should this part turn out to be the only one.
        own = np.concatenate(_neighbours(len(values), probabilities)[:2]) if len(values) else ranks
        return ordered[ranks], ranks, ordered[own]

    parts = [part for part in gather(sketch) if len(part[0])]
    count = sum(int(ranks[-1]) + 1 for _, ranks, _ in parts)
    below, above, share = _neighbours(count, probabilities)
    wanted = np.concatenate([below, above])
    found = parts[0][2] if len(parts) == 1 else _order_statistics(gather, parts, wanted)
    low, high = found[: len(below)], found[len(below) :]
    between: Floats = (1 - share) * low + share * high
    return np.where((low == high) | (share == 0), low, between)


def _neighbours(count: int, probabilities: Floats) -> tuple[Ints, Ints, Floats]:
    place = 1 + (count - 1) * probabilities
    return np.floor(place).astype(int) - 1, np.ceil(place).astype(int) - 1, place % 1


def _order_statistics(gather: Gather, parts: list[Any], wanted: Ints) -> Floats:
    """Bracket each wanted rank from the sketches, then fetch only what lies in the brackets."""
    marks = np.unique(np.concatenate([values for values, _, _ in parts]))
    fewest_up_to, most_below = np.zeros((2, len(marks)), int)
    for values, ranks, _ in parts:
        fewest_up_to += np.append(0, ranks + 1)[np.searchsorted(values, marks, "right")]
        most_below += np.append(ranks, ranks[-1] + 1)[np.searchsorted(values, marks, "left")]
    lows = marks[np.searchsorted(most_below, wanted, "right") - 1]
    highs = marks[np.searchsorted(fewest_up_to, wanted, "right")]

    def bracketed(values: Floats) -> list[tuple[int, Floats, Ints]]:
        return [
            (
                int((values < low).sum()),
                *np.unique(values[(values >= low) & (values <= high)], return_counts=True),
            )
            for low, high in zip(lows, highs, strict=True)
        ]

    found = []
    for rank, pieces in zip(wanted, zip(*gather(bracketed), strict=True), strict=True):
        skipped, distinct, counts = zip(*pieces, strict=True)
        values = np.concatenate(distinct)
        order = np.argsort(values)
        reached = sum(skipped) + np.cumsum(np.concatenate(counts)[order])
        found.append(values[order][np.searchsorted(reached, rank, "right")])
    return np.array(found)
