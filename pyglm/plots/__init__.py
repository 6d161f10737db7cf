"""Pictures on matplotlib, which loads when the first is drawn."""
