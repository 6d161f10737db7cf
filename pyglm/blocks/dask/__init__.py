"""Sources whose rows stay in the partitions of a Dask frame."""
