"""The log likelihood as a function of the coefficients."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.responses import family_response
from pyglm.blocks.source import quietly
from pyglm.design.formula import FormulaLike
from pyglm.errors import FitError, PyglmError, flag, short_traceback, warn
from pyglm.families import Family, FamilyLike, as_family, binomial
from pyglm.interface.call import starting_values
from pyglm.models.glm.irls.exact_terms import ExactTerms
from pyglm.optimize.loop import Point
from pyglm.rformat import Frame, Series
from pyglm.teaching.arguments import call_of, checked_dispersion
from pyglm.teaching.maximum import Maximum

_NUMBERS_IN_CACHE = 2**16
_LONGEST_PRODUCT = 1_000


def _kernel(family: Family, block: Block, eta: Floats) -> Floats:
    """Minus half the deviance, up to a constant, for each column of linear predictors."""
    y, weights = block.y, block.prior_weights()
    if family.link.name == "logit" and family.variance.canonical_link == "logit":
        return _logit_kernel(block, eta)
    mu = family.link.inverse(eta)
    halves = weights @ family.exact_half_deviance(y[:, None], eta, mu)
    low, high = family.predictors
    is_valid = ((low < eta) & (eta < high)).all(axis=0) & ~np.isnan(halves)
    return np.where(is_valid, -halves, -np.inf)


def _logit_kernel(block: Block, eta: Floats) -> Floats:
    """A shortcut for grids, with one exponential a row and one logarithm a point.

    It rests on log(1 + e^eta) = (eta + |eta|) / 2 + log(1 + e^-|eta|).
    """
    weights, tails = block.prior_weights(), np.abs(eta)
    total: Floats = (weights * (block.y - 0.5)) @ eta - (0.5 * weights) @ tails
    np.exp(np.negative(tails, out=tails), out=tails)
    if block.weights is not None or block.rows > _LONGEST_PRODUCT:
        return total - weights @ np.log1p(tails, out=tails)
    tails += 1.0
    total -= np.log(np.multiply.reduce(tails))
    return total


def _kernels(family: Family, coefficients: Floats, block: Block) -> Floats:
    block = block.weighted()
    if not block.rows:
        return np.zeros(coefficients.shape[1])
    step, parts = max(_NUMBERS_IN_CACHE // block.rows, 8), []
    for start in range(0, coefficients.shape[1], step):
        eta = block.times(coefficients[:, start : start + step])
        if block.offset is not None:
            eta += block.offset[:, None]
        parts.append(_kernel(family, block, eta))
    return np.concatenate(parts)


def _constant(family: Family, has_density: bool, dispersion: float, block: Block) -> float:
    """The log likelihood minus `_kernel`, which is the same at every mean."""
    block = block.take(block.prior_weights() > 0)
    mu, weights = family.start(block.y, block.weights), block.prior_weights()
    mu = np.where(np.isfinite(family.link.apply(mu)), mu, 0.5)
    if has_density and family.distribution:
        whole = family.distribution.log_density(
            block.y, mu, weights, block.trials, dispersion
        ).sum()
    else:
        whole = -family.deviance(block.y, mu, weights) / (2 * dispersion)
    return float(whole - _kernel(family, block, family.link.apply(mu)[:, None])[0] / dispersion)


def _score(terms: ExactTerms, coefficients: Floats, block: Block) -> Floats:
    return block.sums(terms.working(Point(coefficients), block)[1])


def _information(terms: ExactTerms, coefficients: Floats, observed: bool, block: Block) -> Floats:
    family, eta = terms.family, terms.predictors(Point(coefficients), block, block)[0]
    mu = family.link.inverse(eta)
    weights, scores = terms.derivatives(block, eta, mu)
    if observed:
        weights = family.observed_weights(eta, mu, weights, scores)
    design = block.columns(np.arange(len(coefficients)))
    return design.T * weights @ design


class LogLikelihood:
    """Call it on coefficients, by position or by name. It is -inf where a mean is invalid.

    >>> ll = likelihood("low ~ age", birthwt)
    >>> ll.names, round(ll([0, 0]), 3)  # 189 log(1/2)
    (['(Intercept)', 'age'], -131.005)
    """

    def __init__(self, maximum: Maximum, dispersion: float | None) -> None:
        self._maximum, self._source = maximum, maximum.source
        self._terms, self._family = maximum.terms, maximum.terms.family
        self.names = list(maximum.sample.schema.names)
        if not self.names:
            raise PyglmError("the formula has no coefficients, so there is nothing to estimate.")
        given = maximum.dispersion() if dispersion is None else dispersion
        self.dispersion = checked_dispersion(self._family, given)
        for fault in maximum.response_faults:
            warn(f"{fault.message} The log likelihood here is minus half the deviance.")

    def __repr__(self) -> str:
        family, formula = self._family, self._maximum.sample.formula.text
        return f"Log likelihood of {formula} ({family.name} family, {family.link.name} link)"

    @cached_property
    def _constant(self) -> float:
        has_density = not self._maximum.response_faults
        return self._source.total(partial(_constant, self._family, has_density, self.dispersion))

    @quietly
    def _at_each(self, coefficients: Floats) -> Floats:
        """The log likelihood at each column of `coefficients`."""
        kernels = self._source.total(partial(_kernels, self._family, coefficients))
        return self._constant + np.fmax(kernels, -np.inf) / self.dispersion

    def _read(self, coefficients: Any, what: str = "coefficients") -> Floats:
        return starting_values(coefficients, self.names, what)

    def _valid(self, coefficients: Any) -> Floats:
        values = self._read(coefficients)
        if self(values) == -np.inf:
            raise FitError(
                f"these coefficients give some row a mean that the {self._family.name} family "
                "cannot have, so the likelihood is 0 there and has no derivatives. Choose others."
            )
        return values

    def __call__(self, coefficients: Any) -> float:
        return float(self._at_each(self._read(coefficients)[:, None])[0])

    @quietly
    def score(self, coefficients: Any) -> Series:
        """The gradient, which is zero at the estimate."""
        visit = partial(_score, self._terms, self._valid(coefficients))
        return Series(self._source.total(visit) / self.dispersion, self.names)

    @quietly
    def information(self, coefficients: Any, *, observed: bool = False) -> Frame:
        """Fisher's expected information or, if `observed`, minus the second derivatives."""
        visit = partial(
            _information, self._terms, self._valid(coefficients), flag("observed", observed)
        )
        matrix = self._source.total(visit, len(self.names))
        return Frame(matrix / self.dispersion, self.names, self.names)


@short_traceback
@quietly
def likelihood(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = binomial,
    *,
    dispersion: float | None = None,
    **options: Any,
) -> LogLikelihood:
    """The log likelihood, with its `score` and `information`.

    A `dispersion` is held fixed: by default where it makes the maximum equal to `fit.log_lik`.
    A quasi family gives the quasi-likelihood, minus the deviance over twice the dispersion.

    >>> round(likelihood("low ~ age", birthwt)(fit.coefficients), 2)
    -115.96
    """
    chosen = as_family(family)
    call = call_of("a teaching function", formula, data, options)
    return LogLikelihood(Maximum(call.sample(partial(family_response, chosen)), chosen), dispersion)
