"""Ordinal regression: `polr`, after `MASS::polr`."""
