"""How large a formula and a design may be. Each limit is far above real use."""

import os
import sys

FORMULA_CHARACTERS = 200_000
LABEL_CHARACTERS = 2_000_000
"""Of a formula once its dots are written out."""
NESTING = 64
TERM_VARIABLES = 30
TERMS = 20_000
TERM_PAIRS = 2_000_000
"""The pairs of terms that `:`, `*` and `^` may form in one formula, repeats included."""
COLUMNS = 20_000
DEGREE = 50
BASIS_COLUMNS = 1_000
SEQUENCE = 100_000
LEVELS = 100_000
"""Of a factor made in a formula, before unused levels are dropped."""
ORDERED_LEVELS = 95
GRID_CELLS = 100_000
"""The cells of a reference grid that are written out or counted at once."""
GRID_VALUES = 20_000
"""The values that a column of numbers inside factor() or cut() has in a reference grid."""


def memory() -> float:
    """The bytes that this process can hope to use."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return physical if cap == resource.RLIM_INFINITY else min(physical, cap)


def shortfall(numbers: float) -> str | None:
    """Why this many float64 values do not fit in memory, or None if they do."""
    if numbers < 1e7 or 8 * numbers <= memory():
        return None
    return f"needs about {8e-9 * numbers:,.1f} GB, and {1e-9 * memory():,.1f} GB is available"
