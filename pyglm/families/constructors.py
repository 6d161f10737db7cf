"""The families by their R names."""

import math
import numbers
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import TypeAlias

from pyglm.errors import PyglmError
from pyglm.families import distributions, variances
from pyglm.families.family import Family
from pyglm.families.links import LINKS, UNFLOORED_LOG, Link, link_with_power
from pyglm.families.names import FAMILY_ADVICE, LINK_ADVICE, known_name

FamilyLike: TypeAlias = Family | Callable[[], Family] | str


def _link_for(family: str, link: str | Link) -> Link:
    if not isinstance(link, Link):
        return LINKS[known_name(f"the link of the {family} family", link, LINKS, LINK_ADVICE)]
    if link.name in LINKS and not link.is_builtin:
        # The names of the built-in links select shortcuts and allow odds or rate ratios.
        return replace(link, name=f"custom {link.name}")
    return link


@lru_cache(maxsize=128)
def _family(
    name: str,
    link: Link,
    variance: variances.Variance,
    distribution: distributions.Distribution | None,
    r_call: str,
) -> Family:
    is_count_or_proportion = variance.has_mass_at_edge and (
        distribution is not None or isinstance(variance, variances.Proportion)
    )
    if link.name == "log":
        link = LINKS["log"] if is_count_or_proportion else UNFLOORED_LOG
    return Family(
        name,
        link,
        variance,
        distribution,
        r_call.replace("LINK", f"link = {link.r_code}"),
        has_unit_dispersion=name in ("binomial", "poisson"),
        is_tested_by_default=not isinstance(variance, variances.Overdispersed),
        link_label=link.name,
    )


def _standard(
    name: str,
    link: str | Link,
    variance: variances.Variance,
    distribution: distributions.Distribution | None = None,
) -> Family:
    return _family(name, _link_for(name, link), variance, distribution, f"{name}(LINK)")


def gaussian(link: str | Link = "identity") -> Family:
    """Normal errors: least squares under the default link."""
    return _standard("gaussian", link, variances.Constant(), distributions.Normal())


def binomial(link: str | Link = "logit") -> Family:
    """Yes-or-no outcomes and proportions: logistic regression under the default link.

    >>> binomial(link="probit").link.name
    'probit'
    """
    return _standard("binomial", link, variances.Proportion(), distributions.Binomial())


def poisson(link: str | Link = "log") -> Family:
    """Counts whose variance equals their mean."""
    return _standard("poisson", link, variances.Linear(), distributions.Poisson())


def Gamma(link: str | Link = "inverse") -> Family:
    """Positive amounts with a constant coefficient of variation."""
    return _standard("Gamma", link, variances.Quadratic(), distributions.GammaDistribution())


def inverse_gaussian(link: str | Link = "1/mu^2") -> Family:
    """Positive amounts whose variance grows as the cube of the mean."""
    return _standard("inverse.gaussian", link, variances.Cubic(), distributions.InverseNormal())


def quasibinomial(link: str | Link = "logit") -> Family:
    """Proportions with an estimated dispersion."""
    return _standard("quasibinomial", link, variances.Proportion())


def quasipoisson(link: str | Link = "log") -> Family:
    """Counts with an estimated dispersion."""
    return _standard("quasipoisson", link, variances.Linear())


def quasi(link: str | Link = "identity", variance: str = "constant") -> Family:
    """Any link with a variance of "constant", "mu(1-mu)", "mu" or a power such as "mu^1.5".

    >>> quasi(link="log", variance="mu^2").r_call
    'quasi(link = "log", variance = "mu^2")'
    """
    chosen = _variance_named(str(variance).replace(" ", ""))
    r_call = f'quasi(LINK, variance = "{chosen.name}")'
    return _family("quasi", _link_for("quasi", link), chosen, None, r_call)


def _variance_named(name: str) -> variances.Variance:
    if written := re.fullmatch(r"mu(?:\^|\*\*)(-?(?:\d{1,9}\.?\d*|\.\d+))", name):
        variance = variances.power_variance(float(written[1]))
        return variances.VARIANCES.get(variance.name, variance)
    if name not in variances.VARIANCES:
        raise PyglmError(
            "the variance must be 'constant', 'mu(1-mu)', 'mu' or a power such as 'mu^2' or "
            f"'mu^1.5', not {name!r}. For mu + mu^2/theta, use negative_binomial(theta)."
        )
    return variances.VARIANCES[name]


def _finite(what: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise PyglmError(f"{what} must be a finite number, not {value!r}.")
    return float(value) + 0.0


def tweedie(var_power: float = 0.0, link_power: float | None = None) -> Family:
    """The variance mu^var_power with the link mu^link_power, as `statmod::tweedie`.

    A `var_power` between 1 and 2 suits positive amounts with exact zeros, such as claims.
    `link_power=0` is the log link, and the default is 1 - var_power. The AIC is NaN.

    >>> tweedie(var_power=1.5, link_power=0).link.name
    'log'
    """
    p = _finite("var_power", var_power)
    q = 1 - p if link_power is None else _finite("link_power (0 for the log link)", link_power)
    r_call = f"tweedie(var.power = {p:.15g}, link.power = {q:.15g})"
    family = _family("Tweedie", link_with_power(q), variances.power_variance(p), None, r_call)
    return replace(family, is_tested_by_default=False, link_label=f"mu^{q:.15g}")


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
    if family is tweedie:
        raise PyglmError(f"the Tweedie family must be called. {FAMILY_ADVICE['tweedie']}")
    if isinstance(family, str):
        name = "Gamma" if family == "gamma" else family.replace(".", "_")
        return _with_default_link(FAMILIES[known_name("family", name, FAMILIES, FAMILY_ADVICE)])
    if isinstance(family, Family):
        return family
    if callable(family) and family is FAMILIES.get(getattr(family, "__name__", "")):
        return _with_default_link(family)
    raise PyglmError(
        f"family must be one of pyglm's, such as binomial, binomial('probit') or 'binomial', "
        f"not a {type(family).__name__}. The order is glm(formula, data, family)."
    )
