"""Spoils the numbers in R's output, to see that `assert_matches_r` notices."""

import re
from decimal import Decimal

import pytest

from pyglm.testing import assert_matches_r

NUMBER = re.compile(
    r"(?:(?<=[ <])|^|(?<=^  \()|(?<=: \()|(?<==))-?\d[\d.]*(e[-+]\d+)?(?=[ ,]|\)?$)"
)
NOT_RESULTS = re.compile(
    "|".join(
        [
            r"Call:(?s:.*?)\n\n|Signif\. codes:.*|.*~.*|Response:.*",
            r"Number of iterations in .*|.*Surv\(.*",
            r"[\d.]+ %|\d vs \d|2 x log",
            r"^\d +(?:1 (?= *\d\.))?",  # The number of a model, and the formula ~ 1.
            r"^ +\d+(?: +\d+)* +$(?=\n *-?\d\.\d)",  # The rows of a short list of residuals.
            r"\w+\((?:[^()\n]|\([^()\n]*\))*\)(?:[a-z]+ \d+)?",  # The name of a coefficient.
        ]
    ),
    re.M,
)


def changed_texts(text, steps=(2, -2)):
    """`text` with each result in turn moved by units of its last place, or else by a quarter."""
    masked = NOT_RESULTS.sub(lambda found: re.sub(r"\d", "x", found[0]), text)
    start = 0
    for line in masked.split("\n"):
        for found in NUMBER.finditer(line):
            old = Decimal(found[0])
            unit = Decimal(1).scaleb(old.as_tuple().exponent)
            mantissa, mark, exponent = found[0].partition("e")
            for step in steps or [max(2, abs(old) // (4 * unit))]:
                moved = (old + step * unit).scaleb(-int(exponent or 0))
                new = f"{moved.quantize(Decimal(mantissa)):f}{mark}{exponent}"
                left, right = start + found.start(), start + found.end()
                yield text[:left] + new + text[right:], new, text[start : start + len(line)]
        start += len(line) + 1


def failure(subject, text, **given):
    with pytest.raises(AssertionError) as caught:
        assert_matches_r(subject, text, **given)
    return [line.strip() for line in str(caught.value).splitlines()[1:]]
