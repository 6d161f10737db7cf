"""How far a GLM can be trusted: influence, collinearity, calibration and discrimination."""
