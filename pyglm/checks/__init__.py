"""Checks of a fitted model: tests of fit, held-out scores, cross-validation and the bootstrap."""
