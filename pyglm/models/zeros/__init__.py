"""Counts with many zeros: `zeroinfl` and `hurdle`, after pscl."""
