"""The models that there are, by name: for the command line, the contract tests and stored fits."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from pyglm.errors import entry_points, short_traceback
from pyglm.results.guesses import RESULT_TYPES
from pyglm.results.model_type import ModelType
from pyglm.results.result import Result

F = TypeVar("F", bound=Callable[..., Result])


class Registered(NamedTuple):
    function: Callable[..., Result]
    kind: ModelType
    result_type: type[Result]


MODELS: dict[str, Registered] = {}


def register(kind: ModelType, result_type: type[Result] = Result) -> Callable[[F], F]:
    """Marks the function that fits a model. Its warnings then point at its caller's line."""

    def registered(function: F) -> F:
        entry_points.add(function.__code__)
        function, RESULT_TYPES[kind.name] = short_traceback(function), result_type
        MODELS[kind.name] = Registered(function, kind, result_type)
        return function

    return registered
