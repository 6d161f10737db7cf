"""One package for each kind of model: its likelihood, its printed forms and its function."""
