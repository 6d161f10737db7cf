"""The one iteration, weighted least squares, and the linear programmes that find separation."""
