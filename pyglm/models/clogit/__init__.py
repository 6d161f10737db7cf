"""Conditional logistic regression for matched sets: `clogit`, after survival."""
