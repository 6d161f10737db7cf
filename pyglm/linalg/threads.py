"""How many threads pyglm starts, and holding BLAS to one while they share the cores."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
"""Where versions 2 and 1 of cgroups give a container's CPU time, and the period that it is for."""
_holder = threading.Lock()


def default_threads() -> int:
    """One for each core, within a container's CPU quota and `OMP_NUM_THREADS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = cores, _quota(_CGROUP), int(asked) if asked.isdecimal() else None
    return min(filter(None, limits), default=1)


@cache
def _quota(cgroup: Path) -> int | None:
    """In cores, rounded up. The files say "max" or -1 where there is none."""
    for names in _QUOTA_FILES:
        with suppress(OSError):
            time, period = " ".join((cgroup / name).read_text() for name in names).split()
            return math.ceil(int(time) / int(period)) if time.isdecimal() else None
    return None


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def has_small_kernels() -> bool:
    """Whether BLAS multiplies small matrices in place. OpenBLAS does not on x86 without AVX-512."""
    found = {getattr(library, "architecture", None) for library in _controller().lib_controllers}
    return not found & {"Haswell", "Zen", "Sandybridge", "Nehalem"}


def one_blas_thread() -> AbstractContextManager[None]:
    """Does nothing while BLAS is already held, as it is for every pass of a fit."""
    return nullcontext() if _holder.locked() else _holding_blas()


@contextmanager
def _holding_blas() -> Iterator[None]:
    """The setting belongs to the process, so one fit at a time changes and restores it.

    threadpoolctl lets only the thread that set OpenBLAS's limit change it, until that thread leaves
    its `with` block. A limit that this thread did not set must not be restored by it: the
    setting may have moved on by then.
    """
    with ExitStack() as stack:
        if _holder.acquire(blocking=False):
            stack.callback(_holder.release)
            before = _counts()
            if max(before, default=1) > 1:
                limit = _controller().limit(limits=1)
                if _counts() != before:
                    stack.enter_context(limit)
        yield


def _counts() -> list[int]:
    return [library.num_threads or 1 for library in _controller().lib_controllers]
