"""What the model sees of the log."""
