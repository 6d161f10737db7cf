"""The families by their R names."""

import math
import numbers
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TypeAlias

from pyglm.errors import PyglmError, one_of
from pyglm.families import distributions, variances
from pyglm.families.family import Family
from pyglm.families.links import LINKS, UNFLOORED_LOG, Link

FamilyLike: TypeAlias = Family | Callable[[], Family] | str


def _link_for(family: str, link: str | Link) -> Link:
    if isinstance(link, Link):
        return link
    return LINKS[one_of(f"the link of the {family} family", link, LINKS)]


@lru_cache(maxsize=128)
def _family(
    name: str,
    link: Link,
    variance: variances.Variance,
    distribution: distributions.Distribution | None,
    r_call: str,
) -> Family:
    has_units = not variance.has_mass_at_edge or (distribution is None and variance.name == "mu")
    if link.name == "log" and has_units:
        link = UNFLOORED_LOG
    spelled = f'"{link.name}"' if link.name in LINKS else f"power({link.exponent!r})"
    r_call = r_call.replace("LINK", f"link = {spelled}")
    return Family(name, link, variance, distribution, r_call, name in ("binomial", "poisson"))


def _standard(
    name: str,
    link: str | Link,
    variance: variances.Variance,
    distribution: distributions.Distribution | None = None,
) -> Family:
    return _family(name, _link_for(name, link), variance, distribution, f"{name}(LINK)")


def gaussian(link: str | Link = "identity") -> Family:
    """Normal errors: least squares under the default link.

    >>> gaussian("log").link.name
    'log'
    """
    return _standard("gaussian", link, variances.Constant(), distributions.Normal())


def binomial(link: str | Link = "logit") -> Family:
    """Yes-or-no outcomes and proportions: logistic regression under the default link.

    >>> binomial(link="probit").link.name
    'probit'
    """
    return _standard("binomial", link, variances.Proportion(), distributions.Binomial())


def poisson(link: str | Link = "log") -> Family:
    """Counts whose variance equals their mean.

    >>> poisson().link.name
    'log'
    """
    return _standard("poisson", link, variances.Linear(), distributions.Poisson())


def Gamma(link: str | Link = "inverse") -> Family:
    """Positive amounts with a constant coefficient of variation.

    >>> Gamma("log").variance.name
    'mu^2'
    """
    return _standard("Gamma", link, variances.Quadratic(), distributions.GammaLaw())


def inverse_gaussian(link: str | Link = "1/mu^2") -> Family:
    """Positive amounts whose variance grows as the cube of the mean.

    >>> inverse_gaussian().name
    'inverse.gaussian'
    """
    return _standard("inverse.gaussian", link, variances.Cubic(), distributions.InverseNormal())


def quasibinomial(link: str | Link = "logit") -> Family:
    """Proportions with an estimated dispersion.

    >>> quasibinomial().has_unit_dispersion
    False
    """
    return _standard("quasibinomial", link, variances.Proportion())


def quasipoisson(link: str | Link = "log") -> Family:
    """Counts with an estimated dispersion.

    >>> quasipoisson().variance.name
    'mu'
    """
    return _standard("quasipoisson", link, variances.Linear())


def quasi(link: str | Link = "identity", variance: str = "constant") -> Family:
    """Any link with a variance of "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".

    >>> quasi(link="log", variance="mu^2").r_call
    'quasi(link = "log", variance = "mu^2")'
    """
    name = one_of("the variance", str(variance).replace(" ", ""), variances.VARIANCES)
    r_call = f'quasi(LINK, variance = "{name}")'
    return _family("quasi", _link_for("quasi", link), variances.VARIANCES[name], None, r_call)


def negative_binomial(theta: float | None = None, link: str | Link = "log") -> Family:
    """Counts with variance mu + mu^2/theta, for a known theta. `glm_nb` estimates theta.

    >>> negative_binomial(2).name
    'Negative Binomial(2)'
    """
    if not isinstance(theta, numbers.Real) or not 0 < float(theta) < math.inf:
        raise PyglmError(
            f"negative_binomial needs a positive, finite theta, not {theta!r}. "
            "Write negative_binomial(2), or use glm_nb() to estimate theta."
        )
    theta = float(theta)
    return _family(
        f"Negative Binomial({round(theta, 4):.15g})",
        _link_for("negative binomial", link),
        variances.Overdispersed(theta),
        distributions.NegativeBinomial(theta),
        f"negative.binomial({theta!r}, LINK)".replace(".0,", ","),
    )


FAMILIES: dict[str, Callable[..., Family]] = {
    make.__name__: make
    for make in (
        gaussian,
        binomial,
        poisson,
        Gamma,
        inverse_gaussian,
        quasibinomial,
        quasipoisson,
        quasi,
        negative_binomial,
    )
}


@cache
def _with_default_link(make: Callable[[], Family]) -> Family:
    return make()


def as_family(family: FamilyLike) -> Family:
    """The family meant by `binomial`, `binomial("probit")` or `"binomial"`."""
    if isinstance(family, str):
        name = "Gamma" if family == "gamma" else family.replace(".", "_")
        return FAMILIES[one_of("family", name, FAMILIES)]()
    if isinstance(family, Family):
        return family
    if callable(family) and family is FAMILIES.get(getattr(family, "__name__", "")):
        return _with_default_link(family)
    raise PyglmError(
        f"family must be one of pyglm's, such as binomial, binomial('probit') or 'binomial', "
        f"not a {type(family).__name__}. The order is glm(formula, data, family)."
    )
