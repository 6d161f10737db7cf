"""Holds BLAS to one thread while pyglm's own threads share the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_holder = threading.Lock()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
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
