"""From formula text and a table to the variables and columns of a design."""
