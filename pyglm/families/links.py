"""Link functions. As in R, each keeps the mean a little inside its range."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from pyglm.arrays import Floats, highest, lowest
from pyglm.errors import PyglmError

EPSILON = float(np.finfo(float).eps)
_LOGIT_LIMIT = 30.0
_PROBIT_LIMIT = -float(special.ndtri(EPSILON))


@dataclass(frozen=True, eq=False)
class Link:
    """A map from the mean to the linear predictor, with its inverse and that one's derivatives."""

    name: str
    apply: Callable[[Floats], Floats] = field(repr=False)
    inverse: Callable[[Floats], Floats] = field(repr=False)
    slope: Callable[[Floats, Floats], Floats] = field(repr=False)
    """d mu / d eta, from eta and mu."""
    relative_curvature: Callable[[Floats, Floats], Floats] = field(repr=False)
    """The second derivative of mu over the first, from eta and mu."""
    means: tuple[float, float] = (-math.inf, math.inf)
    """The means that the link can reach."""
    exponent: float | None = None
    is_builtin: bool = field(default=False, init=False, repr=False)
    """Only then does the name say what the link is. `dataclasses.replace` resets it."""

    def _identity(self) -> tuple[object, ...]:
        if self.is_builtin:
            return self.name, self.exponent
        return self.name, self.apply, self.inverse, self.slope, self.relative_curvature, self.means

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Link) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_builtin:
            return Link, (*self._identity(), self.exponent)
        if self.name in LINKS:
            return _named, (self.name, self is UNFLOORED_LOG)
        return _power_link, (self.name, self.exponent)

    @property
    def r_code(self) -> str:
        """How R's families take this link."""
        is_power = self.is_builtin and self.name not in LINKS
        return f"power({self.exponent!r})" if is_power else f'"{self.name}"'


def _builtin(link: Link) -> Link:
    object.__setattr__(link, "is_builtin", True)
    return link


def _named(name: str, unfloored: bool) -> Link:
    return UNFLOORED_LOG if unfloored else LINKS[name]


def _logistic(eta: Floats) -> Floats:
    if not -_LOGIT_LIMIT <= lowest(eta) <= highest(eta) <= _LOGIT_LIMIT:
        eta = np.where(np.abs(eta) > _LOGIT_LIMIT, np.copysign(-math.log(EPSILON), eta), eta)
    odds = np.exp(eta)
    odds /= odds + 1.0
    return odds


def _logit(mu: Floats) -> Floats:
    return np.log(mu / (1.0 - mu))


def _normal_density(eta: Floats, mu: Floats) -> Floats:
    density: Floats = np.exp(-0.5 * eta * eta) / math.sqrt(2 * math.pi)
    return np.maximum(density, EPSILON, out=density)


def _gumbel_density(eta: Floats, mu: Floats) -> Floats:
    hazard = np.exp(np.minimum(eta, 700.0))
    density: Floats = hazard * np.exp(-hazard)
    return np.maximum(density, EPSILON, out=density)


def _inside_unit(mu: Floats) -> Floats:
    return np.clip(mu, EPSILON, 1 - EPSILON)


def _exp_above(floor: float, eta: Floats) -> Floats:
    mu = np.exp(eta)
    return np.maximum(mu, floor, out=mu)


def _log_link(floor: float) -> Link:
    return Link(
        "log",
        np.log,
        partial(_exp_above, floor),
        lambda eta, mu: mu,
        lambda eta, mu: np.ones_like(eta),
        (0.0, math.inf),
    )


def _power_link(name: str, exponent: float, lowest_mean: float = 0.0) -> Link:
    root = 1 / exponent
    link = Link(
        name,
        lambda mu: mu**exponent,
        lambda eta: eta**root,
        lambda eta, mu: root * eta ** (root - 1),
        lambda eta, mu: (root - 1) / eta if root != 1 else np.zeros_like(eta),
        (lowest_mean, math.inf),
        exponent,
    )
    return _builtin(link)


LINKS = {
    link.name: _builtin(link)
    for link in (
        Link(
            "logit",
            _logit,
            _logistic,
            lambda eta, mu: mu * (1.0 - mu),
            lambda eta, mu: 1.0 - 2.0 * mu,
            (0.0, 1.0),
        ),
        Link(
            "probit",
            special.ndtri,
            lambda eta: special.ndtr(np.clip(eta, -_PROBIT_LIMIT, _PROBIT_LIMIT)),
            _normal_density,
            lambda eta, mu: -np.clip(eta, -_PROBIT_LIMIT, _PROBIT_LIMIT),
            (0.0, 1.0),
        ),
        Link(
            "cauchit",
            lambda mu: -np.cos(np.pi * mu) / np.sin(np.pi * mu),
            lambda eta: _inside_unit(np.arctan2(1.0, -eta) / np.pi),
            lambda eta, mu: np.maximum(1 / (np.pi * (1 + eta * eta)), EPSILON),
            lambda eta, mu: -2 * eta / (1 + eta * eta),
            (0.0, 1.0),
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: _inside_unit(-np.expm1(-np.exp(eta))),
            _gumbel_density,
            lambda eta, mu: 1 + np.log1p(-mu),
            (0.0, 1.0),
        ),
        _log_link(EPSILON),
        _power_link("identity", 1.0, -math.inf),
        _power_link("sqrt", 0.5),
        _power_link("inverse", -1.0, -math.inf),
        _power_link("1/mu^2", -2.0),
    )
}

# A continuous response has units, so 1e-20 is as good a mean as 1: R's floor would distort it.
UNFLOORED_LOG = _builtin(_log_link(1e-100))


def power(exponent: float = 1.0) -> Link:
    """The link mu^exponent, as R's `power`. Zero gives the log link.

    >>> from pyglm import quasi
    >>> quasi(link=power(1 / 3), variance="mu").link.name
    'mu^0.333'
    """
    if not isinstance(exponent, int | float) or not 0 <= exponent < math.inf:
        raise PyglmError(f"power() takes a number of 0 or more, not {exponent!r}.")
    if exponent in (0, 1):
        return LINKS["identity" if exponent else "log"]
    return _power_link(f"mu^{round(exponent, 3):g}", float(exponent))


def link_with_power(exponent: float) -> Link:
    """The link mu^exponent for any exponent, under its usual name if it has one."""
    named = (link for link in LINKS.values() if link.exponent == exponent)
    return next(named, _power_link(f"mu^{exponent:.15g}", exponent)) if exponent else LINKS["log"]
