"""Sharing work among threads, of which the caller is one.

Handing the interpreter from one thread to another takes as long as arithmetic on 100,000 numbers,
so the caller works instead of waiting, and the same helpers serve every pass of a fit.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pyglm.linalg.threads import one_blas_thread

T = TypeVar("T")
U = TypeVar("U")
_helpers: ContextVar[ThreadPoolExecutor | None] = ContextVar("helpers", default=None)


def _new_pool(threads: int) -> ThreadPoolExecutor:
    """Work that a helper shares out in its turn goes to the same pool."""
    pool: ThreadPoolExecutor = ThreadPoolExecutor(
        threads - 1, initializer=lambda: _helpers.set(pool)
    )
    return pool


@contextmanager
def keeping_helpers(threads: int) -> Iterator[None]:
    """Holds BLAS to one thread, and keeps any helpers that `in_order` starts."""
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        if threads > 1 and _helpers.get() is None:
            pool = stack.enter_context(_new_pool(threads))
            stack.callback(_helpers.reset, _helpers.set(pool))
        yield


def in_order(function: Callable[[T], U], items: Sequence[T], threads: int) -> Iterator[U]:
    """As `map`. Neither the results nor the first error depend on the number of threads."""
    threads = min(threads, len(items))
    return _shared_out(function, items, threads) if threads > 1 else map(function, items)


def _shared_out(function: Callable[[T], U], items: Sequence[T], threads: int) -> Iterator[U]:
    results = deque(Future[U]() for _ in items)
    waiting = deque(zip(items, results, strict=True))

    def work_on_one() -> bool:
        try:
            item, result = waiting.popleft()
        except IndexError:
            return False
        try:
            value = function(item)
        except BaseException as error:
            result.set_exception(error)
            if not isinstance(error, Exception):  # An interruption must not wait its turn.
                raise
        else:
            result.set_result(value)
        return True

    def help_out() -> None:
        while work_on_one():
            pass

    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        pool = _helpers.get() or stack.enter_context(_new_pool(threads))
        stack.callback(waiting.clear)
        try:
            for _ in range(threads - 1):
                pool.submit(help_out)
        except RuntimeError:
            # Python is exiting, or Ctrl-C left a closed pool. The caller does all the work.
            _helpers.set(None)
        while results:
            while not results[0].done() and work_on_one():
                pass
            yield results.popleft().result()
