"""The negative binomial model with an estimated theta: `glm_nb`, after MASS's `glm.nb`."""
