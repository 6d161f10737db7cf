"""Whether a number that R printed is one of pyglm's."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeVar

T = TypeVar("T")

NUMBER = r"(?:(?:< ?)?-?\d+(?:\.\d+)?(?:e[-+]\d{1,3})?|-?Inf|NaN|NA)"
NOISE = 1e-10
"""An estimate below this share of its standard error is rounding error around zero."""

# R rounds some numbers twice, which moves them by up to 0.5 + 0.05 of the last place.
_HALF_UNIT = 0.55
# Two correct programs differ in the last digits of a double, by the order in which they add.
_MOST_DIGITS = 12


class Comparison(NamedTuple):
    name: str
    theirs: str
    ours: str
    agrees: bool

    def __str__(self) -> str:
        return f"{self.name}: R has {self.theirs}, pyglm has {self.ours}"


class Expected(NamedTuple):
    value: float
    noise: float = 0.0
    """Up to this size, a number stands for zero."""
    rounded: Sequence[float] = ()
    """What R may have made of the value before printing it. If given, these are compared."""
    slack: float = 0.0
    """How far from the maximum R's own search may have stopped."""


def deviance_noise(largest: float) -> float:
    """What rounding may leave of a deviance that is exactly zero, as a saturated model's is."""
    return min(1e-12 * largest, 1e-8)


def significant_digits(text: str) -> int:
    return len(re.sub(r"e.*|\D", "", text).lstrip("0"))


def unit_of(text: str) -> float:
    """Of the last printed place; zero for what is not a plain number."""
    if not re.match(r"-?\d", text):
        return 0.0
    return float(Decimal(1).scaleb(int(Decimal(text).as_tuple().exponent)))


def _is_printed_as(value: float, text: str, slack: float = 0.0) -> bool:
    shown = float(text)
    if math.isinf(shown) or not math.isfinite(value):
        return shown == value
    if significant_digits(text) > _MOST_DIGITS:
        slack += 1e-10 * abs(value)
    return abs(value - shown) <= _HALF_UNIT * unit_of(text) + slack


def _is_below(value: float, bound: str) -> bool:
    epsilon = sys.float_info.epsilon
    if float(bound) < 10 * epsilon:  # R's usual bound is the machine's precision, rounded.
        return value < epsilon and _is_printed_as(epsilon, bound)
    return value < float(bound)


def _agrees(text: str, expected: Expected) -> bool:
    if text in ("NA", "NaN"):
        return math.isnan(expected.value)
    if text.startswith("<"):
        return _is_below(expected.value, text[1:].strip())
    if abs(expected.value) <= expected.noise and abs(float(text)) <= expected.noise:
        return True
    values = expected.rounded or [expected.value]
    return any(_is_printed_as(value, text, expected.slack) for value in values)


def number(name: str, text: str, expected: Expected | float) -> Comparison:
    if not isinstance(expected, Expected):
        expected = Expected(float(expected))
    digits = max(7, significant_digits(text) + 2)
    ours = "NA" if math.isnan(expected.value) else f"{expected.value:.{digits}g}"
    return Comparison(name, text, ours, _agrees(text, expected))


def words(name: str, theirs: str, ours: str) -> Comparison:
    return Comparison(name, theirs, ours, theirs == ours)


def squeezed(text: object) -> str:
    """Pasting changes runs of spaces and R doubles a backslash, so names are compared without."""
    return re.sub(r"\\+", r"\\", " ".join(str(text).split()))


def _numbered(entries: Iterable[tuple[object, T]]) -> dict[tuple[str, int], T]:
    """Names can repeat: the level 1 of f, and the column f1."""
    seen, keyed = Counter[str](), {}
    for label, entry in entries:
        seen[name := squeezed(label)] += 1
        keyed[name, seen[name]] = entry
    return keyed


def by_name(
    what: str,
    theirs: Iterable[tuple[str, str]],
    ours: Iterable[tuple[object, Expected]],
    *,
    is_excerpt: bool = False,
) -> list[Comparison]:
    """Each of R's numbers against ours of that name. A name on one side only is a mismatch."""
    printed, expected = _numbered(theirs), _numbered(ours)
    found = [
        number(f"{what} of {key[0]}", text, expected[key])
        if key in expected
        else absent(key[0], "pyglm")
        for key, text in printed.items()
    ]
    return found + [absent(key[0], "R") for key in expected if not (key in printed or is_excerpt)]


def absent(name: str, side: str) -> Comparison:
    return words(name, *(("none", "it") if side == "R" else ("it", "none")))


def best(readings: Iterable[list[Comparison]]) -> list[Comparison]:
    """Where the text does not say what it shows, the reading with the fewest mismatches."""
    tried = []
    for reading in readings:
        if all(comparison.agrees for comparison in reading):
            return reading
        tried.append(reading)
    return min(tried, key=lambda reading: sum(not each.agrees for each in reading))


def scientific_digits(texts: Iterable[str], default: int) -> set[int]:
    """The `digits` with which R may have printed a column, if it is in scientific notation.

    Only there does R pad a number that it has rounded with zeros that look significant.
    """
    shown = max((significant_digits(text) for text in texts if "e" in text), default=0)
    return {shown, max(shown, default)} if shown else set()
