"""A fit as R code."""
