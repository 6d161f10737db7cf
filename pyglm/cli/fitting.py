"""From the options to the call that fits the model. A model's signature says what it takes."""

import inspect
from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, get_args, get_origin

import pyglm.api  # noqa: F401  (It registers the models.)
from pyglm.cli.console import UsageError, flag_of
from pyglm.errors import PyglmError, listing, one_of
from pyglm.families import tweedie
from pyglm.families.constructors import FAMILIES
from pyglm.interface.call import Named
from pyglm.optimize.control import glm_control
from pyglm.results.registry import MODELS, Registered
from pyglm.results.result import Result

_FAMILIES = FAMILIES | {"tweedie": tweedie}
_OF_A_FAMILY = ("link", "variance", "theta", "var_power", "link_power")
_BY_ROW = ("weights", "offset", "subset")
_NOT_OWN = (
    *("formula", "data", *_BY_ROW, "na_action", "start", "contrasts", "control", "env"),
    *("vcov", "cluster"),
)


class Request(NamedTuple):
    model: Registered
    arguments: dict[str, Any]


def _registered(name: str) -> Registered:
    try:
        return MODELS[one_of("--model", name.replace(".", "_"), sorted(MODELS))]
    except PyglmError as error:
        raise UsageError(str(error)) from None


def own_arguments(name: str) -> list[str]:
    """Those that are particular to a model. Each is an option."""
    parameters = inspect.signature(_registered(name).function).parameters
    return [argument for argument in parameters if argument not in _NOT_OWN]


def catalogue() -> str:
    """Each model's own options, and the first line of its help."""
    lines = []
    for name, model in sorted(MODELS.items()):
        lines.append(" ".join([name, *(f"[{flag_of(own)}]" for own in own_arguments(name))]))
        lines += [f"    {line}" for line in (model.function.__doc__ or "").splitlines()[:1]]
    return "\n".join(lines)


def request_of(options: Namespace) -> Request:
    """The options are checked here, before any data is read."""
    given = _given(options, *_BY_ROW, *_OF_A_FAMILY, "family", "method", "dist", *options.own)
    name = options.model or "glm"
    who = f"--model {name}"
    # Two families stand for models of their own.
    aliases = {"multinomial": "multinom"} | (
        {} if "theta" in given else {"negative_binomial": "glm_nb"}
    )
    if (alias := aliases.get(options.family)) and name in ("glm", alias):
        name, who = alias, f"--family {given.pop('family')}"
        who += " without --theta" * (alias == "glm_nb")
    model = _registered(name)
    if "family" in own_arguments(name):
        details = {key: given.pop(key) for key in _OF_A_FAMILY if key in given}
        given["family"] = _family(given.get("family", "gaussian"), details)
    if options.maxit is not None:
        given["control"] = glm_control(maxit=options.maxit)
    _check(who, model.function, given)
    return Request(model, given)


def fit_model(request: Request, formula: str, data: Named) -> Result:
    return request.model.function(formula, data, **request.arguments)


def _family(name: str, details: Mapping[str, Any]) -> object:
    if name not in _FAMILIES:
        raise UsageError(f"--family {name} is a model of its own: leave out --model.")
    make = _FAMILIES[name]
    for key in details:
        takers = [n for n, other in _FAMILIES.items() if key in inspect.signature(other).parameters]
        if name not in takers and len(takers) == 1:
            raise UsageError(f"{flag_of(key)} needs --family {takers[0]}.")
    _check(f"--family {name}", make, details)
    needed = {"tweedie": "var_power", "negative_binomial": "theta"}.get(name)
    if needed and needed not in details:
        raise UsageError(f"--family {name} needs {flag_of(needed)}, such as 1.5.")
    return make(**details) if details else make  # Uncalled, it prints as R's bare `binomial`.


def _check(who: str, function: Callable[..., object], given: Mapping[str, Any]) -> None:
    parameters = inspect.signature(function).parameters
    if lacking := [_flag(key) for key in given if key not in parameters]:
        own = [flag_of(key) for key in parameters if key not in _NOT_OWN]
        advice = f" Its own options are {', '.join(own)}." if own else " See --list-models."
        raise UsageError(f"{who} has no {', '.join(lacking)}.{advice}")
    for key, value in given.items():
        annotation = parameters[key].annotation
        if get_origin(annotation) is Literal and value not in (choices := get_args(annotation)):
            raise UsageError(f"{who} has no {flag_of(key)} {value}. Choose {listing(choices)}.")


def _flag(argument: str) -> str:
    return "--maxit" if argument == "control" else flag_of(argument)


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}
