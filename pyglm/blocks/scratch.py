"""Reused work space. Fresh memory of a block's size costs a page fault for every 512 numbers."""

from collections import deque

import numpy as np

from pyglm.arrays import Floats

_FEWEST, _MOST = 2**14, 2**19 + 2**16
_spare: deque[Floats] = deque(maxlen=4)


def borrow(like: Floats) -> Floats:
    """An array of this shape, with anything in it."""
    if not _FEWEST < like.size <= _MOST:
        return np.empty(like.shape)
    try:
        space = _spare.pop()
    except IndexError:
        space = np.empty(_MOST)
    return space[: like.size].reshape(like.shape)


def give_back(borrowed: Floats) -> None:
    if borrowed.base is not None:
        _spare.append(borrowed.base)
