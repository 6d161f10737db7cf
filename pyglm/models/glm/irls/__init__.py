"""R's iteration for a GLM, the rescue where it fails, and the test for separation."""
