"""Marginal means, their contrasts, and average predictions, comparisons and slopes."""
