"""The base of results, which never change after the fit."""

from typing import Any

import pyglm
from pyglm.errors import PyglmError


class Immutable:
    """Subclasses set their state through `vars(self)`."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a fit cannot be changed, so {name} cannot be set. Use update().")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a fit cannot be changed, so {name} cannot be deleted.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (pyglm.__version__, type(self)), vars(self)


def _unpickle(version: str, kind: type[Immutable]) -> Immutable:
    """Runs before the state is read, which another version might misread."""
    if version != pyglm.__version__:
        raise PyglmError(
            f"this fit was pickled by pyglm {version}, and pickles open only in the version that "
            f"wrote them (this is {pyglm.__version__}). Fit the model again, or install {version}."
        )
    return object.__new__(kind)
