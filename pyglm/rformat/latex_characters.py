"""Characters outside ASCII, written so that pdflatex needs no package for them."""

# ruff: noqa: RUF001

import re
import unicodedata

FALLBACK = r"\pyglmchar"
FALLBACK_DEFINITION = (
    rf"\providecommand{{{FALLBACK}}}[2]{{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{}[U+#2]\fi\fi}"
)
"""Shows a character where the engine or the document knows it, and otherwise its code point."""

_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa "
    "λlambda μmu µmu νnu ξxi πpi ρrho ςvarsigma σsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega "
    "ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega"
)
_SIGNS = (
    "≥geq ⩾geq ≧geq ≤leq ⩽leq ≦leq ≠neq ≈approx ≡equiv ∼sim ≪ll ≫gg ±pm ∓mp ×times ÷div ⋅cdot "
    "∞infty √surd ∑sum ∏prod ∂partial ∆Delta ∈in ∉notin ∩cap ∪cup ∅emptyset ∝propto ℓell "
    "→rightarrow ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow ⇒Rightarrow"
)
_MATH = {word[0]: "\\" + word[1:] for word in f"{_GREEK} {_SIGNS}".split()}
_MATH |= {"−": "-", "′": "'", "″": "''", "ο": "o"}
# TeX has no commands for the Greek capitals that look like Latin ones.
_LOOKALIKES = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_NEEDS_T1 = "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ˛"
"""LaTeX knows these, but its default font encoding lacks them."""
_NATIVE = re.compile("[¡-ĥĨ-ķĹ-ľŁ-ňŌ-ťŨ-ž–—‘’“”†‡•…‰€]")
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}


def latex_character(char: str) -> str:
    """How to write one character that is not ASCII."""
    if char in _MATH:
        return rf"\ensuremath{{{_MATH[char]}}}"
    if char in _NEEDS_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {char}}}"
    if char.isspace():
        return " "
    if _NATIVE.match(char):
        return char
    script = _SCRIPTS.get(unicodedata.decomposition(char).partition(" ")[0])
    plain = unicodedata.normalize("NFKC", char).replace("−", "-")
    if script and plain.isascii():
        return rf"\{script}{{{plain}}}"
    return _LOOKALIKES.get(char) or rf"{FALLBACK}{{{char}}}{{{ord(char):04X}}}"
