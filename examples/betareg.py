"""Beta regression, for a response strictly between 0 and 1, added to pyglm from outside it.

The mean has a logit link, and the variance is mu (1 - mu) / (1 + phi). See Ferrari and
Cribari-Neto (2004), Journal of Applied Statistics 31, 799-815.
"""

import numpy as np
from scipy.special import digamma, expit, gammaln, logit, polygamma

from pyglm import Result, datasets
from pyglm.extend import (
    Keeps,
    LikelihoodModel,
    ModelType,
    Numbers,
    RowLikelihood,
    RowTerms,
    register,
)


class Beta(RowLikelihood):
    """Its inputs are the linear predictor, eta, and then the precision, phi."""

    description = "beta, logit link"
    links = ("logit",)
    extras = ("(phi)",)
    response_range = (0, 1)
    is_discrete = False

    def mean(self, inputs):
        eta, _ = inputs
        return [expit(eta)]

    def mean_gradient(self, inputs):
        eta, _ = inputs
        return [[expit(eta) * expit(-eta), 0]]

    def start(self, average):
        mean = average(lambda y: y)
        variance = average(lambda y: (y - mean) ** 2)
        return [logit(mean), mean * (1 - mean) / variance - 1]

    def rows(self, y, inputs):
        eta, phi = inputs
        phi = phi if phi > 0 else np.nan  # The line search backs away from NaN.
        mu, rest = expit(eta), expit(-eta)
        a, b, slope = mu * phi, rest * phi, mu * rest
        log_y, log_rest = np.log(y), np.log1p(-y)
        log_lik = gammaln(phi) - gammaln(a) - gammaln(b) + (a - 1) * log_y + (b - 1) * log_rest

        residual = log_y - log_rest - digamma(a) + digamma(b)
        score = [phi * slope * residual, mu * residual + log_rest - digamma(b) + digamma(phi)]

        curve_a, curve_b = polygamma(1, a), polygamma(1, b)
        hessian = {
            (0, 0): score[0] * (rest - mu) - (phi * slope) ** 2 * (curve_a + curve_b),
            (0, 1): slope * (residual - a * curve_a + b * curve_b),
            (1, 1): polygamma(1, phi) - mu**2 * curve_a - rest**2 * curve_b,
        }
        return RowTerms(log_lik, score, hessian)

    def draw(self, rng, inputs):
        eta, phi = inputs
        return rng.beta(expit(eta) * phi, expit(-eta) * phi)


def is_proportion(y):
    return (y > 0) & (y < 1)


class BetaType(ModelType):
    name = r_function = r_package = "betareg"
    keeps = Keeps(Beta)

    def estimate(self, call):
        sample = call.sample(Numbers(is_proportion, "values strictly between 0 and 1"))
        return LikelihoodModel(sample, Beta(), call.control)


@register(BetaType())
def betareg(
    formula,
    data,
    *,
    weights=None,
    offset=None,
    subset=None,
    na_action="omit",
    contrasts=None,
    control=None,
    env=None,
):
    """Fit a beta regression, as R's `betareg` does. The arguments are those of `glm`."""
    return Result.of(BetaType(), **locals())


if __name__ == "__main__":
    gasoline = datasets.load("GasolineYield")
    fit = betareg("yield ~ temp + pressure", gasoline)
    print(fit.summary())
    print(fit.add1("~ . + gravity + temp10", test="Chisq"))
