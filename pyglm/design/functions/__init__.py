"""The R functions that a formula may call. Importing a module registers its functions."""

from pyglm.design.functions import bases, elementwise, factors, summaries

__all__ = ["bases", "elementwise", "factors", "summaries"]
