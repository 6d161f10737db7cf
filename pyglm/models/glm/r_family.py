"""A family and its link as R code."""

from pyglm.errors import PyglmError
from pyglm.families import Family, Link
from pyglm.families.constructors import FAMILIES, tweedie
from pyglm.families.variances import Power


def r_link(link: Link) -> str:
    if not link.is_builtin:
        raise PyglmError(f"the link {link.name!r} is Python code, which cannot be written in R.")
    return link.r_code


def r_family(family: Family) -> str:
    link = r_link(family.link)
    if isinstance(family.variance, Power):  # R's quasi() lacks these variances.
        exponent = 0.0 if family.link.name == "log" else family.link.exponent
        if exponent is None:
            raise PyglmError(f"R has no family with this variance and the link {link}.")
        return tweedie(family.variance.exponent, exponent).r_call
    make = FAMILIES.get(family.name.replace(".", "_"))
    return family.name if make and make().r_call == family.r_call else family.r_call
