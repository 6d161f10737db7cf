"""The linear model: `lm`."""
