"""The linear model: `lm`, a Gaussian GLM with t tests and R's tables of sums of squares."""
