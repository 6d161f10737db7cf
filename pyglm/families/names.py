"""Looks up a link or a family by name. A suggestion must never lead to another model."""

from collections.abc import Collection, Mapping

from pyglm.errors import PyglmError, suggestion

_INVERSE, _SQUARED = "Write 'inverse'.", "Write '1/mu^2'."
_LOG = "Write 'log', the natural logarithm, which only rescales the coefficients."
_COUNTS = "Use glm_nb() to estimate theta, or negative_binomial(theta)."

LINK_ADVICE = {
    "logistic": "Write 'logit'.",
    "loglog": "Swap successes and failures and use 'cloglog': the coefficients change sign.",
    **dict.fromkeys(["1/mu", "mu^-1", "reciprocal", "inverse_power"], _INVERSE),
    **dict.fromkeys(["mu^-2", "inverse_squared"], _SQUARED),
    **dict.fromkeys(["log2", "log10"], _LOG),
    **dict.fromkeys(["mu^2", "square", "power"], "For a power of the mean, write power(2)."),
}
FAMILY_ADVICE = {
    "normal": "Write 'gaussian'.",
    "lognormal": "Fit the logarithm of the response with 'gaussian'.",
    "exponential": "Fit 'Gamma', and give summary() dispersion=1.",
    "tweedie": "Give its powers, as in tweedie(var_power=1.5, link_power=0).",
    **dict.fromkeys(["logit", "logistic", "bernoulli"], "Write 'binomial'."),
    **dict.fromkeys(["multinomial", "multinom"], "Use multinom()."),
    **dict.fromkeys(["nb", "negbin", "nbinom", "nbinom2", "negbinomial"], _COUNTS),
}


def known_name(what: str, name: object, names: Collection[str], advice: Mapping[str, str]) -> str:
    """`name` if it is among `names`; otherwise an error with advice or the likely spelling."""
    if isinstance(name, str) and name in names:
        return name
    text = str(name)
    # A longer name, such as betabinomial or zipoisson, is another model and not a slip.
    slips = [n for n in names if abs(len(n) - len(text)) <= 1 and n[0].lower() == text[:1].lower()]
    is_formula = any(char.isdigit() for char in text)
    hint = f" {advice[text.lower()]}" if text.lower() in advice else ""
    raise PyglmError(
        f"{what} must be one of {', '.join(map(repr, names))}, not {name!r}."
        + (hint or ("" if is_formula else suggestion(text, slips)))
    )
