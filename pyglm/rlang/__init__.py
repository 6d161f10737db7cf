"""The reader and evaluator of R expressions, with the functions that formulas may call."""
