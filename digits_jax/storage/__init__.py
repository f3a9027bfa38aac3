"""The run folder and the saved model."""
