"""A model that was loaded from a file. It has what the file holds, and refuses the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from pyglm.design.parts import ModelFormula
from pyglm.design.schema import Schema
from pyglm.errors import FitError
from pyglm.inference.covariance import Covariance
from pyglm.interface.model import Model
from pyglm.interface.outcome import Outcome
from pyglm.storage.fields import Fields


class Keeps(NamedTuple):
    """What a file holds of one kind of model, besides what it holds of all."""

    outcome: Callable[..., Outcome]
    """Makes the outcome again, from its `settings` as keywords."""
    settings: Fields = {}  # noqa: RUF012
    """Attributes of the outcome."""
    statistics: Fields = {}  # noqa: RUF012
    """Attributes of the model that its result, its printed forms and `glance` read."""


def refuse_rows(*_: object) -> NoReturn:
    raise FitError(
        "this needs the rows of the fit, and a loaded model has none. predict(), augment() and "
        "the avg_ functions work on newdata; for more, fit the model to its data again."
    )


class Rowless:
    """Has the attributes that it is given. Whatever else is asked of it needs rows."""

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        """A name such as "solution.on_boundary" gives an attribute of an attribute."""
        for path, value in attributes.items():
            *parents, name = path.split(".")
            owner = self
            for parent in parents:
                owner = vars(owner).setdefault(parent, Rowless({}))
            vars(owner)[name] = value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse_rows()


@dataclass(frozen=True, eq=False)
class StoredFormula(ModelFormula):
    written: str = ""

    @property
    def text(self) -> str:
        return self.written


@dataclass(frozen=True, eq=False)
class StoredCovariance(Covariance):
    label: str = "Custom"
    """As fixest prints it."""
    vcov: str | None = None
    cluster: str | None = None
    """What `save` was given, where that was text."""


class StoredModel(Rowless, Model):
    has_rows = False
    interval_method = "wald"
    scores = residuals = restricted = profiled = on = simulate = refuse_rows  # type: ignore[assignment]

    # What a fitted model computes is here read from the file, which these would otherwise hide.
    formula = spec = notes = aic = bic = parameter_count = None  # type: ignore[assignment]

    covariance: StoredCovariance
    own_df: float

    @property
    def schema(self) -> Schema:
        return self.sample.schema

    @property
    def leverages(self) -> NoReturn:
        refuse_rows()

    def wald_df(self, clusters: float) -> float:
        return self.own_df

    def with_dispersion(self, dispersion: float) -> NoReturn:
        raise FitError("a loaded model keeps the dispersion of its fit. Leave out dispersion=.")
