"""Marginal means and functions of the coefficients, as methods of a fit."""

from pyglm.results.rows import Rows


class Means(Rows):
    """Marginal means and functions of the coefficients."""
