"""Progress bars, which show only once the work has gone on for a while and someone is watching."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
PATIENCE = 2.0
"""Seconds of work before anything is shown."""


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def tracked(items: Sequence[T], what: str) -> Iterator[T]:
    """The items in turn. Quick work does not even import the bar."""
    began = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - began > PATIENCE and is_watched():
            from tqdm import tqdm

            yield from tqdm(items[done:], what, len(items), leave=False, initial=done)
            return
        yield item


def progress(total: int, unit: str) -> Any:
    """A bar for work that is counted by hand, through its `update`."""
    from tqdm import tqdm

    hidden = not is_watched()
    return tqdm(
        total=total, unit=f" {unit}", unit_scale=True, delay=PATIENCE, leave=False, disable=hidden
    )
