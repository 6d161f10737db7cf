"""A fit as a file with no rows in it, which opens without running any code."""
