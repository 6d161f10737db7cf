"""What every model provides. Inference, plots and results see a model only through this."""
