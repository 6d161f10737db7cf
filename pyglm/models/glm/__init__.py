"""Generalized linear models: `glm`, by maximum likelihood or by Firth's method."""
