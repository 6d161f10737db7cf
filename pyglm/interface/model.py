"""A fitted model: all that inference, plots and results may know about it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import Source, quietly
from pyglm.blocks.spec import DesignSpec
from pyglm.design.parts import ModelFormula, PartTerm, terms_of
from pyglm.errors import ConvergenceWarning, FitError, PyglmWarning
from pyglm.interface.outcome import Outcome
from pyglm.interface.parameters import Derivatives, Parameters, Predictors, spread
from pyglm.linalg import Factorization

ByRow: TypeAlias = Callable[[Block], Floats]
"""Gives a value for each row of a block. It holds no model, so it is cheap to send to workers."""
IntervalMethod: TypeAlias = Literal["profile", "wald"]


class Fault(NamedTuple):
    """Something wrong with a fit. It is given as a warning when the model is fitted."""

    message: str
    category: type[PyglmWarning] = PyglmWarning
    is_printed: bool = True
    """Whether the printed fit and summary repeat it."""


@dataclass(frozen=True)
class Separation:
    """Which coefficients have no finite estimate, and how many rows are predicted perfectly."""

    coefficients: list[str]
    perfectly_predicted: int
    complete: bool


@dataclass(frozen=True, eq=False)
class Refit:
    """A fit of other terms to the same rows, with just what a test needs."""

    deviance: float
    """What the fit minimizes. NaN where these terms have no fit."""
    rank: int
    values: Floats
    converged: bool


class Model(ABC):
    """A subclass sets the annotated attributes.

    It may also replace a cached property, by assigning to it or with a property of its own.
    """

    sample: Sample
    outcome: Outcome
    predictors: Predictors
    parameters: Parameters
    bread: Factorization
    """The inverse of the information at unit dispersion. Its null space shows what is aliased."""
    nobs: int
    df_residual: int
    deviance: float
    converged: bool
    iterations: int

    interval_method: IntervalMethod = "profile"
    """What `confint` uses by default."""
    cluster_type = "HC0"
    """The type of a clustered covariance where none is named."""
    residual_kinds: Sequence[str] = ("response",)
    """The first is the default."""
    has_whole_predictor = True
    """False if part of the linear predictor is in no design, as absorbed effects are."""
    weights_count_cases = False
    """Whether a row with a whole weight stands for so many cases, which resampling then splits."""
    has_rows = True
    """False for a model that was loaded from a file."""

    @abstractmethod
    def scores(self) -> Callable[[Block], Derivatives]:
        """Each row's weighted score at unit dispersion."""

    @abstractmethod
    def residuals(self, kind: str) -> ByRow:
        """With a column for each class, if the response is a class."""

    @abstractmethod
    def restricted(self, free: Bools, near: Floats | None = None) -> Refit:
        """A fit with the other parameters at zero. `near` is a similar fit's, to start from."""

    @abstractmethod
    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        """A fit with the other parameters as in `start`, which extrapolates from `previous`."""

    @abstractmethod
    def on(self, sample: Sample) -> Self:
        """The same kind of model with other terms or rows."""

    @cached_property
    def description(self) -> str:
        """The distribution and the link, in a few words."""
        return f"{self.outcome.links[0]} link"

    @cached_property
    def assumptions(self) -> Hashable:
        """Nested models have the same, or the larger `includes` the smaller's."""
        return self.description

    @cached_property
    def limits(self) -> Sequence[Hashable]:
        """The assumptions that this model reaches as an extra parameter goes to its boundary."""
        return ()

    @cached_property
    def log_lik(self) -> float:
        return -self.deviance / 2

    @cached_property
    def dispersion(self) -> float:
        return 1.0

    @cached_property
    def separation(self) -> Separation | None:
        return None

    @cached_property
    def divergent_directions(self) -> Floats | None:
        """Under separation, columns that span the ways in which the parameters are undetermined."""
        return None

    @cached_property
    def leverages(self) -> ByRow | None:
        return None

    @cached_property
    @quietly
    def response_total(self) -> float:
        """Over the rows that have weight. It shows whether two fits share their response."""
        return self.source.total(_response_total)

    def includes(self, assumptions: Hashable) -> bool:
        """Whether this model has these assumptions at some value, or limit, of its parameters."""
        return assumptions in (self.assumptions, *self.limits)

    def is_one_parameter_from(self, limit: Hashable) -> bool:
        """Whether just one parameter goes to its boundary, or loses its meaning, at this limit."""
        return True

    def extended(self, sample: Sample) -> Refit:
        """A fit of more terms to the same rows."""
        return self.on(sample).refit

    @property
    def refit(self) -> Refit:
        """This model, as one of the fits in a test."""
        return Refit(self.deviance, self.parameters.rank, self.parameters.values, self.converged)

    def simulate(self, rng: np.random.Generator, count: int) -> Any:
        """A frame of `count` responses for each row."""
        raise FitError("this model has no distribution to draw from. Use predict() for its means.")

    def with_dispersion(self, dispersion: float) -> Self:
        """The same fit with its dispersion taken as known."""
        raise FitError("this model has no dispersion to replace. Leave out dispersion=.")

    def require_whole_predictor(self, purpose: str) -> None:
        """Refuses what needs the level of a prediction, and not only its changes."""
        if not self.has_whole_predictor:
            raise FitError(
                f"{purpose} needs the covariance of the absorbed effects, which this model does "
                "not estimate. Use effect() for changes on the link scale, or glm() with the "
                "factors as terms."
            )

    def wald_df(self, clusters: float) -> float:
        """Of the t distribution for intervals and tests. `clusters` is infinite without any."""
        return math.inf

    def means_df(self) -> float:
        """Of the t distribution for marginal means, where emmeans has fewer than `wald_df`."""
        return math.inf

    def interval_ends(self, position: int, level: float) -> Sequence[float]:
        """A shortcut to a profile interval. The ends that are NaN are solved for."""
        return math.nan, math.nan

    def is_unbounded(self, position: int, sign: float) -> bool:
        """Whether a parameter can go to infinity on this side at no cost in likelihood."""
        return False

    @property
    def source(self) -> Source:
        return self.sample.source

    @property
    def spec(self) -> DesignSpec:
        return self.sample.spec

    @property
    def formula(self) -> ModelFormula:
        return self.sample.request.model_formula

    @property
    def terms(self) -> list[PartTerm]:
        return terms_of(self.formula, self.outcome.parts)

    def parameters_of(self, terms: Iterable[PartTerm]) -> Bools:
        """Marks the coefficients of these terms, in every linear predictor that has them."""
        keys, count = {entry.key for entry in terms}, len(self.predictors.spans)
        parts = spread(range(len(self.formula.parts)), count)
        marked = np.zeros(self.predictors.size, bool)
        schemas = spread(self.sample.schemas, count)
        for part, schema, span in zip(parts, schemas, self.predictors.spans, strict=True):
            for term, _, columns in schema.terms:
                marked[span][columns.start : columns.stop] = (part, term.members) in keys
        return marked

    @cached_property
    @quietly
    def standard_errors(self) -> Floats:
        return self.parameters.masked(self.bread.standard_errors() * np.sqrt(self.dispersion))

    @property
    def parameter_count(self) -> int:
        """As AIC counts them."""
        return self.parameters.rank

    @property
    def aic(self) -> float:
        return -2 * self.log_lik + 2 * self.parameter_count

    @property
    def bic(self) -> float:
        return -2 * self.log_lik + math.log(self.nobs) * self.parameter_count

    @property
    def faults(self) -> list[Fault]:
        if self.converged:
            return []
        advice = "" if self.separation else " Raise maxit in glm_control()."
        message = (
            f"The fit did not converge in {self.iterations} iterations: it is not the maximum."
        )
        return [Fault(message + advice, ConvergenceWarning)]

    @cached_property
    def response_notes(self) -> list[str]:
        """How a response of text was read, since its spelling decides every sign."""
        reader = self.sample.recipe.response
        if not reader or not reader.success or not reader.variable.levels:
            return []
        label, failure = reader.variable.node.label, reader.variable.levels[0]
        return [
            f"The model is for the probability that {label} is {reader.success!r}, not {failure!r}."
        ]

    @property
    def notes(self) -> list[str]:
        """What the printed forms say below their numbers."""
        warnings = [f"Warning: {fault.message}" for fault in self.faults if fault.is_printed]
        return [*self.response_notes, *warnings]


def _response_total(block: Block) -> float:
    return float(np.sum((block.prior_weights() > 0) @ block.y))
