"""The models that there are, by name: for the command line, the contract tests and stored fits."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from pyglm.errors import entry_points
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
        MODELS[kind.name] = Registered(function, kind, result_type)
        entry_points.add(function.__code__)
        return function

    return registered
