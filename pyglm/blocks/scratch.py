"""Reused work space. Fresh memory of a block's size costs a page fault for every 512 numbers."""

import threading

import numpy as np

from pyglm.arrays import Floats

_FEWEST, _MOST = 2**14, 2**20


class _Spare(threading.local):
    """Each thread has its own, which is then in the cache of its core."""

    def __init__(self) -> None:
        self.spaces: list[Floats] = []


_spare = _Spare()


def borrow(like: Floats) -> Floats:
    """An array of this shape, with anything in it."""
    if not _FEWEST < like.size <= _MOST:
        return np.empty(like.shape)
    space = _spare.spaces.pop() if _spare.spaces else None
    if space is None or space.size < like.size:
        space = np.empty(like.size)
    return space[: like.size].reshape(like.shape)


def give_back(borrowed: Floats) -> None:
    if borrowed.base is not None:
        _spare.spaces.append(borrowed.base)
