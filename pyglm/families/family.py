"""A family: a link, a variance and, unless it is a quasi family, a distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Bools, Floats, lowest
from pyglm.errors import missing_attribute, suggestion
from pyglm.families.distributions import Distribution
from pyglm.families.links import LINKS, Link
from pyglm.families.tails import TAILS, Tails
from pyglm.families.variances import Binary, Overdispersed, Proportion, Variance

_GUESSES = {
    "family": "name",
    "fitted": "linkinv(eta)",
    "inverse": "linkinv(eta)",
    "inverse_link": "linkinv(eta)",
    "predict": "linkfun(mu)",
    "mu": "mu_eta(eta)",
}


def _hint(name: str, known: list[str]) -> str:
    if name in ("dev", "dev_resids", "resid_dev"):
        return ' Use fit.residuals("deviance").'
    if name in ("aic", "loglike"):
        return " Use fit.aic or fit.log_lik."
    return f" Use family.{_GUESSES[name]}." if name in _GUESSES else suggestion(name, known)


def _elementwise(function: Callable[[Floats], Floats], values: Any) -> Any:
    """A number for a number, and a pandas object with the same labels for one of those."""
    array = np.array(values, dtype=float)
    with np.errstate(all="ignore"):
        result = function(array.ravel()).reshape(array.shape)
    if hasattr(values, "iloc"):
        labelled = values.astype(float)
        labelled.iloc[:] = result
        return labelled
    return result if result.ndim else float(result)


@dataclass(frozen=True, repr=False)
class Family:
    """What `binomial()`, `poisson()` and the like return.

    >>> from pyglm import binomial
    >>> binomial("probit")
    <BLANKLINE>
    Family: binomial
    Link function: probit
    <BLANKLINE>
    """

    name: str
    link: Link
    variance: Variance
    distribution: Distribution | None
    r_call: str
    """The R expression that gives this family."""
    has_unit_dispersion: bool = False
    is_tested_by_default: bool = True
    """Whether `anova` tests unasked. R does not for the families that its add-ons define."""
    link_label: str = ""
    """The link as R prints it, which for the Tweedie family is "mu^0" and not "log"."""

    def __repr__(self) -> str:
        return f"\nFamily: {self.name} \nLink function: {self.link_label} \n"

    def __call__(self) -> "Family":
        return self

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            raise missing_attribute(self, "a family", name, _hint)

    def linkfun(self, mu: Any) -> Any:
        """The linear predictor at each mean."""
        return _elementwise(self.link.apply, mu)

    def linkinv(self, eta: Any) -> Any:
        """The mean at each linear predictor."""
        return _elementwise(self.link.inverse, eta)

    def mu_eta(self, eta: Any) -> Any:
        """The derivative of the mean at each linear predictor."""
        return _elementwise(lambda at: self.link.slope(at, self.link.inverse(at)), eta)

    @cached_property
    def is_binomial(self) -> bool:
        return self.name in ("binomial", "quasibinomial")

    @property
    def theta(self) -> float | None:
        """The negative binomial's theta, and None for every other family."""
        return self.variance.theta if isinstance(self.variance, Overdispersed) else None

    @cached_property
    def is_canonical(self) -> bool:
        return self.link.name == self.variance.canonical_link

    @cached_property
    def has_constant_weights(self) -> bool:
        return self.link.name == self.variance.stabilizing_link

    @cached_property
    def _is_log_of_counts(self) -> bool:
        return self.is_canonical and self.link == LINKS["log"]

    @cached_property
    def is_linear(self) -> bool:
        return self.is_canonical and self.has_constant_weights

    @cached_property
    def means(self) -> tuple[float, float]:
        """The open interval of means that both the link and the variance allow."""
        (a, b), (c, d) = self.link.means, self.variance.means
        return max(a, c), min(b, d)

    @cached_property
    def predictors(self) -> tuple[float, float]:
        """The open interval of valid linear predictors."""
        if self.means[0] == -math.inf:
            return self.means
        low, high = sorted(self._predictors_at(self.means))
        return low, high

    @cached_property
    def unreachable_edges(self) -> tuple[tuple[float, float], ...]:
        """Each response that only an infinite predictor fits, with the sign of that infinity."""
        if not self.variance.has_mass_at_edge:
            return ()
        return tuple(
            (edge, math.copysign(1.0, eta))
            for edge, eta in zip(self.means, self._predictors_at(self.means), strict=True)
            if math.isinf(eta) and math.isfinite(edge) and edge in self.variance.means
        )

    @cached_property
    def has_plateau(self) -> bool:
        """Whether a continuous response's deviance levels off as a mean goes to 0 or infinity."""
        return self.variance.has_plateau and not self.is_linear

    @cached_property
    def tails(self) -> Tails | None:
        if not isinstance(self.variance, Proportion) or self.link.name not in TAILS:
            return None
        return TAILS[self.link.name]._replace(is_binary=isinstance(self.variance, Binary))

    @cached_property
    def unclamped(self) -> tuple[float, float]:
        """The linear predictors at which the mean gives the true deviance."""
        if self.link.name == "log" and self.variance.has_mass_at_edge:
            with np.errstate(all="ignore"):
                return math.log(self.link.inverse(np.array([-math.inf]))[0]), math.inf
        return self.tails.trusted if self.tails else (-math.inf, math.inf)

    def _predictors_at(self, means: tuple[float, float]) -> list[float]:
        if self.link.means == (0.0, 1.0):
            return [-math.inf, math.inf]
        with np.errstate(all="ignore"):
            return [float(eta) for eta in self.link.apply(np.array(means))]

    def start(self, y: Floats, weights: Floats | None) -> Floats:
        """R's starting means."""
        if self.is_binomial:
            return 0.5 * y + 0.25 if weights is None else (weights * y + 0.5) / (weights + 1.0)
        if self.name in ("poisson", "quasipoisson"):
            return y + 0.1
        return self.variance.start(y)

    def deviance(
        self, y: Floats, mu: Floats, weights: Floats | None, eta: Floats | None = None
    ) -> float:
        """Under the log link, `eta` spares taking logarithms."""
        is_log = eta is not None and self._is_log_of_counts and lowest(eta) > self.unclamped[0]
        return 2.0 * self.variance.half_total(y, mu, weights, eta if is_log else None)

    def pearson(self, y: Floats, mu: Floats, weights: Floats | None) -> float:
        squares = np.square(y - mu)
        squares /= self.variance(mu)
        return float(squares.sum() if weights is None else squares @ weights)

    def exact_half_deviance(self, y: Floats, eta: Floats, mu: Floats) -> Floats:
        """Half of each row's deviance, as if the mean were not clamped."""
        if self.tails:
            return self.tails.cost(y, eta).value
        halves, low = self.variance.half_deviance(y, mu), self.unclamped[0]
        return halves if low == -math.inf else halves + y * np.maximum(low - eta, 0.0)

    def is_saturated(self, y: Floats, eta: Floats) -> Bools:
        """The rows whose mean is clamped at their response, so that their true weight is 0."""
        low, high = self.unclamped
        saturated: Bools = ((eta < low) & (y == 0)) | ((eta > high) & (y == 1))
        return saturated

    def hidden_cost(self, y: Floats, eta: Floats, mu: Floats) -> Floats:
        """By how much clamping the mean understates each row's half deviance."""
        low, high = self.unclamped
        hidden = np.zeros(len(y))
        if (far := ((eta < low) & (y > 0)) | ((eta > high) & (y < 1))).any():
            exact = self.exact_half_deviance(y[far], eta[far], mu[far])
            hidden[far] = exact - self.variance.half_deviance(y[far], mu[far])
        return hidden

    def working(
        self, eta: Floats, mu: Floats, y: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        """The working weights, and each row's score: its weight times its working residual."""
        score = y - mu
        if self.is_canonical:
            information = self.variance(mu)
        else:
            slope = self.link.slope(eta, mu)
            # The slope of the log link is the mean itself.
            ratio = self.variance.over_mean(mu) if slope is mu else self.variance(mu) / slope
            score /= ratio
            information = slope / ratio
        if weights is None:
            return information, score
        score *= weights
        return information * weights, score

    def observed_weights(self, eta: Floats, mu: Floats, expected: Floats, score: Floats) -> Floats:
        """Each row's observed information, from what `working` gave."""
        spread = self.link.slope(eta, mu) * self.variance.slope(mu) / self.variance(mu)
        return expected - score * (self.link.relative_curvature(eta, mu) - spread)


@lru_cache(maxsize=32)
def for_binary_response(family: Family) -> Family:
    """The same family, made quicker by knowing that the response is 0 or 1."""
    return replace(family, variance=Binary()) if type(family.variance) is Proportion else family
