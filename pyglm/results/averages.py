"""Average predictions, comparisons and slopes, as methods of a fit."""

from pyglm.results.rows import Rows


class Averages(Rows):
    """Average predictions, comparisons and slopes."""
