"""A family as a field of a file: the name of its constructor, and the arguments."""

from contextlib import suppress
from typing import Any

from pyglm.errors import FitError
from pyglm.families import Family, negative_binomial, quasi, tweedie
from pyglm.families.constructors import FAMILIES
from pyglm.families.links import LINKS, link_with_power, power
from pyglm.storage.fields import NUMBER, TEXT, Field

_POWERS = {"constant": 0.0, "mu": 1.0, "mu^2": 2.0, "mu^3": 3.0}


def _write(family: Family) -> dict[str, Any]:
    link, variance = family.link, family.variance
    fields: dict[str, Any] = {"name": family.name.replace(".", "_"), "link": link.name}
    if link.name not in LINKS:
        fields["link_power"] = link.exponent
    if family.theta is not None:
        fields |= {"name": "negative_binomial", "theta": family.theta}
    elif family.name == "quasi":
        fields["variance"] = variance.name
    elif family.name == "Tweedie":
        exponent = getattr(variance, "exponent", _POWERS.get(variance.name))
        fields |= {
            "name": "tweedie",
            "variance_power": exponent,
            "link_power": link.exponent or 0.0,
        }
    with suppress(ValueError, KeyError):
        if link.is_builtin and _read(fields) == family:
            return fields
    raise FitError(
        f"the family {family.name} with the link {link.name} is not one of pyglm's own, and a "
        "file holds no code. Fit with a built-in link or power(), or pickle the fit."
    )


def _read(fields: Any) -> Family:
    name, link = TEXT.read(fields["name"]), TEXT.read(fields["link"])
    if name == "tweedie":
        return tweedie(NUMBER.read(fields["variance_power"]), NUMBER.read(fields["link_power"]))
    if link not in LINKS:
        exponent = NUMBER.read(fields["link_power"])
        is_rounded = exponent > 0 and power(exponent).name == link
        link = power(exponent) if is_rounded else link_with_power(exponent)
    if name == "negative_binomial":
        return negative_binomial(NUMBER.read(fields["theta"]), link)
    return quasi(link, TEXT.read(fields["variance"])) if name == "quasi" else FAMILIES[name](link)


FAMILY = Field(_write, _read)
