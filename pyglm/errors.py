"""The exception and warning classes, and how their messages and tracebacks are made."""

import difflib
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class PyglmError(ValueError):
    """The base of every error that pyglm raises.

    >>> from pyglm import binomial
    >>> binomial("logti")
    Traceback (most recent call last):
    pyglm.errors.PyglmError: the link of the binomial family must be one of ...
    """

    def _render_traceback_(self) -> list[str]:
        """What IPython shows."""
        formatter = sys.modules["IPython"].get_ipython().InteractiveTB
        frames = _users_frames(self.__traceback__)
        return list(formatter.structured_traceback(type(self), self, frames))


class FormulaError(PyglmError):
    """A formula cannot be read or evaluated. `text` and `position` give the place.

    >>> from pyglm import glm
    >>> try:
    ...     glm("y ~ x + * z", {"y": [1, 2], "x": [3, 5]})
    ... except FormulaError as error:
    ...     print(error)
    expected a name, a number or '(' but found '*'
        y ~ x + * z
                ^
    """

    def __init__(self, message: str, text: str = "", position: int = 0) -> None:
        super().__init__(message, text, position)
        self.message, self.text, self.position = message, text, position

    def __str__(self) -> str:
        if not self.text:
            return self.message
        start = max(0, self.position - 50)
        lead = "..." if start else ""
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : start + 72])
        tail = "..." if len(self.text) > start + 72 else ""
        caret = " " * (len(lead) + self.position - start) + "^"
        return f"{self.message}\n    {lead}{shown}{tail}\n    {caret}"


class DataError(PyglmError):
    """The data cannot be used as it stands.

    >>> from pyglm import glm, poisson
    >>> glm("y ~ 1", {"y": [1, -2]}, family=poisson)
    Traceback (most recent call last):
    pyglm.errors.DataError: the response y is -2 in the row with index 1, ...
    """


class FitError(PyglmError):
    """The model has no estimate, or cannot give what was asked of it.

    >>> from pyglm import glm, poisson
    >>> glm("y ~ 0 + x", {"y": [1, 2], "x": [-1, 1]}, family=poisson("identity"))
    Traceback (most recent call last):
    pyglm.errors.FitError: no coefficients keep every mean valid ...
    """


class PyglmWarning(UserWarning):
    """The base of every warning that pyglm gives."""


class SeparationWarning(PyglmWarning):
    """Some coefficients have no finite estimate."""


class ConvergenceWarning(PyglmWarning):
    """An iteration stopped short of a maximum, or found it on the boundary."""


entry_points: set[CodeType] = set()
"""Functions that fit a model. They count as part of pyglm, wherever they are defined."""


def caller() -> tuple[FrameType, int]:
    """The nearest stack frame outside pyglm, and how many frames up it is."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and _is_internal(frame):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def _is_internal(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    # functools and contextlib wrap our functions.
    return package in ("pyglm", "functools", "contextlib") or frame.f_code in entry_points


def _users_frames(traceback: TracebackType | None) -> TracebackType | None:
    """The frames that lead to pyglm, and those of the user's functions that it called back.

    `python -X dev` keeps them all.
    """
    if sys.flags.dev_mode:
        return traceback
    kept, is_inside = [], False
    while traceback:
        is_inside |= _is_internal(traceback.tb_frame)
        if not is_inside or traceback.tb_frame.f_globals.get("__name__") == "__main__":
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


def short_traceback(function: F) -> F:
    """A `PyglmError` from this function ends at the user's line. Other errors keep every frame."""

    @wraps(function)
    def shortened(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except PyglmError as error:
            error.__traceback__ = _users_frames(error.__traceback__)
            raise  # A bare raise does not add this frame again.

    return cast(F, shortened)


class ShortTracebacks:
    """Gives every public method of a subclass a `short_traceback`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, short_traceback(member))


held_warnings: ContextVar[list[tuple[str, type[PyglmWarning]]] | None] = ContextVar(
    "held_warnings", default=None
)
"""Where this holds a list, `warn` adds to it: a worker's warnings are given by its client."""


def warn(message: str, category: type[PyglmWarning] = PyglmWarning) -> None:
    """Give a warning that points at the user's line."""
    if (held := held_warnings.get()) is None:
        warnings.warn(message, category, stacklevel=caller()[1])
    else:
        held.append((message, category))


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' for the nearest known name, or nothing where none is near."""
    by_folded = {candidate.casefold().strip(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold().strip()[:200], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def missing_attribute(
    owner: object, what: str, name: str, hint: Callable[[str, list[str]], str]
) -> AttributeError:
    """The error for `__getattr__` to raise. `hint` gets the name and those that `owner` has."""
    if hasattr(type(owner), name):
        # A property failed with an AttributeError of its own, which must not be hidden.
        object.__getattribute__(owner, name)
    advice = "" if name.startswith("_") else hint(name, [n for n in dir(owner) if n[0] != "_"])
    # With no `name`, Python adds no guess of its own.
    return AttributeError(f"{what} has no attribute {name!r}.{advice}", obj=owner)


def listing(names: Sequence[object], most: int = 10) -> str:
    """Names joined by commas, cut short where there are many."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def one_of(what: str, value: object, choices: Iterable[str]) -> str:
    """`value` if it is among `choices`; otherwise an error that lists them."""
    allowed = list(choices)
    if isinstance(value, str) and value in allowed:
        return value
    raise PyglmError(
        f"{what} must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        + suggestion(str(value), allowed)
    )


def flag(what: str, value: object) -> bool:
    """`value` if it is true or false. Text or a number would otherwise pass as true."""
    if value is True or value is False or getattr(value, "dtype", None) == "bool":
        with suppress(ValueError):  # An array of several has no one truth value.
            return bool(value)
    if type(value) is int and value in (0, 1):  # R users write trace=0.
        return bool(value)
    raise PyglmError(f"{what} must be True or False, not {value!r:.60}.")
