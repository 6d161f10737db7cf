"""The base of results, which never change after the fit."""

from dataclasses import replace
from typing import Any, Self

from pyglm.errors import PyglmError
from pyglm.interface.call import Call
from pyglm.interface.model import Model
from pyglm.results.interactive import Interactive
from pyglm.storage.contents import Contents
from pyglm.version import __version__


class Immutable(Interactive):
    """Subclasses set their state through `vars(self)`."""

    _call: Call
    _model: Model
    _stored: Contents | None = None
    """What the file held, if this fit was loaded from one."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a fit cannot be changed, so {name} cannot be set. Use update().")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a fit cannot be changed, so {name} cannot be deleted.")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """The call gets the scope of the model's sample, which pickles only what it uses."""
        call = self._call if self._stored else replace(self._call, scope=self._model.sample.scope)
        return _unpickle, (__version__, type(self)), {**vars(self), "_call": call}


def _unpickle(version: str, kind: type[Immutable]) -> Immutable:
    """Runs before the state is read, which another version might misread."""
    if version != __version__:
        raise PyglmError(
            f"this fit was pickled by pyglm {version}, and pickles open only in the version that "
            f"wrote them (this is {__version__}). Fit the model again, or install {version}. "
            "To keep a model across versions, use save() and pyglm.load()."
        )
    return object.__new__(kind)
