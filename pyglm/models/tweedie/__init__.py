"""The power of a Tweedie GLM, estimated by its profile likelihood."""
