"""Numbers as text: R's `format`, `as.character` and `format.pval`."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def as_character(x: float) -> str:
    """A number as R writes it in a label or a call: up to 15 significant digits.

    >>> [as_character(x) for x in (100000, 123456, 0.0001, 0.1 + 0.2, float("inf"))]
    ['1e+05', '123456', '1e-04', '0.3', 'Inf']
    """
    return format_number(x, 15)


def format_number(x: float, digits: int = 7, nsmall: int = 0) -> str:
    """R's `format` of one number.

    >>> format_number(234.67199, 5), format_number(2, nsmall=2), format_number(1.5e-8)
    ('234.67', '2.00', '1.5e-08')
    """
    return format_floats([float(x)], digits, nsmall)[0]


def format_numbers(values: ArrayLike, digits: int = 7, nsmall: int = 0) -> list[str]:
    """R's `format` of a vector: one notation, one count of decimals and one width for all.

    Each value shows `digits` significant digits unless fewer say the same. In fixed notation
    there are at least `nsmall` decimals.

    >>> format_numbers([1.5, -10.25, float("nan")])
    ['  1.50', '-10.25', '    NA']
    >>> format_numbers([1e-8, 1234.5], digits=3)
    ['1.00e-08', '1.23e+03']
    """
    return format_floats(np.asarray(values, dtype=float).ravel().tolist(), digits, nsmall)


def format_floats(values: Sequence[float], digits: int, nsmall: int = 0) -> list[str]:
    """`format_numbers` for a list of floats."""
    finite = list(filter(math.isfinite, values))
    width, notation = _common_notation(finite, digits, nsmall) if finite else (0, ".0f")
    if 0 in finite:
        values = [v + 0.0 for v in values]  # adding zero drops the sign of -0.0
    special = len(finite) < len(values)
    if special:
        width = max(width, 4 if -math.inf in values else 3 if math.inf in values else 2)
    # One call for the whole vector is much faster than a call for each number.
    text = (f"%{width}{notation}," * len(values)) % tuple(values)
    if special:
        text = text.replace("inf", "Inf").replace("nan".rjust(width), "NA".rjust(width))
    return text.split(",")[:-1]


def _common_notation(finite: list[float], digits: int, nsmall: int) -> tuple[int, str]:
    """The width and printf notation: fixed unless scientific is narrower."""
    sizes = sorted(filter(None, map(abs, finite))) or [0.0]
    significant, decimals = _digits_needed(sizes, digits)
    lowest, highest = min(finite), max(finite)
    negative = lowest < 0
    whole = _whole_digits(highest, digits) if highest > 0 else 1
    if negative:
        whole = max(whole, 1 + _whole_digits(-lowest, digits))
    extremes = (size for size in (sizes[0], sizes[-1]) if not 1e-98 < size < 1e99)
    is_long = any(abs(_decompose(size, digits)[1]) >= 100 for size in extremes)
    scientific = negative + significant + (significant > 1) + 4 + is_long
    if whole + decimals + (decimals > 0) > scientific:
        return scientific, f".{significant - 1}e"
    decimals = max(decimals, nsmall)
    return whole + decimals + (decimals > 0), f".{decimals}f"


def _digits_needed(ascending: list[float], digits: int) -> tuple[int, int]:
    """The most significant digits, and the most decimals, that any of the sizes needs."""
    significant, decimals = 1, 0
    for size in ascending:
        needed, exponent = _decompose(size, digits)
        significant = max(significant, needed)
        decimals = max(decimals, needed - exponent - 1)
        if significant == digits:  # no larger value can need more of either
            break
    return significant, decimals


def _decompose(size: float, digits: int) -> tuple[int, int]:
    """The significant digits and the power of ten of `size` after rounding."""
    mantissa, _, exponent = ("%#.*e" % (digits - 1, size)).partition("e")  # noqa: UP031
    return len(mantissa.rstrip("0")) - 1, int(exponent)


def _whole_digits(size: float, digits: int) -> int:
    """The digits before the point in fixed notation, where 9996 never rounds up to 10000."""
    if size < 9:
        return 1
    return len(f"{size:.{max(0, digits - len(str(int(size))))}f}".partition(".")[0])


def format_p_values(
    values: ArrayLike, digits: int = 5, eps: float = sys.float_info.epsilon
) -> list[str]:
    """R's `format.pval`: large and small values are formatted apart, and tiny ones as a bound.

    >>> format_p_values([0.1, 0.00002, 1e-27, float("nan")], 3)
    ['0.1', '2e-05', '<2e-16', 'NA']
    >>> format_p_values([0.105123, 1.234e-5, 0], 3)
    ['0.105', '1.23e-05', '< 2e-16']
    """
    p: list[float] = np.asarray(values, dtype=float).ravel().tolist()
    least_fixed = max(eps, 1e-4 if digits > 1 else 1e-3)
    cells = ["NA"] * len(p)
    widest = 0
    for rows in (
        [i for i, v in enumerate(p) if v >= least_fixed],
        [i for i, v in enumerate(p) if eps <= v < least_fixed],
    ):
        if rows:
            for i, cell in zip(rows, format_floats([p[i] for i in rows], digits), strict=True):
                cells[i] = cell
            widest = max(widest, len(cells[rows[0]]))
    if negligible := [i for i, v in enumerate(p) if v < eps]:
        bound = _upper_bound(eps, digits, widest)
        for i in negligible:
            cells[i] = bound
    return cells


def _upper_bound(eps: float, digits: int, widest: int) -> str:
    """'< 2.2e-16', shortened to suit the widest of the other p-values (0 if there are none)."""
    digits = max(1, digits - 2)
    if widest and digits + 6 > widest:
        digits = max(1, widest - 7)
    tight = digits == 1 and widest <= 6
    return ("<" if tight else "< ") + format_number(eps, digits)
