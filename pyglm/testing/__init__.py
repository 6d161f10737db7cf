"""Regression tests against output pasted from R."""

from pyglm.testing.matching import assert_matches_r

__all__ = ["assert_matches_r"]
