"""Frames of any library as tables, and their columns as vectors of R's types."""
