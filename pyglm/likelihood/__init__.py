"""Fits any likelihood that is a sum over rows, in memory or on Dask."""
