"""`glm` and its kin, and their results, whose methods are thin calls into the layers below."""
