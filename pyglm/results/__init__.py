"""What users hold after a fit: the result that every model shares, and its printed forms."""
