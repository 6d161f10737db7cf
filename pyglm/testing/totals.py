"""What a summary or a printed fit says around its coefficients."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from pyglm.families.constructors import FAMILIES
from pyglm.rformat import round_to, signif, zap_small
from pyglm.testing.paste import Paste, numbers_in
from pyglm.testing.printed import (
    Comparison,
    Expected,
    number,
    scientific_digits,
    significant_digits,
    words,
)
from pyglm.testing.subject import Fit, Subject

_AFTER_CALL = re.compile(r"Deviance Residuals|(?:No )?[Cc]oefficients")
_QUOTED = re.compile(r"""(["`])(?:\\.|.)*?\1""")


def _padded(value: float) -> Expected:
    """MASS rounds to three decimals, and then pads to as many as theta has."""
    return Expected(value, rounded=[float(round_to(value, 3))])


_QUANTITIES: dict[str, Callable[[Fit], Expected | float]] = {
    "dispersion": lambda fit: fit.glm.dispersion,
    "null deviance": lambda fit: Expected(fit.glm.null_deviance, fit.deviance_noise),
    "residual deviance": lambda fit: Expected(
        fit.result.deviance, 0.0 if fit.is_multinomial else fit.deviance_noise
    ),
    "null degrees of freedom": lambda fit: fit.glm.df_null,
    "residual degrees of freedom": lambda fit: fit.glm.df_residual,
    "observations deleted": lambda fit: fit.glm._model.sample.incomplete,
    "AIC": lambda fit: fit.result.aic,
    "BIC": lambda fit: fit.result.bic,
    "observations": lambda fit: fit.result.nobs,
    "Fisher scoring iterations": lambda fit: fit.glm.iter,
    "theta": lambda fit: getattr(fit.result, "theta", math.nan),
    "Std. Err. of theta": lambda fit: getattr(fit.result, "theta_se", math.nan),
    "2 x log-likelihood": lambda fit: _padded(2 * fit.result.log_lik),
    "log likelihood": lambda fit: fit.result.log_lik,
    "parameters": lambda fit: fit.glm._model.parameter_count,
}


class Sentence(NamedTuple):
    """A line with a fixed start and form, and what each `#` in the form is."""

    start: str
    rest: str
    quantities: tuple[str, ...]

    def read(self, paste: Paste, subject: Subject) -> list[Comparison]:
        texts = paste.expect(self.start + self.rest).groups()
        return [
            number(name, text, _QUANTITIES[name](subject.fit))
            for name, text in zip(self.quantities, texts, strict=True)
        ]


_ON = " ?# on # degrees of freedom"
SENTENCES = (
    Sentence("Null deviance:", _ON, ("null deviance", "null degrees of freedom")),
    Sentence("Residual deviance:", _ON, ("residual deviance", "residual degrees of freedom")),
    Sentence("Residual Deviance:", " ?#", ("residual deviance",)),
    Sentence(
        "Degrees of Freedom:",
        r" # Total \(i\.e\. Null\); # Residual",
        ("null degrees of freedom", "residual degrees of freedom"),
    ),
    Sentence(
        r"\((?=\S+ observations? deleted)",
        r"# observations? deleted due to missingness\)",
        ("observations deleted",),
    ),
    Sentence("AIC:", " ?#", ("AIC",)),
    Sentence("Number of Fisher", " Scoring iterations: #", ("Fisher scoring iterations",)),
    Sentence("Theta:", " #", ("theta",)),
    Sentence(r"Std\. Err\.:", " #", ("Std. Err. of theta",)),
    Sentence("2 x log-likelihood:", " #", ("2 x log-likelihood",)),
    Sentence(r".log Lik\..", r" # \(df=#\)", ("log likelihood", "parameters")),
)


_ASKED_BY = {
    "AIC": "AIC",
    "BIC": "BIC",
    "deviance": "residual deviance",
    "df.residual": "residual degrees of freedom",
    "nobs": "observations",
}


def asked_for(paste: Paste) -> str | None:
    """What the last command asked for, if it is the likes of `AIC(fit)`."""
    command = re.fullmatch(r"(?:R?> ?)?([\w.]+)\([\w.]+\)\n", paste.preamble)
    return _ASKED_BY.get(command[1]) if command else None


def single_number(paste: Paste, subject: Subject) -> list[Comparison]:
    return Sentence(r"\[1\]", " #", (asked_for(paste) or "",)).read(paste, subject)


def _family(fit: Fit) -> str:
    return "multinomial" if fit.is_multinomial else fit.glm.family.name


def _is_complete(call: str) -> bool:
    code = _QUOTED.sub("", call)
    return 0 < code.count("(") <= code.count(")")


def call(paste: Paste, subject: Subject) -> list[Comparison]:
    """Only the kind of model counts: the same one can be called for in many ways."""
    text = paste.take()
    while paste.peek() and not _is_complete(text) and not _AFTER_CALL.match(paste.peek()):
        text += " " + paste.take()
    subject.follow(text)
    fit = subject.fit
    if ("multinom(" in text) != fit.is_multinomial:
        paste.take_rest()
        return [words("family", "a glm" if fit.is_multinomial else "multinomial", _family(fit))]
    named = re.search(r'\bfamily = "?([\w.]+)', text)
    if named and named[1].replace(".", "_") in FAMILIES.keys() - {"negative_binomial"}:
        return [words("family", named[1], _family(fit))]
    return []


def family_and_link(paste: Paste, subject: Subject) -> list[Comparison]:
    family, link = paste.expect("Model: (.+), link: (.+)").groups()
    if subject.table:
        return []
    ours = subject.fit.glm.family
    return [words("family", family, ours.name), words("link", link, ours.link.name)]


def dispersion(paste: Paste, subject: Subject) -> list[Comparison]:
    family, text = paste.expect(r"\(Dispersion parameter for (.+) family taken to be #\)").groups()
    fit = subject.fit
    return [words("family", family, _family(fit)), number("dispersion", text, fit.glm.dispersion)]


def short_totals(paste: Paste, subject: Subject) -> list[Comparison]:
    """A printed fit's deviances and AIC. R rounds them, so 12346 appears as 12350."""
    texts = [paste.expect("Null Deviance: ?#")[1]]
    texts += paste.expect("Residual Deviance: ?# AIC: ?#").groups()
    digits = max(3, *(significant_digits(text.rstrip("0")) for text in texts))
    fit = subject.fit.glm
    values = {"null deviance": fit.null_deviance, "residual deviance": fit.deviance, "AIC": fit.aic}
    return [
        number(name, text, Expected(value, subject.fit.deviance_noise, [signif(value, digits)]))
        for (name, value), text in zip(values.items(), texts, strict=True)
    ]


def _printed_residuals(paste: Paste) -> list[str]:
    texts: list[str] = []
    while paste.peek() and not _AFTER_CALL.match(paste.peek()):
        # Values come under their names or, from a saturated model, after their position.
        position = re.match(r"\[\d+\] ", paste.peek())
        if not position:
            paste.take()
        if not (values := numbers_in(paste.peek()[position.end() if position else 0 :])):
            raise paste.unreadable()
        texts += values
        paste.take()
    return texts


def residuals(paste: Paste, subject: Subject) -> list[Comparison]:
    """Matched by position, since R's row names need not be the frame's index."""
    paste.take()
    texts, ours = _printed_residuals(paste), subject.fit.summary.deviance_resid.dropna()
    if len(texts) != len(ours):
        return [words("deviance residuals shown", str(len(texts)), str(len(ours)))]
    forms = [zap_small(ours, digits + 1) for digits in scientific_digits(texts, 4)]
    return [
        number(f"deviance residual {name}", text, Expected(value, 0.0, [f[k] for f in forms]))
        for k, ((name, value), text) in enumerate(zip(ours.items(), texts, strict=True))
    ]
