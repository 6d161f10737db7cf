"""What R says of a fit as a whole, apart from the lines that the fit prints in the same words."""

import math
import re

from pyglm.families.constructors import FAMILIES
from pyglm.results.registry import MODELS
from pyglm.rformat import signif
from pyglm.testing.paste import Paste, is_complete
from pyglm.testing.printed import Comparison, Expected, number, significant_digits, words
from pyglm.testing.subject import Fit, Subject

_AFTER_CALL = re.compile(r"Deviance Residuals|(?:No )?[Cc]oefficients")
_DISPERSION = r"\(Dispersion parameter for (.+) family taken to be #\)"
_FAMILY_AND_LINK = "Model: (.+), link: (.+)"
_ASKED_BY = {
    "AIC": "aic",
    "BIC": "bic",
    "deviance": "deviance",
    "df.residual": "df_residual",
    "logLik": "log_lik",
    "nobs": "nobs",
}


def asked_for(paste: Paste) -> str | None:
    """The function of the last command, if it is the likes of `AIC(fit)`."""
    command = re.fullmatch(r"([\w.]+)\([\w.]+\)\n", paste.preamble)
    return command[1] if command and command[1] in _ASKED_BY else None


def single_number(paste: Paste, subject: Subject) -> list[Comparison]:
    fit, function = subject.fit, asked_for(paste) or ""
    value = getattr(fit.result, _ASKED_BY[function])
    return [number(function, paste.expect(r"\[1\] #")[1], fit.total(value))]


def log_likelihood(paste: Paste, subject: Subject) -> list[Comparison]:
    fit, (value, count) = subject.fit, paste.expect(r".log Lik\.. # \(df=#\)").groups()
    own = fit.model.parameter_count
    # fixest counts an estimated dispersion here, though not in its AIC.
    is_estimated = fit.model.dispersion != 1
    counts = [own, max(own, fit.model.nobs - fit.model.df_residual + 1) if is_estimated else own]
    return [
        number("log likelihood", value, fit.total(fit.model.log_lik)),
        number("parameters", count, Expected(own, rounded=counts)),
    ]


def deleted(paste: Paste, subject: Subject) -> list[Comparison]:
    count = paste.expect(r"\(# observations? deleted due to missingness\)")[1]
    return [number("observations deleted", count, subject.fit.model.sample.incomplete)]


def _family(fit: Fit) -> tuple[str, str]:
    """With the link, as the heading of the fit's `anova` has them."""
    named = re.search(_FAMILY_AND_LINK, fit.result._tests.sequential_title)
    return (named[1], named[2]) if named else (fit.result._type.r_function, "")


def call(paste: Paste, subject: Subject) -> list[Comparison]:
    """Only the kind of model counts: the same one can be called for in many ways."""
    text = paste.take()
    while paste.peek() and not is_complete(text) and not _AFTER_CALL.match(paste.peek()):
        text += " " + paste.take()
    subject.follow(text)
    ours = type(subject.fit.result)
    for _, kind, theirs in MODELS.values():
        is_named = re.match(rf"Call: (?:\w+::)?{re.escape(kind.r_function)}\(", text)
        if is_named and not (issubclass(ours, theirs) or issubclass(theirs, ours)):
            paste.take_rest()
            return [words("model", kind.r_function, subject.fit.result._type.r_function)]
    named = re.search(r'\bfamily = "?([\w.]+)', text)
    if named and named[1].replace(".", "_") in FAMILIES.keys() - {"negative_binomial", "tweedie"}:
        return [words("family", named[1], _family(subject.fit)[0])]
    return []


def family_and_link(paste: Paste, subject: Subject) -> list[Comparison]:
    theirs = paste.expect(_FAMILY_AND_LINK).groups()
    return [] if subject.table else [*map(words, ("family", "link"), theirs, _family(subject.fit))]


def dispersion(paste: Paste, subject: Subject) -> list[Comparison]:
    fit, (family, text) = subject.fit, paste.expect(_DISPERSION).groups()
    return [
        words("family", family, _family(fit)[0]),
        number("dispersion", text, fit.model.dispersion),
    ]


def short_totals(paste: Paste, subject: Subject) -> list[Comparison]:
    """A printed glm's deviances and AIC. R rounds them, so 12346 appears as 12350."""
    texts = [paste.expect("Null Deviance: ?#")[1]]
    texts += paste.expect("Residual Deviance: ?# AIC: ?#").groups()
    digits = max(3, *(significant_digits(text.rstrip("0")) for text in texts))
    fit, ours = subject.fit, subject.fit.result.glance().iloc[0]
    names = {"null deviance": "null_deviance", "residual deviance": "deviance", "AIC": "AIC"}
    values = [ours.get(column, math.nan) for column in names.values()]
    return [
        number(name, text, fit.total(value)._replace(rounded=[signif(value, digits)]))
        for name, value, text in zip(names, values, texts, strict=True)
    ]


def kind_of_errors(paste: Paste, subject: Subject) -> list[Comparison]:
    """fixest names its covariance above the numbers that use it."""
    kind = paste.take().partition(": ")[2]
    if clustered := re.fullmatch(r"Clustered \((.+)\)", kind):
        ways = re.sub(r"combine_fixef\w*", "interaction", clustered[1]).replace("&", "+")
        subject.use(subject.given_errors or {"cluster": ways})
    elif kind.startswith("Hetero"):
        subject.use({"vcov": "hetero"})
    else:
        subject.use({"vcov": "iid"} if kind == "IID" else subject.given_errors)
    return []
