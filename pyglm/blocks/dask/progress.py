"""A bar for each pass over the partitions, once the passes have gone on for a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pyglm.progress import PATIENCE, is_watched


class Progress:
    """Times a run of passes, since many short ones also make a long wait."""

    def __init__(self) -> None:
        self._began, self._rested, self._passes = 0.0, 0.0, 0

    @contextmanager
    def of_pass(self, partitions: int) -> Iterator[Callable[[], object] | None]:
        """What to call as each partition is done, or None if nobody would see it."""
        if not is_watched():
            yield None
            return
        from tqdm import tqdm

        now = time.time()
        if now - self._rested > PATIENCE:
            self._began, self._passes = now, 0
        self._passes += 1
        label, delay = f"pyglm pass {self._passes}", max(self._began + PATIENCE - now, 0.0)
        with tqdm(desc=label, total=partitions, unit="partition", delay=delay, leave=False) as bar:
            yield bar.update
        self._rested = time.time()
