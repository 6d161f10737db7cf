"""Models whose large factors are absorbed: `feols`, `fepois` and `feglm`, after fixest."""
